/* Limits on processors and memory, read from folders laid out as cgroups are. */
#include "base/machine.h"
#include "support/check.h"

#include <string.h>
#include <sys/stat.h>

static void put(const char *file, const char *text)
{
    const char *path = test_format("root/%s", file);
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(test_format("%.*s", (int)(slash - path), path), S_IRWXU);
    write_text(path, text);
}

static const char *limits_of(const char *group)
{
    const kith_cgroup_limits limits = kith_cgroup_read("root", group);
    return test_format("%g cpus, %.0f bytes", limits.cpus, limits.bytes);
}

TEST(the_tightest_limit_among_the_parents_holds)
{
    put("cpu.max", "800000 100000\n");
    put("a/cpu.max", "125000 50000\n");
    put("a/memory.max", "17179869184\n");
    put("a/b/cpu.max", "400000 100000\n");
    put("a/b/memory.max", "8589934592\n");
    put("other/memory.max", "4096\n");
    assert_string_equal(limits_of("/a/b"), "2.5 cpus, 8589934592 bytes");
    assert_string_equal(limits_of("/a/missing"), "2.5 cpus, 17179869184 bytes");
    assert_string_equal(limits_of("/"), "8 cpus, inf bytes");
    assert_string_equal(limits_of(""), "8 cpus, inf bytes");
}

TEST(unset_limits_are_infinite)
{
    assert_string_equal(limits_of("/a"), "inf cpus, inf bytes");
    put("a/cpu.max", "max 100000\n");
    put("a/memory.max", "max\n");
    put("cpu.max", "");
    put("cpu/cpu.cfs_quota_us", "-1\n");
    put("cpu/cpu.cfs_period_us", "100000\n");
    assert_string_equal(limits_of("/a"), "inf cpus, inf bytes");
}

TEST(version_one_is_read_at_the_root)
{
    put("cpu/cpu.cfs_quota_us", "50000\n");
    put("cpu/cpu.cfs_period_us", "100000\n");
    put("memory/memory.limit_in_bytes", "1048576\n");
    assert_string_equal(limits_of(""), "0.5 cpus, 1048576 bytes");
}

/* As under a batch scheduler, which has no container to make the group the root. */
TEST(version_one_is_read_in_the_group)
{
    put("cpu/job/cpu.cfs_quota_us", "300000\n");
    put("cpu/job/cpu.cfs_period_us", "100000\n");
    put("memory/job/step/memory.limit_in_bytes", "1048576\n");
    assert_string_equal(limits_of("/job/step"), "3 cpus, 1048576 bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_tightest_limit_among_the_parents_holds),
        CASE(unset_limits_are_infinite),
        CASE(version_one_is_read_at_the_root),
        CASE(version_one_is_read_in_the_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
