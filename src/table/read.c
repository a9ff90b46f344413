#include "table/read.h"

#include "table/header.h"
#include "table/integrity.h"

/* Casts from text, as DuckDB macros. None raises an error, which could not name its row: a cell
 * that does not convert becomes NaN beside its text, for block.c to report. */
static const char text_casts[] =
    /* In a file that semicolons do not divide, 1,234 may well be a thousand. */
    "CREATE MACRO IF NOT EXISTS to_number(t, semicolons) AS coalesce(TRY_CAST(t AS DOUBLE),"
    "  CASE WHEN semicolons OR NOT regexp_matches(t, '^\\s*[-+]?[1-9]\\d{0,2},\\d{3}\\s*$')"
    "  THEN TRY_CAST(replace(t, ',', '.') AS DOUBLE) END, 'nan');"

    /* DuckDB would read 1/2/20 as a day in the year 1. */
    "CREATE MACRO IF NOT EXISTS to_seconds(t) AS coalesce("
    "  CASE WHEN length(t) > 7 AND regexp_matches(t, '^\\s*\\d{4}[-/]')"
    "  THEN epoch_us(TRY_CAST(t AS TIMESTAMPTZ)) / 1e6 END, 'nan');"

    /* A list as JSON or Python prints it, or items between semicolons. */
    "CREATE MACRO IF NOT EXISTS to_items(t) AS coalesce("
    "  CASE WHEN regexp_matches(t, '^\\[\\s*([-\"''\\d].*)?\\]$') THEN array_to_string(coalesce("
    "    TRY_CAST(TRY_CAST(t AS JSON) AS VARCHAR[]), TRY_CAST(t AS VARCHAR[])), chr(31)) END,"
    "  replace(t, ';', chr(31)));"

    "CREATE MACRO IF NOT EXISTS to_vector(t) AS TRY_CAST(CASE"
    "  WHEN trim(t, '[] ') = '' THEN NULL"
    "  WHEN contains(t, ';') THEN string_split(replace(trim(t, '[] '), ',', '.'), ';')"
    "  WHEN contains(t, ',') THEN string_split(trim(t, '[] '), ',')"
    "  ELSE regexp_split_to_array(trim(t, '[] '), '\\s+') END AS FLOAT[])";

static bool starts_with(const char *type, const char *start)
{
    return strncmp(type, start, strlen(start)) == 0;
}

/* In the expressions below, $ stands for the column and ? for whether semicolons divide the file.
 */

static const char *cast_of_text(kith_field_kind kind)
{
    static const char *const casts[] = {
        [KITH_FIELD_TEXT] = "$",
        [KITH_FIELD_LIST] = "to_items($)",
        [KITH_FIELD_NUMBER] = "$, to_number($, ?)",
        [KITH_FIELD_TIME] = "$, to_number($, ?), to_seconds($)",
        [KITH_FIELD_VECTOR] = "to_vector($)",
    };
    return casts[kind];
}

#define AS_NUMBER                                                               \
    "CASE WHEN isfinite(TRY_CAST($ AS DOUBLE)) THEN NULL ELSE $::VARCHAR END, " \
    "coalesce(TRY_CAST($ AS DOUBLE), 'nan')"

static const char *cast_of(kith_field_kind kind, const char *type)
{
    if (strcmp(type, "VARCHAR") == 0 || strcmp(type, "JSON") == 0) return cast_of_text(kind);
    const bool is_list = type[strlen(type) - 1] == ']';
    if (kind == KITH_FIELD_NUMBER) return AS_NUMBER;
    if (kind == KITH_FIELD_VECTOR) return is_list ? "$::FLOAT[]" : "to_vector($::VARCHAR)";
    if (kind == KITH_FIELD_LIST && is_list) return "array_to_string($::VARCHAR[], chr(31))";
    if (kind == KITH_FIELD_TIME && (starts_with(type, "TIMESTAMP") || starts_with(type, "DATE")))
        return "CASE WHEN NOT isfinite($) THEN $::VARCHAR END, 'nan'::DOUBLE,"
               " coalesce(epoch_us($) / 1e6, 'nan')";
    if (kind == KITH_FIELD_TIME) return AS_NUMBER ", 'nan'::DOUBLE";

    /* NumPy has no empty cell but NaN, which is no id and no class. */
    const bool is_float = strcmp(type, "DOUBLE") == 0 || strcmp(type, "FLOAT") == 0;
    return is_float ? "CASE WHEN NOT isnan($) THEN $::VARCHAR END" : "$::VARCHAR";
}

static void add_field(kith_sql *sql, const kith_header *header, int column, kith_field_kind kind)
{
    kith_sql_add(sql, ", ");
    for (const char *cast = cast_of(kind, header->columns[column].type); *cast; cast++) {
        if (*cast == '$')
            kith_sql_add(sql, "c%d", column);
        else if (*cast == '?')
            kith_sql_add(sql, header->delimiter == ';' ? "true" : "false");
        else
            kith_sql_add(sql, "%c", *cast);
    }
}

/* The stream that block.h describes. Columns go by position, so their names stay out of it. */
static void add_query(kith_sql *sql, const kith_header *header, const kith_consumer *consumer)
{
    kith_sql_add(sql, "SELECT (");
    if (header->delimiter) {
        kith_sql_add(sql, "coalesce(c0");
        for (int c = 1; c < header->count; c++) kith_sql_add(sql, ", c%d", c);
        kith_sql_add(sql, ") IS NULL");
    } else {
        kith_sql_add(sql, "false");
    }
    kith_sql_add(sql, ")::UTINYINT");
    for (int f = 0; f < consumer->field_count; f++)
        add_field(sql, header, header->column_of_field[f], consumer->fields[f].kind);
    kith_sql_add(sql, " FROM");
    kith_header_add_reader(header, sql);
    for (int c = 0; c < header->count; c++) kith_sql_add(sql, c ? ", c%d" : " AS t(c%d", c);
    kith_sql_add(sql, ")");
}

static kith_status read_rows(kith_database *database, const char *path,
                             const kith_consumer *consumer)
{
    KITH_SCRATCH(scratch);
    kith_header header;
    KITH_TRY(kith_header_read(&scratch, database, path, consumer, &header));
    if (header.count == 0) return KITH_OK;

    const char **names;
    KITH_TRY(KITH_ALLOC(&scratch, &names, consumer->field_count));
    for (int f = 0; f < consumer->field_count; f++)
        names[f] = header.columns[header.column_of_field[f]].name;
    kith_row_stream rows = {.source = path,
                            .names = names,
                            .first_row = header.title_rows + 1,
                            .starts_with_header = header.delimiter != 0};
    kith_sql *sql;
    KITH_TRY(kith_sql_begin(&scratch, &sql));
    add_query(sql, &header, consumer);
    KITH_TRY(kith_database_query(&scratch, database, sql, path, &rows.stream));
    return kith_stream_consume(&rows, consumer);
}

static kith_status read_file(kith_database *database, const char *path,
                             const kith_consumer *consumer)
{
    KITH_SCRATCH(scratch);
    kith_integrity_check *check;
    KITH_TRY(kith_integrity_begin(&scratch, path, &check));
    const kith_status status = read_rows(database, path, consumer);
    /* Damage would also explain a bad row. */
    if (status == KITH_OK || status == KITH_EDATA) KITH_TRY(kith_integrity_end(check));
    return status;
}

kith_status kith_table_read(kith_database *database, const kith_files *files,
                            const kith_consumer *consumer)
{
    KITH_SCRATCH(scratch);
    kith_sql *sql;
    KITH_TRY(kith_sql_begin(&scratch, &sql));
    kith_sql_add(sql, "%s", text_casts);
    KITH_TRY(kith_database_run(database, sql, "DuckDB"));
    for (int64_t i = 0; i < files->count; i++)
        KITH_TRY(read_file(database, files->paths[i], consumer));
    return KITH_OK;
}
