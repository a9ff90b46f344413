#include "table/header.h"

#include "base/job.h"
#include "table/edge_list.h"
#include "table/match.h"

enum {
    MOST_TITLE_ROWS = 20,
    MOST_COLUMNS = 1 << 14,
    SAMPLE_ROWS = 64,
    SAMPLE_BYTES = 1 << 18,
    LINE_BYTES = 1 << 22
};

void kith_header_add_call(kith_sql *sql, const char *function, const kith_header *header)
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
    kith_header_add_call(sql, function, header);
    kith_sql_add(sql, ", header = false, quote = '\"', escape = '%c', comment = '', skip = %d",
                 header->backslashes ? '\\' : '"', header->title_rows);
}

/* DuckDB detects a delimiter best from rows that agree with one another. Where they do not, it can
 * go by the first alone, and the reader then reports the row that is at fault. Spark writes a quote
 * within quotes after a backslash. */
typedef enum { BY_AGREEMENT, WITH_BACKSLASHES, BY_FIRST_LINE } detection;

static void add_probe(kith_sql *sql, const char *function, const kith_header *header, detection way)
{
    const bool agree = way != BY_FIRST_LINE;
    const int bytes = agree ? SAMPLE_BYTES : LINE_BYTES;
    add_text_call(sql, function, header);
    if (header->delimiter == ' ') kith_sql_add(sql, ", delim = ' '");
    kith_sql_add(sql,
                 ", all_varchar = true, parallel = false, sample_size = %d, ignore_errors = %s,"
                 " max_line_size = %d, buffer_size = %d)",
                 agree ? SAMPLE_ROWS : 1, agree ? "false" : "true", bytes, bytes);
}

static void add_function(const kith_header *header, kith_sql *sql)
{
    if (header->type.format == KITH_FORMAT_PARQUET) {
        kith_header_add_call(sql, "read_parquet", header);
        kith_sql_add(sql, ")");
        return;
    }
    if (header->by_line) {
        kith_edge_list_add_reader(header, sql);
        return;
    }
    if (header->delimiter) {
        add_text_call(sql, "read_csv", header);
        kith_sql_add(sql,
                     ", auto_detect = false, delim = '%c', max_line_size = %d, buffer_size = %d",
                     header->delimiter, LINE_BYTES, LINE_BYTES);

    } else {
        kith_header_add_call(sql, "read_ndjson", header);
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

void kith_header_add_reader(const kith_header *header, kith_sql *sql)
{
    for (int c = 0; header->padded && c < header->count; c++)
        kith_sql_add(sql, c ? ", nullif(ltrim(c%d), '') AS c%d" : " (SELECT c0", c, c);
    if (header->padded) kith_sql_add(sql, " FROM");
    add_function(header, sql);
    for (int c = 0; c < header->count; c++) kith_sql_add(sql, c ? ", c%d" : " AS t(c%d", c);
    kith_sql_add(sql, header->padded ? "))" : ")");
}

void kith_header_add_kind(const kith_header *header, kith_sql *sql)
{
    kith_sql_add(sql, "(CASE WHEN %s", header->delimiter ? "coalesce(c0" : "(true");
    for (int c = 1; header->delimiter && c < header->count; c++) kith_sql_add(sql, ", c%d", c);
    kith_sql_add(sql, ") IS NULL THEN %d", KITH_ROW_EMPTY);
    if (header->comment)
        kith_sql_add(sql, " WHEN starts_with(c0, '%c') THEN %d", header->comment, KITH_ROW_COMMENT);
    if (header->where_column >= 0) {
        kith_sql_add(sql, " WHEN split_part(coalesce(c%d::VARCHAR, ''), ';', 1) <> ",
                     header->where_column);
        kith_sql_string(sql, header->where_item);
        kith_sql_add(sql, " THEN %d", KITH_ROW_OTHER);
    }
    kith_sql_add(sql, " ELSE %d END)::UTINYINT", KITH_ROW_READ);
}

void kith_header_add_sample(const kith_header *header, int64_t rows, kith_sql *sql)
{
    kith_sql_add(sql, " (FROM (FROM");
    kith_header_add_reader(header, sql);
    kith_sql_add(sql, " OFFSET %d) WHERE ", kith_header_is_row(header));
    kith_header_add_kind(header, sql);
    kith_sql_add(sql, " = %d LIMIT %lld)", KITH_ROW_READ, (long long)rows);
}

/* Replaces the header's columns with a query's rows of name and type. */
static kith_status query_columns(kith_arena *arena, kith_database *database, kith_sql *sql,
                                 kith_header *header)
{
    kith_answer answer;
    header->count = 0;
    KITH_TRY(kith_database_ask(arena, database, sql, header->path, &answer));
    if (answer.rows > MOST_COLUMNS)
        return kith_fail(KITH_EDATA, "%s has more than %d columns", header->path, MOST_COLUMNS);
    KITH_TRY(KITH_ALLOC(arena, &header->columns, answer.rows));
    for (int64_t c = 0; c < answer.rows; c++)
        header->columns[header->count++] =
            (kith_header_column){kith_answer_at(&answer, c, 0), kith_answer_at(&answer, c, 1)};
    return KITH_OK;
}

static kith_status read_parquet_header(kith_arena *arena, kith_database *database,
                                       kith_header *header)
{
    kith_sql *sql;
    KITH_TRY(kith_sql_begin(arena, &sql));
    kith_sql_add(sql, "SELECT column_name, column_type FROM (DESCRIBE FROM");
    add_function(header, sql);
    kith_sql_add(sql, ")");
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
    kith_header_add_call(sql, "read_ndjson_objects", header);
    kith_sql_add(sql, ") %s)) GROUP BY key ORDER BY min(place), key", limit);
    return query_columns(arena, database, sql, header);
}

/* A row may leave out its empty cells, so a key that the first lacks may still be there. */
static kith_status read_json_header(kith_arena *arena, kith_database *database,
                                    const kith_consumer *consumer, kith_header *header)
{
    static const char *const limits[] = {"LIMIT 1", "LIMIT 10000", ""};
    for (int i = consumer->field_count ? 0 : KITH_COUNT(limits) - 1; i < KITH_COUNT(limits); i++) {
        KITH_TRY(read_json_keys(arena, database, limits[i], header));
        if (kith_count_found(header, consumer) == consumer->field_count) break;
    }
    return KITH_OK;
}

/* Takes the first line below the title rows for the header. */
static kith_status read_text_line(kith_arena *arena, kith_database *database, detection way,
                                  kith_header *header)
{
    kith_sql *sniff, *line;
    header->backslashes = way == WITH_BACKSLASHES;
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
    const char *first = consumer->fields[0].name;
    const bool found =
        first ? kith_count_found(line, consumer) > 0 || kith_find_column(line, first) >= 0
              : kith_count_named(line) > 1;
    if (found || kith_count_named(line) > kith_count_named(header)) *header = *line;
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

static kith_status find_header_line(kith_arena *arena, kith_database *database,
                                    const kith_consumer *consumer, kith_header *header)
{
    const int first = header->title_rows;
    bool found = false;
    for (int title_rows = first; title_rows <= first + MOST_TITLE_ROWS && !found; title_rows++) {
        const kith_status status = try_line(arena, database, consumer, title_rows, header, &found);
        if (status == KITH_EDATA && kith_count_named(header) > 1) break; /* a column is missing */
        KITH_TRY(status);
    }
    return KITH_OK;
}

static kith_status number_columns(kith_arena *arena, kith_header *header)
{
    for (int c = 0; c < header->count; c++)
        KITH_TRY(kith_format(arena, (char **)&header->columns[c].name, "%d", c + 1));
    return KITH_OK;
}

static kith_status read_text_header(kith_arena *arena, kith_database *database,
                                    const kith_files *files, const kith_consumer *consumer,
                                    kith_header *header)
{
    header->headless = files->header == KITH_HEADER_NONE;
    if (consumer->edges) KITH_TRY(kith_edge_list_skim(arena, database, header));
    const int comments = header->title_rows;
    if (!header->by_line)
        KITH_TRY(header->headless ? read_text_line(arena, database, BY_FIRST_LINE, header)
                                  : find_header_line(arena, database, consumer, header));
    header->padded = header->count > 1;
    for (int c = 1; c < header->count; c++) header->padded &= *header->columns[c].name == ' ';
    for (int c = 1; header->padded && c < header->count; c++) header->columns[c].name++;
    if (header->headless || (header->by_line && header->count == 0))
        return number_columns(arena, header);
    if (header->count == 0)
        return kith_fail(KITH_EDATA, "%s is empty, or not UTF-8 text: a table needs a header row",
                         header->path);
    if (consumer->edges && !consumer->fields->name && header->count > 1 &&
        files->header == KITH_HEADER_LIKELY && !files->header_file)
        KITH_TRY(kith_edge_list_find_header(database, consumer, header));
    if (header->headless) {
        kith_note("%s: took '%.*s' and '%.*s' in row %d for an edge; if they are a header, add "
                  "\"header\": true to graph.json",
                  header->path, KITH_SHOW(kith_text_of(header->columns[0].name)),
                  KITH_SHOW(kith_text_of(header->columns[1].name)), header->title_rows + 1);
        return number_columns(arena, header);
    }
    if (header->title_rows > comments && kith_count_found(header, consumer))
        kith_note("%s: took row %d for the header", header->path, header->title_rows + 1);
    return KITH_OK;
}

static kith_status read_columns(kith_arena *arena, kith_database *database, const kith_files *files,
                                const kith_consumer *consumer, kith_header *header)
{
    if (kith_path_ends_with(header->path, ".json")) header->type.format = KITH_FORMAT_JSONL;
    if (header->type.format == KITH_FORMAT_PARQUET)
        return read_parquet_header(arena, database, header);
    if (header->type.format == KITH_FORMAT_JSONL)
        return read_json_header(arena, database, consumer, header);
    return read_text_header(arena, database, files, consumer, header);
}

kith_status kith_header_has_rows(kith_database *database, const kith_header *header, bool *has_rows)
{
    KITH_SCRATCH(scratch);
    kith_sql *sql;
    kith_answer first;
    KITH_TRY(kith_sql_begin(&scratch, &sql));
    kith_sql_add(sql, "SELECT '' FROM");
    kith_header_add_sample(header, 1, sql);
    KITH_TRY(kith_database_ask(&scratch, database, sql, header->path, &first));
    *has_rows = first.rows > 0;
    return KITH_OK;
}

kith_status kith_header_read(kith_arena *arena, kith_database *database, const kith_files *files,
                             int64_t file, const kith_consumer *consumer, kith_header *header)
{
    const char *path = files->paths[file],
               *named_in = files->header_file ? files->header_file : path;
    *header = (kith_header){.path = named_in,
                            .type = kith_file_type_of(named_in),
                            .of_edges = consumer->edges,
                            .where_column = KITH_NO_COLUMN};
    KITH_TRY(read_columns(arena, database, files, consumer, header));
    if (header->count == 0) return KITH_OK;
    KITH_TRY(kith_match_fields(arena, header, consumer));
    if (files->where_column) {
        kith_header filter = *header;
        KITH_TRY(kith_match_fields(
            arena, &filter,
            &(kith_consumer){&(kith_field){.name = files->where_column}, .field_count = 1}));
        header->where_column = *filter.column_of_field;
        header->where_item = files->where_item;
    }
    if (!files->header_file) return KITH_OK;
    if (!header->delimiter)
        return kith_fail(KITH_EDATA, "%s must be delimited text, to be a header", named_in);
    bool has_rows;
    KITH_TRY(kith_header_has_rows(database, header, &has_rows));
    if (has_rows)
        return kith_fail(KITH_EDATA, "%s is given as a header, but has rows too", named_in);
    header->path = path;
    header->type.compression = kith_file_type_of(path).compression;
    header->title_rows = 0;
    header->headless = true;
    return KITH_OK;
}
