/* The inside of a survey, for the files that implement view.h. */
#pragma once

#include "base/random.h"
#include "graph/view.h"

struct kith_survey {
    const kith_graph *graph;
    kith_protocol protocol;
    uint64_t **keys;        /* per type */
    int64_t **periods;      /* per type; NULL for one without time */
    kith_csr labels;        /* training labels, as the model's classes */
    int64_t *label_periods; /* never before the node's own; NULL without time */
    kith_folds folds;       /* unless there are none, the labelled type's nodes in one are hidden */
    int hidden_fold;
};

/* A survey with the nodes' keys alone. */
KITH_NODISCARD kith_status kith_survey_keys(kith_arena *arena, const kith_graph *graph,
                                            kith_survey **out);

/* Fills in a view whose survey, period, first and count are set. */
KITH_NODISCARD kith_status kith_view_show(kith_arena *arena, const uint32_t *request,
                                          kith_view *view);

static inline int kith_fold_of(const kith_survey *survey, const kith_folds *folds, int64_t row)
{
    return (int)kith_below(folds->key, survey->keys[survey->graph->labels.type][row],
                           (uint64_t)folds->count);
}

static inline bool kith_survey_trains_on(const kith_survey *survey, int64_t row)
{
    const uint8_t *split = survey->graph->types[survey->graph->labels.type].split;
    return split && survey->protocol.label_splits >> split[row] & 1;
}
