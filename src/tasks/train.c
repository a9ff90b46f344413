#include "tasks/task.h"

const kith_operation kith_train_operation = {
    "train",
    "train a model on a graph's labels",
    {"GRAPH"},
    "MODEL",
    {kith_recipe_options, kith_course_options, kith_family_options, kith_seed_options,
     kith_cache_options, kith_device_options, kith_job_options},
};

static kith_status train(const kith_task *task)
{
    kith_course course;
    kith_model model;
    kith_draft draft = {0};
    if (kith_task_writes()) KITH_TRY(kith_task_model_draft(task, &draft));
    KITH_TRY(kith_task_course(task, &course));
    course.folder = draft.path;
    KITH_TRY(kith_model_fit(task->arena, &course, &model, task->report));
    if (!kith_task_writes()) return KITH_OK;
    KITH_TRY(kith_model_save(course.device, &model, draft.path));
    KITH_TRY(kith_model_describe(&model, task->report));
    return kith_draft_publish(&draft);
}

kith_status kith_train(const char *graph, const char *model, const kith_options *options,
                       char **report)
{
    return kith_task_run(
        &kith_train_operation,
        (kith_task){.options = options, .inputs = {graph}, .output = model, .spreads = true}, train,
        report);
}
