#include "graph/survey.h"

#include "base/hash.h"
#include "base/sort.h"
#include "graph/classes.h"
#include "graph/sweep.h"

#include <math.h>
#include <string.h>

static kith_status survey_type(kith_arena *arena, kith_survey *survey, int t)
{
    const kith_node_type *type = &survey->graph->types[t];
    if (!type->time) return KITH_OK;
    KITH_TRY(KITH_ALLOC(arena, &survey->periods[t], type->count));
    for (int64_t row = 0; row < type->count; row++)
        survey->periods[t][row] = kith_period_of(&survey->protocol.periods, type->time[row]);
    return KITH_OK;
}

static kith_status survey_label_times(kith_arena *arena, kith_survey *survey)
{
    const kith_labels *labels = &survey->graph->labels;
    int64_t *own = survey->label_periods = survey->periods[labels->type];
    if (!own || !labels->time) return KITH_OK;
    KITH_TRY(KITH_ALLOC(arena, &survey->label_periods, survey->labels.rows));
    for (int64_t row = 0; row < survey->labels.rows; row++) {
        const double time = labels->time[row];
        const int64_t known =
            isnan(time) ? own[row] : kith_period_of(&survey->protocol.periods, time);
        survey->label_periods[row] = kith_max(known, own[row]);
    }
    return KITH_OK;
}

kith_status kith_survey_keys(kith_arena *arena, const kith_graph *graph, kith_survey **out)
{
    KITH_TRY(KITH_ALLOC(arena, out, 1));
    kith_survey *survey = *out;
    survey->graph = graph;
    KITH_TRY(KITH_ALLOC(arena, &survey->keys, graph->type_count));
    for (int t = 0; t < graph->type_count; t++) {
        KITH_TRY(KITH_ALLOC(arena, &survey->keys[t], graph->types[t].count));
        kith_node_keys(&graph->types[t], survey->keys[t]);
    }
    return KITH_ALLOC(arena, &survey->periods, graph->type_count);
}

kith_status kith_survey_open(kith_arena *arena, const kith_graph *graph,
                             const kith_protocol *protocol, kith_survey **out)
{
    kith_survey *survey;
    if (protocol->arrival && !graph->types[graph->labels.type].time)
        return kith_fail(KITH_EDATA, "the arrival rule needs a time, and '%s' is read without one",
                         graph->types[graph->labels.type].name);
    KITH_TRY(kith_survey_keys(arena, graph, &survey));
    survey->protocol = *protocol;
    for (int t = 0; t < graph->type_count; t++) KITH_TRY(survey_type(arena, survey, t));
    const kith_label_request training = {
        .count = graph->labels.of_node.rows, .splits = protocol->label_splits, .known_only = true};
    KITH_TRY(kith_labels_of(arena, graph, &protocol->classes, training, &survey->labels));
    *out = survey;
    return survey_label_times(arena, survey);
}

const kith_protocol *kith_survey_protocol(const kith_survey *survey)
{
    return &survey->protocol;
}

uint64_t kith_survey_key(const kith_survey *survey)
{
    const kith_protocol *p = &survey->protocol;
    const double numbers[] = {p->arrival, p->periods.unit, p->periods.span, p->label_splits,
                              p->hide_unseen};
    if (!survey->graph->fingerprint) return 0;
    uint64_t key = kith_hash(survey->graph->fingerprint, numbers, sizeof numbers);
    for (int64_t c = 0; c < p->classes.count; c++) {
        const kith_text name = kith_string_at(&p->classes, c);
        key = kith_hash(key, name.bytes, (size_t)name.length);
    }
    /* A model's schema may have chosen among the stored types and relations, or reordered them. */
    for (int t = 0; t < survey->graph->type_count; t++) {
        const kith_node_type *type = &survey->graph->types[t];
        key = kith_hash(key + (type->time != NULL), type->name, strlen(type->name));
        for (int c = 0; c < type->column_count; c++)
            key = kith_hash(key, type->columns[c].name, strlen(type->columns[c].name));
    }
    for (int r = 0; r < survey->graph->relation_count; r++)
        key = kith_hash(key, survey->graph->relations[r].name,
                        strlen(survey->graph->relations[r].name));
    return key;
}

kith_status kith_survey_hold(kith_arena *arena, const kith_survey *survey)
{
    return kith_graph_warm(arena, survey->graph);
}

int64_t kith_survey_cold_bytes(const kith_survey *survey)
{
    return kith_graph_cold_bytes(survey->graph);
}

int64_t kith_survey_entries(const kith_survey *survey)
{
    int64_t entries = 0;
    for (int r = 0; r < survey->graph->relation_count; r++)
        entries += 2 * survey->graph->relations[r].count;
    return entries;
}

const int64_t *kith_survey_periods(const kith_survey *survey)
{
    return survey->periods[survey->graph->labels.type];
}

kith_status kith_survey_sort(const kith_survey *survey, uint32_t *nodes, int64_t count)
{
    KITH_SCRATCH(scratch);
    const int target = survey->graph->labels.type;
    const int64_t *periods = survey->periods[target];
    uint64_t *keys;
    KITH_TRY(KITH_ALLOC(&scratch, &keys, count));
    for (int64_t i = 0; i < count; i++) keys[i] = survey->keys[target][nodes[i]];
    KITH_TRY(kith_sort_keys(keys, nodes, count));
    if (!periods) return KITH_OK;
    for (int64_t i = 0; i < count; i++) keys[i] = (uint64_t)periods[nodes[i]] - (uint64_t)INT64_MIN;
    return kith_sort_keys(keys, nodes, count);
}
