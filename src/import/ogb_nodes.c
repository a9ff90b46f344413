/* An OGB folder's nodes: a file for each of their columns, or arrays in the binary layout. */
#include "base/file.h"
#include "base/job.h"
#include "import/columns.h"
#include "import/labels.h"
#include "import/mag240m.h"
#include "import/ogb.h"
#include "table/decimal.h"
#include "table/npz.h"

#include <math.h>

enum { RUN = 1 << 15 }; /* nodes to work on at once */

typedef struct {
    kith_importer *importer;
    kith_arena *scratch;
    kith_node_type *type;
    kith_column_builder features;
    kith_time_column *years;
    kith_label_builder labels;
    uint8_t *split;
    kith_split filling;
    int64_t rows; /* of the current file */
} ogb_reader;

static kith_status add_number(kith_arena *arena, kith_string_list *list, bool continues,
                              long long number)
{
    char text[24] = {KITH_ITEM_SEPARATOR};
    const int length = (int)(kith_put_whole(text + continues, number) - text);
    return (continues ? kith_strings_extend : kith_strings_add)(arena, list,
                                                                (kith_text){text, length});
}

/* Only edges that come as text need the dictionary. Without it, the ids may be cold. */
static kith_status number_ids(kith_importer *importer, int t)
{
    kith_node_type *type = &importer->graph.types[t];
    const bool binary = kith_ogb_is_binary(importer->schema->ogb);
    kith_string_spool spool = kith_string_spool_new(importer->arena);
    for (int64_t first = 0; first < type->count; first += RUN) {
        KITH_SCRATCH(scratch);
        const int64_t count = kith_min(RUN, type->count - first);
        kith_string_list list = {0};
        uint32_t *codes;
        KITH_TRY(kith_strings_reserve(&scratch, &list, count, count * KITH_DECIMAL_BYTES));
        for (char *end = list.bytes; list.count < count;) {
            end = kith_put_whole(end, first + list.count);
            list.offset[++list.count] = (uint64_t)(end - list.bytes);
        }
        const kith_strings names = kith_strings_of(&list);
        KITH_TRY(KITH_ALLOC(&scratch, &codes, count));
        KITH_TRY(binary ? kith_string_spool_drain(&spool, &list)
                        : kith_dictionary_add(&importer->ids[t], &names, codes));
    }
    return binary ? kith_string_spool_finish(&spool, &type->ids) : KITH_OK;
}

static kith_status take_features(void *state, const kith_block *block)
{
    ogb_reader *r = state;
    KITH_TRY(kith_column_append(r->importer->arena, &r->features, block, block->cells));
    return kith_progress("reading features", r->rows += block->rows, r->type->count);
}

static kith_status take_years(void *state, const kith_block *block)
{
    ogb_reader *r = state;
    r->rows += block->rows;
    return kith_times_append(&r->importer->times, r->years, block, block->cells);
}

/* One column is a class. Several are a flag for each. NaN is no label. */
static kith_status take_labels(void *state, const kith_block *block)
{
    KITH_SCRATCH(scratch);
    ogb_reader *r = state;
    const kith_csr *values = &block->cells->vector;
    kith_string_list list = {0};
    for (int64_t row = 0; row < block->rows; row++) {
        const float *cell = values->value + values->offset[row];
        r->labels.multi = kith_csr_degree(values, row) > 1;
        KITH_TRY(kith_strings_add(&scratch, &list, kith_text_of("")));
        for (int64_t c = 0; r->labels.multi && c < kith_csr_degree(values, row); c++)
            if (cell[c] == 1) KITH_TRY(add_number(&scratch, &list, true, c));
        if (r->labels.multi || isnan(*cell) || *cell < 0) continue;
        if (*cell != floorf(*cell) || *cell > 1e7F)
            return kith_fail_at(block, row, "%g is not the number of a class", *cell);
        list.count--;
        KITH_TRY(add_number(&scratch, &list, false, (long long)*cell));
    }
    r->rows += block->rows;
    return kith_labels_append(&r->labels, block,
                              &(kith_cells){"label", .text = kith_strings_of(&list)});
}

static kith_status take_split(void *state, const kith_block *block)
{
    ogb_reader *r = state;
    for (int64_t row = 0; row < block->rows; row++) {
        const double node = block->cells->number[row];
        if (!(node >= 0 && node < (double)r->type->count) || node != floor(node))
            return kith_fail_at(block, row, "%.15g is not the number of a node", node);
        if (r->split[(int64_t)node])
            return kith_fail_at(block, row, "node %.0f is in a split already", node);
        r->split[(int64_t)node] = (uint8_t)r->filling;
    }
    return KITH_OK;
}

/* MAG240M hides a test paper's label as -1. */
static kith_status take_labels_and_split(void *state, const kith_block *block)
{
    ogb_reader *r = state;
    for (int64_t row = 0, paper = r->rows; row < block->rows; row++, paper++) {
        const double label = block->cells->number[row];
        if (isnan(label)) continue;
        r->split[paper] = label < 0 ? KITH_SPLIT_TEST : kith_mag240m_split(r->years->values[paper]);
    }
    return take_labels(r, block);
}

static kith_status check_rows(const ogb_reader *r, const char *path, int64_t rows)
{
    if (rows == r->type->count) return KITH_OK;
    return kith_fail(KITH_EDATA, "%s has %lld rows, for %lld nodes", path, (long long)rows,
                     (long long)r->type->count);
}

/* In a typed graph, each type has a folder within the group's. */
static kith_status find_column(ogb_reader *r, const char *group, const char *name,
                               kith_files *files)
{
    const kith_schema *schema = r->importer->schema;
    char *path;
    KITH_TRY(schema->ogb->typed
                 ? kith_format(r->scratch, &path, "raw/%s/%s/%s", group, r->type->name, name)
                 : kith_format(r->scratch, &path, "raw/%s", name));
    return kith_ogb_file(r->scratch, schema->path, path, files);
}

static kith_status read_column(ogb_reader *r, const kith_files *files, kith_field_kind kind,
                               kith_status (*take)(void *, const kith_block *))
{
    r->rows = 0;
    KITH_TRY(kith_table_read(r->importer->database, files,
                             &(kith_consumer){&(kith_field){.kind = kind}, 1, take, .state = r}));
    return take == take_split ? KITH_OK : check_rows(r, files->paths[0], r->rows);
}

static kith_status read_files(ogb_reader *r)
{
    kith_files files;
    KITH_TRY(find_column(r, "node-feat", "node-feat", &files));
    r->type->column_count = files.count > 0;
    if (files.count) KITH_TRY(read_column(r, &files, KITH_FIELD_VECTOR, take_features));
    KITH_TRY(kith_column_finish(&r->features));
    KITH_TRY(find_column(r, "node-feat", "node_year", &files));
    if (files.count) KITH_TRY(kith_times_column(&r->importer->times, &r->years));
    if (files.count) KITH_TRY(read_column(r, &files, KITH_FIELD_TIME, take_years));
    KITH_TRY(find_column(r, "node-label", "node-label", &files));
    return files.count ? read_column(r, &files, KITH_FIELD_LOOSE_VECTOR, take_labels) : KITH_OK;
}

static kith_status take_run(ogb_reader *r, const kith_npy *array, const char *name, int64_t first,
                            kith_status (*take)(void *, const kith_block *))
{
    KITH_SCRATCH(scratch);
    const int64_t rows = kith_min(RUN, array->rows - first);
    kith_npy part;
    double *numbers, *dates;
    float *values;
    uint64_t *offset;
    KITH_TRY(kith_npy_part(&scratch, array, (int64_t[]){first, 0}, (int64_t[]){rows, 1}, &part));
    KITH_TRY(KITH_ALLOC(&scratch, &numbers, rows));
    KITH_TRY(KITH_ALLOC(&scratch, &dates, rows));
    KITH_TRY(KITH_ALLOC(&scratch, &values, rows));
    KITH_TRY(KITH_ALLOC(&scratch, &offset, rows + 1));
    const kith_cells cells = {
        name, .number = numbers, dates, {rows, .offset = offset, .value = values}};
    const kith_block block = {array->source, first + 1, rows, .cells = &cells};
    for (int64_t i = 0; i < rows; i++) {
        values[i] = (float)(numbers[i] = kith_npy_number(&part, i));
        dates[i] = NAN;
        offset[i + 1] = (uint64_t)i + 1;
        if (isinf(numbers[i])) return kith_fail_at(&block, i, "the %s is infinite", name);
    }
    KITH_TRY(take(r, &block));
    return kith_progress("reading nodes", first + rows, array->rows);
}

/* Hands over a .npy file or, given a member's name, that array of a .npz file, if it has one. */
static kith_status read_array(ogb_reader *r, const char *file, const char *member,
                              kith_status (*take)(void *, const kith_block *))
{
    KITH_SCRATCH(scratch);
    const char *name = take == take_years ? "year" : "label";
    kith_npy array;
    char *path;
    KITH_TRY(kith_format(&scratch, &path, "%s/%s", r->importer->schema->path, file));
    if (member && !kith_path_exists(path)) return KITH_OK;
    KITH_TRY(member ? kith_npz_array(&scratch, path, member, &array)
                    : kith_npy_open(&scratch, path, &array));
    if (!array.data) return KITH_OK;
    KITH_TRY(check_rows(r, path, array.rows));
    if (array.cols != 1 || strchr("SU", array.kind))
        return kith_fail(KITH_EDATA, "the %ss in %s must be one column of numbers", name, path);
    if (take == take_years) {
        KITH_TRY(kith_times_column(&r->importer->times, &r->years));
        KITH_TRY(
            KITH_RESERVE(r->importer->arena, &r->years->values, &r->years->capacity, array.rows));
    }
    r->rows = 0;
    for (int64_t first = 0; first < array.rows; first += RUN)
        KITH_TRY(take_run(r, &array, name, first, take));
    return KITH_OK;
}

/* With the graph's path, they stay in their file. */
static kith_status take_matrix(ogb_reader *r, const kith_npy *array, const char *graph)
{
    KITH_TRY(check_rows(r, array->source, array->rows));
    r->type->column_count = 1;
    return kith_column_of_array(r->importer->arena, array, r->type, graph, r->type->columns);
}

static kith_status read_arrays(ogb_reader *r)
{
    kith_npy array;
    KITH_TRY(kith_npz_array(r->importer->arena, r->importer->schema->ogb->arrays, "node_feat.npy",
                            &array));
    if (array.data) KITH_TRY(take_matrix(r, &array, NULL));
    KITH_TRY(read_array(r, "raw/data.npz", "node_year.npy", take_years));
    return read_array(r, "raw/node-label.npz", "node_label.npy", take_labels);
}

static kith_status begin_split(ogb_reader *r)
{
    KITH_TRY(KITH_ALLOC(r->importer->arena, &r->split, r->type->count));
    r->type->split = r->split;
    return KITH_OK;
}

static kith_status read_mag240m_papers(ogb_reader *r, const char *features)
{
    kith_npy array;
    KITH_TRY(read_array(r, KITH_MAG240M_YEARS, NULL, take_years));
    KITH_TRY(begin_split(r));
    KITH_TRY(read_array(r, KITH_MAG240M_LABELS, NULL, take_labels_and_split));
    KITH_TRY(kith_npy_open(r->importer->arena, features, &array));
    return take_matrix(r, &array, r->importer->destination);
}

static kith_status read_split(ogb_reader *r)
{
    const kith_ogb *ogb = r->importer->schema->ogb;
    char *folder;
    KITH_TRY(
        kith_format(r->scratch, &folder, "%s/%s", ogb->split, ogb->typed ? r->type->name : "."));
    KITH_TRY(begin_split(r));
    for (r->filling = KITH_SPLIT_TRAIN; r->filling <= KITH_SPLIT_TEST; r->filling++) {
        kith_files files;
        KITH_TRY(kith_ogb_file(r->scratch, folder, kith_split_name(r->filling), &files));
        if (!files.count)
            return kith_fail(KITH_EDATA, "%s lacks %s.csv.gz", folder, kith_split_name(r->filling));
        KITH_TRY(read_column(r, &files, KITH_FIELD_NUMBER, take_split));
    }
    return KITH_OK;
}

kith_status kith_ogb_nodes(kith_importer *importer, int type)
{
    KITH_SCRATCH(scratch);
    const kith_ogb *ogb = importer->schema->ogb;
    const char *features = importer->schema->types[type].matrix;
    kith_labels *labels = &importer->graph.labels;
    ogb_reader r = {importer, &scratch, &importer->graph.types[type],
                    .labels = kith_labels_begin(&scratch, false)};
    r.type->count = importer->schema->types[type].numbered;
    KITH_TRY(KITH_ALLOC(importer->arena, &r.type->columns, 1));
    *(r.features.column = r.type->columns) = (kith_column){"matrix", .kind = KITH_COLUMN_DENSE};
    if (features) KITH_TRY(read_mag240m_papers(&r, features));
    if (!ogb->mag240m) KITH_TRY(ogb->arrays ? read_arrays(&r) : read_files(&r));
    KITH_TRY(number_ids(importer, type));
    if (r.years) r.type->time = r.years->values;
    if (r.labels.rows == 0) return KITH_OK;
    if (labels->type >= 0)
        return kith_fail(KITH_EDATA, "%s has labels on two node types, and kith takes one",
                         importer->schema->path);
    labels->type = type;
    KITH_TRY(kith_labels_finish(importer->arena, &r.labels, labels));
    return ogb->split ? read_split(&r) : KITH_OK;
}
