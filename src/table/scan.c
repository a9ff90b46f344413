/* This uses DuckDB's own C interface. ADBC can only copy a stream into a table first, which holds
 * 200,000 rows outside the memory limit, and drops the last of them silently when it meets that. */
#include "table/scan.h"

#include <dlfcn.h>
#include <string.h>

/* Handles are pointers, and a function that can fail gives zero when it does not. */
typedef struct {
    int (*create_config)(void **config);
    int (*set_config)(void *config, const char *name, const char *value);
    void (*destroy_config)(void **config);
    int (*open_ext)(const char *path, void **database, void *config, char **error);
    void (*close)(void **database);
    int (*connect)(void *database, void **connection);
    void (*disconnect)(void **connection);
    int (*arrow_scan)(void *connection, const char *view, struct ArrowArrayStream *stream);
    int (*query)(void *connection, const char *sql, void *result);
    const char *(*result_error)(void *result);
    void (*destroy_result)(void *result);
} interface;

/* The library stays loaded, as it does under ADBC. */
static kith_status load(interface *duckdb)
{
    static const char *const names[] = {
        "duckdb_create_config", "duckdb_set_config",   "duckdb_destroy_config", "duckdb_open_ext",
        "duckdb_close",         "duckdb_connect",      "duckdb_disconnect",     "duckdb_arrow_scan",
        "duckdb_query",         "duckdb_result_error", "duckdb_destroy_result"};
    void *library = dlopen(KITH_DUCKDB_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    void *functions[KITH_COUNT(names)];
    _Static_assert(sizeof functions == sizeof *duckdb, "a name for each function");
    for (int i = 0; i < KITH_COUNT(names); i++) {
        functions[i] = library ? dlsym(library, names[i]) : NULL;
        if (!functions[i]) return kith_fail(KITH_EIO, "cannot load DuckDB: %s", dlerror());
    }
    memcpy(duckdb, (const void *)functions, sizeof *duckdb);
    return KITH_OK;
}

kith_status kith_scan(const kith_database_settings *settings, struct ArrowArrayStream *stream,
                      kith_sql *sql, const char *source)
{
    interface duckdb;
    const char *text;
    void *config = NULL, *database = NULL, *connection = NULL;
    uint64_t result[6] = {0}; /* a duckdb_result */
    KITH_TRY(kith_sql_text(sql, &text));
    KITH_TRY(load(&duckdb));
    bool failed = duckdb.create_config(&config);
    for (int i = 0; i < KITH_COUNT(settings->options); i++)
        failed =
            failed || duckdb.set_config(config, settings->options[i][0], settings->options[i][1]);
    failed = failed || duckdb.open_ext(NULL, &database, config, NULL) ||
             duckdb.connect(database, &connection) ||
             duckdb.arrow_scan(connection, "stream", stream);
    kith_status status = failed ? kith_fail(KITH_EIO, "%s: cannot start DuckDB", source) : KITH_OK;
    if (!failed && duckdb.query(connection, text, result))
        status = kith_arrow_fail(source, duckdb.result_error(result));
    duckdb.destroy_result(result);
    duckdb.disconnect(&connection);
    duckdb.close(&database);
    duckdb.destroy_config(&config);
    return status;
}
