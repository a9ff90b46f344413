/* What this process may use of the machine: its affinity mask and its cgroup's limits. */
#pragma once

#include <stdint.h>

/* For one of some processes that share the machine. */
int kith_machine_threads(int sharers);
int64_t kith_machine_memory(void);

/* The tightest limits on a cgroup folder and its parents up to root, for either cgroup version.
 * A limit that is not set is infinite. */
typedef struct {
    double cpus, bytes;
} kith_cgroup_limits;

kith_cgroup_limits kith_cgroup_read(const char *root, const char *group);
