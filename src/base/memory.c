#include "base/memory.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20, MIB = 1 << 20 };

/* AddressSanitizer guards only what malloc gives out. */
#ifdef __SANITIZE_ADDRESS__
#define MAP_FROM_BYTES SIZE_MAX
#else
#define MAP_FROM_BYTES ((size_t)MIB)
#endif

struct kith_holding {
    kith_holding *older;
    void *object;
    size_t bytes;            /* counted against the budget */
    void (*destroy)(void *); /* NULL for a mapping */
};

static _Atomic int64_t held;
static _Thread_local int64_t budget = INT64_MAX;

void kith_memory_set_budget(int64_t bytes)
{
    budget = bytes;
}

int64_t kith_memory_budget(void)
{
    return budget;
}

int64_t kith_memory_available(void)
{
    return budget - held;
}

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static kith_status check_budget(size_t bytes)
{
    const int64_t left = kith_memory_available();
    if (left >= 0 && bytes <= (size_t)left) return KITH_OK;
    return kith_fail(KITH_ENOMEM,
                     "out of memory: %.1f MiB more is needed, with %.1f MiB of a budget of "
                     "%.1f MiB in use (see --memory)",
                     (double)bytes / MIB, (double)held / MIB, (double)budget / MIB);
}

static void let_go(const kith_holding *holding)
{
    if (holding->destroy)
        holding->destroy(holding->object);
    else
        munmap(holding->object, holding->bytes);
}

static kith_status hold(kith_arena *arena, kith_holding holding)
{
    kith_holding *entry = malloc(sizeof *entry);
    if (!entry) {
        let_go(&holding);
        return kith_fail(KITH_ENOMEM, "out of memory");
    }
    *entry = holding;
    entry->older = arena->newest;
    arena->newest = entry;
    held += (int64_t)holding.bytes;
    return KITH_OK;
}

static void drop(kith_holding **link)
{
    kith_holding *entry = *link;
    *link = entry->older;
    held -= (int64_t)entry->bytes;
    let_go(entry);
    free(entry);
}

void kith_arena_clear(kith_arena *arena)
{
    while (arena->newest) drop(&arena->newest);
}

void kith_release(kith_arena *arena, const void *pointer)
{
    kith_holding **link = &arena->newest;
    if (!pointer) return;
    while (*link && (*link)->object != pointer) link = &(*link)->older;
    if (*link) drop(link);
}

kith_status kith_defer(kith_arena *arena, void (*destroy)(void *), void *object)
{
    return hold(arena, (kith_holding){.object = object, .destroy = destroy});
}

kith_status kith_memory_withhold(kith_arena *arena, int64_t bytes)
{
    return hold(arena, (kith_holding){.bytes = (size_t)bytes, .destroy = free});
}

kith_status kith_memory_claim(kith_arena *arena, int64_t bytes)
{
    KITH_TRY(check_budget((size_t)bytes));
    return kith_memory_withhold(arena, bytes);
}

/* Huge pages need an aligned start, so this maps a little more and trims both ends. */
static void *map_huge(size_t bytes)
{
    char *raw =
        mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (raw == MAP_FAILED) return NULL;
    const size_t skip = round_up((uintptr_t)raw, HUGE_PAGE) - (uintptr_t)raw;
    if (skip) munmap(raw, skip);
    munmap(raw + skip + bytes, HUGE_PAGE - skip);
    madvise(raw + skip, bytes, MADV_HUGEPAGE);
    return raw + skip;
}

kith_status kith_alloc(kith_arena *arena, void *pointer_out, int64_t count, size_t item_bytes)
{
    size_t bytes;
    if (count < 0 || __builtin_mul_overflow((size_t)count, item_bytes, &bytes))
        return kith_fail(KITH_ENOMEM, "out of memory: cannot hold %lld items of %zu bytes",
                         (long long)count, item_bytes);
    KITH_TRY(check_budget(bytes));

    kith_holding block = {.bytes = bytes, .destroy = free};
    if (bytes >= MAP_FROM_BYTES) {
        block = (kith_holding){.bytes = round_up(bytes, HUGE_PAGE)};
        KITH_TRY(check_budget(block.bytes));
        block.object = map_huge(block.bytes);
    } else if (posix_memalign(&block.object, CACHE_LINE, bytes ? bytes : 1) == 0) {
        memset(block.object, 0, bytes);
    }
    if (!block.object)
        return kith_fail(KITH_ENOMEM, "out of memory: the system refused %.1f MiB",
                         (double)bytes / MIB);
    KITH_TRY(hold(arena, block));
    memcpy(pointer_out, (const void *)&block.object, sizeof block.object);
    return KITH_OK;
}

kith_status kith_reserve(kith_arena *arena, void *pointer_inout, int64_t *capacity, int64_t needed,
                         size_t item_bytes)
{
    void *old, *grown;
    memcpy((void *)&old, pointer_inout, sizeof old);
    if (old && needed <= *capacity) return KITH_OK;

    const int64_t count = needed > 2 * *capacity ? needed : 2 * *capacity;
    KITH_TRY(kith_alloc(arena, (void *)&grown, count, item_bytes));
    if (old) {
        memcpy(grown, old, (size_t)*capacity * item_bytes);
        kith_release(arena, old);
    }
    memcpy(pointer_inout, (const void *)&grown, sizeof grown);
    *capacity = count;
    return KITH_OK;
}

static void clear_child(void *child)
{
    kith_arena_clear(child);
}

kith_status kith_arena_child(kith_arena *parent, kith_arena **child)
{
    KITH_TRY(KITH_ALLOC(parent, child, 1));
    return kith_defer(parent, clear_child, *child);
}

static kith_status map_descriptor(kith_arena *arena, int file, const char *path, const void **data,
                                  size_t *bytes)
{
    struct stat about;
    if (fstat(file, &about) != 0) return kith_fail_errno("cannot read %s", path);
    if (!S_ISREG(about.st_mode)) return kith_fail(KITH_EIO, "%s is not a file", path);
    *bytes = (size_t)about.st_size;
    if (*bytes == 0) return kith_alloc(arena, (void *)data, 0, 1); /* mmap refuses empty files */

    KITH_TRY(check_budget(*bytes));
    void *mapping = mmap(NULL, *bytes, PROT_READ, MAP_PRIVATE, file, 0);
    if (mapping == MAP_FAILED) return kith_fail_errno("cannot map %s", path);
    *data = mapping;
    return hold(arena, (kith_holding){.object = mapping, .bytes = *bytes});
}

kith_status kith_map_file(kith_arena *arena, const char *path, const void **data, size_t *bytes)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return kith_fail_errno("cannot open %s", path);
    const kith_status status = map_descriptor(arena, file, path, data, bytes);
    close(file);
    return status;
}

kith_status kith_format(kith_arena *arena, char **out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(out, format, arguments);
    va_end(arguments);
    if (length < 0) return kith_fail(KITH_ENOMEM, "out of memory");
    return kith_defer(arena, free, *out);
}
