#include "base/file.h"

#include "base/job.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WALK_DESCRIPTORS = 16 };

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

static bool is_within(const char *path, const char *folder)
{
    const size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

bool kith_paths_overlap(const char *output, const char *input)
{
    char written[PATH_MAX], read[PATH_MAX];
    return realpath(output, written) && realpath(input, read) &&
           (is_within(written, read) || is_within(read, written));
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    remove(path);
    return 0;
}

static void remove_tree(void *path)
{
    nftw(path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
}

static int sync_entry(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return -1;
    const int result = fsync(file);
    close(file);
    return result;
}

kith_status kith_draft_begin(kith_arena *arena, const char *destination, kith_draft *draft)
{
    /* Renaming over a link would replace the link, and over a device the device. */
    char resolved[PATH_MAX];
    struct stat about;
    if (stat(destination, &about) == 0 && !S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode))
        return kith_fail(KITH_EIO, "cannot write %s: it is not a file or a folder", destination);
    if (lstat(destination, &about) == 0 && S_ISLNK(about.st_mode) &&
        realpath(destination, resolved))
        destination = resolved;

    char *target, *parent, *name, *holder, *path;
    KITH_TRY(kith_format(arena, &target, "%s", destination));
    KITH_TRY(kith_format(arena, &parent, "%s", destination));
    KITH_TRY(kith_format(arena, &name, "%s", destination));
    KITH_TRY(kith_format(arena, &holder, "%s/.kith-draft-XXXXXX", dirname(parent)));
    if (!mkdtemp(holder)) return kith_fail_errno("cannot write %s", destination);
    KITH_TRY(kith_defer(arena, remove_tree, holder));
    KITH_TRY(kith_format(arena, &path, "%s/%s", holder, basename(name)));
    *draft = (kith_draft){.destination = target, .path = path};
    return KITH_OK;
}

/* The old folder ends up beside the draft, and goes with it. */
static int replace_folder(const kith_draft *draft)
{
    if (renameat2(AT_FDCWD, draft->path, AT_FDCWD, draft->destination, RENAME_EXCHANGE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS) return -1;

    /* Network file systems cannot exchange. */
    char aside[PATH_MAX];
    snprintf(aside, sizeof aside, "%s.old", draft->path);
    if (rename(draft->destination, aside) != 0) return -1;
    if (rename(draft->path, draft->destination) == 0) return 0;
    rename(aside, draft->destination);
    return -1;
}

kith_status kith_draft_publish(const kith_draft *draft)
{
    KITH_TRY(kith_progress(NULL, 0, 0)); /* the last chance to cancel */
    const bool new_folder = kith_path_is_folder(draft->path);
    const bool old_folder = kith_path_is_folder(draft->destination);
    const bool folders = draft->changes_kind
                             ? (new_folder || old_folder) && kith_path_exists(draft->destination)
                             : new_folder && old_folder;
    if (nftw(draft->path, sync_entry, WALK_DESCRIPTORS, FTW_PHYS) != 0 ||
        (folders ? replace_folder(draft) : rename(draft->path, draft->destination)) != 0)
        return kith_fail_errno("cannot write %s", draft->destination);
    return KITH_OK;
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
    if (bytes && fwrite(data, 1, bytes, file->stream) != bytes)
        return kith_fail_errno("cannot write %s", file->path);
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
