#include "models/family.h"

static const kith_family *const families[] = {&kith_sketch_family, &kith_paper_family};

const kith_family *kith_family_of(const kith_options *recipe)
{
    for (int i = 0; i < KITH_COUNT(families); i++) {
        const kith_family *family = families[i];
        const bool preset = family->preset ? kith_option_is(recipe, "preset", family->preset)
                                           : !kith_option_given(recipe, "preset");
        if (preset && kith_option_is(recipe, "model", family->model)) return family;
    }
    return NULL;
}

kith_status kith_inputs_name_block(kith_inputs *inputs, int64_t width, const char *name)
{
    return kith_json_append(inputs->blocks,
                            json_pack("{ss sI}", "name", name, "width", (json_int_t)width));
}

int64_t kith_asked_steps(const kith_options *recipe, int64_t epoch_steps)
{
    return kith_option_integer(recipe, "steps") +
           kith_option_integer(recipe, "epochs") * epoch_steps;
}
