#include "base/job.h"
#include "distill/consistency.h"
#include "graph/classes.h"
#include "graph/sweep.h"
#include "models/scores.h"
#include "tasks/task.h"

#include <string.h>

/* Ranking sorts every class's probabilities, and is left out above this many. */
enum { MOST_RANKED = 1 << 27 };

/* Consistency needs every node's probabilities, and is left out above this many. */
enum { MOST_CONSISTENT = 1 << 24 };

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
    {eval_options, kith_haste_options, kith_cache_options, kith_device_options, kith_job_options},
};

typedef struct {
    kith_tally tally;
    float *probabilities; /* of the nodes so far; NULL where they are too many to rank */
    uint32_t *nodes;
} split_scores;

/* Beside the splits stand the test and unseen nodes together, as a model in production meets them.
 */
enum { PRODUCTION = KITH_SPLIT_COUNT, PARTS };

typedef struct {
    const uint8_t *split;
    kith_csr truth; /* a row per node; empty outside the splits that are scored */
    split_scores of[PARTS];
    bool has_production;
    float *all; /* every node's probabilities, for their consistency; or NULL */
} evaluation;

static const char *name_of(int part)
{
    return part == PRODUCTION ? "production" : kith_split_name((kith_split)part);
}

static void count_node(split_scores *scores, const kith_csr *truth, uint32_t node, const float *row)
{
    const int64_t classes = scores->tally.decision.classes, place = scores->tally.rows;
    kith_tally_add(&scores->tally, row, truth, node);
    if (!scores->probabilities) return;
    memcpy(scores->probabilities + place * classes, row, (size_t)classes * sizeof *row);
    scores->nodes[place] = node;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is kith_scored. */
static kith_status count_page(void *user, const uint32_t *nodes, int64_t count, float *rows)
{
    evaluation *e = user;
    const int64_t classes = e->of->tally.decision.classes;
    for (const uint32_t *node = nodes; node < nodes + count; node++) {
        const float *row = rows + (node - nodes) * classes;
        if (e->all) memcpy(e->all + *node * classes, row, (size_t)classes * sizeof *row);
        if (kith_csr_degree(&e->truth, *node) == 0) continue;
        count_node(&e->of[e->split[*node]], &e->truth, *node, row);
        if (e->has_production && e->split[*node] >= KITH_SPLIT_TEST)
            count_node(&e->of[PRODUCTION], &e->truth, *node, row);
    }
    return KITH_OK;
}

static kith_status start_splits(kith_arena *arena, const kith_decision *decision,
                                const uint32_t *nodes, int64_t count, evaluation *e)
{
    int64_t sizes[PARTS] = {0};
    for (int64_t i = 0; i < count; i++) sizes[e->split[nodes[i]]]++;
    e->has_production = sizes[KITH_SPLIT_TEST] && sizes[KITH_SPLIT_UNSEEN];
    if (e->has_production) sizes[PRODUCTION] = sizes[KITH_SPLIT_TEST] + sizes[KITH_SPLIT_UNSEEN];
    for (int part = 0; part < PARTS; part++) {
        split_scores *scores = &e->of[part];
        KITH_TRY(kith_tally_new(arena, decision, e->truth.cols, &scores->tally));
        if (sizes[part] * decision->classes > MOST_RANKED) {
            kith_note("%s has too many nodes and classes for ROC-AUC and PR-AUC", name_of(part));
            continue;
        }
        KITH_TRY(KITH_ALLOC(arena, &scores->probabilities, sizes[part] * decision->classes));
        KITH_TRY(KITH_ALLOC(arena, &scores->nodes, sizes[part]));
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
    for (int part = 0; part < PARTS; part++) {
        const split_scores *scores = &e->of[part];
        const kith_ranked ranked = {scores->probabilities, scores->tally.rows, &e->truth,
                                    scores->nodes, precision};
        if (scores->tally.rows)
            KITH_TRY(kith_scores_report(model, &scores->tally,
                                        scores->probabilities ? &ranked : NULL, name_of(part),
                                        names, task->report));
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
    kith_graph stored, graph;
    unsigned splits;
    uint32_t *nodes;
    int64_t count;
    KITH_TRY(kith_task_device(task, &device));
    KITH_TRY(kith_task_model_and_graph(task, device, &model, &stored, &graph));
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
    const int64_t cells = e.truth.rows * classes->count;
    if (!kith_option_given(task->options, "split") && cells <= MOST_CONSISTENT &&
        kith_has_own_edges(&stored) &&
        kith_graph_cold_bytes(&stored) <= kith_memory_available() / 8) {
        KITH_TRY(KITH_ALLOC(task->arena, &e.all, cells));
        KITH_TRY(kith_graph_warm(task->arena, &stored));
        KITH_TRY(kith_nodes_in(task->arena, &graph, ~0U, false, &nodes, &count));
    }
    KITH_TRY(kith_model_score(device, &model, &graph, nodes, count, count_page, &e));
    if (e.all)
        KITH_TRY(kith_json_set(task->report, "consistency",
                               json_real(kith_consistency(&stored, e.all, classes->count))));
    return report_splits(task, &model, &e, names);
}

kith_status kith_eval(const char *model, const char *graph, const kith_options *options,
                      char **report)
{
    return kith_task_run(&kith_eval_operation,
                         (kith_task){.options = options, .inputs = {model, graph}, .spreads = true},
                         eval, report);
}
