/* The state of a training run, kept in the cache so that a later run can go on from it. */
#pragma once

#include "nn/fit.h"

/* All of it but the matrices and the curve. */
typedef struct {
    int64_t steps, kept_step;
    kith_verdict verdict;
    int64_t epoch, position;
    double loss_sum; /* since the last point of the curve */
    int64_t loss_steps, checks_since_best;
    int64_t optimiser_steps, training_sweeps;
    bool finished;
} kith_milestone;

enum { KITH_CHECKPOINT_MATRICES = 4 };

typedef struct {
    uint64_t identity;
    kith_milestone *at;
    /* The net's values come first: a finished run keeps only those. Others may be left out. */
    kith_matrix matrices[KITH_CHECKPOINT_MATRICES];
    json_t *curve;
} kith_checkpoint;

int64_t kith_checkpoint_bytes(const kith_checkpoint *checkpoint);

KITH_NODISCARD kith_status kith_checkpoint_save(const kith_checkpoint *checkpoint);

/* Changes nothing unless every rank finds the same one. */
KITH_NODISCARD kith_status kith_checkpoint_load(const kith_checkpoint *checkpoint);
