/* Finding a file's columns, and the ones among them that the fields ask for. */
#pragma once

#include "table/block.h"
#include "table/database.h"
#include "table/files.h"

typedef struct {
    const char *name;
    const char *type; /* DuckDB's */
} kith_header_column;

typedef struct {
    const char *path;
    kith_file_type type;
    char delimiter;         /* of delimited text; otherwise zero */
    int title_rows;         /* the lines above the header of delimited text */
    bool headless;          /* its rows follow those lines at once */
    bool padded;            /* a space follows each delimiter of its first row */
    bool backslashes;       /* escape its quotes */
    bool of_edges, by_line; /* see edge_list.h */
    char comment;           /* starts its comments; or zero */
    int where_column;       /* see kith_files; or negative */
    const char *where_item;
    kith_header_column *columns;
    int64_t count; /* no columns: JSON Lines with no rows */
    int *column_of_field;
} kith_header;

/* Of one of the files. With a field_count of zero, the first field only helps to find the header.
 * It fails, listing the columns, when a field has none. */
KITH_NODISCARD kith_status kith_header_read(kith_arena *arena, kith_database *database,
                                            const kith_files *files, int64_t file,
                                            const kith_consumer *consumer, kith_header *header);

static inline bool kith_header_is_row(const kith_header *header)
{
    return header->delimiter && !header->headless;
}

KITH_NODISCARD kith_status kith_header_has_rows(kith_database *database, const kith_header *header,
                                                bool *has_rows);

/* Starts a call of one of DuckDB's readers on the file. */
void kith_header_add_call(kith_sql *sql, const char *function, const kith_header *header);

/* Adds a table of the file's columns, as c0, c1 and so on. It starts with any header row. */
void kith_header_add_reader(const kith_header *header, kith_sql *sql);

/* Adds a number for that table's rows: their kith_row_kind. */
void kith_header_add_kind(const kith_header *header, kith_sql *sql);

#define KITH_ALL_ROWS (INT64_MAX / 4)

/* Adds a subquery of the first rows that are read. */
void kith_header_add_sample(const kith_header *header, int64_t rows, kith_sql *sql);
