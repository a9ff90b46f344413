#include "base/machine.h"

#include <limits.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The file's positive number at a position from zero. Anything else ("max", -1, no file) means
 * that there is no limit. */
static double read_limit(const char *folder, const char *name, int position)
{
    char path[2 * PATH_MAX], line[128];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return INFINITY;
    char *cursor = fgets(line, sizeof line, file);
    fclose(file);

    long long value = 0;
    for (int i = 0; cursor && i <= position; i++) value = strtoll(cursor, &cursor, 10);
    return value > 0 ? (double)value : INFINITY;
}

static double share(double quota, double period)
{
    return isfinite(period) ? quota / period : INFINITY;
}

kith_cgroup_limits kith_cgroup_read(const char *root, const char *group)
{
    kith_cgroup_limits limits = {
        .cpus = share(read_limit(root, "cpu/cpu.cfs_quota_us", 0),
                      read_limit(root, "cpu/cpu.cfs_period_us", 0)),
        .bytes = read_limit(root, "memory/memory.limit_in_bytes", 0),
    };
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", root, group);
    for (;;) {
        limits.cpus = fmin(
            limits.cpus, share(read_limit(folder, "cpu.max", 0), read_limit(folder, "cpu.max", 1)));
        limits.bytes = fmin(limits.bytes, read_limit(folder, "memory.max", 0));
        char *parent_end = strrchr(folder + strlen(root), '/');
        if (!parent_end) return limits;
        *parent_end = '\0';
    }
}

static kith_cgroup_limits own_limits(void)
{
    char line[PATH_MAX / 2];
    const char *group = "";
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && !*group && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, "0::", 3) == 0) group = line + 3;
    }
    if (file) fclose(file);
    return kith_cgroup_read("/sys/fs/cgroup", group);
}

int kith_machine_threads(void)
{
    /* OpenMP's own default follows the affinity mask and OMP_NUM_THREADS. */
    return (int)fmin(omp_get_max_threads(), ceil(own_limits().cpus));
}

int64_t kith_machine_memory(void)
{
    const double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (int64_t)fmin(physical, own_limits().bytes);
}
