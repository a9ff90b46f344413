/* From an Arrow stream to large blocks of checked cells. */
#pragma once

#include "base/strings.h"
#include "table/arrow.h"

/* Separates the items in a cell of a list field: ASCII's unit separator. */
#define KITH_ITEM_SEPARATOR '\x1f'

typedef enum {
    KITH_FIELD_TEXT,
    KITH_FIELD_LIST,
    KITH_FIELD_NUMBER,
    KITH_FIELD_TIME,
    KITH_FIELD_VECTOR,
    KITH_FIELD_LOOSE_VECTOR /* whose items may be NaN */
} kith_field_kind;

/* A column to read, and what to read it as. */
typedef struct {
    const char
        *name; /* NULL for the column at the field's own position; for a vector, all columns */
    kith_field_kind kind;
} kith_field;

/* One field's cells. An empty cell is "", NaN or a vector of no items; other numbers are finite. */
typedef struct {
    const char *name;     /* as the table spells it */
    kith_strings text;    /* TEXT and LIST */
    const double *number; /* NUMBER, and TIME where the cell is a number */
    const double *date;   /* TIME where it is a date: seconds since 1970, UTC */
    kith_csr vector;      /* VECTOR: offsets and values only */
} kith_cells;

/* Consecutive rows of one source. */
typedef struct {
    const char *source;
    int64_t first_row; /* as a person counts: from one, and with the header where there is one */
    int64_t rows;
    const kith_cells *cells; /* per field */
    bool below_header;       /* a row of the source gave their names */
} kith_block;

/* Fails with KITH_EDATA, and a message that starts with the place of a block's row. */
#define kith_fail_at(block, row, ...) \
    (kith_error_set(__VA_ARGS__), kith_block_locate(block, row), KITH_EDATA)
void kith_block_locate(const kith_block *block, int64_t row);

/* What to read from a table, and who takes it. */
typedef struct {
    const kith_field *fields;
    int field_count;
    kith_status (*take)(void *state, const kith_block *block);
    void *state;

    /* An edge list may have comments, spaces between its columns, and no header. */
    bool edges;
    bool (*knows)(void *state, int end, kith_text id); /* optional */
} kith_consumer;

typedef enum { KITH_ROW_READ, KITH_ROW_EMPTY, KITH_ROW_COMMENT, KITH_ROW_OTHER } kith_row_kind;

/* A stream whose first column is a kith_row_kind, as uint8. Then, for each field:
 *   TEXT, LIST   utf8
 *   NUMBER       utf8 as typed (needed only where it is no number), float64 or NaN
 *   TIME         those two, then float64 seconds or NaN
 *   VECTOR       list of float32 */
typedef struct {
    struct ArrowArrayStream *stream;
    const char *source;
    const char *const *names; /* per field */
    int64_t first_row;
    bool starts_with_header;
} kith_row_stream;

/* Hands over every row in order, in one block or more. Empty rows and comments are counted in a
 * note instead. */
KITH_NODISCARD kith_status kith_stream_consume(const kith_row_stream *rows,
                                               const kith_consumer *consumer);
