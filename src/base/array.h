/* The plain array shapes that every layer shares. None of them owns its memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KITH_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static inline int64_t kith_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t kith_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t kith_clamp(int64_t value, int64_t low, int64_t high)
{
    return kith_min(kith_max(value, low), high);
}

static inline int64_t kith_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t kith_round_up(int64_t value, int64_t unit)
{
    return kith_ceil_div(value, unit) * unit;
}

static inline float kith_dot(const float *a, const float *b, int64_t count)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t j = 0; j < count; j++) sum += a[j] * b[j];
    return sum;
}

typedef enum {
    KITH_F32,
    KITH_BF16,
    KITH_F16,
    KITH_F64,
    KITH_U8,
    KITH_U32,
    KITH_U64,
    KITH_I8,
    KITH_I16
} kith_dtype;

static inline size_t kith_dtype_bytes(kith_dtype dtype)
{
    static const size_t bytes[] = {4, 2, 2, 8, 1, 4, 8, 1, 2};
    return bytes[dtype];
}

/* Compressed sparse rows: row r holds the entries offset[r] .. offset[r + 1]. */
typedef struct {
    int64_t rows, cols;
    const uint64_t *offset;
    const uint32_t *index;
    const float *value; /* NULL when every entry is one */
} kith_csr;

static inline int64_t kith_csr_entries(const kith_csr *csr)
{
    return (int64_t)(csr->offset[csr->rows] - csr->offset[0]);
}

static inline int64_t kith_csr_degree(const kith_csr *csr, int64_t row)
{
    return (int64_t)(csr->offset[row + 1] - csr->offset[row]);
}

/* The sum of a row's values. */
static inline double kith_csr_weight(const kith_csr *csr, int64_t row)
{
    double sum = csr->value ? 0 : (double)kith_csr_degree(csr, row);
    for (uint64_t e = csr->offset[row]; csr->value && e < csr->offset[row + 1]; e++)
        sum += csr->value[e];
    return sum;
}

/* A run of UTF-8 bytes, with no terminator. Print it with "%.*s". */
typedef struct {
    const char *bytes;
    int length;
} kith_text;

/* Packed strings: string i is bytes[offset[i] .. offset[i + 1]]. */
typedef struct {
    int64_t count;
    const uint64_t *offset;
    const char *bytes;
} kith_strings;

static inline kith_text kith_string_at(const kith_strings *strings, int64_t i)
{
    return (kith_text){strings->bytes + strings->offset[i],
                       (int)(strings->offset[i + 1] - strings->offset[i])};
}
