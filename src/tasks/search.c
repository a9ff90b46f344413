#include "base/sort.h"
#include "base/strings.h"
#include "condense/grid.h"
#include "condense/trial.h"
#include "graph/classes.h"
#include "table/write.h"
#include "tasks/task.h"

static const kith_option search_options[] = {
    KITH_TEXT("grid", "'NAME=A,B ...'",
              "options of train, each with its values; by default, 480 APPNP networks"),
    KITH_CHOICE("select", "accuracy", "accuracy|macro-f1|roc-auc|pr-auc",
                "the validation score that ranks"),
    KITH_PROTOCOL_OPTIONS,
    {0},
};

const kith_operation kith_search_operation = {
    "search",
    "train a grid of models, and rank them on validation",
    {"GRAPH"},
    "FILE",
    {search_options, kith_course_options, kith_seed_options, kith_device_options, kith_job_options},
};

enum { RANK, PARAMETERS, SCORE, LOSS, OWN_COLUMNS };
enum { LEADERS = 5 };

typedef struct {
    json_t *recipes, *axes;
    kith_outcome *outcomes;
    uint32_t *order; /* best first */
    int64_t count;
} results;

/* Scores and losses are not negative, so their bits order them. */
static kith_status rank(kith_arena *arena, results *r)
{
    uint64_t *keys;
    KITH_TRY(KITH_ALLOC(arena, &keys, r->count));
    KITH_TRY(KITH_ALLOC(arena, &r->order, r->count));
    for (uint32_t i = 0; i < r->count; i++) {
        const kith_verdict verdict = r->outcomes[i].verdict;
        keys[i] =
            (uint64_t)~kith_bits_of((float)verdict.score) << 32 | kith_bits_of((float)verdict.loss);
        if (!r->outcomes[i].protocol) {
            keys[i] = UINT64_MAX;
            r->outcomes[i].verdict = (kith_verdict){NAN, NAN, 1};
        }
        r->order[i] = i;
    }
    return kith_sort_keys(keys, r->order, r->count);
}

static const char *axis_name(const results *r, size_t axis)
{
    return json_string_value(json_array_get(r->axes, axis));
}

static kith_status add_row(kith_arena *arena, const results *r, int64_t row,
                           kith_string_list *cells)
{
    const size_t axes = json_array_size(r->axes);
    const json_t *recipe = json_array_get(r->recipes, r->order[row]);
    const long long counts[] = {[RANK] = row + 1,
                                [PARAMETERS] = r->outcomes[r->order[row]].parameters};
    for (int i = 0; i < KITH_COUNT(counts); i++) {
        char *text;
        KITH_TRY(kith_format(arena, &text, "%lld", counts[i]));
        KITH_TRY(kith_strings_add(arena, &cells[i], kith_text_of(text)));
    }
    for (size_t axis = 0; axis < axes; axis++) {
        const char *value = json_string_value(json_object_get(recipe, axis_name(r, axis)));
        KITH_TRY(
            kith_strings_add(arena, &cells[OWN_COLUMNS + axis], kith_text_of(value ? value : "")));
    }
    return KITH_OK;
}

static kith_status write_ranking(const results *r, const char *path)
{
    KITH_SCRATCH(scratch);
    static const char *const names[] = {"rank", "parameters", "score", "log_loss"};
    const int count = OWN_COLUMNS + (int)json_array_size(r->axes);
    kith_string_list *cells;
    kith_strings *texts;
    kith_table_column *columns;
    float *scores;
    KITH_TRY(KITH_ALLOC(&scratch, &cells, count));
    KITH_TRY(KITH_ALLOC(&scratch, &texts, count));
    KITH_TRY(KITH_ALLOC(&scratch, &columns, count));
    KITH_TRY(KITH_ALLOC(&scratch, &scores, 2 * r->count));
    for (int64_t row = 0; row < r->count; row++) {
        KITH_TRY(add_row(&scratch, r, row, cells));
        scores[2 * row] = (float)r->outcomes[r->order[row]].verdict.score;
        scores[2 * row + 1] = (float)r->outcomes[r->order[row]].verdict.loss;
    }
    for (int c = 0; c < count; c++) {
        texts[c] = kith_strings_of(&cells[c]);
        columns[c] =
            (kith_table_column){c < OWN_COLUMNS ? names[c] : axis_name(r, (size_t)c - OWN_COLUMNS),
                                .strings = &texts[c]};
    }
    for (int c = SCORE; c <= LOSS; c++)
        columns[c] = (kith_table_column){names[c], .floats = scores + c - SCORE, .stride = 2};
    return kith_table_write(path, columns, count, r->count);
}

static kith_status report_leaders(const results *r, json_t *report)
{
    json_t *leaders = json_array();
    KITH_TRY(kith_json_set(report, "leaders", leaders));
    for (int64_t row = 0; row < kith_min(r->count, LEADERS) && r->outcomes[r->order[row]].protocol;
         row++)
        KITH_TRY(kith_json_append(
            leaders, json_pack("{sf sO}", "score", r->outcomes[r->order[row]].verdict.score,
                               "options", json_array_get(r->recipes, r->order[row]))));
    return kith_json_set(report, "models", json_integer(r->count));
}

static kith_status check_validation(const kith_graph *graph)
{
    if (kith_has_labels_in(graph, 1U << KITH_SPLIT_VALID)) return KITH_OK;
    return kith_fail(
        KITH_EDATA,
        "%s has no validation labels to rank by: name a graph that has with --validate-on",
        graph->path);
}

static kith_status search(const kith_task *task)
{
    const char *grid = kith_option_text(task->options, "grid");
    kith_options base;
    kith_course course;
    kith_draft draft;
    results r;
    KITH_TRY(kith_table_check_name(task->output));
    KITH_TRY(kith_recipe_from(task->arena, task->options->given, &base));
    KITH_TRY(kith_options_set(&base, "select", kith_option_text(task->options, "select")));
    KITH_TRY(kith_grid_expand(task->arena, grid ? grid : KITH_USUAL_GRID, base.given, &r.recipes,
                              &r.axes));
    KITH_TRY(kith_draft_begin(task->arena, task->output, &draft));
    KITH_TRY(kith_task_course(task, &course));
    KITH_TRY(check_validation(course.valid ? course.valid : course.graph));
    r.count = (int64_t)json_array_size(r.recipes);
    KITH_TRY(KITH_ALLOC(task->arena, &r.outcomes, r.count));
    KITH_TRY(kith_try_recipes(&course, r.recipes, r.outcomes));
    KITH_TRY(rank(task->arena, &r));
    KITH_TRY(write_ranking(&r, draft.path));
    KITH_TRY(kith_draft_publish(&draft));
    KITH_TRY(kith_json_set(task->report, "protocol", json_string(r.outcomes[r.order[0]].protocol)));
    return report_leaders(&r, task->report);
}

kith_status kith_search(const char *graph, const char *table, const kith_options *options,
                        char **report)
{
    return kith_task_run(&kith_search_operation,
                         (kith_task){.options = options, .inputs = {graph}, .output = table},
                         search, report);
}
