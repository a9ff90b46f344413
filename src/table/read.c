#include "table/read.h"

#include "table/header.h"
#include "table/integrity.h"

#define YEAR_LAST "'^(\\d\\d?)[-/.](\\d\\d?)[-/.](\\d{4})'"

/* Casts from text, as DuckDB macros. None raises an error, which could not name its row: a cell
 * that does not convert becomes NaN beside its text, for block.c to report. */
static const char text_casts[] =
    /* In a file that semicolons do not divide, 1,234 may well be a thousand. */
    "CREATE MACRO IF NOT EXISTS to_number(t, semicolons) AS coalesce(TRY_CAST(t AS DOUBLE),"
    "  CASE WHEN semicolons OR NOT regexp_matches(t, '^\\s*[-+]?[1-9]\\d{0,2},\\d{3}\\s*$')"
    "  THEN TRY_CAST(replace(t, ',', '.') AS DOUBLE) END, 'nan');"

    /* Dates with the year last. With points the day is first; otherwise the column must tell. */
    "CREATE MACRO IF NOT EXISTS year_first(t, day_first) AS regexp_replace(t, " YEAR_LAST ", CASE"
    "  WHEN day_first OR regexp_matches(t, '^\\d+\\.') THEN '\\3-\\2-\\1'"
    "  WHEN NOT day_first THEN '\\3-\\1-\\2' ELSE '?' END);"

    /* DuckDB would read 1/2/20 as a day in the year 1. */
    "CREATE MACRO IF NOT EXISTS to_instant(t) AS coalesce("
    "  CASE WHEN regexp_matches(t, '^\\d{4}[-/]') THEN epoch_us(TRY_CAST(split_part(t, '[', 1) AS "
    "TIMESTAMPTZ)) END,"
    "  CASE WHEN regexp_matches(t, '\\d{4}') THEN epoch_us(try_strptime(t, ['%Y-%m', '%Y.%m.%d',"
    "    '%Y-%m-%d %I:%M %p', '%Y-%m-%d %I:%M:%S %p', '%d %b %Y', '%d-%b-%Y', '%d %B %Y',"
    "    '%b %d, %Y', '%B %d, %Y', '%b %d %Y', '%B %d %Y'])) END) / 1e6;"
    "CREATE MACRO IF NOT EXISTS to_seconds(t, day_first) AS coalesce(CASE"
    "  WHEN length(t) < 7 OR TRY_CAST(t AS DOUBLE) IS NOT NULL THEN NULL"
    "  WHEN regexp_matches(t, '^\\d{4}') THEN to_instant(t)"
    "  ELSE to_instant(year_first(trim(t), day_first)) END, 'nan');"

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

/* In the expressions below, $ stands for the column, ? for whether semicolons divide the file, and
 * @ for whether the column's dates start with the day. */

static const char *cast_of_text(kith_field_kind kind)
{
    static const char *const casts[] = {
        [KITH_FIELD_TEXT] = "$",
        [KITH_FIELD_LIST] = "to_items($)",
        [KITH_FIELD_NUMBER] = "$, to_number($, ?)",
        [KITH_FIELD_TIME] = "$, to_number($, ?), to_seconds($, @)",
        [KITH_FIELD_VECTOR] = "to_vector($)",
        [KITH_FIELD_LOOSE_VECTOR] = "to_vector($)",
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
    if (kind >= KITH_FIELD_VECTOR) return is_list ? "$::FLOAT[]" : "to_vector($::VARCHAR)";
    if (kind == KITH_FIELD_LIST && is_list) return "array_to_string($::VARCHAR[], chr(31))";
    if (kind == KITH_FIELD_TIME &&
        (kith_starts_with(type, "TIMESTAMP") || kith_starts_with(type, "DATE")))
        return "CASE WHEN NOT isfinite($) THEN $::VARCHAR END, 'nan'::DOUBLE,"
               " coalesce(epoch_us($) / 1e6, 'nan')";
    if (kind == KITH_FIELD_TIME) return AS_NUMBER ", 'nan'::DOUBLE";

    /* NumPy has no empty cell but NaN, which is no id and no class. */
    const bool is_float = strcmp(type, "DOUBLE") == 0 || strcmp(type, "FLOAT") == 0;
    return is_float ? "CASE WHEN NOT isnan($) THEN $::VARCHAR END" : "$::VARCHAR";
}

/* "true", "false" or "NULL". Past the first rows it looks only where they have such dates. */
static kith_status find_day_first(kith_arena *arena, kith_database *database,
                                  const kith_header *header, int column, const char **day_first)
{
    static const int64_t limits[] = {2048, KITH_ALL_ROWS};
    *day_first = "NULL";
    for (int i = 0; i < KITH_COUNT(limits); i++) {
        kith_sql *sql;
        kith_answer answer;
        KITH_TRY(kith_sql_begin(arena, &sql));
        kith_sql_add(
            sql,
            "SELECT CASE WHEN max(d.a::INT) > 12 THEN 'true' WHEN max(d.b::INT) > 12 THEN 'false' "
            "WHEN count(*) THEN 'NULL' END"
            " FROM (SELECT regexp_extract(trim(c%d::VARCHAR), %s, ['a', 'b', 'year']) AS d FROM",
            column, YEAR_LAST);
        kith_header_add_sample(header, limits[i], sql);
        kith_sql_add(sql, ") WHERE d.a <> ''");
        KITH_TRY(kith_database_ask(arena, database, sql, header->path, &answer));
        const char *found = kith_answer_at(&answer, 0, 0);
        if (*found) *day_first = found;
        if (strcmp(found, "NULL") != 0) break;
    }
    return KITH_OK;
}

static kith_status add_field(kith_database *database, const kith_header *header, int column,
                             kith_field field, kith_sql *sql)
{
    KITH_SCRATCH(scratch);
    const char *cast = cast_of(field.kind, header->columns[column].type), *day_first = "";
    if (strchr(cast, '@')) KITH_TRY(find_day_first(&scratch, database, header, column, &day_first));
    if (field.kind >= KITH_FIELD_VECTOR && !field.name) {
        for (int c = 0; c < header->count; c++)
            kith_sql_add(sql, ", %sTRY_CAST(c%d AS FLOAT)", c ? "" : "[", c);
        cast = "]";
    } else {
        kith_sql_add(sql, ", ");
    }
    for (; *cast; cast++) {
        if (*cast == '$')
            kith_sql_add(sql, "c%d", column);
        else if (*cast == '?')
            kith_sql_add(sql, header->delimiter == ';' ? "true" : "false");
        else if (*cast == '@')
            kith_sql_add(sql, "%s::BOOLEAN", day_first);
        else
            kith_sql_add(sql, "%c", *cast);
    }
    return KITH_OK;
}

/* The query gives the stream that block.h describes. Columns go by position, so their names stay
 * out of it. */
static kith_status read_rows(kith_database *database, const kith_files *files, int64_t file,
                             const kith_consumer *consumer)
{
    KITH_SCRATCH(scratch);
    kith_header header;
    const char **names;
    kith_sql *sql;
    KITH_TRY(kith_header_read(&scratch, database, files, file, consumer, &header));
    if (header.count == 0) return KITH_OK;
    KITH_TRY(KITH_ALLOC(&scratch, &names, consumer->field_count));
    KITH_TRY(kith_sql_begin(&scratch, &sql));
    kith_sql_add(sql, "SELECT ");
    kith_header_add_kind(&header, sql);
    for (int f = 0; f < consumer->field_count; f++) {
        names[f] = header.columns[header.column_of_field[f]].name;
        KITH_TRY(add_field(database, &header, header.column_of_field[f], consumer->fields[f], sql));
    }
    kith_sql_add(sql, " FROM");
    kith_header_add_reader(&header, sql);
    kith_row_stream rows = {.source = header.path,
                            .names = names,
                            .first_row = header.title_rows + 1,
                            .starts_with_header = kith_header_is_row(&header)};
    KITH_TRY(kith_database_query(&scratch, database, sql, header.path, &rows.stream));
    return kith_stream_consume(&rows, consumer);
}

static kith_status read_file(kith_database *database, const kith_files *files, int64_t file,
                             const kith_consumer *consumer)
{
    KITH_SCRATCH(scratch);
    kith_integrity_check *check;
    KITH_TRY(kith_database_claim(&scratch, kith_database_settings_of(database),
                                 kith_unpacked_bytes(files->paths[file])));
    KITH_TRY(kith_integrity_begin(&scratch, files->paths[file], &check));
    const kith_status status = read_rows(database, files, file, consumer);
    /* Damage would also explain a bad row. */
    if (status == KITH_OK || status == KITH_EDATA) KITH_TRY(kith_integrity_end(check));
    return status;
}

kith_status kith_table_define_casts(kith_database *database)
{
    KITH_SCRATCH(scratch);
    kith_sql *sql;
    KITH_TRY(kith_sql_begin(&scratch, &sql));
    kith_sql_add(sql, "%s", text_casts);
    return kith_database_run(database, sql, "DuckDB");
}

kith_status kith_table_read(kith_database *database, const kith_files *files,
                            const kith_consumer *consumer)
{
    KITH_TRY(kith_table_define_casts(database));
    for (int64_t i = 0; i < files->count; i++) KITH_TRY(read_file(database, files, i, consumer));
    return KITH_OK;
}
