/* Named arrays and one JSON object, stored as a .safetensors file. */
#pragma once

#include "base/json.h"
#include "kernels/matrix.h"

typedef struct {
    const char *name;
    kith_matrix data; /* on the host; with no padding, unless it was kept so */
} kith_archive_entry;

typedef struct {
    kith_arena *arena;
    const char *path; /* for messages */
    json_t *about;
    char checksum[17]; /* in hexadecimal; set by saving and by opening */
    kith_archive_entry *entries;
    int64_t count, capacity;
} kith_archive;

KITH_NODISCARD kith_status kith_archive_new(kith_arena *arena, kith_archive *out);

/* Copies a matrix in, under the name "group.name". Floats are kept as fp32. */
KITH_NODISCARD kith_status kith_archive_put(kith_archive *archive, kith_device *device,
                                            const char *group, const char *name, kith_matrix data);

/* The same, but a copy that would take much of what is left of the budget is cold. */
KITH_NODISCARD kith_status kith_archive_stow(kith_archive *archive, kith_device *device,
                                             const char *group, const char *name, kith_matrix data);

/* The same without a copy, for a host matrix that lasts. It replaces an array of that name. One
 * that is only to be saved may be padded, or cold. */
KITH_NODISCARD kith_status kith_archive_keep(kith_archive *archive, const char *group,
                                             const char *name, kith_matrix data);

/* Fails, calling the file damaged, unless the array has this dtype and shape. -1 allows any size.
 */
KITH_NODISCARD kith_status kith_archive_get(const kith_archive *archive, const char *group,
                                            const char *name, kith_dtype dtype, int64_t rows,
                                            int64_t cols, kith_matrix *out);

/* Keeps one archive within another: its object under this key, and its arrays under "key.name".
 * Both directions share the arrays' memory. */
KITH_NODISCARD kith_status kith_archive_nest(kith_archive *outer, const char *key,
                                             const kith_archive *inner);
KITH_NODISCARD kith_status kith_archive_nested(const kith_archive *outer, const char *key,
                                               kith_archive *inner);

KITH_NODISCARD kith_status kith_archive_save(kith_archive *archive, const char *path);

/* Maps a file, and checks its version, layout and checksum. */
KITH_NODISCARD kith_status kith_archive_open(kith_arena *arena, const char *path,
                                             kith_archive *out);

/* The same, but in a large file the large arrays whose names start so stay cold. */
KITH_NODISCARD kith_status kith_archive_open_lightly(kith_arena *arena, const char *path,
                                                     const char *start, kith_archive *out);

/* For reading cold arrays directly, until the arena is cleared. */
KITH_NODISCARD kith_status kith_archive_warm(kith_arena *arena, const kith_archive *archive);

/* Copies the arrays out of the mapped file, which may then change. */
KITH_NODISCARD kith_status kith_archive_detach(kith_archive *archive);

/* Fails with a message that calls the archive's file damaged. */
#define kith_archive_damaged(archive, cause) \
    kith_fail(KITH_EDATA, "%s is damaged: %s", (archive)->path, cause)

/* A hash of the arrays whose names start so, in any order. */
uint64_t kith_archive_key(const kith_archive *archive, const char *start);

/* Gives every rank rank 0's arrays, since unlike machines round in their own ways. */
KITH_NODISCARD kith_status kith_archive_share(const kith_archive *archive);
