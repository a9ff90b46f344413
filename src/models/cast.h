/* The nodes that a training run learns from and is judged on, with their labels. */
#pragma once

#include "models/model.h"

typedef struct {
    /* The examples: the training nodes, and then the validation nodes if they are in that graph. */
    uint32_t *nodes;
    kith_csr targets;
    kith_training_nodes training;
    float *weights; /* the course's, per training node; or NULL */

    /* The list that holds the validation nodes: `nodes`, or their own. */
    uint32_t *valid_list;
    kith_csr valid_targets;
    kith_examples valid;  /* their places in it, which are adjacent */
    kith_examples judged; /* those of valid with a class that was trained on, and so a loss */
    kith_csr valid_truth; /* a row per validation node, with classes that were not trained on */
} kith_cast;

KITH_NODISCARD kith_status kith_cast_open(kith_arena *arena, const kith_course *course,
                                          const kith_survey *survey,
                                          const kith_survey *valid_survey, kith_cast *out);
