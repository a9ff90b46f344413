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

#define KITH_HIDDEN UINT32_MAX

/* A view with just its survey, period, first and count. */
kith_view kith_view_for(const kith_survey *survey, const uint32_t *request, int64_t first,
                        int64_t count);

/* Edges from this time on are hidden. */
double kith_view_end(const kith_view *view);

/* Sizes and allocates a view whose survey is set, and names its types and relations. */
KITH_NODISCARD kith_status kith_view_begin(kith_arena *arena, kith_view *view);

/* Sets the edges of a view that has its types. Per type, `numbers` maps stored rows to the view's
 * or to KITH_HIDDEN, and is NULL where they are the same. Per way, `rows` is how many nodes get
 * one; NULL gives all of them one. */
KITH_NODISCARD kith_status kith_view_link(kith_arena *arena, const uint32_t *request,
                                          uint32_t *const *numbers, const int64_t *rows,
                                          kith_view *view);

/* Sets the relations' degrees. */
KITH_NODISCARD kith_status kith_view_measure(kith_arena *arena, kith_view *view);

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

static inline bool kith_is_visible(const kith_view *view, int t, int64_t row)
{
    const kith_survey *survey = view->survey;
    const uint8_t *split = survey->graph->types[t].split;
    if (survey->protocol.hide_unseen && split && split[row] == KITH_SPLIT_UNSEEN) return false;
    if (survey->folds.count && t == survey->graph->labels.type &&
        kith_fold_of(survey, &survey->folds, row) == survey->hidden_fold)
        return false;
    return !survey->periods[t] || survey->periods[t][row] <= view->period;
}
