/* The operations that make and describe graphs. */
#include "import/import.h"
#include "import/synth.h"
#include "tasks/task.h"

static const kith_option import_options[] = {
    KITH_LIST(
        "nodes", "FILE",
        "in place of SOURCE: a table of nodes, whose columns kith infers; once for each type"),
    KITH_LIST("edges", "FILE", "likewise a table of edges; once for each relation"),
    KITH_TEXT("label", "COLUMN", "with --nodes: the column to predict"),
    KITH_TEXT("id", "COLUMN", "with --nodes: the column of ids"),
    KITH_TEXT("split", "COLUMN", "the column, or the OGB folder, to take the split from"),
    {"skip-dangling", KITH_OPTION_FLAG,
     .help = "drop and count edges to unknown ids, instead of failing"},
    {0},
};

const kith_operation kith_import_operation = {
    "import",
    "turn tables, a graph.json or an OGB or MAG240M folder into a graph",
    {"[SOURCE]"},
    "GRAPH",
    {import_options, kith_seed_options, kith_job_options},
};

static kith_status describe_graph(const kith_task *task, const char *path)
{
    kith_graph graph;
    KITH_TRY(kith_graph_open(task->arena, path, &graph));
    return kith_graph_describe(&graph, task->report);
}

static kith_status import(const kith_task *task)
{
    const kith_import_settings settings = {
        .split_column = kith_option_text(task->options, "split"),
        .skip_dangling = kith_option_flag(task->options, "skip-dangling"),
        .seed = (uint64_t)kith_option_integer(task->options, "seed"),
        .nodes = kith_option_list(task->options, "nodes"),
        .edges = kith_option_list(task->options, "edges"),
        .id = kith_option_text(task->options, "id"),
        .label = kith_option_text(task->options, "label"),
        .report = task->report,
    };
    if (task->inputs[0] ? settings.nodes || settings.edges || settings.id || settings.label
                        : !settings.nodes && !settings.edges)
        return kith_fail(KITH_EUSAGE, "import needs a path for SOURCE, or else --nodes or --edges; "
                                      "--label and --id go with those");
    return kith_import_graph(task->inputs[0], task->output, &settings);
}

kith_status kith_import(const char *source, const char *graph, const kith_options *options,
                        char **report)
{
    return kith_task_run(&kith_import_operation,
                         (kith_task){.options = options, .inputs = {source}, .output = graph},
                         import, report);
}

const kith_operation kith_info_operation = {
    "info", "describe a graph or a model", {"GRAPH|MODEL"}, NULL, {kith_job_options},
};

static kith_status info(const kith_task *task)
{
    const char *path = task->inputs[0];
    if (kith_path_is_folder(path) && !kith_path_is_ensemble(path))
        return describe_graph(task, path);
    kith_model model;
    KITH_TRY(kith_model_open(task->arena, path, &model));
    return kith_model_describe(&model, task->report);
}

kith_status kith_info(const char *graph_or_model, const kith_options *options, char **report)
{
    return kith_task_run(&kith_info_operation,
                         (kith_task){.options = options, .inputs = {graph_or_model}}, info, report);
}

static const kith_option synth_options[] = {
    {"scale", KITH_OPTION_NUMBER, "0.0002", "FRACTION", 1e-6, 1,
     "the size, as a share of MAG240M's"},
    {"labelled", KITH_OPTION_NUMBER, NULL, "FRACTION", 1e-6, 1, "the share of papers with a label"},
    {"layout", KITH_OPTION_CHOICE, "tables", "tables|mag240m",
     .help = "a graph.json with its tables, or the files of MAG240M"},
    {0},
};

const kith_operation kith_synth_operation = {
    "synth",
    "generate an academic graph",
    {0},
    "FOLDER",
    {synth_options, kith_seed_options, kith_job_options},
};

static kith_status synth(const kith_task *task)
{
    const kith_synth_settings settings = {
        .scale = kith_option_number(task->options, "scale"),
        .labelled = kith_option_number(task->options, "labelled"),
        .seed = (uint64_t)kith_option_integer(task->options, "seed"),
        .mag240m = kith_option_is(task->options, "layout", "mag240m"),
    };
    return kith_synth_folder(task->output, &settings, task->report);
}

kith_status kith_synth(const char *folder, const kith_options *options, char **report)
{
    return kith_task_run(&kith_synth_operation, (kith_task){.options = options, .output = folder},
                         synth, report);
}
