#include "base/job.h"
#include "graph/classes.h"
#include "models/scores.h"
#include "tasks/task.h"

#include <string.h>

/* Ranking sorts every class's probabilities, and is left out above this many. */
enum { MOST_RANKED = 1 << 27 };

static const kith_option eval_options[] = {
    {"split", KITH_OPTION_CHOICE, NULL, "train|valid|test|unseen",
     .help = "score only this split; by default, each that was not trained on"},
    {"min-precision", KITH_OPTION_NUMBER, NULL, "X", 0, 1,
     "report the recall at this precision; by default, the model's or 0.9"},
    {0},
};

const kith_operation kith_eval_operation = {
    "eval",
    "score a model against a graph's labels",
    {"MODEL", "GRAPH"},
    NULL,
    {eval_options, kith_device_options, kith_job_options},
};

typedef struct {
    kith_tally tally;
    float *probabilities; /* of the nodes so far; NULL where they are too many to rank */
    uint32_t *nodes;
} split_scores;

typedef struct {
    const uint8_t *split;
    kith_csr truth; /* a row per node */
    split_scores of[KITH_SPLIT_COUNT];
} evaluation;

/* NOLINTBEGIN(readability-non-const-parameter): the signature is kith_scored. */
static kith_status count_page(void *user, const uint32_t *nodes, int64_t count,
                              float *probabilities)
{
    evaluation *e = user;
    for (int64_t i = 0; i < count; i++) {
        split_scores *scores = &e->of[e->split[nodes[i]]];
        const int64_t classes = scores->tally.decision.classes, place = scores->tally.rows;
        const float *row = probabilities + i * classes;
        kith_tally_add(&scores->tally, row, &e->truth, nodes[i]);
        if (!scores->probabilities) continue;
        memcpy(scores->probabilities + place * classes, row, (size_t)classes * sizeof *row);
        scores->nodes[place] = nodes[i];
    }
    return KITH_OK;
}

/* NOLINTEND(readability-non-const-parameter) */

static kith_status start_splits(kith_arena *arena, const kith_decision *decision,
                                const uint32_t *nodes, int64_t count, evaluation *e)
{
    int64_t sizes[KITH_SPLIT_COUNT] = {0};
    for (int64_t i = 0; i < count; i++) sizes[e->split[nodes[i]]]++;
    for (kith_split split = 0; split < KITH_SPLIT_COUNT; split++) {
        split_scores *scores = &e->of[split];
        KITH_TRY(kith_tally_new(arena, decision, e->truth.cols, &scores->tally));
        if (sizes[split] * decision->classes > MOST_RANKED) {
            kith_note("%s has too many nodes and classes for ROC-AUC and PR-AUC",
                      kith_split_name(split));
            continue;
        }
        KITH_TRY(KITH_ALLOC(arena, &scores->probabilities, sizes[split] * decision->classes));
        KITH_TRY(KITH_ALLOC(arena, &scores->nodes, sizes[split]));
    }
    return KITH_OK;
}

static kith_status report_splits(const kith_task *task, const kith_model *model,
                                 const evaluation *e, const kith_text *names)
{
    const double precision = kith_option_given(task->options, "min-precision")
                                 ? kith_option_number(task->options, "min-precision")
                                 : kith_model_min_precision(model);
    KITH_TRY(kith_model_describe_decision(model, task->report));
    for (kith_split split = 0; split < KITH_SPLIT_COUNT; split++) {
        const split_scores *scores = &e->of[split];
        const kith_ranked ranked = {scores->probabilities, scores->tally.rows, &e->truth,
                                    scores->nodes, precision};
        if (scores->tally.rows)
            KITH_TRY(kith_scores_report(model, &scores->tally,
                                        scores->probabilities ? &ranked : NULL,
                                        kith_split_name(split), names, task->report));
    }
    return KITH_OK;
}

/* The model's classes, and then those that only the graph has. */
static kith_status name_classes(kith_arena *arena, const kith_graph *graph,
                                const kith_strings *classes, kith_text **names)
{
    uint32_t *numbers;
    int64_t total;
    KITH_TRY(kith_classes_match(arena, graph, classes, &numbers, &total));
    KITH_TRY(KITH_ALLOC(arena, names, total));
    for (int64_t c = 0; c < classes->count; c++) (*names)[c] = kith_string_at(classes, c);
    for (int64_t c = 0; c < graph->labels.classes.count; c++)
        (*names)[numbers[c]] = kith_string_at(&graph->labels.classes, c);
    return KITH_OK;
}

static kith_status choose_splits(const kith_task *task, const kith_model *model, unsigned *splits)
{
    const unsigned trained = model->protocol.label_splits;
    *splits = kith_option_given(task->options, "split") ? kith_task_splits(task)
                                                        : ~trained & ~(1U << KITH_SPLIT_NONE);
    if (*splits & trained & 1U << KITH_SPLIT_VALID)
        return kith_fail(
            KITH_EUSAGE,
            "the model was trained on the validation labels, so it has no validation score");
    return KITH_OK;
}

static kith_status eval(const kith_task *task)
{
    kith_device *device;
    kith_model model;
    kith_graph graph;
    unsigned splits;
    uint32_t *nodes;
    int64_t count;
    KITH_TRY(kith_task_device(task, &device));
    KITH_TRY(kith_task_model_and_graph(task, device, &model, &graph));
    KITH_TRY(choose_splits(task, &model, &splits));
    KITH_TRY(kith_nodes_in(task->arena, &graph, splits, true, &nodes, &count));
    if (count == 0)
        return kith_fail(KITH_EDATA, "%s has no labels to score against in %s", graph.path,
                         kith_option_given(task->options, "split")
                             ? "that split"
                             : "the splits that were not trained on");

    const kith_strings *classes = &model.protocol.classes;
    evaluation e = {.split = graph.types[graph.labels.type].split};
    kith_text *names;
    KITH_TRY(kith_labels_of(
        task->arena, &graph, classes,
        (kith_label_request){.count = graph.labels.of_node.rows, .splits = splits}, &e.truth));
    KITH_TRY(name_classes(task->arena, &graph, classes, &names));
    KITH_TRY(start_splits(task->arena, &model.decision, nodes, count, &e));
    KITH_TRY(kith_model_score(device, &model, &graph, nodes, count, count_page, &e));
    return report_splits(task, &model, &e, names);
}

kith_status kith_eval(const char *model, const char *graph, const kith_options *options,
                      char **report)
{
    return kith_task_run(&kith_eval_operation,
                         (kith_task){.options = options, .inputs = {model, graph}}, eval, report);
}
