/* The paper's settings, network and schedule. */
#include "models/paper.h"

#include "base/job.h"
#include "nn/layers.h"

#include <stdio.h>

static kith_status fit(const kith_setting *setting, const kith_view *view,
                       kith_training_nodes training)
{
    KITH_SCRATCH(scratch);
    kith_options *recipe = setting->recipe;
    const kith_choice choices[] = {
        {"layers", 4},        {"width", 3500},         {"dropout", 0},
        {"batch", 512},       {"learning-rate", 1e-4}, {"weight-decay", 0.01},
        {"sketch-depth", 40}, {"sketch-bits", 8},      {"content-width", 256},
    };
    KITH_TRY(kith_recipe_choose(recipe, choices, KITH_COUNT(choices)));
    KITH_TRY(kith_option_choose_text(recipe, "norm", "batch"));
    KITH_TRY(kith_option_choose_text(recipe, "calibrate", "none"));
    KITH_TRY(kith_option_choose_text(recipe, "expansion", "clique"));
    KITH_TRY(kith_option_choose_text(recipe, "order", "date"));

    kith_paper_graph graph;
    KITH_TRY(kith_paper_graph_of(&scratch, view, recipe, &graph));
    if (graph.citation_relation < 0 && graph.authors < 0)
        return kith_fail(KITH_EDATA, "--preset paper needs a relation that touches '%s'",
                         view->types[view->target].stored->name);
    const int used =
        (graph.citation_relation >= 0) + (graph.authors >= 0) + (graph.institutions >= 0);
    if (used < view->relation_count)
        kith_note(
            "--preset paper reads one relation each as citations, authorship and affiliation, "
            "and leaves out the other %d",
            view->relation_count - used);
    KITH_TRY(kith_paper_foresee_training(setting, &graph, training.count));
    return kith_paper_fit_codes(setting, &graph);
}

/* norm(leaky(x)). */
static kith_tensor *activate(kith_net *net, const kith_options *recipe, const char *name,
                             kith_tensor *x)
{
    x = kith_transform(net, NULL, x, (kith_transform_steps){.activation = KITH_LEAKY_RELU});
    return kith_transform(
        net, name, x,
        (kith_transform_steps){.norm = kith_recipe_norm(recipe),
                               .dropout = (float)kith_option_number(recipe, "dropout")});
}

/* The middle layers add a projection of the input, and the last adds the first. */
kith_tensor *kith_paper_network(kith_net *net, const kith_options *recipe,
                                kith_tensor *const *parts, int count, int64_t classes)
{
    const int64_t width = kith_option_integer(recipe, "width");
    const int64_t layers = kith_option_integer(recipe, "layers");
    const kith_linear_options plain = {0};
    kith_tensor *projection =
        layers > 2 ? kith_linear_parts(net, "projection", parts, count, width, plain) : NULL;
    kith_tensor *first = activate(net, recipe, "layer1",
                                  kith_linear_parts(net, "layer1", parts, count, width, plain));
    kith_tensor *h = first;
    for (int layer = 2; layer <= layers; layer++) {
        char name[32];
        snprintf(name, sizeof name, "layer%d", layer);
        h = kith_add(net, kith_linear(net, name, h, width), layer < layers ? projection : first);
        h = activate(net, recipe, name, h);
    }
    return kith_linear(net, "output", h, classes);
}

/* Each half of the run is a cycle of its own, the second at half the rate. The authors planned 1287
 * steps a cycle, and ran 1223. */
static kith_status schedule(kith_arena *arena, const kith_options *recipe,
                            kith_training_nodes training, int64_t epoch_steps, kith_schedule *out)
{
    (void)arena;
    const int64_t asked = kith_asked_steps(recipe, epoch_steps),
                  steps = asked ? asked : 2 * epoch_steps;
    const kith_cycle cycle = {
        .steps = kith_ceil_div(steps, 2),
        .planned = 1287.0 / 1223,
        .peak = (float)kith_option_number(recipe, "learning-rate"),
        .first = 1 / 2.F,
        .last = 1 / 2.4F,
        .rise = 0.3F,
        .beta1_swing = 0.05F,
        .weight_decay = (float)kith_option_number(recipe, "weight-decay"),
    };
    *out = (kith_schedule){.cycles = {cycle, cycle}};
    if (!kith_option_is(recipe, "order", "random")) out->dates = training.periods;
    out->cycles[1].steps = steps / 2;
    out->cycles[1].peak /= 2;
    return KITH_OK;
}

const kith_family kith_paper_family = {
    .model = "sketch",
    .presets = "paper",
    .options = KITH_NETWORK_OPTIONS "layers width norm dropout sketch-depth sketch-bits expansion "
                                    "leave-out order",
    .own_protocol = true,
    .fit = fit,
    .open = kith_paper_open,
    .schedule = schedule,
};
