/* Settling what a training run may see, from its options and its graph. */
#pragma once

#include "models/model.h"

/* Sets the model's recipe, family, protocol and classes, or says why the graph cannot be trained
 * on. */
KITH_NODISCARD kith_status kith_model_begin(kith_arena *arena, const kith_course *course,
                                            kith_model *model);
