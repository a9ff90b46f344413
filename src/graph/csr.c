/* Grouping is a stable counting sort in two steps: into buckets of neighbouring rows, then within
 * each bucket. Either step writes to few enough places at once for the cache to hold them, and
 * threads own disjoint parts of the output. */
#include "graph/csr.h"

#include <omp.h>

enum { BUCKETS = KITH_BUCKETS };

/* A kith_edge_list's arrays, writable. */
typedef struct {
    uint32_t *from, *to;
    float *weight;
    double *time;
} edge_arrays;

/* Allocates every array but from. */
static kith_status allocate_like(kith_arena *arena, const kith_edge_list *edges, int64_t count,
                                 edge_arrays *arrays)
{
    *arrays = (edge_arrays){0};
    if (edges->weight) KITH_TRY(KITH_ALLOC(arena, &arrays->weight, count));
    if (edges->time) KITH_TRY(KITH_ALLOC(arena, &arrays->time, count));
    return KITH_ALLOC(arena, &arrays->to, count);
}

static kith_edge_list list_of(const edge_arrays *arrays, const kith_edge_list *like, int64_t count)
{
    return (kith_edge_list){like->rows, like->cols,     count,       arrays->from,
                            arrays->to, arrays->weight, arrays->time};
}

static inline void copy_edge(const kith_edge_list *edges, uint64_t e, const edge_arrays *out,
                             uint64_t place)
{
    out->to[place] = edges->to[e];
    if (out->weight) out->weight[place] = edges->weight[e];
    if (out->time) out->time[place] = edges->time[e];
}

kith_status kith_edges_bucket(kith_arena *arena, const kith_edge_list *edges, kith_edge_list *list,
                              uint64_t start[KITH_BUCKETS + 1])
{
    KITH_SCRATCH(scratch);
    const int parts = omp_get_max_threads(), shift = kith_bucket_shift(edges->rows);
    const int64_t share = kith_ceil_div(edges->count, parts);
    uint64_t (*next)[BUCKETS];
    edge_arrays out;
    KITH_TRY(KITH_ALLOC(&scratch, &next, parts));
    KITH_TRY(allocate_like(arena, edges, edges->count, &out));
    KITH_TRY(KITH_ALLOC(arena, &out.from, edges->count));
    *list = list_of(&out, edges, edges->count);
#pragma omp parallel for
    for (int p = 0; p < parts; p++)
        for (int64_t e = p * share, end = kith_min(e + share, edges->count); e < end; e++)
            next[p][edges->from[e] >> shift]++;

    start[0] = 0;
    for (int b = 0; b < BUCKETS; b++) {
        start[b + 1] = start[b];
        for (int p = 0; p < parts; p++) {
            const uint64_t count = next[p][b];
            next[p][b] = start[b + 1];
            start[b + 1] += count;
        }
    }
#pragma omp parallel for
    for (int p = 0; p < parts; p++)
        for (int64_t e = p * share, end = kith_min(e + share, edges->count); e < end; e++) {
            const uint64_t place = next[p][edges->from[e] >> shift]++;
            out.from[place] = edges->from[e];
            copy_edge(edges, (uint64_t)e, &out, place);
        }
    return KITH_OK;
}

/* Sorts edges begin .. end, which are those of rows first .. last. Each row's offset counts down
 * from its end to its start as the edges are placed, last first. */
static void sort_bucket(const kith_edge_list *edges, uint64_t begin, uint64_t end, int64_t first,
                        int64_t last, uint64_t *offset, const edge_arrays *out)
{
    for (uint64_t e = begin; e < end; e++) offset[edges->from[e]]++;
    uint64_t total = begin;
    for (int64_t row = first; row < last; row++) offset[row] = total += offset[row];
    for (uint64_t e = end; e-- > begin;) copy_edge(edges, e, out, --offset[edges->from[e]]);
}

kith_status kith_csr_group(kith_arena *arena, const kith_edge_list *edges, kith_adjacency *out)
{
    KITH_SCRATCH(scratch);
    const int shift = kith_bucket_shift(edges->rows);
    kith_edge_list list;
    edge_arrays sorted;
    uint64_t *offset, start[BUCKETS + 1];
    KITH_TRY(allocate_like(arena, edges, edges->count, &sorted));
    KITH_TRY(KITH_ALLOC(arena, &offset, edges->rows + 1));
    KITH_TRY(kith_edges_bucket(&scratch, edges, &list, start));
#pragma omp parallel for schedule(dynamic, 4)
    for (int64_t b = 0; b < BUCKETS; b++)
        sort_bucket(&list, start[b], start[b + 1], b << shift,
                    kith_min((b + 1) << shift, edges->rows), offset, &sorted);
    offset[edges->rows] = (uint64_t)edges->count;

    *out =
        (kith_adjacency){{edges->rows, edges->cols, offset, sorted.to, sorted.weight}, sorted.time};
    return KITH_OK;
}

void kith_csr_list_rows(const kith_csr *csr, int64_t first_row, uint32_t *row_of)
{
    const uint64_t first = csr->offset[0];
#pragma omp parallel for schedule(dynamic, 4096)
    for (int64_t row = 0; row < csr->rows; row++)
        for (uint64_t e = csr->offset[row]; e < csr->offset[row + 1]; e++)
            row_of[e - first] = (uint32_t)(first_row + row);
}

kith_status kith_csr_transpose(kith_arena *arena, const kith_adjacency *matrix, kith_adjacency *out)
{
    KITH_SCRATCH(scratch);
    const kith_csr *csr = &matrix->edges;
    const uint64_t first = csr->offset[0];
    uint32_t *row_of;
    KITH_TRY(KITH_ALLOC(&scratch, &row_of, kith_csr_entries(csr)));
    kith_csr_list_rows(csr, 0, row_of);

    const kith_edge_list turned = {.rows = csr->cols,
                                   .cols = csr->rows,
                                   .count = kith_csr_entries(csr),
                                   .from = csr->index + first,
                                   .to = row_of,
                                   .weight = csr->value ? csr->value + first : NULL,
                                   .time = matrix->time ? matrix->time + first : NULL};
    return kith_csr_group(arena, &turned, out);
}

kith_status kith_edges_mirror(kith_arena *arena, const kith_edge_list *edges, kith_edge_list *both)
{
    edge_arrays out;
    KITH_TRY(allocate_like(arena, edges, 2 * edges->count, &out));
    KITH_TRY(KITH_ALLOC(arena, &out.from, 2 * edges->count));
    uint64_t count = 0;
    for (int64_t e = 0; e < edges->count; e++) {
        out.from[count] = edges->from[e];
        copy_edge(edges, (uint64_t)e, &out, count++);
        if (edges->from[e] == edges->to[e]) continue;
        copy_edge(edges, (uint64_t)e, &out, count);
        out.from[count] = edges->to[e];
        out.to[count++] = edges->from[e];
    }
    *both = list_of(&out, edges, (int64_t)count);
    return KITH_OK;
}

/* Transposing sorts the rows, so this starts from the transpose. */
static kith_status build_backward(kith_arena *arena, const kith_edge_list *edges,
                                  kith_relation *relation)
{
    KITH_SCRATCH(scratch);
    KITH_SCRATCH(mirrored);
    kith_edge_list list = *edges;
    kith_adjacency unsorted;
    if (relation->undirected) KITH_TRY(kith_edges_mirror(&mirrored, edges, &list));
    KITH_TRY(kith_csr_group(&scratch, &list, &unsorted));
    kith_arena_clear(&mirrored);
    return kith_csr_transpose(arena, &unsorted, &relation->backward);
}

kith_status kith_relation_build(kith_arena *arena, const kith_edge_list *edges,
                                kith_relation *relation)
{
    relation->count = edges->count;
    KITH_TRY(build_backward(arena, edges, relation));
    relation->forward = relation->backward;
    if (relation->undirected) return KITH_OK;
    return kith_csr_transpose(arena, &relation->backward, &relation->forward);
}
