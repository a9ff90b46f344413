/* Which files a table is made of, and what their names say. */
#pragma once

#include "base/memory.h"

typedef enum {
    KITH_FORMAT_UNKNOWN,
    KITH_FORMAT_CSV,
    KITH_FORMAT_TSV,
    KITH_FORMAT_PARQUET,
    KITH_FORMAT_JSONL
} kith_table_format;

typedef enum { KITH_PLAIN, KITH_GZIP, KITH_ZSTD } kith_compression;

typedef struct {
    kith_table_format format;
    kith_compression compression;
} kith_file_type;

/* By the name's ending, in any case. */
kith_file_type kith_file_type_of(const char *path);
bool kith_path_ends_with(const char *path, const char *ending);

/* About what a file holds once it is unpacked. Zero for NULL, or where there is none. */
double kith_unpacked_bytes(const char *path);

/* As DuckDB spells it. */
const char *kith_compression_name(kith_compression compression);

/* Zero is an empty list. */
typedef struct {
    const char **paths;
    int64_t count, capacity;

    /* Of delimited text. Without a header, columns are called 1, 2 and so on. */
    enum { KITH_HEADER_LIKELY, KITH_HEADER_THERE, KITH_HEADER_NONE } header;
    const char *header_file; /* names the columns of files without one; or NULL */

    /* Unless NULL, only rows are read whose cell in this column starts with this item. */
    const char *where_column, *where_item;
} kith_files;

/* Adds the file of this name or, if there is none, those that match it as a glob, in natural order
 * (part-2 before part-10). A relative name starts at the folder, which is never a pattern. It is an
 * error to find nothing, or a file that the list already holds. */
KITH_NODISCARD kith_status kith_files_add(kith_arena *arena, kith_files *files, const char *folder,
                                          const char *name);
