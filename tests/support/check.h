/* What every test program shares: cmocka, a temporary folder, and checks on statuses. */
#pragma once

#include "base/memory.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Holds whatever a test allocates. It is cleared when the test ends. */
extern kith_arena test_arena;

/* A test that runs inside its own empty folder, which is removed afterwards. */
#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE(name) cmocka_unit_test_setup_teardown(name, test_enter, test_leave)
int test_enter(void **state);
int test_leave(void **state);

#define assert_ok(call) test_check_status(call, KITH_OK, "", __FILE__, __LINE__)

/* The call fails with this status, and its message contains the text. */
#define assert_fails(call, status, text) test_check_status(call, status, text, __FILE__, __LINE__)

#define assert_near(actual, expected, tolerance) \
    test_check_near(actual, expected, tolerance, __FILE__, __LINE__)

#define assert_contains(text, part) test_check_contains(text, part, __FILE__, __LINE__)

void test_check_status(kith_status actual, kith_status expected, const char *text, const char *file,
                       int line);
void test_check_near(double actual, double expected, double tolerance, const char *file, int line);
void test_check_contains(const char *text, const char *part, const char *file, int line);

/* Zeroed memory, and formatted text, in test_arena. */
void *test_alloc(int64_t count, size_t item_bytes);
char *test_format(const char *format, ...) KITH_PRINTF(1);

void write_text(const char *path, const char *text);
char *read_text(const char *path);

/* A path under KITH_DATA. Skips the test when that is not set. */
const char *real_data(const char *path);

/* main returns this, to report the whole program as skipped. */
enum { TEST_SKIPPED = 77 };
bool has_real_data(void);
