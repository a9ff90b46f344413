/* Cleora vectors for every node of a graph. docs/embeddings.md has the method. */
#pragma once

#include "base/options.h"
#include "features/slices.h"
#include "table/archive.h"

typedef struct {
    kith_arena *arena;
    kith_device *device;
    const kith_options *options;
    const char *beside; /* a path near which temporary files may go */

    /* What the caller will need once the vectors are there, in bytes: memory beside them, and disk
     * for each number of a vector. */
    int64_t writing_memory, writing_disk;

    /* Set by kith_embedding_begin. Nodes are numbered by kith_number_types. */
    const kith_graph *graph;
    kith_view view;
    int64_t *first, nodes;
    uint64_t *keys;

    /* Whatever was fitted, and the options that later nodes need. */
    kith_archive state;
    kith_matrix vectors, previous; /* fp32, and perhaps cold; the latter only for --save */
    double propagation_seconds;
} kith_embedding;

KITH_NODISCARD kith_status kith_embedding_begin(kith_embedding *e, const kith_graph *graph);

/* All ranks share the work, and rank 0 gets the vectors. */
KITH_NODISCARD kith_status kith_embedding_fit(kith_embedding *e);
KITH_NODISCARD kith_status kith_embedding_save(kith_embedding *e, const char *path);

/* The nodes of a saved embedding keep their vectors, and the others get theirs from those. */
KITH_NODISCARD kith_status kith_embedding_extend(kith_embedding *e, const char *path);

/* The key of the random stream that the seed gives to a purpose. */
uint64_t kith_embedding_key(const kith_embedding *e, const char *purpose);

/* EMDE codes for every node. They may be cold. */
KITH_NODISCARD kith_status kith_embedding_codes(kith_embedding *e, kith_matrix *codes);

/* The vectors that --start asks for. */
typedef struct {
    int64_t width;
    uint64_t key; /* of a file's content */
    kith_row_maker *make;
    const void *state;
    bool shares_work; /* between rows, so it is best given many at once */
} kith_start;

KITH_NODISCARD kith_status kith_start_open(kith_arena *arena, const kith_embedding *e,
                                           kith_start *out);

/* For each of some keys, one more than its place among the others; zero where it is not there. */
KITH_NODISCARD kith_status kith_match_keys(kith_arena *arena, const uint64_t *keys, int64_t count,
                                           const uint64_t *others, int64_t other_count,
                                           uint32_t **places);

/* Copies x's rows at such places into y, and counts them. x may be cold. */
KITH_NODISCARD kith_status kith_copy_matched(kith_matrix y, kith_matrix x, const uint32_t *places,
                                             int64_t *count);
