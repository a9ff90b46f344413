/* The one training loop, and running a net over examples. */
#pragma once

#include "nn/optimiser.h"

/* Fills a net's inputs with a batch of examples. It is the first member of a model's own struct. */
typedef struct kith_feeder {
    kith_status (*feed)(struct kith_feeder *self, const uint32_t *examples, int64_t count);
} kith_feeder;

typedef struct {
    const uint32_t *ids; /* NULL for 0 .. count */
    int64_t count;
} kith_examples;

typedef struct {
    /* Each starts a fresh optimiser. The second may have no steps. */
    kith_cycle cycles[2];
    float smoothing;

    /* Validation keeps the best of this many evenly spaced checkpoints. Zero keeps the last. */
    int checks;
    int patience; /* stop after this many checks in a row without a better one; zero never does */
    bool calibrate;

    /* Per example, or NULL. With weights, an epoch draws examples in proportion to them. With
     * dates, which must not fall along the training list, it goes through them in order. */
    const float *weights;
    const int64_t *dates;
} kith_schedule;

/* Every step is a full batch, of the net's capacity, which is no more than the training count. */
typedef struct {
    kith_net *net;
    kith_feeder *feeder;
    kith_csr targets; /* the classes of each example */
    bool multi;
    kith_examples train, valid;
    kith_schedule schedule;
    uint64_t key;
    const char *stage; /* for progress */
} kith_lesson;

typedef struct {
    int64_t steps, kept_step;
    float sharpness;     /* multiplies the logits to calibrate them */
    json_t *curve;       /* [{step, loss, valid_loss}], owned by the arena */
    double step_seconds; /* the median step, feeding included */
} kith_fit_result;

KITH_NODISCARD kith_status kith_fit(kith_arena *arena, const kith_lesson *lesson,
                                    kith_fit_result *result);

/* Runs the examples from first on, as many as fit one batch, and gives their logits. The batch is
 * always filled, so that a row's result does not depend on how many share it. */
KITH_NODISCARD kith_status kith_infer_batch(kith_net *net, kith_feeder *feeder,
                                            kith_examples examples, int64_t first, uint32_t *batch,
                                            kith_matrix *logits);

/* Adds weight × each example's probabilities to its row of sums. */
KITH_NODISCARD kith_status kith_infer(kith_net *net, kith_feeder *feeder, kith_examples examples,
                                      bool multi, float sharpness, float weight, kith_matrix sums);
