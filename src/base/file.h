/* Outputs that appear whole or not at all. */
#pragma once

#include "base/memory.h"

#include <stdio.h>

/* A file or folder being written under a hidden name beside its destination. */
typedef struct {
    const char *destination;
    const char *path;  /* write here; nothing exists at it yet */
    bool changes_kind; /* set by the caller where a file may replace a folder, or the reverse */
} kith_draft;

/* Fails at once when the destination's folder cannot be written. Whatever has not been published
 * is removed with the arena or, if the process is killed, by the next draft in that folder. The
 * draft's path ends in the destination's own name. */
KITH_NODISCARD kith_status kith_draft_begin(kith_arena *arena, const char *destination,
                                            kith_draft *draft);

/* The same for a file, which never replaces a folder. */
KITH_NODISCARD kith_status kith_draft_begin_file(kith_arena *arena, const char *destination,
                                                 kith_draft *draft);

/* Syncs the draft and renames it into place. A file replaces a file, and a folder a folder: the
 * caller has checked that the old one may go. */
KITH_NODISCARD kith_status kith_draft_publish(const kith_draft *draft);

/* Fails where two have one destination. */
KITH_NODISCARD kith_status kith_drafts_check_apart(const kith_draft *drafts, int count);

/* Syncs all before it renames any. Both skip those that were never begun. */
KITH_NODISCARD kith_status kith_drafts_publish(const kith_draft *drafts, int count);

/* A new file that the arena closes. Write errors surface at kith_file_finish at the latest. The
 * data may be cold. */
typedef struct {
    FILE *stream;
    const char *path;
} kith_file;

KITH_NODISCARD kith_status kith_file_create(kith_arena *arena, const char *path, kith_file *file);
KITH_NODISCARD kith_status kith_file_write(const kith_file *file, const void *data, size_t bytes);
KITH_NODISCARD kith_status kith_file_finish(const kith_file *file);

/* Creates a file with this content. */
KITH_NODISCARD kith_status kith_file_save(const char *path, const void *data, size_t bytes);

bool kith_path_exists(const char *path);
bool kith_path_is_folder(const char *path);

/* Removes a folder's abandoned drafts, and its files whose names have this ending. */
void kith_remove_files(const char *folder, const char *ending);

/* The size of the files right inside a folder. */
int64_t kith_folder_bytes(const char *path);

/* Whether both exist, and the first is the second or lies inside it. Either may be NULL. */
bool kith_path_is_within(const char *path, const char *folder);

/* Fails where writing to output would replace input, something inside it, or a folder around it.
 * Either may be NULL. */
KITH_NODISCARD kith_status kith_check_apart(const char *output, const char *input);
