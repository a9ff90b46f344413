/* What the default sketch model's inputs will take, known from the recipe and the graph's sizes. */
#include "base/job.h"
#include "models/sketch.h"

#include <math.h>

typedef struct {
    double width;       /* of an example */
    double content;     /* cells of this rank's content */
    double spread;      /* cells of the widest signal's buffers */
    double spread_rows; /* and their rows */
} sizes;

static kith_status add_signal(const kith_view *view, int hops, int source, double width,
                              double nodes, sizes *total)
{
    KITH_SCRATCH(scratch);
    kith_paths paths;
    KITH_TRY(kith_paths_to(&scratch, view, source, hops, &paths));
    const double sources = (double)view->types[source].stored->count;
    const double rows = hops > KITH_LONGEST_WAYS ? sources + 2 * nodes : sources;
    total->width += paths.count * width;
    total->spread = fmax(total->spread, rows * width / kith_rank_count());
    total->spread_rows = fmax(total->spread_rows, rows);
    return KITH_OK;
}

int64_t kith_sketch_input_room(kith_needs needs)
{
    const double left = (double)kith_memory_available();
    return (int64_t)fmax(fmin(left / 3, (left - needs.least_memory) / 2), 0);
}

kith_status kith_sketch_foresee(const kith_setting *setting, int64_t count, kith_needs *needs)
{
    KITH_SCRATCH(scratch);
    const kith_options *recipe = setting->recipe;
    const int hops = kith_sketch_hops(recipe);
    const double item = (double)kith_dtype_bytes(kith_sketch_storage(setting));
    const double content = kith_option_number(recipe, "content-width");
    double nodes = 0;
    sizes total = {0};
    kith_view view;
    KITH_TRY(kith_view_of_schema(&scratch, setting->survey, &view));
    for (int t = 0; t < view.type_count; t++) nodes += (double)view.types[t].stored->count;
    KITH_TRY(add_signal(&view, hops, view.target, (double)kith_label_block_width(view.classes),
                        nodes, &total));
    for (int t = 0; t < view.type_count; t++) {
        const kith_node_type *type = view.types[t].stored;
        if (!type->column_count) continue;
        const double width = t == view.target ? content : fmin(content, KITH_OTHER_CONTENT);
        KITH_TRY(add_signal(&view, hops, t, width, nodes, &total));
        total.content += (double)type->count * width / kith_rank_count();
        for (int c = 0; t == view.target && c < type->column_count; c++)
            total.width +=
                type->columns[c].kind == KITH_COLUMN_DENSE ? (double)type->columns[c].width : 0;
    }

    /* A whole snapshot is the edges or a copy of them, and a merged copy. A near view can be made
     * small. */
    const bool near = kith_sketch_stays_near(recipe);
    const double edges = 4 * (double)kith_survey_entries(setting->survey);
    const double shown = kith_survey_protocol(setting->survey)->arrival
                             ? edges
                             : (double)kith_survey_cold_bytes(setting->survey);
    const double snapshot = near ? 6 * nodes : shown + edges + 24 * nodes;
    const double cleora = 2 * nodes * kith_option_number(recipe, "cleora-width") *
                          (double)kith_dtype_bytes(setting->device->precision);
    const double inputs = (double)count * (total.width + content) * item;
    const double held = kith_content_is_held(total.content * item) ? total.content * item : 0;
    needs->least_memory = snapshot + (near ? 0 : 72 * total.spread_rows);
    needs->ample_memory =
        (near ? edges / 2 : 0) + snapshot + held + inputs + fmax(total.spread * item, cleora);
    const bool spills = inputs > (double)kith_sketch_input_room(*needs);
    needs->disk = total.content * item - held + (spills ? 2 * inputs * kith_rank_count() : 0);
    return kith_job_foresee(*needs);
}
