#include "table/export.h"

#include "base/spill.h"

#include <errno.h>
#include <stdlib.h>

enum { BATCH_BYTES = 2 << 20, STRING_BYTES = 32 };

typedef struct {
    const kith_table_column *columns;
    int column_count;
    int64_t rows, next_row, batch_rows, row_floats;
    struct ArrowSchema *fields, **field_list, item, *items;
} exporter;

/* One column of a batch. */
typedef struct {
    struct ArrowArray array, items, *children[1];
    const void *buffers[3];
    kith_strings strings; /* just the batch's */
} batch_column;

/* Whatever a schema, a child array or the stream points to has another owner. */
static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

static void release_child(struct ArrowArray *array)
{
    array->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    stream->release = NULL;
}

static void release_batch(struct ArrowArray *batch)
{
    const batch_column *columns = batch->private_data;
    for (int64_t c = 0; c < batch->n_children; c++)
        if (columns[c].strings.count) kith_forget_strings(&columns[c].strings, 0, batch->length);
    free(batch->private_data);
    batch->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    const exporter *e = stream->private_data;
    *schema = (struct ArrowSchema){.format = "+s",
                                   .name = "",
                                   .n_children = e->column_count,
                                   .children = e->field_list,
                                   .release = release_schema};
    return 0;
}

static int64_t floats_in(const kith_table_column *column)
{
    return kith_max(column->width, 1);
}

int64_t kith_row_bytes(const kith_table_column *columns, int column_count)
{
    int64_t bytes = 0;
    for (int c = 0; c < column_count; c++)
        bytes +=
            columns[c].strings ? STRING_BYTES : floats_in(&columns[c]) * (int64_t)sizeof(float);
    return bytes;
}

int64_t kith_batch_rows(const kith_table_column *columns, int column_count)
{
    const int64_t row_bytes = kith_max(kith_row_bytes(columns, column_count), 1);
    return kith_round_up(kith_ceil_div(BATCH_BYTES, row_bytes), KITH_BATCH_UNIT);
}

static void fill_column(const kith_table_column *column, int64_t first, int64_t rows, float *packed,
                        batch_column *out)
{
    out->array = (struct ArrowArray){.length = rows,
                                     .n_buffers = column->strings ? 3 : 2,
                                     .buffers = out->buffers,
                                     .release = release_child};
    out->buffers[0] = NULL;
    out->strings.count = 0;
    if (column->strings) {
        out->strings =
            (kith_strings){rows, column->strings->offset + first, column->strings->bytes};
        out->buffers[1] = out->strings.offset;
        out->buffers[2] = out->strings.bytes;
        return;
    }
    const int64_t width = floats_in(column);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t j = 0; j < width; j++)
            packed[row * width + j] = column->floats[(first + row) * column->stride + j];
    kith_forget(column->floats + first * column->stride,
                rows * column->stride * (int64_t)sizeof(float));
    out->buffers[1] = packed;
    if (!column->width) return;
    out->items = out->array;
    out->items.length *= width;
    out->children[0] = &out->items;
    out->array.children = out->children;
    out->array.n_buffers = out->array.n_children = 1;
}

/* The consumer may hold a batch, and release it, on any thread: hence malloc and not an arena. */
static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    static const void *no_nulls[1];
    exporter *e = stream->private_data;
    const int64_t rows = kith_min(e->batch_rows, e->rows - e->next_row);
    const size_t count = (size_t)e->column_count;
    *batch = (struct ArrowArray){0};
    if (rows == 0) return 0;

    batch_column *columns = malloc(count * (sizeof *columns + sizeof(struct ArrowArray *)) +
                                   rows * e->row_floats * sizeof(float));
    if (!columns) return ENOMEM;
    struct ArrowArray **children = (struct ArrowArray **)(columns + count);
    float *packed = (float *)(children + count);
    for (size_t c = 0; c < count; c++) {
        fill_column(&e->columns[c], e->next_row, rows, packed, &columns[c]);
        packed += rows * floats_in(&e->columns[c]);
        children[c] = &columns[c].array;
    }
    e->next_row += rows;
    *batch = (struct ArrowArray){.length = rows,
                                 .n_buffers = 1,
                                 .buffers = no_nulls,
                                 .n_children = e->column_count,
                                 .children = children,
                                 .release = release_batch,
                                 .private_data = columns};
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    (void)stream;
    return "out of memory";
}

kith_status kith_stream_of_columns(kith_arena *arena, const kith_table_column *columns,
                                   int column_count, int64_t rows, struct ArrowArrayStream *stream)
{
    exporter *e;
    KITH_TRY(KITH_ALLOC(arena, &e, 1));
    *e = (exporter){.columns = columns,
                    .column_count = column_count,
                    .rows = rows,
                    .item = {"f", "item", .release = release_schema},
                    .items = &e->item};
    for (int c = 0; c < column_count; c++) e->row_floats += floats_in(&columns[c]);
    e->batch_rows = kith_batch_rows(columns, column_count);
    KITH_TRY(KITH_ALLOC(arena, &e->fields, column_count));
    KITH_TRY(kith_alloc(arena, (void *)&e->field_list, column_count, sizeof(struct ArrowSchema *)));
    for (int c = 0; c < column_count; c++) {
        char *name;
        KITH_TRY(kith_format(arena, &name, "c%d", c));
        e->fields[c] = (struct ArrowSchema){
            .format = columns[c].strings ? "U" : "f", .name = name, .release = release_schema};
        e->field_list[c] = &e->fields[c];
        if (!columns[c].width) continue;
        KITH_TRY(kith_format(arena, (char **)&e->fields[c].format, "+w:%lld",
                             (long long)columns[c].width));
        e->fields[c].n_children = 1;
        e->fields[c].children = &e->items;
    }
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, e};
    return KITH_OK;
}
