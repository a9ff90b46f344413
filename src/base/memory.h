/* The one allocator. An arena owns memory, mappings and anything else with a destructor, and
 * releases them together, newest first. Memory and mappings count against the budget. */
#pragma once

#include "base/array.h"
#include "base/error.h"

typedef struct kith_holding kith_holding;

/* Zero is an empty arena. Only one thread may use it at a time. */
typedef struct {
    kith_holding *newest;
} kith_arena;

/* Releases everything. The arena is then empty, and can be used again. */
void kith_arena_clear(kith_arena *arena);

/* Declares an arena that is cleared when it goes out of scope. */
#define KITH_SCRATCH(name) __attribute__((cleanup(kith_arena_clear))) kith_arena name = {0}

/* Stores a pointer to count zeroed items, 64-byte aligned, at pointer_out. Never stores NULL on
 * success. Large blocks get huge pages, and cost nothing until they are touched. */
KITH_NODISCARD kith_status kith_alloc(kith_arena *arena, void *pointer_out, int64_t count,
                                      size_t item_bytes);
#define KITH_ALLOC(arena, out, count) kith_alloc(arena, (void *)(out), count, sizeof **(out))

/* Makes room for at least needed items in an array of the arena (or NULL), which may move. It
 * doubles, so appending is linear. New items are zero. */
KITH_NODISCARD kith_status kith_reserve(kith_arena *arena, void *pointer_inout, int64_t *capacity,
                                        int64_t needed, size_t item_bytes);
#define KITH_RESERVE(arena, array, capacity, needed) \
    kith_reserve(arena, (void *)(array), capacity, needed, sizeof **(array))

/* Releases one block, mapping or deferred object ahead of its arena. Accepts NULL. */
void kith_release(kith_arena *arena, const void *pointer);

/* Has the arena call destroy(object). On failure it is called at once. */
KITH_NODISCARD kith_status kith_defer(kith_arena *arena, void (*destroy)(void *), void *object);

/* An arena that can be cleared by itself, and is cleared with its parent at the latest. */
KITH_NODISCARD kith_status kith_arena_child(kith_arena *parent, kith_arena **child);

/* Maps a whole file for reading. The file must not change while it is mapped. */
KITH_NODISCARD kith_status kith_map_file(kith_arena *arena, const char *path, const void **data,
                                         size_t *bytes);

/* Formats a string that the arena owns. */
KITH_NODISCARD kith_status kith_format(kith_arena *arena, char **out, const char *format, ...)
    KITH_PRINTF(3);

/* The budget binds this thread's allocations, against what the whole process holds. */
void kith_memory_set_budget(int64_t bytes);
int64_t kith_memory_budget(void);
int64_t kith_memory_available(void);

/* Counts this much against the budget until the arena is cleared, without taking any memory. */
KITH_NODISCARD kith_status kith_memory_withhold(kith_arena *arena, int64_t bytes);

/* The same, but it fails where that much is not left. */
KITH_NODISCARD kith_status kith_memory_claim(kith_arena *arena, int64_t bytes);
