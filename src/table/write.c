#include "table/write.h"

#include "base/job.h"
#include "base/strings.h"
#include "table/database.h"
#include "table/export.h"
#include "table/files.h"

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

static int64_t count_formulas(const kith_strings *cells, int64_t rows)
{
    int64_t count = 0;
#pragma omp parallel for reduction(+ : count)
    for (int64_t row = 0; row < rows; row++) count += is_formula(kith_string_at(cells, row));
    return count;
}

static kith_status defuse_cells(kith_arena *arena, kith_table_column *column, int64_t rows)
{
    kith_string_list list = {0};
    for (int64_t row = 0; row < rows; row++) {
        const kith_text cell = kith_string_at(column->strings, row);
        KITH_TRY(kith_strings_add(arena, &list, kith_text_of(is_formula(cell) ? "'" : "")));
        KITH_TRY(kith_strings_extend(arena, &list, cell));
    }
    kith_strings *defused;
    KITH_TRY(KITH_ALLOC(arena, &defused, 1));
    *defused = kith_strings_of(&list);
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
    kith_sql_add(sql, " FROM output)) TO ");
    kith_sql_string(sql, path);
    kith_sql_add(sql, " (%s, USE_TMP_FILE false", options[type.format]);
    if (type.format != KITH_FORMAT_PARQUET)
        kith_sql_add(sql, ", COMPRESSION '%s'", kith_compression_name(type.compression));
    else if (columns[column_count - 1].width &&
             !columns[column_count - 1].bytes) /* vectors do not compress */
        kith_sql_add(sql,
                     ", COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, ROW_GROUP_SIZE 16384");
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

    struct ArrowArrayStream stream;
    kith_database *database;
    KITH_TRY(kith_stream_of_columns(&scratch, columns, column_count, rows, &stream));
    KITH_TRY(kith_database_open(&scratch, path, &database));
    KITH_TRY(kith_database_load(database, "output", &stream, path));

    kith_sql *sql;
    char *local; /* DuckDB gives a meaning to a leading ~ or s3:// */
    KITH_TRY(kith_format(&scratch, &local, "%s%s", *path == '/' ? "" : "./", path));
    KITH_TRY(kith_sql_begin(&scratch, &sql));
    add_copy(sql, local, columns, column_count);
    return kith_database_run(database, sql, path);
}
