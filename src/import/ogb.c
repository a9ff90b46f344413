/* What an OGB folder holds. */
#include "import/ogb.h"

#include "base/file.h"
#include "base/job.h"
#include "import/bounds.h"
#include "table/header.h"
#include "table/npz.h"

#include <dirent.h>
#include <stdlib.h>

kith_status kith_ogb_file(kith_arena *arena, const char *folder, const char *name,
                          kith_files *files)
{
    *files = (kith_files){.header = KITH_HEADER_NONE};
    for (int unpacked = 0; unpacked < 2 && files->count == 0; unpacked++) {
        char *path;
        KITH_TRY(kith_format(arena, &path, "%s/%s.csv%s", folder, name, unpacked ? "" : ".gz"));
        if (kith_path_exists(path)) KITH_TRY(kith_files_add(arena, files, ".", path));
    }
    return KITH_OK;
}

bool kith_path_is_ogb(const char *path)
{
    KITH_SCRATCH(scratch);
    char *raw, *described;
    return kith_format(&scratch, &raw, "%s/raw", path) == KITH_OK &&
           kith_format(&scratch, &described, "%s/graph.json", path) == KITH_OK &&
           kith_path_is_folder(raw) && !kith_path_exists(described);
}

static kith_status require_file(kith_arena *arena, const char *folder, const char *name,
                                kith_files *files)
{
    KITH_TRY(kith_ogb_file(arena, folder, name, files));
    return files->count ? KITH_OK
                        : kith_fail(KITH_EDATA,
                                    "%s has no graph.json, and as an OGB folder it lacks %s.csv.gz",
                                    folder, name);
}

static kith_status read_small(kith_arena *arena, kith_database *database, const char *folder,
                              const char *name, int64_t least_rows, int64_t least_cols,
                              kith_answer *out)
{
    kith_files files;
    kith_header header;
    kith_sql *sql;
    KITH_TRY(require_file(arena, folder, name, &files));
    KITH_TRY(kith_header_read(arena, database, &files, 0, &(kith_consumer){0}, &header));
    KITH_TRY(kith_sql_begin(arena, &sql));
    kith_sql_add(sql, "FROM");
    kith_header_add_sample(&header, KITH_MOST_TABLES, sql);
    KITH_TRY(kith_database_ask(arena, database, sql, header.path, out));
    if (out->rows >= least_rows && out->cols >= least_cols) return KITH_OK;
    return kith_fail(KITH_EDATA, "%s has too few rows or columns", header.path);
}

static kith_status set_count(const kith_schema *schema, double count, kith_type_schema *type)
{
    if (!(count >= 1 && count <= KITH_MOST_NODES))
        return kith_fail(KITH_EDATA, "%s does not give a number of '%s' nodes from 1 to %lld",
                         schema->path, type->name, (long long)KITH_MOST_NODES);
    type->numbered = (int64_t)count;
    return KITH_OK;
}

static kith_status describe_plain(kith_arena *arena, kith_database *database, kith_schema *schema)
{
    kith_answer counts;
    kith_npy array;
    schema->type_count = schema->relation_count = 1;
    KITH_TRY(KITH_ALLOC(arena, &schema->types, 1));
    KITH_TRY(KITH_ALLOC(arena, &schema->relations, 1));
    schema->types->name = "node";
    schema->relations->name = "edge";
    if (schema->ogb->arrays) {
        KITH_TRY(kith_npz_array(arena, schema->ogb->arrays, "num_nodes_list.npy", &array));
        return set_count(schema, array.rows * array.cols == 1 ? kith_npy_number(&array, 0) : 0,
                         schema->types);
    }
    KITH_TRY(read_small(arena, database, schema->path, "raw/num-node-list", 1, 1, &counts));
    if (counts.rows > 1)
        return kith_fail(KITH_EDATA, "%s holds several graphs, and kith labels the nodes of one",
                         schema->path);
    KITH_TRY(set_count(schema, strtod(kith_answer_at(&counts, 0, 0), NULL), schema->types));
    return require_file(arena, schema->path, "raw/edge", &schema->relations->files);
}

static kith_status find_type(const kith_schema *schema, const char *name, int *type)
{
    for (*type = 0; *type < schema->type_count; ++*type)
        if (strcmp(schema->types[*type].name, name) == 0) return KITH_OK;
    return kith_fail(KITH_EDATA, "%s has a relation with '%s', which num-node-dict does not list",
                     schema->path, name);
}

/* A relation has the middle of its triplet as its name, unless others share that. */
static kith_status describe_relation(kith_arena *arena, const kith_answer *triplets, int r,
                                     kith_schema *schema)
{
    kith_relation_schema *relation = &schema->relations[r];
    const char *from = kith_answer_at(triplets, r, 0), *verb = kith_answer_at(triplets, r, 1),
               *to = kith_answer_at(triplets, r, 2);
    char *triplet, *file;
    KITH_TRY(find_type(schema, from, &relation->from));
    KITH_TRY(find_type(schema, to, &relation->to));
    KITH_TRY(kith_format(arena, &triplet, "%s___%s___%s", from, verb, to));
    KITH_TRY(kith_format(arena, &file, "raw/relations/%s/edge", triplet));
    relation->name = verb;
    for (int other = 0; other < triplets->rows; other++)
        if (other != r && strcmp(kith_answer_at(triplets, other, 1), verb) == 0)
            relation->name = triplet;
    return require_file(arena, schema->path, file, &relation->files);
}

static kith_status describe_typed(kith_arena *arena, kith_database *database, kith_schema *schema)
{
    kith_answer counts, triplets;
    KITH_TRY(read_small(arena, database, schema->path, "raw/num-node-dict", 2, 1, &counts));
    KITH_TRY(read_small(arena, database, schema->path, "raw/triplet-type-list", 1, 3, &triplets));
    KITH_TRY(KITH_ALLOC(arena, &schema->types, schema->type_count = (int)counts.cols));
    KITH_TRY(KITH_ALLOC(arena, &schema->relations, schema->relation_count = (int)triplets.rows));
    for (int t = 0; t < schema->type_count; t++) {
        schema->types[t].name = kith_answer_at(&counts, 0, t);
        KITH_TRY(set_count(schema, strtod(kith_answer_at(&counts, 1, t), NULL), &schema->types[t]));
    }
    for (int r = 0; r < schema->relation_count; r++)
        KITH_TRY(describe_relation(arena, &triplets, r, schema));
    return KITH_OK;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static kith_status choose_split(kith_arena *arena, const char *folder, const char *name,
                                kith_ogb *ogb)
{
    char *splits;
    struct dirent **entries = NULL;
    KITH_TRY(kith_format(arena, &splits, "%s/split", folder));
    const int count = name ? 0 : scandir(splits, &entries, is_visible, alphasort);
    kith_status status = KITH_OK;
    if (name || count > 0)
        status = kith_format(arena, (char **)&ogb->split, "%s/%s", splits,
                             name ? name : entries[0]->d_name);
    if (count > 1) kith_note("took the split '%s'; --split names another", entries[0]->d_name);
    for (int i = 0; i < count; i++) free(entries[i]);
    free((void *)entries);
    KITH_TRY(status);
    return !ogb->split || kith_path_is_folder(ogb->split)
               ? KITH_OK
               : kith_fail(KITH_EDATA, "there is no folder %s", ogb->split);
}

kith_status kith_ogb_schema(kith_arena *arena, kith_database *database, const char *folder,
                            const char *split, kith_schema *schema)
{
    kith_ogb *ogb;
    kith_files types;
    char *arrays;
    KITH_TRY(KITH_ALLOC(arena, &ogb, 1));
    *schema = (kith_schema){folder, ogb, .labelled_type = -1};
    KITH_TRY(kith_ogb_file(arena, folder, "raw/num-node-dict", &types));
    KITH_TRY(kith_format(arena, &arrays, "%s/raw/data.npz", folder));
    ogb->typed = types.count > 0;
    ogb->arrays = !ogb->typed && kith_path_exists(arrays) ? arrays : NULL;
    KITH_TRY(choose_split(arena, folder, split, ogb));
    return (ogb->typed ? describe_typed : describe_plain)(arena, database, schema);
}
