#include "distill/distill.h"

#include "distill/targets.h"
#include "graph/classes.h"

const kith_option kith_distill_options[] = {
    KITH_CHOICE("student", NULL, "mlp|neighbours",
                "the latter also takes the neighbours' ids; it is the default without features"),
    KITH_CHOICE("preset", NULL, "paper", "GLNN's published settings, in place of kith's"),
    KITH_NUMBER("lambda", 0, 1,
                "the share of the loss that comes from the labels; the teacher has the rest"),
    {"int8", KITH_OPTION_FLAG, .help = "store the weights as bytes, and multiply them so"},
    {"refresh", KITH_OPTION_FLAG,
     .help = "MODEL is a neighbours student: give it GRAPH's summaries, without training"},
    KITH_DECISION_OPTIONS,
    {0},
};

/* In rows of soft targets. */
enum { MANY_ROWS = 32768 };

static kith_status choose_student(const kith_schooling *s, kith_options *recipe)
{
    const kith_node_type *type = &s->graph->types[s->graph->labels.type];
    const char *student = kith_option_text(s->options, "student");
    KITH_TRY(kith_options_set(recipe, "model",
                              student              ? student
                              : type->column_count ? "mlp"
                                                   : "neighbours"));
    if (kith_option_given(recipe, "correct-and-smooth") ||
        kith_option_given(recipe, "class-weights"))
        return kith_fail(
            KITH_EUSAGE,
            "--correct-and-smooth and --class-weights belong to the teacher's training");
    if (!kith_family_of(recipe))
        return kith_fail(KITH_EUSAGE, "--preset paper is an mlp student, which needs features");
    if (type->column_count || !kith_option_is(recipe, "model", "mlp")) return KITH_OK;
    return kith_fail(
        KITH_EDATA,
        "'%s' in %s has no features, so an mlp has nothing to read: use --student neighbours",
        type->name, s->graph->path);
}

/* Validation labels that trained the teacher cannot judge the student either. */
static kith_status inherit(const kith_schooling *s, kith_options *recipe)
{
    const kith_model *teacher = s->teacher;
    const char *positive = json_string_value(json_object_get(teacher->archive.about, "positive")),
               *period = json_string_value(json_object_get(teacher->archive.about, "period"));
    if (positive) KITH_TRY(kith_option_choose_text(recipe, "positive", positive));
    KITH_TRY(kith_options_set(recipe, "train-on", kith_option_text(&teacher->recipe, "train-on")));
    if (kith_option_is(recipe, "model", "mlp") || !teacher->timed) return KITH_OK;
    if (period) KITH_TRY(kith_options_set(recipe, "period", period));
    return kith_options_set(recipe, "whole-graph", teacher->protocol.arrival ? "false" : "true");
}

static kith_status choose_settings(kith_options *recipe, int64_t rows)
{
    const char *allowed = kith_family_of(recipe)->options;
    if (kith_option_given(recipe, "preset"))
        return kith_recipe_settle(
            recipe,
            "tokens=sparse layers=2 width=128 dropout=0.6 l2=1e-3 batch=512 learning-rate=0.01",
            allowed);
    if (rows >= MANY_ROWS)
        KITH_TRY(kith_recipe_settle(recipe,
                                    "layers=3 width=512 norm=batch dropout=0.2 input-dropout=0.1 "
                                    "batch=1024 learning-rate=3e-3 l2=0",
                                    allowed));
    /* Among many checkpoints, a few validation nodes would pick an early one by chance. */
    if (rows < MANY_ROWS) KITH_TRY(kith_recipe_settle(recipe, "checks=2 folds=16", allowed));
    if (rows < MANY_ROWS && !kith_option_given(recipe, "steps"))
        KITH_TRY(kith_recipe_settle(recipe, "epochs=60", allowed));
    if (!kith_option_is(recipe, "model", "mlp")) return KITH_OK;
    return kith_recipe_settle(
        recipe,
        "tokens=sparse layers=2 width=256 norm=none dropout=0.3 input-dropout=0.2 "
        "batch=256 learning-rate=0.01 weight-decay=0.1 l2=5e-5",
        allowed);
}

/* The labelled type alone, with this split and without its time. */
static kith_graph isolate(const kith_graph *graph, const uint8_t *split, kith_node_type *type)
{
    kith_graph alone = {graph->path, KITH_CLOCK_NONE, 1, .types = type, .labels = graph->labels};
    *type = graph->types[graph->labels.type];
    type->time = alone.labels.time = NULL;
    type->split = split;
    alone.labels.type = 0;
    alone.fingerprint = graph->fingerprint;
    return alone;
}

kith_status kith_distill_student(kith_arena *arena, const kith_schooling *s, kith_model *student,
                                 json_t *report)
{
    KITH_SCRATCH(scratch);
    kith_graph taught = *s->graph, judged = *s->graph;
    kith_node_type types[2];
    kith_options recipe;
    kith_soft_targets targets;
    if (taught.labels.type < 0)
        return kith_fail(KITH_EDATA,
                         "%s has no labels: give the graph that the teacher was trained on",
                         taught.path);
    KITH_TRY(kith_recipe_from(&scratch, s->options->given, &recipe));
    KITH_TRY(choose_student(s, &recipe));
    KITH_TRY(inherit(s, &recipe));
    KITH_TRY(kith_soft_targets_of(&scratch, s, !kith_option_given(s->options, "preset"), &targets));
    KITH_TRY(choose_settings(&recipe, targets.count));
    if (kith_option_is(&recipe, "model", "mlp")) {
        taught = isolate(s->graph, targets.split, &types[0]);
        judged = isolate(s->graph, s->graph->types[s->graph->labels.type].split, &types[1]);
    }
    targets.labels.type = taught.labels.type;
    const bool validates =
        kith_has_labels_in(&judged, 1U << KITH_SPLIT_VALID & ~s->teacher->protocol.label_splits);
    kith_course course = {s->device,
                          &taught,
                          validates ? &judged : NULL,
                          .given = recipe.given,
                          .soft = &targets.labels,
                          targets.weights};
    KITH_TRY(kith_json_own(&scratch,
                           json_pack("{ss ss sf}", "model", s->teacher->family->model, "protocol",
                                     kith_model_protocol(s->teacher), "lambda",
                                     kith_option_number(s->options, "lambda")),
                           &course.teacher));
    return kith_model_fit(arena, &course, student, report);
}
