#include "table/files.h"

#include "base/array.h"
#include "base/file.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool ends_with(const char *path, size_t length, const char *ending)
{
    const size_t size = strlen(ending);
    return length >= size && strncasecmp(path + length - size, ending, size) == 0;
}

bool kith_path_ends_with(const char *path, const char *ending)
{
    return ends_with(path, strlen(path), ending);
}

kith_file_type kith_file_type_of(const char *path)
{
    static const struct {
        const char *ending;
        kith_table_format format;
    } formats[] = {
        {".csv", KITH_FORMAT_CSV},         {".tsv", KITH_FORMAT_TSV},
        {".parquet", KITH_FORMAT_PARQUET}, {".pq", KITH_FORMAT_PARQUET},
        {".jsonl", KITH_FORMAT_JSONL},     {".ndjson", KITH_FORMAT_JSONL},
    };
    kith_file_type type = {0};
    if (kith_path_ends_with(path, ".gz")) type.compression = KITH_GZIP;
    if (kith_path_ends_with(path, ".zst")) type.compression = KITH_ZSTD;
    const size_t length = type.compression ? (size_t)(strrchr(path, '.') - path) : strlen(path);
    for (int i = 0; i < KITH_COUNT(formats); i++)
        if (ends_with(path, length, formats[i].ending)) type.format = formats[i].format;
    return type;
}

const char *kith_compression_name(kith_compression compression)
{
    static const char *const names[] = {"uncompressed", "gzip", "zstd"};
    return names[compression];
}

static kith_status add_file(kith_arena *arena, kith_files *files, const char *path)
{
    if (access(path, R_OK) != 0) return kith_fail_errno("cannot open %s", path);
    if (kith_path_is_folder(path))
        return kith_fail(KITH_EIO, "%s is a folder: name its files with a glob, such as *.parquet",
                         path);
    for (int64_t i = 0; i < files->count; i++)
        if (strcmp(files->paths[i], path) == 0)
            return kith_fail(KITH_EDATA, "%s is listed twice for one table", path);
    char *copy;
    KITH_TRY(kith_format(arena, &copy, "%s", path));
    KITH_TRY(KITH_RESERVE(arena, &files->paths, &files->capacity, files->count + 1));
    files->paths[files->count++] = copy;
    return KITH_OK;
}

/* The path as a pattern in which only the name, its last part, is special. */
static kith_status as_pattern(kith_arena *arena, const char *path, const char *name, char **pattern)
{
    const size_t literal = strlen(path) - strlen(name);
    KITH_TRY(KITH_ALLOC(arena, pattern, 2 * (int64_t)strlen(path) + 1));
    char *end = *pattern;
    for (size_t i = 0; path[i]; i++) {
        if (i < literal && strchr("*?[\\", path[i])) *end++ = '\\';
        *end++ = path[i];
    }
    return KITH_OK;
}

static int natural_order(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void free_matches(void *matches)
{
    globfree(matches);
}

kith_status kith_files_add(kith_arena *arena, kith_files *files, const char *folder,
                           const char *name)
{
    glob_t matches = {0};
    KITH_SCRATCH(scratch);
    const bool whole = *name == '/' || strcmp(folder, ".") == 0;
    char *path, *pattern;
    KITH_TRY(kith_format(&scratch, &path, "%s%s%s", whole ? "" : folder, whole ? "" : "/", name));
    if (kith_path_exists(path) || !strpbrk(name, "*?[")) return add_file(arena, files, path);

    KITH_TRY(as_pattern(&scratch, path, name, &pattern));
    KITH_TRY(kith_defer(&scratch, free_matches, &matches));
    if (glob(pattern, GLOB_NOSORT, NULL, &matches) != 0)
        return kith_fail(KITH_EIO, "no file matches %s", path);
    qsort((void *)matches.gl_pathv, matches.gl_pathc, sizeof *matches.gl_pathv, natural_order);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        KITH_TRY(add_file(arena, files, matches.gl_pathv[i]));
    return KITH_OK;
}

double kith_unpacked_bytes(const char *path)
{
    enum { PACKING = 3 };
    struct stat about;
    if (!path || stat(path, &about) != 0) return 0;
    const kith_file_type type = kith_file_type_of(path);
    const bool packed = type.compression != KITH_PLAIN || type.format == KITH_FORMAT_PARQUET ||
                        kith_path_ends_with(path, ".npz");
    return (double)about.st_size * (packed ? PACKING : 1);
}
