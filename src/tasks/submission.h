/* Predictions as OGB takes them for MAG240M: a .npz file with a class's number for each test node.
 */
#pragma once

#include "tasks/task.h"

bool kith_is_submission(const char *path);

/* Fails where the task's options ask for what the file cannot hold. */
KITH_NODISCARD kith_status kith_submission_check(const kith_task *task);

typedef struct {
    uint32_t *nodes; /* the test nodes that the file's name asks for, rising */
    int64_t count;
    int16_t *numbers; /* per class of the model */
} kith_submission;

KITH_NODISCARD kith_status kith_submission_plan(const kith_task *task, const kith_model *model,
                                                const kith_graph *graph, kith_submission *out);

/* labels has one of the model's classes for each node. */
KITH_NODISCARD kith_status kith_submission_write(const kith_submission *submission,
                                                 const uint32_t *labels, const char *path);
