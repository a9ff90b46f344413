/* What a kind of model provides. Everything else (the protocol, the training loop, ensembles,
 * calibration and the file) is shared, and reaches the graph only through views. */
#pragma once

#include "graph/view.h"
#include "models/recipe.h"
#include "nn/fit.h"

/* A second value for one option of the schedule. Validation chooses between it and the recipe's. */
typedef struct {
    const char *option; /* NULL for none */
    double value;
} kith_rival;

/* What a family keeps between the pages of one scoring. */
typedef struct {
    kith_arena *arena;
    const uint32_t *nodes; /* of all pages */
    int64_t count;
    void *kept;
} kith_pages;

/* What a family works with, in training and in prediction. */
typedef struct {
    const struct kith_family *family;
    kith_device *device;
    const kith_survey *survey;
    kith_options *recipe;
    kith_archive *archive; /* holds whatever was fitted */
    kith_rival *rival;     /* for a family's `fit` to set */
    bool samples;          /* even whole batches keep to the recipe's fanouts */
    bool packs;            /* the networks run as they do in a scorer: see packed.h */
    bool encoders_only;    /* no training follows `fit`, and the caller foresees what does */
    kith_pages *pages;     /* or NULL */
} kith_setting;

/* The training nodes, for sizing a model. */
typedef struct {
    int64_t count;
    const int64_t *periods; /* rising; NULL without time */
} kith_training_nodes;

/* The inputs for a list of nodes; example i is node i of the list. It is the first member of a
 * family's own struct. */
typedef struct kith_inputs {
    kith_feeder feeder; /* for a family to give its net */
    json_t *blocks;     /* [{name, width}]: the network's input, in order */

    /* For the sketch model and the MLP: that input, with a row per example. */
    const kith_matrix *dense;
    const kith_csr *sparse;

    /* Records a network for batches of net->batch, sets its feeder, and returns its logits. Where
     * net->fixed is set, every batch is these examples. */
    kith_tensor *(*build)(struct kith_inputs *self, kith_net *net, kith_examples examples);

    /* Optional, where inputs differ between an ensemble's members. When training, it also removes
     * from `train` the examples that this member may not train on; otherwise train is NULL. */
    kith_status (*select_member)(struct kith_inputs *self, int member, uint32_t *train,
                                 int64_t *count);
} kith_inputs;

/* The options of every family that trains a network. */
#define KITH_NETWORK_OPTIONS                                                                   \
    "ensemble class-weights correct-and-smooth correct-alpha smooth-alpha epochs steps batch " \
    "learning-rate weight-decay content-width "

typedef struct kith_family {
    const char *model;
    const char *presets, *options; /* those that it takes, between spaces; "none" is no preset */

    /* It sees the whole graph and filters by time itself, in place of the arrival rule. */
    bool own_protocol;

    /* Its inputs hold a row per example, instead of building each batch. */
    bool stores_inputs;

    /* A node's row draws on its neighbours' rows, so nets are fixed to all of their examples at
     * once, unless the recipe has a batch. */
    bool whole_batches;

    /* `fit` gets only the outline of its view. */
    bool fits_on_outline;

    /* Completes the recipe, and fits what prediction will reuse. */
    kith_status (*fit)(const kith_setting *setting, const kith_view *view,
                       kith_training_nodes training);

    /* nodes are rows of the labelled type, in the order of kith_survey_sort. Both they and the
     * setting outlive the inputs. NULL, like `schedule`, for a family with no network. All ranks
     * open the same nodes together, unless the family has whole batches. */
    kith_status (*open)(kith_arena *arena, const kith_setting *setting, const uint32_t *nodes,
                        int64_t count, kith_inputs **out);

    /* epoch_steps is the number of batches in one pass. training's periods are per example. */
    kith_status (*schedule)(kith_arena *arena, const kith_options *recipe,
                            kith_training_nodes training, int64_t epoch_steps, kith_schedule *out);
} kith_family;

extern const kith_family kith_sketch_family, kith_paper_family, kith_propagation_family,
    kith_neighbours_family;

/* The graph networks; NULL past the last. */
const kith_family *kith_gnn_family(int index);

/* The family that a recipe names, or NULL. */
const kith_family *kith_family_of(const kith_options *recipe);

/* Adds an entry to inputs->blocks. */
KITH_NODISCARD kith_status kith_inputs_name_block(kith_inputs *inputs, int64_t width,
                                                  const char *name);

/* Tells the user, where the view has several relations, that the model treats them as one. */
void kith_note_merging(const kith_setting *setting, const kith_view *view);

/* Calls kith_job_foresee for a family that spreads rows of this width over whole snapshots. */
KITH_NODISCARD kith_status kith_foresee_spreading(const kith_view *view, int64_t width);

/* For a family of whole batches, where those do not fit. */
enum { KITH_USUAL_BATCH = 1024 };

/* The steps that --steps or --epochs ask for, or zero when neither was given. */
int64_t kith_asked_steps(const kith_options *recipe, int64_t epoch_steps);

/* The number of periods that hold the newest third of the training nodes; zero without time. */
double kith_default_half_life(kith_training_nodes training);

int64_t kith_newest_period(kith_training_nodes training);

/* How much a label counts when it is from `period`, and the newest is from `newest`. */
float kith_recency(double half_life, int64_t period, int64_t newest);

/* One cycle of the recipe's learning rate, with examples weighted by its half-life. Unless the
 * recipe gives a length, it has these steps, and may stop early. */
KITH_NODISCARD kith_status kith_usual_schedule(kith_arena *arena, const kith_options *recipe,
                                               kith_training_nodes training, int64_t epoch_steps,
                                               int64_t steps, int checks, kith_schedule *out);
