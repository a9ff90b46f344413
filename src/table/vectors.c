#include "table/vectors.h"

#include "base/cold.h"
#include "base/job.h"
#include "base/strings.h"
#include "table/decimal.h"
#include "table/npy.h"

#include <fcntl.h>
#include <omp.h>
#include <string.h>

enum { PIECE_BYTES = 1 << 21 };

/* Starts the disk on what is written so far, so that the final sync has little left to do. */
static kith_status write_piece(const kith_file *file, const void *bytes, size_t size)
{
    KITH_TRY(kith_file_write(file, bytes, size));
    sync_file_range(fileno(file->stream), 0, 0, SYNC_FILE_RANGE_WRITE);
    return kith_progress(NULL, 0, 0);
}

kith_status kith_npy_write(const char *path, kith_matrix x, bool flat)
{
    KITH_SCRATCH(scratch);
    static const char *const types[] = {[KITH_F32] = "<f4", [KITH_U8] = "|u1", [KITH_U32] = "<u4"};
    const kith_npy_header header = kith_npy_header_of(types[x.dtype], x.rows, flat ? -1 : x.cols);
    const size_t row_bytes = (size_t)x.cols * kith_dtype_bytes(x.dtype);
    const bool direct = x.stride == x.cols && !kith_is_cold(x.data);
    const int64_t piece = kith_ceil_div((direct ? 8LL : 1) * PIECE_BYTES, (int64_t)row_bytes);
    kith_file file;
    char *packed;
    KITH_TRY(kith_file_create(&scratch, path, &file));
    KITH_TRY(kith_file_write(&file, header.bytes, sizeof header));
    KITH_TRY(kith_alloc(&scratch, (void *)&packed, direct ? 0 : piece, row_bytes));
    for (int64_t first = 0; first < x.rows; first += piece) {
        const kith_row_list rows = {kith_matrix_at(x, first, 0), (int64_t)row_bytes,
                                    kith_matrix_bytes(kith_rows(x, 0, 1)),
                                    .count = kith_min(piece, x.rows - first)};
        if (!direct) KITH_TRY(kith_fetch_rows(packed, rows));
        KITH_TRY(write_piece(&file, direct ? rows.base : packed, rows.count * row_bytes));
    }
    return kith_file_finish(&file);
}

static bool is_blank(char byte)
{
    return (unsigned char)byte <= ' ';
}

/* word2vec has no quoting, so where any id has white space, that and % are written as in a URL. */
static kith_status escape_ids(kith_arena *arena, kith_strings *ids)
{
    kith_string_list list = {0};
    bool needed = false;
    for (uint64_t at = 0; at < ids->offset[ids->count]; at++) needed |= is_blank(ids->bytes[at]);
    if (!needed) return KITH_OK;
    for (int64_t i = 0; i < ids->count; i++) {
        const kith_text id = kith_string_at(ids, i);
        KITH_TRY(kith_strings_add(arena, &list, kith_text_of("")));
        for (const char *byte = id.bytes; byte < id.bytes + id.length; byte++) {
            char code[4] = {*byte};
            if (is_blank(*byte) || *byte == '%')
                snprintf(code, sizeof code, "%%%02X", (unsigned char)*byte);
            KITH_TRY(kith_strings_extend(arena, &list, kith_text_of(code)));
        }
    }
    kith_note("some ids have white space, so it is written as %%20 and the like, and %% as %%25");
    *ids = kith_strings_of(&list);
    return KITH_OK;
}

static char *put_line(char *out, kith_text name, const uint32_t *count, kith_matrix row)
{
    out = mempcpy(out, name.bytes, (size_t)name.length);
    if (count) out += snprintf(out, KITH_DECIMAL_BYTES, " %u", *count);
    for (int64_t j = 0; j < row.cols; j++) {
        *out++ = ' ';
        out = row.dtype == KITH_F32
                  ? kith_put_decimal(out, ((const float *)row.data)[j])
                  : kith_put_decimal(out, ((const uint8_t *)row.data)[j]) - strlen(".0");
    }
    *out++ = '\n';
    return out;
}

kith_status kith_word2vec_write(const char *path, kith_strings names, const uint32_t *counts,
                                kith_matrix x)
{
    KITH_SCRATCH(scratch);
    const int parts = omp_get_max_threads();
    int64_t longest = 0;
    KITH_TRY(escape_ids(&scratch, &names));
    for (int64_t r = 0; r < x.rows; r++)
        longest = kith_max(longest, kith_string_at(&names, r).length);
    const int64_t line_room = longest + (x.cols + 2) * KITH_DECIMAL_BYTES,
                  piece = kith_ceil_div(4LL * PIECE_BYTES, line_room);
    kith_file file;
    char *text, **ends;
    KITH_TRY(KITH_ALLOC(&scratch, &text, parts * piece * line_room));
    KITH_TRY(KITH_ALLOC(&scratch, &ends, parts));
    KITH_TRY(kith_file_create(&scratch, path, &file));
    fprintf(file.stream, "%lld %lld\n", (long long)x.rows, (long long)x.cols);
    for (int64_t first = 0; first < x.rows; first += parts * piece) {
#pragma omp parallel for
        for (int p = 0; p < parts; p++) {
            char *end = text + p * piece * line_room;
            for (int64_t r = first + p * piece; r < kith_min(first + (p + 1) * piece, x.rows); r++)
                end = put_line(end, kith_string_at(&names, r), counts ? counts + r : NULL,
                               kith_rows(x, r, 1));
            ends[p] = end;
        }
        kith_forget(kith_matrix_at(x, first, 0), kith_matrix_bytes(kith_rows(x, 0, parts * piece)));
        for (int p = 0; p < parts; p++) {
            const char *start = text + p * piece * line_room;
            KITH_TRY(write_piece(&file, start, (size_t)(ends[p] - start)));
        }
    }
    return kith_file_finish(&file);
}
