/* Any model's answers for all of a graph's nodes, found once and looked up by id. */
#pragma once

#include "models/model.h"

typedef struct {
    const char *type;
    kith_strings ids;
    uint64_t *keys;  /* rising */
    uint32_t *nodes; /* per key */
    int64_t classes;
    float *probabilities; /* a row per node */
} kith_known;

/* Nothing in the result points into the graph. */
KITH_NODISCARD kith_status kith_known_open(kith_arena *arena, kith_device *device,
                                           kith_model *model, const char *graph, kith_known *out);

/* NULL for an id that the graph lacks. */
const float *kith_known_find(const kith_known *known, kith_text id);
