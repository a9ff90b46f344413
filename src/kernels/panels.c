#include "kernels/panels.h"

#include <float.h>
#include <string.h>

/* Just under the root of 2^31, so that a row and a column share a sum's bits evenly. */
#define LONGEST_COLUMN 46000.0

kith_status kith_column_steps(kith_matrix weights, kith_dtype dtype, float *steps)
{
    KITH_SCRATCH(scratch);
    double *squares;
    KITH_TRY(KITH_ALLOC(&scratch, &squares, weights.cols));
    memset(steps, 0, (size_t)weights.cols * sizeof *steps);
    for (int64_t k = 0; k < weights.rows; k++) {
        const float *row = kith_matrix_at(weights, k, 0);
        for (int64_t j = 0; j < weights.cols; j++) {
            steps[j] = fabsf(row[j]) > steps[j] ? fabsf(row[j]) : steps[j];
            squares[j] += (double)row[j] * row[j];
        }
    }
    for (int64_t j = 0; j < weights.cols; j++) {
        const double step = dtype == KITH_I8 ? steps[j] / (double)INT8_MAX
                                             : fmax(steps[j] / (double)INT16_MAX,
                                                    sqrt(squares[j]) / LONGEST_COLUMN);
        steps[j] = step < FLT_MIN ? 0 : (float)step;
        if (!isfinite(squares[j])) steps[j] = NAN;
    }
    return KITH_OK;
}

static uint32_t bits_for(float weight, kith_dtype dtype, float step)
{
    if (dtype == KITH_F32) return kith_bits_of(weight);
    if (dtype == KITH_BF16) return kith_to_bf16(weight);
    return (uint32_t)kith_in_steps(weight, step) & (dtype == KITH_I8 ? UINT8_MAX : UINT16_MAX);
}

static double longest_in_column(const kith_panels *p, const uint32_t *column)
{
    double squares[2] = {0}, most = 0;
    for (int64_t k = 0; k < p->depth; k++) {
        const uint32_t word = column[k * KITH_PANEL];
        if (p->dtype == KITH_I8 && 4 * k % KITH_BYTE_RUN == 0) squares[0] = squares[1] = 0;
        for (int i = 0; i < (p->dtype == KITH_I8 ? 4 : 2); i++) {
            const double value =
                p->dtype == KITH_I8 ? (int8_t)(word >> 8 * i) : (int16_t)(word >> 16 * i);
            squares[i / 2] += value * value;
            most = squares[i / 2] > most ? squares[i / 2] : most;
        }
    }
    return sqrt(most);
}

static uint32_t *column_of(const kith_panels *p, int64_t j)
{
    return p->words + j / KITH_PANEL * KITH_PANEL * p->depth + j % KITH_PANEL;
}

kith_status kith_panels_pack(kith_arena *arena, kith_matrix weights, kith_dtype dtype,
                             kith_panels *out)
{
    const int64_t bits = 8 * (int64_t)kith_dtype_bytes(dtype), per_word = 32 / bits,
                  padded = kith_round_up(weights.cols, KITH_PANEL_GROUP);
    const bool whole = dtype == KITH_I8 || dtype == KITH_I16;
    *out = (kith_panels){weights.rows, weights.cols, dtype, kith_ceil_div(weights.rows, per_word),
                         .longest = 1};
    KITH_TRY(KITH_ALLOC(arena, &out->words, padded * out->depth));
    KITH_TRY(KITH_ALLOC(arena, &out->scales, padded));
    for (int64_t j = 0; j < weights.cols; j++) out->scales[j] = 1;
    if (whole) KITH_TRY(kith_column_steps(weights, dtype, out->scales));
    for (int64_t k = 0; k < weights.rows; k++) {
        const float *row = kith_matrix_at(weights, k, 0);
        const int64_t at = k / per_word * KITH_PANEL, shift = k % per_word * bits;
        for (int64_t j = 0; j < weights.cols; j++)
            column_of(out, j)[at] |= bits_for(row[j], dtype, out->scales[j]) << shift;
    }
    for (int64_t j = 0; whole && j < weights.cols; j++)
        out->longest = fmaxf(out->longest, (float)longest_in_column(out, column_of(out, j)));
    return KITH_OK;
}
