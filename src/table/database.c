#include "table/database.h"

#include "base/file.h"

#include <malloc.h>
#include <math.h>
#include <omp.h>

/* A thread cannot hold its read buffers in less. */
#define THREAD_MEMORY ((int64_t)40 << 20)
#define MOST_MEMORY ((int64_t)1 << 50)

enum { MEMORY_SHARE = 6 };

struct kith_database {
    struct AdbcDatabase handle;
    struct AdbcConnection connection;
    struct AdbcError error;
    kith_database_settings settings;
};

static void forget_error(kith_database *database)
{
    if (database->error.release) database->error.release(&database->error);
    database->error = (struct AdbcError){0};
}

static kith_status check(kith_database *database, const char *source, AdbcStatusCode code)
{
    const kith_status status =
        code == ADBC_STATUS_OK ? KITH_OK : kith_arrow_fail(source, database->error.message);
    forget_error(database);
    return status;
}

static void close_database(void *held)
{
    kith_database *database = held;
    if (database->connection.private_data) AdbcConnectionRelease(&database->connection, NULL);
    AdbcDatabaseRelease(&database->handle, NULL);
    malloc_trim(0);
}

kith_status kith_database_plan(kith_arena *arena, const char *beside, int64_t thread_bytes,
                               kith_database_settings *out)
{
    kith_draft spill; /* never published, and so a temporary folder */
    char *threads, *memory;
    KITH_TRY(kith_memory_claim(arena, KITH_DATABASE_CODE_BYTES));
    KITH_TRY(kith_draft_begin(arena, beside, &spill));
    const int64_t limit =
        kith_clamp(kith_memory_available() / MEMORY_SHARE, thread_bytes, MOST_MEMORY);
    KITH_TRY(kith_format(arena, &threads, "%d",
                         (int)kith_min(omp_get_max_threads(), limit / thread_bytes)));
    KITH_TRY(kith_format(arena, &memory, "%lldB", (long long)limit));
    *out = (kith_database_settings){limit,
                                    {
                                        {"autoinstall_known_extensions", "false"},
                                        {"autoload_known_extensions", "false"},
                                        {"enable_external_file_cache", "false"},
                                        {"threads", threads},
                                        {"memory_limit", memory},
                                        {"temp_directory", spill.path},
                                    }};
    return KITH_OK;
}

/* It takes as much again as it counts, for the rows in flight. */
kith_status kith_database_claim(kith_arena *arena, const kith_database_settings *settings,
                                double bytes)
{
    enum { EXPANSION = 8 };
    return kith_memory_claim(arena, (int64_t)fmin(EXPANSION * bytes, 2 * (double)settings->limit));
}

const kith_database_settings *kith_database_settings_of(const kith_database *database)
{
    return &database->settings;
}

static kith_status set(kith_database *database, const char *name, const char *value)
{
    return check(database, "DuckDB",
                 AdbcDatabaseSetOption(&database->handle, name, value, &database->error));
}

static kith_status configure(kith_database *database)
{
    const kith_database_settings *settings = &database->settings;
    KITH_TRY(set(database, "driver", KITH_DUCKDB_LIBRARY));
    KITH_TRY(set(database, "entrypoint", "duckdb_adbc_init"));
    for (int i = 0; i < KITH_COUNT(settings->options); i++)
        KITH_TRY(set(database, settings->options[i][0], settings->options[i][1]));
    return KITH_OK;
}

kith_status kith_database_open(kith_arena *arena, const char *beside, kith_database **database)
{
    kith_database *opened;
    KITH_TRY(KITH_ALLOC(arena, &opened, 1));
    KITH_TRY(kith_database_plan(arena, beside, THREAD_MEMORY, &opened->settings));
    struct AdbcError *error = &opened->error;
    KITH_TRY(check(opened, "DuckDB", AdbcDatabaseNew(&opened->handle, error)));
    KITH_TRY(kith_defer(arena, close_database, opened));
    KITH_TRY(configure(opened));
    if (check(opened, "cannot load DuckDB", AdbcDatabaseInit(&opened->handle, error)) != KITH_OK)
        return KITH_EIO;
    KITH_TRY(check(opened, "DuckDB", AdbcConnectionNew(&opened->connection, error)));
    KITH_TRY(
        check(opened, "DuckDB", AdbcConnectionInit(&opened->connection, &opened->handle, error)));
    *database = opened;

    /* A time without a zone means the same on every machine. The buffer lets DuckDB parse the next
     * block of rows while kith works on the last. */
    kith_sql *sql;
    KITH_TRY(kith_sql_begin(arena, &sql));
    kith_sql_add(sql,
                 "SET TimeZone = 'UTC'; SET Calendar = 'gregorian';"
                 " SET streaming_buffer_size = '%dMB'",
                 (int)kith_min(opened->settings.limit >> 24, 16));
    return kith_database_run(opened, sql, "DuckDB");
}

static void release_statement(void *statement)
{
    AdbcStatementRelease(statement, NULL);
}

static kith_status new_statement(kith_arena *arena, kith_database *database,
                                 struct AdbcStatement **statement)
{
    KITH_TRY(KITH_ALLOC(arena, statement, 1));
    KITH_TRY(check(database, "DuckDB",
                   AdbcStatementNew(&database->connection, *statement, &database->error)));
    return kith_defer(arena, release_statement, *statement);
}

static void release_stream(void *held)
{
    struct ArrowArrayStream *stream = held;
    if (stream->release) stream->release(stream);
}

/* A NULL stream asks for no result. */
static kith_status execute(kith_arena *arena, kith_database *database, kith_sql *sql,
                           const char *source, struct ArrowArrayStream *stream)
{
    const char *text;
    struct AdbcStatement *statement;
    KITH_TRY(kith_sql_text(sql, &text));
    KITH_TRY(new_statement(arena, database, &statement));
    KITH_TRY(check(database, source, AdbcStatementSetSqlQuery(statement, text, &database->error)));
    if (stream) KITH_TRY(kith_defer(arena, release_stream, stream));
    return check(database, source,
                 AdbcStatementExecuteQuery(statement, stream, NULL, &database->error));
}

kith_status kith_database_query(kith_arena *arena, kith_database *database, kith_sql *sql,
                                const char *source, struct ArrowArrayStream **stream)
{
    KITH_TRY(KITH_ALLOC(arena, stream, 1));
    return execute(arena, database, sql, source, *stream);
}

kith_status kith_database_ask(kith_arena *arena, kith_database *database, kith_sql *sql,
                              const char *source, kith_answer *out)
{
    KITH_SCRATCH(scratch);
    struct ArrowArrayStream *stream;
    *out = (kith_answer){0};
    KITH_TRY(kith_database_query(&scratch, database, sql, source, &stream));
    for (int64_t room = 0;;) {
        struct ArrowArray *batch;
        KITH_TRY(kith_arrow_next(&scratch, stream, source, &batch));
        if (!batch) return KITH_OK;
        out->cols = batch->n_children;
        KITH_TRY(KITH_RESERVE(arena, &out->cells, &room, (out->rows + batch->length) * out->cols));
        for (int64_t row = 0; row < batch->length; row++, out->rows++) {
            for (int64_t c = 0; c < out->cols; c++) {
                const kith_text text = kith_arrow_text(batch->children[c], row);
                KITH_TRY(kith_format(arena, &out->cells[out->rows * out->cols + c], "%.*s",
                                     text.length, text.bytes));
            }
        }
    }
}

kith_status kith_database_run(kith_database *database, kith_sql *sql, const char *source)
{
    KITH_SCRATCH(scratch);
    return execute(&scratch, database, sql, source, NULL);
}
