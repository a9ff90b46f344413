#include "import/schema.h"

#include "base/file.h"
#include "import/bounds.h"

#include <libgen.h>
#include <string.h>

/* One object of the file, with what its messages and paths need. */
typedef struct {
    kith_arena *arena;
    const char *folder;
    const char *where; /* such as "graph.json: nodes.paper" */
    json_t *object;
} section;

#define fail_in(section, format, ...) \
    kith_fail(KITH_EDATA, "%s: " format, (section)->where, __VA_ARGS__)

static bool is_one_of(const char *word, const char *list)
{
    const size_t length = strlen(word);
    for (const char *item = list; *item; item += strspn(item, ", ")) {
        const size_t size = strcspn(item, ",");
        if (size == length && strncmp(item, word, size) == 0) return true;
        item += size;
    }
    return false;
}

static kith_status check_keys(const section *s, const char *known)
{
    if (!json_is_object(s->object))
        return fail_in(s, "must be an object, with keys from %s", known);
    for (void *at = json_object_iter(s->object); at; at = json_object_iter_next(s->object, at))
        if (!is_one_of(json_object_iter_key(at), known))
            return fail_in(s, "unknown key \"%s\"; the keys are %s", json_object_iter_key(at),
                           known);
    return KITH_OK;
}

/* A null is the same as no key. */
static json_t *value_of(const section *s, const char *key)
{
    json_t *value = json_object_get(s->object, key);
    return json_is_null(value) ? NULL : value;
}

static const char *as_name(const json_t *value)
{
    return json_string_length(value) ? json_string_value(value) : NULL;
}

static kith_status read_name(const section *s, const char *key, const char **name)
{
    *name = as_name(value_of(s, key));
    if (*name || !value_of(s, key)) return KITH_OK;
    return fail_in(s, "\"%s\" must be a string that is not empty", key);
}

/* An object of named entries, which may be absent. */
static kith_status read_map(const section *s, const char *key, int most, json_t **map)
{
    *map = value_of(s, key);
    if (*map && !json_is_object(*map)) return fail_in(s, "\"%s\" must be an object", key);
    if (json_object_size(*map) > (size_t)most)
        return fail_in(s, "\"%s\" has more than %d entries", key, most);
    if (json_object_get(*map, "")) return fail_in(s, "\"%s\" has an entry with no name", key);
    return KITH_OK;
}

static kith_status read_files(const section *s, const char *key, kith_files *files)
{
    json_t *value = value_of(s, key);
    if (!value) return KITH_OK;
    const size_t listed = json_array_size(value);
    for (size_t i = 0; i == 0 || i < listed; i++) {
        const char *name = as_name(listed ? json_array_get(value, i) : value);
        if (!name) return fail_in(s, "\"%s\" must be a path, a glob or a list of them", key);
        KITH_TRY(kith_files_add(s->arena, files, s->folder, name));
    }
    return KITH_OK;
}

static kith_status read_one_file(const section *s, const char *key, const char **path)
{
    kith_files files = {0};
    KITH_TRY(read_files(s, key, &files));
    if (files.count > 1) return fail_in(s, "\"%s\" must be a single file", key);
    *path = files.count ? files.paths[0] : NULL;
    return KITH_OK;
}

static kith_status read_table(const section *s, kith_files *files)
{
    const json_t *header = value_of(s, "header");
    json_t *where;
    KITH_TRY(read_files(s, "file", files));
    KITH_TRY(read_map(s, "where", 1, &where));
    if (json_object_size(where)) {
        files->where_column = json_object_iter_key(json_object_iter(where));
        files->where_item = json_string_value(json_object_get(where, files->where_column));
        if (!files->where_item)
            return fail_in(s, "\"%s\" must give a column and its value as strings", "where");
    }
    if (json_is_boolean(header))
        files->header = json_is_true(header) ? KITH_HEADER_THERE : KITH_HEADER_NONE;
    return json_is_boolean(header) ? KITH_OK : read_one_file(s, "header", &files->header_file);
}

/* ---- Node types ---- */

static kith_status read_feature(const section *s, const kith_type_schema *type, const char *kind,
                                kith_feature_schema *feature)
{
    const char *column = feature->column;
    const char *const answers[] = {type->label, type->split, type->label_time};
    for (int i = 0; i < KITH_COUNT(answers); i++)
        if (answers[i] && strcasecmp(column, answers[i]) == 0)
            return fail_in(s, "the feature \"%s\" would give the labels away", column);
    if (type->matrix && strcmp(column, "matrix") == 0)
        return fail_in(s, "a feature cannot be called \"%s\" beside a matrix", column);

    for (feature->kind = 0; kind && feature->kind <= KITH_COLUMN_DENSE; feature->kind++) {
        const bool dense = feature->kind == KITH_COLUMN_DENSE;
        if (strcmp(kind, dense ? "vector" : kith_column_kind_name(feature->kind)) == 0)
            return KITH_OK;
    }
    return fail_in(s, "the feature \"%s\" must be one of number, category, tags, text, vector",
                   column);
}

static kith_status read_features(const section *s, kith_type_schema *type)
{
    json_t *features;
    KITH_TRY(read_map(s, "features", KITH_MOST_FEATURES, &features));
    KITH_TRY(KITH_ALLOC(s->arena, &type->features, (int64_t)json_object_size(features)));
    for (void *at = json_object_iter(features); at; at = json_object_iter_next(features, at)) {
        kith_feature_schema *feature = &type->features[type->feature_count++];
        feature->column = json_object_iter_key(at);
        KITH_TRY(read_feature(s, type, as_name(json_object_iter_value(at)), feature));
    }
    return KITH_OK;
}

static kith_status read_label(const section *s, kith_type_schema *type)
{
    type->multi = value_of(s, "labels") != NULL;
    if (type->multi && value_of(s, "label"))
        return fail_in(s, "give \"label\" or \"%s\", not both", "labels");
    KITH_TRY(read_name(s, type->multi ? "labels" : "label", &type->label));
    KITH_TRY(read_name(s, "label_time", &type->label_time));
    if (type->label_time && !type->label) return fail_in(s, "\"%s\" needs a label", "label_time");
    return KITH_OK;
}

static kith_status read_type(const section *s, kith_type_schema *type)
{
    KITH_TRY(check_keys(
        s, "file, id, label, labels, split, time, label_time, features, matrix, header, where"));
    if (!value_of(s, "file") && json_object_size(s->object) > 0)
        return fail_in(s, "\"%s\" needs a \"file\"; a type that takes its ids from the edges is {}",
                       json_object_iter_key(json_object_iter(s->object)));
    KITH_TRY(read_name(s, "id", &type->id));
    if (!type->id) type->id = "id";
    KITH_TRY(read_name(s, "split", &type->split));
    KITH_TRY(read_name(s, "time", &type->time));
    KITH_TRY(read_label(s, type));
    KITH_TRY(read_table(s, &type->files));
    KITH_TRY(read_one_file(s, "matrix", &type->matrix));
    return read_features(s, type);
}

/* ---- Relations ---- */

static kith_status read_end(const section *s, const kith_schema *schema, const char *key, int *type)
{
    const char *name;
    KITH_TRY(read_name(s, key, &name));
    if (!name) return fail_in(s, "\"%s\" is missing", key);
    for (*type = 0; *type < schema->type_count; ++*type)
        if (strcmp(schema->types[*type].name, name) == 0) return KITH_OK;
    return fail_in(s, "\"%s\" is \"%s\", which is not a type under \"nodes\"", key, name);
}

static kith_status read_columns(const section *s, kith_relation_schema *relation)
{
    json_t *columns = value_of(s, "columns");
    for (int i = 0; columns && i < 2; i++) {
        relation->columns[i] = as_name(json_array_get(columns, i));
        if (!relation->columns[i] || json_array_size(columns) != 2 ||
            (i == 1 && strcmp(relation->columns[0], relation->columns[1]) == 0))
            return fail_in(s, "\"%s\" must be a list of two different column names", "columns");
    }
    return KITH_OK;
}

static kith_status read_relation(const section *s, const kith_schema *schema,
                                 kith_relation_schema *relation)
{
    KITH_TRY(check_keys(s, "file, from, to, columns, weight, time, undirected, header, where"));
    KITH_TRY(read_end(s, schema, "from", &relation->from));
    KITH_TRY(read_end(s, schema, "to", &relation->to));
    KITH_TRY(read_columns(s, relation));
    KITH_TRY(read_name(s, "weight", &relation->weight));
    KITH_TRY(read_name(s, "time", &relation->time));
    const json_t *undirected = value_of(s, "undirected");
    if (undirected && !json_is_boolean(undirected))
        return fail_in(s, "\"%s\" must be true or false", "undirected");
    /* Between two types the ways cannot be one matrix, and both are there anyway. */
    relation->undirected = json_is_true(undirected) && relation->from == relation->to;
    if (!value_of(s, "file")) return fail_in(s, "\"%s\" is missing", "file");
    return read_table(s, &relation->files);
}

/* ---- The file ---- */

static kith_status enter(const section *top, const char *map, void *at, section *entry)
{
    char *where;
    KITH_TRY(
        kith_format(top->arena, &where, "%s, %s.%s", top->where, map, json_object_iter_key(at)));
    *entry = (section){top->arena, top->folder, where, json_object_iter_value(at)};
    return KITH_OK;
}

static kith_status read_types(const section *top, kith_schema *schema)
{
    json_t *nodes;
    KITH_TRY(read_map(top, "nodes", KITH_MOST_TABLES, &nodes));
    if (json_object_size(nodes) == 0) return fail_in(top, "\"%s\" must name a node type", "nodes");
    KITH_TRY(KITH_ALLOC(top->arena, &schema->types, (int64_t)json_object_size(nodes)));
    for (void *at = json_object_iter(nodes); at; at = json_object_iter_next(nodes, at)) {
        section entry;
        kith_type_schema *type = &schema->types[schema->type_count];
        type->name = json_object_iter_key(at);
        KITH_TRY(enter(top, "nodes", at, &entry));
        KITH_TRY(read_type(&entry, type));
        if (type->label && schema->labelled_type >= 0)
            return fail_in(&entry, "only one node type can have labels, and \"%s\" has them",
                           schema->types[schema->labelled_type].name);
        if (type->label) schema->labelled_type = schema->type_count;
        schema->type_count++;
    }
    return KITH_OK;
}

static kith_status read_relations(const section *top, kith_schema *schema)
{
    json_t *edges;
    KITH_TRY(read_map(top, "edges", KITH_MOST_TABLES, &edges));
    KITH_TRY(KITH_ALLOC(top->arena, &schema->relations, (int64_t)json_object_size(edges)));
    for (void *at = json_object_iter(edges); at; at = json_object_iter_next(edges, at)) {
        section entry;
        kith_relation_schema *relation = &schema->relations[schema->relation_count++];
        relation->name = json_object_iter_key(at);
        KITH_TRY(enter(top, "edges", at, &entry));
        KITH_TRY(read_relation(&entry, schema, relation));
    }
    return KITH_OK;
}

kith_status kith_schema_read(kith_arena *arena, const char *source, kith_schema *schema)
{
    char *path, *folder;
    KITH_TRY(kith_format(arena, &path, "%s%s", source,
                         kith_path_is_folder(source) ? "/graph.json" : ""));
    KITH_TRY(kith_format(arena, &folder, "%s", path));
    *schema = (kith_schema){.path = path, .labelled_type = -1};
    section top = {.arena = arena, .folder = dirname(folder), .where = path};
    KITH_TRY(kith_json_read(arena, path, &top.object));
    KITH_TRY(check_keys(&top, "nodes, edges"));
    KITH_TRY(read_types(&top, schema));
    return read_relations(&top, schema);
}
