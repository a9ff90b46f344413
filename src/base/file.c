#include "base/file.h"

#include "base/cold.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool kith_path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool kith_path_is_folder(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

int64_t kith_folder_bytes(const char *path)
{
    DIR *listing = opendir(path);
    if (!listing) return 0;
    const int folder = dirfd(listing);
    int64_t bytes = 0;
    struct stat about;
    for (const struct dirent *entry; folder >= 0 && (entry = readdir(listing));)
        if (fstatat(folder, entry->d_name, &about, 0) == 0 && S_ISREG(about.st_mode))
            bytes += about.st_size;
    closedir(listing);
    return bytes;
}

bool kith_path_is_within(const char *path, const char *folder)
{
    char inner[PATH_MAX], outer[PATH_MAX];
    if (!path || !folder || !realpath(path, inner) || !realpath(folder, outer)) return false;
    const size_t length = strlen(outer);
    return strncmp(inner, outer, length) == 0 && (inner[length] == '/' || inner[length] == '\0');
}

kith_status kith_check_apart(const char *output, const char *input)
{
    if (!kith_path_is_within(output, input) && !kith_path_is_within(input, output)) return KITH_OK;
    return kith_fail(KITH_EUSAGE, "the output %s would overwrite the input %s", output, input);
}

static void close_stream(void *stream)
{
    fclose(stream);
}

kith_status kith_file_create(kith_arena *arena, const char *path, kith_file *file)
{
    *file = (kith_file){.stream = fopen(path, "wbe"), .path = path};
    if (!file->stream) return kith_fail_errno("cannot create %s", path);
    return kith_defer(arena, close_stream, file->stream);
}

kith_status kith_file_write(const kith_file *file, const void *data, size_t bytes)
{
    KITH_EACH_WINDOW (w, data, (int64_t)bytes, 1) {
        const size_t size = (size_t)(w.end - w.first);
        if (fwrite((const char *)data + w.first, 1, size, file->stream) != size)
            return kith_fail_errno("cannot write %s", file->path);
    }
    return KITH_OK;
}

kith_status kith_file_finish(const kith_file *file)
{
    if (fflush(file->stream) != 0 || ferror(file->stream))
        return kith_fail_errno("cannot write %s", file->path);
    return KITH_OK;
}

kith_status kith_file_save(const char *path, const void *data, size_t bytes)
{
    KITH_SCRATCH(scratch);
    kith_file file;
    KITH_TRY(kith_file_create(&scratch, path, &file));
    KITH_TRY(kith_file_write(&file, data, bytes));
    return kith_file_finish(&file);
}
