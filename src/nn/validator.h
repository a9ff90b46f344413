/* Judging logits on validation examples. The default is their loss at the best calibration: raw
 * loss would favour early, timid checkpoints, and accuracy is noisy on small sets. */
#pragma once

#include "nn/fit.h"

/* By score, and then by loss. */
bool kith_is_better(kith_verdict verdict, kith_verdict other);

typedef struct {
    const kith_lesson *lesson;
    kith_examples examples; /* an even sample, where logits for all would be too many */
    kith_matrix logits, targets;
    uint32_t *batch;
    float *row_losses, *row_weights;
    double leading_score; /* logits that score less are not worth calibrating */
} kith_validator;

/* The validation examples that a validator of this lesson judges by. */
KITH_NODISCARD kith_status kith_judged_examples(kith_arena *arena, const kith_lesson *lesson,
                                                kith_examples *out);

KITH_NODISCARD kith_status kith_validator_new(kith_arena *arena, kith_device *device,
                                              const kith_lesson *lesson, kith_validator *out);

/* Runs the lesson's judge for the logits; or takes those that the caller has put there. */
KITH_NODISCARD kith_status kith_validate(const kith_validator *validator, kith_verdict *verdict);
KITH_NODISCARD kith_status kith_judge_logits(const kith_validator *validator,
                                             kith_verdict *verdict);

/* Runs the loss kernel, and gives the mean over rows. */
KITH_NODISCARD kith_status kith_mean_loss(const kith_loss *job, double *loss);

/* Each example's weight in the loss: the mean of its classes' weights, times its own if there are
 * any. Those are first brought to a mean of one. */
void kith_weigh_rows(const kith_lesson *lesson, const kith_csr *targets, kith_examples examples,
                     const float *own, float *out);
