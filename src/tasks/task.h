/* What every public operation shares: its options, its job, its output and its report. */
#pragma once

#include "base/file.h"
#include "base/options.h"
#include "base/ranks.h"
#include "models/model.h"

typedef struct {
    kith_arena *arena;
    const kith_options *options;
    const char *inputs[2], *output;
    json_t *report;
    void *result; /* for an operation that leaves an object */
    bool spreads; /* under mpirun every rank runs the body, and not just rank 0 */
} kith_task;

extern const kith_operation kith_import_operation, kith_info_operation, kith_synth_operation,
    kith_train_operation, kith_predict_operation, kith_eval_operation, kith_selftest_operation,
    kith_condense_operation, kith_search_operation, kith_export_operation, kith_distill_operation,
    kith_serve_operation, kith_embed_operation, kith_cleora_operation;

/* Tables that several operations include. */
extern const kith_option kith_job_options[], kith_device_options[], kith_course_options[],
    kith_haste_options[], kith_cache_options[];

/* Checks the task's paths and options, runs body as a job, and hands over the report. */
KITH_NODISCARD kith_status kith_task_run(const kith_operation *operation, kith_task task,
                                         kith_status (*body)(const kith_task *), char **report);

/* In a body that spreads: whether this rank writes the output. */
static inline bool kith_task_writes(void)
{
    return kith_own_rank() == 0;
}

KITH_NODISCARD kith_status kith_task_device(const kith_task *task, kith_device **device);

/* For an output that is a model. */
KITH_NODISCARD kith_status kith_task_model_draft(const kith_task *task, kith_draft *draft);

/* Applies kith_haste_options. */
KITH_NODISCARD kith_status kith_task_hasten(const kith_task *task, kith_model *model);

/* Both open the model that is the task's first input. The latter hastens it, and binds the graph
 * that is the second input to it. */
KITH_NODISCARD kith_status kith_task_model(const kith_task *task, kith_model *model);
KITH_NODISCARD kith_status kith_task_model_and_graph(const kith_task *task, kith_device *device,
                                                     kith_model *model, kith_graph *stored,
                                                     kith_graph *bound);

/* The graph that is the task's first input, with its lens and the graph of --validate-on. */
KITH_NODISCARD kith_status kith_task_course(const kith_task *task, kith_course *course);

/* A bit per kith_split that --split allows. */
unsigned kith_task_splits(const kith_task *task);
