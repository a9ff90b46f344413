/* Drafts: see file.h. */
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
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOLDER ".kith-draft-"
#define LOCK ".kith-lock"

enum { WALK_DESCRIPTORS = 16 };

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

/* A lock ends with its process, so one that is free marks what a killed command left. */
static void remove_abandoned(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char path[PATH_MAX];
        if (strncmp(entry->d_name, HOLDER, strlen(HOLDER)) != 0 ||
            snprintf(path, sizeof path, "%s/%s/" LOCK, folder, entry->d_name) >= PATH_MAX)
            continue;
        const int lock = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
        if (lock < 0) continue;
        if (flock(lock, LOCK_EX | LOCK_NB) == 0) remove_tree(dirname(path));
        close(lock);
    }
    closedir(listing);
}

void kith_remove_files(const char *folder, const char *ending)
{
    remove_abandoned(folder);
    DIR *listing = opendir(folder);
    if (!listing) return;
    const int descriptor = dirfd(listing);
    for (const struct dirent *entry; descriptor >= 0 && (entry = readdir(listing));) {
        const char *own = strrchr(entry->d_name, '.');
        if (own && strcmp(own, ending) == 0) unlinkat(descriptor, entry->d_name, 0);
    }
    closedir(listing);
}

/* The lock gets its name only once it is held. Without locks, the holder is never taken for
 * abandoned. */
static kith_status hold(kith_arena *arena, const char *holder)
{
    char *unheld, *held;
    kith_file lock;
    KITH_TRY(kith_format(arena, &held, "%s/" LOCK, holder));
    KITH_TRY(kith_format(arena, &unheld, "%s.new", held));
    KITH_TRY(kith_file_create(arena, unheld, &lock));
    if (flock(fileno(lock.stream), LOCK_EX | LOCK_NB) == 0) rename(unheld, held);
    return KITH_OK;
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
    parent = dirname(parent);
    remove_abandoned(parent);
    KITH_TRY(kith_format(arena, &holder, "%s/" HOLDER "XXXXXX", parent));
    if (!mkdtemp(holder)) return kith_fail_errno("cannot write %s", destination);
    KITH_TRY(kith_defer(arena, remove_tree, holder));
    KITH_TRY(hold(arena, holder));
    KITH_TRY(kith_format(arena, &path, "%s/%s", holder, basename(name)));
    *draft = (kith_draft){.destination = target, .path = path};
    return KITH_OK;
}

kith_status kith_draft_begin_file(kith_arena *arena, const char *destination, kith_draft *draft)
{
    if (kith_path_is_folder(destination))
        return kith_fail(KITH_EIO, "cannot write %s: it is a folder", destination);
    return kith_draft_begin(arena, destination, draft);
}

/* The old folder ends up beside the draft, and goes with it. */
static int replace_folder(const kith_draft *draft)
{
    if (renameat2(AT_FDCWD, draft->path, AT_FDCWD, draft->destination, RENAME_EXCHANGE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS) return -1;

    /* Network file systems cannot exchange. The holder briefly has the only copy, so it must not be
     * taken for abandoned. */
    char aside[PATH_MAX];
    snprintf(aside, sizeof aside, "%.*s/" LOCK, (int)(strrchr(draft->path, '/') - draft->path),
             draft->path);
    unlink(aside);
    snprintf(aside, sizeof aside, "%s.old", draft->path);
    if (rename(draft->destination, aside) != 0) return -1;
    if (rename(draft->path, draft->destination) == 0) return 0;
    rename(aside, draft->destination);
    return -1;
}

/* A draft's path, with its folder resolved and without the holder. */
static bool locate(const kith_draft *draft, char place[PATH_MAX])
{
    char up[PATH_MAX];
    const char *name = draft->path ? strrchr(draft->path, '/') : NULL;
    if (!name) return false;
    snprintf(up, sizeof up, "%.*s/..", (int)(name - draft->path), draft->path);
    return realpath(up, place) &&
           snprintf(place + strlen(place), PATH_MAX - strlen(place), "%s", name) > 0;
}

kith_status kith_drafts_check_apart(const kith_draft *drafts, int count)
{
    char own[PATH_MAX], other[PATH_MAX];
    for (int i = 0; i < count; i++)
        for (int j = locate(&drafts[i], own) ? i : 0; j-- > 0;)
            if (locate(&drafts[j], other) && strcmp(own, other) == 0)
                return kith_fail(KITH_EUSAGE, "two outputs would both be written to %s",
                                 drafts[i].destination);
    return KITH_OK;
}

static int replace(const kith_draft *draft)
{
    const bool new_folder = kith_path_is_folder(draft->path),
               old_folder = kith_path_is_folder(draft->destination);
    const bool folders = draft->changes_kind
                             ? (new_folder || old_folder) && kith_path_exists(draft->destination)
                             : new_folder && old_folder;
    return folders ? replace_folder(draft) : rename(draft->path, draft->destination);
}

kith_status kith_drafts_publish(const kith_draft *drafts, int count)
{
    KITH_TRY(kith_progress(NULL, 0, 0)); /* the last chance to cancel */
    for (const kith_draft *draft = drafts; draft < drafts + count; draft++)
        if (draft->path && nftw(draft->path, sync_entry, WALK_DESCRIPTORS, FTW_PHYS) != 0)
            return kith_fail_errno("cannot write %s", draft->destination);
    for (const kith_draft *draft = drafts; draft < drafts + count; draft++)
        if (draft->path && replace(draft) != 0)
            return kith_fail_errno("cannot write %s", draft->destination);
    return KITH_OK;
}

kith_status kith_draft_publish(const kith_draft *draft)
{
    return kith_drafts_publish(draft, 1);
}
