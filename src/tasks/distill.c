#include "distill/distill.h"
#include "base/job.h"
#include "models/lens.h"
#include "models/neighbours.h"
#include "models/shrink.h"
#include "tasks/task.h"

const kith_operation kith_distill_operation = {
    "distill",
    "teach a model's answers to a network that needs no graph",
    {"MODEL", "GRAPH"},
    "MODEL",
    {kith_distill_options, kith_family_options, kith_seed_options, kith_cache_options,
     kith_device_options, kith_job_options},
};

static kith_status refresh(const kith_task *task, const kith_schooling *s)
{
    kith_graph bound;
    if (s->teacher->family != &kith_neighbours_family || s->teacher->folder)
        return kith_fail(KITH_EUSAGE,
                         "--refresh needs a neighbours student, and %s is a model of %s",
                         task->inputs[0], s->teacher->family->model);
    for (const kith_option *const *table = kith_distill_operation.options;
         *table != kith_cache_options; table++)
        for (const kith_option *option = *table; option->name; option++)
            if (kith_option_given(task->options, option->name) &&
                !kith_words_have("refresh int8", option->name))
                return kith_fail(KITH_EUSAGE, "--refresh trains nothing, so --%s does not apply",
                                 option->name);
    KITH_TRY(kith_model_bind(task->arena, s->device, s->teacher, s->graph, &bound));
    return kith_store_summaries(s->device, s->teacher, &bound);
}

static kith_status distill(const kith_task *task)
{
    const bool refreshes = kith_option_flag(task->options, "refresh");
    kith_model given, taught, *student = refreshes ? &given : &taught;
    kith_graph graph;
    kith_draft draft = {0};
    kith_schooling schooling = {.teacher = &given, &graph, task->options};
    if (kith_task_writes()) KITH_TRY(kith_task_model_draft(task, &draft));
    KITH_TRY(kith_task_device(task, &schooling.device));
    KITH_TRY(kith_task_model(task, &given));
    KITH_TRY(kith_graph_open(task->arena, task->inputs[1], &graph));
    KITH_TRY(refreshes ? refresh(task, &schooling)
                       : kith_distill_student(task->arena, &schooling, student, task->report));
    if (!kith_task_writes()) return KITH_OK;
    if (kith_option_flag(task->options, "int8") || kith_model_is_int8(student)) {
        KITH_TRY(kith_model_quantise(student));
        if (!refreshes)
            kith_note(
                "scores are from before the rounding to int8; kith eval gives those after it");
    }
    KITH_TRY(kith_model_save(schooling.device, student, draft.path));
    KITH_TRY(kith_model_describe(student, task->report));
    return kith_draft_publish(&draft);
}

kith_status kith_distill(const char *teacher, const char *graph, const char *student,
                         const kith_options *options, char **report)
{
    return kith_task_run(
        &kith_distill_operation,
        (kith_task){
            .options = options, .inputs = {teacher, graph}, .output = student, .spreads = true},
        distill, report);
}
