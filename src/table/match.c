#include "table/match.h"

#include <ctype.h>
#include <stdlib.h>

enum { COLUMNS_SHOWN = 30 };

static int fold(char byte)
{
    return byte == ' ' || byte == '-' ? '_' : tolower((unsigned char)byte);
}

static bool are_alike(kith_text first, const char *second)
{
    const kith_text a = kith_text_trim(first), b = kith_text_trim(kith_text_of(second));
    int same = 0;
    while (same < a.length && same < b.length && fold(a.bytes[same]) == fold(b.bytes[same])) same++;
    return same == a.length && same == b.length;
}

static bool is_named(const kith_header *header, int column)
{
    return kith_text_trim(kith_text_of(header->columns[column].name)).length > 0;
}

int kith_find_role(const kith_header *header, const char *role)
{
    for (int c = 0; c < header->count; c++) {
        const char *colon = strchr(header->columns[c].name, ':');
        if (colon && are_alike((kith_text){colon + 1, (int)strcspn(colon + 1, "({")}, role))
            return c;
    }
    return KITH_NO_COLUMN;
}

int kith_find_column(const kith_header *header, const char *name)
{
    enum { EXACT, ALIKE, UNTYPED, WAYS };
    for (int way = 0; way < WAYS; way++) {
        int found = KITH_NO_COLUMN;
        for (int c = 0; c < header->count; c++) {
            const char *own = header->columns[c].name;
            if (way == EXACT
                    ? strcmp(own, name) == 0
                    : are_alike((kith_text){own, (int)strcspn(own, way == ALIKE ? "" : ":")}, name))
                found = found == KITH_NO_COLUMN ? c : KITH_SEVERAL_COLUMNS;
        }
        if (found != KITH_NO_COLUMN) return found;
    }
    char *end;
    const long place = strtol(name, &end, 10);
    if (!*end && place >= 1 && place <= header->count && !is_named(header, (int)place - 1))
        return (int)place - 1;
    return strcmp(name, "id") == 0 ? kith_find_role(header, "ID") : KITH_NO_COLUMN;
}

int kith_count_named(const kith_header *header)
{
    int named = 0;
    for (int c = 0; c < header->count; c++) named += is_named(header, c);
    return named;
}

static int find_field(const kith_header *header, const kith_field *fields, int f)
{
    if (fields[f].name) return kith_find_column(header, fields[f].name);
    const int end = f < 2 ? kith_find_role(header, f ? "END_ID" : "START_ID") : KITH_NO_COLUMN;
    if (end >= 0) return end;
    return f < header->count && is_named(header, f) ? f : KITH_NO_COLUMN;
}

int kith_count_found(const kith_header *header, const kith_consumer *consumer)
{
    int found = 0;
    for (int f = 0; f < consumer->field_count; f++)
        found += find_field(header, consumer->fields, f) != KITH_NO_COLUMN;
    return found;
}

static kith_status fail_to_match(const kith_header *header, const kith_field *fields, int f)
{
    if (!fields[f].name)
        kith_error_set("%s has no name for column %d, where an id is expected", header->path,
                       f + 1);
    else if (header->column_of_field[f] == KITH_SEVERAL_COLUMNS)
        kith_error_set("%s has more than one column '%s'", header->path, fields[f].name);
    else
        kith_error_set("%s has no column '%s'", header->path, fields[f].name);
    for (int c = 0; c < header->count && c < COLUMNS_SHOWN; c++)
        kith_error_set("%s%s'%.*s'", kith_last_error(), c ? ", " : "; its columns are ",
                       KITH_SHOW(kith_text_of(header->columns[c].name)));
    if (header->count > COLUMNS_SHOWN) kith_error_set("%s, ...", kith_last_error());
    return KITH_EDATA;
}

kith_status kith_match_fields(kith_arena *arena, kith_header *header, const kith_consumer *consumer)
{
    KITH_TRY(KITH_ALLOC(arena, &header->column_of_field, consumer->field_count));
    for (int f = 0; f < consumer->field_count; f++) {
        header->column_of_field[f] = find_field(header, consumer->fields, f);
        const int column = header->column_of_field[f];
        if (column < 0) return fail_to_match(header, consumer->fields, f);
        if (f > 1 && !consumer->fields->name &&
            (column == header->column_of_field[0] || column == header->column_of_field[1]))
            return kith_fail(KITH_EDATA,
                             "%s has '%s' as column %d, where an id is expected: name the id "
                             "columns",
                             header->path, header->columns[column].name, column + 1);
    }
    return KITH_OK;
}
