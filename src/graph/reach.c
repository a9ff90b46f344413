/* Each hop counts its rows' edges, draws them, numbers the new nodes in the web's order, and then
 * renumbers the edges. All but the numbering is parallel. */
#include "graph/reach.h"

#include "base/random.h"

#include <string.h>

enum { ROWS_WORTH_THREADS = 256, ROWS_AHEAD = 8 };

kith_status kith_reach_new(kith_arena *arena, const kith_web *web, kith_reach *out)
{
    *out = (kith_reach){.arena = arena, .web = web};
    KITH_TRY(KITH_ALLOC(arena, &out->place, web->nodes));
    return KITH_ALLOC(arena, &out->joined, kith_ceil_div(web->nodes, 64));
}

static int64_t sheet_degree(const kith_sheet *sheet, int64_t node)
{
    const int64_t row = node - sheet->first_row;
    return row >= 0 && row < sheet->edges.rows ? kith_csr_degree(&sheet->edges, row) : 0;
}

static int64_t degree_of(const kith_web *web, int64_t node)
{
    int64_t degree = 0;
    for (int s = 0; s < web->sheet_count; s++) degree += sheet_degree(&web->sheets[s], node);
    return degree;
}

/* Floyd's method. The picks end up rising. */
static void draw(uint64_t key, int64_t degree, int count, int64_t *picks)
{
    for (int drawn = 0; drawn < count; drawn++) {
        const int64_t top = degree - count + drawn;
        const int64_t pick = (int64_t)kith_below(key, (uint64_t)drawn, (uint64_t)top + 1);
        int below = 0, same = 0;
        for (int i = 0; i < drawn; i++) {
            below += picks[i] < pick;
            same += picks[i] == pick;
        }
        if (!same)
            memmove(picks + below + 1, picks + below, (size_t)(drawn - below) * sizeof *picks);
        picks[same ? drawn : below] = same ? top : pick;
    }
}

static void put_edge(const kith_reach *reach, uint64_t at, int64_t node, float value, uint16_t kind)
{
    reach->index[at] = (uint32_t)node;
    reach->value[at] = value;
    if (reach->kinds) reach->kinds[at] = kind;
}

static void fill_row(const kith_reach *reach, int64_t row, uint64_t key)
{
    const kith_web *web = reach->web;
    const int64_t node = reach->nodes[row], degree = degree_of(web, node);
    const uint64_t first = reach->offset[row];
    const int64_t count = (int64_t)(reach->offset[row + 1] - first) - (web->loops != NULL);
    const float scale = count < degree ? (float)degree / (float)count : 1;
    int64_t picks[KITH_LARGEST_FANOUT], i = 0, passed = 0;
    if (count < degree) draw(kith_random(key, (uint64_t)node), degree, (int)count, picks);

    for (const kith_sheet *sheet = web->sheets; i < count; passed += sheet_degree(sheet++, node)) {
        const int64_t end = passed + sheet_degree(sheet, node);
        for (; i < count && (count < degree ? picks[i] : i) < end; i++) {
            const uint64_t e = sheet->edges.offset[node - sheet->first_row] +
                               (uint64_t)((count < degree ? picks[i] : i) - passed);
            put_edge(reach, first + (uint64_t)i, sheet->first_column + sheet->edges.index[e],
                     sheet->edges.value ? scale * sheet->edges.value[e] : scale,
                     sheet->kinds ? sheet->kinds[e] : sheet->kind);
        }
    }
    if (web->loops) put_edge(reach, first + (uint64_t)count, node, web->loops[node], 0);
}

static void prefetch_edges(const kith_web *web, int64_t node)
{
    for (const kith_sheet *sheet = web->sheets; sheet < web->sheets + web->sheet_count; sheet++) {
        if (!sheet_degree(sheet, node)) continue;
        const uint64_t e = sheet->edges.offset[node - sheet->first_row];
        __builtin_prefetch(sheet->edges.index + e);
        if (sheet->edges.value) __builtin_prefetch(sheet->edges.value + e);
        if (sheet->kinds) __builtin_prefetch(sheet->kinds + e);
    }
}

static kith_status draw_rows(kith_reach *reach, int64_t first, int fanout, uint64_t key)
{
    const int64_t end = reach->count;
    const bool loops = reach->web->loops != NULL;
    KITH_TRY(KITH_RESERVE(reach->arena, &reach->offset, &reach->room[1], end + 1));
#pragma omp parallel for if (end - first >= ROWS_WORTH_THREADS)
    for (int64_t row = first; row < end; row++) {
        const int64_t degree = degree_of(reach->web, reach->nodes[row]);
        reach->offset[row + 1] = (uint64_t)(fanout ? kith_min(degree, fanout) : degree) + loops;
    }
    for (int64_t row = first; row < end; row++) reach->offset[row + 1] += reach->offset[row];

    const int64_t entries = (int64_t)reach->offset[end];
    KITH_TRY(KITH_RESERVE(reach->arena, &reach->index, &reach->room[2], entries));
    KITH_TRY(KITH_RESERVE(reach->arena, &reach->value, &reach->room[3], entries));
    if (reach->web->with_kinds)
        KITH_TRY(KITH_RESERVE(reach->arena, &reach->kinds, &reach->room[4], entries));
#pragma omp parallel for schedule(dynamic, 64) if (end - first >= ROWS_WORTH_THREADS)
    for (int64_t row = first; row < end; row++) {
        if (row + ROWS_AHEAD < end) prefetch_edges(reach->web, reach->nodes[row + ROWS_AHEAD]);
        fill_row(reach, row, key);
    }
    return KITH_OK;
}

static kith_status number_new_nodes(kith_reach *reach, uint64_t first, uint64_t end)
{
    const int64_t most = kith_min((int64_t)(end - first), reach->web->nodes);
    KITH_TRY(KITH_RESERVE(reach->arena, &reach->nodes, &reach->room[0], reach->count + most));
#pragma omp parallel for if (end - first >= 16384)
    for (uint64_t e = first; e < end; e++) {
        const uint32_t node = reach->index[e];
        uint64_t *word = &reach->joined[node / 64], bit = 1ULL << node % 64;
        if (!reach->place[node] && !(__atomic_load_n(word, __ATOMIC_RELAXED) & bit))
            __atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
    }
    for (int64_t w = 0; w < kith_ceil_div(reach->web->nodes, 64); w++) {
        for (uint64_t *word = &reach->joined[w]; *word; *word &= *word - 1) {
            const uint32_t node = (uint32_t)(64 * w + __builtin_ctzll(*word));
            reach->nodes[reach->count++] = node;
            reach->place[node] = (uint32_t)reach->count;
        }
    }
#pragma omp parallel for if (end - first >= 16384)
    for (uint64_t e = first; e < end; e++) reach->index[e] = reach->place[reach->index[e]] - 1;
    return KITH_OK;
}

kith_status kith_reach_from(kith_reach *reach, const uint32_t *batch, int64_t count,
                            kith_sampling sampling)
{
    for (int64_t i = 0; i < reach->count; i++) reach->place[reach->nodes[i]] = 0;
    reach->count = 0;
    KITH_TRY(KITH_RESERVE(reach->arena, &reach->nodes, &reach->room[0], count));
    for (int64_t i = count - 1; i >= 0; i--)
        reach->place[reach->nodes[i] = batch[i]] = (uint32_t)i + 1;
    reach->within[0] = reach->count = count;

    for (int hop = 0; hop < sampling.hops; hop++) {
        const int64_t first = hop ? reach->within[hop - 1] : 0, end = reach->count;
        KITH_TRY(
            draw_rows(reach, first, sampling.fanouts ? sampling.fanouts[hop] : 0, sampling.key));
        KITH_TRY(number_new_nodes(reach, reach->offset[first], reach->offset[end]));
        reach->within[hop + 1] = reach->count;
    }
    return KITH_OK;
}
