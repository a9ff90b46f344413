/* From a graph.json and its tables to a stored graph. */
#pragma once

#include "base/json.h"

typedef struct {
    const char *split_column; /* replaces the labelled type's "split"; or NULL */
    bool skip_dangling;       /* drop, and count, edges to unknown ids */
    uint64_t seed;            /* for the split that is made when there is none */

    /* With no source: see kith_loose_tables. */
    const json_t *nodes, *edges;
    const char *id, *label;

    json_t
        *report; /* describes the graph, and any graph.json that is made; NULL only with a source */
} kith_import_settings;

/* source is a graph.json, a folder that holds one, an OGB or MAG240M folder, or NULL. An earlier
 * graph at the destination is replaced; anything else there is left alone, and is an error. */
KITH_NODISCARD kith_status kith_import_graph(const char *source, const char *destination,
                                             const kith_import_settings *settings);
