/* The ways in which the generated world is laid out in files, and the writing that they share. */
#pragma once

#include "base/cold.h"
#include "base/file.h"
#include "import/academia.h"
#include "import/mag240m.h"

/* A run of a file's bytes, which one thread fills. It has room for 32 bytes to a link. */
typedef struct {
    char *start, *end;
    int64_t *late_start, *late; /* numbers, one to a link, that follow those bytes of all pieces */
    int64_t edges, labels;
} kith_piece;

typedef void (*kith_node_writer)(const kith_academia *world, int64_t node, kith_piece *out);
typedef void (*kith_edge_writer)(kith_piece *out, int64_t from, int64_t to);

typedef enum { KITH_CITES, KITH_WRITES, KITH_AFFILIATED_WITH, KITH_SYNTH_RELATIONS } kith_links;

typedef struct {
    kith_arena *arena;
    const kith_academia *world;
    const char *folder, *name; /* the latter of the file */
    kith_file file;
    int64_t edges[KITH_SYNTH_RELATIONS], labels; /* written so far */
} kith_synth_writer;

typedef struct {
    kith_status (*write)(kith_synth_writer *writer);
    const char *const *files; /* all that it writes, and then NULL */
    const char *graph_json;   /* or NULL */
    double paper_bytes;       /* on disk at the peak, beside the features */
} kith_layout;

extern const kith_layout kith_tables_layout, kith_mag240m_layout;

/* Finishes the writer's file, and starts another with these bytes. */
KITH_NODISCARD kith_status kith_synth_begin(kith_synth_writer *writer, const char *name,
                                            const void *start, size_t bytes);

/* These add to the file. */
KITH_NODISCARD kith_status kith_synth_nodes(kith_synth_writer *writer, int64_t count,
                                            kith_node_writer put);
KITH_NODISCARD kith_status kith_synth_edges(kith_synth_writer *writer, kith_links links,
                                            kith_edge_writer put);

/* A .npy file of its own. */
KITH_NODISCARD kith_status kith_synth_features(kith_synth_writer *writer, const char *name);
