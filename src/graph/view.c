/* Snapshots: the nodes and edges that a view shows. */
#include "base/cold.h"
#include "graph/survey.h"
#include "graph/sweep.h"

#include <math.h>

/* *numbers maps stored rows to the view's; it stays NULL when nothing is hidden. */
static kith_status show_type(kith_arena *arena, kith_arena *scratch, kith_view *view, int t,
                             uint32_t **numbers)
{
    const kith_survey *survey = view->survey;
    const kith_node_type *stored = &survey->graph->types[t];
    kith_view_type *type = &view->types[t];
    type->keys = survey->keys[t];
    type->periods = survey->periods[t];
    const bool all = !survey->protocol.hide_unseen && view->period == KITH_UNDATED;
    type->count = all ? stored->count : 0;
    for (int64_t row = 0; !all && row < stored->count; row++)
        type->count += kith_is_visible(view, t, row);
    if (type->count == stored->count) return KITH_OK;

    uint32_t *rows, next = 0;
    uint64_t *keys;
    int64_t *periods = NULL;
    KITH_TRY(KITH_ALLOC(scratch, numbers, stored->count));
    KITH_TRY(KITH_ALLOC(arena, &rows, type->count));
    KITH_TRY(KITH_ALLOC(arena, &keys, type->count));
    if (type->periods) KITH_TRY(KITH_ALLOC(arena, &periods, type->count));
    for (int64_t row = 0; row < stored->count; row++) {
        (*numbers)[row] = kith_is_visible(view, t, row) ? next : KITH_HIDDEN;
        if ((*numbers)[row] == KITH_HIDDEN) continue;
        rows[next] = (uint32_t)row;
        keys[next] = type->keys[row];
        if (periods) periods[next] = type->periods[row];
        next++;
    }
    *type = (kith_view_type){stored, type->count, rows, keys, periods};
    return KITH_OK;
}

typedef struct {
    const kith_adjacency *stored;
    const uint32_t *rows;    /* of the visible nodes at this end */
    const uint32_t *numbers; /* of the nodes at the other end */
    double end;              /* edges from this time on are hidden */
} edge_filter;

/* Counts a node's visible edges, and stores them too unless index is NULL. */
static uint64_t filter_row(const edge_filter *filter, int64_t node, uint32_t *index, float *value)
{
    const kith_csr *edges = &filter->stored->edges;
    const double *time = filter->stored->time;
    const int64_t row = filter->rows ? filter->rows[node] : node;
    uint64_t count = 0;
    for (uint64_t e = edges->offset[row]; e < edges->offset[row + 1]; e++) {
        const uint32_t other = filter->numbers ? filter->numbers[edges->index[e]] : edges->index[e];
        const bool shown = other != KITH_HIDDEN && !(time && time[e] >= filter->end);
        if (index && shown) index[count] = other;
        if (value && shown) value[count] = edges->value[e];
        count += shown;
    }
    return count;
}

static kith_status show_edges(kith_arena *arena, const edge_filter *filter, int64_t rows,
                              int64_t cols, kith_csr *out)
{
    *out = filter->stored->edges;
    out->rows = rows;
    if (!filter->rows && !filter->numbers && !(filter->stored->time && isfinite(filter->end))) {
        KITH_TRY(kith_warm(arena, rows ? out->index : NULL));
        return kith_warm(arena, rows ? out->value : NULL);
    }
    uint64_t *offset;
    uint32_t *index;
    float *value = NULL;
    KITH_TRY(KITH_ALLOC(arena, &offset, rows + 1));
    KITH_SWEEP (run, filter->stored, filter->rows, rows) {
#pragma omp parallel for schedule(dynamic, 256)
        for (int64_t node = run.first; node < run.end; node++)
            offset[node + 1] = filter_row(filter, node, NULL, NULL);
    }
    for (int64_t node = 0; node < rows; node++) offset[node + 1] += offset[node];

    KITH_TRY(KITH_ALLOC(arena, &index, (int64_t)offset[rows]));
    if (out->value) KITH_TRY(KITH_ALLOC(arena, &value, (int64_t)offset[rows]));
    KITH_SWEEP (run, filter->stored, filter->rows, rows) {
#pragma omp parallel for schedule(dynamic, 256)
        for (int64_t node = run.first; node < run.end; node++)
            filter_row(filter, node, index + offset[node], value ? value + offset[node] : NULL);
    }
    *out = (kith_csr){rows, cols, offset, index, value};
    return KITH_OK;
}

static kith_status show_relation(kith_arena *arena, kith_view *view, int r,
                                 uint32_t *const *numbers, const int64_t *rows)
{
    const kith_relation *stored = &view->survey->graph->relations[r];
    const kith_view_type *from = &view->types[stored->from], *to = &view->types[stored->to];
    const double end = kith_view_end(view);
    kith_view_relation *relation = &view->relations[r];
    KITH_TRY(show_edges(arena,
                        &(edge_filter){&stored->forward, from->rows, numbers[stored->to], end},
                        rows ? rows[0] : from->count, to->count, &relation->forward));
    relation->backward = relation->forward;
    if (stored->undirected) return KITH_OK;
    return show_edges(arena,
                      &(edge_filter){&stored->backward, to->rows, numbers[stored->from], end},
                      rows ? rows[1] : to->count, from->count, &relation->backward);
}

double kith_view_end(const kith_view *view)
{
    if (view->period >= KITH_UNDATED - 1) return INFINITY;
    return kith_period_end(&view->survey->protocol.periods, view->period);
}

kith_status kith_view_begin(kith_arena *arena, kith_view *view)
{
    const kith_graph *graph = view->survey->graph;
    view->type_count = graph->type_count;
    view->relation_count = graph->relation_count;
    view->target = graph->labels.type;
    view->classes = view->survey->protocol.classes.count;
    KITH_TRY(KITH_ALLOC(arena, &view->types, graph->type_count));
    KITH_TRY(KITH_ALLOC(arena, &view->relations, graph->relation_count));
    for (int t = 0; t < graph->type_count; t++) view->types[t].stored = &graph->types[t];
    for (int r = 0; r < graph->relation_count; r++) {
        const kith_relation *stored = &graph->relations[r];
        view->relations[r] = (kith_view_relation){stored->name, stored->from, stored->to,
                                                  .undirected = stored->undirected};
    }
    return KITH_OK;
}

kith_status kith_view_link(kith_arena *arena, const uint32_t *request, uint32_t *const *numbers,
                           const int64_t *rows, kith_view *view)
{
    uint32_t *nodes;
    for (int r = 0; r < view->relation_count; r++)
        KITH_TRY(show_relation(arena, view, r, numbers, rows ? rows + 2 * (ptrdiff_t)r : NULL));
    KITH_TRY(KITH_ALLOC(arena, &nodes, view->count));
    for (int64_t i = 0; request && i < view->count; i++) {
        const uint32_t row = request[view->first + i];
        nodes[i] = numbers[view->target] ? numbers[view->target][row] : row;
        if (nodes[i] == KITH_HIDDEN)
            return kith_fail(KITH_EUSAGE, "an unseen node cannot be trained on");
    }
    view->nodes = nodes;
    return KITH_OK;
}

/* Every visible node; `rows` is as for kith_view_link. */
static kith_status show(kith_arena *arena, const uint32_t *request, const int64_t *rows,
                        kith_view *view)
{
    KITH_SCRATCH(scratch);
    uint32_t **numbers;
    KITH_TRY(kith_view_begin(arena, view));
    KITH_TRY(KITH_ALLOC(&scratch, &numbers, view->type_count));
    for (int t = 0; t < view->type_count; t++)
        KITH_TRY(show_type(arena, &scratch, view, t, &numbers[t]));
    return kith_view_link(arena, request, numbers, rows, view);
}

kith_status kith_view_show(kith_arena *arena, const uint32_t *request, kith_view *view)
{
    return show(arena, request, NULL, view);
}

int64_t kith_survey_view_size(const kith_survey *survey, const uint32_t *nodes, int64_t count)
{
    const int64_t *periods = kith_survey_periods(survey);
    int64_t size = survey->protocol.arrival ? 1 : count;
    while (size < count && periods[nodes[size]] == periods[nodes[0]]) size++;
    return size;
}

kith_view kith_view_for(const kith_survey *survey, const uint32_t *request, int64_t first,
                        int64_t count)
{
    return (kith_view){.survey = survey,
                       .period = survey->protocol.arrival
                                     ? kith_survey_periods(survey)[request[first]]
                                     : KITH_UNDATED,
                       .first = first,
                       .count = kith_survey_view_size(survey, request + first, count - first)};
}

kith_status kith_view_open(kith_arena *arena, const kith_survey *survey, const uint32_t *request,
                           int64_t first, int64_t count, kith_view *view)
{
    *view = kith_view_for(survey, request, first, count);
    return kith_view_show(arena, request, view);
}

kith_status kith_view_of_schema(kith_arena *arena, const kith_survey *survey, kith_view *view)
{
    *view = (kith_view){.survey = survey};
    return kith_view_begin(arena, view);
}

kith_status kith_view_of_all(kith_arena *arena, const kith_graph *graph, kith_view *view)
{
    kith_survey *survey;
    KITH_TRY(kith_survey_keys(arena, graph, &survey));
    *view = (kith_view){.survey = survey, .period = KITH_UNDATED};
    return kith_view_show(arena, NULL, view);
}

static int64_t last_training_period(const kith_survey *survey)
{
    const int64_t *periods = kith_survey_periods(survey);
    int64_t latest = KITH_ALWAYS;
    for (int64_t row = 0; survey->protocol.arrival && row < survey->labels.rows; row++)
        if (kith_csr_degree(&survey->labels, row) && periods[row] != KITH_UNDATED)
            latest = kith_max(latest, periods[row]);
    return latest == KITH_ALWAYS ? KITH_UNDATED : latest;
}

kith_status kith_view_for_fitting(kith_arena *arena, const kith_survey *survey, kith_view *view)
{
    *view = (kith_view){.survey = survey, .period = last_training_period(survey)};
    return kith_view_show(arena, NULL, view);
}

kith_status kith_view_outline(kith_arena *arena, const kith_survey *survey, kith_view *view)
{
    KITH_SCRATCH(scratch);
    int64_t *no_rows;
    *view = (kith_view){.survey = survey, .period = last_training_period(survey)};
    KITH_TRY(KITH_ALLOC(&scratch, &no_rows, 2 * (int64_t)survey->graph->relation_count));
    KITH_TRY(show(arena, NULL, no_rows, view));
    return kith_view_measure(arena, view);
}

kith_status kith_survey_fitting_rows(kith_arena *arena, const kith_survey *survey, uint32_t **rows,
                                     int64_t *count)
{
    const int target = survey->graph->labels.type;
    const kith_view view = {.survey = survey, .period = last_training_period(survey)};
    *count = 0;
    KITH_TRY(KITH_ALLOC(arena, rows, survey->labels.rows));
    for (uint32_t row = 0; row < survey->labels.rows; row++)
        if (kith_is_visible(&view, target, row) || kith_csr_degree(&survey->labels, row))
            (*rows)[(*count)++] = row;
    return kith_survey_sort(survey, *rows, *count);
}
