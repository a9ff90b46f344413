/* The fused norm, activation, dropout and residual, both ways. Every norm is one formula,
 *
 *     centred = (x - row mean) / row deviation - centre[j],  input = centred scale[j] + shift[j],
 *
 * with neutral values for the terms that it lacks. So each sweep is one loop over a row, which is
 * compiled for each dtype and activation. */
#include "base/random.h"
#include "kernels/cpu/columns.h"

/* Each thread's rows. */
enum { CENTRE, SCALE, SHIFT, PULL, ALONG, DRAWS, ZEROS, WIDENED, BUFFERS };

typedef struct {
    const kith_pass *job;
    int32_t cols;
    float *centre, *scale, *shift;
    float *pull, *along; /* what batch norm's moments add to dx */
    float *widened;
    const void *zeros;
    float slope, kept;
    uint16_t *draws, least_draw;

    /* Of the current row. */
    const void *x, *dy;
    float mean, inverse, row_pull, row_along;
} sweep;

typedef struct {
    bool bf16;
    kith_activation activation;
} variant;

#define BY_DTYPE(activation, function, s, ...)                  \
    if ((s)->job->x.dtype == KITH_BF16)                         \
        function((variant){true, activation}, s, __VA_ARGS__);  \
    else                                                        \
        function((variant){false, activation}, s, __VA_ARGS__); \
    break

#define SPECIALISE(function, s, ...)                                       \
    switch ((s)->job->activation) {                                        \
    case KITH_ELU: BY_DTYPE(KITH_ELU, function, s, __VA_ARGS__);           \
    case KITH_RELU6: BY_DTYPE(KITH_RELU6, function, s, __VA_ARGS__);       \
    case KITH_SIGMOID: BY_DTYPE(KITH_SIGMOID, function, s, __VA_ARGS__);   \
    case KITH_TANH: BY_DTYPE(KITH_TANH, function, s, __VA_ARGS__);         \
    case KITH_SOFTPLUS: BY_DTYPE(KITH_SOFTPLUS, function, s, __VA_ARGS__); \
    default: BY_DTYPE(KITH_RELU, function, s, __VA_ARGS__);                \
    }

KITH_INLINE float inverse_deviation(float variance)
{
    return 1 / sqrtf(variance + KITH_NORM_EPSILON);
}

KITH_INLINE sweep start_sweep(const kith_pass *job, row_buffers buffers)
{
    const bool batch = job->norm == KITH_NORM_BATCH, normed = job->norm != KITH_NORM_NONE;
    const size_t bytes = (size_t)job->x.cols * sizeof(float);
    const sweep s = {
        .job = job,
        .cols = (int32_t)job->x.cols,
        .centre = own_row(buffers, CENTRE),
        .scale = own_row(buffers, SCALE),
        .shift = own_row(buffers, SHIFT),
        .pull = memset(own_row(buffers, PULL), 0, bytes),
        .along = memset(own_row(buffers, ALONG), 0, bytes),
        .widened = own_row(buffers, WIDENED),
        .zeros = memset(own_row(buffers, ZEROS), 0, bytes),
        .slope = kith_slope_below_zero(job->activation),
        .kept = 1 / ((1 - job->dropout.rate) * (1 - job->groups.rate)),
        .draws = memset(own_row(buffers, DRAWS), 0xff, bytes),
        .least_draw = kith_least_kept_draw(job->dropout.rate),
        .inverse = 1,
    };
    for (int32_t j = 0; j < s.cols; j++) {
        s.centre[j] = batch ? job->mean[j] : 0;
        s.scale[j] =
            (normed ? job->gain[j] : 1) * (batch ? inverse_deviation(job->variance[j]) : 1);
        s.shift[j] = normed ? job->shift[j] : 0;
    }
    return s;
}

KITH_INLINE void draw_mask(const sweep *s, int64_t r)
{
    typedef uint32_t __attribute__((may_alias)) two_draws;
    const kith_pass *job = s->job;
    const uint64_t key = kith_random(job->dropout.key, (uint64_t)r);
    const int32_t pairs = (int32_t)kith_round_up(s->cols, KITH_COLUMN_UNIT) / 2;
    two_draws *restrict draws = (two_draws *)s->draws;
    if (job->dropout.rate > 0)
        for (int32_t j = 0; j < pairs; j++) draws[j] = kith_draw(key, (uint32_t)j);
    for (uint32_t g = 0, first = 0; g < job->groups.count; first = job->groups.ends[g++]) {
        const bool dropped = kith_dropout_factor(job->groups.rate, ~key, g) == 0;
        if (dropped || job->dropout.rate == 0)
            memset(s->draws + first, dropped ? 0 : 0xff,
                   (job->groups.ends[g] - first) * sizeof *s->draws);
    }
}

KITH_INLINE void measure_row(const sweep *s, int64_t r)
{
    const float *x = read_row(s->job->x, r, s->widened);
    float sum = 0, squares = 0;
    INDEPENDENT
    for (int32_t j = 0; j < s->cols; j++) sum += x[j];
    const float mean = sum / (float)s->cols;
    INDEPENDENT
    for (int32_t j = 0; j < s->cols; j++) squares += (x[j] - mean) * (x[j] - mean);
    s->job->mean[r] = mean;
    s->job->variance[r] = squares / (float)s->cols;
}

KITH_INLINE void enter_row(sweep *s, int64_t r)
{
    s->x = kith_matrix_at(s->job->x, r, 0);
    draw_mask(s, r);
    if (s->job->norm != KITH_NORM_LAYER) return;
    s->mean = s->job->mean[r];
    s->inverse = inverse_deviation(s->job->variance[r]);
}

KITH_INLINE float centred_at(variant v, const sweep *s, int32_t j)
{
    return (load(s->x, j, v.bf16) - s->mean) * s->inverse - s->centre[j];
}

KITH_INLINE float dropout_at(const sweep *s, int32_t j)
{
    return s->draws[j] >= s->least_draw ? s->kept : 0;
}

KITH_INLINE void forward_row(variant v, const sweep *shared, const void *residual, void *y)
{
    const sweep s = *shared; /* a copy, which the stores cannot change */
    INDEPENDENT
    for (int32_t j = 0; j < s.cols; j++) {
        const float input = centred_at(v, &s, j) * s.scale[j] + s.shift[j];
        const float output = kith_activate(v.activation, s.slope, input) * dropout_at(&s, j);
        store(y, j, output + load(residual, j, v.bf16), v.bf16);
    }
}

kith_status KERNEL(pass)(kith_device *device, const kith_pass *job)
{
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, BUFFERS, job->x.cols, 0, &buffers));
#pragma omp parallel if (worth_threads(job->x.rows * job->x.cols))
    {
        sweep s = start_sweep(job, buffers);
#pragma omp for
        for (int64_t r = 0; r < job->x.rows; r++) {
            if (job->norm == KITH_NORM_LAYER) measure_row(&s, r);
            enter_row(&s, r);
            SPECIALISE(forward_row, &s,
                       job->residual.data ? kith_matrix_at(job->residual, r, 0) : s.zeros,
                       kith_matrix_at(job->y, r, 0));
        }
    }
    return KITH_OK;
}

/* The gradient at the norm's output. */
KITH_INLINE float gradient_at(variant v, const sweep *s, int32_t j, float centred)
{
    const float input = centred * s->scale[j] + s->shift[j];
    return load(s->dy, j, v.bf16) * kith_activation_slope(v.activation, s->slope, input) *
           dropout_at(s, j);
}

/* Adds the row to the columns' sums, and finds what layer norm's moments add to its dx. */
KITH_INLINE void sum_row(variant v, sweep *shared, float *sums, float *weighted_sums)
{
    const sweep s = *shared;
    float pull = 0, along = 0;
    INDEPENDENT
    for (int32_t j = 0; j < s.cols; j++) {
        const float centred = centred_at(v, &s, j), d = gradient_at(v, &s, j, centred);
        sums[j] += d;
        weighted_sums[j] += d * centred;
        pull += d * s.scale[j];
        along += d * centred * s.scale[j];
    }
    if (s.job->norm != KITH_NORM_LAYER) return;
    shared->row_pull = pull / (float)s.cols;
    shared->row_along = along / (float)s.cols;
}

KITH_INLINE void backward_row(variant v, const sweep *shared, const void *before, void *dx)
{
    const sweep s = *shared;
    INDEPENDENT
    for (int32_t j = 0; j < s.cols; j++) {
        const float centred = centred_at(v, &s, j);
        const float d = gradient_at(v, &s, j, centred) * s.scale[j] - (s.row_pull + s.pull[j]) -
                        centred * (s.row_along + s.along[j]);
        store(dx, j, s.inverse * d + load(before, j, v.bf16), v.bf16);
    }
}

KITH_INLINE void write_gradient(const sweep *s, const kith_pass_gradients *out, int64_t r)
{
    void *dx = kith_matrix_at(out->dx, r, 0);
    SPECIALISE(backward_row, s, out->accumulate ? dx : s->zeros, dx);
}

/* Batch norm's dx needs the columns' sums, so it takes a second sweep. */
KITH_INLINE void finish_batch_norm(sweep *s, const kith_pass_gradients *out)
{
    const int64_t rows = s->job->x.rows;
    for (int32_t j = 0; j < s->cols; j++) {
        const float share = s->scale[j] / (float)rows;
        s->pull[j] = share * out->dshift[j];
        s->along[j] = share * out->dgain[j] * inverse_deviation(s->job->variance[j]);
    }
#pragma omp for
    for (int64_t r = 0; r < rows; r++) {
        enter_row(s, r);
        s->dy = kith_matrix_at(out->dy, r, 0);
        write_gradient(s, out, r);
    }
}

kith_status KERNEL(pass_backward)(kith_device *device, const kith_pass *job,
                                  const kith_pass_gradients *out)
{
    column_runs plan;
    KITH_TRY(plan_runs(device, job->x, BUFFERS, &plan));
    const bool batch = job->norm == KITH_NORM_BATCH, normed = job->norm != KITH_NORM_NONE;

#pragma omp parallel if (worth_threads(plan.rows * plan.cols))
    {
        sweep s = start_sweep(job, plan.buffers);
#pragma omp for
        for (int64_t run = 0; run < plan.runs; run++) {
            float *sums = start_sums(&plan, run, 0), *weighted_sums = start_sums(&plan, run, 1);
            for (int64_t r = run_start(&plan, run); r < run_start(&plan, run + 1); r++) {
                enter_row(&s, r);
                s.dy = kith_matrix_at(out->dy, r, 0);
                if (normed) SPECIALISE(sum_row, &s, sums, weighted_sums);
                if (!batch) write_gradient(&s, out, r);
            }
        }
#pragma omp single
        if (normed) {
            total_sums(&plan, 0, out->dshift);
            total_sums(&plan, 1, out->dgain);
            for (int32_t j = 0; batch && j < s.cols; j++)
                out->dgain[j] *= inverse_deviation(job->variance[j]);
        }
        if (batch) finish_batch_norm(&s, out);
    }
    return KITH_OK;
}
