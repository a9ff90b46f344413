#include "embed/hyperedges.h"

#include "base/job.h"

#include <zlib.h>

static kith_status read_column(kith_arena *arena, kith_text text, kith_hyperedge_column *column)
{
    static const char *const words[] = {"complex", "reflexive", "transient", "ignore"};
    bool *const flags[] = {&column->complex, &column->reflexive, &column->transient,
                           &column->ignored};
    char *name;
    KITH_TRY(kith_format(arena, &name, "%.*s", text.length, text.bytes));
    for (char *end; (end = strstr(name, "::")); name = end + 2) {
        int word = 0;
        *end = '\0';
        while (word < KITH_COUNT(words) && strcasecmp(name, words[word]) != 0) word++;
        if (word == KITH_COUNT(words))
            return kith_fail(KITH_EUSAGE,
                             "--columns has the modifier '%s'; they are complex, reflexive, "
                             "transient and ignore",
                             name);
        *flags[word] = true;
    }
    column->name = name;
    if (!*name || strchr(name, '/'))
        return kith_fail(KITH_EUSAGE,
                         "'%.*s' in --columns needs a name that can be part of a file's",
                         KITH_SHOW(text));
    if (column->reflexive && (!column->complex || column->transient))
        return kith_fail(KITH_EUSAGE,
                         "the reflexive column '%s' must be complex, and not transient", name);
    return KITH_RESERVE(arena, &column->offset, &column->room[0], 1);
}

kith_status kith_hyperedges_begin(kith_arena *arena, const char *columns, kith_hyperedges *out)
{
    *out = (kith_hyperedges){.arena = arena};
    for (kith_text rest = kith_text_of(columns), text; kith_next_item(&rest, ' ', &text);) {
        if (out->column_count == KITH_MOST_CLEORA_COLUMNS)
            return kith_fail(KITH_EUSAGE, "--columns has over %d", KITH_MOST_CLEORA_COLUMNS);
        kith_hyperedge_column *column = &out->columns[out->column_count++];
        KITH_TRY(read_column(arena, text, column));
        for (const kith_hyperedge_column *earlier = out->columns; earlier < column; earlier++)
            if (strcmp(earlier->name, column->name) == 0) column->entities = earlier->entities;
        if (column->entities) continue;
        KITH_TRY(KITH_ALLOC(arena, &column->entities, 1));
        *column->entities = (kith_dictionary){.name_arena = arena, .slot_arena = arena};
    }
    return KITH_OK;
}

typedef struct {
    kith_hyperedges *all;
    kith_arena *scratch;
    const char *path;
    kith_string_list waiting[KITH_MOST_CLEORA_COLUMNS]; /* entities that have no code yet */
    int64_t number, skipped, first_skipped;             /* of lines */
} line_reader;

static kith_status add_entity(line_reader *r, int c, kith_text name)
{
    kith_hyperedge_column *column = &r->all->columns[c];
    if (name.length == 0 || column->ignored ||
        (!column->complex && kith_entities_on(column, r->all->lines)))
        return KITH_OK;
    column->offset[r->all->lines + 1]++;
    return kith_strings_add(r->scratch, &r->waiting[c], name);
}

static kith_status begin_line(line_reader *r)
{
    const int64_t line = r->all->lines;
    for (kith_hyperedge_column *column = r->all->columns;
         column < r->all->columns + r->all->column_count; column++) {
        if (line + 2 > column->room[0])
            KITH_TRY(KITH_RESERVE(r->all->arena, &column->offset, &column->room[0], line + 2));
        column->offset[line + 1] = column->offset[line];
    }
    return KITH_OK;
}

static kith_status read_tsv(line_reader *r, kith_text line)
{
    int tabs = 0;
    for (int i = 0; i < line.length; i++) tabs += line.bytes[i] == '\t';
    if (tabs + 1 != r->all->column_count) {
        if (!r->skipped++) r->first_skipped = r->number;
        return KITH_OK;
    }
    KITH_TRY(begin_line(r));
    for (int at = 0, start = 0, c = 0; at <= line.length; at++) {
        if (at < line.length && line.bytes[at] != ' ' && line.bytes[at] != '\t') continue;
        KITH_TRY(add_entity(r, c, (kith_text){line.bytes + start, at - start}));
        c += at < line.length && line.bytes[at] == '\t';
        start = at + 1;
    }
    r->all->lines++;
    return KITH_OK;
}

static kith_status add_value(line_reader *r, int c, const json_t *value)
{
    char digits[24];
    if (json_is_string(value))
        return add_entity(r, c,
                          (kith_text){json_string_value(value), (int)json_string_length(value)});
    if (json_is_integer(value))
        return add_entity(r, c,
                          (kith_text){digits, snprintf(digits, sizeof digits, "%lld",
                                                       json_integer_value(value))});
    if (json_is_null(value) || r->all->columns[c].ignored) return KITH_OK;
    return kith_fail(KITH_EDATA,
                     "%s, line %lld: \"%s\" must be there, as a string or a list of them", r->path,
                     (long long)r->number, r->all->columns[c].name);
}

static kith_status read_json(line_reader *r, kith_text line)
{
    KITH_SCRATCH(scratch);
    json_t *object;
    const kith_status status = kith_json_parse(
        &scratch, (kith_string){line.bytes, (size_t)line.length}, 0, r->number, &object);
    if (status != KITH_OK) return kith_fail(status, "%s, %s", r->path, kith_last_error());
    KITH_TRY(begin_line(r));
    for (int c = 0; c < r->all->column_count; c++) {
        const json_t *value = json_object_get(object, r->all->columns[c].name);
        if (!json_is_array(value)) KITH_TRY(add_value(r, c, value));
        for (size_t i = 0; i < json_array_size(value); i++)
            KITH_TRY(add_value(r, c, json_array_get(value, i)));
    }
    r->all->lines++;
    return KITH_OK;
}

static kith_status number_waiting(line_reader *r)
{
    for (int c = 0; c < r->all->column_count; c++) {
        kith_hyperedge_column *column = &r->all->columns[c];
        const kith_strings names = kith_strings_of(&r->waiting[c]);
        const int64_t total = (int64_t)column->offset[r->all->lines];
        KITH_TRY(KITH_RESERVE(r->all->arena, &column->codes, &column->room[1], total));
        KITH_TRY(
            kith_dictionary_add(column->entities, &names, column->codes + total - names.count));
        r->waiting[c].count = 0;
    }
    return kith_progress("reading", r->number, 0);
}

/* Takes the whole lines off the text's start. */
static kith_status read_lines(line_reader *r, bool json, kith_text *text)
{
    for (const char *end; (end = memchr(text->bytes, '\n', (size_t)text->length));) {
        kith_text line = {text->bytes, (int)(end - text->bytes)};
        *text = (kith_text){end + 1, text->length - line.length - 1};
        line.length -= line.length && end[-1] == '\r';
        if (r->number++ == 0 && line.length >= 3 && memcmp(line.bytes, "\xef\xbb\xbf", 3) == 0)
            line = (kith_text){line.bytes + 3, line.length - 3};
        if (kith_text_trim(line).length) KITH_TRY((json ? read_json : read_tsv)(r, line));
    }
    return number_waiting(r);
}

static void close_file(void *file)
{
    gzclose(file);
}

kith_status kith_hyperedges_read(kith_hyperedges *all, const char *path, bool json)
{
    KITH_SCRATCH(scratch);
    enum { STEP = 1 << 19 };
    line_reader r = {all, &scratch, .path = path};
    const int64_t before = all->lines;
    char *buffer = NULL;
    int64_t room = 0;
    gzFile file = gzopen(path, "rbe");
    if (!file) return kith_fail_errno("cannot open %s", path);
    KITH_TRY(kith_defer(&scratch, close_file, file));

    for (int kept = 0, more = 1, error; more;) {
        KITH_TRY(KITH_RESERVE(&scratch, &buffer, &room, kept + STEP + 1));
        more = gzread(file, buffer + kept, STEP);
        const char *cause = gzerror(file, &error);
        if (more < 0 || error != Z_OK)
            return kith_fail(error == Z_ERRNO ? KITH_EIO : KITH_EDATA, "cannot read %s", cause);
        if (!more) buffer[kept++] = '\n';
        kith_text text = {buffer, kept + more};
        if (kith_text_has(text, '\0'))
            return kith_fail(KITH_EDATA, "%s is not UTF-8 text: it has zero bytes", path);
        KITH_TRY(read_lines(&r, json, &text));
        if (text.length > KITH_LONGEST_HYPEREDGE)
            return kith_fail(KITH_EDATA, "%s, line %lld: a line has at most %d bytes", path,
                             (long long)r.number + 1, KITH_LONGEST_HYPEREDGE);
        memmove(buffer, text.bytes, (size_t)(kept = text.length));
    }
    for (const kith_hyperedge_column *column = all->columns;
         column < all->columns + all->column_count; column++) {
        int64_t empty = 0;
        for (int64_t line = before; !column->ignored && line < all->lines; line++)
            empty += kith_entities_on(column, line) == 0;
        if (empty)
            kith_warn("%s: %lld lines have nothing in column '%s', and add nothing to its pairs",
                      path, (long long)empty, column->name);
    }
    if (r.skipped && all->lines == before)
        return kith_fail(KITH_EDATA, "%s has no line of %d columns between tabs, as --columns says",
                         path, all->column_count);
    if (r.skipped)
        kith_warn("%s: skipped %lld lines that do not have %d columns; the first is line %lld",
                  path, (long long)r.skipped, all->column_count, (long long)r.first_skipped);
    return KITH_OK;
}
