/* Between a graph's classes, which come from every split, and a model's. */
#pragma once

#include "graph/graph.h"

/* splits has a bit per kith_split in all of these. */

/* The labelled type's rows that are in the splits and, where asked, have a label. */
KITH_NODISCARD kith_status kith_nodes_in(kith_arena *arena, const kith_graph *graph,
                                         unsigned splits, bool labelled, uint32_t **nodes,
                                         int64_t *count);

bool kith_has_labels_in(const kith_graph *graph, unsigned splits);

/* The classes that occur in the splits, in byte order. */
KITH_NODISCARD kith_status kith_classes_in(kith_arena *arena, const kith_graph *graph,
                                           unsigned splits, kith_strings *classes);

/* For each of the graph's classes, its number among `classes`. Those that are not there are
 * numbered on from classes->count; *total is one past the last number. */
KITH_NODISCARD kith_status kith_classes_match(kith_arena *arena, const kith_graph *graph,
                                              const kith_strings *classes, uint32_t **numbers,
                                              int64_t *total);

typedef struct {
    const uint32_t *nodes; /* NULL for the first `count` rows */
    int64_t count;
    unsigned splits; /* other nodes get no labels */
    bool known_only; /* leave out the classes that are numbered on */
} kith_label_request;

/* A row of labels per node, numbered as by kith_classes_match. */
KITH_NODISCARD kith_status kith_labels_of(kith_arena *arena, const kith_graph *graph,
                                          const kith_strings *classes, kith_label_request request,
                                          kith_csr *labels);
