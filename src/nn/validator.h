/* Judging a net on validation examples, by its loss at the best calibration. Raw loss would favour
 * early, timid checkpoints, and accuracy is noisy on small sets. */
#pragma once

#include "nn/fit.h"

typedef struct {
    const kith_lesson *lesson;
    kith_examples examples; /* an even sample, where logits for all would be too many */
    kith_matrix logits, targets;
    uint32_t *batch;
    float *row_losses;
} kith_validator;

KITH_NODISCARD kith_status kith_validator_new(kith_arena *arena, const kith_lesson *lesson,
                                              kith_validator *out);
KITH_NODISCARD kith_status kith_validate(const kith_validator *validator, double *loss,
                                         float *sharpness);

/* Runs the loss kernel, and gives the mean over rows. */
KITH_NODISCARD kith_status kith_mean_loss(const kith_loss *job, double *loss);
