/* References for the kernels that read or build sparse rows. */
#include "base/random.h"
#include "kernels/panels.h"
#include "kernels/selftest/trial.h"

#include <string.h>

static double value_of(const kith_sparse *a, uint64_t e)
{
    return a->value ? a->value[e] : 1;
}

static double product_at(const kith_sparse *a, int64_t r, const kith_sample *col_scale,
                         kith_sample x, int64_t j)
{
    double sum = 0;
    for (uint64_t e = a->begin[r]; e < a->end[r]; e++)
        sum += value_of(a, e) * (col_scale ? AT(*col_scale, 0, a->index[e]) : 1) *
               AT(x, a->index[e], j);
    return sum;
}

static kith_status try_spmm(kith_trial *t)
{
    const int64_t inner = 1 + kith_trial_pick(t, 200);
    kith_sample x, y, restart, row_scale, col_scale;
    kith_spmm job = {.scale = 1.5F, .restart_scale = 0.25F, .unit_rows = kith_trial_pick(t, 2)};
    if (kith_trial_pick(t, 3) == 0) job.limit = 2;
    KITH_TRY(kith_trial_matrix(t, inner, t->cols, t->dtype, &x));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &y));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &restart));
    KITH_TRY(kith_trial_vector(t, t->rows, &row_scale));
    KITH_TRY(kith_trial_vector(t, inner, &col_scale));
    KITH_TRY(kith_trial_sparse(t, t->rows, inner, &job.a));
    KITH_TRY(kith_trial_order(t, (uint32_t **)&job.rows));
    job.x = x.m;
    job.y = y.m;
    if (kith_trial_pick(t, 2)) job.restart = restart.m;
    if (kith_trial_pick(t, 2)) job.row_scale = row_scale.m.data;
    if (kith_trial_pick(t, 2)) job.col_scale = col_scale.m.data;
    KITH_TRY(KITH_RUN(t->device, spmm, &job));

    for (int64_t i = 0; i < t->rows; i++) {
        const int64_t r = kith_row_at(job.rows, i);
        const double scale = job.scale * (job.row_scale ? AT(row_scale, 0, r) : 1);
        const double back = job.restart.data ? job.restart_scale : 0;
        for (int64_t j = 0; j < t->cols; j++)
            AT(y, i, j) = scale * product_at(&job.a, r, job.col_scale ? &col_scale : NULL, x, j) +
                          back * AT(restart, r, j);
        for (int64_t j = 0; j < t->cols && job.limit > 0; j++)
            AT(y, i, j) = fmax(-job.limit, fmin(AT(y, i, j), job.limit));
        if (job.unit_rows) kith_trial_scale_to(&AT(y, i, 0), t->cols, 1);
    }
    return kith_trial_expect(t, y, job.unit_rows ? 1 : 20);
}

static kith_status try_combine(kith_trial *t)
{
    const int64_t inner = 1 + kith_trial_pick(t, 200);
    kith_sample w, y;
    kith_matrix padded;
    kith_sparse a;
    KITH_TRY(kith_trial_matrix(t, inner, t->cols, t->dtype, &w));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, KITH_F32, &y));
    KITH_TRY(kith_trial_sparse(t, t->rows, inner, &a));
    KITH_TRY(kith_matrix_new(t->arena, t->device, t->rows, kith_round_up(t->cols, KITH_COLUMN_UNIT),
                             KITH_F32, &padded));
    padded.cols = t->cols;
    KITH_TRY(kith_matrix_assign(padded, y.m));
    KITH_TRY(KITH_RUN(t->device, combine, padded, &a, w.m));
    KITH_TRY(kith_matrix_assign(y.m, padded));
    for (int64_t i = 0; i < t->rows; i++)
        for (int64_t j = 0; j < t->cols; j++) AT(y, i, j) += product_at(&a, i, NULL, w, j);
    return kith_trial_expect(t, y, 100);
}

/* Whole numbers are held to their own precision. Every other trial has the largest sums that its
 * lengths allow, which would show an overflow. */
static kith_status try_apply(kith_trial *t)
{
    static const kith_dtype dtypes[] = {KITH_F32, KITH_BF16, KITH_I16, KITH_I8};
    static const double errors[] = {1e-6, 4e-3, 1e-3, 4e-2};
    const int64_t inputs = 1 + kith_trial_pick(t, t->rows > 100 ? 100 : 1300);
    const bool alike = kith_trial_pick(t, 2);
    kith_sample w, x, y;
    kith_panels panels;
    KITH_TRY(kith_trial_range(t, inputs, t->cols, KITH_F32, -1, alike ? 0 : 2, &w));
    for (int i = 0; i < KITH_COUNT(dtypes); i++) {
        const double low = alike ? 1 : (dtypes[i] == KITH_I8) - 1;
        const double size = alike ? (double)inputs : sqrt((double)inputs);
        KITH_TRY(kith_trial_range(t, t->rows, inputs, t->dtype, low, 1 - low, &x));
        KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, KITH_F32, &y));
        KITH_TRY(kith_panels_pack(t->arena, w.m, dtypes[i], &panels));
        KITH_TRY(KITH_RUN(t->device, apply, y.m, x.m, &panels));
        for (int64_t r = 0; r < t->rows; r++)
            for (int64_t k = 0; k < inputs; k++)
                for (int64_t j = 0; j < t->cols; j++) AT(y, r, j) += AT(x, r, k) * AT(w, k, j);
        KITH_TRY(kith_trial_expect(t, y, 1e6 * errors[i] * size));
    }
    return KITH_OK;
}

static kith_status try_project(kith_trial *t)
{
    const int64_t inner = 1 + kith_trial_pick(t, 1200);
    kith_sample w, y;
    kith_sparse a;
    KITH_TRY(kith_trial_matrix(t, inner, t->cols, t->dtype, &w));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &y));
    KITH_TRY(kith_trial_sparse(t, t->rows, inner, &a));
    KITH_TRY(KITH_RUN(t->device, project, y.m, &a, w.m));
    for (int64_t i = 0; i < t->rows; i++)
        for (int64_t j = 0; j < t->cols; j++) AT(y, i, j) += product_at(&a, i, NULL, w, j);
    return kith_trial_expect(t, y, 20);
}

/* Makes a matrix of a's entries through `densify`, with zeros as the values to add to. */
static kith_status densified(kith_trial *t, const kith_sparse *a, const uint32_t *rows,
                             kith_sample *out)
{
    KITH_TRY(kith_trial_matrix(t, a->rows, a->cols, t->dtype, out));
    for (int64_t i = 0; i < a->rows; i++)
        memset(&AT(*out, i, 0), 0, (size_t)a->cols * sizeof(double));
    return KITH_RUN(t->device, densify, out->m, a, rows);
}

static kith_status try_transpose(kith_trial *t)
{
    kith_sparse a, out;
    kith_sample y;
    KITH_TRY(kith_trial_sparse(t, t->rows, t->cols, &a));
    KITH_TRY(kith_sparse_new(t->arena, t->cols, t->rows, 400 * t->rows / t->cols + 1, &out));
    KITH_TRY(KITH_RUN(t->device, transpose, &out, &a, NULL));
    KITH_TRY(densified(t, &out, NULL, &y));
    for (int64_t r = 0; r < t->rows; r++)
        for (uint64_t e = a.begin[r]; e < a.end[r]; e++) AT(y, a.index[e], r) += value_of(&a, e);
    return kith_trial_expect(t, y, 1);
}

static kith_status try_append(kith_trial *t)
{
    enum { SHIFT = 5 };
    const kith_dropout dropout = {0.4F, t->key};
    kith_sparse a, out;
    uint32_t *from, *order;
    kith_sample y;
    KITH_TRY(kith_trial_sparse(t, t->rows, t->cols, &a));
    KITH_TRY(kith_sparse_new(t->arena, t->rows, t->cols + SHIFT, 600, &out));
    KITH_TRY(kith_trial_order(t, &from));
    KITH_TRY(kith_trial_order(t, &order));
    KITH_TRY(KITH_RUN(t->device, append, &out, 1, &a, NULL));
    KITH_TRY(KITH_RUN(t->device, clear, &out));
    KITH_TRY(KITH_RUN(t->device, append, &out, 0, &a, from));
    KITH_TRY(KITH_RUN(t->device, append, &out, SHIFT, &a, from));
    KITH_TRY(KITH_RUN(t->device, thin, &out, dropout));
    KITH_TRY(densified(t, &out, order, &y));

    for (int64_t i = 0; i < t->rows; i++) {
        const int64_t row = kith_row_at(order, i), r = kith_row_at(from, row);
        const uint64_t key = kith_random(dropout.key, (uint64_t)row);
        for (uint64_t e = a.begin[r]; e < a.end[r]; e++)
            for (uint32_t j = a.index[e]; j <= a.index[e] + SHIFT; j += SHIFT)
                AT(y, i, j) += value_of(&a, e) * kith_dropout_factor(dropout.rate, key, j);
    }
    return kith_trial_expect(t, y, 1);
}

static kith_status try_sketch(kith_trial *t)
{
    enum { ITEMS = 500, SHIFT = 3 };
    const int64_t depth = 1 + t->cols % 13;
    kith_sketch job = {.first_column = SHIFT, .bits = 1 + (int)kith_trial_pick(t, 8), .scale = 2};
    const int64_t width = 1 << job.bits;
    uint8_t *codes;
    KITH_TRY(KITH_ALLOC(t->arena, &codes, ITEMS * depth));
    for (int64_t i = 0; i < ITEMS * depth; i++) codes[i] = (uint8_t)kith_trial_pick(t, width);
    KITH_TRY(kith_matrix_clone(t->arena, t->device, kith_host_matrix(codes, KITH_U8, ITEMS, depth),
                               KITH_U8, &job.codes));
    KITH_TRY(kith_trial_sparse(t, t->rows, ITEMS, &job.members));
    KITH_TRY(kith_trial_order(t, (uint32_t **)&job.rows));
    KITH_TRY(kith_sparse_new(t->arena, t->rows, SHIFT + depth * width, depth * width, &job.out));
    KITH_TRY(KITH_RUN(t->device, sketch, &job));

    kith_sample y;
    KITH_TRY(densified(t, &job.out, NULL, &y));
    for (int64_t i = 0; i < t->rows; i++) {
        const int64_t r = kith_row_at(job.rows, i);
        for (int64_t d = 0; d < depth; d++) {
            double *cells = &AT(y, i, SHIFT + d * width);
            for (uint64_t e = job.members.begin[r]; e < job.members.end[r]; e++)
                cells[codes[job.members.index[e] * depth + d]]++;
            kith_trial_scale_to(cells, width, job.scale);
        }
    }
    return kith_trial_expect(t, y, 1);
}

const kith_trial_kind kith_sparse_trials[] = {
    {"spmm", try_spmm},
    {"project", try_project},
    {"combine", try_combine},
    {"apply", try_apply},
    {"transpose", try_transpose},
    {"clear, append, thin, densify", try_append},
    {"sketch", try_sketch},
    {"attend, attend_backward", kith_try_attention},
    {0},
};
