#include "table/integrity.h"

#include "table/files.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <zlib.h>
#include <zstd.h>

enum { BUFFER_BYTES = 1 << 17 };

struct kith_integrity_check {
    const char *path;
    pthread_t thread;
    bool running, whole;
    atomic_bool stop;
    char buffer[BUFFER_BYTES];
};

static bool is_whole_gzip(kith_integrity_check *check)
{
    gzFile file = gzopen(check->path, "rbe");
    if (!file) return false;
    int count = 1, error = Z_OK; /* a cut is no failed read, and the next read forgets it */
    while (count > 0 && error == Z_OK && !check->stop) {
        count = gzread(file, check->buffer, BUFFER_BYTES);
        gzerror(file, &error);
    }
    gzclose(file);
    return count == 0 && error == Z_OK;
}

static bool is_whole_zstd(kith_integrity_check *check)
{
    FILE *file = fopen(check->path, "rbe");
    if (!file) return false;
    ZSTD_DStream *decoder = ZSTD_createDStream();
    char packed[BUFFER_BYTES / 4];
    ZSTD_inBuffer in = {packed, 0, 0};
    size_t wanted = 1; /* zero at the end of a frame */
    while (decoder && !check->stop && !ZSTD_isError(wanted)) {
        if (in.pos == in.size && !feof(file) && !ferror(file))
            in = (ZSTD_inBuffer){packed, fread(packed, 1, sizeof packed, file), 0};
        if (in.pos == in.size) break;
        wanted =
            ZSTD_decompressStream(decoder, &(ZSTD_outBuffer){check->buffer, BUFFER_BYTES, 0}, &in);
    }
    ZSTD_freeDStream(decoder);
    fclose(file);
    return wanted == 0;
}

static void *run(void *started)
{
    kith_integrity_check *check = started;
    const bool gzip = kith_file_type_of(check->path).compression == KITH_GZIP;
    check->whole = gzip ? is_whole_gzip(check) : is_whole_zstd(check);
    return NULL;
}

static void wait_for(kith_integrity_check *check)
{
    if (check->running) pthread_join(check->thread, NULL);
    check->running = false;
}

static void abandon(void *started)
{
    kith_integrity_check *check = started;
    check->stop = true;
    wait_for(check);
}

kith_status kith_integrity_begin(kith_arena *arena, const char *path, kith_integrity_check **check)
{
    KITH_TRY(KITH_ALLOC(arena, check, 1));
    (*check)->path = path;
    (*check)->whole = kith_file_type_of(path).compression == KITH_PLAIN;
    if ((*check)->whole) return KITH_OK;
    if (pthread_create(&(*check)->thread, NULL, run, *check) != 0)
        return kith_fail(KITH_ENOMEM, "cannot start a thread to check %s", path);
    (*check)->running = true;
    return kith_defer(arena, abandon, *check);
}

kith_status kith_integrity_end(kith_integrity_check *check)
{
    wait_for(check);
    if (check->whole) return KITH_OK;
    return kith_fail(KITH_EDATA, "%s is damaged or cut short: it does not decompress to its end",
                     check->path);
}
