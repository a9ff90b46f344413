/* An encoded graph in forms that other tools read. Both write straight to their path. */
#pragma once

#include "graph/graph.h"

/* The arrays of a PyTorch Geometric Data object. y numbers these classes; any other is -1. */
KITH_NODISCARD kith_status kith_export_arrays(const kith_graph *graph, const kith_strings *classes,
                                              const char *path);

/* A new folder with nodes.csv, edges.csv, x.npy and the graph.json that imports them. */
KITH_NODISCARD kith_status kith_export_tables(const kith_graph *graph, const char *folder);
