/* Composing SQL in which a user's text stays text. */
#pragma once

#include "base/memory.h"

#include <stdio.h>

/* Writing cannot fail until the text is taken, so that composing code reads straight through. */
typedef struct {
    FILE *stream;
    char *text;
    size_t length;
} kith_sql;

KITH_NODISCARD kith_status kith_sql_begin(kith_arena *arena, kith_sql **sql);

/* Adds trusted SQL. A user's text goes through the three calls after it. */
void kith_sql_add(kith_sql *sql, const char *format, ...) KITH_PRINTF(2);
void kith_sql_string(kith_sql *sql, const char *text);
void kith_sql_name(kith_sql *sql, const char *name);

/* A string that names exactly this local file, where DuckDB expects a pattern or an address. */
void kith_sql_file(kith_sql *sql, const char *path);

/* What was written so far. It lasts until the next write. */
KITH_NODISCARD kith_status kith_sql_text(kith_sql *sql, const char **text);
