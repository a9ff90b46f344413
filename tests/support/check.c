#include "support/check.h"

#include "base/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

kith_arena test_arena;

int test_enter(void **state)
{
    (void)state;
    /* A draft that is never published is a temporary folder. */
    const char *temporary = getenv("TMPDIR");
    kith_draft folder;
    assert_ok(kith_draft_begin(&test_arena, test_format("%s/test", temporary ? temporary : "/tmp"),
                               &folder));
    return mkdir(folder.path, S_IRWXU) || chdir(folder.path);
}

int test_leave(void **state)
{
    (void)state;
    kith_arena_clear(&test_arena);
    return chdir("/");
}

void test_check_status(kith_status actual, kith_status expected, const char *text, const char *file,
                       int line)
{
    if (actual == expected && strstr(kith_last_error(), text)) return;
    print_error("expected status %d with \"%s\"; got %d with \"%s\"\n", expected, text, actual,
                actual == KITH_OK ? "" : kith_last_error());
    _fail(file, line);
}

void test_check_near(double actual, double expected, double tolerance, const char *file, int line)
{
    if (fabs(actual - expected) <= tolerance) return;
    print_error("%.9g is not within %g of %.9g\n", actual, tolerance, expected);
    _fail(file, line);
}

void test_check_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part)) return;
    print_error("\"%s\" is not in \"%s\"\n", part, text ? text : "(null)");
    _fail(file, line);
}

void *test_alloc(int64_t count, size_t item_bytes)
{
    void *block = NULL;
    assert_ok(kith_alloc(&test_arena, (void *)&block, count, item_bytes));
    return block;
}

char *test_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    assert_true(length >= 0);
    assert_ok(kith_defer(&test_arena, free, text));
    return text;
}

void write_text(const char *path, const char *text)
{
    assert_ok(kith_file_save(path, text, strlen(text)));
}

char *read_text(const char *path)
{
    const void *data;
    size_t bytes;
    assert_ok(kith_map_file(&test_arena, path, &data, &bytes));
    return memcpy(test_alloc((int64_t)bytes + 1, 1), data, bytes);
}

bool has_real_data(void)
{
    const char *folder = getenv("KITH_DATA");
    return folder && *folder;
}

const char *real_data(const char *path)
{
    if (!has_real_data()) skip();
    return test_format("%s/%s", getenv("KITH_DATA"), path);
}
