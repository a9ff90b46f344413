/* AdamW, and the schedule of its learning rate. */
#pragma once

#include "nn/net.h"

/* The moments are flat, shaped like the net's values, and kept at the device's precision. */
typedef struct {
    kith_matrix mean, square;
    int64_t steps;
    kith_matrix block; /* with several ranks: for a run of a sparse input's gradient */
} kith_optimiser;

typedef struct {
    float rate, beta1, weight_decay, l2;
} kith_step_settings;

KITH_NODISCARD kith_status kith_optimiser_new(kith_arena *arena, const kith_net *net,
                                              kith_optimiser *out);
KITH_NODISCARD kith_status kith_optimiser_reset(kith_optimiser *optimiser);

/* Updates the parameters from the backward sweep that has just run. Several ranks add up their
 * gradients first, and average their statistics. */
KITH_NODISCARD kith_status kith_optimiser_step(kith_optimiser *optimiser, kith_net *net,
                                               kith_step_settings settings);

/* The same for one fp32 matrix outside any net. */
KITH_NODISCARD kith_status kith_optimiser_for(kith_arena *arena, kith_matrix values,
                                              kith_optimiser *out);
KITH_NODISCARD kith_status kith_optimiser_move(kith_optimiser *optimiser, kith_matrix values,
                                               kith_matrix gradient, float rate);

/* PyTorch's one-cycle schedule: two half cosines, up to the peak and down again. */
typedef struct {
    int64_t steps;
    double planned;     /* the cycle's length as a multiple of steps: above 1, it is cut short */
    float peak;         /* learning rate */
    float first, last;  /* rates, as shares of the peak */
    float rise;         /* the share of the cycle spent rising */
    float beta1_swing;  /* beta1 goes from 0.9 + swing to 0.9 - swing at the peak, and back */
    float weight_decay; /* AdamW's, which shrinks the weights */
    float l2;           /* plain Adam's, which joins the gradient */
} kith_cycle;

kith_step_settings kith_cycle_at(const kith_cycle *cycle, int64_t step);
