/* Which nodes train, validate and test. */
#pragma once

#include "graph/graph.h"
#include "table/block.h"

/* Reads a split column's cells into one kith_split each. */
KITH_NODISCARD kith_status kith_split_parse(const kith_block *block, const kith_cells *cells,
                                            uint8_t *split);

/* Gives the labelled type a split of about 70/15/15 of its labelled nodes, and says so in a note:
 * by time where its times allow that, otherwise at random within each class. */
KITH_NODISCARD kith_status kith_split_make(kith_arena *arena, kith_graph *graph, uint64_t seed);
