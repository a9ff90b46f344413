/* From probabilities to labels: class weights, the positive class, class odds and thresholds. */
#pragma once

#include "models/model.h"

/* Settles what the options and the training nodes' classes, a row each, decide. */
KITH_NODISCARD kith_status kith_decisions_begin(kith_arena *arena, kith_model *model,
                                                const kith_csr *labels);

/* How checkpoints are compared. A net's own probabilities already lean by the class weights. */
kith_criterion kith_criterion_of(const kith_model *model);

/* Fits the class odds, which it applies to the probabilities, and then the threshold. */
KITH_NODISCARD kith_status kith_decisions_fit(kith_arena *arena, kith_device *device,
                                              kith_model *model, float *probabilities,
                                              const kith_csr *truth);
