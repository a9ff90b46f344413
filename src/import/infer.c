#include "import/infer.h"

#include "base/file.h"
#include "base/job.h"
#include "import/bounds.h"
#include "table/match.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

kith_plain_name kith_plain(const char *name)
{
    kith_plain_name plain = {0};
    const kith_text own = kith_text_trim((kith_text){name, (int)strcspn(name, ":")});
    for (int from = 0, to = 0; from < own.length && to + 2 < (int)sizeof plain.text; from++) {
        const unsigned char byte = (unsigned char)own.bytes[from];
        if (from && isupper(byte) && islower((unsigned char)own.bytes[from - 1]))
            plain.text[to++] = '_';
        plain.text[to++] = (char)(strchr(" -.", byte) ? '_' : tolower(byte));
    }
    return plain;
}

bool kith_is_called(const char *name, const char *words)
{
    const kith_plain_name plain = kith_plain(name);
    char word[sizeof plain.text];
    for (int used; sscanf(words, "%127s%n", word, &used) == 1; words += used)
        if (fnmatch(word, plain.text, 0) == 0) return true;
    return false;
}

kith_text kith_id_space(const char *name)
{
    const char *start = strstr(name, "ID(");
    return start ? (kith_text){start + 3, (int)strcspn(start + 3, ")")} : kith_text_of("");
}

static kith_status add_path(const kith_inference *in, kith_text given, kith_files *files,
                            json_t *list)
{
    char *name;
    KITH_TRY(kith_format(in->arena, &name, "%.*s", given.length, given.bytes));
    KITH_TRY(kith_files_add(in->arena, files, ".", name));
    return kith_json_append(list, json_sprintf("%s%s", *name == '/' ? "" : in->folder, name));
}

/* The first file's name without its endings and a shard's number; or its folder's, for Spark's
 * parts. */
static kith_status find_stem(kith_arena *arena, const kith_files *files, char **stem)
{
    char *path;
    KITH_TRY(kith_format(arena, &path, "%s", files->paths[0]));
    const char *slash = strrchr(path, '/');
    *stem = basename(slash && kith_starts_with(slash, "/part-") ? dirname(path) : path);
    size_t length = 1 + strcspn(*stem + 1, ".");
    while (files->count > 1 && length > 1 && strchr("0123456789-_", (*stem)[length - 1])) length--;
    return kith_format(arena, stem, "%.*s", (int)length, *stem);
}

/* Neo4j's import takes a header's file first, and then those of the rows. */
static kith_status find_files(const kith_inference *in, const char *given, kith_loose_table *table)
{
    const char *equals = given + strcspn(given, "=/");
    table->named = *equals == '=' && equals > given && !kith_path_exists(given);
    if (table->named)
        KITH_TRY(
            kith_format(in->arena, (char **)&table->name, "%.*s", (int)(equals - given), given));
    if (table->named) given = equals + 1;
    const char *comma = kith_path_exists(given) ? NULL : strchr(given, ',');
    kith_text rest = kith_text_of(given), item = rest;
    json_t *list;
    KITH_TRY(kith_json_own(in->arena, json_array(), &list));
    KITH_TRY(kith_json_own(in->arena, json_object(), &table->entry));
    if (!comma) KITH_TRY(add_path(in, item, &table->files, list));
    while (comma && kith_next_item(&rest, ',', &item))
        KITH_TRY(add_path(in, item, &table->files, list));
    if (table->files.count == 0) return kith_fail(KITH_EUSAGE, "'%s' names no file", given);

    KITH_TRY(find_stem(in->arena, &table->files, (char **)&table->stem));
    if (!table->named) table->name = table->stem;
    return kith_json_set(table->entry, "file",
                         json_incref(json_array_size(list) > 1 ? list : json_array_get(list, 0)));
}

/* The label, where it must be there, tells a header from a title. */
static kith_status read_header(const kith_inference *in, bool edges, kith_loose_table *table)
{
    const bool labelled = !edges && json_array_size(in->given->nodes) == 1;
    const kith_field label = {.name = labelled ? in->given->label : NULL};
    table->header.count = 0;
    for (int64_t file = 0; file < table->files.count && table->header.count == 0; file++)
        KITH_TRY(kith_header_read(in->arena, in->database, &table->files, file,
                                  &(kith_consumer){&label, .edges = edges}, &table->header));
    return table->header.count ? KITH_OK
                               : kith_fail(KITH_EDATA, "%s has no rows to infer its columns from",
                                           table->header.path);
}

static kith_status open_table(const kith_inference *in, const char *given, bool edges,
                              kith_loose_table *table)
{
    bool has_rows;
    *table = (kith_loose_table){0};
    KITH_TRY(find_files(in, given, table));
    KITH_TRY(read_header(in, edges, table));
    json_t *list = json_object_get(table->entry, "file");
    if (!json_is_array(list) || kith_find_role(&table->header, edges ? "START_ID" : "ID") < 0)
        return KITH_OK;
    KITH_TRY(kith_header_has_rows(in->database, &table->header, &has_rows));
    if (has_rows) return KITH_OK;
    KITH_TRY(kith_json_set(table->entry, "header", json_incref(json_array_get(list, 0))));
    json_array_remove(list, 0);
    table->files.header_file = *table->files.paths++;
    table->files.count--;
    return read_header(in, edges, table);
}

/* The first items of a column, over all of the table's files. */
static kith_status list_kinds(const kith_inference *in, const kith_loose_table *table, int column,
                              kith_answer *kinds)
{
    kith_sql *sql;
    KITH_TRY(kith_sql_begin(in->arena, &sql));
    kith_sql_add(sql, "SELECT DISTINCT split_part(coalesce(kind, ''), ';', 1) FROM (");
    for (int64_t file = 0; file < table->files.count; file++) {
        const kith_consumer consumer = {&(kith_field){.name = table->header.columns[column].name},
                                        .field_count = 1};
        kith_header header;
        KITH_TRY(
            kith_header_read(in->arena, in->database, &table->files, file, &consumer, &header));
        if (header.count == 0) continue;
        kith_sql_add(sql, "SELECT c%d::VARCHAR AS kind FROM", *header.column_of_field);
        kith_header_add_sample(&header, KITH_ALL_ROWS, sql);
        kith_sql_add(sql, " UNION ALL ");
    }
    kith_sql_add(sql, "SELECT '' WHERE false) ORDER BY 1 LIMIT %d", KITH_MOST_TABLES + 1);
    return kith_database_ask(in->arena, in->database, sql, table->header.path, kinds);
}

static kith_status add_entry(kith_inference *in, bool edges, kith_loose_table table)
{
    json_t *all = edges ? in->edges : in->nodes;
    const char *first = table.name;
    if (!edges && json_object_get(all, first))
        return kith_fail(KITH_EUSAGE,
                         "two tables hold '%s' nodes: give the files of one type as one glob",
                         first);
    for (int n = 2; json_object_get(all, table.name); n++)
        KITH_TRY(kith_format(in->arena, (char **)&table.name, "%s_%d", first, n));
    KITH_TRY(kith_json_set(all, table.name, json_incref(table.entry)));
    if (edges) return kith_infer_relation(in, &table);
    KITH_TRY(kith_infer_type(in, &table));
    KITH_TRY(KITH_RESERVE(in->arena, &in->types, &in->type_room, in->type_count + 1));
    in->types[in->type_count++] = table;
    return KITH_OK;
}

static kith_status add_table(kith_inference *in, const char *given, bool edges)
{
    kith_loose_table table;
    kith_answer kinds = {0};
    KITH_TRY(open_table(in, given, edges, &table));
    const int id = kith_find_role(&table.header, "ID"),
              kind = kith_find_role(&table.header, edges ? "TYPE" : "LABEL");
    const kith_text space = kith_id_space(id < 0 ? "" : table.header.columns[id].name);
    /* One name for a lone table lets a model or an embedding take a later export. */
    if (!table.named && json_array_size(edges ? in->given->edges : in->given->nodes) == 1)
        table.name = edges ? "edge" : "node";
    if (space.length && !table.named)
        KITH_TRY(kith_format(in->arena, (char **)&table.name, "%.*s", space.length, space.bytes));
    if (kind >= 0 && !table.named &&
        !(in->given->label && kith_find_column(&table.header, in->given->label) == kind))
        KITH_TRY(list_kinds(in, &table, kind, &kinds));
    if (kinds.rows == 0) return add_entry(in, edges, table);
    for (int64_t k = 0; k < kinds.rows; k++) {
        kith_loose_table part = table;
        const char *item = kith_answer_at(&kinds, k, 0);
        if (*item) part.name = item;
        if (kinds.rows > 1) {
            part.files.where_column = table.header.columns[kind].name;
            part.files.where_item = part.header.where_item = item;
            part.header.where_column = kind;
            KITH_TRY(kith_json_own(in->arena, json_copy(table.entry), &part.entry));
            KITH_TRY(kith_json_set(part.entry, "where",
                                   json_pack("{ss}", part.files.where_column, item)));
        }
        KITH_TRY(add_entry(in, edges, part));
    }
    return KITH_OK;
}

static kith_status check_labelled(const kith_inference *in)
{
    for (int64_t t = 0; t < in->type_count; t++)
        if (json_object_get(in->types[t].entry, "label") ||
            json_object_get(in->types[t].entry, "labels"))
            return KITH_OK;
    if (!in->given->label) return KITH_OK;
    return kith_fail(in->type_count ? KITH_EDATA : KITH_EUSAGE,
                     "--nodes has no column '%s' with values", in->given->label);
}

static kith_status holds(const char *path, const char *text, bool *same)
{
    KITH_SCRATCH(scratch);
    const void *content;
    size_t bytes;
    const kith_status status = kith_map_file(&scratch, path, &content, &bytes);
    *same = status == KITH_OK && bytes == strlen(text) && memcmp(content, text, bytes) == 0;
    return status == KITH_EIO && errno != ENOMEM ? KITH_OK : status;
}

/* An earlier file may have been edited, so it stays. */
static kith_status save(const kith_inference *in, const char *folder, const char *destination,
                        char **path)
{
    KITH_SCRATCH(scratch);
    json_t *all;
    char *text, *name;
    kith_draft draft;
    KITH_TRY(kith_json_own(&scratch, json_pack("{sO sO}", "nodes", in->nodes, "edges", in->edges),
                           &all));
    KITH_TRY(kith_json_text(&scratch, all, JSON_INDENT(2), &text));
    KITH_TRY(kith_format(&scratch, &text, "%s\n", text));
    KITH_TRY(kith_format(&scratch, &name, "%s", destination));
    name = basename(name);
    KITH_TRY(kith_format(in->arena, path, "%s/graph.json", folder));
    for (int n = 1; kith_path_exists(*path) || strcmp(strrchr(*path, '/') + 1, name) == 0; n++) {
        bool same;
        KITH_TRY(holds(*path, text, &same));
        if (same) return KITH_OK;
        KITH_TRY(kith_format(in->arena, path, "%s/%.*s-%d.graph.json", folder,
                             (int)strcspn(name, "."), name, n));
    }
    KITH_TRY(kith_draft_begin(&scratch, *path, &draft));
    KITH_TRY(kith_file_save(draft.path, text, strlen(text)));
    return kith_draft_publish(&draft);
}

kith_status kith_infer_schema(kith_arena *arena, kith_database *database,
                              const kith_loose_tables *tables, const char *destination, char **path)
{
    kith_inference in = {arena, database, tables, .folder = ""};
    char *folder, here[PATH_MAX], there[PATH_MAX];
    KITH_TRY(kith_format(arena, &folder, "%s", destination));
    folder = dirname(folder);
    if (!getcwd(here, sizeof here) || !realpath(folder, there))
        return kith_fail_errno("cannot write %s", destination);
    if (strcmp(here, there) != 0) KITH_TRY(kith_format(arena, (char **)&in.folder, "%s/", here));
    KITH_TRY(kith_json_own(arena, json_object(), &in.nodes));
    KITH_TRY(kith_json_own(arena, json_object(), &in.edges));
    for (size_t i = 0; i < json_array_size(tables->nodes); i++)
        KITH_TRY(add_table(&in, json_string_value(json_array_get(tables->nodes, i)), false));
    KITH_TRY(check_labelled(&in));
    for (size_t i = 0; i < json_array_size(tables->edges); i++)
        KITH_TRY(add_table(&in, json_string_value(json_array_get(tables->edges, i)), true));
    KITH_TRY(save(&in, folder, destination, path));
    kith_note("these choices are saved in %s: to change them, edit it and import it", *path);
    return KITH_OK;
}
