/* What the steps of one import share. */
#pragma once

#include "import/dictionary.h"
#include "import/import.h"
#include "import/schema.h"
#include "import/times.h"
#include "table/read.h"

/* A relation's edges as they are read. Its rows wait until every type's size is known. */
typedef struct {
    kith_arena arena;
    int64_t count;
    uint32_t *ends[2];
    float *weight;
    kith_time_column *time;
    int64_t end_capacity[2], weight_capacity;
} kith_edge_buffer;

typedef struct {
    kith_arena *arena; /* holds the graph */
    const kith_schema *schema;
    const kith_import_settings *settings;
    kith_database *database;
    kith_dictionary *ids; /* per node type */
    kith_times times;
    kith_graph graph;
} kith_importer;

/* Reads a type's table into its ids, columns, split and times, and into the graph's labels. */
KITH_NODISCARD kith_status kith_import_nodes(kith_importer *importer, int type);

/* Reads a relation's table, after the tables of all node types. */
KITH_NODISCARD kith_status kith_import_edges(kith_importer *importer, int relation,
                                             kith_edge_buffer *edges);
