/* Building a node type's feature columns. */
#pragma once

#include "graph/graph.h"
#include "table/block.h"

/* Zero, with the column set, is an empty builder. */
typedef struct {
    kith_column *column; /* has its name and kind, and is whole after every append */
    int64_t rows;
    kith_string_list strings;
    double *numbers;
    float *dense;
    int64_t capacity;
} kith_column_builder;

kith_field_kind kith_column_field(kith_column_kind kind);

KITH_NODISCARD kith_status kith_column_append(kith_arena *arena, kith_column_builder *builder,
                                              const kith_block *block, const kith_cells *cells);

/* Reads a .npy or .npz file, which must have a row for each of the type's nodes. */
KITH_NODISCARD kith_status kith_column_read_matrix(kith_arena *arena, const char *path,
                                                   const kith_node_type *type, kith_column *column);
