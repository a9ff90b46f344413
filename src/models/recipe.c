#include "models/recipe.h"

#include "base/random.h"
#include "graph/graph.h"

#define CHOICE(name, initial, values, help) {name, KITH_OPTION_CHOICE, initial, values, 0, 0, help}
#define INTEGER(name, min, max, help) {name, KITH_OPTION_INTEGER, NULL, "N", min, max, help}
#define NUMBER(name, min, max, help) {name, KITH_OPTION_NUMBER, NULL, "X", min, max, help}

const kith_option kith_recipe_options[] = {
    CHOICE("model", "sketch", "sketch", "the kind of model"),
    CHOICE("preset", NULL, "paper", "the method's published settings, in place of kith's"),
    {"whole-graph", KITH_OPTION_FLAG, .help = "let nodes see later periods, as benchmarks do"},
    CHOICE("period", NULL, "day|week|month|year", "how times are grouped"),
    CHOICE("train-on", "train", "train|train,valid", "the splits whose labels train"),
    {"ensemble", KITH_OPTION_INTEGER, "1", "N", 1, 1000, "networks to train and average"},
    CHOICE("calibrate", NULL, "none|temperature|drift",
           "what validation adjusts: drift is temperature, and then each class's odds"),

    INTEGER("layers", 1, 64, "hidden layers"),
    INTEGER("width", 1, 65536, "units in a hidden layer"),
    CHOICE("norm", NULL, "none|batch|layer", "normalisation in hidden layers"),
    NUMBER("dropout", 0, 0.99, "dropout in hidden layers"),
    NUMBER("input-dropout", 0, 0.99, "dropout of single inputs"),
    NUMBER("block-dropout", 0, 0.99, "dropout of whole input blocks"),

    INTEGER("epochs", 1, 1e6, "run exactly this many passes over the training nodes"),
    INTEGER("steps", 1, 1e12, "run exactly this many batches"),
    INTEGER("batch", 1, 1e6, "nodes in a batch"),
    NUMBER("learning-rate", 0, 1e30, "the peak learning rate"),
    NUMBER("weight-decay", 0, 1000, "AdamW's weight decay"),

    INTEGER("folds", 2, 100, "folds that keep a node's label out of its own input"),
    NUMBER("half-life", 0, 1e18, "periods in which a label loses half its weight; 0 for never"),
    INTEGER("content-width", 1, 2048, "principal components of the features that are propagated"),
    INTEGER("raw-width", 0, 1e12, "the widest features that the network also reads as they are"),
    INTEGER("cleora-width", 0, 2048, "width of the Cleora vectors; 0 for none"),
    INTEGER("sketch-depth", 1, 256, "independent partitions in an EMDE sketch"),
    INTEGER("sketch-bits", 1, 8, "planes in each partition"),
    CHOICE("expansion", NULL, "clique|star", "how Cleora joins the institutions of an author"),
    {0},
};

kith_status kith_recipe_from(kith_arena *arena, json_t *values, kith_options *out)
{
    static const kith_operation train = {"train",
                                         .options = {kith_recipe_options, kith_seed_options}};
    KITH_TRY(kith_options_init(arena, &train, out));
    /* In the tables' order, so that the order of the flags does not reach the model's bytes. */
    for (const kith_option *const *table = train.options; *table; table++) {
        for (const kith_option *option = *table; option->name; option++) {
            const json_t *value = json_object_get(values, option->name);
            if (value)
                KITH_TRY(kith_options_set_json(out, option->name, value));
            else if (option->initial)
                KITH_TRY(kith_options_set(out, option->name, option->initial));
        }
    }
    return KITH_OK;
}

kith_status kith_recipe_choose(kith_options *recipe, const kith_choice *choices, int count)
{
    for (int i = 0; i < count; i++)
        KITH_TRY(kith_option_choose(recipe, choices[i].option, choices[i].value));
    return KITH_OK;
}

uint64_t kith_recipe_key(const kith_options *recipe, const char *purpose)
{
    return kith_stream((uint64_t)kith_option_integer(recipe, "seed"), purpose);
}

kith_norm kith_recipe_norm(const kith_options *recipe)
{
    if (kith_option_is(recipe, "norm", "batch")) return KITH_NORM_BATCH;
    return kith_option_is(recipe, "norm", "layer") ? KITH_NORM_LAYER : KITH_NORM_NONE;
}

kith_sketch_shape kith_recipe_sketch(const kith_options *recipe)
{
    return (kith_sketch_shape){(int)kith_option_integer(recipe, "sketch-depth"),
                               (int)kith_option_integer(recipe, "sketch-bits")};
}

unsigned kith_recipe_splits(const kith_options *recipe)
{
    const bool both = kith_option_is(recipe, "train-on", "train,valid");
    return 1U << KITH_SPLIT_TRAIN | (both ? 1U << KITH_SPLIT_VALID : 0);
}
