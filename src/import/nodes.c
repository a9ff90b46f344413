#include "import/importer.h"

#include "base/job.h"
#include "import/columns.h"
#include "import/labels.h"
#include "import/names.h"
#include "import/split.h"

/* Fields come in this order, less those that the type lacks, and then its features. */
typedef enum { ID, LABEL, SPLIT, TIME, LABEL_TIME, FEATURES } role;

typedef struct {
    kith_importer *importer;
    kith_arena *scratch;
    const kith_type_schema *schema;
    kith_dictionary *ids;
    const char *stage;
    int field_of[FEATURES + 1]; /* -1 for a role that is absent */
    uint32_t *codes;
    uint8_t *split;
    int64_t code_capacity, split_capacity;
    kith_time_column *time, *label_time;
    kith_label_builder labels;
    kith_column_builder *columns;
} node_reader;

static kith_status take_ids(node_reader *reader, const kith_block *block, const kith_cells *cells)
{
    const int64_t first = reader->ids->names.count;
    KITH_TRY(kith_names_check(block, cells, true));
    KITH_TRY(KITH_RESERVE(reader->scratch, &reader->codes, &reader->code_capacity, block->rows));
    KITH_TRY(kith_dictionary_add(reader->ids, &cells->text, reader->codes));
    for (int64_t row = 0; row < block->rows; row++)
        if (reader->codes[row] != first + row)
            return kith_fail_at(block, row, "the id '%.*s' is repeated: an earlier %s has it",
                                KITH_SHOW(kith_string_at(&cells->text, row)), reader->schema->name);
    return KITH_OK;
}

static kith_status take_split(node_reader *reader, const kith_block *block, const kith_cells *cells)
{
    const int64_t count = reader->ids->names.count;
    KITH_TRY(KITH_RESERVE(reader->importer->arena, &reader->split, &reader->split_capacity, count));
    return kith_split_parse(block, cells, reader->split + count - block->rows);
}

static kith_status take_nodes(void *state, const kith_block *block)
{
    node_reader *reader = state;
    kith_importer *importer = reader->importer;
    const int *field = reader->field_of;
    const kith_cells *cells = block->cells;
    KITH_TRY(take_ids(reader, block, &cells[field[ID]]));
    if (field[LABEL] >= 0)
        KITH_TRY(kith_labels_append(&reader->labels, block, &cells[field[LABEL]]));
    if (field[SPLIT] >= 0) KITH_TRY(take_split(reader, block, &cells[field[SPLIT]]));
    if (reader->time)
        KITH_TRY(kith_times_append(&importer->times, reader->time, block, &cells[field[TIME]]));
    if (reader->label_time)
        KITH_TRY(kith_times_append(&importer->times, reader->label_time, block,
                                   &cells[field[LABEL_TIME]]));
    for (int c = 0; c < reader->schema->feature_count; c++)
        KITH_TRY(kith_column_append(importer->arena, &reader->columns[c], block,
                                    &cells[field[FEATURES] + c]));
    return kith_progress(reader->stage, reader->ids->names.count, 0);
}

static kith_status plan_fields(node_reader *reader, kith_consumer *consumer)
{
    const kith_type_schema *schema = reader->schema;
    const kith_field roles[FEATURES] = {
        [ID] = {schema->id, KITH_FIELD_TEXT},
        [LABEL] = {schema->label, schema->multi ? KITH_FIELD_LIST : KITH_FIELD_TEXT},
        [SPLIT] = {schema->split, KITH_FIELD_TEXT},
        [TIME] = {schema->time, KITH_FIELD_TIME},
        [LABEL_TIME] = {schema->label_time, KITH_FIELD_TIME},
    };
    kith_field *fields;
    int count = 0;
    KITH_TRY(KITH_ALLOC(reader->scratch, &fields, FEATURES + schema->feature_count));
    for (role r = 0; r < FEATURES; r++) {
        reader->field_of[r] = roles[r].name ? count : -1;
        if (roles[r].name) fields[count++] = roles[r];
    }
    reader->field_of[FEATURES] = count;
    for (int c = 0; c < schema->feature_count; c++)
        fields[count++] =
            (kith_field){schema->features[c].column, kith_column_field(schema->features[c].kind)};
    *consumer = (kith_consumer){fields, count, take_nodes, .state = reader};
    return KITH_OK;
}

static kith_status begin_columns(node_reader *reader, kith_node_type *type)
{
    const kith_type_schema *schema = reader->schema;
    kith_importer *importer = reader->importer;
    type->column_count = schema->feature_count + (schema->matrix != NULL);
    KITH_TRY(KITH_ALLOC(importer->arena, &type->columns, type->column_count));
    KITH_TRY(KITH_ALLOC(reader->scratch, &reader->columns, schema->feature_count));
    for (int c = 0; c < schema->feature_count; c++) {
        type->columns[c] = (kith_column){.name = schema->features[c].column,
                                         .kind = schema->features[c].kind,
                                         .strings = kith_strings_of(&reader->columns[c].strings)};
        reader->columns[c].column = &type->columns[c];
    }
    if (schema->time) KITH_TRY(kith_times_column(&importer->times, &reader->time));
    if (schema->label_time) KITH_TRY(kith_times_column(&importer->times, &reader->label_time));
    return KITH_OK;
}

static kith_status finish_columns(node_reader *reader, kith_node_type *type)
{
    const kith_type_schema *schema = reader->schema;
    kith_arena *arena = reader->importer->arena;
    kith_labels *labels = &reader->importer->graph.labels;
    type->count = reader->ids->names.count;
    type->split = reader->split;
    const kith_strings ids = kith_strings_of(&reader->ids->names);
    const kith_text last = ids.count ? kith_string_at(&ids, ids.count - 1) : kith_text_of("");
    if (last.length == (int)strlen("total") &&
        strncasecmp(last.bytes, "total", (size_t)last.length) == 0)
        kith_warn("the last %s has the id '%.*s': if that row is a sum, remove it", schema->name,
                  KITH_SHOW(last));
    for (int c = 0; c < schema->feature_count; c++)
        KITH_TRY(kith_column_finish(&reader->columns[c]));
    if (reader->time) type->time = reader->time->values;
    if (reader->label_time) labels->time = reader->label_time->values;
    if (schema->label) KITH_TRY(kith_labels_finish(arena, &reader->labels, labels));
    if (!schema->matrix) return KITH_OK;
    return kith_column_read_matrix(arena, schema->matrix, type,
                                   &type->columns[schema->feature_count]);
}

kith_status kith_import_nodes(kith_importer *importer, int type)
{
    KITH_SCRATCH(scratch);
    const kith_type_schema *schema = &importer->schema->types[type];
    char *stage;
    KITH_TRY(kith_format(&scratch, &stage, "reading %s", schema->name));
    node_reader reader = {.importer = importer,
                          .scratch = &scratch,
                          .schema = schema,
                          .ids = &importer->ids[type],
                          .stage = stage,
                          .labels = kith_labels_begin(&scratch, schema->multi)};
    kith_consumer consumer;
    KITH_TRY(plan_fields(&reader, &consumer));
    KITH_TRY(begin_columns(&reader, &importer->graph.types[type]));
    KITH_TRY(kith_table_read(importer->database, &schema->files, &consumer));
    return finish_columns(&reader, &importer->graph.types[type]);
}
