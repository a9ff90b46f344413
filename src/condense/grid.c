#include "condense/grid.h"

#include "models/family.h"

#include <string.h>

enum { MOST_COMBINATIONS = 100000 };

/* Adds name -> [values] to an object, and checks each value. */
static kith_status read_axis(char *word, kith_options *checker, json_t *grid)
{
    const char *name = strsep(&word, "=");
    if (!word || json_object_get(grid, name))
        return kith_fail(KITH_EUSAGE, "--grid has '%s' %s; it is like 'model=gcn,sage width=16,64'",
                         name, word ? "twice" : "without values");
    if (strcmp(name, "select") == 0)
        return kith_fail(KITH_EUSAGE, "one score ranks the whole --grid: name it with --select");
    if (!kith_operation_option(checker->operation, name))
        return kith_fail(KITH_EUSAGE,
                         "--grid names '%s', which is no setting of a model: see kith train --help",
                         name);
    json_t *values = json_array();
    KITH_TRY(kith_json_set(grid, name, values));
    for (const char *value; (value = strsep(&word, ","));) {
        KITH_TRY(kith_options_set(checker, name, value));
        KITH_TRY(kith_json_append(values, json_string(value)));
    }
    return KITH_OK;
}

static kith_status read_grid(kith_arena *arena, const char *text, json_t *grid, json_t *axes,
                             size_t *count)
{
    kith_options checker;
    char *rest, *words;
    const char *name;
    json_t *values;
    KITH_TRY(kith_recipe_from(arena, NULL, &checker));
    KITH_TRY(kith_format(arena, &words, "%s", text));
    for (char *word = strtok_r(words, " \t\r\n", &rest); word;
         word = strtok_r(NULL, " \t\r\n", &rest))
        KITH_TRY(read_axis(word, &checker, grid));
    *count = 1;
    json_object_foreach (grid, name, values) {
        if (json_array_size(values) > 1) KITH_TRY(kith_json_append(axes, json_string(name)));
        *count *= json_array_size(values);
        if (*count > MOST_COMBINATIONS)
            return kith_fail(KITH_EUSAGE, "--grid has over %d combinations", MOST_COMBINATIONS);
    }
    return KITH_OK;
}

/* With one model, an option that does not apply stays, for training to refuse. */
static kith_status combine(json_t *grid, size_t index, json_t *recipe)
{
    KITH_SCRATCH(scratch);
    const char *name;
    json_t *values;
    kith_options checked;
    json_object_foreach (grid, name, values) {
        KITH_TRY(kith_json_set(
            recipe, name, json_incref(json_array_get(values, index % json_array_size(values)))));
        index /= json_array_size(values);
    }
    KITH_TRY(kith_recipe_from(&scratch, recipe, &checked));
    const kith_family *family =
        json_array_size(json_object_get(grid, "model")) > 1 ? kith_family_of(&checked) : NULL;
    for (const kith_option *option = kith_family_options; family && option->name; option++)
        if (!kith_words_have(family->options, option->name)) json_object_del(recipe, option->name);
    return KITH_OK;
}

kith_status kith_grid_expand(kith_arena *arena, const char *grid, json_t *base, json_t **recipes,
                             json_t **axes)
{
    KITH_SCRATCH(scratch);
    json_t *lists, *seen;
    size_t count;
    KITH_TRY(kith_json_own(arena, json_array(), recipes));
    KITH_TRY(kith_json_own(arena, json_array(), axes));
    KITH_TRY(kith_json_own(&scratch, json_object(), &lists));
    KITH_TRY(kith_json_own(&scratch, json_object(), &seen));
    KITH_TRY(read_grid(&scratch, grid, lists, *axes, &count));
    for (size_t i = 0; i < count; i++) {
        json_t *recipe;
        char *text;
        KITH_TRY(kith_json_own(&scratch, json_copy(base), &recipe));
        KITH_TRY(combine(lists, i, recipe));
        KITH_TRY(kith_json_text(&scratch, recipe, JSON_SORT_KEYS, &text));
        if (!json_object_get(seen, text)) KITH_TRY(kith_json_append(*recipes, json_incref(recipe)));
        KITH_TRY(kith_json_set(seen, text, json_true()));
    }
    return KITH_OK;
}
