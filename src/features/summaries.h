/* A short summary of each node's surroundings, which a new node finds by its neighbours' ids: the
 * labels nearest to it, labels and content spread from further, and its degree. */
#pragma once

#include "features/uniform.h"

typedef struct {
    int64_t labels;   /* columns, in each of the two blocks of labels */
    uint64_t *keys;   /* of the nodes, rising */
    kith_matrix rows; /* bf16, on the host */

    /* Where the keys with each value of the top bits start. */
    uint32_t *starts;
    int bits;
} kith_summaries;

typedef struct {
    kith_uniform_rows content; /* loaded, where the graph has features */
    int hops;
    float restart;
} kith_summariser;

/* The type at a relation's other end from the labelled one; or -1 where that is at neither. */
int kith_neighbour_type(const kith_view *view, int relation);

/* For every type that the labelled one has a relation with. labels has a row per node of that. */
KITH_NODISCARD kith_status kith_summarise(kith_arena *arena, const kith_summariser *how,
                                          const kith_view *view, const kith_csr *labels,
                                          kith_summaries *out);

/* The columns of a summary. */
int64_t kith_summary_width(int64_t classes, int64_t content_width);

/* The archive shares their memory. */
KITH_NODISCARD kith_status kith_summaries_save(const kith_summaries *summaries,
                                               kith_archive *archive);
KITH_NODISCARD kith_status kith_summaries_load(kith_arena *arena, const kith_archive *archive,
                                               int64_t classes, kith_summaries *out);

/* One relation's part of a network's input: the mean summary of a node's neighbours. One that has
 * no summary counts as zeros. Their order does not matter. */
typedef struct {
    const kith_summaries *summaries;
    double *sums; /* room for a summary */
    int64_t listed, read;
} kith_pool;

static inline int64_t kith_pooled_width(int64_t summary_width)
{
    return summary_width + 2;
}

void kith_pool_begin(kith_pool *pool, int64_t listed);
void kith_pool_add(kith_pool *pool, uint64_t key);
void kith_pool_end(const kith_pool *pool, float *out);
