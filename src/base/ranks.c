#include "base/ranks.h"

#include "base/hash.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* MPI counts in ints, and a reduction takes buffers of its own size. */
enum { MESSAGE_BYTES = 4 << 20 };

static struct {
    const kith_transport *transport;
    int rank, count, here;
} world = {.count = 1, .here = 1};

static _Thread_local bool together;

static kith_status check(const char *message)
{
    return message ? kith_fail(KITH_EIO, "MPI failed: %s", message) : KITH_OK;
}

/* What MPICH's, Open MPI's and Slurm's launchers say. */
static long launched(void)
{
    const char *count = getenv("OMPI_COMM_WORLD_SIZE");
    if (!count) count = getenv("PMI_SIZE");
    if (!count && getenv("PMIX_RANK")) count = getenv("SLURM_NTASKS");
    return count ? strtol(count, NULL, 10) : 1;
}

/* The module lies beside this library. */
static kith_status load(void)
{
    KITH_SCRATCH(scratch);
    Dl_info own;
    char *path;
    const char *name = dladdr(&world, &own) ? own.dli_fname : "", *slash = strrchr(name, '/');
    KITH_TRY(kith_format(&scratch, &path, "%.*slibkith_mpi.so", slash ? (int)(slash - name + 1) : 0,
                         name));
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    world.transport = module ? dlsym(module, "kith_mpi") : NULL;
    if (world.transport) return KITH_OK;
    return kith_fail(
        KITH_EIO, "this kith was built without MPI, so it cannot run under mpirun (%s)", dlerror());
}

kith_status kith_ranks_join(const char *const *arguments, int *rank)
{
    KITH_SCRATCH(scratch);
    const long expected = launched();
    *rank = 0;
    if (expected <= 1) return KITH_OK;
    KITH_TRY(load());
    KITH_TRY(check(world.transport->join(&world.rank, &world.count, &world.here)));
    if (world.count != expected)
        return kith_fail(KITH_EIO,
                         "%ld processes were started, but by the launcher of another MPI than "
                         "kith was built with: use " KITH_MPI_LAUNCHER,
                         expected);

    uint64_t key = 0;
    for (; *arguments; arguments++) key = kith_hash(key, *arguments, strlen(*arguments));
    int64_t same = (int64_t)(key >> 1 | 1);
    KITH_TRY(kith_ranks_together(&scratch));
    KITH_TRY(kith_ranks_agree(&same));
    if (!same) world.count = 1;
    *rank = kith_own_rank();
    return KITH_OK;
}

kith_status kith_ranks_leave(void)
{
    const kith_transport *transport = world.transport;
    world.transport = NULL;
    world.count = 1;
    return transport ? check(transport->leave()) : KITH_OK;
}

int kith_rank_count(void)
{
    return together ? world.count : 1;
}

int kith_own_rank(void)
{
    return kith_rank_count() > 1 ? world.rank : 0;
}

int kith_ranks_here(void)
{
    return world.here;
}

static void restore(void *was_together)
{
    together = was_together != NULL;
}

static kith_status set_together(kith_arena *arena, bool wanted)
{
    KITH_TRY(kith_defer(arena, restore, together ? &world : NULL));
    together = wanted;
    return KITH_OK;
}

kith_status kith_ranks_together(kith_arena *arena)
{
    return set_together(arena, true);
}

kith_status kith_ranks_apart(kith_arena *arena)
{
    return set_together(arena, false);
}

kith_portion kith_own_part(int64_t count, int64_t unit)
{
    const int64_t units = kith_ceil_div(count, unit), ranks = kith_rank_count();
    const int64_t first = kith_ceil_div(units * kith_own_rank(), ranks) * unit;
    const int64_t end = kith_ceil_div(units * (kith_own_rank() + 1), ranks) * unit;
    return (kith_portion){kith_min(first, count), kith_min(end, count) - kith_min(first, count)};
}

static kith_status reduce(kith_reduction how, void *data, int64_t count, int64_t item_bytes)
{
    const int64_t step = MESSAGE_BYTES / item_bytes;
    for (int64_t first = 0; kith_rank_count() > 1 && first < count; first += step)
        KITH_TRY(check(world.transport->reduce(how, (char *)data + first * item_bytes,
                                               (int)kith_min(step, count - first))));
    return KITH_OK;
}

kith_status kith_ranks_sum(float *values, int64_t count)
{
    return reduce(KITH_SUM_FLOATS, values, count, sizeof *values);
}

kith_status kith_ranks_merge(void *data, int64_t bytes)
{
    return reduce(KITH_MERGE_BYTES, data, bytes, 1);
}

kith_status kith_ranks_least(int64_t *value)
{
    return reduce(KITH_LEAST_INTEGERS, value, 1, sizeof *value);
}

kith_status kith_ranks_agree(int64_t *value)
{
    int64_t bounds[] = {*value, -*value};
    KITH_TRY(reduce(KITH_LEAST_INTEGERS, bounds, KITH_COUNT(bounds), sizeof *bounds));
    if (bounds[0] != -bounds[1]) *value = 0;
    return KITH_OK;
}

kith_status kith_ranks_meet(void)
{
    return kith_ranks_least(&(int64_t){0});
}

kith_status kith_ranks_share(void *data, int64_t bytes, int from)
{
    for (int64_t at = 0; kith_rank_count() > 1 && at < bytes; at += MESSAGE_BYTES)
        KITH_TRY(check(world.transport->share((char *)data + at,
                                              (int)kith_min(MESSAGE_BYTES, bytes - at), from)));
    return KITH_OK;
}

kith_status kith_ranks_hand_in(void *data, int64_t bytes, int from)
{
    const bool sends = kith_own_rank() == from;
    for (int64_t at = 0; from && at < bytes; at += MESSAGE_BYTES)
        KITH_TRY(check(world.transport->pass(
            (char *)data + at, (int)kith_min(MESSAGE_BYTES, bytes - at), sends ? 0 : from, sends)));
    return KITH_OK;
}

kith_status kith_ranks_memory(int64_t *available)
{
    *available = kith_memory_available();
    return kith_ranks_least(available);
}
