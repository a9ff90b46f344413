#include "table/export.h"

#include <errno.h>
#include <stdlib.h>

enum { BATCH_ROWS = 1 << 16, BATCH_CELLS = 1 << 22 };

typedef struct {
    const kith_table_column *columns;
    int column_count;
    int64_t rows, next_row, batch_rows;
    struct ArrowSchema *fields, **field_list;
} exporter;

/* One column of a batch. */
typedef struct {
    struct ArrowArray array;
    const void *buffers[3];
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

static void fill_column(const kith_table_column *column, int64_t first, int64_t rows, float *packed,
                        batch_column *out)
{
    out->array = (struct ArrowArray){.length = rows,
                                     .n_buffers = column->strings ? 3 : 2,
                                     .buffers = out->buffers,
                                     .release = release_child};
    out->buffers[0] = NULL;
    if (column->strings) {
        out->buffers[1] = column->strings->offset + first;
        out->buffers[2] = column->strings->bytes;
        return;
    }
    for (int64_t row = 0; row < rows; row++)
        packed[row] = column->floats[(first + row) * column->stride];
    out->buffers[1] = packed;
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

    batch_column *columns =
        malloc(count * (sizeof *columns + sizeof(struct ArrowArray *) + rows * sizeof(float)));
    if (!columns) return ENOMEM;
    struct ArrowArray **children = (struct ArrowArray **)(columns + count);
    float *packed = (float *)(children + count);
    for (size_t c = 0; c < count; c++) {
        fill_column(&e->columns[c], e->next_row, rows, packed + c * rows, &columns[c]);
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
                    .batch_rows = kith_clamp(BATCH_CELLS / column_count, 1, BATCH_ROWS)};
    KITH_TRY(KITH_ALLOC(arena, &e->fields, column_count));
    KITH_TRY(kith_alloc(arena, (void *)&e->field_list, column_count, sizeof(struct ArrowSchema *)));
    for (int c = 0; c < column_count; c++) {
        char *name;
        KITH_TRY(kith_format(arena, &name, "c%d", c));
        e->fields[c] = (struct ArrowSchema){
            .format = columns[c].strings ? "U" : "f", .name = name, .release = release_schema};
        e->field_list[c] = &e->fields[c];
    }
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, e};
    return KITH_OK;
}
