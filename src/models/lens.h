/* A lens turns a graph of any schema into an encoded one: the labelled type alone, with a network's
 * input as its features, and one undirected relation. A condensed graph is an encoded graph, and it
 * and its models carry the lens of its source.
 *
 * A lens is a model without networks. For one node type with features it is an MLP's, and the edges
 * stay. Otherwise it is the sketch model's, whose blocks stand for the edges: each node keeps only
 * a loop. */
#pragma once

#include "models/model.h"

static inline bool kith_lens_keeps_edges(const kith_model *lens)
{
    return lens->family != &kith_sketch_family;
}

/* given holds training options by name. */
KITH_NODISCARD kith_status kith_lens_fit(kith_arena *arena, kith_device *device,
                                         const kith_graph *graph, json_t *given, kith_model *lens);

/* With hide_unseen, those nodes get no features and shape no other node's. */
KITH_NODISCARD kith_status kith_lens_apply(kith_arena *arena, kith_device *device,
                                           const kith_model *lens, const kith_graph *graph,
                                           bool hide_unseen, kith_graph *out);

/* Beside a condensed graph's arrays. *lens is NULL for any other graph. */
/* The columns that it gives the graph that it was fitted on. */
KITH_NODISCARD kith_status kith_lens_width(kith_device *device, const kith_model *lens,
                                           const kith_graph *graph, int64_t *width);

/* Whether encoded rows of this size are kept cold. */
static inline bool kith_lens_spills(double bytes)
{
    return bytes > (double)kith_memory_available() / 3;
}

KITH_NODISCARD kith_status kith_lens_save(kith_device *device, kith_model *lens,
                                          const char *folder);
KITH_NODISCARD kith_status kith_lens_open(kith_arena *arena, const kith_graph *graph,
                                          const kith_model **lens);

/* A stored graph as a model reads it. */
KITH_NODISCARD kith_status kith_model_bind(kith_arena *arena, kith_device *device,
                                           const kith_model *model, const kith_graph *graph,
                                           kith_graph *out);

/* The same for a model of this schema that is yet to be trained. lens may be NULL. */
KITH_NODISCARD kith_status kith_lens_bind(kith_arena *arena, kith_device *device,
                                          const kith_model *lens, json_t *schema,
                                          const kith_graph *graph, bool hide_unseen,
                                          kith_graph *out);
