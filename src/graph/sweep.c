#include "graph/sweep.h"

#include "base/cold.h"
#include "base/sort.h"
#include "kernels/matrix.h"

enum { ARRAYS = 3 };

typedef struct {
    const char *data;
    int64_t item_bytes;
} entry_array;

static entry_array array_of(const kith_adjacency *a, int i)
{
    const entry_array arrays[ARRAYS] = {{(const char *)a->edges.index, sizeof *a->edges.index},
                                        {(const char *)a->edges.value, sizeof *a->edges.value},
                                        {(const char *)a->time, sizeof *a->time}};
    return arrays[i];
}

/* Of each entry. */
static int64_t cold_bytes(const kith_adjacency *a)
{
    int64_t bytes = 0;
    for (int i = 0; i < ARRAYS; i++)
        if (kith_is_cold(array_of(a, i).data)) bytes += array_of(a, i).item_bytes;
    return bytes;
}

kith_status kith_graph_warm(kith_arena *arena, const kith_graph *graph)
{
    for (const kith_relation *r = graph->relations; r < graph->relations + graph->relation_count;
         r++)
        for (int i = 0; i < 2 * ARRAYS; i++)
            KITH_TRY(kith_warm(arena, array_of(i % 2 ? &r->backward : &r->forward, i / 2).data));
    return KITH_OK;
}

int64_t kith_graph_cold_bytes(const kith_graph *graph)
{
    int64_t bytes = 0;
    for (const kith_relation *r = graph->relations; r < graph->relations + graph->relation_count;
         r++)
        bytes += (cold_bytes(&r->forward) + (r->undirected ? 0 : cold_bytes(&r->backward))) *
                 kith_csr_entries(&r->forward.edges);
    return bytes;
}

static void find_end(kith_sweep *s)
{
    const kith_csr *edges = &s->adjacency->edges;
    const int64_t bytes = cold_bytes(s->adjacency);
    s->end = s->count;
    if (bytes == 0 || s->first == s->count) return;
    const int64_t row = kith_row_at(s->rows, s->first);
    const uint64_t stop = edges->offset[row] + (uint64_t)(KITH_WINDOW_BYTES / bytes);
    const int64_t limit = kith_lower_bound(edges->offset + 1, edges->rows, stop);
    for (s->end = s->first + 1; s->end < s->count; s->end++)
        if (kith_row_at(s->rows, s->end) >= limit ||
            kith_row_at(s->rows, s->end) < kith_row_at(s->rows, s->end - 1))
            break;
}

kith_sweep kith_sweep_first(const kith_adjacency *adjacency, const uint32_t *rows, int64_t count)
{
    kith_sweep sweep = {.count = count, adjacency, rows};
    find_end(&sweep);
    return sweep;
}

void kith_sweep_next(kith_sweep *s)
{
    const uint64_t *offset = s->adjacency->edges.offset;
    const int64_t first = (int64_t)offset[kith_row_at(s->rows, s->first)];
    const int64_t count = (int64_t)offset[kith_row_at(s->rows, s->end - 1) + 1] - first;
    for (int i = 0; i < ARRAYS; i++) {
        const entry_array array = array_of(s->adjacency, i);
        if (array.data)
            kith_forget(array.data + first * array.item_bytes, count * array.item_bytes);
    }
    s->first = s->end;
    find_end(s);
}
