/* The inside of a survey, for the files that implement view.h. */
#pragma once

#include "graph/view.h"

struct kith_survey {
    const kith_graph *graph;
    kith_protocol protocol;
    uint64_t **keys;        /* per type */
    int64_t **periods;      /* per type; NULL for one without time */
    kith_csr labels;        /* training labels, as the model's classes */
    int64_t *label_periods; /* never before the node's own; NULL without time */
};

static inline bool kith_survey_trains_on(const kith_survey *survey, int64_t row)
{
    const uint8_t *split = survey->graph->types[survey->graph->labels.type].split;
    return split && survey->protocol.label_splits >> split[row] & 1;
}
