/* From a graph.json and its tables to a stored graph. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *split_column; /* replaces the labelled type's "split"; or NULL */
    bool skip_dangling;       /* drop, and count, edges to unknown ids */
    uint64_t seed;            /* for the split that is made when there is none */
} kith_import_settings;

/* source is a graph.json, or a folder that holds one. An earlier graph at the destination is
 * replaced; anything else there is left alone, and is an error. */
KITH_NODISCARD kith_status kith_import_graph(const char *source, const char *destination,
                                             const kith_import_settings *settings);
