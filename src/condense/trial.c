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
    kith_status *statuses; /* KITH_ENOMEM for a recipe that has yet to run */
    kith_job_settings settings;
    atomic_size_t next, done;
    atomic_int working;
    atomic_bool stopped;

    /* Of the first failure, or else of the one that stopped the work. */
    pthread_mutex_t lock;
    kith_status status;
    char message[1024];
} workshop;

static bool goes_on(const kith_event *event, void *shop)
{
    (void)event;
    return !((workshop *)shop)->stopped;
}

static void note_failure(workshop *shop, kith_status status, bool stops)
{
    if (status == KITH_OK) return;
    pthread_mutex_lock(&shop->lock);
    if (!shop->stopped && (stops || shop->status == KITH_OK)) {
        shop->status = status;
        snprintf(shop->message, sizeof shop->message, "%s", kith_last_error());
    }
    shop->stopped |= stops;
    pthread_mutex_unlock(&shop->lock);
}

static kith_status work(workshop *shop)
{
    KITH_SCRATCH(scratch);
    kith_course course = *shop->course;
    KITH_TRY(kith_job_begin(&scratch, &shop->settings));
    KITH_TRY(kith_progress("searching", 0, 0)); /* trials repeat it, and so hear of a stop */
    KITH_TRY(kith_device_like(&scratch, shop->course->device, &course.device));
    for (size_t i = shop->next++; i < json_array_size(shop->recipes); i = shop->next++) {
        if (shop->statuses[i] != KITH_ENOMEM) continue;
        course.given = json_array_get(shop->recipes, i);
        const kith_status status = shop->statuses[i] = kith_try_course(&course, &shop->outcomes[i]);
        if (status == KITH_ENOMEM && shop->settings.shares_memory) continue;
        shop->done++;
        if (status == KITH_OK) continue;
        char *recipe;
        KITH_TRY(kith_json_text(&scratch, course.given, 0, &recipe));
        kith_error_set("%s, in %s", kith_last_error(), recipe);
        if (status != KITH_EUSAGE && status != KITH_EDATA) return status;
        note_failure(shop, status, false);
    }
    return KITH_OK;
}

static void *run_worker(void *shop)
{
    note_failure(shop, work(shop), true);
    ((workshop *)shop)->working--;
    return NULL;
}

static kith_status run_shift(workshop *shop, int workers)
{
    KITH_SCRATCH(scratch);
    pthread_t *threads;
    int started = 0;
    shop->next = 0;
    shop->settings.shares_memory = workers > 1;
    KITH_TRY(KITH_ALLOC(&scratch, &threads, workers));
    if (workers > 1) KITH_TRY(kith_hold_margin(&scratch));
    while (started < workers && pthread_create(&threads[started], NULL, run_worker, shop) == 0)
        started++;
    if (started == 0) return kith_fail(KITH_ENOMEM, "cannot start a thread");
    for (shop->working += started; shop->working;
         nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL))
        note_failure(shop,
                     kith_progress("searching", (int64_t)shop->done,
                                   (int64_t)json_array_size(shop->recipes)),
                     true);
    for (int i = 0; i < started; i++) pthread_join(threads[i], NULL);
    return shop->stopped ? kith_fail(shop->status, "%s", shop->message) : KITH_OK;
}

/* What does not fit beside the others runs alone afterwards, so that no result hangs on timing. */
kith_status kith_try_recipes(const kith_course *course, const json_t *recipes, kith_outcome *out)
{
    KITH_SCRATCH(scratch);
    const int64_t count = (int64_t)json_array_size(recipes);
    const int workers = (int)kith_min(omp_get_max_threads(), count);
    workshop shop = {course, recipes, out,
                     .settings = {omp_get_max_threads() / workers, kith_memory_budget(), goes_on,
                                  &shop, .folder = kith_job_folder()},
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    int64_t failures = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &shop.statuses, count));
    for (int64_t i = 0; i < count; i++) shop.statuses[i] = KITH_ENOMEM;
    KITH_TRY(run_shift(&shop, workers));
    if ((int64_t)shop.done < count) KITH_TRY(run_shift(&shop, 1));
    for (int64_t i = 0; i < count; i++) failures += shop.statuses[i] != KITH_OK;
    if (failures == count) return kith_fail(shop.status, "%s", shop.message);
    if (failures)
        kith_warn("%lld of the %lld models have no score: %s", (long long)failures,
                  (long long)count, shop.message);
    return KITH_OK;
}
