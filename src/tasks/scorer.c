#include "runtime/scorer.h"
#include "tasks/task.h"

#include <stdlib.h>

/* All but the first are for the command line's server. */
static const kith_option serve_options[] = {
    KITH_TEXT("graph", "GRAPH", "also score this graph's nodes by id, with any model"),
    {"host", KITH_OPTION_TEXT, "127.0.0.1", "ADDRESS",
     .help = "where to listen; any but a loopback address needs a token in KITH_TOKEN"},
    {"port", KITH_OPTION_INTEGER, "8000", "N", 0, 65535, "0 for any that is free"},
    {"no-token", KITH_OPTION_FLAG, .help = "let anyone who reaches the address score"},
    {0},
};

const kith_operation kith_serve_operation = {
    "serve",
    "answer requests over HTTP, in the Open Inference Protocol",
    {"MODEL"},
    NULL,
    {serve_options, kith_haste_options, kith_device_options, kith_job_options},
};

static kith_status load(const kith_task *task)
{
    kith_scorer *scorer = task->result;
    const char *precision = kith_option_text(task->options, "precision");
    KITH_TRY(kith_device_open(&scorer->arena, kith_option_text(task->options, "device"), precision,
                              &scorer->device));
    char *path;
    KITH_TRY(kith_format(&scorer->arena, &path, "%s", task->inputs[0]));
    KITH_TRY(kith_model_open(&scorer->arena, path, &scorer->model));
    KITH_TRY(kith_task_hasten(task, &scorer->model));
    return kith_scorer_load(scorer, kith_option_text(task->options, "graph"));
}

kith_status kith_scorer_open(const char *model, const kith_options *options, kith_scorer **out)
{
    if (!out) return kith_fail(KITH_EUSAGE, "out is required");
    *out = calloc(1, sizeof **out);
    if (!*out) return kith_fail(KITH_ENOMEM, "out of memory");
    const kith_status status = kith_task_run(
        &kith_serve_operation, (kith_task){.options = options, .inputs = {model}, .result = *out},
        load, NULL);
    if (status == KITH_OK) return KITH_OK;
    kith_scorer_free(*out);
    *out = NULL;
    return status;
}
