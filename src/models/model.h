/* A model of any family: its recipe, classes, fitted arrays and one or more networks. */
#pragma once

#include "models/family.h"
#include "nn/metrics.h"

/* It does not move once opened, because its parts point at each other. */
typedef struct kith_model {
    kith_archive archive; /* archive.about holds everything that is not an array */
    kith_options recipe;
    const kith_family *family;
    kith_protocol protocol;
    bool timed; /* the labelled type has a time */
    kith_decision decision;
    const float *class_odds;    /* or NULL */
    const float *class_weights; /* or NULL */
    float smoothing_sharpness;
    bool samples;                  /* see kith_setting */
    const char *folder;            /* of a large ensemble's shards, or NULL */
    const struct kith_model *lens; /* where it was trained on a condensed graph: see lens.h */
} kith_model;

/* path is a .safetensors file, or the folder of a large ensemble. */
KITH_NODISCARD kith_status kith_model_open(kith_arena *arena, const char *path, kith_model *model);

/* Whether a path is a folder with an index of shards. */
bool kith_path_is_ensemble(const char *path);

/* Stores the fields above in the archive, and writes it to path or into model->folder. */
KITH_NODISCARD kith_status kith_model_save(kith_device *device, kith_model *model,
                                           const char *path);

/* A member's network goes into the archive or, with a folder, straight to a shard. */
KITH_NODISCARD kith_status kith_model_save_member(kith_model *model, int member,
                                                  const kith_net *net);
KITH_NODISCARD kith_status kith_model_load_member(const kith_model *model, int member,
                                                  kith_net *net);

/* Whether its weights are multiples of a step per column, and so are multiplied as bytes. */
static inline bool kith_model_is_int8(const kith_model *model)
{
    return json_is_true(json_object_get(model->archive.about, "int8"));
}

/* What multiplies a member's logits. */
float kith_model_sharpness(const kith_model *model, int member);

/* The words for the protocol that go with every score. */
const char *kith_model_protocol(const kith_model *model);

/* The precision at which its recall is reported. */
double kith_model_min_precision(const kith_model *model);

/* Add to a report: the protocol, positive class and threshold; or everything. */
KITH_NODISCARD kith_status kith_model_describe_decision(const kith_model *model, json_t *report);
KITH_NODISCARD kith_status kith_model_describe(const kith_model *model, json_t *report);

/* What a model is trained on. */
typedef struct {
    kith_device *device;
    const kith_graph *graph;
    const kith_graph
        *valid; /* has the validation nodes, and graph's schema; NULL for graph itself */
    const kith_model *lens;  /* of a condensed graph; or NULL */
    json_t *given;           /* options by name; those that are not the recipe's are ignored */
    const char *folder;      /* to create for a large ensemble; NULL keeps it in memory */
    const kith_labels *soft; /* the targets, or NULL for the labels; any validation needs `valid` */
    const float *weights;    /* per node of graph: how much it counts in training; or NULL */
    json_t *teacher;         /* describes the source of soft labels, with its "protocol"; or NULL */
    bool encoders_only;      /* the model gets no networks */
} kith_course;

/* Trains, and adds the validation scores and timings to the report. Of several ranks, only rank 0
 * gets the model. */
KITH_NODISCARD kith_status kith_model_fit(kith_arena *arena, const kith_course *course,
                                          kith_model *model, json_t *report);

/* Receives the probabilities of some nodes: a row of the model's classes for each. It may change
 * them. */
typedef kith_status (*kith_scored)(void *user, const uint32_t *nodes, int64_t count,
                                   float *probabilities);

/* Scores rows of the labelled type, in pages that fit the memory budget and in an order of its
 * own, into which it sorts nodes. The graph is bound to the model's schema. Several ranks
 * share the work, and each receives every page. */
KITH_NODISCARD kith_status kith_model_score(kith_device *device, kith_model *model,
                                            const kith_graph *graph, uint32_t *nodes, int64_t count,
                                            kith_scored receive, void *user);

/* The same for the networks alone, before smoothing and class odds. The nodes are sorted already.
 */
KITH_NODISCARD kith_status kith_score_members(const kith_model *model, const kith_setting *setting,
                                              const uint32_t *nodes, int64_t count,
                                              kith_scored receive, void *user);

/* A kith_scored that writes the pages one after another. */
typedef struct {
    float *next;
    int64_t classes;
} kith_collector;

kith_status kith_collect(void *collector, const uint32_t *nodes, int64_t count,
                         float *probabilities);

/* Holds back a share of the budget, so that work which merely tries to fit leaves the machine room.
 */
KITH_NODISCARD kith_status kith_hold_margin(kith_arena *arena);
