/* Building a graph's classes and each node's labels. */
#pragma once

#include "graph/graph.h"
#include "import/dictionary.h"
#include "table/block.h"

typedef struct {
    kith_arena *scratch;
    bool multi;
    kith_dictionary classes; /* in order of appearance, until the end */
    int64_t rows, count;
    uint32_t *node, *code; /* per label */
    int64_t node_capacity, code_capacity;
} kith_label_builder;

kith_label_builder kith_labels_begin(kith_arena *scratch, bool multi);

KITH_NODISCARD kith_status kith_labels_append(kith_label_builder *builder, const kith_block *block,
                                              const kith_cells *cells);

/* Sets multi, classes and of_node. */
KITH_NODISCARD kith_status kith_labels_finish(kith_arena *arena, kith_label_builder *builder,
                                              kith_labels *labels);
