#include "features/collage.h"

#include "base/job.h"
#include "base/ranks.h"

enum { CHUNK_BYTES = 4 << 20 };

/* The places are in the spool, where a list of the rows may follow the values. */
typedef struct kith_piece {
    int64_t column, cols, rows, first_row;
    int64_t values_at, rows_at; /* rows_at is zero for adjacent rows */
    int64_t taken;              /* rows that have been placed */
} piece_note;

kith_status kith_collage_new(kith_arena *arena, kith_matrix shape, int64_t most, kith_collage *out)
{
    *out = (kith_collage){0};
    KITH_TRY(kith_matrix_new(arena, shape.device, 0, shape.cols, shape.dtype, &out->matrix));
    out->matrix.rows = shape.rows;
    if (kith_matrix_bytes(out->matrix) <= most)
        return kith_matrix_new(arena, shape.device, shape.rows, shape.cols, shape.dtype,
                               &out->matrix);
    KITH_TRY(kith_arena_child(arena, &out->arena));
    out->values = kith_spool_new(out->arena, 0);
    return kith_alloc_cold(arena, (void *)&out->matrix.data, kith_matrix_bytes(out->matrix));
}

static kith_status spool_values(kith_collage *c, kith_matrix piece)
{
    KITH_SCRATCH(scratch);
    kith_matrix packed = kith_host_matrix(NULL, c->matrix.dtype, 1, piece.cols);
    const int64_t chunk = kith_ceil_div(CHUNK_BYTES / 8, kith_matrix_bytes(packed));
    KITH_TRY(kith_alloc(&scratch, (void *)&packed.data, chunk, (size_t)kith_matrix_bytes(packed)));
    piece.device = c->matrix.device;
    for (int64_t first = 0; first < piece.rows; first += chunk) {
        packed.rows = kith_min(chunk, piece.rows - first);
        KITH_TRY(kith_matrix_assign(packed, kith_rows(piece, first, packed.rows)));
        KITH_TRY(kith_spool_append(&c->values, packed.data, kith_matrix_bytes(packed)));
    }
    return KITH_OK;
}

kith_status kith_collage_put(kith_collage *c, kith_matrix piece, int64_t column, int64_t first_row,
                             const uint32_t *rows)
{
    const kith_matrix place = kith_columns(c->matrix, column, piece.cols);
    if (piece.rows == 0 || piece.cols == 0) return KITH_OK;
    if (rows) first_row = rows[0];
    const int64_t last_row = rows ? rows[piece.rows - 1] : first_row + piece.rows - 1;
    const bool adjacent = last_row - first_row + 1 == piece.rows;
    if (!c->arena)
        return adjacent ? kith_matrix_assign(kith_rows(place, first_row, piece.rows), piece)
                        : kith_matrix_scatter(place, piece, rows);

    piece_note note = {column, piece.cols, piece.rows, first_row, .values_at = c->values.size};
    KITH_TRY(spool_values(c, piece));
    if (!adjacent) {
        note.rows_at = c->values.size;
        KITH_TRY(kith_spool_append(&c->values, rows, piece.rows * (int64_t)sizeof *rows));
    }
    KITH_TRY(KITH_RESERVE(c->arena, &c->pieces, &c->capacity, c->count + 1));
    c->pieces[c->count++] = note;
    return KITH_OK;
}

/* Places the piece's rows that belong to a chunk. `room` has a number for each of the chunk's. */
static kith_status take(piece_note *piece, const char *spool, int64_t first, kith_matrix chunk,
                        uint32_t *room)
{
    const int64_t most = kith_min(piece->rows - piece->taken, chunk.rows);
    if (most == 0 || piece->first_row >= first + chunk.rows) return KITH_OK;
    if (piece->rows_at) {
        const char *rows = spool + piece->rows_at + piece->taken * (int64_t)sizeof *room;
        KITH_TRY(kith_fetch(room, rows, most * (int64_t)sizeof *room));
    }
    int64_t count = 0;
    for (; count < most; count++) {
        const int64_t row = piece->rows_at ? room[count] : piece->first_row + piece->taken + count;
        if (row >= first + chunk.rows) break;
        room[count] = (uint32_t)(row - first);
    }
    const kith_matrix values =
        kith_host_matrix(spool + piece->values_at, chunk.dtype, piece->rows, piece->cols);
    piece->taken += count;
    return kith_matrix_scatter(kith_columns(chunk, piece->column, piece->cols),
                               kith_rows(values, piece->taken - count, count), room);
}

kith_status kith_collage_finish(kith_collage *c,
                                kith_status (*finish)(void *user, int64_t first, kith_matrix rows),
                                void *user)
{
    KITH_SCRATCH(scratch);
    const kith_matrix all = c->matrix;
    const int64_t step = kith_ceil_div(CHUNK_BYTES, kith_matrix_bytes(kith_rows(all, 0, 1)));
    kith_matrix buffer = {0};
    const char *spool = NULL;
    uint32_t *room = NULL;
    if (c->arena) {
        KITH_TRY(kith_spool_finish(&c->values, (void *)&spool));
        KITH_TRY(kith_matrix_new(&scratch, all.device, step, all.cols, all.dtype, &buffer));
        KITH_TRY(KITH_ALLOC(&scratch, &room, step));
    }
    for (int64_t first = 0; first < all.rows; first += step) {
        const kith_matrix rows = kith_rows(all, first, kith_min(step, all.rows - first));
        const kith_matrix chunk = c->arena ? kith_rows(buffer, 0, rows.rows) : rows;
        const int64_t bytes = kith_matrix_bytes(chunk);
        if (c->arena) KITH_TRY(kith_matrix_zero(chunk));
        for (int64_t p = 0; spool && p < c->count; p++)
            KITH_TRY(take(&c->pieces[p], spool, first, chunk, room));
        KITH_TRY(kith_ranks_merge(chunk.data, bytes));
        KITH_TRY(finish(user, first, chunk));
        if (c->arena) KITH_TRY(kith_deposit(rows.data, chunk.data, bytes));
        KITH_TRY(kith_progress(NULL, 0, 0));
    }
    if (c->arena) kith_arena_clear(c->arena);
    return KITH_OK;
}
