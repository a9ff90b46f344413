/* NumPy's .npy format, versions 1 to 3. */
#pragma once

#include "base/array.h"
#include "base/file.h"

/* A little-endian array of at most two dimensions. One dimension is a single column. */
typedef struct {
    const char *source;
    char kind; /* NumPy's: f, i, u, b, or S and U for strings */
    int item_bytes;
    bool by_column; /* Fortran order */
    int64_t rows, cols;
    const char *data; /* not aligned; may be cold */
    int64_t header_bytes;
} kith_npy;

/* Checks the header and the size. The array points into the bytes. */
KITH_NODISCARD kith_status kith_npy_parse(const char *source, const void *bytes, size_t size,
                                          kith_npy *array);

/* A file that would crowd the budget is cold. */
KITH_NODISCARD kith_status kith_npy_open(kith_arena *arena, const char *path, kith_npy *array);

/* Copies some rows and columns into ordinary memory. They keep their type and order. */
KITH_NODISCARD kith_status kith_npy_part(kith_arena *arena, const kith_npy *array,
                                         const int64_t first[2], const int64_t count[2],
                                         kith_npy *part);

/* Item i in storage order, of an array of numbers. */
double kith_npy_number(const kith_npy *array, int64_t i);

static inline int64_t kith_npy_place(const kith_npy *array, int64_t row, int64_t col)
{
    return array->by_column ? col * array->rows + row : row * array->cols + col;
}

typedef struct {
    int64_t rows, cols;
    kith_dtype dtype; /* KITH_F16 where the file has it, otherwise KITH_F32 */
    const void *data; /* row-major and finite */
    uint64_t digest;  /* of the data: see base/hash.h */
} kith_dense;

/* An array that already has the right layout is read once, and not copied. The matrix may be cold.
 */
KITH_NODISCARD kith_status kith_npy_matrix(kith_arena *arena, const kith_npy *array,
                                           kith_dense *matrix);

/* The same from a file. This matrix is not cold. */
KITH_NODISCARD kith_status kith_npy_read(kith_arena *arena, const char *path, kith_dense *matrix);

/* The first of these float16 or float32 values that is NaN or infinite, or -1. */
int64_t kith_first_not_finite(const void *values, kith_dtype dtype, int64_t count);

/* The error for such a value in a matrix. */
KITH_NODISCARD kith_status kith_npy_fail_not_finite(const char *path, int64_t row, int64_t col);

/* The bytes that row-major values must follow. descr is NumPy's, such as "<f4". Negative cols gives
 * one dimension. */
typedef struct {
    char bytes[128];
} kith_npy_header;

kith_npy_header kith_npy_header_of(const char *descr, int64_t rows, int64_t cols);
