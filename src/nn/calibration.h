/* Adjusting a trained model's probabilities and decisions on validation nodes. All on the host:
 * probabilities has a row of decision->classes values for each row of truth. */
#pragma once

#include "nn/metrics.h"

/* Classes grow and shrink over time. This finds a factor per class for its odds that brings the
 * predicted class sizes towards those of the validation nodes, which are the latest known. */
KITH_NODISCARD kith_status kith_fit_class_odds(const kith_decision *decision,
                                               const float *probabilities, const kith_csr *truth,
                                               float *odds);

/* Applies the factors to one row. from may be to. */
void kith_apply_class_odds(const kith_decision *decision, const float *odds, const float *from,
                           float *to);

/* A net that trained with the decision's weights has odds that are larger by them. */
KITH_NODISCARD kith_status kith_undo_class_weights(const kith_decision *decision,
                                                   float *probabilities, int64_t count);

/* Sets the tally's threshold to the one with the best micro F1. */
void kith_fit_threshold(kith_tally *tally, const float *probabilities, const kith_csr *truth);

/* The last step of scoring a row: applies the odds, if any, and keeps it within one. False where it
 * has a NaN. */
bool kith_finish_probabilities(const kith_decision *decision, const float *odds, float *row);
