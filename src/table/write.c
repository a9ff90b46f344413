#include "table/write.h"

#include "base/job.h"
#include "base/spill.h"
#include "table/export.h"
#include "table/files.h"
#include "table/scan.h"

#include <ctype.h>

kith_status kith_table_check_name(const char *path)
{
    const kith_file_type type = kith_file_type_of(path);
    if (type.format != KITH_FORMAT_UNKNOWN &&
        (type.format != KITH_FORMAT_PARQUET || type.compression == KITH_PLAIN))
        return KITH_OK;
    return kith_fail(KITH_EUSAGE,
                     "cannot tell a format from the name %s: end it in .csv, .tsv or .jsonl (with "
                     ".gz or .zst to compress), or in .parquet",
                     path);
}

/* ---- Keeping spreadsheets from running cells ---- */

/* After +, - or @, a bare word or number can call nothing. */
static bool is_formula(kith_text cell)
{
    cell = kith_text_trim(cell);
    if (cell.length == 0) return false;
    const char first = cell.bytes[0];
    if (first != '+' && first != '-' && first != '@') return first == '=';
    for (int i = 1; i < cell.length; i++) {
        const unsigned char byte = (unsigned char)cell.bytes[i];
        if (isascii(byte) && !isalnum(byte) && byte != '_' && byte != '.' && byte != '-')
            return true;
    }
    return false;
}

enum { RUN = 1 << 16 };

static int64_t count_formulas(const kith_strings *cells, int64_t rows)
{
    int64_t count = 0;
    for (int64_t first = 0; first < rows; first += RUN) {
        const int64_t end = kith_min(first + RUN, rows);
#pragma omp parallel for reduction(+ : count)
        for (int64_t row = first; row < end; row++) count += is_formula(kith_string_at(cells, row));
        kith_forget_strings(cells, first, end);
    }
    return count;
}

static kith_status defuse_cells(kith_arena *arena, kith_table_column *column, int64_t rows)
{
    kith_string_spool spool = kith_string_spool_new(arena);
    for (int64_t first = 0; first < rows; first += RUN) {
        KITH_SCRATCH(scratch);
        const int64_t end = kith_min(first + RUN, rows);
        kith_string_list list = {0};
        for (int64_t row = first; row < end; row++) {
            const kith_text cell = kith_string_at(column->strings, row);
            KITH_TRY(kith_strings_add(&scratch, &list, kith_text_of(is_formula(cell) ? "'" : "")));
            KITH_TRY(kith_strings_extend(&scratch, &list, cell));
        }
        kith_forget_strings(column->strings, first, end);
        KITH_TRY(kith_string_spool_drain(&spool, &list));
    }
    kith_strings *defused;
    KITH_TRY(KITH_ALLOC(arena, &defused, 1));
    KITH_TRY(kith_string_spool_finish(&spool, defused));
    column->strings = defused;
    return KITH_OK;
}

static kith_status defuse(kith_arena *arena, const kith_table_column **columns, int column_count,
                          int64_t rows)
{
    kith_table_column *safe;
    int64_t changed = 0;
    KITH_TRY(KITH_ALLOC(arena, &safe, column_count));
    for (int c = 0; c < column_count; c++) {
        safe[c] = (*columns)[c];
        const int64_t formulas = safe[c].strings ? count_formulas(safe[c].strings, rows) : 0;
        if (formulas) KITH_TRY(defuse_cells(arena, &safe[c], rows));
        changed += formulas;
        if (!is_formula(kith_text_of(safe[c].name))) continue;
        char *name;
        KITH_TRY(kith_format(arena, &name, "'%s", safe[c].name));
        safe[c].name = name;
        changed++;
    }
    if (changed)
        kith_note("put an apostrophe before %lld cell%s that a spreadsheet would run as a formula; "
                  "Parquet and JSON Lines keep every value exact",
                  (long long)changed, changed == 1 ? "" : "s");
    *columns = safe;
    return KITH_OK;
}

/* ---- Writing ---- */

static void note_alike_names(const kith_table_column *columns, int column_count)
{
    for (int c = 1; c < column_count; c++)
        for (int earlier = 0; earlier < c; earlier++)
            if (strcasecmp(columns[c].name, columns[earlier].name) == 0)
                kith_note("the column '%s' gets a number after its name, to tell it from '%s'",
                          columns[c].name, columns[earlier].name);
}

static void add_column(kith_sql *sql, const kith_table_column *column, int c,
                       kith_table_format format)
{
    if (column->strings)
        kith_sql_add(sql, "nullif(c%d, '')", c);
    else if (column->width)
        kith_sql_add(sql, "c%d::%s[]", c, column->bytes ? "UTINYINT" : "FLOAT");
    else /* Widened as it is, a float's 0.1 would reach JSON as 0.10000000149. */
        kith_sql_add(sql, "nullif(c%d, 'nan'::FLOAT)%s", c,
                     format == KITH_FORMAT_JSONL ? "::VARCHAR::DOUBLE" : "");
    kith_sql_add(sql, " AS ");
    kith_sql_name(sql, column->name);
}

/* DuckDB holds several copies of a batch, and far more as JSON. */
static int64_t thread_bytes(kith_table_format format, int64_t row_bytes)
{
    enum { LEAST = 16 << 20 };
    return kith_max(KITH_BATCH_UNIT * row_bytes * (format == KITH_FORMAT_JSONL ? 64 : 8), LEAST);
}

static void add_copy(kith_sql *sql, const char *path, const kith_table_column *columns,
                     int column_count)
{
    static const char *const options[] = {
        [KITH_FORMAT_CSV] = "FORMAT csv, HEADER",
        [KITH_FORMAT_TSV] = "FORMAT csv, HEADER, DELIMITER '\t'",
        [KITH_FORMAT_PARQUET] = "FORMAT parquet",
        [KITH_FORMAT_JSONL] = "FORMAT json",
    };
    const kith_file_type type = kith_file_type_of(path);
    kith_sql_add(sql, "COPY (FROM (SELECT ");
    for (int c = 0; c < column_count; c++) {
        if (c) kith_sql_add(sql, ", ");
        add_column(sql, &columns[c], c, type.format);
    }
    kith_sql_add(sql, " FROM stream)) TO ");
    kith_sql_string(sql, path);
    kith_sql_add(sql, " (%s, USE_TMP_FILE false", options[type.format]);
    if (type.format != KITH_FORMAT_PARQUET)
        kith_sql_add(sql, ", COMPRESSION '%s'", kith_compression_name(type.compression));
    else /* With a batch to a group, the file does not depend on which thread took which. */
        kith_sql_add(sql, ", ROW_GROUP_SIZE %lld",
                     (long long)kith_batch_rows(columns, column_count));
    if (type.format == KITH_FORMAT_PARQUET && columns[column_count - 1].width &&
        !columns[column_count - 1].bytes) /* vectors do not compress */
        kith_sql_add(sql, ", COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0");
    kith_sql_add(sql, ")");
}

kith_status kith_table_write(const char *path, const kith_table_column *columns, int column_count,
                             int64_t rows)
{
    KITH_SCRATCH(scratch);
    KITH_TRY(kith_table_check_name(path));
    const kith_table_format format = kith_file_type_of(path).format;
    if (format == KITH_FORMAT_CSV || format == KITH_FORMAT_TSV)
        KITH_TRY(defuse(&scratch, &columns, column_count, rows));
    note_alike_names(columns, column_count);

    const int64_t row_bytes = kith_row_bytes(columns, column_count);
    struct ArrowArrayStream stream;
    kith_database_settings settings;
    KITH_TRY(kith_stream_of_columns(&scratch, columns, column_count, rows, &stream));
    KITH_TRY(kith_database_plan(&scratch, path, thread_bytes(format, row_bytes), &settings));
    KITH_TRY(kith_database_claim(&scratch, &settings, (double)(rows * row_bytes)));

    kith_sql *sql;
    char *local; /* DuckDB gives a meaning to a leading ~ or s3:// */
    KITH_TRY(kith_format(&scratch, &local, "%s%s", *path == '/' ? "" : "./", path));
    KITH_TRY(kith_sql_begin(&scratch, &sql));
    add_copy(sql, local, columns, column_count);
    return kith_scan(&settings, &stream, sql, path);
}
