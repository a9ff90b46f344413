#include "base/cold.h"

#include "base/job.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file is mapped as usual up to this size, or this share of what is left of the budget. */
enum { ALWAYS_WARM = 1 << 20, WARM_SHARE = 16 };

/* One fault may map this much around its page. */
enum { LARGEST_FOLIO = 2 << 20 };

typedef struct region {
    char *base;
    int64_t bytes;
    int file;
    _Atomic int warmers;
    kith_arena claim; /* on the budget, while it has warmers */
    bool temporary;
    struct region *next;
} region;

static _Atomic(region *) regions;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* It lasts as long as the memory that was asked about. */
static region *region_of(const void *pointer)
{
    if (!regions) return NULL;
    pthread_mutex_lock(&lock);
    region *r = regions;
    while (r && (uintptr_t)pointer - (uintptr_t)r->base >= (uintptr_t)r->bytes) r = r->next;
    pthread_mutex_unlock(&lock);
    return r;
}

static region *cold_region_of(const void *pointer)
{
    region *r = region_of(pointer);
    return r && r->warmers == 0 ? r : NULL;
}

bool kith_is_cold(const void *pointer)
{
    return cold_region_of(pointer) != NULL;
}

static void close_region(void *base)
{
    region *r = region_of(base);
    pthread_mutex_lock(&lock);
    if (regions == r) regions = r->next;
    for (region *before = regions; before; before = before->next)
        if (before->next == r) before->next = r->next;
    pthread_mutex_unlock(&lock);
    munmap(r->base, (size_t)r->bytes);
    close(r->file);
    free(r);
}

/* Takes over the file, which is not empty. */
static kith_status open_region(kith_arena *arena, int file, int64_t bytes, bool temporary,
                               void *pointer_out)
{
    region *r = malloc(sizeof *r);
    char *base = r ? mmap(NULL, (size_t)bytes, PROT_READ, MAP_SHARED, file, 0) : MAP_FAILED;
    if (base == MAP_FAILED) {
        free(r);
        close(file);
        return kith_fail(KITH_ENOMEM, "out of memory: the system refused to map a file");
    }
    pthread_mutex_lock(&lock);
    *r = (region){base, bytes, file, .temporary = temporary, .next = regions};
    regions = r;
    pthread_mutex_unlock(&lock);
    memcpy(pointer_out, (const void *)&base, sizeof base);
    return kith_defer(arena, close_region, base);
}

kith_status kith_map_lightly(kith_arena *arena, const char *path, const void **data, size_t *bytes)
{
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) ||
        about.st_size <= kith_max(ALWAYS_WARM, kith_memory_available() / WARM_SHARE))
        return kith_map_file(arena, path, data, bytes);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return kith_fail_errno("cannot open %s", path);
    *bytes = (size_t)about.st_size;
    return open_region(arena, file, about.st_size, false, (void *)data);
}

static kith_status cannot_spill(void)
{
    return kith_fail_errno("cannot write a temporary file in %s", kith_job_folder());
}

/* It has no name, so it goes with the process. Network file systems lack O_TMPFILE. */
static kith_status open_temporary(int *file)
{
    KITH_SCRATCH(scratch);
    char *path;
    *file = open(kith_job_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, DEFFILEMODE);
    if (*file >= 0) return KITH_OK;
    KITH_TRY(kith_format(&scratch, &path, "%s/.kith-XXXXXX", kith_job_folder()));
    *file = mkostemp(path, O_CLOEXEC);
    if (*file < 0) return cannot_spill();
    unlink(path);
    return KITH_OK;
}

kith_status kith_alloc_cold(kith_arena *arena, void *pointer_out, int64_t bytes)
{
    int file;
    if (bytes == 0) return kith_alloc(arena, pointer_out, 0, 1);
    KITH_TRY(open_temporary(&file));
    if (ftruncate(file, bytes) == 0) return open_region(arena, file, bytes, true, pointer_out);
    const kith_status status = cannot_spill();
    close(file);
    return status;
}

bool kith_cold_link(const void *pointer, int64_t bytes, const char *path)
{
    const region *r = region_of(pointer);
    char own[32];
    if (!r || !r->temporary || r->base != pointer || r->bytes != bytes) return false;
    snprintf(own, sizeof own, "/proc/self/fd/%d", r->file);
    return linkat(AT_FDCWD, own, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static void cool(void *object)
{
    region *r = object;
    pthread_mutex_lock(&lock);
    if (--r->warmers == 0) {
        madvise(r->base, (size_t)r->bytes, MADV_DONTNEED);
        kith_arena_clear(&r->claim);
    }
    pthread_mutex_unlock(&lock);
}

kith_status kith_warm(kith_arena *arena, const void *pointer)
{
    region *r = region_of(pointer);
    if (!r) return KITH_OK;
    pthread_mutex_lock(&lock);
    const kith_status status = r->warmers ? KITH_OK : kith_memory_claim(&r->claim, r->bytes);
    r->warmers += status == KITH_OK;
    pthread_mutex_unlock(&lock);
    KITH_TRY(status);
    return kith_defer(arena, cool, r);
}

kith_status kith_warm_strings(kith_arena *arena, const kith_strings *strings)
{
    KITH_TRY(kith_warm(arena, strings->offset));
    return kith_warm(arena, strings->bytes);
}

/* ---- Reading in order ---- */

void kith_forget(const void *start, int64_t bytes)
{
    const region *r = bytes > 0 ? cold_region_of(start) : NULL;
    if (!r) return;
    const int64_t at = (const char *)start - r->base;
    const int64_t first = kith_max(at / LARGEST_FOLIO - 1, 0) * LARGEST_FOLIO;
    const int64_t end = kith_min(kith_round_up(at + bytes, LARGEST_FOLIO), r->bytes);
    madvise(r->base + first, (size_t)(end - first), MADV_DONTNEED);
}

/* Has the disk read on while the window is worked through. */
static void read_ahead(const kith_window *w)
{
    const region *r = w->step < w->count ? cold_region_of(w->array) : NULL;
    const int64_t size = (int64_t)w->item_bytes;
    if (r)
        posix_fadvise(r->file, w->array - r->base + w->first * size, 8 * w->step * size,
                      POSIX_FADV_WILLNEED);
}

kith_window kith_window_first(const void *array, int64_t count, size_t item_bytes)
{
    const int64_t step =
        kith_is_cold(array) ? kith_ceil_div(KITH_WINDOW_BYTES, (int64_t)item_bytes) : count;
    const kith_window window = {0, kith_min(step, count), count, step, array, item_bytes};
    read_ahead(&window);
    return window;
}

void kith_window_next(kith_window *w)
{
    const int64_t size = (int64_t)w->item_bytes;
    kith_forget(w->array + w->first * size, (w->end - w->first) * size);
    w->first = w->end;
    w->end = kith_min(w->end + w->step, w->count);
    read_ahead(w);
}

/* ---- Reading and writing rows ---- */

/* A read spans rows up to RUN_BYTES apart, over gaps that cost less than another call. */
enum { RUN_BYTES = 64 << 10, GAP_BYTES = 4 << 10, TASK_BYTES = 1 << 20 };

/* Both give errno, or zero. */
static int read_at(int file, char *to, int64_t bytes, int64_t at)
{
    for (int64_t done = 0, got; done < bytes; done += got) {
        got = pread(file, to + done, (size_t)(bytes - done), at + done);
        if (got <= 0) return got ? errno : EIO;
    }
    return 0;
}

static int write_at(int file, const char *from, int64_t bytes, int64_t at)
{
    for (int64_t done = 0, put; done < bytes; done += put) {
        put = pwrite(file, from + done, (size_t)(bytes - done), at + done);
        if (put <= 0) return put ? errno : EIO;
    }
    return 0;
}

static int64_t start_of(const kith_row_list *list, int64_t i)
{
    return (list->rows ? list->rows[i] : i) * list->stride;
}

static int fetch_some(const region *r, const kith_row_list *from, int64_t first, int64_t end,
                      char *to)
{
    const int64_t origin = (const char *)from->base - r->base, bytes = from->bytes;
    char run[RUN_BYTES];
    int error = 0;
    for (int64_t i = first, next; i < end && !error; i = next) {
        const int64_t start = start_of(from, i);
        int64_t stop = start + bytes;
        bool packed = true;
        for (next = i + 1; next < end; next++) {
            const int64_t gap = start_of(from, next) - stop;
            if (gap < 0 || gap > GAP_BYTES) break;
            if ((gap || !packed) && stop + gap + bytes - start > RUN_BYTES) break;
            packed &= gap == 0;
            stop += gap + bytes;
        }
        error = read_at(r->file, packed ? to + i * bytes : run, stop - start, origin + start);
        for (int64_t j = i; !packed && !error && j < next; j++)
            memcpy(to + j * bytes, run + start_of(from, j) - start, (size_t)bytes);
    }
    return error;
}

/* Rows that lie close and in order are likely followed by more of the kind, so the disk is asked
 * for the same stretch further on. */
static void read_beyond(const region *r, const kith_row_list *from)
{
    enum { SPARSEST = 16, LEAD_BYTES = 32 << 20 };
    const int64_t first = start_of(from, 0), last = start_of(from, from->count - 1);
    const int64_t middle = start_of(from, from->count / 2), span = last + from->bytes - first;
    if (span >= 2LL * RUN_BYTES && span <= SPARSEST * from->count * from->bytes &&
        first <= middle && middle <= last)
        posix_fadvise(r->file, (const char *)from->base - r->base + first + LEAD_BYTES, span,
                      POSIX_FADV_WILLNEED);
}

kith_status kith_fetch_rows(void *to, kith_row_list from)
{
    const region *r = cold_region_of(from.base);
    const int64_t share = kith_clamp(TASK_BYTES / kith_max(from.bytes, 1), 1, from.count / 8 + 1);
    int error = 0;
    if (r && from.count) read_beyond(r, &from);
#pragma omp parallel for schedule(dynamic) reduction(max : error) if (from.count >= 64)
    for (int64_t first = 0; first < from.count; first += share) {
        const int64_t end = kith_min(first + share, from.count);
        if (r) error = (int)kith_max(error, fetch_some(r, &from, first, end, to));
        for (int64_t i = first; !r && i < end; i++)
            memcpy((char *)to + i * from.bytes, (const char *)from.base + start_of(&from, i),
                   (size_t)from.bytes);
    }
    errno = error;
    return error ? kith_fail_errno("cannot read a file that is in use") : KITH_OK;
}

kith_status kith_deposit_rows(kith_row_list to, const void *from)
{
    const region *r = region_of(to.base);
    if (!to.rows && to.bytes == to.stride)
        to = (kith_row_list){to.base, to.bytes * to.count, .count = 1};
    for (int64_t i = 0; i < to.count && to.bytes; i++) {
        char *place = (char *)to.base + start_of(&to, i);
        const char *row = (const char *)from + i * to.bytes;
        if (!r) memcpy(place, row, (size_t)to.bytes);
        errno = r ? write_at(r->file, row, to.bytes, place - r->base) : 0;
        if (errno) return cannot_spill();
    }
    return KITH_OK;
}

/* ---- Arrays that grow ---- */

static void close_file(void *file)
{
    if (*(int *)file >= 0) close(*(int *)file);
}

static kith_status spill(kith_spool *spool)
{
    KITH_TRY(KITH_ALLOC(spool->arena, &spool->file, 1));
    KITH_TRY(open_temporary(spool->file));
    KITH_TRY(kith_defer(spool->arena, close_file, spool->file));
    errno = write_at(*spool->file, spool->data, spool->size, 0);
    if (errno) return cannot_spill();
    kith_release(spool->arena, spool->data);
    spool->data = NULL;
    return KITH_OK;
}

kith_status kith_spool_append(kith_spool *spool, const void *data, int64_t bytes)
{
    if (bytes == 0) return KITH_OK;
    if (!spool->file && spool->size + bytes > spool->limit) KITH_TRY(spill(spool));
    if (spool->file) {
        errno = write_at(*spool->file, data, bytes, spool->size);
        if (errno) return cannot_spill();
    } else {
        KITH_TRY(KITH_RESERVE(spool->arena, &spool->data, &spool->capacity, spool->size + bytes));
        memcpy(spool->data + spool->size, data, (size_t)bytes);
    }
    spool->size += bytes;
    return KITH_OK;
}

kith_status kith_spool_finish(kith_spool *spool, void *pointer_out)
{
    if (spool->size == 0) return kith_alloc(spool->arena, pointer_out, 0, 1);
    memcpy(pointer_out, (const void *)&spool->data, sizeof spool->data);
    if (!spool->file) return KITH_OK;
    const int file = *spool->file;
    *spool->file = -1;
    return open_region(spool->arena, file, spool->size, true, pointer_out);
}
