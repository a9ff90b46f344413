/* References for the dense product and the plain row and column kernels. */
#include "base/random.h"
#include "kernels/selftest/trial.h"

static double element(kith_sample s, bool transpose, int64_t i, int64_t j)
{
    return transpose ? AT(s, j, i) : AT(s, i, j);
}

static kith_status try_gemm(kith_trial *t)
{
    const int64_t inner = 1 + kith_trial_pick(t, 90);
    const bool ta = kith_trial_pick(t, 2), tb = kith_trial_pick(t, 2);
    const bool accumulate = kith_trial_pick(t, 2), biased = kith_trial_pick(t, 2);
    kith_sample a, b, c, bias;
    KITH_TRY(kith_trial_matrix(t, ta ? inner : t->rows, ta ? t->rows : inner, t->dtype, &a));
    KITH_TRY(kith_trial_matrix(t, tb ? t->cols : inner, tb ? inner : t->cols, t->dtype, &b));
    KITH_TRY(
        kith_trial_matrix(t, t->rows, t->cols, kith_trial_pick(t, 2) ? KITH_F32 : t->dtype, &c));
    KITH_TRY(kith_trial_vector(t, t->cols, &bias));
    KITH_TRY(KITH_RUN(t->device, gemm,
                      &(kith_gemm){c.m, a.m, b.m, ta, tb, accumulate, biased ? bias.m.data : NULL,
                                   .rows_vary = !(ta && tb) && kith_trial_pick(t, 2)}));

    for (int64_t i = 0; i < t->rows; i++) {
        for (int64_t j = 0; j < t->cols; j++) {
            AT(c, i, j) = accumulate * AT(c, i, j) + biased * AT(bias, 0, j);
            for (int64_t k = 0; k < inner; k++)
                AT(c, i, j) += element(a, ta, i, k) * element(b, tb, k, j);
        }
    }
    return kith_trial_expect(t, c, 10);
}

static kith_status try_copy(kith_trial *t)
{
    kith_sample x, y;
    uint32_t *to, *from;
    KITH_TRY(
        kith_trial_matrix(t, t->rows, t->cols, kith_trial_pick(t, 2) ? KITH_F32 : t->dtype, &x));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &y));
    KITH_TRY(kith_trial_order(t, &to));
    KITH_TRY(kith_trial_order(t, &from));
    const float scale = kith_trial_pick(t, 2) ? 1 : -0.3F;
    const bool accumulate = kith_trial_pick(t, 2);
    KITH_TRY(
        KITH_RUN(t->device, copy, &(kith_copy){y.m, x.m, to, from, t->rows, scale, accumulate}));

    for (int64_t i = 0; i < t->rows; i++) {
        double *row = &AT(y, kith_row_at(to, i), 0);
        for (int64_t j = 0; j < t->cols; j++)
            row[j] = accumulate * row[j] + scale * AT(x, kith_row_at(from, i), j);
    }
    return kith_trial_expect(t, y, 1);
}

static kith_status try_half_floats(kith_trial *t)
{
    uint16_t *halves;
    kith_sample y;
    KITH_TRY(KITH_ALLOC(t->arena, &halves, t->rows * t->cols));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &y));
    for (int64_t i = 0; i < t->rows * t->cols; i++) {
        const int sign = (int)kith_trial_pick(t, 2), exponent = (int)kith_trial_pick(t, 31);
        const int fraction = (int)kith_trial_pick(t, 1024);
        halves[i] = (uint16_t)(sign << 15 | exponent << 10 | fraction);
        AT(y, i / t->cols, i % t->cols) =
            (1 - 2 * sign) *
            (exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24));
    }
    KITH_TRY(kith_matrix_assign(y.m, kith_host_matrix(halves, KITH_F16, t->rows, t->cols)));
    return kith_trial_expect(t, y, 1e-6);
}

static kith_status try_unit_rows(kith_trial *t)
{
    kith_unit_rows job = {.count = t->rows, .length = 3, .damp = kith_trial_pick(t, 2)};
    kith_sample x, y, masses;
    KITH_TRY(kith_trial_range(t, t->rows, t->cols, t->dtype, job.damp ? 0 : -1, 2, &x));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &y));
    KITH_TRY(kith_trial_vector(t, t->rows, &masses));
    KITH_TRY(kith_trial_order(t, (uint32_t **)&job.to_rows));
    KITH_TRY(kith_trial_order(t, (uint32_t **)&job.from_rows));
    const int64_t zeros = t->rows / 4;
    KITH_TRY(kith_matrix_zero(kith_rows(x.m, 0, zeros)));
    job.x = x.m;
    job.y = y.m;
    job.masses = masses.m.data;
    KITH_TRY(KITH_RUN(t->device, unit_rows, &job));

    for (int64_t i = 0; i < t->rows; i++) {
        const int64_t from = kith_row_at(job.from_rows, i);
        double *row = &AT(y, kith_row_at(job.to_rows, i), 0);
        AT(masses, 0, i) = 0;
        for (int64_t j = 0; j < t->cols; j++) {
            const double value = from < zeros ? 0 : AT(x, from, j);
            AT(masses, 0, i) += fabs(value);
            row[j] = job.damp ? pow(value, 0.75) : value;
        }
        kith_trial_scale_to(row, t->cols, job.length);
    }
    KITH_TRY(kith_trial_expect(t, masses, 1));
    return kith_trial_expect(t, y, 0.1);
}

static kith_status try_randomise(kith_trial *t)
{
    kith_sample y;
    uint64_t *keys;
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &y));
    KITH_TRY(KITH_ALLOC(t->arena, &keys, t->rows));
    const bool keyed = kith_trial_pick(t, 2);
    for (int64_t i = 0; i < t->rows; i++) {
        keys[i] = keyed ? kith_mix((uint64_t)i) : (uint64_t)i;
        for (uint32_t j = 0; j < t->cols; j++)
            AT(y, i, j) = 3 * (kith_draw(kith_random(t->key, keys[i]), j) * 0x1p-31 - 1);
    }
    KITH_TRY(KITH_RUN(t->device, randomise, y.m, t->key, keyed ? keys : NULL, 3));
    return kith_trial_expect(t, y, 1);
}

static kith_status try_columns(kith_trial *t)
{
    kith_sample x, sums, mean, variance;
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &x));
    KITH_TRY(kith_trial_vector(t, t->cols, &sums));
    KITH_TRY(kith_trial_vector(t, t->cols, &mean));
    KITH_TRY(kith_trial_vector(t, t->cols, &variance));
    KITH_TRY(KITH_RUN(t->device, column_sums, sums.m.data, x.m));
    KITH_TRY(KITH_RUN(t->device, moments, mean.m.data, variance.m.data, x.m));

    for (int64_t j = 0; j < t->cols; j++) {
        AT(sums, 0, j) = AT(variance, 0, j) = 0;
        for (int64_t i = 0; i < t->rows; i++) AT(sums, 0, j) += AT(x, i, j);
        AT(mean, 0, j) = AT(sums, 0, j) / (double)t->rows;
        for (int64_t i = 0; i < t->rows; i++)
            AT(variance, 0, j) += pow(AT(x, i, j) - AT(mean, 0, j), 2) / (double)t->rows;
    }
    KITH_TRY(kith_trial_expect(t, sums, 10));
    KITH_TRY(kith_trial_expect(t, mean, 1));
    return kith_trial_expect(t, variance, 1);
}

static kith_status try_encode(kith_trial *t)
{
    const int bits = 1 + (int)kith_trial_pick(t, 8);
    const int64_t depth = kith_ceil_div(t->cols, bits);
    kith_sample projections, thresholds;
    kith_matrix codes;
    uint8_t *host;
    KITH_TRY(kith_trial_matrix(t, t->rows, depth * bits, t->dtype, &projections));
    KITH_TRY(kith_trial_matrix(t, 1, depth * bits, KITH_F32, &thresholds));
    KITH_TRY(kith_matrix_new(t->arena, t->device, t->rows, depth, KITH_U8, &codes));
    KITH_TRY(KITH_ALLOC(t->arena, &host, t->rows * depth));
    KITH_TRY(KITH_RUN(t->device, encode, codes, projections.m, thresholds.m.data, bits));
    KITH_TRY(kith_matrix_assign(kith_host_matrix(host, KITH_U8, t->rows, depth), codes));

    for (int64_t i = 0; i < t->rows * depth; i++) {
        int code = 0;
        for (int64_t b = 0, plane = i % depth * bits; b < bits; b++, plane++)
            code |= (AT(projections, i / depth, plane) > AT(thresholds, 0, plane)) << b;
        kith_trial_compare(t, host[i], code, 0.5);
    }
    return KITH_OK;
}

const kith_trial_kind kith_dense_trials[] = {
    {"gemm", try_gemm},
    {"copy", try_copy},
    {"copy from float16", try_half_floats},
    {"unit_rows", try_unit_rows},
    {"randomise", try_randomise},
    {"column_sums, moments", try_columns},
    {"encode", try_encode},
    {0},
};
