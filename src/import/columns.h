/* Building a node type's feature columns. */
#pragma once

#include "base/spill.h"
#include "graph/graph.h"
#include "table/block.h"
#include "table/npy.h"

/* Zero, with the column set, is an empty builder. */
typedef struct {
    kith_column *column; /* has its name and kind */
    int64_t rows;
    kith_string_list strings;
    double *numbers;
    int64_t capacity;
    kith_spool dense;
} kith_column_builder;

kith_field_kind kith_column_field(kith_column_kind kind);

KITH_NODISCARD kith_status kith_column_append(kith_arena *arena, kith_column_builder *builder,
                                              const kith_block *block, const kith_cells *cells);

KITH_NODISCARD kith_status kith_column_finish(kith_column_builder *builder);

/* Given the path of the graph, it uses the array's file in place where it can. */
KITH_NODISCARD kith_status kith_column_of_array(kith_arena *arena, const kith_npy *array,
                                                const kith_node_type *type, const char *graph,
                                                kith_column *column);

/* Reads a .npy or .npz file, which must have a row for each of the type's nodes. */
KITH_NODISCARD kith_status kith_column_read_matrix(kith_arena *arena, const char *path,
                                                   const kith_node_type *type, kith_column *column);
