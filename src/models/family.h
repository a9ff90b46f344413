/* What a kind of model provides. Everything else (the protocol, the training loop, ensembles,
 * calibration and the file) is shared, and reaches the graph only through views. */
#pragma once

#include "graph/view.h"
#include "models/recipe.h"
#include "nn/fit.h"

/* What a family works with, in training and in prediction. */
typedef struct {
    kith_device *device;
    const kith_survey *survey;
    kith_options *recipe;
    kith_archive *archive; /* holds whatever was fitted */
} kith_setting;

/* The training nodes, for sizing a model. */
typedef struct {
    int64_t count;
    const int64_t *periods; /* rising; NULL without time */
} kith_training_nodes;

/* The inputs for a list of nodes; example i is node i of the list. It is the first member of a
 * family's own struct. */
typedef struct kith_inputs {
    kith_feeder feeder;
    json_t *blocks; /* [{name, width}]: the network's input, in order */

    /* Records a network whose inputs the feeder will fill, and returns its logits. */
    kith_tensor *(*build)(struct kith_inputs *self, kith_net *net, int64_t batch);

    /* Optional, where inputs differ between an ensemble's members. When training, it also removes
     * from `train` the examples that this member may not train on; otherwise train is NULL. */
    kith_status (*select_member)(struct kith_inputs *self, int member, uint32_t *train,
                                 int64_t *count);
} kith_inputs;

typedef struct {
    const char *model, *preset;
    const char *const *unused; /* options that mean nothing to it; NULL ends the list */

    /* It sees the whole graph and filters by time itself, in place of the arrival rule. */
    bool own_protocol;

    /* Its inputs hold a row per example, instead of building each batch. */
    bool stores_inputs;

    /* Completes the recipe, and fits what prediction will reuse. */
    kith_status (*fit)(const kith_setting *setting, const kith_view *view,
                       kith_training_nodes training);

    /* nodes are rows of the labelled type, in the order of kith_survey_sort. Both they and the
     * setting outlive the inputs. */
    kith_status (*open)(kith_arena *arena, const kith_setting *setting, const uint32_t *nodes,
                        int64_t count, kith_inputs **out);

    /* epoch_steps is the number of batches in one pass. training's periods are per example. */
    kith_status (*schedule)(kith_arena *arena, const kith_options *recipe,
                            kith_training_nodes training, int64_t epoch_steps, kith_schedule *out);
} kith_family;

extern const kith_family kith_sketch_family, kith_paper_family;

/* The family that a recipe names, or NULL. */
const kith_family *kith_family_of(const kith_options *recipe);

/* Adds an entry to inputs->blocks. */
KITH_NODISCARD kith_status kith_inputs_name_block(kith_inputs *inputs, int64_t width,
                                                  const char *name);

/* The steps that --steps or --epochs ask for, or zero when neither was given. */
int64_t kith_asked_steps(const kith_options *recipe, int64_t epoch_steps);
