/* A recipe is the training options with every choice filled in. It is stored in the model, so
 * training and prediction read their settings from the same place. */
#pragma once

#include "base/options.h"
#include "features/emde.h"

/* The options of every model, and those that each family takes some of. */
extern const kith_option kith_recipe_options[], kith_family_options[];

/* Other operations take these too. */
#define KITH_DECISION_OPTIONS                                                                     \
    KITH_CHOICE("select", NULL, "loss|accuracy|macro-f1|roc-auc|pr-auc|recall-at-precision",      \
                "the validation score that chooses"),                                             \
        KITH_CHOICE("calibrate", NULL, "none|temperature|drift",                                  \
                    "what validation adjusts: drift is temperature, and then each class's odds"), \
        KITH_TEXT("positive", "CLASS",                                                            \
                  "which of two classes is looked for; by default, the rarer"),                   \
        KITH_NUMBER(                                                                              \
            "threshold", 0, 1,                                                                    \
            "the probability from which the positive class, or a further label, is given"),       \
        KITH_NUMBER("min-precision", 0, 1,                                                        \
                    "choose the threshold that finds most at this precision on validation")
#define KITH_PROTOCOL_OPTIONS                                                                   \
    {"whole-graph", KITH_OPTION_FLAG, .help = "let nodes see later periods, as benchmarks do"}, \
        KITH_CHOICE("period", NULL, "day|week|month|year", "how times are grouped")
#define KITH_ENCODING_OPTIONS                                                            \
    KITH_CHOICE("tokens", NULL, "sparse|dense|components",                               \
                "how a graph network reads text, tags, categories and sparse matrices"), \
        KITH_INTEGER("content-width", 1, 2048, "principal components of the features"),  \
        KITH_INTEGER("cleora-width", 0, 2048, "width of the Cleora vectors; 0 for none")

/* Whether a word is among some that spaces separate. */
bool kith_words_have(const char *words, const char *word);

/* Takes the recipe's options from a JSON object, checking each; it ignores other keys. */
KITH_NODISCARD kith_status kith_recipe_from(kith_arena *arena, json_t *values, kith_options *out);

typedef struct {
    const char *option;
    double value;
} kith_choice;

/* Fills in those of the options that were not given. */
KITH_NODISCARD kith_status kith_recipe_choose(kith_options *recipe, const kith_choice *choices,
                                              int count);

/* The same from text, as "layers=2 norm=batch". It skips family options that are not allowed. */
KITH_NODISCARD kith_status kith_recipe_settle(kith_options *recipe, const char *settings,
                                              const char *allowed);

/* How many networks the model has. Label propagation has none. */
int kith_recipe_members(const kith_options *recipe);

/* Graph layers and plain ones together. */
int kith_recipe_depth(const kith_options *recipe);

/* The key of the random stream that the recipe's seed gives to a purpose. */
uint64_t kith_recipe_key(const kith_options *recipe, const char *purpose);

kith_norm kith_recipe_norm(const kith_options *recipe);
kith_activation kith_recipe_activation(const kith_options *recipe);

/* A bit per kith_split whose labels train. */
unsigned kith_recipe_splits(const kith_options *recipe);
