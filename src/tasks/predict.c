#include "base/cold.h"
#include "base/job.h"
#include "base/strings.h"
#include "graph/classes.h"
#include "table/write.h"
#include "tasks/task.h"

#include <stdio.h>

static const kith_option predict_options[] = {
    {"split", KITH_OPTION_CHOICE, NULL, "train|valid|test|unseen",
     .help = "write only this split's nodes"},
    {"top", KITH_OPTION_INTEGER, NULL, "K", 1, 1000,
     "write the K likeliest classes of each node, joined by ';'"},
    {"probabilities", KITH_OPTION_FLAG, .help = "add a column for each class's probability"},
    {"min-probability", KITH_OPTION_NUMBER, "0", "P", 0, 1,
     "leave out labels that are less likely than this"},
    {0},
};

const kith_operation kith_predict_operation = {
    "predict",
    "label a graph's nodes, and write a table",
    {"MODEL", "GRAPH"},
    "FILE",
    {predict_options, kith_haste_options, kith_device_options, kith_job_options},
};

/* Nodes are scored in the model's order, and written in the graph's. */
typedef struct {
    kith_arena *arena;
    const kith_model *model;
    int64_t top;
    double least;
    bool lists; /* rows may have several labels */

    uint32_t *place;  /* per node of the graph: its row in the table */
    uint32_t *chosen; /* scratch, with room for every class */
    struct answer {
        int64_t first, count; /* in picks */
    } *answers;
    struct pick {
        uint32_t label;
        float probability;
    } *picks;
    int64_t pick_count, pick_capacity;
    float *best; /* per row: the likeliest class's probability */
    float *all;  /* per row and class, or NULL */
} predictions;

/* Keeps the `most` likeliest of the candidates (all classes, for NULL) in chosen, likeliest first.
 * chosen may be the candidates. */
static int64_t rank(const float *probabilities, const uint32_t *candidates, int64_t count,
                    int64_t most, uint32_t *chosen)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t label = (uint32_t)kith_row_at(candidates, i);
        if (kept == most && probabilities[label] <= probabilities[chosen[kept - 1]]) continue;
        int64_t at = kept < most ? kept++ : kept - 1;
        for (; at > 0 && probabilities[chosen[at - 1]] < probabilities[label]; at--)
            chosen[at] = chosen[at - 1];
        chosen[at] = label;
    }
    return kept;
}

static kith_status keep_page(void *user, const uint32_t *nodes, int64_t count, float *probabilities)
{
    predictions *p = user;
    const int64_t classes = p->model->decision.classes;
    for (const uint32_t *node = nodes; node < nodes + count; node++, probabilities += classes) {
        const int64_t row = p->place[*node];
        const int64_t candidates =
            p->top ? classes : kith_decide(&p->model->decision, probabilities, p->chosen);
        const int64_t ranked = rank(probabilities, p->top ? NULL : p->chosen, candidates,
                                    p->top ? p->top : candidates, p->chosen);
        KITH_TRY(KITH_RESERVE(p->arena, &p->picks, &p->pick_capacity, p->pick_count + ranked));
        p->answers[row].first = p->pick_count;
        for (int64_t i = 0; i < ranked && probabilities[p->chosen[i]] >= p->least;
             i++, p->answers[row].count++)
            p->picks[p->pick_count++] = (struct pick){p->chosen[i], probabilities[p->chosen[i]]};
        p->best[row] = probabilities[p->chosen[0]];
        if (p->all) memcpy(p->all + row * classes, probabilities, (size_t)classes * sizeof *p->all);
    }
    return KITH_OK;
}

/* Adds one row's labels, and their probabilities as text where a row may have several. */
static kith_status spell(const predictions *p, struct answer answer, kith_string_list *labels,
                         kith_string_list *chances)
{
    KITH_TRY(kith_strings_add(p->arena, labels, kith_text_of("")));
    if (p->lists) KITH_TRY(kith_strings_add(p->arena, chances, kith_text_of("")));
    for (int64_t i = 0; i < answer.count; i++) {
        const struct pick pick = p->picks[answer.first + i];
        if (i) KITH_TRY(kith_strings_extend(p->arena, labels, kith_text_of(";")));
        KITH_TRY(kith_strings_extend(p->arena, labels,
                                     kith_string_at(&p->model->protocol.classes, pick.label)));
        if (!p->lists) continue;
        /* Whole numbers, because printing a fraction follows the host program's locale. */
        char text[32];
        const long millionths = lroundf(pick.probability * 1e6F);
        snprintf(text, sizeof text, "%s%ld.%06ld", i ? ";" : "", millionths / 1000000,
                 millionths % 1000000);
        KITH_TRY(kith_strings_extend(p->arena, chances, kith_text_of(text)));
    }
    return KITH_OK;
}

static kith_status write_table(const predictions *p, const kith_node_type *type,
                               const uint32_t *nodes, int64_t count, const char *path)
{
    enum { FIXED_COLUMNS = 3 };
    kith_string_list ids = {0}, labels = {0}, chances = {0};
    KITH_TRY(kith_warm_strings(p->arena, &type->ids));
    for (int64_t row = 0; row < count; row++) {
        KITH_TRY(kith_strings_add(p->arena, &ids, kith_string_at(&type->ids, nodes[row])));
        KITH_TRY(spell(p, p->answers[row], &labels, &chances));
    }
    const kith_strings texts[] = {kith_strings_of(&ids), kith_strings_of(&labels),
                                  kith_strings_of(&chances)};
    const kith_strings *classes = &p->model->protocol.classes;
    const int extra = p->all ? (int)classes->count : 0;
    kith_table_column *columns;
    KITH_TRY(KITH_ALLOC(p->arena, &columns, FIXED_COLUMNS + extra));
    columns[0] = (kith_table_column){"id", .strings = &texts[0]};
    columns[1] = (kith_table_column){"label", .strings = &texts[1]};
    columns[2] = p->lists ? (kith_table_column){"probability", .strings = &texts[2]}
                          : (kith_table_column){"probability", .floats = p->best, .stride = 1};
    for (int c = 0; c < extra; c++) {
        const kith_text label = kith_string_at(classes, c);
        char *name;
        KITH_TRY(kith_format(p->arena, &name, "p_%.*s", label.length, label.bytes));
        columns[FIXED_COLUMNS + c] =
            (kith_table_column){name, .floats = p->all + c, .stride = extra};
    }
    return kith_table_write(path, columns, FIXED_COLUMNS + extra, count);
}

static kith_status score(const kith_task *task, kith_device *device, kith_model *model,
                         const kith_graph *graph, const uint32_t *nodes, int64_t count,
                         predictions *p)
{
    const kith_options *options = task->options;
    const int64_t classes = model->decision.classes;
    uint32_t *order;
    *p = (predictions){task->arena, model, kith_option_integer(options, "top"),
                       .least = kith_option_number(options, "min-probability")};
    p->lists = p->top ? p->top > 1 : model->decision.multi;
    for (int64_t c = 0; p->lists && c < classes; c++) {
        const kith_text name = kith_string_at(&model->protocol.classes, c);
        if (!kith_text_has(name, ';')) continue;
        kith_warn("the class '%.*s' has a ';', which also joins labels: --probabilities gives each "
                  "class a column of its own",
                  KITH_SHOW(name));
        break;
    }
    KITH_TRY(KITH_ALLOC(task->arena, &p->place, graph->labels.of_node.rows));
    KITH_TRY(KITH_ALLOC(task->arena, &p->chosen, classes));
    KITH_TRY(KITH_ALLOC(task->arena, &p->answers, count));
    KITH_TRY(KITH_ALLOC(task->arena, &p->best, count));
    KITH_TRY(KITH_ALLOC(task->arena, &order, count));
    if (kith_option_flag(options, "probabilities"))
        KITH_TRY(KITH_ALLOC(task->arena, &p->all, count * classes));
    for (int64_t row = 0; row < count; row++) p->place[order[row] = nodes[row]] = (uint32_t)row;
    return kith_model_score(device, model, graph, order, count, keep_page, p);
}

static kith_status predict(const kith_task *task)
{
    kith_device *device;
    kith_model model;
    kith_graph stored, graph;
    kith_draft draft;
    uint32_t *nodes;
    int64_t count, abstained = 0;
    predictions p;
    KITH_TRY(kith_table_check_name(task->output));
    KITH_TRY(kith_task_device(task, &device));
    KITH_TRY(kith_task_model_and_graph(task, device, &model, &stored, &graph));
    KITH_TRY(kith_draft_begin(task->arena, task->output, &draft));
    KITH_TRY(kith_nodes_in(task->arena, &graph, kith_task_splits(task), false, &nodes, &count));
    if (count == 0) kith_note("there are no nodes to predict, so the table is empty");
    KITH_TRY(score(task, device, &model, &graph, nodes, count, &p));
    KITH_TRY(kith_progress("writing", 0, 0));
    KITH_TRY(write_table(&p, &graph.types[graph.labels.type], nodes, count, draft.path));
    KITH_TRY(kith_draft_publish(&draft));

    for (int64_t row = 0; row < count; row++) abstained += p.answers[row].count == 0;
    KITH_TRY(kith_model_describe_decision(&model, task->report));
    KITH_TRY(kith_json_set(task->report, "rows", json_integer(count)));
    return kith_json_set(task->report, "abstained", json_integer(abstained));
}

kith_status kith_predict(const char *model, const char *graph, const char *table,
                         const kith_options *options, char **report)
{
    return kith_task_run(&kith_predict_operation,
                         (kith_task){.options = options, .inputs = {model, graph}, .output = table},
                         predict, report);
}
