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
    char delimiter; /* of delimited text; otherwise zero */
    int title_rows; /* the lines above the header of delimited text */
    kith_header_column *columns;
    int64_t count, capacity; /* no columns: JSON Lines with no rows */
    int *column_of_field;
} kith_header;

/* Fails, listing the columns, when a field has none. A name that is not there as given may differ
 * in case, in spaces around it, and between space, hyphen and underscore. */
KITH_NODISCARD kith_status kith_header_read(kith_arena *arena, kith_database *database,
                                            const char *path, const kith_consumer *consumer,
                                            kith_header *header);

/* Adds the table function that reads the file's columns. Delimited text starts with its header. */
void kith_header_add_reader(const kith_header *header, kith_sql *sql);
