/* Making a trained model's networks cheaper to run, at some cost in accuracy. */
#pragma once

#include "models/model.h"

/* Rounds the weights to bytes, with a step for each column. The model can then be saved. */
KITH_NODISCARD kith_status kith_model_quantise(kith_model *model);

/* Turns such bytes back into the numbers that they stand for, so that the model can run. */
KITH_NODISCARD kith_status kith_model_widen(kith_model *model);

/* Removes this share of each hidden layer's units: those whose weights, in and out, are smallest.
 */
KITH_NODISCARD kith_status kith_model_prune(kith_model *model, double share);
