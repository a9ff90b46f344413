/* The layers that move rows along a graph's edges. */
#pragma once

#include "nn/layers.h"

/* One layer's edges. a has a row per receiver and a column per sender, with adjacent rows from
 * entry zero. Whoever changes it clears `turned`. */
typedef struct {
    kith_sparse a;
    bool turned;
    kith_sparse_store transposed;
    uint32_t *places; /* only where attention asked for them */
    int64_t place_room;
    bool needs_places;
} kith_edges;

/* What a result is added to: an earlier layer's output, in place; a new bias; or nothing. */
typedef struct {
    kith_tensor *onto;
    bool bias;
} kith_addend;

/* scale A x. */
kith_tensor *kith_aggregate(kith_net *net, const char *name, kith_edges *edges, kith_tensor *x,
                            float scale, kith_addend addend);

typedef struct {
    int heads; /* divides x's width */
    float dropout;
} kith_attention_options;

/* Graph attention (Veličković et al., 2018). The receivers are x's first rows, and no other layer
 * reads x. */
kith_tensor *kith_attend(kith_net *net, const char *name, kith_edges *edges, kith_tensor *x,
                         kith_attention_options options, kith_addend addend);

/* The same as kith_attend of x W, for a new W with Glorot's start, but with the product after the
 * sum. That is far less work where senders outnumber receivers, as in sampled batches. */
kith_tensor *kith_attend_first(kith_net *net, const char *name, kith_edges *edges, kith_tensor *x,
                               int64_t width, kith_attention_options options);

/* A list of rows without repeats, which a feeder may change. */
typedef struct {
    uint32_t *rows;
    int64_t count, room;
} kith_chosen_rows;

/* y[i] = x[list[i]]. */
kith_tensor *kith_take_rows(kith_net *net, kith_tensor *x, const kith_chosen_rows *list);

/* onto[list[i]] += scale x[i], in place. With no list, it is each of onto's rows in turn. */
kith_tensor *kith_add_rows(kith_net *net, kith_tensor *onto, kith_tensor *x,
                           const kith_chosen_rows *list, float scale);
