/* The graph networks. docs/graph-networks.md gives their formulas and settings. */
#pragma once

#include "models/family.h"
#include "models/stage.h"
#include "nn/messages.h"

/* One relation's edges at one hop, with a row for each receiver that has any. */
typedef struct {
    kith_edges edges;
    kith_sparse_store store;
    kith_chosen_rows receivers;
    kith_chosen_rows
        senders; /* for attention, which numbers them anew: the receivers, then the rest */
    uint32_t *places;
    int64_t place_room;
} kith_relation_edges;

/* The part of a stage that one net's batch reaches, with the net's inputs. */
typedef struct {
    kith_feeder feeder;
    kith_net *net;
    const kith_options *recipe;
    const kith_stage *stage;
    int64_t classes;
    bool attends;

    kith_sampling sampling;
    kith_reach reach;
    uint32_t *batch;
    kith_edges *hops;
    kith_relation_edges *relations; /* per hop and kind; or NULL */

    /* The stage's dense columns in equal blocks, and then its sparse ones. */
    kith_tensor *inputs[KITH_MOST_HOPS + 1];
    int input_count, blocks;

    kith_tensor *gathered; /* see kith_scene_gathered; or NULL */
    uint32_t *senders;     /* for that: the stage's node at each edge */
    int64_t sender_room;
} kith_scene;

/* Completes a scene whose net, recipe, stage, classes, attends, sampling and blocks are set. */
KITH_NODISCARD kith_status kith_scene_open(kith_scene *scene, kith_examples examples);

/* The edges into the nodes within this many hops of the batch. */
kith_edges *kith_scene_edges(kith_scene *scene, int hop);

/* The aggregate of x over the outermost hop, read straight from the stage: the outermost nodes,
 * which are most, are then never copied. x keeps only the receivers' rows. NULL unless x is the
 * scene's only, dense input, and the stage is not cold. */
kith_tensor *kith_scene_gathered(kith_scene *scene, kith_tensor *x);

/* A layer's input: the features come in up to two parts. */
typedef struct {
    kith_tensor *parts[2];
    int count;
} kith_layer_input;

/* One layer, for the nodes within `hop` of the batch. It adds to `onto`, where there is one. */
typedef struct {
    kith_scene *scene;
    const char *name;
    kith_layer_input x;
    int hop;
    int64_t width;
    bool last; /* it gives the logits */
    kith_tensor *onto;
} kith_layer;

typedef kith_tensor *kith_layer_maker(const kith_layer *layer);
kith_layer_maker kith_plain_layer, kith_gcn_layer, kith_sage_layer, kith_gat_layer, kith_cheb_layer,
    kith_rgcn_layer, kith_rgat_layer;

/* Whole networks, which return their logits. Each layer of a stack takes `stride` hops. */
typedef kith_tensor *kith_network_maker(kith_scene *scene, kith_layer_maker *layer, int stride);
kith_network_maker kith_stack, kith_sgc, kith_appnp, kith_sign;

typedef struct {
    kith_family family;
    kith_edge_rule rule;
    kith_network_maker *network;
    kith_layer_maker *layer;
    enum {
        KITH_HOPS_NONE,
        KITH_HOPS_ONE_A_LAYER,
        KITH_HOPS_EACH_LAYER, /* --hops */
        KITH_HOPS_AFTER,      /* --hops, after the layers */
        KITH_HOPS_BEFORE,     /* --hops, computed once ahead of training */
        KITH_HOPS_KEPT        /* likewise, with each hop as a block of its own */
    } hops;
    const char *paper;               /* its published settings */
    const char *few, *many, *always; /* kith's, by the number of labels; or NULL */
    const char *condensed;           /* its own part of that preset; or NULL */
} kith_architecture;

KITH_NODISCARD kith_status kith_gnn_open(kith_arena *arena, const kith_setting *setting,
                                         const uint32_t *nodes, int64_t count, kith_inputs **out);

KITH_NODISCARD kith_status kith_gnn_schedule(kith_arena *arena, const kith_options *recipe,
                                             kith_training_nodes training, int64_t epoch_steps,
                                             kith_schedule *out);

bool kith_may_stay_sparse(const kith_architecture *architecture, int64_t node_types);

/* From a complete recipe. */
kith_uniform_rows kith_gnn_rows(const kith_setting *setting);

/* Checks the recipe's hops and fanouts. fanouts has room for KITH_MOST_HOPS. */
KITH_NODISCARD kith_status kith_gnn_sampling(const kith_setting *setting, int *fanouts,
                                             kith_sampling *out);
