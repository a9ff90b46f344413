/* Views of just the nodes near a request, which cost what those do and not what the graph does. */
#include "graph/survey.h"
#include "graph/sweep.h"
#include "kernels/matrix.h"

/* A snapshot, as tests on the stored graph. */
typedef struct {
    const kith_graph *graph;
    uint64_t **shown; /* per type, a bit per stored row; NULL where all are visible */
    double end;
} snapshot;

/* One direction of a stored relation. */
typedef struct {
    const kith_adjacency *edges;
    int from, to;
} route;

static route route_of(const kith_graph *graph, int way)
{
    const kith_relation *r = &graph->relations[way / 2];
    return way % 2 ? (route){&r->backward, r->to, r->from} : (route){&r->forward, r->from, r->to};
}

static bool is_repeat(const kith_graph *graph, int way)
{
    return way % 2 && graph->relations[way / 2].undirected;
}

static kith_status take_snapshot(kith_arena *arena, const kith_view *view, snapshot *out)
{
    const kith_survey *survey = view->survey;
    *out = (snapshot){survey->graph, .end = kith_view_end(view)};
    KITH_TRY(KITH_ALLOC(arena, &out->shown, survey->graph->type_count));
    for (int t = 0; t < survey->graph->type_count; t++) {
        const kith_node_type *type = &survey->graph->types[t];
        int64_t hidden = 0;
        uint64_t *bits;
        if (!type->split && !survey->periods[t]) continue;
        KITH_TRY(KITH_ALLOC(arena, &bits, kith_ceil_div(type->count, 64)));
#pragma omp parallel for reduction(+ : hidden)
        for (int64_t first = 0; first < type->count; first += 64) {
            uint64_t word = 0;
            const int64_t size = kith_min(64, type->count - first);
            for (int64_t i = 0; i < size; i++)
                word |= (uint64_t)kith_is_visible(view, t, first + i) << i;
            bits[first / 64] = word;
            hidden += size - __builtin_popcountll(word);
        }
        if (hidden) out->shown[t] = bits;
    }
    return KITH_OK;
}

static inline bool has_bit(const uint64_t *bits, uint32_t row)
{
    return !bits || bits[row / 64] >> row % 64 & 1;
}

static inline bool shows_edge(const kith_adjacency *a, const uint64_t *shown, double end,
                              uint64_t e)
{
    return has_bit(shown, a->edges.index[e]) && !(a->time && a->time[e] >= end);
}

/* ---- Degrees ---- */

static float degree_of(const snapshot *s, route way, int64_t row, int64_t *entries)
{
    const kith_csr *edges = &way.edges->edges;
    const uint64_t *shown = s->shown[way.to], stop = edges->offset[row + 1];
    if (!shown && !way.edges->time) {
        *entries += kith_csr_degree(edges, row);
        return (float)kith_csr_weight(edges, row);
    }
    int64_t count = 0;
    double weight = 0;
    for (uint64_t e = edges->offset[row]; e < stop; e++) {
        const bool shows = shows_edge(way.edges, shown, s->end, e);
        count += shows;
        if (edges->value && shows) weight += edges->value[e];
    }
    *entries += count;
    return (float)(edges->value ? weight : (double)count);
}

static kith_status measure(kith_arena *arena, const snapshot *s, kith_view *view)
{
    for (int w = 0; w < 2 * view->relation_count; w++) {
        const route way = route_of(s->graph, w);
        const kith_view_type *from = &view->types[way.from];
        const float **degrees = view->relations[w / 2].degrees;
        float *own;
        degrees[1] = degrees[0];
        if (is_repeat(s->graph, w)) continue;
        KITH_TRY(KITH_ALLOC(arena, &own, from->count));
        int64_t entries = 0;
        KITH_SWEEP (run, way.edges, from->rows, from->count) {
#pragma omp parallel for schedule(dynamic, 1024) reduction(+ : entries)
            for (int64_t i = run.first; i < run.end; i++)
                own[i] = degree_of(s, way, kith_row_at(from->rows, i), &entries);
        }
        view->entries += entries;
        degrees[w % 2] = own;
    }
    return KITH_OK;
}

kith_status kith_view_measure(kith_arena *arena, kith_view *view)
{
    KITH_SCRATCH(scratch);
    snapshot s;
    KITH_TRY(take_snapshot(&scratch, view, &s));
    return measure(arena, &s, view);
}

/* ---- Finding the nodes ---- */

/* A node's level is one more than the hops that a path has left there, or zero where none comes. */
typedef uint8_t level;

/* The least level from which a way is followed. A path's last hop must end at a signal, but the
 * request's own rows are all shown. */
static level least_level(const kith_graph *graph, route way, int hops)
{
    return hops == 1 || way.to == graph->labels.type || graph->types[way.to].column_count ? 2 : 3;
}

static void follow(const snapshot *s, route way, level from, level *const *levels)
{
    const kith_csr *edges = &way.edges->edges;
    const uint64_t *shown = s->shown[way.to];
    level *starts = levels[way.from], *ends = levels[way.to];
    /* Threads that meet at a node give it the same level, and it is not `from`. */
    KITH_SWEEP (run, way.edges, NULL, edges->rows) {
#pragma omp parallel for schedule(dynamic, 4096)
        for (int64_t row = run.first; row < run.end; row++) {
            if (__atomic_load_n(&starts[row], __ATOMIC_RELAXED) != from) continue;
            for (uint64_t e = edges->offset[row], stop = edges->offset[row + 1]; e < stop; e++) {
                level *end = &ends[edges->index[e]];
                if (shows_edge(way.edges, shown, s->end, e) &&
                    !__atomic_load_n(end, __ATOMIC_RELAXED))
                    __atomic_store_n(end, from - 1, __ATOMIC_RELAXED);
            }
        }
    }
}

static kith_status find_levels(kith_arena *arena, const snapshot *s, const uint32_t *request,
                               int64_t count, int hops, level ***out)
{
    const kith_graph *graph = s->graph;
    const int target = graph->labels.type;
    level **levels;
    KITH_TRY(KITH_ALLOC(arena, &levels, graph->type_count));
    for (int t = 0; t < graph->type_count; t++)
        KITH_TRY(KITH_ALLOC(arena, &levels[t], graph->types[t].count));
    for (int64_t i = 0; i < count; i++)
        if (has_bit(s->shown[target], request[i])) levels[target][request[i]] = (level)(hops + 1);
    for (level from = (level)(hops + 1); from > 1; from--)
        for (int w = 0; w < 2 * graph->relation_count; w++)
            if (!is_repeat(graph, w) && from >= least_level(graph, route_of(graph, w), hops))
                follow(s, route_of(graph, w), from, levels);
    *out = levels;
    return KITH_OK;
}

enum { LEVELS = 256 };

/* Numbers a type's nodes by falling level. at_least[l] receives how many have level l or above. */
static kith_status number_type(kith_arena *arena, const kith_survey *survey, int t,
                               const level *levels, uint32_t *numbers, int64_t at_least[LEVELS],
                               kith_view_type *type)
{
    const int64_t stored = type->stored->count;
    int64_t next[LEVELS] = {0}, *periods = NULL;
    uint32_t *rows;
    for (int64_t row = 0; row < stored; row++)
        if (levels[row]) next[levels[row] - 1]++;
    for (int l = LEVELS - 2; l >= 0; l--) at_least[l + 1] = next[l] += next[l + 1];
    type->count = at_least[1];
    KITH_TRY(KITH_ALLOC(arena, &rows, type->count));
    if (survey->periods[t]) KITH_TRY(KITH_ALLOC(arena, &periods, type->count));
    for (int64_t row = 0; row < stored; row++) {
        numbers[row] = levels[row] ? (uint32_t)next[levels[row]]++ : KITH_HIDDEN;
        if (!levels[row]) continue;
        rows[numbers[row]] = (uint32_t)row;
        if (periods) periods[numbers[row]] = survey->periods[t][row];
    }
    type->rows = rows;
    type->periods = periods;
    return KITH_OK;
}

static kith_status show_near(kith_arena *arena, const snapshot *s, const uint32_t *request,
                             int hops, kith_view *view)
{
    KITH_SCRATCH(scratch);
    level **levels;
    uint32_t **numbers;
    int64_t (*at_least)[LEVELS], *rows;
    KITH_TRY(find_levels(&scratch, s, request + view->first, view->count, hops, &levels));
    KITH_TRY(KITH_ALLOC(&scratch, &numbers, view->type_count));
    KITH_TRY(KITH_ALLOC(&scratch, &at_least, view->type_count));
    KITH_TRY(KITH_ALLOC(&scratch, &rows, 2 * (int64_t)view->relation_count));
    for (int t = 0; t < view->type_count; t++) {
        KITH_TRY(KITH_ALLOC(&scratch, &numbers[t], s->graph->types[t].count));
        KITH_TRY(number_type(arena, view->survey, t, levels[t], numbers[t], at_least[t],
                             &view->types[t]));
        kith_release(&scratch, levels[t]);
    }
    for (int w = 0; w < 2 * view->relation_count; w++) {
        const route way = route_of(s->graph, w);
        rows[w] = at_least[way.from][least_level(s->graph, way, hops)];
    }
    return kith_view_link(arena, request, numbers, rows, view);
}

kith_status kith_view_near(kith_arena *arena, const kith_survey *survey, const uint32_t *request,
                           int64_t first, int64_t count, int hops, kith_view *view)
{
    KITH_SCRATCH(scratch);
    snapshot s;
    *view = kith_view_for(survey, request, first, count);
    KITH_TRY(kith_view_begin(arena, view));
    KITH_TRY(take_snapshot(&scratch, view, &s));
    KITH_TRY(show_near(arena, &s, request, hops, view));
    return measure(arena, &s, view);
}

kith_status kith_survey_near_rows(kith_arena *arena, const kith_survey *survey,
                                  const uint32_t *request, int64_t count, int hops, int type,
                                  uint32_t **rows, int64_t *row_count)
{
    KITH_SCRATCH(scratch);
    const int64_t stored = survey->graph->types[type].count;
    snapshot s;
    level **levels;
    KITH_TRY(take_snapshot(&scratch, &(kith_view){.survey = survey, .period = KITH_UNDATED}, &s));
    KITH_TRY(find_levels(&scratch, &s, request, count, hops, &levels));
    *row_count = 0;
    for (int64_t row = 0; row < stored; row++) *row_count += levels[type][row] > 0;
    KITH_TRY(KITH_ALLOC(arena, rows, *row_count));
    for (int64_t row = 0, i = 0; row < stored; row++)
        if (levels[type][row]) (*rows)[i++] = (uint32_t)row;
    return KITH_OK;
}
