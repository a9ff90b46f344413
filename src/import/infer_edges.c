/* Which types an edge table joins, and what its other columns are. */
#include "base/job.h"
#include "import/infer.h"
#include "table/match.h"

#include <stdlib.h>

/* Names that say which end a column is, and not what type. */
#define END_NAMES                                                                               \
    "*source* *target* src* dst* dest* from* to to_* *_from *_to start* end end_* head* tail* " \
    "sender* receiver* recipient* "                                                             \
    "parent* child* node* id id_* ? *[0-9]"

enum { SAMPLED_EDGES = 1000 };

/* Unix times are larger. */
#define LARGEST_LIKELY_WEIGHT 1e7

/* Without what exports add by mistake, so that import meets such an id and names the cause. */
#define BARE(column) "regexp_replace(trim(" column "::VARCHAR), '\\.0$', '')"

static bool tells_type(const char *column)
{
    return *kith_plain(column).text && !kith_is_called(column, END_NAMES);
}

/* The type that a column's name suggests: "device" for "device_id". */
static kith_plain_name type_in(const char *column)
{
    kith_plain_name name = kith_plain(column);
    if (kith_is_called(column, "?*_id")) name.text[strlen(name.text) - strlen("_id")] = '\0';
    return name;
}

static bool suggests(const char *column, const kith_loose_table *type)
{
    const kith_text space = kith_id_space(column);
    const char *id = type->header.columns[type->id].name;
    if (space.length) return kith_text_equal(space, kith_id_space(id));
    return tells_type(column) && (strstr(kith_plain(type->name).text, type_in(column).text) ||
                                  strcmp(type_in(column).text, type_in(id).text) == 0);
}

/* How many of the first edges have this end among a type's ids. */
static kith_status count_matches(const kith_inference *in, const kith_header *edges, int end,
                                 const kith_loose_table *type, int64_t *count)
{
    const kith_consumer consumer = {&(kith_field){.name = type->header.columns[type->id].name},
                                    .field_count = 1};
    *count = 0;
    for (int64_t file = 0; file < type->files.count; file++) {
        KITH_SCRATCH(scratch);
        kith_header nodes;
        kith_sql *sql;
        kith_answer answer;
        KITH_TRY(kith_header_read(&scratch, in->database, &type->files, file, &consumer, &nodes));
        if (nodes.count == 0) continue;
        KITH_TRY(kith_sql_begin(&scratch, &sql));
        kith_sql_add(sql, "SELECT count(*)::VARCHAR FROM (SELECT " BARE("c%d") " AS id FROM",
                     edges->column_of_field[end]);
        kith_header_add_sample(edges, SAMPLED_EDGES, sql);
        kith_sql_add(sql, ") SEMI JOIN (SELECT " BARE("c%d") " AS id FROM", *nodes.column_of_field);
        kith_header_add_sample(&nodes, KITH_ALL_ROWS, sql);
        kith_sql_add(sql, ") USING (id)");
        KITH_TRY(kith_database_ask(&scratch, in->database, sql, edges->path, &answer));
        *count += strtoll(kith_answer_at(&answer, 0, 0), NULL, 10);
    }
    return KITH_OK;
}

/* A name counts for more than the ids, since two types may both number theirs. */
static kith_status find_listed_type(const kith_inference *in, const kith_header *edges, int end,
                                    const char **name)
{
    const char *column = edges->columns[edges->column_of_field[end]].name;
    int64_t best = 0;
    bool tied = false;
    *name = tells_type(column) ? NULL : in->types->name;
    if (*name && in->type_count == 1) return KITH_OK;
    for (const kith_loose_table *type = in->types; type < in->types + in->type_count; type++) {
        int64_t score;
        KITH_TRY(count_matches(in, edges, end, type, &score));
        score += suggests(column, type) ? SAMPLED_EDGES + 1 : 0;
        tied = score == best || (tied && score < best);
        if (score > best) *name = type->name;
        best = kith_max(best, score);
    }
    if (!tied || best == 0) return KITH_OK;
    return kith_fail(KITH_EDATA,
                     "%s: the ids in column '%s' fit several node types: name the column after "
                     "one, or write a graph.json",
                     edges->path, column);
}

static kith_status choose_types(kith_inference *in, const kith_loose_table *table)
{
    const kith_header *header = &table->header;
    const char *columns[] = {header->columns[header->column_of_field[0]].name,
                             header->columns[header->column_of_field[1]].name};
    const char *types[2] = {0};
    bool apart = strncmp(type_in(columns[0]).text, type_in(columns[1]).text, 3) != 0;
    for (int end = 0; end < 2; end++) {
        apart &= tells_type(columns[end]) && kith_is_called(columns[end], "?*_id");
        if (in->type_count) KITH_TRY(find_listed_type(in, header, end, &types[end]));
    }
    /* Edges that touch no node are a mistake, for import to name. */
    if (in->type_count && !types[0] && !types[1] && json_array_size(in->given->edges) == 1)
        types[0] = types[1] = in->types->name;
    for (int end = 0; end < 2; end++) {
        const kith_plain_name own = type_in(columns[end]);
        const char *type = types[end] ? types[end] : in->type_count || apart ? own.text : "node";
        if (!json_object_get(in->nodes, type))
            KITH_TRY(kith_json_set(in->nodes, type, json_object()));
        KITH_TRY(kith_json_set(table->entry, end ? "to" : "from", json_string(type)));
    }
    return KITH_OK;
}

kith_status kith_infer_relation(kith_inference *in, kith_loose_table *table)
{
    const kith_header *header = &table->header;
    const bool unnamed = header->headless && !table->files.header_file;
    kith_profile *profiles;
    KITH_TRY(choose_types(in, table));
    if (unnamed) KITH_TRY(kith_json_set(table->entry, "header", json_false()));
    if (header->count == 2) return KITH_OK;
    KITH_TRY(kith_profile_columns(in->arena, in->database, header, 0, &profiles));
    for (int c = 0; c < header->count; c++) {
        const char *name = header->columns[c].name, *key = NULL;
        const kith_profile *p = &profiles[c];
        if (c == header->column_of_field[0] || c == header->column_of_field[1] ||
            !*kith_plain(name).text)
            continue;
        if (unnamed ? c == 2 && p->filled > 0 && p->numbers == p->filled && p->least >= 0 &&
                          p->most < LARGEST_LIKELY_WEIGHT
                    : kith_is_called(name, "weight weights w"))
            key = "weight";
        if (kith_is_called(name, KITH_TIME_NAMES) && kith_holds_times(p)) key = "time";
        if (!key || json_object_get(table->entry, key)) {
            kith_note("%s: left out '%s', since edges have only a weight and a time", table->name,
                      name);
            continue;
        }
        kith_note("%s: took '%s' as \"%s\"", table->name, name, key);
        KITH_TRY(kith_json_set(table->entry, key, json_string(name)));
    }
    return KITH_OK;
}
