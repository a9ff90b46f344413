#include "runtime/cells.h"

#include "base/strings.h"

static kith_status unreadable(const kith_model *model)
{
    return kith_archive_damaged(&model->archive, "its schema cannot be read");
}

static kith_input input_of(const kith_column *column)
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
        return unreadable(model);
    while (column->kind < KITH_COLUMN_SPARSE &&
           strcmp(kith_column_kind_name(column->kind), kind) != 0)
        column->kind++;
    column->width = width;
    reader->inputs[c] = input_of(column);
    column->strings = (kith_strings){1, .offset = reader->offsets[c]};
    column->sparse = (kith_csr){1, width, .offset = reader->offsets[c]};
    if (column->kind == KITH_COLUMN_TAGS)
        return KITH_ALLOC(arena, &reader->tags[c], KITH_LONGEST_CELL + 1);
    if (column->kind != KITH_COLUMN_SPARSE) return KITH_OK;
    KITH_TRY(KITH_ALLOC(arena, &column->sparse.index, width + 1));
    return KITH_ALLOC(arena, &column->sparse.value, width + 1);
}

static kith_status open_relation(const kith_model *model, json_t *entry, const char *labelled,
                                 kith_row_reader *reader)
{
    const char *name, *from, *to;
    if (json_unpack(entry, "{ss ss ss}", "name", &name, "from", &from, "to", &to) != 0)
        return unreadable(model);
    const bool leaves = strcmp(from, labelled) == 0;
    if (!leaves && strcmp(to, labelled) != 0) return KITH_OK;
    reader->neighbour_types[reader->input_count] = leaves ? to : from;
    reader->inputs[reader->input_count++] = (kith_input){name, KITH_INPUT_IDS, 1};
    return KITH_OK;
}

static kith_status open_inputs(kith_arena *arena, kith_device *device, const kith_model *model,
                               kith_row_reader *out)
{
    json_t *types, *relations, *columns = NULL;
    const char *labelled, *name = "";
    int type = -1;
    if (json_unpack(json_object_get(model->archive.about, "schema"), "{ss so so}", "labelled",
                    &labelled, "nodes", &types, "edges", &relations) != 0)
        return unreadable(model);
    do {
        if (json_unpack(json_array_get(types, (size_t)++type), "{ss so}", "name", &name, "columns",
                        &columns) != 0)
            return unreadable(model);
    } while (strcmp(name, labelled) != 0);
    const int count = (int)json_array_size(columns),
              more = out->pool.summaries->keys ? (int)json_array_size(relations) : 0;
    out->type = (kith_node_type){.count = 1, .column_count = out->input_count = count};
    KITH_TRY(KITH_ALLOC(arena, &out->type.columns, count));
    KITH_TRY(KITH_ALLOC(arena, &out->offsets, count));
    KITH_TRY(KITH_ALLOC(arena, &out->tags, count));
    KITH_TRY(KITH_ALLOC(arena, &out->inputs, count + more));
    KITH_TRY(KITH_ALLOC(arena, &out->neighbour_types, count + more));
    for (int c = 0; c < count; c++)
        KITH_TRY(open_column(arena, model, json_array_get(columns, (size_t)c), out, c));
    for (int r = 0; r < more; r++)
        KITH_TRY(open_relation(model, json_array_get(relations, (size_t)r), labelled, out));
    return kith_encoder_load(arena, device, &model->archive, &out->type, type, &out->encoder);
}

kith_status kith_row_reader_open(kith_arena *arena, kith_device *device, const kith_model *model,
                                 const kith_summaries *summaries, int64_t block_rows,
                                 kith_row_reader *out)
{
    *out = (kith_row_reader){.pool.summaries = summaries};
    KITH_TRY(open_inputs(arena, device, model, out));
    const int64_t pooled =
        (out->input_count - out->type.column_count) * kith_pooled_width(summaries->rows.cols);
    KITH_TRY(KITH_ALLOC(arena, &out->pool.sums, summaries->rows.cols));
    KITH_TRY(kith_matrix_new(arena, device, block_rows, pooled + out->encoder.dense_width, KITH_F32,
                             &out->dense));

    /* A cell's tokens are merged as it is read, so only one cell's repeats need room. */
    kith_sparse_store store = {.a.cols = out->encoder.sparse_width};
    KITH_TRY(
        kith_sparse_reserve(arena, &store, block_rows,
                            block_rows * (store.a.cols + KITH_LONGEST_CELL / KITH_BLOCK_ROWS)));
    out->tokens = store.a;
    return KITH_OK;
}

static kith_status set_text(kith_row_reader *reader, int c, kith_string given, int64_t row)
{
    kith_column *column = &reader->type.columns[c];
    if (given.length > KITH_LONGEST_CELL)
        return kith_fail(KITH_EDATA, "'%s' has over %d bytes in row %lld", column->name,
                         KITH_LONGEST_CELL, (long long)row);
    kith_text cell = kith_text_trim(kith_text_from(given)), tag;
    if (column->kind == KITH_COLUMN_TAGS) {
        if (cell.length > 2 && *cell.bytes == '[' && strchr("\"'0123456789", cell.bytes[1]) &&
            cell.bytes[cell.length - 1] == ']')
            return kith_fail(KITH_EDATA, "'%s' is a list in row %lld: join tags by ';'",
                             column->name, (long long)row);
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
    const kith_input *input = &reader->inputs[c];
    if (input->type == KITH_INPUT_TEXT)
        return set_text(reader, c, ((const kith_string *)values)[row], row);
    if (input->type == KITH_INPUT_VECTOR)
        return set_vector(reader, c, (const float *)values + row * input->width, row);
    column->numbers = (const double *)values + row;
    return isinf(*column->numbers) ? not_finite(column, row) : KITH_OK;
}

static kith_text id_at(kith_id_list list, size_t i)
{
    return kith_text_trim(kith_text_from(list.ids[i]));
}

static void pool_ids(kith_pool *pool, const char *type, kith_id_list list, float *out)
{
    int64_t listed = 0;
    for (size_t i = 0; i < list.count; i++) listed += id_at(list, i).length > 0;
    kith_pool_begin(pool, listed);
    for (size_t i = 0; i < list.count; i++)
        if (id_at(list, i).length) kith_pool_add(pool, kith_node_key(type, id_at(list, i)));
    kith_pool_end(pool, out);
}

kith_status kith_row_reader_read(kith_row_reader *reader, const void *const *columns, int64_t first,
                                 int64_t count)
{
    kith_sparse *tokens = &reader->tokens;
    tokens->rows = reader->dense.rows = count;
    for (int c = 0; c < reader->input_count; c++)
        if (!columns[c])
            return kith_fail(KITH_EUSAGE, "'%s' has no values", reader->inputs[c].name);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t begin = tokens->begin[i];
        float *dense = kith_matrix_at(reader->dense, i, 0);
        int c = 0;
        for (; c < reader->type.column_count; c++)
            KITH_TRY(set_cell(reader, c, columns[c], first + i));
        for (; c < reader->input_count;
             c++, dense += kith_pooled_width(reader->pool.summaries->rows.cols))
            pool_ids(&reader->pool, reader->neighbour_types[c],
                     ((const kith_id_list *)columns[c])[first + i], dense);
        tokens->end[i] =
            begin + (uint64_t)kith_encode_row(&reader->encoder, 0, dense, tokens->index + begin,
                                              tokens->value + begin);
    }
    return KITH_OK;
}
