#include "table/profile.h"

#include "table/match.h"
#include "table/read.h"

enum { MOST_ROWS = 20000, FEWEST_ROWS = 500, MOST_CELLS = 400000, MOST_FILES = 64 };

/* In the order of kith_profile. v is the cell, n its number, and items its vector. */
static const char *const measures[] = {
    "count(v)",
    "count(DISTINCT v)",
    "count(n)",
    "count_if(n = floor(n))",
    "count_if(regexp_matches(v, '^0\\d+$'))",
    "count_if(n IS NULL AND regexp_matches(v, '^-?[$€£]?\\d{1,3}(,\\d{3})*(\\.\\d+)?$'))",
    "count_if(isfinite(least(to_seconds(v[:64], true), to_seconds(v[:64], false))))",
    "count_if(regexp_matches(v, '^\\d+[-/.]\\w+[-/.]\\d+'))",
    "count_if(len(items) > 1 AND list_count(items) = len(items))",
    "count_if(regexp_matches(v, '^\\[.*\\]$|^[^;]{1,40};'))",
    "count_if(regexp_matches(lower(v), '^((train|test)(ing)?|val(id|idation)?|unseen)$'))",
    "sum(len(string_split(v, ' ')))",
    "count(DISTINCT len(items))",
    "min(n)",
    "max(n)",
    "count_if(v = other)",
    "count(DISTINCT coalesce(v, '')) FILTER (other <> '')",
    "count(DISTINCT (v, other)) FILTER (other <> '')",
};
_Static_assert(sizeof(kith_profile) == KITH_COUNT(measures) * sizeof(double),
               "a measure for each field");

/* Each file's cells, in the header's order. */
static kith_status add_rows(kith_database *database, const kith_files *files,
                            const kith_header *header, kith_sql *sql)
{
    const kith_consumer any = {&(kith_field){0}, .edges = header->of_edges};
    for (int64_t file = 0; file < files->count; file += kith_ceil_div(files->count, MOST_FILES)) {
        KITH_SCRATCH(scratch);
        kith_header own = *header;
        const bool other = strcmp(files->paths[file], header->path) != 0;
        if (other) KITH_TRY(kith_header_read(&scratch, database, files, file, &any, &own));
        if (own.count == 0) continue;
        kith_sql_add(sql, "SELECT [");
        for (int c = 0; c < header->count; c++) {
            const int place = other ? kith_find_column(&own, header->columns[c].name) : c;
            kith_sql_add(sql, place < 0 ? "NULL, " : "trim(c%d::VARCHAR), ", place);
        }
        kith_sql_add(sql, "] AS cells FROM");
        kith_header_add_sample(&own, KITH_ALL_ROWS, sql);
        kith_sql_add(sql, " UNION ALL ");
    }
    kith_sql_add(sql, "SELECT []::VARCHAR[] AS cells WHERE false");
    return KITH_OK;
}

kith_status kith_profile_columns(kith_arena *arena, kith_database *database,
                                 const kith_files *files, const kith_header *header,
                                 int paired_column, kith_profile **out)
{
    KITH_SCRATCH(scratch);
    kith_sql *sql;
    struct ArrowArrayStream *stream;
    KITH_TRY(KITH_ALLOC(arena, out, header->count));
    KITH_TRY(kith_table_define_casts(database));
    KITH_TRY(kith_sql_begin(&scratch, &sql));
    kith_sql_add(sql, "WITH sample AS (FROM (");
    KITH_TRY(add_rows(database, files, header, sql));
    kith_sql_add(sql,
                 ") ORDER BY hash(cells) LIMIT %lld),"
                 " typed AS (SELECT unnest(range(len(cells))) AS place, unnest(cells) AS cell, "
                 "cells[%d] AS other FROM sample),"
                 " filled AS (SELECT *, CASE WHEN lower(cell) NOT IN string_split(';%s', ';') THEN "
                 "cell END AS v FROM typed),"
                 " read AS (SELECT *, CASE WHEN v IS NOT NULL THEN nullif(to_number(v, true), "
                 "'nan') END AS n,"
                 " CASE WHEN regexp_matches(v, '^\\[?\\s*[-.\\d].*[ ,;]') THEN to_vector(v) END AS "
                 "items FROM filled)"
                 " SELECT place::DOUBLE",
                 (long long)kith_clamp(MOST_CELLS / header->count, FEWEST_ROWS, MOST_ROWS),
                 paired_column + 1, KITH_MISSING_WORDS);
    for (int m = 0; m < KITH_COUNT(measures); m++)
        kith_sql_add(sql, ", coalesce(%s, 0)::DOUBLE", measures[m]);
    kith_sql_add(sql, " FROM read GROUP BY place");
    KITH_TRY(kith_database_query(&scratch, database, sql, header->path, &stream));
    for (;;) {
        struct ArrowArray *batch;
        KITH_TRY(kith_arrow_next(&scratch, stream, header->path, &batch));
        if (!batch) return KITH_OK;
        for (int64_t row = 0; row < batch->length; row++) {
            double values[1 + KITH_COUNT(measures)];
            for (int m = 0; m < KITH_COUNT(values); m++)
                values[m] = KITH_ARROW_VALUES(double, batch->children[m])[row];
            memcpy(&(*out)[(int)values[0]], values + 1, sizeof **out);
        }
    }
}
