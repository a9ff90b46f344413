#include "import/columns.h"

#include "base/job.h"
#include "graph/reference.h"
#include "import/bounds.h"
#include "import/names.h"
#include "table/files.h"
#include "table/npz.h"

kith_field_kind kith_column_field(kith_column_kind kind)
{
    switch (kind) {
    case KITH_COLUMN_NUMBER: return KITH_FIELD_NUMBER;
    case KITH_COLUMN_TAGS: return KITH_FIELD_LIST;
    case KITH_COLUMN_DENSE: return KITH_FIELD_VECTOR;
    default: return KITH_FIELD_TEXT;
    }
}

static kith_status append_numbers(kith_arena *arena, kith_column_builder *builder,
                                  const double *numbers, int64_t count)
{
    KITH_TRY(KITH_RESERVE(arena, &builder->numbers, &builder->capacity, builder->rows + count));
    for (int64_t row = 0; row < count; row++) builder->numbers[builder->rows + row] = numbers[row];
    builder->column->numbers = builder->numbers;
    return KITH_OK;
}

static kith_status append_tags(kith_arena *arena, kith_string_list *strings, kith_text cell)
{
    static const char separator = KITH_TAG_SEPARATOR;
    kith_text tag;
    KITH_TRY(kith_strings_add(arena, strings, kith_text_of("")));
    for (bool first = true; kith_next_item(&cell, KITH_ITEM_SEPARATOR, &tag); first = false) {
        if (!first) KITH_TRY(kith_strings_extend(arena, strings, (kith_text){&separator, 1}));
        KITH_TRY(kith_strings_extend(arena, strings, tag));
    }
    return KITH_OK;
}

static kith_status append_strings(kith_arena *arena, kith_column_builder *builder,
                                  const kith_strings *cells)
{
    const kith_column_kind kind = builder->column->kind;
    for (int64_t row = 0; row < cells->count; row++) {
        const kith_text cell = kith_text_trim(kith_string_at(cells, row));
        KITH_TRY(kind == KITH_COLUMN_TAGS ? append_tags(arena, &builder->strings, cell)
                                          : kith_strings_add(arena, &builder->strings, cell));
    }
    builder->column->strings = kith_strings_of(&builder->strings);
    return KITH_OK;
}

/* The first vector sets the width. */
static kith_status check_widths(kith_column *column, const kith_block *block,
                                const kith_cells *cells)
{
    for (int64_t row = 0; row < block->rows; row++) {
        const int64_t width = kith_csr_degree(&cells->vector, row);
        if (width > KITH_MOST_DENSE_WIDTH)
            return kith_fail_at(block, row, "the vector in column '%s' has more than %d items",
                                cells->name, KITH_MOST_DENSE_WIDTH);
        if (column->width == 0) column->width = width;
        if (width != 0 && width != column->width)
            return kith_fail_at(
                block, row, "the vector in column '%s' has %lld items, but earlier ones have %lld",
                cells->name, (long long)width, (long long)column->width);
    }
    return KITH_OK;
}

static kith_status append_vectors(kith_arena *arena, kith_column_builder *builder,
                                  const kith_block *block, const kith_cells *cells)
{
    kith_column *column = builder->column;
    static const char zeros[1 << 12];
    const kith_csr *vectors = &cells->vector;
    kith_spool *dense = &builder->dense;
    if (!dense->arena) *dense = kith_spool_new(arena, kith_spill_limit() / 4);
    KITH_TRY(check_widths(column, block, cells));
    const int64_t row_bytes = column->width * (int64_t)sizeof(float);
    /* Each step adds the empty cells so far, and then a run of full ones. */
    for (int64_t row = 0, end; row < block->rows; row = end) {
        while (row < block->rows && !kith_csr_degree(vectors, row)) row++;
        for (int64_t gap; (gap = (builder->rows + row) * row_bytes - dense->size);)
            KITH_TRY(kith_spool_append(dense, zeros, kith_min(gap, sizeof zeros)));
        for (end = row; end < block->rows && kith_csr_degree(vectors, end);) end++;
        KITH_TRY(kith_spool_append(dense, vectors->value + vectors->offset[row],
                                   (end - row) * row_bytes));
    }
    return KITH_OK;
}

kith_status kith_column_append(kith_arena *arena, kith_column_builder *builder,
                               const kith_block *block, const kith_cells *cells)
{
    if (builder->column->kind == KITH_COLUMN_NUMBER)
        KITH_TRY(append_numbers(arena, builder, cells->number, block->rows));
    else if (builder->column->kind == KITH_COLUMN_DENSE)
        KITH_TRY(append_vectors(arena, builder, block, cells));
    else
        KITH_TRY(append_strings(arena, builder, &cells->text));
    builder->rows += block->rows;
    return KITH_OK;
}

kith_status kith_column_finish(kith_column_builder *builder)
{
    if (!builder->dense.arena) return KITH_OK;
    return kith_spool_finish(&builder->dense, (void *)&builder->column->dense);
}

static kith_status check_shape(const char *path, const kith_node_type *type, int64_t rows,
                               int64_t width, int most_width)
{
    if (rows != type->count)
        return kith_fail(KITH_EDATA,
                         "%s has %lld rows, but the table of '%s' has %lld: a matrix needs one row "
                         "for each, in the same order",
                         path, (long long)rows, type->name, (long long)type->count);
    if (width > most_width)
        return kith_fail(KITH_EDATA, "%s has %lld columns, and the limit is %d", path,
                         (long long)width, most_width);
    return KITH_OK;
}

kith_status kith_column_of_array(kith_arena *arena, const kith_npy *array,
                                 const kith_node_type *type, const char *graph, kith_column *column)
{
    kith_dense matrix;
    kith_reference *file;
    KITH_TRY(check_shape(array->source, type, array->rows, array->cols, KITH_MOST_DENSE_WIDTH));
    KITH_TRY(KITH_ALLOC(arena, &file, 1));
    /* The time is taken first, so that a change during the reading shows. */
    if (graph) KITH_TRY(kith_reference_make(arena, array->source, graph, file));
    KITH_TRY(kith_npy_matrix(arena, array, &matrix));
    *column =
        (kith_column){"matrix", KITH_COLUMN_DENSE, .width = matrix.cols, matrix.dtype, matrix.data};
    file->offset = array->header_bytes;
    file->digest = matrix.digest;
    if (graph && matrix.data == array->data)
        column->in_place = file;
    else if (graph)
        kith_note("%s is copied into the graph, since it is not float16 or float32 in C order",
                  array->source);
    return KITH_OK;
}

kith_status kith_column_read_matrix(kith_arena *arena, const char *path, const kith_node_type *type,
                                    kith_column *column)
{
    if (kith_path_ends_with(path, ".npz")) {
        kith_csr matrix;
        KITH_TRY(kith_npz_read(arena, path, &matrix));
        *column = (kith_column){
            .name = "matrix", .kind = KITH_COLUMN_SPARSE, .width = matrix.cols, .sparse = matrix};
        return check_shape(path, type, matrix.rows, matrix.cols, KITH_MOST_SPARSE_WIDTH);
    }
    kith_npy array;
    KITH_TRY(kith_npy_open(arena, path, &array));
    KITH_TRY(kith_column_of_array(arena, &array, type, NULL, column));
    if (column->dense != array.data) kith_release(arena, array.data - array.header_bytes);
    return KITH_OK;
}
