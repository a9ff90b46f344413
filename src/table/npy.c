#include "table/npy.h"

#include "base/hash.h"
#include "base/job.h"
#include "base/spill.h"
#include "kernels/elements.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

enum { MAGIC_BYTES = 6, MOST_HEADER_BYTES = 4096, ALIGNMENT = 64, HALF_EXPONENT = 0x7c00 };

/* The header is a Python dictionary. This gives the text after a key's colon, or "". */
static const char *value_of(const char *header, const char *quoted_key)
{
    const char *key = strstr(header, quoted_key);
    if (!key) return "";
    key += strlen(quoted_key);
    return key + strspn(key, ": ");
}

static kith_status parse_type(const char *text, kith_npy *array)
{
    static const char *const numbers[] = {"f2'", "f4'", "f8'", "i1'", "i2'", "i4'",
                                          "i8'", "u1'", "u2'", "u4'", "u8'", "b1'"};
    if (text[0] == '\'' && (text[1] == '<' || text[1] == '|') && text[2]) {
        const long size = strtol(text + 3, NULL, 10);
        array->kind = text[2];
        array->item_bytes = (int)kith_clamp(size, 1, MOST_HEADER_BYTES) * (text[2] == 'U' ? 4 : 1);
        if (array->kind == 'S' || array->kind == 'U') return KITH_OK;
        for (int i = 0; i < KITH_COUNT(numbers); i++)
            if (strncmp(text + 2, numbers[i], 3) == 0) return KITH_OK;
    }
    return kith_fail(KITH_EDATA,
                     "%s has the type %.*s: save it as little-endian floats, integers or booleans",
                     array->source, (int)kith_min((int64_t)strcspn(text, ","), 20), text);
}

static kith_status parse_shape(const char *text, kith_npy *array)
{
    int64_t shape[2] = {1, 1};
    bool valid = *text == '(';
    for (int i = 0; valid && *(text += strspn(text, "(, L")) != ')'; i++) {
        char *end;
        const long long size = strtoll(text, &end, 10);
        valid = i < 2 && end != text && size >= 0;
        if (valid) shape[i] = size;
        text = end;
    }
    array->rows = shape[0];
    array->cols = shape[1];
    return valid ? KITH_OK
                 : kith_fail(KITH_EDATA, "%s must have one or two dimensions", array->source);
}

kith_status kith_npy_parse(const char *source, const void *bytes, size_t size, kith_npy *array)
{
    const char *file = bytes;
    *array = (kith_npy){.source = source};
    if (size < 12 || memcmp(file, MAGIC, MAGIC_BYTES) != 0 || file[6] < 1 || file[6] > 3)
        return kith_fail(KITH_EDATA, "%s is not a NumPy .npy file", source);
    const size_t length_bytes = file[6] == 1 ? 2 : 4, start = 8 + length_bytes;
    uint32_t length = 0;
    memcpy(&length, file + 8, length_bytes);
    if (length >= MOST_HEADER_BYTES || start + length > size)
        return kith_fail(KITH_EDATA, "%s is damaged: its header is cut short or too long", source);

    char header[MOST_HEADER_BYTES] = {0};
    memcpy(header, file + start, length);
    KITH_TRY(parse_type(value_of(header, "'descr'"), array));
    KITH_TRY(parse_shape(value_of(header, "'shape'"), array));
    array->by_column = *value_of(header, "'fortran_order'") == 'T';
    array->header_bytes = (int64_t)(start + length);
    array->data = file + array->header_bytes;
    kith_forget(file, array->header_bytes);

    size_t needed;
    if (__builtin_mul_overflow(array->rows, array->cols, &needed) ||
        __builtin_mul_overflow(needed, array->item_bytes, &needed) ||
        needed != size - start - length)
        return kith_fail(KITH_EDATA, "%s is damaged: %zu bytes do not hold %lld x %lld items",
                         source, size - start - length, (long long)array->rows,
                         (long long)array->cols);
    return KITH_OK;
}

kith_status kith_npy_open(kith_arena *arena, const char *path, kith_npy *array)
{
    const void *file;
    size_t size;
    KITH_TRY(kith_map_lightly(arena, path, &file, &size));
    return kith_npy_parse(path, file, size, array);
}

kith_status kith_npy_part(kith_arena *arena, const kith_npy *array, const int64_t first[2],
                          const int64_t count[2], kith_npy *part)
{
    const int64_t item = array->item_bytes, line = array->by_column ? array->rows : array->cols;
    kith_row_list lines = {array->data + kith_npy_place(array, first[0], first[1]) * item,
                           count[!array->by_column] * item, line * item,
                           .count = count[array->by_column]};
    *part = *array;
    part->rows = count[0];
    part->cols = count[1];
    KITH_TRY(KITH_ALLOC(arena, &part->data, lines.count * lines.bytes));
    return lines.bytes == lines.stride
               ? kith_fetch((void *)part->data, lines.base, lines.count * lines.bytes)
               : kith_fetch_rows((void *)part->data, lines);
}

static double from_half(uint16_t bits)
{
    return (bits & HALF_EXPONENT) == HALF_EXPONENT ? NAN : kith_from_f16(bits);
}

static uint64_t bits_of(const kith_npy *array, int64_t i)
{
    /* Copies of a constant size are single loads. */
    uint64_t bits = 0;
    switch (array->item_bytes) {
    case 8: memcpy(&bits, array->data + 8 * i, 8); break;
    case 4: memcpy(&bits, array->data + 4 * i, 4); break;
    case 2: memcpy(&bits, array->data + 2 * i, 2); break;
    default: bits = (uint8_t)array->data[i];
    }
    return bits;
}

double kith_npy_number(const kith_npy *array, int64_t i)
{
    const union {
        uint64_t bits;
        float single;
        double twice;
    } item = {bits_of(array, i)};
    const int spare_bits = 64 - 8 * array->item_bytes;
    if (array->kind == 'i') return (double)((int64_t)(item.bits << spare_bits) >> spare_bits);
    if (array->kind != 'f') return (double)item.bits;
    if (array->item_bytes == 2) return from_half((uint16_t)item.bits);
    return array->item_bytes == 4 ? item.single : item.twice;
}

static bool has_not_finite(const void *values, kith_dtype dtype, int64_t begin, int64_t end)
{
    int found = 0; /* no early exit, so that the loops vectorise */
    if (dtype == KITH_F16)
        for (int64_t i = begin; i < end; i++)
            found |= (((const uint16_t *)values)[i] & HALF_EXPONENT) == HALF_EXPONENT;
    else
        for (int64_t i = begin; i < end; i++) found |= !isfinite(((const float *)values)[i]);
    return found;
}

static int64_t first_not_finite_in(const kith_window *window, kith_dtype dtype)
{
    enum { RUN = 1 << 14 };
    const int64_t end = window->end;
    int64_t first = end;
#pragma omp parallel for reduction(min : first) if (end - window->first > RUN)
    for (int64_t begin = window->first; begin < end; begin += RUN)
        if (has_not_finite(window->array, dtype, begin, kith_min(begin + RUN, end)))
            first = kith_min(first, begin);
    while (first < end && !has_not_finite(window->array, dtype, first, first + 1)) first++;
    return first < end ? first : -1;
}

int64_t kith_first_not_finite(const void *values, kith_dtype dtype, int64_t count)
{
    KITH_EACH_WINDOW (window, values, count, kith_dtype_bytes(dtype)) {
        const int64_t first = first_not_finite_in(&window, dtype);
        if (first >= 0) return first;
    }
    return -1;
}

static void convert(const kith_npy *array, kith_dtype dtype, void *out)
{
#pragma omp parallel for
    for (int64_t row = 0; row < array->rows; row++)
        for (int64_t col = 0; col < array->cols; col++) {
            const int64_t to = row * array->cols + col;
            const int64_t from = kith_npy_place(array, row, col);
            if (dtype == KITH_F16)
                ((uint16_t *)out)[to] = (uint16_t)bits_of(array, from);
            else
                ((float *)out)[to] = (float)kith_npy_number(array, from);
        }
}

static kith_status convert_all(kith_arena *arena, const kith_npy *array, kith_dense *matrix)
{
    if (array->rows == 0) return KITH_OK; /* and nothing bounds its columns */
    const int64_t row_bytes = array->cols * (int64_t)kith_dtype_bytes(matrix->dtype);
    const int64_t step = kith_ceil_div(KITH_WINDOW_BYTES / 2, row_bytes);
    KITH_TRY(kith_alloc_anywhere(arena, (void *)&matrix->data, array->rows * row_bytes));
    for (int64_t first = 0; first < array->rows; first += step) {
        KITH_SCRATCH(scratch);
        const int64_t rows = kith_min(step, array->rows - first);
        kith_npy part;
        char *converted;
        KITH_TRY(kith_npy_part(&scratch, array, (int64_t[]){first, 0},
                               (int64_t[]){rows, array->cols}, &part));
        KITH_TRY(KITH_ALLOC(&scratch, &converted, rows * row_bytes));
        convert(&part, matrix->dtype, converted);
        KITH_TRY(kith_deposit((const char *)matrix->data + first * row_bytes, converted,
                              rows * row_bytes));
        KITH_TRY(kith_progress("converting a matrix", first + rows, array->rows));
    }
    return KITH_OK;
}

static kith_status check_and_digest(const char *source, kith_dense *matrix)
{
    const int64_t item = (int64_t)kith_dtype_bytes(matrix->dtype);
    KITH_EACH_WINDOW (w, matrix->data, matrix->rows * matrix->cols, (size_t)item) {
        const int64_t bad = first_not_finite_in(&w, matrix->dtype);
        if (bad >= 0)
            return kith_npy_fail_not_finite(source, bad / matrix->cols, bad % matrix->cols);
        matrix->digest +=
            kith_digest(w.array + w.first * item, (w.end - w.first) * item, w.first * item);
        KITH_TRY(kith_progress("checking a matrix", w.end / matrix->cols, matrix->rows));
    }
    return KITH_OK;
}

kith_status kith_npy_matrix(kith_arena *arena, const kith_npy *array, kith_dense *matrix)
{
    if (array->kind == 'S' || array->kind == 'U' || array->cols == 0)
        return kith_fail(KITH_EDATA, "%s holds no numbers", array->source);

    const kith_dtype dtype = array->kind == 'f' && array->item_bytes == 2 ? KITH_F16 : KITH_F32;
    *matrix = (kith_dense){array->rows, array->cols, dtype, .data = array->data};
    if (array->kind != 'f' || array->item_bytes == 8 || array->by_column ||
        (uintptr_t)array->data % sizeof(float))
        KITH_TRY(convert_all(arena, array, matrix));
    return check_and_digest(array->source, matrix);
}

kith_status kith_npy_read(kith_arena *arena, const char *path, kith_dense *matrix)
{
    kith_npy array;
    KITH_TRY(kith_npy_open(arena, path, &array));
    KITH_TRY(kith_npy_matrix(arena, &array, matrix));
    if (matrix->data != array.data) kith_release(arena, array.data - array.header_bytes);
    return kith_warm(arena, matrix->data);
}

kith_status kith_npy_fail_not_finite(const char *path, int64_t row, int64_t col)
{
    return kith_fail(KITH_EDATA,
                     "%s, row %lld, column %lld (counting from 0): the value is NaN, infinite or "
                     "too large for float32",
                     path, (long long)row, (long long)col);
}

kith_npy_header kith_npy_header_of(const char *descr, int64_t rows, int64_t cols)
{
    enum { BYTES = sizeof(kith_npy_header), START = 10 };
    kith_npy_header header = {MAGIC "\x01"};
    char second[24] = "";
    if (cols >= 0) snprintf(second, sizeof second, " %lld", (long long)cols);
    header.bytes[8] = BYTES - START;
    const int length = snprintf(header.bytes + START, BYTES - START,
                                "{'descr': '%s', 'fortran_order': False, 'shape': (%lld,%s), }",
                                descr, (long long)rows, second);
    memset(header.bytes + START + length, ' ', BYTES - START - length);
    header.bytes[BYTES - 1] = '\n';
    return header;
}
