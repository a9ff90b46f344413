#include "kernels/selftest/selftest.h"

#include "base/job.h"
#include "base/random.h"
#include "kernels/selftest/trial.h"

/* Single rows and columns, every tail length, and sizes past each tile and threading threshold. */
static const int shapes[][2] = {{1, 1},   {3, 7},    {17, 16},  {40, 33},  {9, 70},  {150, 153},
                                {5, 180}, {70, 256}, {600, 40}, {33, 300}, {6, 1100}};
enum { REPEATS = 4, TRIALS = REPEATS * KITH_COUNT(shapes) };

static kith_status run_trials(kith_device *device, const kith_trial_kind *kind, double *worst)
{
    for (int i = 0; i < TRIALS; i++) {
        KITH_SCRATCH(scratch);
        kith_trial trial = {.arena = &scratch,
                            .device = device,
                            .dtype = device->precision,
                            .rows = shapes[i / REPEATS][0],
                            .cols = shapes[i / REPEATS][1],
                            .key = kith_stream((uint64_t)i, kind->kernel)};
        KITH_TRY(kind->run(&trial));
        *worst = fmax(*worst, trial.worst);
    }
    return kith_progress("testing kernels", 0, 0);
}

kith_status kith_selftest_device(kith_device *device, json_t *results, int *failures)
{
    const kith_trial_kind *lists[] = {kith_dense_trials, kith_sparse_trials, kith_training_trials};
    for (int list = 0; list < KITH_COUNT(lists); list++) {
        for (const kith_trial_kind *kind = lists[list]; kind->kernel; kind++) {
            double worst = 0;
            KITH_TRY(run_trials(device, kind, &worst));
            *failures += worst > 1;
            KITH_TRY(kith_json_append(
                results,
                json_pack("{ss ss ss si sf sb}", "kernel", kind->kernel, "isa", device->run->name,
                          "precision", device->precision == KITH_BF16 ? "bf16" : "fp32", "trials",
                          TRIALS, "error", worst, "passed", worst <= 1)));
        }
    }
    return KITH_OK;
}
