/* Checks that spell arrays out as text, so that an expectation is one readable line. */
#pragma once

#include "base/array.h"
#include "support/check.h"

#define FIXTURE(path) KITH_FIXTURES "/" path

/* As "a|b|c". */
const char *spell_strings(const kith_strings *strings);

/* As "1 2.5 nan". */
const char *spell_doubles(const double *values, int64_t count);
const char *spell_floats(const float *values, int64_t count);

/* As "0 2|1", or "0:1.5 2:3|1:1" where there are values. */
const char *spell_csr(const kith_csr *csr);

#define assert_strings(strings, expected) assert_string_equal(spell_strings(strings), expected)
#define assert_doubles(values, count, expected) \
    assert_string_equal(spell_doubles(values, count), expected)
#define assert_csr(csr, expected) assert_string_equal(spell_csr(csr), expected)

/* Starts a job with these threads, which lasts until the test ends, and so collects notes. */
void begin_job(int threads);

/* The job's notes, a line each. */
const char *job_notes(void);

/* A copy of a file's content that the test may change. */
char *read_bytes(const char *path, size_t *size);
bool files_are_equal(const char *first, const char *second);

/* How many entries a folder has, hidden ones included. */
int count_entries(const char *folder);
