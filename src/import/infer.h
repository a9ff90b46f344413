/* Writing a graph.json for tables that have none. docs/importing.md has the rules. */
#pragma once

#include "base/json.h"
#include "table/profile.h"

#include <math.h>

/* Each path is a table: a file, a glob, or a header file and then files, between commas. "NAME="
 * may go before it. */
typedef struct {
    const json_t *nodes, *edges;    /* arrays of paths; either may be NULL */
    const char *id, *label, *split; /* columns, or NULL */
} kith_loose_tables;

/* Saves it beside the destination, under a name that holds nothing else. */
KITH_NODISCARD kith_status kith_infer_schema(kith_arena *arena, kith_database *database,
                                             const kith_loose_tables *tables,
                                             const char *destination, char **path);

/* ---- Between the steps ---- */

typedef struct {
    kith_arena *arena;
    kith_database *database;
    const kith_loose_tables *given;
    const char *folder; /* goes before a relative path */
    json_t *nodes, *edges;
    struct kith_loose_table *types;
    int64_t type_count, type_room;
} kith_inference;

/* One table, or the rows of one that have the same :LABEL or :TYPE. */
typedef struct kith_loose_table {
    const char *name, *stem; /* the latter from its file */
    bool named;              /* by the user or by Neo4j */
    kith_files files;
    kith_header header; /* of the first file that has one */
    json_t *entry;
    const char *id; /* the column */
} kith_loose_table;

/* Both fill in the table's entry. */
KITH_NODISCARD kith_status kith_infer_type(kith_inference *inference, kith_loose_table *table);
KITH_NODISCARD kith_status kith_infer_relation(kith_inference *inference, kith_loose_table *table);

/* A column's name in lower case, with no Neo4j type, and with underscores between its words. */
typedef struct {
    char text[128];
} kith_plain_name;

kith_plain_name kith_plain(const char *name);

/* Whether that is one of some words between spaces. A star at a word's start or end stands for any
 * text. */
bool kith_is_called(const char *name, const char *words);

/* The id space of a Neo4j column, as in ":ID(Account)"; empty where it has none. */
kith_text kith_id_space(const char *name);

#define KITH_TIME_NAMES \
    "time timestamp date datetime year created created_at created_on created_date"

/* Even ones that kith cannot read, so that import names the cause. */
static inline bool kith_holds_times(const kith_profile *p)
{
    return p->filled > 0 && p->numbers + fmax(p->dates, p->datelike) > p->filled / 2;
}
