#include "models/protocol.h"

#include "base/job.h"
#include "base/strings.h"
#include "graph/classes.h"
#include "graph/schema.h"

static kith_status choose_family(kith_model *model)
{
    const kith_options *recipe = &model->recipe;
    model->family = kith_family_of(recipe);
    if (!model->family)
        return kith_fail(KITH_EUSAGE, "--model %s has no --preset %s",
                         kith_option_text(recipe, "model"), kith_option_text(recipe, "preset"));
    if (kith_option_given(recipe, "epochs") && kith_option_given(recipe, "steps"))
        return kith_fail(KITH_EUSAGE, "give --epochs or --steps, not both");
    for (const kith_option *option = kith_family_options; option->name; option++)
        if (kith_option_given(recipe, option->name) &&
            !kith_words_have(model->family->options, option->name))
            return kith_fail(KITH_EUSAGE, "--%s does not apply to --model %s%s", option->name,
                             model->family->model,
                             kith_option_given(recipe, "preset") ? " with this --preset" : "");
    if (!kith_option_flag(recipe, "correct-and-smooth") &&
        (kith_option_given(recipe, "correct-alpha") || kith_option_given(recipe, "smooth-alpha")))
        return kith_fail(KITH_EUSAGE,
                         "--correct-alpha and --smooth-alpha need --correct-and-smooth");
    return kith_recipe_settle(&model->recipe, "ensemble=1", model->family->options);
}

static kith_status choose_classes(kith_arena *arena, const kith_course *course, kith_model *model)
{
    const kith_graph *graph = course->graph;
    if (graph->labels.type < 0)
        return kith_fail(KITH_EDATA, "%s has no labels: name a \"label\" column in its graph.json",
                         graph->path);
    kith_strings *classes = &model->protocol.classes;
    KITH_TRY(kith_classes_in(arena, graph, model->protocol.label_splits, classes));
    if (course->soft) *classes = course->soft->classes;
    model->decision = (kith_decision){classes->count, graph->labels.multi, .threshold = 0.5F};
    if (classes->count == 0)
        return kith_fail(KITH_EDATA,
                         "%s has no labels to train on: no node of its train split has one",
                         graph->path);
    if (classes->count > 1) return KITH_OK;
    return kith_fail(KITH_EDATA,
                     "%s: every training label is '%.*s', and training needs two classes",
                     graph->path, KITH_SHOW(kith_string_at(classes, 0)));
}

static kith_status choose_periods(const kith_graph *graph, kith_model *model)
{
    KITH_SCRATCH(scratch);
    const double *all = graph->types[graph->labels.type].time;
    uint32_t *nodes;
    double *times;
    int64_t count, dated = 0;
    KITH_TRY(kith_nodes_in(&scratch, graph, model->protocol.label_splits, true, &nodes, &count));
    KITH_TRY(KITH_ALLOC(&scratch, &times, count));
    for (int64_t i = 0; i < count; i++)
        if (!isnan(all[nodes[i]])) times[dated++] = all[nodes[i]];
    if (dated < count)
        kith_note("%lld training nodes have no time, and count as later than all others",
                  (long long)(count - dated));

    /* A family's own filters are by year, where the times have years. */
    const char *name = kith_option_text(&model->recipe, "period");
    kith_periods *periods = &model->protocol.periods;
    if (!name && model->family->own_protocol &&
        kith_periods_choose(graph->clock, "year", times, dated, periods) == KITH_OK)
        return KITH_OK;
    return kith_periods_choose(graph->clock, name, times, dated, periods);
}

kith_status kith_model_begin(kith_arena *arena, const kith_course *course, kith_model *model)
{
    const kith_graph *graph = course->graph;
    *model = (kith_model){.protocol = {.periods = {KITH_PERIOD_SPAN, 1}, .hide_unseen = true}};
    KITH_TRY(kith_archive_new(arena, &model->archive));
    KITH_TRY(kith_recipe_from(arena, course->given, &model->recipe));
    if (!kith_option_given(&model->recipe, "model")) {
        KITH_TRY(kith_recipe_settle(
            &model->recipe,
            kith_graph_is_encoded(graph) ? "model=gcn preset=condensed" : "model=sketch", ""));
    }
    KITH_TRY(choose_family(model));
    model->protocol.label_splits = kith_recipe_splits(&model->recipe);
    KITH_TRY(choose_classes(arena, course, model));

    json_t *schema;
    KITH_TRY(kith_schema_of(arena, graph, &schema));
    KITH_TRY(kith_json_set(model->archive.about, "schema", json_incref(schema)));

    /* The protocol is recorded instead of the flag, which changes nothing without time. */
    model->timed = graph->types[graph->labels.type].time != NULL;
    model->protocol.arrival = model->timed && !model->family->own_protocol &&
                              !kith_option_flag(&model->recipe, "whole-graph");
    json_object_del(model->recipe.given, "whole-graph");
    if (model->timed) return choose_periods(graph, model);
    if (!kith_option_given(&model->recipe, "period")) return KITH_OK;
    return kith_fail(KITH_EDATA, "--period needs a time, and '%s' in %s has none",
                     graph->types[graph->labels.type].name, graph->path);
}
