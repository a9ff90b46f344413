#include "runtime/cells.h"

#include "base/strings.h"

kith_input kith_input_of(const kith_column *column)
{
    if (column->kind >= KITH_COLUMN_DENSE)
        return (kith_input){column->name, KITH_INPUT_VECTOR, column->width};
    return (kith_input){
        column->name, column->kind == KITH_COLUMN_NUMBER ? KITH_INPUT_NUMBER : KITH_INPUT_TEXT, 1};
}

static kith_status open_column(kith_arena *arena, const kith_model *model, json_t *entry,
                               kith_row_reader *reader, int c)
{
    kith_column *column = &reader->type.columns[c];
    const char *kind;
    json_int_t width;
    if (json_unpack(entry, "{ss ss sI}", "name", &column->name, "kind", &kind, "width", &width) !=
            0 ||
        width < 0 || width > INT32_MAX)
        return kith_archive_damaged(&model->archive, "its schema cannot be read");
    while (column->kind < KITH_COLUMN_SPARSE &&
           strcmp(kith_column_kind_name(column->kind), kind) != 0)
        column->kind++;
    column->width = width;
    column->strings = (kith_strings){1, .offset = reader->offsets[c]};
    column->sparse = (kith_csr){1, width, .offset = reader->offsets[c]};
    if (column->kind == KITH_COLUMN_TAGS)
        return KITH_ALLOC(arena, &reader->tags[c], KITH_LONGEST_CELL + 1);
    if (column->kind != KITH_COLUMN_SPARSE) return KITH_OK;
    KITH_TRY(KITH_ALLOC(arena, &column->sparse.index, width + 1));
    return KITH_ALLOC(arena, &column->sparse.value, width + 1);
}

kith_status kith_row_reader_open(kith_arena *arena, kith_device *device, const kith_model *model,
                                 int64_t block_rows, kith_row_reader *out)
{
    const json_t *types = json_object_get(json_object_get(model->archive.about, "schema"), "nodes");
    const json_t *columns = json_object_get(json_array_get(types, 0), "columns");
    const int count = (int)json_array_size(columns);
    *out = (kith_row_reader){.type = {.count = 1, .column_count = count}};
    KITH_TRY(KITH_ALLOC(arena, &out->type.columns, count));
    KITH_TRY(KITH_ALLOC(arena, &out->offsets, count));
    KITH_TRY(KITH_ALLOC(arena, &out->tags, count));
    for (int c = 0; c < count; c++)
        KITH_TRY(open_column(arena, model, json_array_get(columns, (size_t)c), out, c));
    KITH_TRY(kith_encoder_load(arena, device, &model->archive, &out->type, 0, &out->encoder));

    /* A cell's tokens are merged as it is read, so only one cell's repeats need room. */
    const int64_t width = out->encoder.dense_width + out->encoder.sparse_width;
    kith_sparse_store store = {.a.cols = width};
    KITH_TRY(
        kith_sparse_reserve(arena, &store, block_rows, block_rows * width + KITH_LONGEST_CELL));
    out->rows = store.a;
    return KITH_OK;
}

static kith_status set_text(kith_row_reader *reader, int c, kith_string given, int64_t row)
{
    kith_column *column = &reader->type.columns[c];
    if (given.length > KITH_LONGEST_CELL)
        return kith_fail(KITH_EDATA, "'%s' has over %d bytes in row %lld", column->name,
                         KITH_LONGEST_CELL, (long long)row);
    kith_text cell =
                  kith_text_trim((kith_text){given.length ? given.bytes : "", (int)given.length}),
              tag;
    if (column->kind == KITH_COLUMN_TAGS) {
        char *end = reader->tags[c];
        while (kith_next_item(&cell, ';', &tag)) {
            if (end != reader->tags[c]) *end++ = KITH_TAG_SEPARATOR;
            end = mempcpy(end, tag.bytes, (size_t)tag.length);
        }
        cell = (kith_text){reader->tags[c], (int)(end - reader->tags[c])};
    }
    column->strings.bytes = cell.bytes;
    reader->offsets[c][1] = (uint64_t)cell.length;
    return KITH_OK;
}

static kith_status not_finite(const kith_column *column, int64_t row)
{
    return kith_fail(KITH_EDATA, "'%s' is not finite in row %lld", column->name, (long long)row);
}

static kith_status set_vector(kith_row_reader *reader, int c, const float *values, int64_t row)
{
    kith_column *column = &reader->type.columns[c];
    uint32_t *index = (uint32_t *)column->sparse.index, broken = 0;
    float *value = (float *)column->sparse.value;
    uint64_t count = 0;
    for (int64_t j = 0; j < column->width; j++)
        broken |= (~kith_bits_of(values[j]) & 0x7f800000) == 0;
    for (uint32_t j = 0; index && j < column->width; j++) {
        index[count] = j;
        value[count] = values[j];
        count += values[j] != 0;
    }
    reader->offsets[c][1] = count;
    column->dense = values;
    return broken ? not_finite(column, row) : KITH_OK;
}

static kith_status set_cell(kith_row_reader *reader, int c, const void *values, int64_t row)
{
    kith_column *column = &reader->type.columns[c];
    const kith_input input = kith_input_of(column);
    if (!values) return kith_fail(KITH_EUSAGE, "'%s' has no values", column->name);
    if (input.type == KITH_INPUT_TEXT)
        return set_text(reader, c, ((const kith_string *)values)[row], row);
    if (input.type == KITH_INPUT_VECTOR)
        return set_vector(reader, c, (const float *)values + row * input.width, row);
    column->numbers = (const double *)values + row;
    return isinf(*column->numbers) ? not_finite(column, row) : KITH_OK;
}

kith_status kith_row_reader_read(kith_row_reader *reader, const void *const *columns, int64_t first,
                                 int64_t count)
{
    kith_sparse *rows = &reader->rows;
    rows->rows = count;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t begin = rows->begin[i];
        for (int c = 0; c < reader->type.column_count; c++)
            KITH_TRY(set_cell(reader, c, columns[c], first + i));
        rows->end[i] = begin + (uint64_t)kith_encode_row(&reader->encoder, 0, rows->index + begin,
                                                         rows->value + begin);
    }
    return KITH_OK;
}
