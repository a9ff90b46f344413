/* A model records the schema of the graph that it was trained on, and binds later graphs to it. */
#pragma once

#include "graph/graph.h"

KITH_NODISCARD kith_status kith_schema_of(kith_arena *arena, const kith_graph *graph, json_t **out);

/* The graph with just the schema's types, columns and relations, in the schema's order. They are
 * found by name; one that is missing or has changed its kind is an error. out borrows from graph,
 * and always has a labelled type, if with no labels. */
KITH_NODISCARD kith_status kith_schema_bind(kith_arena *arena, json_t *schema,
                                            const kith_graph *graph, kith_graph *out);
