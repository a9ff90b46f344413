#include "distill/distill.h"
#include "tasks/task.h"

const kith_operation kith_distill_operation = {
    "distill",
    "teach a model's answers to a network that needs no graph",
    {"MODEL", "GRAPH"},
    "MODEL",
    {kith_distill_options, kith_family_options, kith_seed_options, kith_device_options,
     kith_job_options},
};

static kith_status distill(const kith_task *task)
{
    kith_model teacher, student;
    kith_graph graph;
    kith_draft draft;
    kith_schooling schooling = {.teacher = &teacher, &graph, task->options};
    KITH_TRY(kith_task_model_draft(task, &draft));
    KITH_TRY(kith_task_device(task, &schooling.device));
    KITH_TRY(kith_task_model(task, &teacher));
    KITH_TRY(kith_graph_open(task->arena, task->inputs[1], &graph));
    KITH_TRY(kith_distill_student(task->arena, &schooling, &student, task->report));
    KITH_TRY(kith_model_save(schooling.device, &student, draft.path));
    KITH_TRY(kith_model_describe(&student, task->report));
    return kith_draft_publish(&draft);
}

kith_status kith_distill(const char *teacher, const char *graph, const char *student,
                         const kith_options *options, char **report)
{
    return kith_task_run(
        &kith_distill_operation,
        (kith_task){.options = options, .inputs = {teacher, graph}, .output = student}, distill,
        report);
}
