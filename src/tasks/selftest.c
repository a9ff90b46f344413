#include "kernels/selftest/selftest.h"

#include "kernels/gemm.h"
#include "tasks/task.h"

const kith_operation kith_selftest_operation = {
    "selftest", "check every kernel against its reference", {0},
    NULL,       {kith_device_options, kith_job_options},
};

/* The table in use, and every plainer one. */
static kith_status test_tables(kith_device *device, json_t *results, int *failures)
{
    const kith_kernels *best = device->run;
    int first = 0;
    while (kith_cpu_kernels(first) != best) first++;
    for (int i = first; (device->run = kith_cpu_kernels(i)); i++)
        KITH_TRY(kith_selftest_device(device, results, failures));
    device->run = best;
    return KITH_OK;
}

static kith_status selftest(const kith_task *task)
{
    kith_device *device;
    json_t *results = json_array();
    int failures = 0;
    KITH_TRY(kith_json_set(task->report, "kernels", results));
    KITH_TRY(kith_task_device(task, &device));
    const bool both =
        !kith_option_given(task->options, "precision") && kith_gemm_bf16_is_possible();
    KITH_TRY(test_tables(device, results, &failures));
    device->precision = device->precision == KITH_F32 ? KITH_BF16 : KITH_F32;
    if (both) KITH_TRY(test_tables(device, results, &failures));

    for (size_t i = 0; i < json_array_size(results); i++) {
        const char *kernel, *isa, *precision;
        int passed;
        json_unpack(json_array_get(results, i), "{ss ss ss sb}", "kernel", &kernel, "isa", &isa,
                    "precision", &precision, "passed", &passed);
        if (!passed)
            return kith_fail(KITH_EDATA, "%d checks failed; the first is %s, for %s in %s",
                             failures, kernel, isa, precision);
    }
    return KITH_OK;
}

kith_status kith_selftest(const kith_options *options, char **report)
{
    return kith_task_run(&kith_selftest_operation, (kith_task){.options = options}, selftest,
                         report);
}
