/* An in-memory DuckDB, loaded on demand through ADBC. */
#pragma once

#include "table/arrow.h"
#include "table/sql.h"

typedef struct kith_database kith_database;

/* Resident from the first use on, even after the database is closed. */
enum { KITH_DATABASE_CODE_BYTES = 32 << 20 };

typedef struct {
    int64_t limit;             /* on the buffers that DuckDB counts */
    const char *options[6][2]; /* its names for the settings, and their values */
} kith_database_settings;

/* A share of the job's memory, and as many of its threads as get thread_bytes of that. What does
 * not fit goes to a hidden folder beside the given path, which the arena removes. */
KITH_NODISCARD kith_status kith_database_plan(kith_arena *arena, const char *beside,
                                              int64_t thread_bytes, kith_database_settings *out);

/* Counts against the budget what a database takes to read or write a table of this size. */
KITH_NODISCARD kith_status kith_database_claim(kith_arena *arena,
                                               const kith_database_settings *settings,
                                               double bytes);

/* Plans one and opens it. The arena closes it. */
KITH_NODISCARD kith_status kith_database_open(kith_arena *arena, const char *beside,
                                              kith_database **database);
const kith_database_settings *kith_database_settings_of(const kith_database *database);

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
