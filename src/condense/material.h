/* What every method of condensation works from: the encoded graph, and its nodes by class. */
#pragma once

#include "models/model.h"
#include "models/stage.h"

#define KITH_NO_GROUP UINT32_MAX

/* Nodes with a group each. A group is a class or, where nodes have several, a set of them. */
typedef struct {
    int64_t count;
    uint32_t *nodes;  /* rows of the graph, in the order of kith_survey_sort */
    kith_csr members; /* per group: places in nodes, with how far each is trusted */
} kith_pool;

typedef struct {
    kith_arena *arena;
    kith_device *device;
    kith_options *options;
    uint64_t key;
    int64_t size; /* of the result, in nodes */

    kith_model lens;
    kith_graph graph; /* encoded */
    kith_survey *survey;
    int64_t width;
    bool validates;

    kith_csr groups;    /* the classes of each, as the lens numbers them */
    uint32_t *group_of; /* per node of the graph; only training nodes have one */
    kith_pool labelled;
    kith_pool taught; /* see kith_material_pool */
} kith_material;

/* Completes a material whose fields up to size are set. */
KITH_NODISCARD kith_status kith_material_open(kith_material *material, const kith_graph *source);

/* Training options for a model of the encoded graph, from text such as "model=gcn width=16". */
KITH_NODISCARD kith_status kith_material_recipe(kith_arena *arena, const kith_material *material,
                                                const char *settings, json_t **out);

/* Trains such a model, and gives a row of probabilities for each node of a pool. */
KITH_NODISCARD kith_status kith_material_teach(kith_arena *arena, const kith_material *material,
                                               const char *model, const kith_pool *pool,
                                               float **probabilities);

/* The labelled pool or, with a --teacher, every node that training may see, in the teacher's class.
 */
KITH_NODISCARD kith_status kith_material_pool(kith_material *material, const kith_pool **out);

/* Shares `size` nodes among the groups as the labels are shared. Group g's start at first[g], and
 * the last entry is their count. With a limit, no group gets more nodes than it has there. */
KITH_NODISCARD kith_status kith_share_budget(kith_arena *arena, const kith_material *material,
                                             const kith_pool *limit, int64_t **first);

/* A pool's neighbourhoods, with a GCN's edges. */
KITH_NODISCARD kith_status kith_pool_stage(kith_arena *arena, const kith_material *material,
                                           const kith_pool *pool, int hops, kith_stage *out);

/* Rows of y after `hops` steps of y ← (1 - restart) S y + restart x, for some of a stage's nodes.
 * In fp32. */
KITH_NODISCARD kith_status kith_stage_spread(kith_arena *arena, const kith_stage *stage,
                                             const uint32_t *nodes, int64_t count, int hops,
                                             float restart, kith_matrix *out);

/* The same for all of a pool's members, group after group. */
KITH_NODISCARD kith_status kith_pool_spread(kith_arena *arena, const kith_material *material,
                                            const kith_pool *pool, int hops, float restart,
                                            kith_matrix *out);
