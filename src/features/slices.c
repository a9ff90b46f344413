#include "features/slices.h"

#include "base/cold.h"
#include "base/hash.h"
#include "base/job.h"

#include <math.h>

/* Rows go from one pass to the next in blocks that stay in the cache. */
enum { BLOCK_BYTES = 4 << 20 };

static int64_t row_bytes(int64_t cols)
{
    return kith_round_up(cols, KITH_SLICE_UNIT) * (int64_t)sizeof(float);
}

static int64_t rows_in(int64_t bytes, int64_t rows, int64_t cols)
{
    return kith_max(kith_min(bytes / row_bytes(cols), rows), 1);
}

/* As many rows from `first` on as a buffer holds. */
static kith_matrix block_at(kith_matrix buffer, int64_t first, int64_t rows)
{
    return kith_rows(buffer, 0, kith_min(buffer.rows, rows - first));
}

static kith_row_list run_of(kith_matrix m, int64_t first, int64_t count)
{
    return (kith_row_list){kith_matrix_at(m, first, 0), row_bytes(m.cols), row_bytes(m.cols),
                           .count = count};
}

int64_t kith_slices_bytes(int64_t rows, int64_t cols)
{
    return rows * row_bytes(kith_own_part(cols, KITH_SLICE_UNIT).count);
}

/* Cold parts are padded too, so that they move to and from memory as they are. */
static kith_status make_parts(kith_arena *arena, kith_slices *x)
{
    const int64_t width =
        kith_round_up(kith_ceil_div(x->own.count, kith_max(x->count, 1)), KITH_SLICE_UNIT);
    KITH_TRY(KITH_ALLOC(arena, &x->parts, x->count));
    for (int s = 0; s < x->count; s++) {
        kith_matrix *part = &x->parts[s];
        const int64_t cols = kith_min(width, x->own.count - s * width);
        *part = kith_host_matrix(NULL, KITH_F32, x->rows, cols);
        part->stride = kith_round_up(cols, KITH_SLICE_UNIT);
        KITH_TRY(x->cold ? kith_alloc_cold(arena, (void *)&part->data, kith_matrix_bytes(*part))
                         : kith_matrix_new(arena, x->device, x->rows, cols, x->dtype, part));
    }
    return KITH_OK;
}

static kith_status make_scales(kith_arena *arena, kith_slices *x)
{
    x->scaled = false;
    return KITH_ALLOC(arena, &x->scales, kith_slices_are_whole(x) ? 0 : x->rows);
}

kith_status kith_slices_new(kith_arena *arena, kith_device *device, int64_t rows, int64_t cols,
                            kith_dtype dtype, int64_t most, kith_slices *out)
{
    *out = (kith_slices){device, rows, cols, kith_own_part(cols, KITH_SLICE_UNIT), .cold = most};
    const int64_t widest =
        most ? kith_max(most / (kith_max(rows, 1) * row_bytes(1)), 1) * KITH_SLICE_UNIT : cols;
    out->count = (int)kith_ceil_div(out->own.count, widest);
    out->dtype = kith_slices_are_whole(out) && !out->cold ? dtype : KITH_F32;
    KITH_TRY(make_parts(arena, out));
    return make_scales(arena, out);
}

kith_status kith_slices_spare(kith_arena *arena, const kith_slices *x, bool lasts, kith_slices *out)
{
    *out = *x;
    if (lasts || !x->cold) KITH_TRY(make_parts(arena, out));
    return make_scales(arena, out);
}

/* ---- Steps ---- */

static void scale_rows(kith_matrix m, const float *scales, const uint32_t *rows)
{
#pragma omp parallel for
    for (int64_t i = 0; i < m.rows; i++) {
        float *row = kith_matrix_at(m, i, 0), scale = scales[kith_row_at(rows, i)];
        for (int64_t j = 0; j < m.cols; j++) row[j] *= scale;
    }
}

/* Separate sums over the padded row let the additions overlap. */
static void add_squares(kith_matrix m, float *squares)
{
#pragma omp parallel for
    for (int64_t i = 0; i < m.rows; i++) {
        const float *row = kith_matrix_at(m, i, 0);
        float sums[KITH_SLICE_UNIT] = {0}, sum = 0;
        for (int64_t j = 0; j < m.stride; j += KITH_SLICE_UNIT) {
#pragma omp simd
            for (int k = 0; k < KITH_SLICE_UNIT; k++) sums[k] += row[j + k] * row[j + k];
        }
#pragma omp simd reduction(+ : sum)
        for (int k = 0; k < KITH_SLICE_UNIT; k++) sum += sums[k];
        squares[i] += sum;
    }
}

static kith_status load(const kith_slices *x, kith_matrix part, kith_matrix to)
{
    const int64_t step = rows_in(BLOCK_BYTES, part.rows, part.cols);
    for (int64_t first = 0; first < part.rows; first += step) {
        const kith_matrix block = kith_rows(to, first, kith_min(step, part.rows - first));
        KITH_TRY(kith_fetch_rows(block.data, run_of(part, first, block.rows)));
        if (x->scaled) scale_rows(block, x->scales + first, NULL);
    }
    return KITH_OK;
}

/* x is slice s, in memory. The rows of y are left unscaled, unless that is the only slice. */
static kith_status step_slice(const kith_step *step, kith_matrix x, const kith_slices *y, int s)
{
    KITH_SCRATCH(scratch);
    const bool whole = kith_slices_are_whole(y);
    const int64_t most = whole && !y->cold ? x.rows : rows_in(BLOCK_BYTES, x.rows, x.cols);
    kith_matrix buffer;
    KITH_TRY(kith_matrix_new(&scratch, x.device, y->cold ? most : 0, x.cols, KITH_F32, &buffer));
    for (int64_t first = 0; first < x.rows; first += most) {
        const int64_t count = kith_min(most, x.rows - first);
        const kith_matrix block =
            y->cold ? kith_rows(buffer, 0, count) : kith_rows(y->parts[s], first, count);
        kith_step some = *step;
        some.edges.offset += first;
        some.edges.rows = count;
        if (some.row_scale) some.row_scale += first;
        KITH_TRY(kith_propagate(
            &some, (kith_hop){.restart = kith_rows(x, first, count), 1, .unit_rows = whole}, x,
            block));
        if (!whole) add_squares(block, y->scales + first);
        if (y->cold) KITH_TRY(kith_deposit_rows(run_of(y->parts[s], first, count), block.data));
    }
    return kith_progress(NULL, 0, 0);
}

kith_status kith_slices_step(const kith_step *step, const kith_slices *x, kith_slices *y)
{
    KITH_SCRATCH(scratch);
    const int64_t coupled = kith_slices_are_whole(x) ? 0 : x->rows;
    float *room = NULL;
    if (x->cold && x->count) KITH_TRY(KITH_ALLOC(&scratch, &room, x->rows * x->parts->stride));
    for (int64_t i = 0; i < coupled; i++) y->scales[i] = 0;
    for (int s = 0; s < x->count; s++) {
        kith_matrix from = x->parts[s];
        if (x->cold) {
            from.device = x->device;
            from.data = room;
            KITH_TRY(load(x, x->parts[s], from));
        }
        KITH_TRY(step_slice(step, from, y, s));
    }
    KITH_TRY(kith_ranks_sum(y->scales, coupled));
    for (int64_t i = 0; i < coupled; i++)
        y->scales[i] = y->scales[i] > 0 ? 1 / sqrtf(y->scales[i]) : 0;
    y->scaled = coupled && y->cold;
    if (coupled && !y->cold && y->count) scale_rows(*y->parts, y->scales, NULL);
    return KITH_OK;
}

/* ---- Whole rows ---- */

static kith_matrix columns_of(kith_matrix rows, const kith_slices *x, int s)
{
    return kith_columns(rows, x->own.first + s * x->parts->cols, x->parts[s].cols);
}

/* This rank's columns of y[i] = x[first + rows[i]]. */
static kith_status read_own(kith_matrix y, const kith_slices *x, int64_t first,
                            const uint32_t *rows)
{
    for (int s = 0; s < x->count; s++)
        KITH_TRY(kith_matrix_gather(columns_of(y, x, s), kith_rows(x->parts[s], first, 0), rows));
    if (x->scaled) scale_rows(kith_columns(y, x->own.first, x->own.count), x->scales + first, rows);
    return KITH_OK;
}

kith_status kith_slices_gather(kith_matrix y, const kith_slices *x, int64_t first,
                               const uint32_t *rows)
{
    if (kith_rank_count() > 1) KITH_TRY(kith_matrix_zero(y));
    KITH_TRY(read_own(y, x, first, rows));
    return kith_ranks_merge(y.data, kith_matrix_bytes(y));
}

/* The maker is given the old rows, or else zeros. */
static kith_status rewrite(kith_slices *x, int64_t bytes, bool reads, kith_row_maker *make,
                           const void *state)
{
    KITH_SCRATCH(scratch);
    kith_matrix buffer;
    if (kith_slices_are_whole(x) && !x->cold) return make(state, 0, *x->parts);
    KITH_TRY(kith_matrix_new(&scratch, x->device, rows_in(bytes, x->rows, x->cols), x->cols,
                             KITH_F32, &buffer));
    for (int64_t first = 0; first < x->rows; first += buffer.rows) {
        const kith_matrix block = block_at(buffer, first, x->rows);
        KITH_TRY(reads ? kith_slices_gather(block, x, first, NULL) : kith_matrix_zero(block));
        KITH_TRY(make(state, first, block));
        for (int s = 0; s < x->count; s++)
            KITH_TRY(kith_matrix_assign(kith_rows(x->parts[s], first, block.rows),
                                        columns_of(block, x, s)));
        KITH_TRY(kith_progress(NULL, 0, 0));
    }
    x->scaled = false;
    return KITH_OK;
}

kith_status kith_slices_fill(kith_slices *x, int64_t bytes, kith_row_maker *make, const void *state)
{
    return rewrite(x, kith_max(bytes, BLOCK_BYTES), false, make, state);
}

kith_status kith_slices_change(kith_slices *x, kith_row_maker *change, const void *state)
{
    return rewrite(x, BLOCK_BYTES, true, change, state);
}

kith_status kith_slices_join(kith_arena *arena, const kith_slices *x, kith_matrix *out)
{
    KITH_SCRATCH(scratch);
    const bool takes = kith_own_rank() == 0;
    kith_matrix buffer;
    if (kith_slices_are_whole(x)) {
        *out = *x->parts;
        return KITH_OK;
    }
    KITH_TRY(kith_matrix_new(&scratch, x->device, rows_in(BLOCK_BYTES, x->rows, x->cols), x->cols,
                             KITH_F32, &buffer));
    KITH_TRY(
        kith_matrix_anywhere(arena, x->device, takes ? x->rows : 0, x->cols, KITH_F32, 0, out));
    for (int64_t first = 0; first < x->rows; first += buffer.rows) {
        const kith_matrix block = block_at(buffer, first, x->rows);
        KITH_TRY(kith_slices_gather(block, x, first, NULL));
        if (takes) KITH_TRY(kith_matrix_assign(kith_rows(*out, first, block.rows), block));
        KITH_TRY(kith_progress(NULL, 0, 0));
    }
    return KITH_OK;
}

/* ---- Checkpoints: the number of steps, the parts, and then any scales ---- */

static kith_entry own_entry(const kith_slices *x, kith_entry entry)
{
    const int64_t layout[] = {x->rows, x->cols, x->count, kith_own_rank(), kith_rank_count()};
    entry.key = kith_hash(entry.key, layout, sizeof layout);
    return entry;
}

kith_status kith_slices_keep(const kith_slices *x, kith_entry entry, int64_t steps)
{
    KITH_SCRATCH(scratch);
    kith_part *parts;
    KITH_TRY(KITH_ALLOC(&scratch, &parts, x->count + 2));
    parts[0] = (kith_part){&steps, sizeof steps};
    for (int s = 0; s < x->count; s++)
        parts[s + 1] = (kith_part){x->parts[s].data, kith_matrix_bytes(x->parts[s])};
    parts[x->count + 1] = (kith_part){x->scales, x->scaled ? x->rows * (int64_t)sizeof(float) : 0};
    return kith_cache_keep(own_entry(x, entry), parts, x->count + 2);
}

static kith_status copy_kept(const void *kept, int64_t first, kith_matrix rows)
{
    return read_own(rows, kept, first, NULL);
}

kith_status kith_slices_restore(kith_slices *x, kith_entry entry, int64_t *steps)
{
    KITH_SCRATCH(scratch);
    const int64_t unscaled = (int64_t)sizeof *steps + kith_slices_bytes(x->rows, x->cols);
    kith_slices kept = *x;
    const char *data;
    int64_t bytes = 0;
    KITH_TRY(kith_cache_find(&scratch, own_entry(x, entry), (const void **)&data, &bytes));
    kept.scaled = !kith_slices_are_whole(x) && bytes == unscaled + x->rows * (int64_t)sizeof(float);
    *steps = 0;
    if (data && (kept.scaled || bytes == unscaled))
        KITH_TRY(kith_fetch(steps, data, sizeof *steps));
    KITH_TRY(kith_ranks_agree(steps));
    if (*steps == 0) return KITH_OK;

    data += sizeof *steps;
    KITH_TRY(KITH_ALLOC(&scratch, &kept.parts, x->count));
    for (int s = 0; s < x->count; data += kith_matrix_bytes(x->parts[s++])) {
        kept.parts[s] = x->parts[s];
        kept.parts[s].device = NULL;
        kept.parts[s].data = (void *)data;
    }
    if (kept.scaled) KITH_TRY(kith_fetch(kept.scales, data, bytes - unscaled));
    return kith_slices_fill(x, 0, copy_kept, &kept);
}
