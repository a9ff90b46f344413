#include "table/profile.h"

#include "table/read.h"

enum { MOST_ROWS = 20000, FEWEST_ROWS = 200, MOST_CELLS = 400000 };

/* In the order of kith_profile. */
static const char *const measures[] = {
    "count(*)",
    "count(DISTINCT v)",
    "count(n)",
    "count_if(n = floor(n))",
    "count_if(regexp_matches(v, '^0\\d+$'))",
    "count_if(CASE WHEN length(v) < 40 THEN isfinite(least(to_seconds(v, true), to_seconds(v, "
    "false))) END)",
    "count_if(len(items) > 1 AND list_count(items) = len(items))",
    "count_if(regexp_matches(v, '^\\[.*\\]$|^[^;]{1,40};'))",
    "count_if(lower(v) IN ('train', 'training', 'val', 'valid', 'validation', 'test', 'testing', "
    "'unseen'))",
    "sum(len(string_split(v, ' ')))",
    "count(DISTINCT len(items))",
    "count(DISTINCT (v, other))",
    "min(n)",
    "max(n)",
};
_Static_assert(sizeof(kith_profile) == KITH_COUNT(measures) * sizeof(double),
               "a measure for each field");

kith_status kith_profile_columns(kith_arena *arena, kith_database *database,
                                 const kith_header *header, int paired_column, kith_profile **out)
{
    KITH_SCRATCH(scratch);
    kith_sql *sql;
    struct ArrowArrayStream *stream;
    KITH_TRY(KITH_ALLOC(arena, out, header->count));
    KITH_TRY(kith_table_define_casts(database));
    KITH_TRY(kith_sql_begin(&scratch, &sql));
    kith_sql_add(sql, "SELECT place::DOUBLE");
    for (int m = 0; m < KITH_COUNT(measures); m++)
        kith_sql_add(sql, ", coalesce(%s, 0)::DOUBLE", measures[m]);
    kith_sql_add(
        sql,
        " FROM (SELECT *, nullif(to_number(v, true), 'nan') AS n, CASE WHEN regexp_matches(v, "
        "'^\\[?\\s*[-.\\d].*[ ,;]') THEN to_vector(v) END AS items FROM (SELECT "
        "unnest(range(%lld)) AS place, c%d AS other, trim(unnest([",
        (long long)header->count, paired_column);
    for (int c = 0; c < header->count; c++) kith_sql_add(sql, "c%d::VARCHAR, ", c);
    kith_sql_add(sql, "])) AS v FROM");
    kith_header_add_sample(header, kith_clamp(MOST_CELLS / header->count, FEWEST_ROWS, MOST_ROWS),
                           sql);
    kith_sql_add(sql, ") WHERE v <> '') GROUP BY place");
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
