#include "models/recipe.h"

#include "base/random.h"
#include "graph/graph.h"

#include <stdio.h>
#include <string.h>

/* The values of select, norm and activation are in the order of their enums. */
const kith_option kith_recipe_options[] = {
    KITH_CHOICE("model", NULL,
                "sketch|mlp|gcn|sage|gat|sgc|appnp|cheb|sign|lp|rgcn|rsage|rgat|neighbours",
                "by default sketch, or gcn for a condensed graph"),
    KITH_CHOICE("preset", NULL, "paper|condensed|glnn",
                "published settings in place of kith's: the method's own, GCond's evaluator, or "
                "GLNN's teacher"),
    KITH_PROTOCOL_OPTIONS,
    KITH_CHOICE("train-on", "train", "train|train,valid", "the splits whose labels train"),

    KITH_DECISION_OPTIONS,
    {0},
};

const kith_option kith_family_options[] = {
    KITH_INTEGER("ensemble", 1, 1000, "networks to train and average"),
    KITH_TEXT("class-weights", "balanced|CLASS=X,...",
              "how much each class counts; by default, one"),
    {"correct-and-smooth", KITH_OPTION_FLAG,
     .help = "spread the errors on known labels, and then the labels"},
    KITH_NUMBER("correct-alpha", 0, 1, "how far errors spread; by default, chosen on validation"),
    KITH_NUMBER("smooth-alpha", 0, 1, "how far labels then spread; likewise"),

    KITH_INTEGER("layers", 1, 64, "graph layers; or hidden layers, in a sketch model"),
    KITH_INTEGER("width", 1, 65536, "units in a hidden layer"),
    KITH_CHOICE("norm", NULL, "none|batch|layer", "normalisation in hidden layers"),
    KITH_CHOICE("activation", NULL, "identity|relu|leaky-relu|elu|relu6|sigmoid|tanh|softplus",
                "of hidden layers"),
    KITH_CHOICE("residual", NULL, "none|linear|identity", "what a layer adds of its own input"),
    KITH_INTEGER("head-layers", 0, 8, "plain layers after the graph layers"),
    KITH_NUMBER("dropout", 0, 0.99, "dropout in hidden layers"),
    KITH_NUMBER("input-dropout", 0, 0.99, "dropout of single inputs"),

    KITH_INTEGER("epochs", 1, 1e6, "run exactly this many passes over the training nodes"),
    KITH_INTEGER("steps", 1, 1e12, "run exactly this many batches"),
    KITH_INTEGER("batch", 1, 1e6,
                 "nodes in a batch; a graph network takes all that fit the memory budget"),
    KITH_TEXT("fanout", "N,...", "neighbours to sample at each hop, nearest first; 0 for all"),
    KITH_NUMBER("learning-rate", 0, 1e30, "the peak learning rate"),
    KITH_CHOICE("schedule", NULL, "cycle|constant|drop",
                "of the learning rate; drop restarts at a tenth halfway"),
    KITH_INTEGER("checks", 1, 1e6, "times that validation looks for the best checkpoint"),
    KITH_NUMBER("weight-decay", 0, 1000, "AdamW's weight decay"),
    KITH_NUMBER("l2", 0, 1000, "plain Adam's weight decay, which joins the gradient"),
    KITH_NUMBER("half-life", 0, 1e18,
                "periods in which a label loses half its weight; 0 for never"),

    KITH_CHOICE("edge-weights", NULL, "use|ignore", "whether messages follow the edges' weights"),
    KITH_CHOICE("aggregator", NULL, "mean|gcn",
                "sage: the neighbours' mean beside the node, or one mean of all"),
    KITH_INTEGER("heads", 1, 64, "gat, rgat: attention heads, which share the width"),
    KITH_NUMBER("attention-dropout", 0, 0.99, "gat, rgat: dropout of edges"),
    KITH_INTEGER(
        "hops", 1, 256,
        "sgc, sign, appnp, lp, neighbours: steps of propagation; cheb: the same per layer; "
        "sketch: the longest path"),
    KITH_NUMBER("alpha", 0, 1,
                "appnp, neighbours: the share that restarts; lp: the share that moves on"),
    KITH_CHOICE("normalise", NULL, "column|symmetric", "lp: how edges are scaled by degree"),

    KITH_ENCODING_OPTIONS,
    KITH_NUMBER("block-dropout", 0, 0.99, "sketch: dropout of whole input blocks"),
    KITH_INTEGER("folds", 2, 100,
                 "sketch, neighbours: folds that keep a node's label out of its own input"),
    KITH_INTEGER("raw-width", 0, 1e12,
                 "sketch: the widest features that are also read as they are"),
    KITH_INTEGER("sketch-depth", 1, 256, "sketch: independent partitions in an EMDE sketch"),
    KITH_INTEGER("sketch-bits", 1, 8, "sketch: planes in each partition"),
    KITH_CHOICE("expansion", NULL, "clique|star",
                "sketch: how Cleora joins the institutions of an author"),
    KITH_TEXT("leave-out", "GROUP,...",
              "sketch --preset paper: inputs to keep at zero, of sketches, vector, institutions, "
              "labels, propagation and scalars"),
    KITH_CHOICE("order", NULL, "date|random", "sketch --preset paper: of each epoch's papers"),
    {0},
};

bool kith_words_have(const char *words, const char *word)
{
    const size_t length = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length])) return true;
    return false;
}

kith_status kith_recipe_from(kith_arena *arena, json_t *values, kith_options *out)
{
    static const kith_operation train = {
        "train", .options = {kith_recipe_options, kith_family_options, kith_seed_options}};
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

static bool is_general(const char *name)
{
    const kith_option *option = kith_recipe_options;
    while (option->name && strcmp(option->name, name) != 0) option++;
    return option->name != NULL;
}

kith_status kith_recipe_settle(kith_options *recipe, const char *settings, const char *allowed)
{
    char name[32], value[32];
    for (int used; sscanf(settings, " %31[^=]=%31s%n", name, value, &used) == 2; settings += used)
        if (kith_words_have(allowed, name) || is_general(name))
            KITH_TRY(kith_option_choose_text(recipe, name, value));
    return KITH_OK;
}

int kith_recipe_members(const kith_options *recipe)
{
    return (int)kith_option_integer(recipe, "ensemble");
}

int kith_recipe_depth(const kith_options *recipe)
{
    return (int)(kith_option_integer(recipe, "layers") +
                 kith_option_integer(recipe, "head-layers"));
}

uint64_t kith_recipe_key(const kith_options *recipe, const char *purpose)
{
    return kith_stream((uint64_t)kith_option_integer(recipe, "seed"), purpose);
}

kith_norm kith_recipe_norm(const kith_options *recipe)
{
    return (kith_norm)kith_max(kith_option_place(recipe, "norm"), KITH_NORM_NONE);
}

kith_activation kith_recipe_activation(const kith_options *recipe)
{
    const int place = kith_option_place(recipe, "activation");
    return place < 0 ? KITH_RELU : (kith_activation)place;
}

unsigned kith_recipe_splits(const kith_options *recipe)
{
    const bool both = kith_option_is(recipe, "train-on", "train,valid");
    return 1U << KITH_SPLIT_TRAIN | (both ? 1U << KITH_SPLIT_VALID : 0);
}
