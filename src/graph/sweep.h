/* Reading a stored graph's edges, whose entries may be cold (base/cold.h). Offsets never are. */
#pragma once

#include "graph/graph.h"

/* For reading them at random: all of them count against the budget until the arena is cleared. */
KITH_NODISCARD kith_status kith_graph_warm(kith_arena *arena, const kith_graph *graph);

/* The bytes that this would add. */
int64_t kith_graph_cold_bytes(const kith_graph *graph);

/* Places first .. end of a list of rows, whose entries lie within one window. A list that mostly
 * rises has few. */
typedef struct {
    int64_t first, end, count;
    const kith_adjacency *adjacency;
    const uint32_t *rows; /* NULL for row i at place i */
} kith_sweep;

kith_sweep kith_sweep_first(const kith_adjacency *adjacency, const uint32_t *rows, int64_t count);
void kith_sweep_next(kith_sweep *sweep);

#define KITH_SWEEP(sweep, adjacency, list, length)                     \
    for (kith_sweep sweep = kith_sweep_first(adjacency, list, length); \
         (sweep).first < (sweep).count; kith_sweep_next(&(sweep)))
