#include "table/header.h"

#include "base/job.h"

#include <ctype.h>

enum {
    MOST_TITLE_ROWS = 20,
    MOST_COLUMNS = 1 << 14,
    SAMPLE_ROWS = 64,
    SAMPLE_BYTES = 1 << 18,
    LINE_BYTES = 1 << 22,
    COLUMNS_SHOWN = 30,
    NO_COLUMN = -1,
    SEVERAL_COLUMNS = -2
};

/* ---- Matching fields to columns ---- */

static int fold(char byte)
{
    return byte == ' ' || byte == '-' ? '_' : tolower((unsigned char)byte);
}

static bool are_alike(const char *first, const char *second)
{
    const kith_text a = kith_text_trim(kith_text_of(first));
    const kith_text b = kith_text_trim(kith_text_of(second));
    int same = 0;
    while (same < a.length && same < b.length && fold(a.bytes[same]) == fold(b.bytes[same])) same++;
    return same == a.length && same == b.length;
}

static int find_column(const kith_header *header, const char *name)
{
    int exact = NO_COLUMN, alike = NO_COLUMN;
    for (int c = 0; c < header->count; c++) {
        const char *candidate = header->columns[c].name;
        if (strcmp(candidate, name) == 0) exact = exact == NO_COLUMN ? c : SEVERAL_COLUMNS;
        if (are_alike(candidate, name)) alike = alike == NO_COLUMN ? c : SEVERAL_COLUMNS;
    }
    return exact == NO_COLUMN ? alike : exact;
}

static bool is_named(const kith_header *header, int column)
{
    return kith_text_trim(kith_text_of(header->columns[column].name)).length > 0;
}

static int count_named(const kith_header *header)
{
    int named = 0;
    for (int c = 0; c < header->count; c++) named += is_named(header, c);
    return named;
}

static int find_field(const kith_header *header, const kith_field *fields, int f)
{
    if (fields[f].name) return find_column(header, fields[f].name);
    return f < header->count && is_named(header, f) ? f : NO_COLUMN;
}

static int count_found(const kith_header *header, const kith_consumer *consumer)
{
    int found = 0;
    for (int f = 0; f < consumer->field_count; f++)
        found += find_field(header, consumer->fields, f) != NO_COLUMN;
    return found;
}

static kith_status fail_to_match(const kith_header *header, const kith_field *fields, int f)
{
    if (!fields[f].name)
        kith_error_set("%s has no name for column %d, where an id is expected", header->path,
                       f + 1);
    else if (header->column_of_field[f] == SEVERAL_COLUMNS)
        kith_error_set("%s has more than one column '%s'", header->path, fields[f].name);
    else
        kith_error_set("%s has no column '%s'", header->path, fields[f].name);
    for (int c = 0; c < header->count && c < COLUMNS_SHOWN; c++)
        kith_error_set("%s%s'%.*s'", kith_last_error(), c ? ", " : "; its columns are ",
                       KITH_SHOW(kith_text_of(header->columns[c].name)));
    if (header->count > COLUMNS_SHOWN) kith_error_set("%s, ...", kith_last_error());
    return KITH_EDATA;
}

static kith_status match_fields(kith_arena *arena, kith_header *header,
                                const kith_consumer *consumer)
{
    KITH_TRY(KITH_ALLOC(arena, &header->column_of_field, consumer->field_count));
    for (int f = 0; f < consumer->field_count; f++) {
        header->column_of_field[f] = find_field(header, consumer->fields, f);
        const int column = header->column_of_field[f];
        if (column < 0) return fail_to_match(header, consumer->fields, f);
        if (column != f && column < consumer->field_count && !consumer->fields[column].name)
            return kith_fail(KITH_EDATA,
                             "%s has '%s' as column %d, where an id is expected: name the id "
                             "columns",
                             header->path, header->columns[column].name, column + 1);
    }
    return KITH_OK;
}

/* ---- Asking DuckDB ---- */

static void add_call(kith_sql *sql, const char *function, const kith_header *header)
{
    kith_sql_add(sql, " %s(", function);
    kith_sql_file(sql, header->path);
    kith_sql_add(sql, ", hive_partitioning = false");
    if (header->type.format != KITH_FORMAT_PARQUET)
        kith_sql_add(sql, ", compression = '%s'", kith_compression_name(header->type.compression));
}

/* Left to detect these, DuckDB may take apostrophes for quotes, rows that start with # for
 * comments, and all the rows above a ragged one for a title. */
static void add_text_call(kith_sql *sql, const char *function, const kith_header *header)
{
    add_call(sql, function, header);
    kith_sql_add(sql, ", header = false, quote = '\"', escape = '\"', comment = '', skip = %d",
                 header->title_rows);
}

/* DuckDB detects a delimiter best from rows that agree with one another. Where they do not, it can
 * go by the first alone, and the reader then reports the row that is at fault. */
typedef enum { BY_AGREEMENT, BY_FIRST_LINE } detection;

static void add_probe(kith_sql *sql, const char *function, const kith_header *header, detection way)
{
    const bool agree = way == BY_AGREEMENT;
    const int bytes = agree ? SAMPLE_BYTES : LINE_BYTES;
    add_text_call(sql, function, header);
    kith_sql_add(sql,
                 ", all_varchar = true, parallel = false, sample_size = %d, ignore_errors = %s,"
                 " max_line_size = %d, buffer_size = %d)",
                 agree ? SAMPLE_ROWS : 1, agree ? "false" : "true", bytes, bytes);
}

void kith_header_add_reader(const kith_header *header, kith_sql *sql)
{
    if (header->type.format == KITH_FORMAT_PARQUET) {
        add_call(sql, "read_parquet", header);
        kith_sql_add(sql, ")");
        return;
    }
    if (header->delimiter) {
        add_text_call(sql, "read_csv", header);
        kith_sql_add(sql,
                     ", auto_detect = false, delim = '%c', max_line_size = %d, buffer_size = %d",
                     header->delimiter, LINE_BYTES, LINE_BYTES);
    } else {
        add_call(sql, "read_ndjson", header);
    }
    kith_sql_add(sql, ", columns = {");
    for (int c = 0; c < header->count; c++) {
        if (header->delimiter)
            kith_sql_add(sql, "c%d", c);
        else
            kith_sql_string(sql, header->columns[c].name);
        kith_sql_add(sql, ": 'VARCHAR', ");
    }
    kith_sql_add(sql, "})");
}

/* Replaces the header's columns with a query's rows of name and type. */
static kith_status query_columns(kith_arena *arena, kith_database *database, kith_sql *sql,
                                 kith_header *header)
{
    KITH_SCRATCH(scratch);
    struct ArrowArrayStream *stream;
    KITH_TRY(kith_database_query(&scratch, database, sql, header->path, &stream));
    header->columns = NULL;
    header->count = header->capacity = 0;
    for (;;) {
        struct ArrowArray *batch;
        KITH_TRY(kith_arrow_next(&scratch, stream, header->path, &batch));
        if (!batch) return KITH_OK;
        if (header->count + batch->length > MOST_COLUMNS)
            return kith_fail(KITH_EDATA, "%s has more than %d columns", header->path, MOST_COLUMNS);
        KITH_TRY(KITH_RESERVE(arena, &header->columns, &header->capacity,
                              header->count + batch->length));
        for (int64_t row = 0; row < batch->length; row++) {
            char *cell[2];
            for (int i = 0; i < 2; i++) {
                const kith_text text = kith_arrow_text(batch->children[i], row);
                KITH_TRY(kith_format(arena, &cell[i], "%.*s", text.length, text.bytes));
            }
            header->columns[header->count++] = (kith_header_column){cell[0], cell[1]};
        }
    }
}

static kith_status read_parquet_header(kith_arena *arena, kith_database *database,
                                       kith_header *header)
{
    kith_sql *sql;
    KITH_TRY(kith_sql_begin(arena, &sql));
    kith_sql_add(sql, "DESCRIBE FROM");
    kith_header_add_reader(header, sql);
    return query_columns(arena, database, sql, header);
}

static kith_status read_json_keys(kith_arena *arena, kith_database *database, const char *limit,
                                  kith_header *header)
{
    kith_sql *sql;
    KITH_TRY(kith_sql_begin(arena, &sql));
    kith_sql_add(sql, "SELECT key, 'VARCHAR' FROM (SELECT unnest(keys) AS key,"
                      " generate_subscripts(keys, 1) AS place FROM (SELECT CASE json_type(json)"
                      " WHEN 'OBJECT' THEN json_keys(json) ELSE error('each line must hold one"
                      " JSON object') END AS keys FROM");
    add_call(sql, "read_ndjson_objects", header);
    kith_sql_add(sql, ") %s)) GROUP BY key ORDER BY min(place), key", limit);
    return query_columns(arena, database, sql, header);
}

/* A row may leave out its empty cells, so a key that the first lacks may still be there. */
static kith_status read_json_header(kith_arena *arena, kith_database *database,
                                    const kith_consumer *consumer, kith_header *header)
{
    static const char *const limits[] = {"LIMIT 1", "LIMIT 10000", ""};
    for (int i = 0; i < KITH_COUNT(limits); i++) {
        KITH_TRY(read_json_keys(arena, database, limits[i], header));
        if (count_found(header, consumer) == consumer->field_count) break;
    }
    return KITH_OK;
}

/* Takes the first line below the title rows for the header. */
static kith_status read_text_line(kith_arena *arena, kith_database *database, detection way,
                                  kith_header *header)
{
    kith_sql *sniff, *line;
    KITH_TRY(kith_sql_begin(arena, &sniff));
    kith_sql_add(sniff, "SELECT Delimiter, '' FROM");
    add_probe(sniff, "sniff_csv", header, way);
    KITH_TRY(query_columns(arena, database, sniff, header));
    header->delimiter = header->count ? header->columns[0].name[0] : ',';

    KITH_TRY(kith_sql_begin(arena, &line));
    kith_sql_add(line, "SELECT unnest(list_value(*COLUMNS(*))), 'VARCHAR' FROM (FROM");
    add_probe(line, "read_csv", header, way);
    kith_sql_add(line, " LIMIT 1)");
    return query_columns(arena, database, line, header);
}

/* Keeps the line if it names a wanted column, or two columns when they are taken by position.
 * Failing that, the widest line so far is kept, for the message. */
static bool consider_line(const kith_header *line, const kith_consumer *consumer,
                          kith_header *header)
{
    const bool found =
        consumer->fields[0].name ? count_found(line, consumer) > 0 : count_named(line) > 1;
    if (found || count_named(line) > count_named(header)) *header = *line;
    return found;
}

static kith_status try_line(kith_arena *arena, kith_database *database,
                            const kith_consumer *consumer, int title_rows, kith_header *header,
                            bool *found)
{
    kith_header line = *header;
    line.title_rows = title_rows;
    kith_status status = KITH_OK;
    for (detection way = BY_AGREEMENT; way <= BY_FIRST_LINE && !*found; way++) {
        status = read_text_line(arena, database, way, &line);
        *found = status == KITH_OK && consider_line(&line, consumer, header);
    }
    if (status != KITH_EDATA) return status;
    return kith_fail(KITH_EDATA,
                     "%s cannot be read as CSV: look for text that is not UTF-8, mixed line "
                     "endings, or text after a closing quote",
                     header->path);
}

static kith_status read_text_header(kith_arena *arena, kith_database *database,
                                    const kith_consumer *consumer, kith_header *header)
{
    bool found = false;
    for (int title_rows = 0; title_rows <= MOST_TITLE_ROWS && !found; title_rows++) {
        const kith_status status = try_line(arena, database, consumer, title_rows, header, &found);
        if (status == KITH_EDATA && count_named(header) > 1) break; /* a column is missing */
        KITH_TRY(status);
    }
    if (header->count == 0)
        return kith_fail(KITH_EDATA, "%s is empty, or not UTF-8 text: a table needs a header row",
                         header->path);
    if (found && header->title_rows)
        kith_note("%s: took row %d for the header", header->path, header->title_rows + 1);
    return KITH_OK;
}

kith_status kith_header_read(kith_arena *arena, kith_database *database, const char *path,
                             const kith_consumer *consumer, kith_header *header)
{
    *header = (kith_header){.path = path, .type = kith_file_type_of(path)};
    if (kith_path_ends_with(path, ".json")) header->type.format = KITH_FORMAT_JSONL;
    if (header->type.format == KITH_FORMAT_PARQUET)
        KITH_TRY(read_parquet_header(arena, database, header));
    else if (header->type.format == KITH_FORMAT_JSONL)
        KITH_TRY(read_json_header(arena, database, consumer, header));
    else
        KITH_TRY(read_text_header(arena, database, consumer, header));
    return header->count ? match_fields(arena, header, consumer) : KITH_OK;
}
