/* What the steps of one import share. */
#pragma once

#include "base/spill.h"
#include "import/dictionary.h"
#include "import/import.h"
#include "import/schema.h"
#include "import/times.h"
#include "table/read.h"

/* A relation's edges as they are read. Its rows wait until every type's size is known. */
typedef struct {
    kith_arena arena;
    int64_t count;
    int64_t undated; /* the first so many came before any date: see kith_times_settle */
    kith_spool ends[2], weight, time;
} kith_edge_buffer;

typedef struct {
    kith_arena *arena; /* holds the graph */
    const char *destination;
    const kith_schema *schema;
    const kith_import_settings *settings;
    kith_database *database;
    kith_dictionary *ids; /* per node type; empty where the edges give numbers */
    kith_times times;
    kith_graph graph;
} kith_importer;

/* Reads a type's table into its ids, columns, split and times, and into the graph's labels. */
KITH_NODISCARD kith_status kith_import_nodes(kith_importer *importer, int type);

/* Reads a relation's table, after the tables of all node types. */
KITH_NODISCARD kith_status kith_import_edges(kith_importer *importer, int relation,
                                             kith_edge_buffer *edges);

/* Tells the job what the import needs, as far as the sizes of its files show. */
KITH_NODISCARD kith_status kith_import_foresee(const kith_schema *schema);
