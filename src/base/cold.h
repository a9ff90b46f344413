/* Cold memory: a file that is mapped, but that does not count against the budget, because its pages
 * never stay. Read it in order with KITH_EACH_WINDOW, or at random with kith_fetch_rows. A plain
 * read is still right, and only breaks the promise of --memory.
 *
 * Every function here takes ordinary memory too, so the same code serves both. */
#pragma once

#include "base/memory.h"

/* Like kith_map_file, but a file that would take much of what is left of the budget is cold. */
KITH_NODISCARD kith_status kith_map_lightly(kith_arena *arena, const char *path, const void **data,
                                            size_t *bytes);

/* Zeros in a temporary file beside the job's output. Write to them with kith_deposit_rows. */
KITH_NODISCARD kith_status kith_alloc_cold(kith_arena *arena, void *pointer_out, int64_t bytes);

bool kith_is_cold(const void *pointer);

/* Counts the whole of a cold file against the budget. It is not cold until the arena is cleared. */
KITH_NODISCARD kith_status kith_warm(kith_arena *arena, const void *pointer);
KITH_NODISCARD kith_status kith_warm_strings(kith_arena *arena, const kith_strings *strings);

/* Gives a name to the file of kith_alloc_cold that holds just these bytes. False where they are
 * something else, or the path is on another file system. */
bool kith_cold_link(const void *pointer, int64_t bytes, const char *path);

/* ---- Reading in order ---- */

/* What may be resident at once of each array that is being read. */
enum { KITH_WINDOW_BYTES = 4 << 20 };

/* Items first .. end of an array. Ordinary memory is one window. */
typedef struct {
    int64_t first, end, count, step;
    const char *array;
    size_t item_bytes;
} kith_window;

kith_window kith_window_first(const void *array, int64_t count, size_t item_bytes);
void kith_window_next(kith_window *window);

#define KITH_EACH_WINDOW(window, array, items, item_bytes)                 \
    for (kith_window window = kith_window_first(array, items, item_bytes); \
         (window).first < (window).count; kith_window_next(&(window)))

/* Drops the pages of a run of cold memory that was read directly. */
void kith_forget(const void *start, int64_t bytes);

/* ---- Reading and writing rows ---- */

/* Row i is the `bytes` at base + rows[i] stride. rows is NULL for i. */
typedef struct {
    const void *base;
    int64_t bytes, stride;
    const uint32_t *rows;
    int64_t count;
} kith_row_list;

/* To and from packed rows in ordinary memory. Rising rows are read in long runs. */
KITH_NODISCARD kith_status kith_fetch_rows(void *to, kith_row_list from);
KITH_NODISCARD kith_status kith_deposit_rows(kith_row_list to, const void *from);

/* Like memcpy, where the first reads what may be cold, and the second writes it. */
KITH_NODISCARD static inline kith_status kith_fetch(void *to, const void *from, int64_t bytes)
{
    return kith_fetch_rows(to, (kith_row_list){from, bytes, bytes, .count = bytes > 0});
}

KITH_NODISCARD static inline kith_status kith_deposit(const void *to, const void *from,
                                                      int64_t bytes)
{
    return kith_deposit_rows((kith_row_list){to, bytes, bytes, .count = 1}, from);
}

/* ---- Arrays that grow ---- */

/* It is in memory until it passes the limit, and then in a temporary file. */
typedef struct {
    kith_arena *arena;
    int64_t limit, size, capacity;
    char *data;
    int *file;
} kith_spool;

static inline kith_spool kith_spool_new(kith_arena *arena, int64_t limit)
{
    return (kith_spool){arena, .limit = limit};
}

KITH_NODISCARD kith_status kith_spool_append(kith_spool *spool, const void *data, int64_t bytes);

/* Stores a pointer to the bytes, which may be cold. Nothing may be appended afterwards. */
KITH_NODISCARD kith_status kith_spool_finish(kith_spool *spool, void *pointer_out);
