#include "condense/trial.h"

#include "base/job.h"
#include "models/decisions.h"

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

kith_status kith_try_course(const kith_course *course, kith_outcome *out)
{
    static const char *const keys[] = {
        [KITH_BY_LOSS] = "micro_f1",     [KITH_BY_ACCURACY] = "micro_f1",
        [KITH_BY_MACRO_F1] = "macro_f1", [KITH_BY_ROC_AUC] = "roc_auc",
        [KITH_BY_PR_AUC] = "pr_auc",     [KITH_BY_RECALL] = "recall_at_precision"};
    KITH_SCRATCH(scratch);
    kith_model model;
    json_t *report;
    KITH_TRY(kith_job_hush(&scratch));
    KITH_TRY(kith_json_own(&scratch, json_object(), &report));
    KITH_TRY(kith_model_fit(&scratch, course, &model, report));
    const json_t *scores = json_object_get(json_object_get(report, "scores"), "valid");
    *out = (kith_outcome){
        {json_number_value(json_object_get(scores, keys[kith_criterion_of(&model).metric])),
         .loss = json_number_value(json_object_get(scores, "log_loss"))},
        json_integer_value(json_object_get(model.archive.about, "parameters")),
        kith_model_protocol(&model)};
    return KITH_OK;
}

/* Small trainings gain little from threads, so each worker runs whole ones, as a job of its own. */
typedef struct {
    const kith_course *course;
    const json_t *recipes;
    kith_outcome *outcomes;
    kith_job_settings settings;
    atomic_size_t next, done;
    atomic_bool stopped;

    /* Of the first failure. */
    kith_status status;
    char message[1024];
} workshop;

static bool goes_on(const kith_event *event, void *shop)
{
    (void)event;
    return !((workshop *)shop)->stopped;
}

static kith_status work(workshop *shop)
{
    KITH_SCRATCH(scratch);
    kith_course course = *shop->course;
    KITH_TRY(kith_job_begin(&scratch, &shop->settings));
    KITH_TRY(kith_progress("searching", 0, 0)); /* trials repeat it, and so hear of a stop */
    KITH_TRY(kith_device_like(&scratch, shop->course->device, &course.device));
    for (size_t i; (course.given = json_array_get(shop->recipes, i = shop->next++)); shop->done++) {
        const kith_status status = kith_try_course(&course, &shop->outcomes[i]);
        char *recipe;
        if (status == KITH_OK) continue;
        KITH_TRY(kith_json_text(&scratch, course.given, 0, &recipe));
        return kith_fail(status, "%s, in %s", kith_last_error(), recipe);
    }
    return KITH_OK;
}

static void stop(workshop *shop, kith_status status)
{
    if (status == KITH_OK || atomic_exchange(&shop->stopped, true)) return;
    shop->status = status;
    snprintf(shop->message, sizeof shop->message, "%s", kith_last_error());
}

static void *run_worker(void *shop)
{
    stop(shop, work(shop));
    return NULL;
}

kith_status kith_try_recipes(const kith_course *course, const json_t *recipes, kith_outcome *out)
{
    KITH_SCRATCH(scratch);
    const size_t count = json_array_size(recipes);
    const int workers = (int)kith_min(omp_get_max_threads(), (int64_t)count);
    workshop shop = {
        course, recipes, out,
        .settings = {omp_get_max_threads() / workers, kith_memory_budget(), goes_on, &shop}};
    pthread_t *threads;
    int started = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &threads, workers));
    while (started < workers && pthread_create(&threads[started], NULL, run_worker, &shop) == 0)
        started++;
    if (started == 0) return kith_fail(KITH_ENOMEM, "cannot start a thread");
    while (shop.done < count && !shop.stopped) {
        stop(&shop, kith_progress("searching", (int64_t)shop.done, (int64_t)count));
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    for (int i = 0; i < started; i++) pthread_join(threads[i], NULL);
    return shop.stopped ? kith_fail(shop.status, "%s", shop.message) : KITH_OK;
}
