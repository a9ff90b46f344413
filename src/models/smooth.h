/* Label propagation, as a model of its own and as Correct&Smooth (Huang et al., 2021) after any
 * other. Both spread every label that a view may read, a training node's own included. */
#pragma once

#include "models/model.h"
#include "nn/validator.h"

bool kith_model_smooths(const kith_model *model);

/* Writes the probabilities of some nodes, which are in the order of kith_survey_sort. */
KITH_NODISCARD kith_status kith_smooth(const kith_model *model, const kith_setting *setting,
                                       const uint32_t *nodes, int64_t count, float *probabilities);

/* Chooses those of its settings that were not given, and its sharpness. The lesson has no nets, and
 * its validation examples are places in `nodes`. With no such examples, it takes the usual ones. */
KITH_NODISCARD kith_status kith_smoothing_fit(kith_model *model, const kith_setting *setting,
                                              const kith_lesson *lesson, const uint32_t *nodes);
