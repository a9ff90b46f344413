/* An in-memory DuckDB, loaded on demand through ADBC. */
#pragma once

#include "table/arrow.h"
#include "table/sql.h"

typedef struct kith_database kith_database;

/* Takes the job's threads and a share of its memory. What does not fit goes to a hidden folder
 * beside the given path. The arena closes the database and removes that folder. */
KITH_NODISCARD kith_status kith_database_open(kith_arena *arena, const char *beside,
                                              kith_database **database);

/* In these calls, an error names the source: the file that the work is about. */

/* Starts a query, whose stream the arena releases. The next call on the database ends it. */
KITH_NODISCARD kith_status kith_database_query(kith_arena *arena, kith_database *database,
                                               kith_sql *sql, const char *source,
                                               struct ArrowArrayStream **stream);

KITH_NODISCARD kith_status kith_database_run(kith_database *database, kith_sql *sql,
                                             const char *source);

/* A small result whose columns are all text. A null is empty. */
typedef struct {
    int64_t rows, cols;
    char **cells;
} kith_answer;

KITH_NODISCARD kith_status kith_database_ask(kith_arena *arena, kith_database *database,
                                             kith_sql *sql, const char *source, kith_answer *out);

static inline const char *kith_answer_at(const kith_answer *answer, int64_t row, int64_t col)
{
    return row < answer->rows ? answer->cells[row * answer->cols + col] : "";
}

/* Creates a table from a stream, which it takes over. */
KITH_NODISCARD kith_status kith_database_load(kith_database *database, const char *table,
                                              struct ArrowArrayStream *stream, const char *source);
