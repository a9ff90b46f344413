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
    return isfinite(period) ? quota / fmax(period, 1) : INFINITY;
}

static kith_cgroup_limits tighter(kith_cgroup_limits a, kith_cgroup_limits b)
{
    return (kith_cgroup_limits){fmin(a.cpus, b.cpus), fmin(a.bytes, b.bytes)};
}

/* Version 1 has a tree per controller, and version 2 one for all. */
static kith_cgroup_limits read_group(const char *root, const char *group)
{
    char both[PATH_MAX], cpu[PATH_MAX], memory[PATH_MAX];
    snprintf(both, sizeof both, "%s%s", root, group);
    snprintf(cpu, sizeof cpu, "%s/cpu%s", root, group);
    snprintf(memory, sizeof memory, "%s/memory%s", root, group);
    return tighter(
        (kith_cgroup_limits){share(read_limit(both, "cpu.max", 0), read_limit(both, "cpu.max", 1)),
                             read_limit(both, "memory.max", 0)},
        (kith_cgroup_limits){
            share(read_limit(cpu, "cpu.cfs_quota_us", 0), read_limit(cpu, "cpu.cfs_period_us", 0)),
            read_limit(memory, "memory.limit_in_bytes", 0)});
}

kith_cgroup_limits kith_cgroup_read(const char *root, const char *group)
{
    char folder[PATH_MAX / 2];
    snprintf(folder, sizeof folder, "%s", group);
    kith_cgroup_limits limits = read_group(root, folder);
    for (char *parent_end; (parent_end = strrchr(folder, '/'));) {
        *parent_end = '\0';
        limits = tighter(limits, read_group(root, folder));
    }
    return limits;
}

/* A line is "0::/group" in version 2, and "4:memory:/group" or "3:cpu,cpuacct:/group" in 1. */
static kith_cgroup_limits own_limits(void)
{
    char line[PATH_MAX / 2];
    kith_cgroup_limits limits = kith_cgroup_read("/sys/fs/cgroup", "");
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file)) {
        *strchrnul(line, '\n') = '\0';
        if (strstr(line, "::/") || strstr(line, ":memory:") || strstr(line, ":cpu,") ||
            strstr(line, ":cpu:"))
            limits = tighter(limits, kith_cgroup_read("/sys/fs/cgroup", strchrnul(line, '/')));
    }
    if (file) fclose(file);
    return limits;
}

int kith_machine_threads(int sharers)
{
    /* OpenMP's own default follows the affinity mask and OMP_NUM_THREADS. */
    const double cpus = fmin((double)sysconf(_SC_NPROCESSORS_ONLN), ceil(own_limits().cpus));
    return (int)fmin(omp_get_max_threads(),
                     sharers > 1 ? fmax(floor(cpus / sharers), 1) : ceil(own_limits().cpus));
}

int64_t kith_machine_memory(void)
{
    const double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (int64_t)fmin(physical, own_limits().bytes);
}
