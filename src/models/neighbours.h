/* An MLP that reads a node's own columns and, for each relation, the mean of its neighbours'
 * summaries. It is trained on what each node would have read if it had been new. */
#pragma once

#include "features/components.h"
#include "models/model.h"

/* Puts the summaries of a graph so far into the model, in place of any that it has. The graph is
 * bound to the model's schema. */
KITH_NODISCARD kith_status kith_store_summaries(kith_device *device, kith_model *model,
                                                const kith_graph *graph);

/* The input of a model that kith_can_pack, in fp32: the pooled summaries, if it reads any, then the
 * dense features; and the tokens. nodes are in the order of kith_survey_sort. */
KITH_NODISCARD kith_status kith_direct_rows(kith_arena *arena, const kith_setting *setting,
                                            const uint32_t *nodes, int64_t count, kith_mixed *out);
