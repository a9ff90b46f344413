#include "base/job.h"
#include "embed/output.h"
#include "table/write.h"
#include "tasks/task.h"

#include <string.h>

static const kith_option embed_options[] = {
    KITH_INTEGER("dim", 1, 65535, "numbers in a vector; by default 256, or as many as --start has"),
    {"iterations", KITH_OPTION_INTEGER, "4", "N", 1, 1000, "steps of propagation"},
    KITH_CHOICE("normalise", "left", "left|symmetric", "how edges are scaled by degree"),
    KITH_CHOICE("edge-weights", "use", "use|ignore", "whether steps follow the edges' weights"),
    {"whiten", KITH_OPTION_FLAG, .help = "decorrelate the dimensions after each step"},
    KITH_TEXT("start", "features|FILE", "starting vectors; by default, random ones"),
    KITH_TEXT("type", "NAME", "write only this type's nodes"),
    {"codes", KITH_OPTION_FLAG, .help = "write EMDE codes in place of vectors"},
    {"sketch-depth", KITH_OPTION_INTEGER, "16", "N", 1, 256, "codes for each node"},
    {"sketch-bits", KITH_OPTION_INTEGER, "8", "N", 1, 8, "bits in each code"},
    KITH_TEXT("similar", "ID", "list the nodes nearest to this one, in place of the vectors"),
    {"top", KITH_OPTION_INTEGER, "10", "K", 1, 1e6, "how many of those"},
    KITH_TEXT("save", "STATE", "also keep what --extend needs"),
    KITH_TEXT("extend", "STATE", "keep these saved vectors, and add those of new nodes"),
    {0},
};

const kith_operation kith_embed_operation = {
    "embed",
    "give every node a Cleora vector",
    {"GRAPH"},
    "[FILE]",
    {embed_options, kith_seed_options, kith_device_options, kith_cache_options, kith_job_options},
};

enum { VECTORS, IDS, STATE, OUTPUTS };

static kith_status begin_outputs(const kith_task *task, kith_vector_format *format,
                                 kith_draft *drafts)
{
    const kith_options *options = task->options;
    const char *inputs[] = {task->inputs[0], kith_option_text(options, "start"),
                            kith_option_text(options, "extend")};
    const char *paths[OUTPUTS] = {task->output, NULL, kith_option_text(options, "save")};
    const bool lists = kith_option_given(options, "similar");
    if (!task->output && !paths[STATE] && !lists)
        return kith_fail(KITH_EUSAGE, "embed needs -o FILE, --save or --similar");
    if (task->output)
        KITH_TRY(lists ? kith_table_check_name(task->output)
                       : kith_vector_format_of(task->output, format));

    if (*format == KITH_AS_NPY)
        KITH_TRY(kith_format(task->arena, (char **)&paths[IDS], "%.*s.ids.csv",
                             (int)(strrchr(task->output, '.') - task->output), task->output));
    for (int o = 0; o < OUTPUTS; o++) {
        for (int i = 0; paths[o] && i < KITH_COUNT(inputs); i++)
            KITH_TRY(kith_check_apart(paths[o], inputs[i]));
        if (paths[o] && kith_task_writes())
            KITH_TRY(kith_draft_begin_file(task->arena, paths[o], &drafts[o]));
    }
    return kith_drafts_check_apart(drafts, OUTPUTS);
}

/* word2vec's text has no place for a type. */
static kith_status choose_type(const kith_task *task, const kith_graph *graph,
                               kith_vector_format format, int *type)
{
    const char *name = kith_option_text(task->options, "type");
    *type = name ? kith_graph_type(graph, name) : -1;
    if (name)
        return *type >= 0 ? KITH_OK
                          : kith_fail(KITH_EDATA, "%s has no node type '%s'", graph->path, name);
    if (format != KITH_AS_WORD2VEC || graph->type_count == 1) return KITH_OK;
    *type = (int)kith_max(graph->labels.type, 0);
    kith_note("word2vec's text holds one type, so it gets '%s'; --type names another",
              graph->types[*type].name);
    return KITH_OK;
}

static kith_status embed(const kith_task *task)
{
    const kith_options *options = task->options;
    const char *saved = kith_option_text(options, "extend"),
               *id = kith_option_text(options, "similar");
    kith_embedding e = {task->arena, .options = options,
                        task->output ? task->output : task->inputs[0]};
    kith_vector_format format = KITH_AS_TABLE;
    kith_draft drafts[OUTPUTS] = {0};
    kith_graph graph;
    int type;
    KITH_TRY(begin_outputs(task, &format, drafts));
    KITH_TRY(kith_task_device(task, &e.device));
    KITH_TRY(kith_graph_open(task->arena, task->inputs[0], &graph));
    KITH_TRY(choose_type(task, &graph, format, &type));
    KITH_TRY(kith_embedding_begin(&e, &graph));
    kith_embedding_foresee_writing(&e, type, task->output, format);
    KITH_TRY(saved ? kith_embedding_extend(&e, saved) : kith_embedding_fit(&e));
    if (!kith_task_writes()) return KITH_OK;

    kith_matrix rows = e.vectors;
    KITH_TRY(kith_progress("writing", 0, 0));
    if (kith_option_flag(options, "codes")) KITH_TRY(kith_embedding_codes(&e, &rows));
    if (id)
        KITH_TRY(kith_embedding_nearest(&e, type, id, kith_option_integer(options, "top"),
                                        drafts[VECTORS].path, task->report));
    if (!id && task->output)
        KITH_TRY(kith_embedding_write(&e, rows, type, drafts[VECTORS].path, drafts[IDS].path));
    if (drafts[STATE].path) KITH_TRY(kith_embedding_save(&e, drafts[STATE].path));
    KITH_TRY(kith_json_set(task->report, "vectors",
                           json_integer(type < 0 ? rows.rows : graph.types[type].count)));
    KITH_TRY(kith_json_set(task->report, "dimensions", json_integer(rows.cols)));
    if (!saved)
        KITH_TRY(kith_json_set(task->report, "timings",
                               json_pack("{sf}", "propagation", e.propagation_seconds)));
    return kith_drafts_publish(drafts, OUTPUTS);
}

kith_status kith_embed(const char *graph, const char *vectors, const kith_options *options,
                       char **report)
{
    const bool extends = options && options->operation == &kith_embed_operation &&
                         kith_option_given(options, "extend");
    return kith_task_run(
        &kith_embed_operation,
        (kith_task){.options = options, .inputs = {graph}, .output = vectors, .spreads = !extends},
        embed, report);
}
