#include "support/expect.h"

#include "base/job.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

const char *spell_strings(const kith_strings *strings)
{
    const char *text = "";
    for (int64_t i = 0; i < strings->count; i++) {
        const kith_text item = kith_string_at(strings, i);
        text = test_format("%s%s%.*s", text, i ? "|" : "", item.length, item.bytes);
    }
    return text;
}

const char *spell_doubles(const double *values, int64_t count)
{
    const char *text = "";
    for (int64_t i = 0; i < count; i++)
        text = test_format("%s%s%.12g", text, i ? " " : "", values[i]);
    return text;
}

const char *spell_floats(const float *values, int64_t count)
{
    double *wide = test_alloc(count, sizeof *wide);
    for (int64_t i = 0; i < count; i++) wide[i] = values[i];
    return spell_doubles(wide, count);
}

const char *spell_csr(const kith_csr *csr)
{
    const char *text = "";
    for (int64_t row = 0; row < csr->rows; row++) {
        if (row) text = test_format("%s|", text);
        for (uint64_t e = csr->offset[row]; e < csr->offset[row + 1]; e++) {
            text = test_format("%s%s%u", text, e > csr->offset[row] ? " " : "", csr->index[e]);
            if (csr->value) text = test_format("%s:%g", text, csr->value[e]);
        }
    }
    return text;
}

void begin_job(int threads)
{
    assert_ok(kith_job_begin(&test_arena, &(kith_job_settings){.threads = threads}));
}

const char *job_notes(void)
{
    const char *text = "";
    for (size_t i = 0; i < json_array_size(kith_job_notes()); i++)
        text = test_format("%s%s\n", text, json_string_value(json_array_get(kith_job_notes(), i)));
    return text;
}

char *read_bytes(const char *path, size_t *size)
{
    struct stat about;
    assert_int_equal(stat(path, &about), 0);
    *size = (size_t)about.st_size;
    return read_text(path);
}

bool files_are_equal(const char *first, const char *second)
{
    size_t size, other_size;
    const char *bytes = read_bytes(first, &size), *other = read_bytes(second, &other_size);
    return size == other_size && memcmp(bytes, other, size) == 0;
}

int count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing) return -1;
    int count = 0;
    while (readdir(listing)) count++;
    closedir(listing);
    return count - 2;
}
