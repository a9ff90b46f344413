/* Which types an edge table joins, and what its other columns are. */
#include "base/job.h"
#include "import/infer.h"
#include "table/match.h"

#include <stdlib.h>

/* Names that say which end a column is, and not what type. */
#define END_NAMES                                                                               \
    "*source* *target* src* dst* dest* from* to to_* *_from *_to start* end end_* head* tail* " \
    "sender* receiver* recipient* "                                                             \
    "parent* child* friend* follow* neighbo* citing* cited* payer* payee* node* id id_* ? *[0-9]"

/* And names that are surely those of a type. */
#define TYPE_NAMES "item* product* movie* book* song* device* card* merchant* tag tag_id"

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
    const char *id = type->id;
    if (space.length) return kith_text_equal(space, kith_id_space(id));
    return tells_type(column) && (strstr(kith_plain(type->name).text, type_in(column).text) ||
                                  strstr(kith_plain(type->stem).text, type_in(column).text) ||
                                  strcmp(type_in(column).text, type_in(id).text) == 0);
}

/* How many of the first edges have this end among a type's ids. */
static kith_status count_matches(const kith_inference *in, const kith_header *edges, int end,
                                 const kith_loose_table *type, int64_t *count)
{
    const kith_consumer consumer = {&(kith_field){.name = type->id}, .field_count = 1};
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

static bool suggests_any(const kith_inference *in, const char *column)
{
    bool any = false;
    for (int64_t t = 0; t < in->type_count; t++) any |= suggests(column, &in->types[t]);
    return any;
}

/* With no type, the column makes one. */
static kith_status set_end(const kith_inference *in, const kith_loose_table *table, const char *key,
                           const char *column, const char *type)
{
    const kith_plain_name own = type_in(column);
    if (!type) {
        kith_note("%s: took '%s' for the ids of a type of its own", table->name, column);
        type = own.text;
    }
    if (!json_object_get(in->nodes, type)) KITH_TRY(kith_json_set(in->nodes, type, json_object()));
    return kith_json_set(table->entry, key, json_string(type));
}

static kith_status choose_types(kith_inference *in, const kith_loose_table *table)
{
    const kith_header *header = &table->header;
    const char *columns[] = {header->columns[header->column_of_field[0]].name,
                             header->columns[header->column_of_field[1]].name};
    const bool differ = tells_type(columns[0]) && tells_type(columns[1]) &&
                        strncmp(type_in(columns[0]).text, type_in(columns[1]).text, 3) != 0;
    const bool apart =
        differ &&
        (kith_is_called(columns[0], TYPE_NAMES) || kith_is_called(columns[1], TYPE_NAMES) ||
         (kith_is_called(columns[0], "?*_id") && kith_is_called(columns[1], "?*_id")));
    const char *types[2] = {0};
    for (int end = 0; in->type_count && end < 2; end++)
        KITH_TRY(find_listed_type(in, header, end, &types[end]));
    for (int end = 0; end < 2; end++)
        if (apart && types[0] == types[1] && suggests_any(in, columns[!end]) &&
            !suggests_any(in, columns[end]))
            types[end] = NULL;
    /* Edges that touch no node are a mistake, for import to name. */
    if (in->type_count && !types[0] && !types[1] && json_array_size(in->given->edges) == 1)
        types[0] = types[1] = in->types->name;
    if (!in->type_count && !apart) types[0] = types[1] = "node";
    KITH_TRY(set_end(in, table, "from", columns[0], types[0]));
    KITH_TRY(set_end(in, table, "to", columns[1], types[1]));
    if (differ &&
        json_equal(json_object_get(table->entry, "from"), json_object_get(table->entry, "to")))
        kith_warn("%s: took '%s' and '%s' for ids of one type", table->name, columns[0],
                  columns[1]);
    return KITH_OK;
}

static int find_called(const kith_header *header, const char *names, bool called, int other)
{
    for (int c = 0; c < header->count; c++)
        if (c != other && *header->columns[c].name &&
            kith_is_called(header->columns[c].name, names) == called)
            return c;
    return KITH_NO_COLUMN;
}

/* Neo4j's two; or a pair named as ends; or the first two, past any number of the edge's own. */
static kith_status choose_ends(const kith_inference *in, kith_loose_table *table)
{
    static const char *const names[] = {"source source_* src src_* from from_* ~from",
                                        "target target_* dst dst_* dest* to to_* ~to"};
    kith_header *header = &table->header;
    const char *own = header->count > 2 ? "id edge_id index unnamed*" : "";
    int *ends;
    KITH_TRY(KITH_ALLOC(in->arena, &ends, 2));
    header->column_of_field = ends;
    for (int end = 0; end < 2; end++)
        ends[end] = kith_find_role(header, end ? "END_ID" : "START_ID");
    if (ends[0] >= 0 && ends[1] >= 0) return KITH_OK;
    for (int end = 0; end < 2; end++) ends[end] = find_called(header, names[end], true, -1);
    if (ends[0] < 0 || ends[1] < 0)
        for (int end = 0; end < 2; end++)
            ends[end] = find_called(header, own, false, end ? ends[0] : -1);
    if (ends[1] < 0)
        return kith_fail(KITH_EDATA, "%s needs two columns of ids, for the ends of its edges",
                         header->path);
    if (ends[0] == 0 && ends[1] == 1 && header->delimiter) return KITH_OK;
    kith_note("%s: took its edges to run from '%s' to '%s'", table->name,
              header->columns[ends[0]].name, header->columns[ends[1]].name);
    return kith_json_set(
        table->entry, "columns",
        json_pack("[ss]", header->columns[ends[0]].name, header->columns[ends[1]].name));
}

kith_status kith_infer_relation(kith_inference *in, kith_loose_table *table)
{
    const kith_header *header = &table->header;
    const bool unnamed = header->headless && !table->files.header_file;
    kith_profile *profiles;
    KITH_TRY(choose_ends(in, table));
    KITH_TRY(choose_types(in, table));
    if (header->count == 2) return KITH_OK;
    KITH_TRY(kith_profile_columns(in->arena, in->database, &table->files, header, 0, &profiles));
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
