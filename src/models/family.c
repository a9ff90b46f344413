#include "models/family.h"

#include "base/job.h"

static const kith_family *family_at(int index)
{
    static const kith_family *const others[] = {&kith_sketch_family, &kith_paper_family,
                                                &kith_propagation_family, &kith_neighbours_family};
    return index < KITH_COUNT(others) ? others[index] : kith_gnn_family(index - KITH_COUNT(others));
}

const kith_family *kith_family_of(const kith_options *recipe)
{
    const char *preset = kith_option_text(recipe, "preset");
    const kith_family *family;
    for (int i = 0; (family = family_at(i)); i++)
        if (kith_option_is(recipe, "model", family->model) &&
            kith_words_have(family->presets, preset ? preset : "none"))
            break;
    return family;
}

kith_status kith_inputs_name_block(kith_inputs *inputs, int64_t width, const char *name)
{
    return kith_json_append(inputs->blocks,
                            json_pack("{ss sI}", "name", name, "width", (json_int_t)width));
}

void kith_note_merging(const kith_setting *setting, const kith_view *view)
{
    if (view->relation_count > 1)
        kith_note("--model %s merges the graph's %d relations into one; sketch, rgcn, rsage and "
                  "rgat keep them apart",
                  setting->family->model, view->relation_count);
}

kith_status kith_foresee_spreading(const kith_view *view, int64_t width)
{
    const double row = 4 * (double)width, edges = 4 * (double)kith_survey_entries(view->survey);
    double visible = 0, stored = 0;
    for (int t = 0; t < view->type_count; t++) {
        visible += (double)view->types[t].count;
        stored += (double)view->types[t].stored->count;
    }
    return kith_job_foresee((kith_needs){2 * visible * row, 4 * stored * row + 2 * edges, 0});
}
