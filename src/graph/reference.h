/* Columns that stay in the file that they came in. */
#pragma once

#include "graph/graph.h"

/* Sets the paths, the size and the time, for a graph that will be at `graph`. */
KITH_NODISCARD kith_status kith_reference_make(kith_arena *arena, const char *path,
                                               const char *graph, kith_reference *reference);

/* Maps the cells, which may be cold. They are compared with the checksum only where the file's time
 * has changed. */
KITH_NODISCARD kith_status kith_reference_open(kith_arena *arena, const kith_reference *reference,
                                               const char *graph, const char *checksum,
                                               const void **cells);
