#include "table/block.h"

#include "base/job.h"
#include "base/spill.h"

#include <math.h>

/* Arrow batches are too small to share among threads, so a block gathers many of them. */
enum { BLOCK_BYTES = 1 << 24, ROW_BYTES = 16 };

/* Where one field's cells gather. */
typedef struct {
    kith_string_list text;
    double *number, *date;
    uint64_t *offset;
    float *items;
    int64_t number_capacity, date_capacity, offset_capacity, item_capacity;
    bool saw_comma, saw_point, saw_word;
} cell_buffer;

typedef struct {
    kith_arena *arena;
    const kith_consumer *consumer;
    cell_buffer *buffers;
    kith_cells *cells;
    kith_block block;
    int64_t bytes, most_bytes, passed[KITH_ROW_OTHER + 1];
    bool before_header;
} gatherer;

/* Rows begin .. end of an Arrow batch. */
typedef struct {
    int64_t begin, end;
} span;

void kith_block_locate(const kith_block *block, int64_t row)
{
    kith_error_set("%s, row %lld: %s", block->source, (long long)block->first_row + row,
                   kith_last_error());
}

static kith_status gather_text(gatherer *g, kith_string_list *list, const struct ArrowArray *array,
                               span rows)
{
    const int32_t *from = KITH_ARROW_VALUES(int32_t, array) + rows.begin;
    const int64_t count = rows.end - rows.begin, bytes = from[count] - from[0];
    KITH_TRY(kith_strings_reserve(g->arena, list, count, bytes));
    uint64_t *to = list->offset + list->count;
    const uint64_t start = to[0];
    if (bytes) memcpy(list->bytes + start, (const char *)array->buffers[2] + from[0], bytes);
    for (int64_t i = 1; i <= count; i++) to[i] = start + (uint64_t)(from[i] - from[0]);
    list->count += count;
    g->bytes += bytes;
    return KITH_OK;
}

static kith_status gather_numbers(gatherer *g, double **numbers, int64_t *capacity,
                                  const struct ArrowArray *array, span rows)
{
    const int64_t count = rows.end - rows.begin;
    KITH_TRY(KITH_RESERVE(g->arena, numbers, capacity, g->block.rows + count));
    memcpy(*numbers + g->block.rows, KITH_ARROW_VALUES(double, array) + rows.begin,
           count * sizeof(double));
    g->bytes += count * (int64_t)sizeof(double);
    return KITH_OK;
}

static kith_status gather_vectors(gatherer *g, cell_buffer *buffer, const struct ArrowArray *array,
                                  span rows)
{
    const struct ArrowArray *items = array->children[0];
    const int32_t *from = KITH_ARROW_VALUES(int32_t, array) + rows.begin;
    const int64_t count = rows.end - rows.begin, length = from[count] - from[0];
    KITH_TRY(KITH_RESERVE(g->arena, &buffer->offset, &buffer->offset_capacity,
                          g->block.rows + count + 1));
    uint64_t *to = buffer->offset + g->block.rows;
    const int64_t start = (int64_t)to[0];
    KITH_TRY(KITH_RESERVE(g->arena, &buffer->items, &buffer->item_capacity, start + length));
    for (int64_t i = 1; i <= count; i++) to[i] = (uint64_t)(start + from[i] - from[0]);
    for (int64_t i = from[0]; i < from[count]; i++)
        buffer->items[start + i - from[0]] =
            kith_arrow_is_null(items, i) ? NAN : KITH_ARROW_VALUES(float, items)[i];
    g->bytes += length * (int64_t)sizeof(float);
    return KITH_OK;
}

static kith_status gather_rows(gatherer *g, const struct ArrowArray *batch, span rows)
{
    struct ArrowArray *const *column = batch->children + 1;
    for (int f = 0; f < g->consumer->field_count; f++) {
        const kith_field_kind kind = g->consumer->fields[f].kind;
        cell_buffer *buffer = &g->buffers[f];
        KITH_TRY(kind >= KITH_FIELD_VECTOR ? gather_vectors(g, buffer, *column++, rows)
                                           : gather_text(g, &buffer->text, *column++, rows));
        if (kind == KITH_FIELD_NUMBER || kind == KITH_FIELD_TIME)
            KITH_TRY(gather_numbers(g, &buffer->number, &buffer->number_capacity, *column++, rows));
        if (kind == KITH_FIELD_TIME)
            KITH_TRY(gather_numbers(g, &buffer->date, &buffer->date_capacity, *column++, rows));
    }
    g->block.rows += rows.end - rows.begin;
    return KITH_OK;
}

static kith_status check_numbers(const kith_block *block, const kith_cells *cells,
                                 cell_buffer *buffer)
{
    for (int64_t row = 0; row < block->rows; row++) {
        const kith_text typed = kith_text_trim(kith_string_at(&cells->text, row));
        if (typed.length == 0 || (cells->date && isfinite(cells->date[row]))) continue;
        if (isnan(cells->number[row]) && kith_text_is_missing(typed)) {
            if (!buffer->saw_word)
                kith_note("%s: took '%.*s' in column '%s' for an empty cell", block->source,
                          KITH_SHOW(typed), cells->name);
            buffer->saw_word = true;
            continue;
        }
        if (!isfinite(cells->number[row]))
            return kith_fail_at(
                block, row, "'%.*s' in column '%s' is not %s", KITH_SHOW(typed), cells->name,
                cells->date
                    ? "a time, or not clear about day and month: write a number, or a date such as "
                      "2024-12-31 or 2024-12-31 23:59:00"
                    : "a finite number: write it without units or "
                      "thousands separators, or leave the cell empty");
        buffer->saw_comma |= kith_text_has(typed, ',');
        buffer->saw_point |= kith_text_has(typed, '.');
        if (buffer->saw_comma && buffer->saw_point)
            return kith_fail_at(block, row,
                                "with '%.*s', column '%s' has both commas and points in its "
                                "numbers: use one decimal mark and no thousands separators",
                                KITH_SHOW(typed), cells->name);
    }
    return KITH_OK;
}

static kith_status check_vectors(const kith_block *block, const kith_cells *cells)
{
    for (int64_t row = 0; row < block->rows; row++) {
        const float *items = cells->vector.value + cells->vector.offset[row];
        for (int64_t i = 0; i < kith_csr_degree(&cells->vector, row); i++)
            if (!isfinite(items[i]))
                return kith_fail_at(block, row,
                                    "item %lld of the vector in column '%s' is not a finite number",
                                    (long long)i + 1, cells->name);
    }
    return KITH_OK;
}

static kith_status deliver(gatherer *g)
{
    for (int f = 0; f < g->consumer->field_count; f++) {
        cell_buffer *buffer = &g->buffers[f];
        kith_cells *cells = &g->cells[f];
        cells->text = kith_strings_of(&buffer->text);
        cells->number = buffer->number;
        cells->date = buffer->date;
        cells->vector =
            (kith_csr){.rows = g->block.rows, .offset = buffer->offset, .value = buffer->items};
        if (cells->number) KITH_TRY(check_numbers(&g->block, cells, buffer));
        if (cells->vector.offset && g->consumer->fields[f].kind == KITH_FIELD_VECTOR)
            KITH_TRY(check_vectors(&g->block, cells));
        buffer->text.count = 0;
    }
    KITH_TRY(g->consumer->take(g->consumer->state, &g->block));
    g->block.first_row += g->block.rows;
    g->block.rows = g->bytes = 0;
    return KITH_OK;
}

/* A row that is left out ends the block, so that a block's rows stay consecutive. */
static kith_status pass_over_row(gatherer *g, kith_row_kind kind)
{
    if (g->block.rows) KITH_TRY(deliver(g));
    g->block.first_row++;
    g->passed[kind]++;
    g->before_header &= kind == KITH_ROW_EMPTY;
    return KITH_OK;
}

static kith_status gather_batch(gatherer *g, const struct ArrowArray *batch)
{
    const uint8_t *kinds = KITH_ARROW_VALUES(uint8_t, batch->children[0]);
    for (int64_t row = 0; row < batch->length;) {
        if (kinds[row] || g->before_header) {
            KITH_TRY(pass_over_row(g, kinds[row++]));
            continue;
        }
        span rows = {row, row};
        while (rows.end < batch->length && !kinds[rows.end]) rows.end++;
        KITH_TRY(gather_rows(g, batch, rows));
        row = rows.end;
    }
    return g->block.rows * ROW_BYTES >= g->most_bytes || g->bytes >= g->most_bytes ? deliver(g)
                                                                                   : KITH_OK;
}

kith_status kith_stream_consume(const kith_row_stream *rows, const kith_consumer *consumer)
{
    KITH_SCRATCH(scratch);
    gatherer g = {.arena = &scratch,
                  .consumer = consumer,
                  .block = {.source = rows->source,
                            .first_row = rows->first_row,
                            .below_header = rows->starts_with_header},
                  .most_bytes = kith_clamp(kith_spill_limit() / 2, 1, BLOCK_BYTES),
                  .before_header = rows->starts_with_header};
    KITH_TRY(KITH_ALLOC(&scratch, &g.buffers, consumer->field_count));
    KITH_TRY(KITH_ALLOC(&scratch, &g.cells, consumer->field_count));
    for (int f = 0; f < consumer->field_count; f++) g.cells[f].name = rows->names[f];
    g.block.cells = g.cells;

    for (;;) {
        KITH_SCRATCH(held);
        struct ArrowArray *batch;
        KITH_TRY(kith_arrow_next(&held, rows->stream, rows->source, &batch));
        if (!batch) break;
        KITH_TRY(gather_batch(&g, batch));
    }
    for (kith_row_kind kind = KITH_ROW_EMPTY; kind <= KITH_ROW_COMMENT; kind++)
        if (g.passed[kind])
            kith_note("%s: skipped %lld %s%s", rows->source, (long long)g.passed[kind],
                      kind == KITH_ROW_EMPTY ? "empty row" : "comment",
                      g.passed[kind] == 1 ? "" : "s");
    return deliver(&g);
}
