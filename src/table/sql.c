#include "table/sql.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static void end(void *finished)
{
    kith_sql *sql = finished;
    fclose(sql->stream);
    free(sql->text);
}

kith_status kith_sql_begin(kith_arena *arena, kith_sql **sql)
{
    KITH_TRY(KITH_ALLOC(arena, sql, 1));
    (*sql)->stream = open_memstream(&(*sql)->text, &(*sql)->length);
    if (!(*sql)->stream) return kith_fail(KITH_ENOMEM, "out of memory");
    return kith_defer(arena, end, *sql);
}

void kith_sql_add(kith_sql *sql, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(sql->stream, format, arguments);
    va_end(arguments);
}

static void add_quoted(kith_sql *sql, char quote, const char *text)
{
    fputc(quote, sql->stream);
    for (; *text; text++) {
        if (*text == quote) fputc(quote, sql->stream);
        fputc(*text, sql->stream);
    }
    fputc(quote, sql->stream);
}

void kith_sql_string(kith_sql *sql, const char *text)
{
    add_quoted(sql, '\'', text);
}

void kith_sql_name(kith_sql *sql, const char *name)
{
    add_quoted(sql, '"', name);
}

void kith_sql_file(kith_sql *sql, const char *path)
{
    kith_sql_add(sql, *path == '/' ? "'" : "'./");
    for (; *path; path++) {
        if (strchr("*?[", *path))
            kith_sql_add(sql, "[%c]", *path);
        else
            kith_sql_add(sql, *path == '\'' ? "'%c" : "%c", *path);
    }
    kith_sql_add(sql, "'");
}

kith_status kith_sql_text(kith_sql *sql, const char **text)
{
    if (fflush(sql->stream) != 0 || ferror(sql->stream))
        return kith_fail(KITH_ENOMEM, "out of memory");
    *text = sql->text;
    return KITH_OK;
}
