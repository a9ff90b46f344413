#include "kernels/cpu/gather.h"

/* TILE vectors of sums stay in registers while the entries go by. */
#if defined(__AVX512F__)
enum { LANES = 16, TILE = 16 };
#define LOW_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif defined(__AVX2__)
enum { LANES = 8, TILE = 12 };
#define LOW_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#else
enum { LANES = 4, TILE = 12 };
#define LOW_HALVES 0, 4, 1, 5
#define HIGH_HALVES 2, 6, 3, 7
#endif

enum { VECTOR_BYTES = 4 * LANES, LINES_AHEAD = 96 };

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES), may_alias));

/* Adds one row's `loads` vectors. A bf16 vector widens to its even and its odd columns with one
 * instruction each; they are put back in order when the sums are stored. */
KITH_INLINE void add_vectors(floats *tile, const words *row, float weight, int loads, bool bf16)
{
#pragma GCC unroll 16
    for (int64_t v = 0; v < loads; v++) {
        if (bf16) {
            tile[2 * v] += weight * (floats)(row[v] << 16);
            tile[2 * v + 1] += weight * (floats)(row[v] & 0xffff0000U);
        } else {
            tile[v] += weight * (floats)row[v];
        }
    }
}

KITH_INLINE void gather_tile(floats *sums, const gather_source *from, const char *rows,
                             uint64_t begin, uint64_t end, bool accumulate, int loads, bool bf16)
{
    const int vectors = bf16 ? 2 * loads : loads;
    const int64_t bytes = (int64_t)loads * VECTOR_BYTES;
    const uint64_t ahead = (uint64_t)kith_min(32, LINES_AHEAD / kith_ceil_div(bytes, CACHE_LINE));
    floats tile[TILE];
#pragma GCC unroll 16
    for (int v = 0; v < vectors; v++) tile[v] = (floats){0};

    for (uint64_t e = begin; e < end; e++) {
        if (e + ahead < from->readable) {
            const char *later = rows + from->index[e + ahead] * from->row_bytes;
#pragma GCC unroll 16
            for (int64_t at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch(later + at, 0, 2);
        }
        const int64_t j = from->index[e];
        float weight = from->value ? from->value[e] : 1;
        if (from->col_scale) weight *= from->col_scale[j];
        add_vectors(tile, (const words *)(rows + j * from->row_bytes), weight, loads, bf16);
    }

#pragma GCC unroll 16
    for (int v = 0; v < vectors; v++) {
        floats sum = tile[v];
        if (bf16 && v % 2 == 0) sum = __builtin_shufflevector(tile[v], tile[v + 1], LOW_HALVES);
        if (bf16 && v % 2 == 1) sum = __builtin_shufflevector(tile[v - 1], tile[v], HIGH_HALVES);
        sums[v] = accumulate ? sums[v] + sum : sum;
    }
}

/* Each case is compiled for its own count, so that its loops unroll into registers. */
KITH_INLINE void gather_tiles(floats *sums, const gather_source *from, uint64_t begin, uint64_t end,
                              bool accumulate, bool bf16)
{
    const int widening = bf16 ? 2 : 1, most = TILE / widening;
    const char *rows = from->rows;
    for (int64_t left = kith_ceil_div(from->cols, (int64_t)LANES * widening); left > 0;) {
        int64_t loads;
#define TILE_OF(count) \
    gather_tile(sums, from, rows, begin, end, accumulate, count, bf16), loads = (count)
        if (left >= most)
            TILE_OF(most);
        else if (left >= 8 && most > 8)
            TILE_OF(most > 8 ? 8 : 1);
        else if (left >= 6)
            TILE_OF(6);
        else if (left == 5)
            TILE_OF(5);
        else if (left == 4)
            TILE_OF(4);
        else if (left == 3)
            TILE_OF(3);
        else if (left == 2)
            TILE_OF(2);
        else
            TILE_OF(1);
#undef TILE_OF
        left -= loads;
        rows += loads * VECTOR_BYTES;
        sums += loads * widening;
    }
}

void KERNEL(gather)(float *sums, const gather_source *from, uint64_t begin, uint64_t end,
                    bool accumulate)
{
    if (from->dtype == KITH_BF16)
        gather_tiles((floats *)sums, from, begin, end, accumulate, true);
    else
        gather_tiles((floats *)sums, from, begin, end, accumulate, false);
}
