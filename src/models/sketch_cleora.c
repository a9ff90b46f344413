/* The default sketch model's stand-in for features: where a node sits in the graph. */
#include "features/cleora.h"
#include "features/emde.h"
#include "models/sketch.h"

enum { ITERATIONS = 8, FITTED_NODES = 32768, SKETCHED_COMPONENTS = 32, CHUNK_ROWS = 4096 };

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

static kith_status embed(kith_arena *arena, const kith_setting *setting, const kith_view *view,
                         const kith_merged *merged, kith_matrix *vectors)
{
    return kith_cleora_of_view(arena, setting->device, view, merged,
                               kith_option_integer(setting->recipe, "cleora-width"), ITERATIONS,
                               kith_recipe_key(setting->recipe, "cleora"), vectors);
}

/* Whitens the vectors a chunk at a time. */
static kith_status whiten(kith_arena *arena, const kith_setting *setting, kith_matrix vectors,
                          kith_matrix *white)
{
    KITH_SCRATCH(scratch);
    kith_device *device = setting->device;
    const int64_t width = components_kept(setting);
    kith_components whitening;
    kith_mixed chunk = {0};
    kith_matrix result;
    KITH_TRY(kith_components_load(&scratch, device, setting->archive, "cleora", vectors.cols,
                                  &whitening));
    if (whitening.offset.cols != width)
        return kith_archive_damaged(setting->archive, "its whitening has the wrong width");
    KITH_TRY(kith_matrix_new(&scratch, device, CHUNK_ROWS, vectors.cols, KITH_F32, &chunk.dense));
    KITH_TRY(kith_matrix_new(&scratch, device, CHUNK_ROWS, width, KITH_F32, &result));
    KITH_TRY(kith_matrix_new(arena, device, vectors.rows, width, device->precision, white));
    for (int64_t first = 0; first < vectors.rows; first += CHUNK_ROWS) {
        const int64_t size = kith_min(CHUNK_ROWS, vectors.rows - first);
        KITH_TRY(
            kith_matrix_assign(kith_rows(chunk.dense, 0, size), kith_rows(vectors, first, size)));
        KITH_TRY(kith_components_apply(&whitening, &chunk, result));
        KITH_TRY(kith_matrix_assign(kith_rows(*white, first, size), result));
    }
    return KITH_OK;
}

static kith_matrix sketched_part(kith_matrix white)
{
    return kith_columns(white, 0, kith_min(white.cols, SKETCHED_COMPONENTS));
}

kith_status kith_fit_cleora_blocks(const kith_setting *setting, const kith_view *view)
{
    KITH_SCRATCH(scratch);
    kith_device *device = setting->device;
    const uint64_t key = kith_recipe_key(setting->recipe, "planes");
    kith_merged merged;
    kith_matrix vectors, white;
    kith_mixed sample = {0};
    uint32_t *nodes;
    int64_t count;
    KITH_TRY(kith_merge(&scratch, view, NULL, &merged));
    KITH_TRY(embed(&scratch, setting, view, &merged, &vectors));
    KITH_TRY(kith_sample_nodes(&scratch, view, view->target, FITTED_NODES, &nodes, &count));
    KITH_TRY(kith_matrix_new(&scratch, device, count, vectors.cols, KITH_F32, &sample.dense));
    KITH_TRY(
        kith_matrix_gather(sample.dense, kith_rows(vectors, merged.first[view->target], 0), nodes));
    KITH_TRY(kith_components_fit(device, &sample,
                                 (kith_components_request){components_kept(setting), true, key},
                                 setting->archive, "cleora"));
    KITH_TRY(whiten(&scratch, setting, sample.dense, &white));
    return kith_emde_fit(device, sketched_part(white), NULL, count,
                         kith_recipe_sketch(setting->recipe), key, setting->archive, "cleora");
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

static kith_status fill_sketches(const kith_sketch_inputs *inputs, const kith_spreader *spreader,
                                 kith_matrix codes)
{
    KITH_SCRATCH(scratch);
    kith_device *device = inputs->setting->device;
    const kith_view *view = spreader->view;
    const kith_sketch_shape shape = kith_recipe_sketch(inputs->setting->recipe);
    const int64_t width = kith_sketch_width(shape), chunk = kith_min(view->count, CHUNK_ROWS);
    kith_sketch job = {.codes = codes, .bits = shape.bits, .scale = KITH_SKETCH_BLOCK};
    KITH_TRY(kith_sparse_new(&scratch, chunk, width, width, &job.out));
    for (int64_t first = 0; first < view->count; first += chunk) {
        KITH_SCRATCH(of_chunk);
        job.out.rows = kith_min(chunk, view->count - first);
        const kith_matrix rows = kith_rows(inputs->dense, view->first + first, job.out.rows);
        KITH_TRY(
            neighbourhoods(&of_chunk, spreader, view->nodes + first, job.out.rows, &job.members));
        KITH_TRY(KITH_RUN(device, clear, &job.out));
        KITH_TRY(KITH_RUN(device, sketch, &job));
        KITH_TRY(KITH_RUN(device, densify, kith_columns(rows, inputs->sketch_column, width),
                          &job.out, NULL));
    }
    return KITH_OK;
}

kith_status kith_fill_cleora_blocks(kith_sketch_inputs *inputs, const kith_spreader *spreader)
{
    KITH_SCRATCH(scratch);
    const kith_setting *setting = inputs->setting;
    const kith_view *view = spreader->view;
    kith_matrix vectors, white, codes;
    KITH_TRY(embed(&scratch, setting, view, &spreader->merged, &vectors));
    KITH_TRY(whiten(&scratch, setting, vectors, &white));
    KITH_TRY(kith_emde_encode(&scratch, setting->device, setting->archive, "cleora",
                              kith_recipe_sketch(setting->recipe), sketched_part(white), NULL,
                              white.rows, &codes));
    KITH_TRY(fill_sketches(inputs, spreader, codes));
    if (inputs->cleora_column < 0) return KITH_OK;

    const kith_matrix rows = kith_rows(inputs->dense, view->first, view->count);
    return KITH_RUN(setting->device, unit_rows,
                    &(kith_unit_rows){kith_columns(rows, inputs->cleora_column, white.cols),
                                      kith_rows(white, spreader->merged.first[view->target], 0),
                                      .from_rows = view->nodes, .count = view->count,
                                      .length = KITH_STRONG_BLOCK});
}
