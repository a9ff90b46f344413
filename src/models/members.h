/* Training the networks of a model whose inputs are ready. Ranks take an ensemble's members in
 * turn, and share each batch of a lone network. */
#pragma once

#include "models/cast.h"

typedef struct {
    kith_arena *arena;
    const kith_course *course;
    kith_model *model;
    kith_rival rival;
    kith_cast cast;

    /* Each second one serves the validation nodes. It differs only where they are in a graph of
     * their own. */
    kith_setting setting, valid_setting;
    kith_inputs *inputs, *valid_inputs;

    kith_matrix valid_sums; /* the ensemble's probabilities, where they come with training */
    double prepared;        /* when the inputs were ready */
    double step_seconds;
    uint64_t identity;     /* of the data and what was fitted to it; or zero */
    bool batch_is_settled; /* whole batches have been tried */
} kith_run;

/* What every member's lesson has. */
kith_lesson kith_lesson_of(const kith_run *run);

/* Only rank 0 ends up with the members, and with valid_sums. */
KITH_NODISCARD kith_status kith_train_members(kith_run *run);
