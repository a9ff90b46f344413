/* Relations past memory. Each grouping of csr.c becomes a stable distribution sort: one pass deals
 * the edges out to ranges of rows that fit, and each range is then grouped in memory. A range that
 * is still too large is dealt out again, down to a single row, which is in order already. */
#include "graph/csr.h"

#include "base/job.h"
#include "base/spill.h"

#include <math.h>

enum { LEAST_ROOM = 64 << 10 };

/* ---- Lists that may be cold ---- */

/* Of an edge, without its row. */
static int64_t entry_bytes(const kith_edge_list *edges)
{
    return (int64_t)(sizeof *edges->to + (edges->weight ? sizeof *edges->weight : 0) +
                     (edges->time ? sizeof *edges->time : 0));
}

static kith_edge_list slice(kith_edge_list edges, int64_t first, int64_t most)
{
    edges.count = kith_min(most, edges.count - first);
    edges.from += first;
    edges.to += first;
    if (edges.weight) edges.weight += first;
    if (edges.time) edges.time += first;
    return edges;
}

static kith_status make_array(kith_arena *arena, bool warm, void *pointer_out, int64_t bytes)
{
    return warm ? kith_alloc(arena, pointer_out, bytes, 1)
                : kith_alloc_anywhere(arena, pointer_out, bytes);
}

/* Gives the list new arrays in place of those that it has. */
static kith_status renew(kith_arena *arena, bool warm, kith_edge_list *list)
{
    KITH_TRY(make_array(arena, warm, (void *)&list->from, 4 * list->count));
    if (list->weight) KITH_TRY(make_array(arena, warm, (void *)&list->weight, 4 * list->count));
    if (list->time) KITH_TRY(make_array(arena, warm, (void *)&list->time, 8 * list->count));
    return make_array(arena, warm, (void *)&list->to, 4 * list->count);
}

static kith_status copy_array(const void *to, const void *from, int64_t bytes)
{
    if (!from || !bytes) return KITH_OK;
    return kith_is_cold(from) ? kith_fetch((void *)to, from, bytes) : kith_deposit(to, from, bytes);
}

/* One of the two is in ordinary memory. */
static kith_status copy(kith_edge_list to, kith_edge_list from)
{
    KITH_TRY(copy_array(to.from, from.from, 4 * from.count));
    KITH_TRY(copy_array(to.to, from.to, 4 * from.count));
    KITH_TRY(copy_array(to.weight, from.weight, 4 * from.count));
    return copy_array(to.time, from.time, 8 * from.count);
}

/* Into ordinary memory, with the rows counted from `base`. */
static kith_status load(kith_arena *arena, kith_edge_list edges, uint32_t base, kith_edge_list *out)
{
    *out = edges;
    KITH_TRY(renew(arena, true, out));
    KITH_TRY(copy(*out, edges));
    uint32_t *from = (uint32_t *)out->from;
    for (int64_t e = 0; base && e < edges.count; e++) from[e] -= base;
    return kith_progress(NULL, 0, 0);
}

/* ---- Sorting by row ---- */

typedef struct {
    int64_t room, edge_bytes; /* for a range of rows, and what an edge takes of that */
    kith_edge_list sorted;
    const uint64_t *offset;
    int64_t rows, count; /* that are sorted so far */
} sorter;

/* Rounding up to huge pages may double what is asked for. */
static sorter sorter_for(const kith_edge_list *edges)
{
    return (sorter){kith_max(kith_memory_available() / 8 * 3, LEAST_ROOM),
                    3 * entry_bytes(edges) + 8, .sorted = *edges};
}

static bool fits(const sorter *s, int64_t rows, int64_t count)
{
    return count * s->edge_bytes + rows * (int64_t)sizeof *s->offset <= s->room;
}

/* Leaves s->rows as it is, since a long row comes in several parts. */
static kith_status sort_in_memory(sorter *s, kith_edge_list part, uint32_t base)
{
    KITH_SCRATCH(scratch);
    kith_adjacency grouped;
    KITH_TRY(load(&scratch, part, base, &part));
    KITH_TRY(kith_csr_group(&scratch, &part, &grouped));
    kith_csr_list_rows(&grouped.edges, s->rows, (uint32_t *)part.from);
    part.to = grouped.edges.index;
    part.weight = grouped.edges.value;
    part.time = grouped.time;
    KITH_TRY(copy(slice(s->sorted, s->count, part.count), part));

    uint64_t *ends = (uint64_t *)grouped.edges.offset + 1;
    for (int64_t row = 0; row < part.rows; row++) ends[row] += (uint64_t)s->count;
    s->count += part.count;
    return kith_deposit(s->offset + s->rows + 1, ends, part.rows * (int64_t)sizeof *ends);
}

/* Range r is the buckets from first[r] to first[r + 1], and its edges start at begin[r]. */
typedef struct {
    int count, shift;
    int64_t first[KITH_BUCKETS + 1], begin[KITH_BUCKETS + 1];
} ranges;

static void plan_ranges(const sorter *s, kith_edge_list part, uint32_t base, ranges *plan)
{
    const int shift = kith_bucket_shift(part.rows);
    int64_t sizes[KITH_BUCKETS] = {0};
    KITH_EACH_WINDOW (w, part.from, part.count, sizeof *part.from) {
#pragma omp parallel for reduction(+ : sizes[ : KITH_BUCKETS])
        for (int64_t e = w.first; e < w.end; e++) sizes[(part.from[e] - base) >> shift]++;
    }
    *plan = (ranges){.shift = shift};
    for (int64_t b = 0, total = 0; b << shift < part.rows; b++) {
        const int last = plan->count - 1;
        total += sizes[b];
        if (b == 0 || !fits(s, (b + 1 - plan->first[last]) << shift, total - plan->begin[last]))
            plan->count++;
        plan->first[plan->count] = b + 1;
        plan->begin[plan->count] = total;
    }
}

static kith_status deal(const sorter *s, kith_edge_list part, uint32_t base, ranges plan,
                        kith_edge_list dealt)
{
    for (int64_t first = 0, step = s->room / s->edge_bytes; first < part.count; first += step) {
        KITH_SCRATCH(scratch);
        kith_edge_list loaded, bucketed;
        uint64_t start[KITH_BUCKETS + 1];
        KITH_TRY(load(&scratch, slice(part, first, step), base, &loaded));
        KITH_TRY(kith_edges_bucket(&scratch, &loaded, &bucketed, start));
        for (int r = 0; r < plan.count; r++) {
            const int64_t begin = (int64_t)start[plan.first[r]];
            const int64_t count = (int64_t)start[plan.first[r + 1]] - begin;
            KITH_TRY(copy(slice(dealt, plan.begin[r], count), slice(bucketed, begin, count)));
            plan.begin[r] += count;
        }
    }
    return KITH_OK;
}

/* The part has the next part.rows rows, which it numbers from base. */
/* NOLINTNEXTLINE(misc-no-recursion): each level takes eight bits or more of a row's number. */
static kith_status sort_part(sorter *s, kith_edge_list part, uint32_t base, bool outermost)
{
    KITH_SCRATCH(scratch);
    if (part.rows == 1 || fits(s, part.rows, part.count)) {
        const int64_t step = s->room / s->edge_bytes;
        for (int64_t first = 0; first == 0 || first < part.count; first += step)
            KITH_TRY(sort_in_memory(s, slice(part, first, step), base));
        s->rows += part.rows;
        return KITH_OK;
    }
    /* A range is read before it is written, so the outermost ones can wait in the result. */
    kith_edge_list dealt = outermost ? s->sorted : part;
    ranges plan;
    if (!outermost) KITH_TRY(renew(&scratch, false, &dealt));
    plan_ranges(s, part, base, &plan);
    KITH_TRY(deal(s, part, base, plan, dealt));
    for (int r = 0; r < plan.count; r++) {
        const int64_t first_row = plan.first[r] << plan.shift;
        kith_edge_list range = slice(dealt, plan.begin[r], plan.begin[r + 1] - plan.begin[r]);
        range.rows = kith_min(plan.first[r + 1] << plan.shift, part.rows) - first_row;
        KITH_TRY(sort_part(s, range, (uint32_t)first_row, false));
    }
    return KITH_OK;
}

/* Groups the edges by row, and then turns the list round for the next grouping. */
static kith_status group_and_turn(kith_arena *arena, kith_edge_list *edges, kith_adjacency *out)
{
    kith_edge_list sorted = *edges;
    const uint64_t *offset;
    KITH_TRY(renew(arena, false, &sorted));
    KITH_TRY(kith_alloc_anywhere(arena, (void *)&offset, 8 * (edges->rows + 1)));
    sorter s = sorter_for(&sorted);
    s.offset = offset;
    KITH_TRY(sort_part(&s, *edges, 0, true));
    *out =
        (kith_adjacency){{sorted.rows, sorted.cols, offset, sorted.to, sorted.weight}, sorted.time};
    *edges = (kith_edge_list){sorted.cols, sorted.rows,   sorted.count, sorted.to,
                              sorted.from, sorted.weight, sorted.time};
    return KITH_OK;
}

/* ---- Relations ---- */

static kith_status mirror(kith_arena *arena, kith_edge_list *edges)
{
    kith_edge_list both = *edges;
    int64_t count = 0;
    both.count *= 2;
    KITH_TRY(renew(arena, false, &both));
    const sorter s = sorter_for(edges);
    for (int64_t first = 0, step = s.room / s.edge_bytes / 2; first < edges->count; first += step) {
        KITH_SCRATCH(scratch);
        kith_edge_list loaded, mirrored;
        KITH_TRY(load(&scratch, slice(*edges, first, step), 0, &loaded));
        KITH_TRY(kith_edges_mirror(&scratch, &loaded, &mirrored));
        KITH_TRY(copy(slice(both, count, mirrored.count), mirrored));
        count += mirrored.count;
    }
    *edges = slice(both, 0, count);
    return KITH_OK;
}

static kith_status build_on_disk(kith_arena *arena, kith_edge_list list, kith_relation *relation)
{
    KITH_SCRATCH(scratch);
    KITH_SCRATCH(mirrored);
    relation->count = list.count;
    if (relation->undirected) KITH_TRY(mirror(&mirrored, &list));
    KITH_TRY(group_and_turn(&scratch, &list, &(kith_adjacency){0}));
    kith_arena_clear(&mirrored);
    KITH_TRY(group_and_turn(arena, &list, &relation->backward));
    kith_arena_clear(&scratch);
    const uint32_t *rows = list.to;
    relation->forward = relation->backward;
    if (!relation->undirected) {
        KITH_TRY(group_and_turn(arena, &list, &relation->forward));
        kith_release(arena, list.to);
    }
    kith_release(arena, rows);
    return KITH_OK;
}

double kith_relation_build_bytes(const kith_edge_list *edges, bool undirected)
{
    const double entry = (double)entry_bytes(edges);
    return (double)edges->count * (entry + 4 + (3 * entry + 8) * (1 + undirected)) +
           8 * (double)(edges->rows + edges->cols);
}

kith_status kith_relation_build_anywhere(kith_arena *arena, const kith_edge_list *edges,
                                         kith_relation *relation)
{
    enum { ROUNDING = 32 << 20 };
    KITH_SCRATCH(scratch);
    const double bytes = kith_relation_build_bytes(edges, relation->undirected);
    if (bytes + fmin(bytes, ROUNDING) > 0.875 * (double)kith_memory_available())
        return build_on_disk(arena, *edges, relation);
    const void *const arrays[] = {edges->from, edges->to, edges->weight, edges->time};
    for (int i = 0; i < KITH_COUNT(arrays); i++) KITH_TRY(kith_warm(&scratch, arrays[i]));
    return kith_relation_build(arena, edges, relation);
}
