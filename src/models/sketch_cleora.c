/* The default sketch model's stand-in for features: where a node sits in the graph. */
#include "features/emde.h"
#include "features/positions.h"
#include "models/sketch.h"

enum { SKETCHED_COMPONENTS = 32, CHUNK_ROWS = 4096 };

/* Half of the components are kept: the rest are mostly noise. Between snapshots the vectors drift
 * too much to be read directly, so under the arrival rule only their coarse sketch is used. */
static int64_t components_kept(const kith_setting *setting)
{
    const int64_t half = kith_ceil_div(kith_option_integer(setting->recipe, "cleora-width"), 2);
    return kith_survey_protocol(setting->survey)->arrival ? kith_min(half, SKETCHED_COMPONENTS)
                                                          : half;
}

int64_t kith_cleora_block_width(const kith_setting *setting)
{
    return kith_survey_protocol(setting->survey)->arrival ? 0 : components_kept(setting);
}

static kith_positions positions_of(const kith_setting *setting)
{
    return (kith_positions){setting->device, setting->archive,
                            kith_option_integer(setting->recipe, "cleora-width"),
                            components_kept(setting), kith_recipe_key(setting->recipe, "cleora")};
}

static kith_matrix sketched_part(kith_matrix white)
{
    return kith_columns(white, 0, kith_min(white.cols, SKETCHED_COMPONENTS));
}

kith_status kith_fit_cleora_blocks(const kith_setting *setting)
{
    KITH_SCRATCH(scratch);
    const kith_positions positions = positions_of(setting);
    kith_matrix sample;
    kith_view view;
    KITH_TRY(kith_view_for_fitting(&scratch, setting->survey, &view));
    KITH_TRY(kith_positions_fit(&scratch, &positions, &view, &sample));
    return kith_emde_fit(setting->device, sketched_part(sample), NULL, sample.rows,
                         kith_sketch_of(setting->recipe),
                         kith_recipe_key(setting->recipe, "planes"), setting->archive, "cleora");
}

/* Each listed node with its neighbours, as rows of the merged graph. Sketches have no weights,
 * but an edge of weight zero is no edge. */
static kith_status neighbourhoods(kith_arena *arena, const kith_spreader *spreader,
                                  const uint32_t *nodes, int64_t count, kith_sparse *out)
{
    const kith_csr *edges = &spreader->merged.edges;
    const uint32_t first = (uint32_t)spreader->merged.first[spreader->view->target];
    *out = (kith_sparse){.rows = count, .cols = edges->cols};
    KITH_TRY(KITH_ALLOC(arena, &out->begin, count + 1));
    KITH_TRY(KITH_ALLOC(arena, &out->end, count));
    for (int64_t i = 0; i < count; i++)
        out->begin[i + 1] = out->begin[i] + 1 + (uint64_t)kith_csr_degree(edges, first + nodes[i]);
    KITH_TRY(KITH_ALLOC(arena, &out->index, (int64_t)out->begin[count]));
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) {
        uint64_t end = out->begin[i];
        const uint32_t node = out->index[end++] = first + nodes[i];
        for (uint64_t e = edges->offset[node]; e < edges->offset[node + 1]; e++)
            if (!edges->value || edges->value[e] > 0) out->index[end++] = edges->index[e];
        out->end[i] = end;
    }
    return KITH_OK;
}

static kith_status fill_sketches(kith_sketch_inputs *inputs, const kith_spreader *spreader,
                                 kith_matrix codes)
{
    KITH_SCRATCH(scratch);
    kith_device *device = inputs->setting->device;
    const kith_view *view = spreader->view;
    const kith_sketch_shape shape = kith_sketch_of(inputs->setting->recipe);
    const int64_t width = kith_sketch_width(shape), chunk = kith_min(view->count, CHUNK_ROWS);
    kith_sketch job = {.codes = codes, .bits = shape.bits, .scale = KITH_SKETCH_BLOCK};
    kith_matrix rows;
    KITH_TRY(kith_sparse_new(&scratch, chunk, width, width, &job.out));
    KITH_TRY(kith_matrix_new(&scratch, device, chunk, width, inputs->dense.dtype, &rows));
    for (int64_t first = 0; first < view->count; first += chunk) {
        KITH_SCRATCH(of_chunk);
        job.out.rows = kith_min(chunk, view->count - first);
        rows.rows = job.out.rows;
        KITH_TRY(
            neighbourhoods(&of_chunk, spreader, view->nodes + first, job.out.rows, &job.members));
        KITH_TRY(KITH_RUN(device, clear, &job.out));
        KITH_TRY(KITH_RUN(device, sketch, &job));
        KITH_TRY(KITH_RUN(device, densify, rows, &job.out, NULL));
        KITH_TRY(kith_collage_put(&inputs->collage, rows, inputs->sketch_column,
                                  view->first + first, NULL));
    }
    return KITH_OK;
}

kith_status kith_fill_cleora_blocks(kith_sketch_inputs *inputs, const kith_spreader *spreader)
{
    KITH_SCRATCH(scratch);
    const kith_setting *setting = inputs->setting;
    const kith_view *view = spreader->view;
    const kith_positions positions = positions_of(setting);
    kith_matrix white, codes;
    KITH_TRY(kith_positions_of(&scratch, &positions, view, &spreader->merged, &white));
    if (kith_own_rank() > 0) return KITH_OK;
    KITH_TRY(kith_emde_encode(&scratch, setting->device, setting->archive, "cleora",
                              kith_sketch_of(setting->recipe), sketched_part(white), NULL,
                              white.rows, &codes));
    KITH_TRY(fill_sketches(inputs, spreader, codes));
    if (inputs->cleora_column < 0) return KITH_OK;

    const kith_matrix targets = kith_rows(white, spreader->merged.first[view->target], 0);
    kith_matrix own;
    KITH_TRY(kith_matrix_new(&scratch, setting->device, kith_min(view->count, CHUNK_ROWS),
                             white.cols, inputs->dense.dtype, &own));
    for (int64_t first = 0; first < view->count; first += CHUNK_ROWS) {
        own.rows = kith_min(CHUNK_ROWS, view->count - first);
        KITH_TRY(kith_matrix_gather(own, targets, view->nodes + first));
        KITH_TRY(kith_collage_put(&inputs->collage, own, inputs->cleora_column, view->first + first,
                                  NULL));
    }
    return KITH_OK;
}
