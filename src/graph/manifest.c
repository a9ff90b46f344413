#include "graph/manifest.h"

#include "base/file.h"
#include "base/hash.h"

#include <string.h>

#define MANIFEST "manifest.json"
#define FORMAT "kith-graph"

enum { VERSION = 1 };

kith_checksum kith_checksum_from(uint64_t sum)
{
    kith_checksum checksum;
    snprintf(checksum.digits, sizeof checksum.digits, "%016llx", (unsigned long long)sum);
    return checksum;
}

kith_checksum kith_checksum_of(const void *data, size_t bytes)
{
    return kith_checksum_from(kith_digest(data, (int64_t)bytes, 0));
}

/* Of the content, so that reformatting the file does no harm. */
static kith_status checksum_of_json(const json_t *value, kith_checksum *checksum)
{
    KITH_SCRATCH(scratch);
    char *text;
    KITH_TRY(kith_json_text(&scratch, value, JSON_COMPACT | JSON_SORT_KEYS, &text));
    *checksum = kith_checksum_of(text, strlen(text));
    return KITH_OK;
}

/* ---- Writing ---- */

static json_t *column_entry(const kith_column *column)
{
    const bool half = column->kind == KITH_COLUMN_DENSE && column->dtype == KITH_F16;
    return json_pack("{ss ss sI sb so*}", "name", column->name, "kind",
                     kith_column_kind_name(column->kind), "width", (json_int_t)column->width,
                     "float16", half, "encoded", column->encoded ? json_true() : NULL);
}

static kith_status add_column(const kith_column *column, json_t *columns)
{
    const kith_reference *file = column->in_place;
    json_t *entry = column_entry(column);
    KITH_TRY(kith_json_append(columns, entry));
    if (!file) return KITH_OK;
    return kith_json_set(entry, "file",
                         json_pack("{ss ss sI sI sI}", "path", file->path, "nearby", file->nearby,
                                   "offset", (json_int_t)file->offset, "bytes",
                                   (json_int_t)file->bytes, "modified",
                                   (json_int_t)file->modified));
}

static kith_status add_type(const kith_node_type *type, json_t *types)
{
    json_t *columns = json_array();
    KITH_TRY(kith_json_append(types, json_pack("{ss sI so}", "name", type->name, "count",
                                               (json_int_t)type->count, "columns", columns)));
    for (int c = 0; c < type->column_count; c++) KITH_TRY(add_column(&type->columns[c], columns));
    return KITH_OK;
}

static json_t *relation_entry(const kith_relation *relation)
{
    return json_pack("{ss si si sb sI}", "name", relation->name, "from", relation->from, "to",
                     relation->to, "undirected", relation->undirected, "count",
                     (json_int_t)relation->count);
}

kith_status kith_manifest_write(const kith_graph *graph, json_t *arrays, const char *folder)
{
    KITH_SCRATCH(scratch);
    const kith_labels *labels = &graph->labels;
    json_t *manifest;
    KITH_TRY(
        kith_json_own(&scratch,
                      json_pack("{ss si ss s[] s[] s{si sb sI} sO}", "format", FORMAT, "version",
                                VERSION, "clock", kith_clock_name(graph->clock), "types",
                                "relations", "labels", "type", labels->type, "multi", labels->multi,
                                "classes", (json_int_t)labels->classes.count, "arrays", arrays),
                      &manifest));
    for (int t = 0; t < graph->type_count; t++)
        KITH_TRY(add_type(&graph->types[t], json_object_get(manifest, "types")));
    for (int r = 0; r < graph->relation_count; r++)
        KITH_TRY(kith_json_append(json_object_get(manifest, "relations"),
                                  relation_entry(&graph->relations[r])));

    kith_checksum checksum;
    char *path, *text;
    KITH_TRY(checksum_of_json(manifest, &checksum));
    KITH_TRY(kith_json_set(manifest, "checksum", json_string(checksum.digits)));
    KITH_TRY(kith_json_text(&scratch, manifest, JSON_INDENT(2), &text));
    KITH_TRY(kith_format(&scratch, &text, "%s\n", text));
    KITH_TRY(kith_format(&scratch, &path, "%s/" MANIFEST, folder));
    return kith_file_save(path, text, strlen(text));
}

/* ---- Reading ---- */

static kith_status bad_entry(const kith_graph *graph, const char *what)
{
    return kith_fail_damaged(graph->path, MANIFEST " has a bad %s", what);
}

static bool is_count(json_int_t count)
{
    return count >= 0 && count < UINT32_MAX;
}

static bool read_column(json_t *entry, kith_column *column)
{
    const char *kind;
    json_int_t width;
    int half;
    if (json_unpack(entry, "{ss ss sI sb}", "name", &column->name, "kind", &kind, "width", &width,
                    "float16", &half) != 0)
        return false;
    column->width = width;
    column->encoded = json_is_true(json_object_get(entry, "encoded"));
    column->dtype = half ? KITH_F16 : KITH_F32;
    for (column->kind = 0; column->kind <= KITH_COLUMN_SPARSE; column->kind++)
        if (strcmp(kind, kith_column_kind_name(column->kind)) == 0)
            return width >= 0 && width <= INT32_MAX &&
                   (!column->encoded || column->kind >= KITH_COLUMN_DENSE);
    return false;
}

static kith_status read_reference(kith_arena *arena, const kith_graph *graph, json_t *entry,
                                  kith_column *column)
{
    kith_reference *file;
    json_int_t offset, bytes, modified;
    if (!entry) return KITH_OK;
    KITH_TRY(KITH_ALLOC(arena, &file, 1));
    if (json_unpack(entry, "{ss ss sI sI sI}", "path", &file->path, "nearby", &file->nearby,
                    "offset", &offset, "bytes", &bytes, "modified", &modified) != 0 ||
        offset < 0 || offset > bytes || offset % (json_int_t)sizeof(float) ||
        column->kind != KITH_COLUMN_DENSE)
        return bad_entry(graph, "file");
    *file = (kith_reference){file->path, file->nearby, offset, bytes, .modified = modified};
    column->in_place = file;
    return KITH_OK;
}

static kith_status read_type(kith_arena *arena, const kith_graph *graph, json_t *entry,
                             kith_node_type *type)
{
    json_int_t count;
    json_t *columns;
    if (json_unpack(entry, "{ss sI so}", "name", &type->name, "count", &count, "columns",
                    &columns) != 0 ||
        !is_count(count))
        return bad_entry(graph, "node type");
    type->count = count;
    type->column_count = (int)json_array_size(columns);
    KITH_TRY(KITH_ALLOC(arena, &type->columns, type->column_count));
    for (int c = 0; c < type->column_count; c++) {
        json_t *column = json_array_get(columns, c);
        if (!read_column(column, &type->columns[c])) return bad_entry(graph, "column");
        KITH_TRY(read_reference(arena, graph, json_object_get(column, "file"), &type->columns[c]));
    }
    return KITH_OK;
}

static bool read_relation(const kith_graph *graph, json_t *entry, kith_relation *relation)
{
    json_int_t count;
    int undirected;
    if (json_unpack(entry, "{ss si si sb sI}", "name", &relation->name, "from", &relation->from,
                    "to", &relation->to, "undirected", &undirected, "count", &count) != 0)
        return false;
    relation->undirected = undirected;
    relation->count = count;
    return count >= 0 && kith_min(relation->from, relation->to) >= 0 &&
           kith_max(relation->from, relation->to) < graph->type_count &&
           (!undirected || relation->from == relation->to);
}

static bool read_labels(json_t *entry, kith_graph *graph)
{
    kith_labels *labels = &graph->labels;
    json_int_t classes;
    int multi;
    if (json_unpack(entry, "{si sb sI}", "type", &labels->type, "multi", &multi, "classes",
                    &classes) != 0)
        return false;
    labels->multi = multi;
    labels->classes.count = classes;
    return labels->type >= -1 && labels->type < graph->type_count && is_count(classes) &&
           (labels->type >= 0 || classes == 0);
}

static bool read_clock(const char *name, kith_graph *graph)
{
    for (graph->clock = 0; graph->clock <= KITH_CLOCK_CALENDAR; graph->clock++)
        if (strcmp(name, kith_clock_name(graph->clock)) == 0) return true;
    return false;
}

static kith_status read_shape(kith_arena *arena, json_t *manifest, kith_graph *graph,
                              json_t **arrays)
{
    const char *clock;
    json_t *types, *relations, *labels;
    if (json_unpack(manifest, "{ss so so so so}", "clock", &clock, "types", &types, "relations",
                    &relations, "labels", &labels, "arrays", arrays) != 0 ||
        !read_clock(clock, graph))
        return bad_entry(graph, "outline");
    graph->type_count = (int)json_array_size(types);
    graph->relation_count = (int)json_array_size(relations);
    KITH_TRY(KITH_ALLOC(arena, &graph->types, graph->type_count));
    KITH_TRY(KITH_ALLOC(arena, &graph->relations, graph->relation_count));
    for (int t = 0; t < graph->type_count; t++)
        KITH_TRY(read_type(arena, graph, json_array_get(types, t), &graph->types[t]));
    for (int r = 0; r < graph->relation_count; r++)
        if (!read_relation(graph, json_array_get(relations, r), &graph->relations[r]))
            return bad_entry(graph, "relation");
    return read_labels(labels, graph) ? KITH_OK : bad_entry(graph, "entry for labels");
}

static bool has_text(const json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcmp(value, text) == 0;
}

static kith_status load(kith_arena *arena, const char *folder, json_t **manifest)
{
    char *path;
    KITH_TRY(kith_format(arena, &path, "%s/" MANIFEST, folder));
    if (!kith_path_exists(folder)) return kith_fail_errno("cannot open %s", folder);
    if (!kith_path_exists(path))
        return kith_fail(KITH_EDATA,
                         "%s is not a kith graph, which is a folder with a " MANIFEST
                         ": make one with kith import",
                         folder);
    const kith_status status = kith_json_read(arena, path, manifest);
    if (status == KITH_EDATA) return kith_fail_damaged(folder, "%s", kith_last_error());
    KITH_TRY(status);
    if (!has_text(*manifest, "format", FORMAT))
        return kith_fail(KITH_EDATA, "%s is not the manifest of a kith graph", path);
    return KITH_OK;
}

static kith_status check_intact(const kith_graph *graph, json_t *manifest)
{
    KITH_SCRATCH(scratch);
    const json_int_t version = json_integer_value(json_object_get(manifest, "version"));
    if (version > VERSION)
        return kith_fail(KITH_EDATA,
                         "%s has format version %lld, but this kith reads up to version %d: "
                         "upgrade kith, or import the graph again",
                         graph->path, (long long)version, VERSION);
    json_t *content;
    kith_checksum checksum;
    KITH_TRY(kith_json_own(&scratch, json_copy(manifest), &content));
    json_object_del(content, "checksum");
    KITH_TRY(checksum_of_json(content, &checksum));
    return has_text(manifest, "checksum", checksum.digits) ? KITH_OK : bad_entry(graph, "checksum");
}

kith_status kith_manifest_read(kith_arena *arena, const char *folder, kith_graph *graph,
                               json_t **arrays)
{
    char *path;
    json_t *manifest;
    KITH_TRY(kith_format(arena, &path, "%s", folder));
    *graph = (kith_graph){.path = path};
    KITH_TRY(load(arena, folder, &manifest));
    KITH_TRY(check_intact(graph, manifest));
    const json_t *checksum = json_object_get(manifest, "checksum");
    graph->fingerprint = kith_hash(0, json_string_value(checksum), json_string_length(checksum));
    return read_shape(arena, manifest, graph, arrays);
}

/* A graph whose manifest no longer parses is still one, which a new import may replace. */
static bool starts_like_manifest(kith_arena *arena, const char *folder)
{
    static const char start[] = "{\n  \"format\": \"" FORMAT "\"";
    char *path;
    const void *text;
    size_t bytes;
    return kith_format(arena, &path, "%s/" MANIFEST, folder) == KITH_OK &&
           kith_map_file(arena, path, &text, &bytes) == KITH_OK && bytes >= strlen(start) &&
           memcmp(text, start, strlen(start)) == 0;
}

bool kith_path_is_graph(const char *path)
{
    KITH_SCRATCH(scratch);
    json_t *manifest;
    return starts_like_manifest(&scratch, path) || load(&scratch, path, &manifest) == KITH_OK;
}

kith_status kith_graph_may_replace(const char *path)
{
    if (!kith_path_exists(path) || kith_path_is_graph(path)) return KITH_OK;
    return kith_fail(KITH_EIO,
                     "%s exists and is not a kith graph: remove it, or choose another name", path);
}
