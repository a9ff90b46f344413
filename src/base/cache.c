/* An entry is a file of its bytes, and then their digest. */
#include "base/cache.h"

#include "base/cold.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/job.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENDING ".kith-stage"

/* A slow disk's. Work is kept where it took several times as long as writing it would. */
#define BYTES_A_SECOND 400e6
enum { STAGE_COST = 10, CHECKPOINT_COST = 20 };

static _Thread_local kith_cache_settings current;

static void end(void *unused)
{
    (void)unused;
    current = (kith_cache_settings){0};
}

kith_status kith_cache_begin(kith_arena *arena, kith_cache_settings settings)
{
    const char *const folders[] = {settings.resume, settings.lasting};
    for (int i = 0; i < KITH_COUNT(folders); i++)
        if (folders[i] && kith_path_exists(folders[i]) && !kith_path_is_folder(folders[i]))
            return kith_fail(KITH_EIO, "cannot keep stages in %s: it is not a folder", folders[i]);
    KITH_TRY(kith_defer(arena, end, NULL));
    current = settings;
    return KITH_OK;
}

void kith_cache_finish(void)
{
    if (!current.resume) return;
    kith_remove_files(current.resume, ENDING);
    rmdir(current.resume);
}

static const char *folder_of(kith_entry entry)
{
    return current.lasting && !entry.checkpoint ? current.lasting : current.resume;
}

static kith_status path_of(kith_arena *arena, kith_entry entry, char **path)
{
    /* Another release may compute a stage in another way. */
    const uint64_t key = kith_hash(entry.key, KITH_VERSION, strlen(KITH_VERSION));
    return kith_format(arena, path, "%s/%s-%016llx" ENDING, folder_of(entry), entry.name,
                       (unsigned long long)key);
}

kith_status kith_cache_find(kith_arena *arena, kith_entry entry, const void **data, int64_t *bytes)
{
    KITH_SCRATCH(scratch);
    char *path;
    const char *file;
    size_t size;
    uint64_t digest = 0;
    *data = NULL;
    if (!folder_of(entry) || !entry.key) return KITH_OK;
    KITH_TRY(path_of(&scratch, entry, &path));
    if (!kith_path_exists(path)) return KITH_OK;
    KITH_TRY(kith_map_lightly(arena, path, (const void **)&file, &size));
    *bytes = (int64_t)size - (int64_t)sizeof digest;
    if (*bytes >= 0) KITH_TRY(kith_fetch(&digest, file + *bytes, sizeof digest));
    if (*bytes >= 0 && digest == kith_digest(file, *bytes, 0)) {
        *data = file;
        return KITH_OK;
    }
    kith_note("%s is damaged, so that stage runs again", path);
    kith_release(arena, file);
    return KITH_OK;
}

static bool repays(double seconds, int64_t bytes, int cost)
{
    return current.resume && seconds >= current.interval &&
           (current.interval == 0 || seconds >= cost * (double)bytes / BYTES_A_SECOND);
}

bool kith_cache_wants(double seconds, int64_t bytes)
{
    return current.lasting || repays(seconds, bytes, STAGE_COST);
}

bool kith_checkpoint_is_due(double seconds, int64_t bytes)
{
    return repays(seconds, bytes, CHECKPOINT_COST);
}

static kith_status write_parts(const char *path, const kith_part *parts, int count)
{
    KITH_SCRATCH(scratch);
    kith_file file;
    if (count == 1 && kith_cold_link(parts->data, parts->bytes, path)) return KITH_OK;
    KITH_TRY(kith_file_create(&scratch, path, &file));
    for (int i = 0; i < count; i++)
        KITH_TRY(kith_file_write(&file, parts[i].data, (size_t)parts[i].bytes));
    return kith_file_finish(&file);
}

static kith_status append_digest(const char *path)
{
    KITH_SCRATCH(scratch);
    const void *data;
    size_t bytes;
    KITH_TRY(kith_map_lightly(&scratch, path, &data, &bytes));
    const uint64_t digest = kith_digest(data, (int64_t)bytes, 0);
    const int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    const bool written = file >= 0 && write(file, &digest, sizeof digest) == sizeof digest;
    const kith_status status = written ? KITH_OK : kith_fail_errno("cannot write %s", path);
    if (file >= 0) close(file);
    return status;
}

static kith_status keep(kith_entry entry, const kith_part *parts, int count)
{
    KITH_SCRATCH(scratch);
    char *path;
    kith_draft draft;
    if (mkdir(folder_of(entry), ACCESSPERMS) != 0 && errno != EEXIST)
        return kith_fail_errno("cannot create %s", folder_of(entry));
    KITH_TRY(path_of(&scratch, entry, &path));
    KITH_TRY(kith_draft_begin_file(&scratch, path, &draft));
    KITH_TRY(write_parts(draft.path, parts, count));
    KITH_TRY(append_digest(draft.path));
    return kith_draft_publish(&draft);
}

/* A full disk should not end work that needs no checkpoint to finish. */
kith_status kith_cache_keep(kith_entry entry, const kith_part *parts, int count)
{
    if (!folder_of(entry) || !entry.key) return KITH_OK;
    const kith_status status = keep(entry, parts, count);
    if (status != KITH_EIO || folder_of(entry) == current.lasting) return status;
    kith_note("%s; going on without saving to resume from", kith_last_error());
    current.interval = INFINITY;
    return KITH_OK;
}
