#include "table/edge_list.h"

#include "table/match.h"

enum { FIRST_LINES = 256, SHAPE_ROWS = 10000, SKIMMED_BYTES = 1 << 18, BUFFER_BYTES = 1 << 22 };

/* An id's spelling, with every number alike. */
#define SHAPE(id) "regexp_replace(" id ", '\\d+', '0', 'g')"

static void add_lines(const kith_header *header, int buffer_bytes, kith_sql *sql)
{
    kith_header_add_call(sql, "read_csv", header);
    kith_sql_add(sql,
                 ", header = false, auto_detect = false, delim = chr(1), quote = '', columns = "
                 "{line: 'VARCHAR'}, max_line_size = %d, buffer_size = %d",
                 buffer_bytes, buffer_bytes);
}

static void add_cells(const kith_header *header, kith_sql *sql)
{
    if (header->delimiter == ' ')
        kith_sql_add(sql, "list_filter(string_split(line, ' '), lambda cell: cell <> '')");
    else
        kith_sql_add(sql, "string_split(line, '%c')", header->delimiter);
}

void kith_edge_list_add_reader(const kith_header *header, kith_sql *sql)
{
    kith_sql_add(sql,
                 " (SELECT CASE WHEN starts_with(line, chr(%d)) THEN line WHEN len(cells) NOT IN "
                 "(0, %lld) THEN"
                 " error('the line [' || line[:80] || '] does not have the %lld columns of the "
                 "first') ELSE ",
                 header->comment, (long long)header->count, (long long)header->count);
    for (int c = 0; c < header->count; c++) {
        kith_sql_add(
            sql,
            "CASE WHEN cells[%d] LIKE '\"%%\"' THEN cells[%d][2:-2] ELSE nullif(cells[%d], '') END",
            c + 1, c + 1, c + 1);
        kith_sql_add(sql, c ? ", " : " END, ");
    }
    kith_sql_add(sql, "FROM (SELECT line, ");
    add_cells(header, sql);
    kith_sql_add(sql, " AS cells FROM");
    add_lines(header, BUFFER_BYTES, sql);
    kith_sql_add(sql, ") OFFSET %d))", header->title_rows);
}

static kith_status name_columns(kith_arena *arena, kith_database *database, const char *line,
                                kith_header *header)
{
    kith_sql *sql;
    kith_answer names;
    KITH_TRY(kith_sql_begin(arena, &sql));
    kith_sql_add(sql, "SELECT trim(unnest(");
    add_cells(header, sql);
    kith_sql_add(sql, "), '\"') FROM (SELECT nullif(");
    kith_sql_string(sql, line);
    kith_sql_add(sql, ", '') AS line)");
    KITH_TRY(kith_database_ask(arena, database, sql, header->path, &names));
    KITH_TRY(KITH_ALLOC(arena, &header->columns, names.rows));
    for (; header->count < names.rows; header->count++)
        header->columns[header->count] =
            (kith_header_column){kith_answer_at(&names, header->count, 0), "VARCHAR"};
    return KITH_OK;
}

/* The first of the delimiters that every row has, or zero. */
static char find_delimiter(const kith_answer *lines, int first, char comment)
{
    for (const char *delimiter = "\t,;| "; *delimiter; delimiter++) {
        bool everywhere = true;
        for (int row = first; row < lines->rows; row++) {
            const char *line = kith_answer_at(lines, row, 0);
            everywhere &= !*line || *line == comment || strchr(line, *delimiter);
        }
        if (everywhere) return *delimiter;
    }
    return 0;
}

kith_status kith_edge_list_skim(kith_arena *arena, kith_database *database, kith_header *header)
{
    kith_sql *sql;
    kith_answer lines;
    KITH_TRY(kith_sql_begin(arena, &sql));
    kith_sql_add(sql, "FROM");
    add_lines(header, SKIMMED_BYTES, sql);
    kith_sql_add(sql, ", parallel = false, strict_mode = false, ignore_errors = true) LIMIT %d",
                 FIRST_LINES);
    const kith_status status = kith_database_ask(arena, database, sql, header->path, &lines);
    if (status != KITH_OK)
        return status == KITH_EDATA ? KITH_OK : status; /* reading will say why */

    /* "#tag" may be an id, so the first comment has a space after its mark. */
    const char *line = kith_answer_at(&lines, 0, 0);
    if (*line && strchr("#%", *line) && strchr(" \t#", line[1])) header->comment = *line;
    while (header->comment && header->title_rows < lines.rows &&
           (!*line || *line == header->comment))
        line = kith_answer_at(&lines, ++header->title_rows, 0);
    const char delimiter = find_delimiter(&lines, header->title_rows, header->comment);
    header->by_line = header->comment || (delimiter == ' ' && !strpbrk(line, "\t,;\""));
    if (delimiter == ' ') header->delimiter = ' ';
    if (!header->by_line) return KITH_OK;
    header->delimiter = delimiter;
    if (delimiter) return name_columns(arena, database, line, header);
    return kith_fail(
        KITH_EDATA, "%s: its first edges do not all have tabs, commas or spaces between their ends",
        header->path);
}

kith_status kith_edge_list_find_header(kith_database *database, const kith_consumer *consumer,
                                       kith_header *header)
{
    KITH_SCRATCH(scratch);
    kith_sql *sql;
    kith_answer alike;
    const char *names[] = {header->columns[0].name, header->columns[1].name};
    if (kith_find_role(header, "START_ID") >= 0 || !*names[0]) return KITH_OK;
    for (int end = 0; end < 2; end++)
        header->headless |=
            (consumer->knows && consumer->knows(consumer->state, end, kith_text_of(names[end]))) ||
            (*names[end] && !names[end][strspn(names[end], "0123456789")]);
    if (header->headless) return KITH_OK;
    KITH_TRY(kith_sql_begin(&scratch, &sql));
    kith_sql_add(sql, "SELECT '' FROM (SELECT unnest([c0, c1]) AS id FROM");
    kith_header_add_sample(header, SHAPE_ROWS, sql);
    kith_sql_add(sql, ") WHERE " SHAPE("id") " IN (SELECT " SHAPE("unnest") " FROM unnest([");
    for (int end = 0; end < 2; end++) {
        kith_sql_string(sql, names[end]);
        kith_sql_add(sql, end ? "])) LIMIT 1" : ", ");
    }
    const kith_status status = kith_database_ask(&scratch, database, sql, header->path, &alike);
    header->headless = status == KITH_OK && alike.rows;
    return status == KITH_EDATA ? KITH_OK : status;
}
