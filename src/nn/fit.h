/* The one training loop, and running a net over examples. */
#pragma once

#include "nn/metrics.h"
#include "nn/optimiser.h"

typedef struct {
    const uint32_t *ids; /* NULL for 0 .. count */
    int64_t count;
} kith_examples;

typedef struct {
    /* Each starts a fresh optimiser. The second may have no steps. */
    kith_cycle cycles[2];

    /* Validation keeps the best of this many evenly spaced checkpoints. Zero keeps the last. */
    int checks;
    int patience; /* stop after this many checks in a row without a better one; zero never does */
    bool calibrate;

    /* Per example, or NULL. With weights, an epoch draws examples in proportion to them; where one
     * batch holds them all, they weigh the loss. With dates, which must not fall along the training
     * list, it goes through them in order. */
    const float *weights;
    const int64_t *dates;
} kith_schedule;

typedef enum {
    KITH_BY_LOSS,
    KITH_BY_ACCURACY,
    KITH_BY_MACRO_F1,
    KITH_BY_ROC_AUC,
    KITH_BY_PR_AUC,
    KITH_BY_RECALL
} kith_metric;

/* What makes one set of validation probabilities better than another. */
typedef struct {
    kith_metric metric;
    kith_decision decision;
    double min_precision;
} kith_criterion;

/* Every step is a full batch, which is no more than the training count. A batch of all the
 * examples keeps their order. Ranks that train together each take net->batch of a step's. */
typedef struct {
    kith_net *net;
    kith_net *judge;                 /* runs the validation examples: net, or its twin */
    kith_csr targets, valid_targets; /* the classes of each of net's examples, and of judge's */
    kith_criterion criterion;
    const float *class_weights; /* of the loss; or NULL */
    kith_examples train, valid;
    kith_schedule schedule;
    int64_t batch; /* of all ranks; zero for the net's */
    uint64_t key;
    uint64_t identity; /* hashes all that the result depends on, for checkpoints; or zero */
    double began;      /* when the work that a checkpoint would save began */
    const char *stage; /* for progress */
} kith_lesson;

typedef struct {
    double score; /* by the lesson's metric; zero when that is the loss */
    double loss;
    float sharpness; /* multiplies the logits to calibrate them */
} kith_verdict;

typedef struct {
    int64_t steps, kept_step;
    kith_verdict verdict; /* on the kept checkpoint */
    json_t *curve;        /* [{step, loss, valid_loss or valid_score}], owned by the arena */
    double step_seconds;  /* the median step, feeding included */
} kith_fit_result;

/* It saves checkpoints to the cache, and goes on from one that it finds there. */
KITH_NODISCARD kith_status kith_fit(kith_arena *arena, const kith_lesson *lesson,
                                    kith_fit_result *result);

/* Runs the examples from first on, as many as fit one batch, and gives their logits. The batch is
 * always filled, so that a row's result does not depend on how many share it. */
KITH_NODISCARD kith_status kith_infer_batch(kith_net *net, kith_examples examples, int64_t first,
                                            uint32_t *batch, kith_matrix *logits);

/* Adds weight × each example's probabilities to its row of sums. Of several ranks, each does its
 * own part of the rows. */
KITH_NODISCARD kith_status kith_infer(kith_net *net, kith_examples examples, bool multi,
                                      float sharpness, float weight, kith_matrix sums);
