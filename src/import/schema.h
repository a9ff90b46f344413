/* A graph.json, checked, with its files found. */
#pragma once

#include "graph/graph.h"
#include "table/files.h"

typedef struct {
    const char *column;
    kith_column_kind kind;
} kith_feature_schema;

/* A column or file that is not there is NULL. */
typedef struct {
    const char *name;
    kith_files files; /* none for a type that takes its ids from the edges */
    const char *id, *label, *split, *time, *label_time;
    bool multi;
    const char *matrix;
    int feature_count;
    kith_feature_schema *features;
    int64_t numbered; /* in an OGB folder: how many nodes, whose ids are their numbers */
} kith_type_schema;

typedef struct {
    const char *name;
    kith_files files;
    int from, to;
    const char *columns[2]; /* NULL for the first two */
    const char *array;      /* in a MAG240M folder: the .npy file, in place of tables */
    const char *weight, *time;
    bool undirected;
} kith_relation_schema;

typedef struct {
    const char *path;
    const struct kith_ogb *ogb; /* or NULL */
    int type_count, relation_count;
    kith_type_schema *types;
    kith_relation_schema *relations;
    int labelled_type; /* or -1 */
} kith_schema;

/* source is a graph.json, or a folder that holds one. */
KITH_NODISCARD kith_status kith_schema_read(kith_arena *arena, const char *source,
                                            kith_schema *schema);
