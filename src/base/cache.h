/* Finished stages and checkpoints on disk, each under a hash of all that it depends on. */
#pragma once

#include "base/memory.h"

typedef struct {
    /* Either may be NULL. They are made when they are first needed. */
    const char *resume;  /* for checkpoints and slow stages, until the output is in place */
    const char *lasting; /* for every stage, and for later commands too */
    double interval;     /* the least seconds between two checkpoints */
} kith_cache_settings;

/* Serves this thread until the arena is cleared. Without one, nothing is found or wanted. */
KITH_NODISCARD kith_status kith_cache_begin(kith_arena *arena, kith_cache_settings settings);

/* For when the output is in place: removes what was kept only to resume with. */
void kith_cache_finish(void);

/* A key of zero is never found or kept. */
typedef struct {
    const char *name;
    uint64_t key;
    bool checkpoint;
} kith_entry;

/* *data is NULL unless the entry is there and whole. It may be cold. */
KITH_NODISCARD kith_status kith_cache_find(kith_arena *arena, kith_entry entry, const void **data,
                                           int64_t *bytes);

/* Whether so many seconds of work are worth keeping in so many bytes: as a finished stage, or as a
 * checkpoint. */
bool kith_cache_wants(double seconds, int64_t bytes);
bool kith_checkpoint_is_due(double seconds, int64_t bytes);

typedef struct {
    const void *data; /* may be cold */
    int64_t bytes;
} kith_part;

/* Stores the parts one after another, in place of any earlier entry. */
KITH_NODISCARD kith_status kith_cache_keep(kith_entry entry, const kith_part *parts, int count);
