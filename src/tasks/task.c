#include "tasks/task.h"

#include "base/cache.h"
#include "base/job.h"
#include "graph/schema.h"
#include "models/lens.h"
#include "models/shrink.h"

#include <libgen.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

const kith_option kith_job_options[] = {
    {"threads", KITH_OPTION_INTEGER, NULL, "N", 1, 1024,
     "threads; by default, all that the process may use"},
    {"memory", KITH_OPTION_BYTES, NULL, "SIZE",
     .help =
         "the most resident memory, such as 4G; by default, most of the machine's or its cgroup's"},
    {0},
};

const kith_option kith_cache_options[] = {
    KITH_TEXT("cache", "FOLDER", "keep finished stages here, for later commands to use"),
    {"checkpoint", KITH_OPTION_NUMBER, "2", "SECONDS", 0, 1e9,
     "the least work that is saved to resume from; large stages wait for more"},
    {0},
};

const kith_option kith_device_options[] = {
    {"device", KITH_OPTION_CHOICE, "cpu", "cpu|cuda", .help = "where to compute"},
    {"precision", KITH_OPTION_CHOICE, NULL, "fp32|bf16",
     .help = "of products; by default, bf16 where the hardware has it"},
    {0},
};

const kith_option kith_haste_options[] = {
    {"int8", KITH_OPTION_FLAG, .help = "round the weights to bytes"},
    KITH_NUMBER("prune", 0, 0.99, "the share of each hidden layer's units to leave out"),
    KITH_TEXT("fanout", "N,...",
              "neighbours to sample at each hop, nearest first; by default, all"),
    {0},
};

const kith_option kith_course_options[] = {
    {"validate-on", KITH_OPTION_TEXT, NULL, "GRAPH",
     .help = "take the validation nodes from this graph, such as a condensed graph's source"},
    {0},
};

const kith_operation *kith_operation_at(size_t index)
{
    static const kith_operation *const operations[] = {
        &kith_import_operation,   &kith_info_operation,     &kith_synth_operation,
        &kith_train_operation,    &kith_predict_operation,  &kith_eval_operation,
        &kith_condense_operation, &kith_search_operation,   &kith_export_operation,
        &kith_distill_operation,  &kith_serve_operation,    &kith_embed_operation,
        &kith_cleora_operation,   &kith_selftest_operation,
    };
    return index < (size_t)KITH_COUNT(operations) ? operations[index] : NULL;
}

kith_status kith_options_create(const char *operation, kith_options **out)
{
    if (!operation || !out) return kith_fail(KITH_EUSAGE, "an operation and out are required");
    const kith_operation *found;
    *out = NULL;
    for (size_t i = 0; (found = kith_operation_at(i)) && strcmp(found->name, operation) != 0;) i++;
    if (!found) return kith_fail(KITH_EUSAGE, "there is no operation '%s'", operation);

    kith_options *options = malloc(sizeof *options);
    if (options) *options = (kith_options){.operation = found, .given = json_object()};
    if (!options || !options->given) {
        free(options);
        return kith_fail(KITH_ENOMEM, "out of memory");
    }
    *out = options;
    return KITH_OK;
}

void kith_options_free(kith_options *options)
{
    if (options) json_decref(options->given);
    free(options);
}

void kith_report_free(char *report)
{
    free(report);
}

static kith_status check_paths(const kith_operation *operation, const kith_task *task)
{
    if (operation->output && (task->output ? !*task->output : *operation->output != '['))
        return kith_fail(KITH_EUSAGE, "%s needs a path for its output %s", operation->name,
                         operation->output);
    for (int i = 0; operation->inputs[i]; i++) {
        const char *input = task->inputs[i];
        if (input ? !*input : *operation->inputs[i] != '[')
            return kith_fail(KITH_EUSAGE, "%s needs a path for %s", operation->name,
                             operation->inputs[i]);
        /* A graph may be imported into the folder of its tables. */
        if (operation != &kith_import_operation) KITH_TRY(kith_check_apart(task->output, input));
    }
    return KITH_OK;
}

/* What no allocation of kith's shows: code, stacks, oneDNN's own buffers, windows on cold files,
 * and MPI. */
static int64_t overhead(void)
{
    const int64_t mib = 40 + 2 * omp_get_max_threads() + (kith_ranks_here() > 1 ? 32 : 0);
    return mib << 20;
}

static kith_status begin_cache(const kith_task *task)
{
    const kith_options *options = task->options;
    kith_cache_settings settings = {NULL, kith_option_text(options, "cache"),
                                    kith_option_number(options, "checkpoint")};
    if (!kith_operation_option(options->operation, "cache")) return KITH_OK;
    if (kith_path_is_within(settings.lasting, task->output))
        return kith_fail(KITH_EUSAGE, "the output %s would overwrite --cache %s", task->output,
                         settings.lasting);
    if (task->output) {
        int length = (int)strlen(task->output);
        while (length > 1 && task->output[length - 1] == '/') length--;
        KITH_TRY(kith_format(task->arena, (char **)&settings.resume, "%.*s.resume", length,
                             task->output));
    }
    return kith_cache_begin(task->arena, settings);
}

static kith_status run_job(const kith_task *task, kith_status (*body)(const kith_task *))
{
    const kith_options *options = task->options;
    char *output = NULL;
    if (task->output) KITH_TRY(kith_format(task->arena, &output, "%s", task->output));
    KITH_TRY(kith_job_begin(task->arena,
                            &(kith_job_settings){(int)kith_option_integer(options, "threads"),
                                                 kith_option_integer(options, "memory"),
                                                 options->listener, options->user,
                                                 .folder = output ? dirname(output) : NULL}));
    KITH_TRY(kith_memory_claim(task->arena, overhead()));
    KITH_TRY(begin_cache(task));
    return body(task);
}

/* No rank goes on before the output is in place. */
static kith_status run_on_ranks(const kith_task *task, kith_status (*body)(const kith_task *))
{
    KITH_TRY(kith_ranks_together(task->arena));
    const bool leads = kith_own_rank() == 0;
    if (!task->spreads) KITH_TRY(kith_ranks_apart(task->arena));
    if (task->spreads || leads) KITH_TRY(run_job(task, body));
    KITH_TRY(kith_ranks_together(task->arena));
    KITH_TRY(kith_ranks_meet());
    if (leads) kith_cache_finish();
    return KITH_OK;
}

kith_status kith_task_run(const kith_operation *operation, kith_task task,
                          kith_status (*body)(const kith_task *), char **report)
{
    KITH_SCRATCH(arena);
    const double started = kith_now();
    kith_options defaults;
    if (report) *report = NULL;
    KITH_TRY(kith_options_init(&arena, operation, &defaults));
    task.arena = &arena;
    if (!task.options) task.options = &defaults;
    if (task.options->operation != operation)
        return kith_fail(KITH_EUSAGE, "%s was given options for %s", operation->name,
                         task.options->operation->name);
    KITH_TRY(check_paths(operation, &task));
    KITH_TRY(kith_json_own(&arena, json_object(), &task.report));
    KITH_TRY(task.result ? run_job(&task, body) : run_on_ranks(&task, body));
    if (kith_job_estimate())
        KITH_TRY(kith_json_set(task.report, "estimate", json_incref(kith_job_estimate())));
    if (kith_job_notes())
        KITH_TRY(kith_json_set(task.report, "notes", json_incref(kith_job_notes())));
    KITH_TRY(kith_json_set(task.report, "seconds", json_real(kith_now() - started)));
    if (!report) return KITH_OK;
    char *text;
    KITH_TRY(kith_json_text(&arena, task.report, JSON_REAL_PRECISION(15), &text));
    *report = strdup(text);
    return *report ? KITH_OK : kith_fail(KITH_ENOMEM, "out of memory");
}

kith_status kith_task_device(const kith_task *task, kith_device **device)
{
    return kith_device_open(task->arena, kith_option_text(task->options, "device"),
                            kith_option_text(task->options, "precision"), device);
}

kith_status kith_task_model_draft(const kith_task *task, kith_draft *draft)
{
    if (kith_path_is_folder(task->output) && !kith_path_is_ensemble(task->output))
        return kith_fail(KITH_EIO, "cannot write %s: it is a folder, and not a model",
                         task->output);
    KITH_TRY(kith_draft_begin(task->arena, task->output, draft));
    draft->changes_kind = true;
    return KITH_OK;
}

kith_status kith_task_model(const kith_task *task, kith_model *model)
{
    if (!kith_path_is_graph(task->inputs[0]))
        return kith_model_open(task->arena, task->inputs[0], model);
    return kith_fail(KITH_EUSAGE, "%s is a graph: give the model first, and then the graph",
                     task->inputs[0]);
}

kith_status kith_task_hasten(const kith_task *task, kith_model *model)
{
    const char *fanout = kith_option_text(task->options, "fanout");
    const double share = kith_option_number(task->options, "prune");
    if (fanout && !kith_words_have(model->family->options, "fanout"))
        return kith_fail(KITH_EUSAGE, "--fanout does not apply to --model %s",
                         model->family->model);
    if (fanout) KITH_TRY(kith_options_set(&model->recipe, "fanout", fanout));
    model->samples = fanout != NULL;
    if (share > 0) KITH_TRY(kith_model_prune(model, share));
    if (!kith_option_flag(task->options, "int8")) return KITH_OK;
    KITH_TRY(kith_model_quantise(model));
    return kith_model_widen(model);
}

kith_status kith_task_model_and_graph(const kith_task *task, kith_device *device, kith_model *model,
                                      kith_graph *stored, kith_graph *bound)
{
    KITH_TRY(kith_task_model(task, model));
    KITH_TRY(kith_task_hasten(task, model));
    KITH_TRY(kith_graph_open(task->arena, task->inputs[1], stored));
    return kith_model_bind(task->arena, device, model, stored, bound);
}

kith_status kith_task_course(const kith_task *task, kith_course *course)
{
    const char *path = kith_option_text(task->options, "validate-on");
    kith_graph *graphs, stored;
    json_t *schema;
    KITH_TRY(KITH_ALLOC(task->arena, &graphs, 2));
    *course = (kith_course){.graph = graphs, .given = task->options->given};
    KITH_TRY(kith_task_device(task, &course->device));
    KITH_TRY(kith_graph_open(task->arena, task->inputs[0], graphs));
    KITH_TRY(kith_lens_open(task->arena, graphs, &course->lens));
    if (!path || graphs->labels.type < 0) return KITH_OK; /* training refuses the latter */
    KITH_TRY(kith_check_apart(task->output, path));
    KITH_TRY(kith_graph_open(task->arena, path, &stored));
    KITH_TRY(kith_schema_of(task->arena, graphs, &schema));
    course->valid = &graphs[1];
    return kith_lens_bind(task->arena, course->device, course->lens, schema, &stored, true,
                          &graphs[1]);
}

unsigned kith_task_splits(const kith_task *task)
{
    for (kith_split split = 0; split < KITH_SPLIT_COUNT; split++)
        if (kith_option_is(task->options, "split", kith_split_name(split))) return 1U << split;
    return ~0U;
}
