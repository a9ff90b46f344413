#include "condense/condense.h"
#include "tasks/task.h"

const kith_operation kith_condense_operation = {
    "condense",
    "shrink a graph to a few nodes that train a model nearly as well",
    {"GRAPH"},
    "GRAPH",
    {kith_condense_options, kith_seed_options, kith_device_options, kith_job_options},
};

static kith_status condense(const kith_task *task)
{
    kith_device *device;
    kith_graph graph;
    kith_draft draft;
    KITH_TRY(kith_graph_may_replace(task->output));
    KITH_TRY(kith_task_device(task, &device));
    KITH_TRY(kith_graph_open(task->arena, task->inputs[0], &graph));
    KITH_TRY(kith_draft_begin(task->arena, task->output, &draft));
    KITH_TRY(kith_condense_graph(device, &graph, task->options, draft.path, task->report));
    return kith_draft_publish(&draft);
}

kith_status kith_condense(const char *graph, const char *condensed, const kith_options *options,
                          char **report)
{
    return kith_task_run(&kith_condense_operation,
                         (kith_task){.options = options, .inputs = {graph}, .output = condensed},
                         condense, report);
}
