/* Cleora vectors for every node of a graph. docs/embeddings.md has the method. */
#pragma once

#include "base/options.h"
#include "features/propagate.h"
#include "table/archive.h"

typedef struct {
    kith_arena *arena;
    kith_device *device;
    const kith_options *options;
    const char *beside; /* a path near which temporary files may go */

    /* Set by kith_embedding_begin. Nodes are numbered as in the merged graph. */
    kith_view view;
    kith_merged merged;
    uint64_t *keys;

    /* Whatever was fitted, and the options that later nodes need. */
    kith_archive state;
    kith_matrix vectors, previous; /* fp32 */
} kith_embedding;

KITH_NODISCARD kith_status kith_embedding_begin(kith_embedding *e, const kith_graph *graph);

KITH_NODISCARD kith_status kith_embedding_fit(kith_embedding *e);
KITH_NODISCARD kith_status kith_embedding_save(kith_embedding *e, const char *path);

/* The nodes of a saved embedding keep their vectors, and the others get theirs from those. */
KITH_NODISCARD kith_status kith_embedding_extend(kith_embedding *e, const char *path);

/* The key of the random stream that the seed gives to a purpose. */
uint64_t kith_embedding_key(const kith_embedding *e, const char *purpose);

/* EMDE codes for every node. */
KITH_NODISCARD kith_status kith_embedding_codes(kith_embedding *e, kith_matrix *codes);

/* The vectors that --start asks for, in fp32. */
KITH_NODISCARD kith_status kith_embedding_start(kith_embedding *e, kith_matrix *x);

/* For each of some keys, one more than its place among the others; zero where it is not there. */
KITH_NODISCARD kith_status kith_match_keys(kith_arena *arena, const uint64_t *keys, int64_t count,
                                           const uint64_t *others, int64_t other_count,
                                           uint32_t **places);

/* Copies x's rows at such places into y, and counts them. */
KITH_NODISCARD kith_status kith_copy_matched(kith_matrix y, kith_matrix x, const uint32_t *places,
                                             int64_t *count);
