/* From logits to probabilities and losses. */
#include "kernels/cpu/cpu.h"

/* Writes softmax(sharpness x) and returns the logarithm of its denominator. */
KITH_INLINE float softmax(float *restrict p, const float *x, int64_t cols, float sharpness)
{
    float top = x[0], sum = 0;
#pragma omp simd reduction(max : top)
    for (int64_t j = 0; j < cols; j++) top = x[j] > top ? x[j] : top;
    INDEPENDENT
    for (int64_t j = 0; j < cols; j++) {
        p[j] = kith_exp(sharpness * (x[j] - top));
        sum += p[j];
    }
    for (int64_t j = 0; j < cols; j++) p[j] *= 1 / sum;
    return sharpness * top + logf(sum);
}

KITH_INLINE void sigmoids(float *restrict p, const float *x, int64_t cols, float sharpness)
{
    INDEPENDENT
    for (int64_t j = 0; j < cols; j++) p[j] = kith_sigmoid(sharpness * x[j]);
}

/* Σ log(1 + e^(sharpness x)), from the sigmoids. Each factor is at least a half, so 64 of them fit
 * a float, and share one logarithm. */
KITH_INLINE float softplus_sum(const float *x, const float *p, int64_t cols, float sharpness)
{
    float sum = 0;
    for (int64_t first = 0; first < cols; first += 64) {
        float product = 1;
        INDEPENDENT
        for (int64_t j = first; j < kith_min(first + 64, cols); j++) {
            sum += x[j] > 0 ? sharpness * x[j] : 0;
            product *= x[j] > 0 ? p[j] : 1 - p[j];
        }
        sum -= logf(product);
    }
    return sum;
}

kith_status KERNEL(loss)(kith_device *device, const kith_loss *job)
{
    const int64_t rows = job->logits.rows, cols = job->logits.cols;
    const float sharpness = job->sharpness;
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, 3, cols, 0, &buffers));

#pragma omp parallel for if (worth_threads(rows * cols))
    for (int64_t r = 0; r < rows; r++) {
        const float *x = read_row(job->logits, r, own_row(buffers, 0));
        const float *targets = read_row(job->targets, r, own_row(buffers, 1));
        float *p = own_row(buffers, 2), loss;
        if (job->multi) {
            sigmoids(p, x, cols, sharpness);
            loss = softplus_sum(x, p, cols, sharpness);
        } else {
            loss = softmax(p, x, cols, sharpness);
        }
        INDEPENDENT
        for (int64_t j = 0; j < cols; j++) {
            loss -= targets[j] * sharpness * x[j];
            p[j] -= targets[j];
        }
        const float weight = job->row_weights ? job->row_weights[r] : 1;
        job->row_losses[r] = weight * loss;
        if (job->dlogits.data) write_row(job->dlogits, r, p, weight * sharpness / (float)rows);
    }
    return KITH_OK;
}

kith_status KERNEL(add_probabilities)(kith_device *device, kith_matrix y, kith_matrix x, bool multi,
                                      float sharpness, float weight)
{
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, 2, x.cols, 0, &buffers));
#pragma omp parallel for if (worth_threads(x.rows * x.cols))
    for (int64_t r = 0; r < x.rows; r++) {
        const float *logits = read_row(x, r, own_row(buffers, 0));
        float *p = own_row(buffers, 1);
        if (multi)
            sigmoids(p, logits, x.cols, sharpness);
        else
            softmax(p, logits, x.cols, sharpness);
        for (int64_t j = 0; j < x.cols; j++) p[j] *= weight;
        add_row(p, y, r, 1);
        write_row(y, r, p, 1);
    }
    return KITH_OK;
}

kith_status KERNEL(mismatch)(kith_device *device, const kith_mismatch *job)
{
    const int64_t cols = job->x.cols;
    (void)device;
#pragma omp parallel for if (worth_threads(job->x.rows * cols))
    for (int64_t r = 0; r < job->x.rows; r++) {
        const float *x = kith_matrix_at(job->x, r, 0), *goal = kith_matrix_at(job->goal, r, 0);
        float *dx = kith_matrix_at(job->dx, r, 0), own = 0, other = 0, both = 0;
        INDEPENDENT
        for (int64_t j = 0; j < cols; j++) {
            own += x[j] * x[j];
            other += goal[j] * goal[j];
            both += x[j] * goal[j];
        }
        const float lengths = sqrtf(own) * sqrtf(other) + KITH_COSINE_EPSILON;
        const float along = both / lengths * sqrtf(other) / lengths * inverse_or_zero(sqrtf(own));
        const float of_x = job->weight * (job->squared ? 2 : along);
        const float of_goal = job->weight * (job->squared ? 2 : 1 / lengths);
        INDEPENDENT
        for (int64_t j = 0; j < cols; j++) dx[j] = of_x * x[j] - of_goal * goal[j];
        job->distances[r] = job->squared ? own + other - 2 * both : 1 - both / lengths;
    }
    return KITH_OK;
}
