/* The default sketch model's sizes, network and schedule. */
#include "models/sketch.h"

#include "base/job.h"
#include "nn/layers.h"

#include <stdio.h>

/* In training nodes. */
enum { MEDIUM = 4096, LARGE = 32768 };

int kith_sketch_hops(const kith_options *recipe)
{
    return kith_option_given(recipe, "hops") ? (int)kith_option_integer(recipe, "hops")
                                             : KITH_LONGEST_PATH;
}

bool kith_sketch_stays_near(const kith_options *recipe)
{
    return kith_sketch_hops(recipe) <= KITH_LONGEST_WAYS &&
           !kith_option_integer(recipe, "cleora-width");
}

kith_dtype kith_sketch_storage(const kith_setting *setting)
{
    return json_is_true(json_object_get(setting->archive->about, "bf16_inputs"))
               ? KITH_BF16
               : setting->device->precision;
}

/* Long paths cost passes over the whole graph, however few nodes have labels. Short ones cost only
 * what lies near those. */
static kith_status choose_reach(const kith_setting *setting, const kith_view *view, int64_t labels)
{
    enum { LARGE_NODES = 1 << 20, LARGE_ENTRIES = 1 << 24, ENTRIES_A_LABEL = 1000 };
    int64_t nodes = 0;
    for (int t = 0; t < view->type_count; t++) nodes += view->types[t].count;
    if (nodes >= LARGE_NODES)
        KITH_TRY(kith_json_set(setting->archive->about, "bf16_inputs", json_true()));
    if (view->entries < kith_max(LARGE_ENTRIES, labels * ENTRIES_A_LABEL)) return KITH_OK;
    if (!kith_option_given(setting->recipe, "hops"))
        kith_note(
            "labels are few for so large a graph, so paths stop at two relations; --hops 8 can "
            "score better, for about ten times the time and three times the memory");
    return kith_option_choose(setting->recipe, "hops", KITH_LONGEST_WAYS);
}

static kith_status choose_sizes(kith_options *recipe, const kith_view *view,
                                kith_training_nodes training)
{
    const int64_t n = training.count;
    const bool whole = !kith_survey_protocol(view->survey)->arrival;
    const bool featureless = view->types[view->target].stored->column_count == 0;
    const int64_t content = kith_clamp(8 * llround(sqrt((double)n) / 4), 16, 256);
    const int64_t width = kith_clamp(kith_round_up(view->classes / 2, 256), 256, 1024);
    const double cleora = whole ? 256 : 128;
    const kith_choice choices[] = {
        {"layers", n >= MEDIUM ? 2 : 1},
        {"width", (double)width},
        {"dropout", n >= MEDIUM ? 0.3 : 0.5},
        {"input-dropout", n >= MEDIUM ? 0.1 : 0.5},
        /* On the whole of a dated graph, training nodes see later labels; the newest never do. */
        {"block-dropout", n < MEDIUM || (training.periods && whole) ? 0.3 : 0.1},
        {"batch", n >= LARGE ? 512 : 256},
        {"learning-rate", 3e-3},
        {"weight-decay", 0.05},
        {"folds", n >= LARGE ? 3 : 5},
        {"half-life", kith_default_half_life(training)},
        {"content-width", (double)content},
        {"raw-width", (double)n},
        {"cleora-width",
         featureless && view->relation_count && kith_sketch_hops(recipe) > KITH_LONGEST_WAYS
             ? cleora
             : 0},
        {"sketch-depth", 8},
        {"sketch-bits", 5},
    };
    KITH_TRY(kith_recipe_choose(recipe, choices, KITH_COUNT(choices)));
    return kith_option_choose_text(recipe, "norm", n >= LARGE ? "batch" : "layer");
}

static kith_status fit(const kith_setting *setting, const kith_view *view,
                       kith_training_nodes training)
{
    kith_options *recipe = setting->recipe;
    KITH_TRY(choose_reach(setting, view, training.count));
    KITH_TRY(choose_sizes(recipe, view, training));
    if (!setting->encoders_only)
        KITH_TRY(
            kith_sketch_foresee(setting, training.count + training.count / 4, &(kith_needs){0}));
    if (kith_survey_protocol(view->survey)->arrival &&
        training.periods[0] == kith_newest_period(training))
        kith_warn("every training node is in one period, so none has earlier labels to learn from: "
                  "try a shorter --period, or --whole-graph");

    const int64_t content = kith_option_integer(recipe, "content-width");
    for (int t = 0; t < view->type_count; t++)
        if (view->types[t].stored->column_count)
            KITH_TRY(kith_encoder_fit(setting->device, view, t,
                                      t == view->target ? content
                                                        : kith_min(content, KITH_OTHER_CONTENT),
                                      kith_recipe_key(recipe, "content"), setting->archive));
    return kith_option_integer(recipe, "cleora-width") ? kith_fit_cleora_blocks(setting) : KITH_OK;
}

static kith_tensor *build(kith_inputs *inputs, kith_net *net, kith_examples examples)
{
    (void)examples;
    kith_sketch_inputs *self = (kith_sketch_inputs *)inputs;
    const kith_options *recipe = self->setting->recipe;
    const int64_t width = kith_option_integer(recipe, "width");
    const float input_dropout = (float)kith_option_number(recipe, "input-dropout");
    const kith_transform_steps drop_blocks = {
        .dropout = input_dropout,
        .groups = {(float)kith_option_number(recipe, "block-dropout"), self->block_count,
                   self->block_ends}};
    const kith_transform_steps activate = {.norm = kith_recipe_norm(recipe),
                                           .activation = KITH_RELU,
                                           .dropout = (float)kith_option_number(recipe, "dropout")};

    self->net = net;
    net->feeder = &inputs->feeder;
    self->dense_input = kith_dense_input(net, &net->batch, self->dense.cols);
    self->raw_input = self->raw.cols ? kith_listed_input(net, &net->batch, self->raw.cols) : NULL;
    kith_tensor *parts[] = {
        kith_transform(net, NULL, self->dense_input, drop_blocks),
        kith_drop(net, self->raw_input, input_dropout),
    };
    kith_tensor *h = kith_linear_parts(net, "input", parts, self->raw.cols ? 2 : 1, width,
                                       (kith_linear_options){0});
    for (int layer = 1; layer < kith_option_integer(recipe, "layers"); layer++) {
        char name[32];
        snprintf(name, sizeof name, "layer%d", layer);
        h = kith_add(net, h, kith_linear(net, name, kith_transform(net, name, h, activate), width));
    }
    h = kith_transform(net, "output", h, activate);
    return kith_linear_parts(net, "output", &h, 1, self->classes,
                             (kith_linear_options){.start = KITH_START_ZERO});
}

static kith_status feed(kith_feeder *feeder, const uint32_t *examples, uint64_t key)
{
    const kith_sketch_inputs *self = (kith_sketch_inputs *)feeder;
    (void)key;
    KITH_TRY(kith_matrix_gather(self->dense_input->value, self->dense, examples));
    return self->raw_input ? kith_feed_listed(self->net, self->raw_input, &self->raw, examples)
                           : KITH_OK;
}

static kith_status open_inputs(kith_arena *arena, const kith_setting *setting,
                               const uint32_t *nodes, int64_t count, kith_inputs **out)
{
    kith_sketch_inputs *self;
    KITH_TRY(KITH_ALLOC(arena, &self, 1));
    *self = (kith_sketch_inputs){.inputs = {.feeder.feed = feed, .build = build},
                                 .setting = setting,
                                 .arena = arena,
                                 .nodes = nodes};
    self->inputs.dense = &self->dense;
    self->inputs.sparse = &self->raw;
    *out = &self->inputs;
    KITH_TRY(kith_json_own(arena, json_array(), &self->inputs.blocks));
    return kith_sketch_fill(self, count);
}

static kith_status schedule(kith_arena *arena, const kith_options *recipe,
                            kith_training_nodes training, int64_t epoch_steps, kith_schedule *out)
{
    enum { FEWEST_STEPS = 100 };
    const bool large = training.count >= LARGE;
    const int64_t steps = kith_max((large ? 8 : 10) * epoch_steps, FEWEST_STEPS);
    return kith_usual_schedule(arena, recipe, training, epoch_steps, steps, large ? 4 : 20, out);
}

const kith_family kith_sketch_family = {
    .model = "sketch",
    .presets = "none",
    .options = KITH_NETWORK_OPTIONS
    "layers width norm dropout input-dropout schedule checks l2 half-life "
    "cleora-width block-dropout folds hops raw-width sketch-depth sketch-bits",
    .stores_inputs = true,
    .fits_on_outline = true,
    .fit = fit,
    .open = open_inputs,
    .schedule = schedule,
};
