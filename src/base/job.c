#include "base/job.h"

#include "base/machine.h"
#include "base/ranks.h"

#include <math.h>
#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

typedef struct {
    kith_job_settings settings;
    int outer_threads; /* the host program's OpenMP setting, restored at the end */
    bool cancelled;
    int hushes;
    char stage[128]; /* the latest report's, which may be repeated after its caller has gone */
    kith_event latest;
    json_t *notes, *estimate;
} job;

static _Thread_local job *current;

static void end(void *finished)
{
    omp_set_num_threads(((job *)finished)->outer_threads);
    kith_memory_set_budget(INT64_MAX);
    json_decref(((job *)finished)->estimate);
    current = NULL;
}

kith_status kith_job_begin(kith_arena *arena, const kith_job_settings *settings)
{
    job *started;
    KITH_TRY(KITH_ALLOC(arena, &started, 1));
    *started = (job){.settings = *settings, .outer_threads = omp_get_max_threads()};
    KITH_TRY(kith_json_own(arena, json_array(), &started->notes));
    KITH_TRY(kith_defer(arena, end, started));

    current = started;
    const int sharers = kith_rank_count() > 1 ? kith_ranks_here() : 1;
    omp_set_num_threads(settings->threads ? settings->threads : kith_machine_threads(sharers));
    kith_memory_set_budget(settings->memory ? settings->memory
                                            : kith_machine_memory() / 8 * 7 / sharers);
    return KITH_OK;
}

bool kith_job_shares_memory(void)
{
    return current && current->settings.shares_memory;
}

const char *kith_job_folder(void)
{
    const char *folder = current ? current->settings.folder : NULL;
    if (!folder) folder = getenv("TMPDIR");
    return folder ? folder : "/var/tmp"; /* /tmp is often in memory */
}

typedef struct {
    char text[32];
} size_text;

static size_text spell(double bytes)
{
    size_text out;
    const bool large = bytes >= 10 * 0x1p30;
    snprintf(out.text, sizeof out.text, "%.0f %s", ceil(bytes / (large ? 0x1p30 : 0x1p20)),
             large ? "GiB" : "MiB");
    return out;
}

kith_status kith_job_foresee(kith_needs needs)
{
    enum { WORTH_TELLING = 256 << 20 };
    if (!current || current->estimate || current->hushes) return KITH_OK;
    const double budget = (double)kith_memory_budget();
    const double held = budget - (double)kith_memory_available(), least = held + needs.least_memory;
    const double memory = fmin(fmax(held + needs.ample_memory, least), budget);
    struct statvfs disk;
    if (least > budget)
        return kith_fail(
            KITH_ENOMEM,
            "out of memory: this needs at least %s, and the budget is %s (see --memory)",
            spell(least).text, spell(budget).text);
    if (statvfs(kith_job_folder(), &disk) == 0 && disk.f_blocks &&
        needs.disk > (double)disk.f_bavail * (double)disk.f_frsize)
        return kith_fail(KITH_EIO, "this needs about %s of disk, and %s has %s free",
                         spell(needs.disk).text, kith_job_folder(),
                         spell((double)disk.f_bavail * (double)disk.f_frsize).text);
    current->estimate = json_pack("{sI sI sI}", "memory", (json_int_t)memory, "least_memory",
                                  (json_int_t)least, "disk", (json_int_t)needs.disk);
    char on_disk[64] = "";
    if (needs.disk > 0)
        snprintf(on_disk, sizeof on_disk, " and %s of disk", spell(needs.disk).text);
    if (fmax(memory, needs.disk) >= WORTH_TELLING)
        kith_note("this will take about %s of memory%s", spell(memory).text, on_disk);
    return KITH_OK;
}

json_t *kith_job_estimate(void)
{
    return current ? current->estimate : NULL;
}

static void tell(const kith_event *event)
{
    const kith_job_settings *settings = &current->settings;
    if (settings->listener && !settings->listener(event, settings->user)) current->cancelled = true;
}

kith_status kith_progress(const char *stage, int64_t done, int64_t total)
{
    if (!current) return KITH_OK;
    if (stage && !current->hushes) {
        snprintf(current->stage, sizeof current->stage, "%s", stage);
        current->latest = (kith_event){.stage = current->stage, .done = done, .total = total};
    }
    if (current->latest.stage) tell(&current->latest);
    return current->cancelled ? kith_fail(KITH_ECANCELLED, "cancelled") : KITH_OK;
}

void kith_job_tell(bool warning, const char *format, ...)
{
    if (!current || current->hushes) return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    for (size_t i = 0; i < json_array_size(current->notes); i++)
        if (strcmp(json_string_value(json_array_get(current->notes, i)), text) == 0) return;
    json_array_append_new(current->notes, json_string(text));
    tell(&(kith_event){.note = text, .warning = warning});
}

static void end_hush(void *object)
{
    ((job *)object)->hushes--;
}

kith_status kith_job_hush(kith_arena *arena)
{
    if (!current) return KITH_OK;
    current->hushes++;
    return kith_defer(arena, end_hush, current);
}

json_t *kith_job_notes(void)
{
    return current ? current->notes : NULL;
}

double kith_now(void)
{
    return omp_get_wtime();
}
