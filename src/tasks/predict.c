#include "base/job.h"
#include "base/spill.h"
#include "base/strings.h"
#include "graph/classes.h"
#include "table/write.h"
#include "tasks/submission.h"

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
    "label a graph's nodes, and write a table or a submission to OGB",
    {"MODEL", "GRAPH"},
    "FILE",
    {predict_options, kith_haste_options, kith_device_options, kith_cache_options,
     kith_job_options},
};

#define NO_LABEL UINT32_MAX

/* Nodes are scored in the model's order, and written in the graph's. */
typedef struct {
    kith_arena *arena;
    const kith_model *model;
    int64_t top;
    double least;
    bool lists; /* rows may have several labels */

    const uint32_t *nodes; /* per row of the table; rising */
    int64_t count, abstained;
    uint32_t *chosen; /* scratch, with room for every class */

    /* Per row, where a row has one label at most. */
    uint32_t *label; /* or NO_LABEL */
    float *best;     /* the likeliest class's probability */

    /* Otherwise. */
    struct answer {
        int64_t first, count; /* in picks */
    } *answers;
    struct pick {
        uint32_t label;
        float probability;
    } *picks;
    int64_t pick_count, pick_capacity;

    float *all; /* per row and class, or NULL */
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

static int64_t row_of(const predictions *p, uint32_t node)
{
    if (node < p->count && p->nodes[node] == node) return node;
    int64_t low = 0;
    for (int64_t size = p->count; size > 1; size -= size / 2)
        if (p->nodes[low + size / 2] <= node) low += size / 2;
    return low;
}

static kith_status keep_list(predictions *p, int64_t row, const float *probabilities, int64_t count)
{
    KITH_TRY(KITH_RESERVE(p->arena, &p->picks, &p->pick_capacity, p->pick_count + count));
    p->answers[row] = (struct answer){p->pick_count, count};
    for (int64_t i = 0; i < count; i++)
        p->picks[p->pick_count++] = (struct pick){p->chosen[i], probabilities[p->chosen[i]]};
    return KITH_OK;
}

static kith_status keep_page(void *user, const uint32_t *nodes, int64_t count, float *probabilities)
{
    predictions *p = user;
    const int64_t classes = p->model->decision.classes;
    if (!kith_task_writes()) return KITH_OK;
    for (const uint32_t *node = nodes; node < nodes + count; node++, probabilities += classes) {
        const int64_t row = row_of(p, *node);
        const int64_t candidates =
            p->top ? classes : kith_decide(&p->model->decision, probabilities, p->chosen);
        const int64_t ranked = rank(probabilities, p->top ? NULL : p->chosen, candidates,
                                    p->top ? p->top : candidates, p->chosen);
        int64_t likely = 0;
        while (likely < ranked && probabilities[p->chosen[likely]] >= p->least) likely++;
        p->abstained += likely == 0;
        if (p->lists) {
            KITH_TRY(keep_list(p, row, probabilities, likely));
        } else {
            p->label[row] = likely ? p->chosen[0] : NO_LABEL;
            p->best[row] = probabilities[p->chosen[0]];
        }
        if (p->all) memcpy(p->all + row * classes, probabilities, (size_t)classes * sizeof *p->all);
    }
    return KITH_OK;
}

/* Adds one row's labels, and their probabilities as text where a row may have several. */
static kith_status spell(kith_arena *arena, const predictions *p, int64_t row,
                         kith_string_list *labels, kith_string_list *chances)
{
    const kith_strings *classes = &p->model->protocol.classes;
    if (!p->lists && p->label[row] != NO_LABEL)
        return kith_strings_add(arena, labels, kith_string_at(classes, p->label[row]));
    KITH_TRY(kith_strings_add(arena, labels, kith_text_of("")));
    if (!p->lists) return KITH_OK;
    KITH_TRY(kith_strings_add(arena, chances, kith_text_of("")));
    for (int64_t i = 0; i < p->answers[row].count; i++) {
        const struct pick pick = p->picks[p->answers[row].first + i];
        if (i) KITH_TRY(kith_strings_extend(arena, labels, kith_text_of(";")));
        KITH_TRY(kith_strings_extend(arena, labels, kith_string_at(classes, pick.label)));
        /* Whole numbers, because printing a fraction follows the host program's locale. */
        char text[32];
        const long millionths = lroundf(pick.probability * 1e6F);
        snprintf(text, sizeof text, "%s%ld.%06ld", i ? ";" : "", millionths / 1000000,
                 millionths % 1000000);
        KITH_TRY(kith_strings_extend(arena, chances, kith_text_of(text)));
    }
    return KITH_OK;
}

enum { IDS, LABELS, CHANCES, FIXED_COLUMNS };

/* A run of nodes at a time, so that neither the ids nor the texts need stay in memory. */
static kith_status spell_all(const predictions *p, const kith_strings *ids,
                             kith_strings texts[FIXED_COLUMNS])
{
    enum { RUN = 1 << 14 };
    const bool every_node = p->count == ids->count;
    kith_string_spool spools[FIXED_COLUMNS];
    for (int c = 0; c < FIXED_COLUMNS; c++) spools[c] = kith_string_spool_new(p->arena);
    for (int64_t row = 0; row < p->count;) {
        KITH_SCRATCH(scratch);
        kith_string_list lists[FIXED_COLUMNS] = {{0}};
        const int64_t first = p->nodes[row];
        for (; row < p->count && p->nodes[row] < first + RUN; row++) {
            if (!every_node)
                KITH_TRY(
                    kith_strings_add(&scratch, &lists[IDS], kith_string_at(ids, p->nodes[row])));
            KITH_TRY(spell(&scratch, p, row, &lists[LABELS], &lists[CHANCES]));
        }
        if (!every_node) kith_forget_strings(ids, first, p->nodes[row - 1] + 1);
        for (int c = 0; c < FIXED_COLUMNS; c++)
            KITH_TRY(kith_string_spool_drain(&spools[c], &lists[c]));
    }
    for (int c = 0; c < FIXED_COLUMNS; c++)
        KITH_TRY(kith_string_spool_finish(&spools[c], &texts[c]));
    if (every_node) texts[IDS] = *ids;
    return KITH_OK;
}

static kith_status write_table(const predictions *p, const kith_node_type *type, const char *path)
{
    kith_strings texts[FIXED_COLUMNS];
    KITH_TRY(spell_all(p, &type->ids, texts));
    const kith_strings *classes = &p->model->protocol.classes;
    const int extra = p->all ? (int)classes->count : 0;
    kith_table_column *columns;
    KITH_TRY(KITH_ALLOC(p->arena, &columns, FIXED_COLUMNS + extra));
    columns[IDS] = (kith_table_column){"id", .strings = &texts[IDS]};
    columns[LABELS] = (kith_table_column){"label", .strings = &texts[LABELS]};
    columns[CHANCES] = p->lists
                           ? (kith_table_column){"probability", .strings = &texts[CHANCES]}
                           : (kith_table_column){"probability", .floats = p->best, .stride = 1};
    for (int c = 0; c < extra; c++) {
        const kith_text label = kith_string_at(classes, c);
        char *name;
        KITH_TRY(kith_format(p->arena, &name, "p_%.*s", label.length, label.bytes));
        columns[FIXED_COLUMNS + c] =
            (kith_table_column){name, .floats = p->all + c, .stride = extra};
    }
    return kith_table_write(path, columns, FIXED_COLUMNS + extra, p->count);
}

static kith_status score(const kith_task *task, kith_device *device, kith_model *model,
                         const kith_graph *graph, const uint32_t *nodes, int64_t count,
                         predictions *p)
{
    KITH_SCRATCH(scratch);
    const kith_options *options = task->options;
    const int64_t classes = model->decision.classes;
    uint32_t *order;
    *p = (predictions){task->arena,
                       model,
                       kith_option_integer(options, "top"),
                       .least = kith_option_number(options, "min-probability"),
                       .nodes = nodes,
                       count};
    p->lists = p->top ? p->top > 1 : model->decision.multi;
    for (int64_t c = 0; p->lists && c < classes; c++) {
        const kith_text name = kith_string_at(&model->protocol.classes, c);
        if (!kith_text_has(name, ';')) continue;
        kith_warn("the class '%.*s' has a ';', which also joins labels: --probabilities gives each "
                  "class a column of its own",
                  KITH_SHOW(name));
        break;
    }
    /* Every rank takes the same memory, so that all plan alike. */
    KITH_TRY(KITH_ALLOC(task->arena, &p->chosen, classes));
    KITH_TRY(KITH_ALLOC(task->arena, &p->answers, p->lists ? count : 0));
    KITH_TRY(KITH_ALLOC(task->arena, &p->label, p->lists ? 0 : count));
    KITH_TRY(KITH_ALLOC(task->arena, &p->best, p->lists ? 0 : count));
    if (kith_option_flag(options, "probabilities"))
        KITH_TRY(KITH_ALLOC(task->arena, &p->all, count * classes));
    KITH_TRY(KITH_ALLOC(&scratch, &order, count));
    memcpy(order, nodes, (size_t)count * sizeof *order);
    return kith_model_score(device, model, graph, order, count, keep_page, p);
}

static kith_status predict(const kith_task *task)
{
    kith_device *device;
    kith_model model;
    kith_graph stored, graph;
    kith_draft draft = {0};
    kith_submission rows;
    predictions p;
    const bool submits = kith_is_submission(task->output);
    KITH_TRY(submits ? kith_submission_check(task) : kith_table_check_name(task->output));
    KITH_TRY(kith_task_device(task, &device));
    KITH_TRY(kith_task_model_and_graph(task, device, &model, &stored, &graph));
    if (kith_task_writes()) KITH_TRY(kith_draft_begin(task->arena, task->output, &draft));
    KITH_TRY(submits ? kith_submission_plan(task, &model, &graph, &rows)
                     : kith_nodes_in(task->arena, &graph, kith_task_splits(task), false,
                                     &rows.nodes, &rows.count));
    if (rows.count == 0) kith_note("there are no nodes to predict, so the table is empty");
    KITH_TRY(score(task, device, &model, &graph, rows.nodes, rows.count, &p));
    if (!kith_task_writes()) return KITH_OK;

    KITH_TRY(kith_progress("writing", 0, 0));
    KITH_TRY(submits ? kith_submission_write(&rows, p.label, draft.path)
                     : write_table(&p, &graph.types[graph.labels.type], draft.path));
    KITH_TRY(kith_draft_publish(&draft));
    KITH_TRY(kith_model_describe_decision(&model, task->report));
    KITH_TRY(kith_json_set(task->report, "rows", json_integer(p.count)));
    return kith_json_set(task->report, "abstained", json_integer(p.abstained));
}

kith_status kith_predict(const char *model, const char *graph, const char *table,
                         const kith_options *options, char **report)
{
    return kith_task_run(
        &kith_predict_operation,
        (kith_task){.options = options, .inputs = {model, graph}, .output = table, .spreads = true},
        predict, report);
}
