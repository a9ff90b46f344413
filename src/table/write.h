/* Writing a table in the format that its file name asks for. */
#pragma once

#include "base/array.h"
#include "base/error.h"

/* One of strings and floats is set. */
typedef struct {
    const char *name;
    const kith_strings *strings; /* one per row, or "" for an empty cell; may be cold */
    const float *floats;         /* row r is floats[r * stride]; NaN is an empty cell */
    int64_t stride;
    int64_t width; /* unless zero, each cell is a list of this many floats */
    bool bytes;    /* which are whole, and below 256 */
} kith_table_column;

/* Fails with KITH_EUSAGE, listing the formats, unless the name asks for one that kith writes. */
KITH_NODISCARD kith_status kith_table_check_name(const char *path);

/* Writes straight to path: pass a draft's (base/file.h). */
KITH_NODISCARD kith_status kith_table_write(const char *path, const kith_table_column *columns,
                                            int column_count, int64_t rows);
