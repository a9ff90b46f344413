#include "models/cast.h"

#include "graph/classes.h"

#include <string.h>

static kith_status list_split(const kith_graph *graph, const kith_survey *survey, unsigned splits,
                              uint32_t *out, int64_t *count)
{
    KITH_SCRATCH(scratch);
    uint32_t *nodes;
    KITH_TRY(kith_nodes_in(&scratch, graph, splits, true, &nodes, count));
    memcpy(out, nodes, (size_t)*count * sizeof *out);
    return kith_survey_sort(survey, out, *count);
}

/* They go into valid_list from `first` on. */
static kith_status list_validation(kith_arena *arena, const kith_graph *graph,
                                   const kith_survey *survey, int64_t first, kith_cast *cast)
{
    const kith_protocol *protocol = kith_survey_protocol(survey);
    uint32_t *nodes = cast->valid_list + first, *all, *judged;
    KITH_TRY(list_split(graph, survey, 1U << KITH_SPLIT_VALID & ~protocol->label_splits, nodes,
                        &cast->valid.count));
    const int64_t count = cast->valid.count;
    KITH_TRY(kith_labels_of(
        arena, graph, &protocol->classes,
        (kith_label_request){cast->valid_list, first + count, ~0U, .known_only = true},
        &cast->valid_targets));
    KITH_TRY(kith_labels_of(arena, graph, &protocol->classes,
                            (kith_label_request){nodes, count, .splits = ~0U}, &cast->valid_truth));
    KITH_TRY(KITH_ALLOC(arena, &all, count));
    KITH_TRY(KITH_ALLOC(arena, &judged, count));
    for (int64_t i = 0; i < count; i++) {
        all[i] = (uint32_t)(first + i);
        if (kith_csr_degree(&cast->valid_targets, all[i])) judged[cast->judged.count++] = all[i];
    }
    cast->valid.ids = all;
    cast->judged.ids = judged;
    return KITH_OK;
}

static kith_status list_apart(kith_arena *arena, const kith_course *course,
                              const kith_survey *survey, kith_cast *cast)
{
    const kith_protocol *protocol = kith_survey_protocol(survey);
    if (protocol->label_splits & 1U << KITH_SPLIT_VALID)
        return kith_fail(KITH_EUSAGE, "give --validate-on or --train-on train,valid, not both");
    KITH_TRY(KITH_ALLOC(arena, &cast->valid_list, course->valid->labels.of_node.rows));
    KITH_TRY(list_validation(arena, course->valid, survey, 0, cast));
    if (cast->judged.count) return KITH_OK;
    return kith_fail(KITH_EDATA, "%s has no validation node of a class that is trained on",
                     course->valid->path);
}

kith_status kith_cast_open(kith_arena *arena, const kith_course *course, const kith_survey *survey,
                           const kith_survey *valid_survey, kith_cast *out)
{
    const kith_protocol *protocol = kith_survey_protocol(survey);
    const kith_graph *graph = course->graph;
    kith_graph taught = *graph;
    if (course->soft) taught.labels = *course->soft;
    *out = (kith_cast){0};
    KITH_TRY(KITH_ALLOC(arena, &out->nodes, graph->labels.of_node.rows));
    KITH_TRY(list_split(&taught, survey, course->soft ? ~0U : protocol->label_splits, out->nodes,
                        &out->training.count));
    if (course->valid) {
        KITH_TRY(list_apart(arena, course, valid_survey, out));
    } else {
        out->valid_list = out->nodes;
        KITH_TRY(list_validation(arena, graph, survey, out->training.count, out));
        out->targets = out->valid_targets;
    }

    if (course->valid || course->soft)
        KITH_TRY(kith_labels_of(
            arena, &taught, &protocol->classes,
            (kith_label_request){out->nodes, out->training.count, ~0U, .known_only = true},
            &out->targets));
    if (course->weights) {
        KITH_TRY(KITH_ALLOC(arena, &out->weights, out->training.count));
        for (int64_t i = 0; i < out->training.count; i++)
            out->weights[i] = course->weights[out->nodes[i]];
    }
    const int64_t *periods = kith_survey_periods(survey);
    if (!periods) return KITH_OK;
    int64_t *own;
    KITH_TRY(KITH_ALLOC(arena, &own, out->training.count));
    for (int64_t i = 0; i < out->training.count; i++) own[i] = periods[out->nodes[i]];
    out->training.periods = own;
    return KITH_OK;
}
