#include "base/job.h"

#include "base/machine.h"

#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    kith_job_settings settings;
    int outer_threads; /* the host program's OpenMP setting, restored at the end */
    bool cancelled;
    int hushes;
    char stage[128]; /* the latest report's, which may be repeated after its caller has gone */
    kith_event latest;
    json_t *notes;
} job;

static _Thread_local job *current;

static void end(void *finished)
{
    omp_set_num_threads(((job *)finished)->outer_threads);
    kith_memory_set_budget(INT64_MAX);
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
    omp_set_num_threads(settings->threads ? settings->threads : kith_machine_threads());
    kith_memory_set_budget(settings->memory ? settings->memory : kith_machine_memory());
    return KITH_OK;
}

bool kith_job_shares_memory(void)
{
    return current && current->settings.shares_memory;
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
