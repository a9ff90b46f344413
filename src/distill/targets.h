/* What a student learns from: its teacher's probabilities, mixed with the labels. */
#pragma once

#include "distill/distill.h"

/* Each array has a row per node of the labelled type. */
typedef struct {
    int64_t count;  /* of the nodes that have targets */
    uint8_t *split; /* any other node is unseen */
    kith_labels labels;
    float *weights; /* NULL where all count alike */
} kith_soft_targets;

/* They are for every node that training may see. Withheld validation nodes then show how the
 * student treats nodes that it never met. */
KITH_NODISCARD kith_status kith_soft_targets_of(kith_arena *arena, const kith_schooling *schooling,
                                                bool withhold_valid, kith_soft_targets *out);
