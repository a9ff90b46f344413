/* The dense product of scoring. Whole numbers multiply two to four times as fast as fp32, and their
 * sums are exact. None overflows, because a sum is at most the length of its inputs times that of
 * its weights. */
#include "kernels/cpu/cpu.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX512VNNI__)
enum { LANES = 16, MOST_SUMS = 20 };
#elif defined(__AVX2__)
enum { LANES = 8, MOST_SUMS = 10 };
#else
enum { LANES = 4, MOST_SUMS = 20 };
#endif

/* Rows are rounded a span of inputs at a time. */
enum { SPAN = 1024, TILE_ROWS = 5, GROUP_VECTORS = KITH_PANEL_GROUP / LANES };

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

typedef struct {
    union {
        float real[SPAN];
        int16_t halves[SPAN];
        uint8_t bytes[SPAN];
        int32_t words[SPAN];
    };
    float step;
} __attribute__((aligned(CACHE_LINE))) span_row;

/* sums + the products of x's and w's parts, word by word. */
KITH_INLINE ints add_products(ints sums, ints x, ints w, kith_dtype dtype)
{
    if (dtype == KITH_F32 || dtype == KITH_BF16)
        return (ints)((floats)sums + (floats)x * (floats)w);
#if defined(__AVX512VNNI__)
    /* With the intrinsics, GCC copies and spills the sums. */
    if (dtype == KITH_I8) __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(w));
    if (dtype == KITH_I16) __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(w));
    return sums;
#elif defined(__AVX2__)
    if (dtype == KITH_I16) return sums + (ints)_mm256_madd_epi16((__m256i)x, (__m256i)w);
    __m256i pairs;
    __asm__("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+x"(sums), "=x"(pairs) : "x"(x), "x"(w));
    return sums;
#else
    const int bits = dtype == KITH_I8 ? 8 : 16;
    for (int left = 0; left < 32; left += bits) {
        const words part = (words)x << left;
        sums += (dtype == KITH_I8 ? (ints)(part >> 24) : (ints)part >> 16) *
                ((ints)((words)w << left) >> (32 - bits));
    }
    return sums;
#endif
}

#if defined(__AVX2__) && !defined(__AVX512VNNI__)
enum { BYTE_STEPS = KITH_BYTE_RUN / 4 };
#define JOIN_HALVES(sums) (ints) _mm256_madd_epi16((__m256i)(sums), _mm256_set1_epi16(1))
#else
enum { BYTE_STEPS = SPAN };
#define JOIN_HALVES(sums) (sums)
#endif

typedef struct {
    const span_row *x;
    const uint32_t *words; /* of the group's first panel, from the span's first input */
    int64_t panel_words, steps, cols;
    ints (*totals)[GROUP_VECTORS];
} tile;

/* One step is a word of weights, but half of one for bf16. */
KITH_INLINE ints weights_at(const tile *t, int64_t col, int64_t step, kith_dtype dtype)
{
    const uint32_t *panel = t->words + col / KITH_PANEL * t->panel_words + col % KITH_PANEL;
    if (dtype != KITH_BF16) return (ints) * (const words *)(panel + step * KITH_PANEL);
    return (ints)(*(const words *)(panel + step / 2 * KITH_PANEL) << (step % 2 ? 0 : 16) &
                  0xffff0000U);
}

/* The sums of rows × vectors stay in registers while the steps go by. */
KITH_INLINE void sum_steps(const tile *t, int64_t first_vector, int64_t begin, int64_t end,
                           int rows, int vectors, kith_dtype dtype)
{
    ints sums[MOST_SUMS];
#pragma GCC unroll 20
    for (int i = 0; i < rows * vectors; i++) sums[i] = (ints){0};
    for (int64_t step = begin; step < end; step++) {
#pragma GCC unroll 20
        for (int i = 0; i < rows * vectors; i++)
            sums[i] = add_products(sums[i], (ints){0} + t->x[i / vectors].words[step],
                                   weights_at(t, (first_vector + i % vectors) * LANES, step, dtype),
                                   dtype);
    }
#pragma GCC unroll 20
    for (int i = 0; i < rows * vectors; i++) {
        ints *total = &t->totals[i / vectors][first_vector + i % vectors];
        *total = dtype == KITH_I8 ? *total + JOIN_HALVES(sums[i]) : sums[i];
    }
}

KITH_INLINE void sum_tile(const tile *t, int rows, kith_dtype dtype)
{
    const int64_t run = dtype == KITH_I8 ? BYTE_STEPS : SPAN;
    const int most = MOST_SUMS / rows < GROUP_VECTORS ? MOST_SUMS / rows : GROUP_VECTORS;
    const int vectors = 2 << ((most >= 4) + (most >= 8));
    for (int64_t v = 0; v * LANES < t->cols; v += vectors)
        for (int64_t step = 0; step < t->steps; step += run)
            sum_steps(t, v, step, kith_min(step + run, t->steps), rows, vectors, dtype);
}

/* Each case is compiled for its own count, so that its loops unroll into registers. */
KITH_INLINE void sum_rows(const tile *t, int64_t rows, kith_dtype dtype)
{
    if (rows == 1) sum_tile(t, 1, dtype);
    if (rows == 2) sum_tile(t, 2, dtype);
    if (rows == 3) sum_tile(t, 3, dtype);
    if (rows == 4) sum_tile(t, 4, dtype);
    if (rows == TILE_ROWS) sum_tile(t, TILE_ROWS, dtype);
}

static __attribute__((noinline)) void sum_group(const tile *t, int64_t rows, kith_dtype dtype)
{
    if (dtype == KITH_F32) sum_rows(t, rows, KITH_F32);
    if (dtype == KITH_BF16) sum_rows(t, rows, KITH_BF16);
    if (dtype == KITH_I16) sum_rows(t, rows, KITH_I16);
    if (dtype == KITH_I8) sum_rows(t, rows, KITH_I8);
}

/* The greatest length of the inputs that share a sum. x has whole runs. */
static float longest_part(const float *x, int64_t count, kith_dtype dtype)
{
    if (dtype == KITH_I16) return row_length(x, count);
    float most = 0;
    for (const floats *run = (const floats *)x; run < (const floats *)(x + count);
         run += KITH_BYTE_RUN / LANES) {
        floats squares = {0};
        float halves[2] = {0};
        for (int v = 0; v < KITH_BYTE_RUN / LANES; v++) squares += run[v] * run[v];
        for (int j = 0; j < LANES; j++) halves[j / 2 % 2] += squares[j];
        if (!isfinite(halves[0] + halves[1])) return NAN;
        most = halves[0] > most ? halves[0] : most;
        most = halves[1] > most ? halves[1] : most;
    }
    return sqrtf(most);
}

/* No element is longer than its part, so that bounds the elements too. */
static void round_row(const float *restrict x, int64_t count, const kith_panels *w,
                      span_row *restrict out)
{
    const bool bytes = w->dtype == KITH_I8;
    const float length = longest_part(x, count, w->dtype);
    const float rounding = bytes ? 3 : 32; /* can add this much to the length */
    const float room = fminf((bytes ? 0x1p15F : 0x1p31F) / w->longest - rounding,
                             bytes ? UINT8_MAX - 1 : INT16_MAX - 1);
    const float scale = isfinite(length) ? room * inverse_or_zero(length) : 0;
    out->step = isfinite(length) ? length / room : NAN;
    if (scale == 0)
        memset(out->halves, 0, sizeof out->halves);
    else if (bytes)
        for (int64_t j = 0; j < count; j++) out->bytes[j] = (uint8_t)(int32_t)(x[j] * scale + 0.5F);
    else
        for (int64_t j = 0; j < count; j++)
            out->halves[j] = (int16_t)(int32_t)(x[j] * scale + copysignf(0.5F, x[j]));
}

static void take_span(kith_matrix x, const kith_panels *w, span_row *rows)
{
    const bool whole = w->dtype == KITH_I8 || w->dtype == KITH_I16;
    const int64_t padded = kith_round_up(x.cols, KITH_BYTE_RUN);
    for (int64_t r = 0; r < x.rows; r++) {
        span_row spare;
        float *real = whole ? spare.real : rows[r].real;
        memmove(real, read_row(x, r, real), (size_t)x.cols * sizeof *real);
        memset(real + x.cols, 0, (size_t)(padded - x.cols) * sizeof *real);
        rows[r].step = 1;
        if (whole) round_row(real, padded, w, &rows[r]);
    }
}

static void add_totals(kith_matrix y, const tile *t, const float *scales, kith_dtype dtype)
{
    for (int64_t r = 0; r < y.rows; r++) {
        floats row[GROUP_VECTORS];
        for (int v = 0; v < GROUP_VECTORS; v++)
            row[v] = dtype == KITH_I8 || dtype == KITH_I16
                         ? __builtin_convertvector(t->totals[r][v], floats) *
                               ((const floats *)scales)[v] * t->x[r].step
                         : (floats)t->totals[r][v];
        add_row((float *)row, y, r, 1);
        write_row(y, r, (float *)row, 1);
    }
}

static void apply_block(kith_matrix y, kith_matrix x, const kith_panels *w)
{
    const int64_t per_word = 4 / (int64_t)kith_dtype_bytes(w->dtype),
                  height = kith_ceil_div(y.rows, kith_ceil_div(y.rows, TILE_ROWS));
    span_row rows[KITH_BLOCK_ROWS];
    for (int64_t first = 0; first < w->inputs; first += SPAN) {
        const int64_t count = kith_min(SPAN, w->inputs - first);
        take_span(kith_columns(x, first, count), w, rows);
        for (int64_t col = 0; col < w->width; col += KITH_PANEL_GROUP) {
            for (int64_t r = 0; r < y.rows; r += height) {
                ints totals[TILE_ROWS][GROUP_VECTORS];
                const tile t = {rows + r,
                                w->words + col * w->depth + first / per_word * KITH_PANEL,
                                w->depth * KITH_PANEL,
                                w->dtype == KITH_BF16 ? count : kith_ceil_div(count, per_word),
                                kith_min(KITH_PANEL_GROUP, w->width - col),
                                totals};
                const kith_matrix part = kith_rows(y, r, kith_min(height, y.rows - r));
                for (int64_t i = 0; i < part.rows; i++)
                    for (int v = 0; v < GROUP_VECTORS; v++) totals[i][v] = (ints){0};
                sum_group(&t, part.rows, w->dtype);
                add_totals(kith_columns(part, col, t.cols), &t, w->scales + col, w->dtype);
            }
        }
    }
}

kith_status KERNEL(apply)(kith_device *device, kith_matrix y, kith_matrix x, const kith_panels *w)
{
    enum { SHARE = KITH_BLOCK_ROWS / TILE_ROWS * TILE_ROWS };
    (void)device;
    x.rows = y.rows;
    if (y.rows <= KITH_BLOCK_ROWS) {
        if (y.rows) apply_block(y, x, w);
        return KITH_OK;
    }
#pragma omp parallel for schedule(dynamic, 4)
    for (int64_t r = 0; r < y.rows; r += SHARE) {
        const int64_t count = kith_min(SHARE, y.rows - r);
        apply_block(kith_rows(y, r, count), kith_rows(x, r, count), w);
    }
    return KITH_OK;
}
