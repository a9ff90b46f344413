#include "distill/distill.h"

#include "distill/targets.h"
#include "graph/classes.h"

const kith_option kith_distill_options[] = {
    KITH_CHOICE("student", "mlp", "mlp", "the kind of student"),
    KITH_CHOICE("preset", NULL, "paper", "GLNN's published settings, in place of kith's"),
    KITH_NUMBER("lambda", 0, 1,
                "the share of the loss that comes from the labels; the teacher has the rest"),
    KITH_DECISION_OPTIONS,
    {0},
};

/* In rows of soft targets. */
enum { MANY_ROWS = 32768 };

static kith_status choose_recipe(kith_arena *arena, const kith_schooling *s, int64_t rows,
                                 kith_options *recipe)
{
    const kith_model *teacher = s->teacher;
    const char *positive = json_string_value(json_object_get(teacher->archive.about, "positive"));
    KITH_TRY(kith_recipe_from(arena, s->options->given, recipe));
    KITH_TRY(kith_options_set(recipe, "model", "mlp"));
    if (kith_option_given(recipe, "correct-and-smooth") ||
        kith_option_given(recipe, "class-weights"))
        return kith_fail(
            KITH_EUSAGE,
            "--correct-and-smooth and --class-weights belong to the teacher's training");
    if (positive) KITH_TRY(kith_option_choose_text(recipe, "positive", positive));
    const kith_family *mlp = kith_family_of(recipe);
    const bool paper = kith_option_given(recipe, "preset");
    if (!paper && rows >= MANY_ROWS)
        KITH_TRY(kith_recipe_settle(recipe,
                                    "layers=3 width=1024 norm=batch dropout=0.2 input-dropout=0.1 "
                                    "batch=1024 learning-rate=3e-3",
                                    mlp->options));
    return kith_recipe_settle(
        recipe,
        paper ? "tokens=sparse layers=2 width=128 dropout=0.6 l2=1e-3 batch=512 learning-rate=0.01"
              : "tokens=sparse layers=2 width=256 norm=none dropout=0.2 input-dropout=0.5 "
                "batch=256 learning-rate=0.01 weight-decay=0.1 l2=2e-5 epochs=60",
        mlp->options);
}

/* The labelled type alone, without its time. */
static kith_status isolate(kith_arena *arena, const kith_graph *graph, kith_graph *out)
{
    if (graph->labels.type < 0)
        return kith_fail(KITH_EDATA,
                         "%s has no labels: give the graph that the teacher was trained on",
                         graph->path);
    *out = (kith_graph){graph->path, KITH_CLOCK_NONE, 1, .labels = graph->labels};
    KITH_TRY(KITH_ALLOC(arena, &out->types, 1));
    *out->types = graph->types[graph->labels.type];
    out->types->time = out->labels.time = NULL;
    out->labels.type = 0;
    if (out->types->column_count) return KITH_OK;
    return kith_fail(
        KITH_EDATA,
        "'%s' in %s has no features, so a student without the graph has nothing to read",
        out->types->name, graph->path);
}

kith_status kith_distill_student(kith_arena *arena, const kith_schooling *s, kith_model *student,
                                 json_t *report)
{
    KITH_SCRATCH(scratch);
    kith_graph real, taught;
    kith_options recipe;
    uint32_t *valid;
    int64_t valid_count;
    KITH_TRY(isolate(&scratch, s->graph, &real));
    KITH_TRY(choose_recipe(&scratch, s, 0, &recipe)); /* to refuse wrong options at once */
    KITH_TRY(kith_nodes_in(&scratch, &real,
                           1U << KITH_SPLIT_VALID & ~s->teacher->protocol.label_splits, true,
                           &valid, &valid_count));

    kith_soft_targets targets;
    KITH_TRY(kith_soft_targets_of(&scratch, s, !kith_option_given(s->options, "preset"), &targets));
    KITH_TRY(choose_recipe(&scratch, s, targets.count, &recipe));
    KITH_TRY(isolate(&scratch, s->graph, &taught));
    taught.types->split = targets.split;
    taught.labels = (kith_labels){0, s->teacher->decision.multi, s->teacher->protocol.classes,
                                  .of_node = targets.of_node};
    kith_course course = {s->device, &taught, valid_count ? &real : NULL, .given = recipe.given,
                          .weights = targets.weights};
    KITH_TRY(kith_json_own(&scratch,
                           json_pack("{ss ss sf}", "model", s->teacher->family->model, "protocol",
                                     kith_model_protocol(s->teacher), "lambda",
                                     kith_option_number(s->options, "lambda")),
                           &course.teacher));
    KITH_TRY(kith_model_fit(arena, &course, student, report));

    /* Validation labels that trained the teacher cannot judge the student either. */
    return kith_options_set(&student->recipe, "train-on",
                            kith_option_text(&s->teacher->recipe, "train-on"));
}
