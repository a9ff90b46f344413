#include "kernels/matrix.h"
#include "kernels/selftest/selftest.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

static int failures_of(const kith_kernels *table, kith_dtype precision, bool expected)
{
    kith_device device = {.run = table, .precision = precision, .arena = &test_arena};
    json_t *results;
    int failures = 0;
    kith_device *kept = memcpy(test_alloc(1, sizeof device), &device, sizeof device);
    assert_ok(kith_json_own(&test_arena, json_array(), &results));
    assert_ok(kith_selftest_device(kept, results, &failures));
    assert_true(json_array_size(results) > 10);
    for (size_t i = 0; i < json_array_size(results) && !expected; i++) {
        char *line;
        const json_t *result = json_array_get(results, i);
        assert_ok(kith_json_text(&test_arena, result, 0, &line));
        if (json_is_false(json_object_get(result, "passed"))) print_error("%s\n", line);
    }
    return failures;
}

TEST(every_table_matches_the_reference)
{
    kith_device *device;
    const bool bf16 = kith_device_open(&test_arena, "cpu", "bf16", &device) == KITH_OK;
    for (int i = 0; kith_cpu_kernels(i); i++) {
        assert_int_equal(failures_of(kith_cpu_kernels(i), KITH_F32, false), 0);
        if (bf16) assert_int_equal(failures_of(kith_cpu_kernels(i), KITH_BF16, false), 0);
    }
}

static kith_status spmm_without_weights(kith_device *device, const kith_spmm *job)
{
    kith_spmm wrong = *job;
    wrong.a.value = NULL;
    return kith_cpu_kernels(0)->spmm(device, &wrong);
}

static kith_status randomise_too_far(kith_device *device, kith_matrix y, uint64_t key,
                                     const uint64_t *row_keys, float bound)
{
    y.cols++;
    return kith_cpu_kernels(0)->randomise(device, y, key, row_keys, bound);
}

TEST(the_self_test_catches_wrong_values_and_overruns)
{
    kith_kernels broken = *kith_cpu_kernels(0);
    broken.spmm = spmm_without_weights;
    broken.randomise = randomise_too_far;
    assert_int_equal(failures_of(&broken, KITH_F32, true), 2);
}

TEST(draws_are_even_and_unrelated_to_their_neighbours)
{
    enum { DRAWS = 200000 };
    const uint64_t key = 0x1234567890abcdef;
    for (uint32_t lag = 1; lag <= 64; lag *= 2) {
        double mean = 0, together = 0;
        for (uint32_t i = 0; i < DRAWS; i++) {
            const double draw = kith_draw_uniform(key, i) - 0.5;
            mean += draw / DRAWS;
            together += 12 * draw * (kith_draw_uniform(key, i + lag) - 0.5) / DRAWS;
        }
        assert_near(mean, 0, 0.003);
        assert_near(together, 0, 0.01);
    }
}

TEST(devices_and_instruction_sets_are_checked)
{
    kith_device *device;
    assert_fails(kith_device_open(&test_arena, "cuda", NULL, &device), KITH_EIO, "--device cpu");
    setenv("KITH_ISA", "mmx", 1);
    assert_fails(kith_device_open(&test_arena, "cpu", NULL, &device), KITH_EUSAGE, "'mmx'");
    setenv("KITH_ISA", "portable", 1);
    assert_ok(kith_device_open(&test_arena, "cpu", NULL, &device));
    assert_string_equal(device->run->name, "portable");
    unsetenv("KITH_ISA");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_table_matches_the_reference),
        CASE(the_self_test_catches_wrong_values_and_overruns),
        CASE(draws_are_even_and_unrelated_to_their_neighbours),
        CASE(devices_and_instruction_sets_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
