/* AdamW in one sweep over the weights, alone or fused with a sparse input's weight gradient. */
#include "kernels/cpu/gather.h"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

/* The moments of rarely used weights decay into subnormals, which stall x86 cores. */
static unsigned flush_subnormals(void)
{
#ifdef __SSE__
    const unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040); /* flush to zero, and treat subnormal inputs as zero */
    return mode;
#else
    return 0;
#endif
}

static void restore_subnormals(__attribute__((unused)) unsigned mode)
{
#ifdef __SSE__
    _mm_setcsr(mode);
#endif
}

KITH_INLINE void update_run(const kith_adamw *job, int64_t r, int64_t first, int64_t count,
                            const float *gradient)
{
    const kith_adamw_step step = job->step;
    float *weights = kith_matrix_at(job->weights, r, first);
    if (job->mean.dtype == KITH_F32) {
        float *means = kith_matrix_at(job->mean, r, first);
        float *squares = kith_matrix_at(job->square, r, first);
        INDEPENDENT
        for (int64_t j = 0; j < count; j++)
            weights[j] = kith_adamw_element(&step, weights[j], gradient[j], &means[j], &squares[j]);
    } else {
        uint16_t *means = kith_matrix_at(job->mean, r, first);
        uint16_t *squares = kith_matrix_at(job->square, r, first);
        INDEPENDENT
        for (int64_t j = 0; j < count; j++) {
            float mean = kith_from_bf16(means[j]), square = kith_from_bf16(squares[j]);
            weights[j] = kith_adamw_element(&step, weights[j], gradient[j], &mean, &square);
            means[j] = kith_to_bf16_dithered(mean, step.dither);
            squares[j] = kith_to_bf16_dithered(square, step.dither);
        }
    }
    if (job->rounded.data) write_row(kith_columns(job->rounded, first, count), r, weights, 1);
}

kith_status KERNEL(adamw)(kith_device *device, const kith_adamw *job, kith_matrix gradient)
{
    (void)device;
#pragma omp parallel if (worth_threads(gradient.rows * gradient.cols))
    {
        const unsigned mode = flush_subnormals();
#pragma omp for
        for (int64_t r = 0; r < gradient.rows; r++)
            update_run(job, r, 0, gradient.cols, kith_matrix_at(gradient, r, 0));
        restore_subnormals(mode);
    }
    return KITH_OK;
}

/* A task takes a slice of dy that fits L2, and a band of the weights' rows. */
enum { SLICE_BYTES = 512 << 10, RUN = 256, BAND_ROWS = 256, ROWS_AHEAD = 2 };

KITH_INLINE void prefetch_run(const kith_adamw *job, int64_t r, int64_t first, int64_t count)
{
    prefetch_row(kith_columns(job->weights, first, count), r);
    prefetch_row(kith_columns(job->mean, first, count), r);
    prefetch_row(kith_columns(job->square, first, count), r);
    if (job->rounded.data) prefetch_row(kith_columns(job->rounded, first, count), r);
}

kith_status KERNEL(adamw_sparse)(kith_device *device, const kith_adamw *job,
                                 const kith_sparse *inputs, kith_matrix dy)
{
    (void)device;
    const int64_t rows = job->weights.rows;
    const int64_t column_bytes = kith_max(dy.rows, 1) * (int64_t)kith_dtype_bytes(dy.dtype);
    const int64_t slice = kith_round_up(SLICE_BYTES / column_bytes + 1, RUN / 2) / RUN * RUN;
    const int64_t width = kith_max(slice, RUN);

#pragma omp parallel if (worth_threads(rows * dy.cols))
    {
        const unsigned mode = flush_subnormals();
        _Alignas(CACHE_LINE) float gradient[RUN];
#pragma omp for collapse(2) schedule(dynamic)
        for (int64_t left = 0; left < dy.cols; left += width) {
            for (int64_t top = 0; top < rows; top += BAND_ROWS) {
                for (int64_t r = top; r < kith_min(top + BAND_ROWS, rows); r++) {
                    for (int64_t col = left; col < kith_min(left + width, dy.cols); col += RUN) {
                        const int64_t count = kith_min(RUN, dy.cols - col);
                        const gather_source from =
                            gather_from(kith_columns(dy, col, count), inputs);
                        if (r + ROWS_AHEAD < rows) prefetch_run(job, r + ROWS_AHEAD, col, count);
                        KERNEL(gather)(gradient, &from, inputs->begin[r], inputs->end[r], false);
                        update_run(job, r, col, count, gradient);
                    }
                }
            }
        }
        restore_subnormals(mode);
    }
    return KITH_OK;
}
