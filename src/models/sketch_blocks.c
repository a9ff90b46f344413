/* Lays out the default sketch model's blocks for a schema, and fills them view by view. */
#include "base/job.h"
#include "features/emde.h"
#include "models/sketch.h"

/* Adds a block, and gives its first column. */
static kith_status add_block(kith_sketch_inputs *self, int64_t width, const char *name,
                             int64_t *column)
{
    const int64_t first = self->dense.cols;
    if (column) *column = width ? first : -1;
    if (width == 0) return KITH_OK;
    self->dense.cols += width;
    KITH_TRY(
        KITH_RESERVE(self->arena, &self->block_ends, &self->block_capacity, self->block_count + 1));
    self->block_ends[self->block_count++] = (uint32_t)self->dense.cols;
    return kith_inputs_name_block(&self->inputs, width, name);
}

static kith_status add_signal(kith_sketch_inputs *self, const kith_view *view, int source,
                              const char *what, int64_t width, kith_signal *signal)
{
    KITH_SCRATCH(scratch);
    signal->width = width;
    signal->column = self->dense.cols;
    KITH_TRY(kith_paths_to(self->arena, view, source, &signal->paths));
    for (int i = 0; i < signal->paths.count; i++) {
        char *path, *name;
        KITH_TRY(kith_path_name(&scratch, view, signal->paths.paths[i], &path));
        KITH_TRY(kith_format(&scratch, &name, "%s %s by %s", view->types[source].stored->name, what,
                             path));
        KITH_TRY(add_block(self, width, name, NULL));
    }
    return KITH_OK;
}

static kith_status add_features(kith_sketch_inputs *self, const kith_view *view, int type,
                                kith_encoder *encoder)
{
    const kith_setting *setting = self->setting;
    kith_signal *signal = &self->features[type];
    KITH_TRY(kith_encoder_load(self->arena, setting->device, setting->archive,
                               view->types[type].stored, type, encoder));
    KITH_TRY(kith_encode_content(self->arena, setting->device, encoder, &signal->content));
    return add_signal(self, view, type, "features", signal->content.cols, signal);
}

/* own is left empty where the labelled type has no features. */
static kith_status lay_out(kith_sketch_inputs *self, const kith_view *view, kith_encoder *own)
{
    const kith_options *recipe = self->setting->recipe;
    self->classes = view->classes;
    KITH_TRY(add_signal(self, view, view->target, "labels", kith_label_block_width(view->classes),
                        &self->labels));
    KITH_TRY(KITH_ALLOC(self->arena, &self->features, view->type_count));
    for (int t = 0; t < view->type_count; t++) {
        kith_encoder other;
        if (view->types[t].stored->column_count)
            KITH_TRY(add_features(self, view, t, t == view->target ? own : &other));
    }

    const bool raw_dense = own->dense_width <= kith_option_integer(recipe, "raw-width");
    const bool cleora = kith_option_integer(recipe, "cleora-width");
    self->scalar_count = self->labels.paths.count;
    for (kith_way way = 0; way < 2 * view->relation_count; way++)
        self->scalar_count +=
            kith_route_of(view, way).exists && kith_route_of(view, way).from == view->target;
    KITH_TRY(
        add_block(self, self->features[view->target].width, "own content", &self->content_column));
    KITH_TRY(add_block(self, raw_dense ? own->dense_width : 0, "own numbers", &self->raw_column));
    KITH_TRY(add_block(self, kith_cleora_block_width(self->setting), "Cleora vector",
                       &self->cleora_column));
    KITH_TRY(add_block(self, cleora ? kith_sketch_width(kith_sketch_of(recipe)) : 0,
                       "sketch of neighbours' Cleora vectors", &self->sketch_column));
    KITH_TRY(add_block(self, self->scalar_count, "label masses and degrees", &self->scalar_column));
    if (self->dense.cols) return KITH_OK;
    return kith_fail(KITH_EDATA,
                     "there is nothing to learn from: the graph has no features and no relations");
}

static kith_status fill_own(kith_sketch_inputs *self, const kith_encoder *own, kith_matrix content,
                            const uint32_t *nodes, int64_t count)
{
    kith_device *device = self->setting->device;
    KITH_TRY(KITH_RUN(
        device, unit_rows,
        &(kith_unit_rows){kith_columns(self->dense, self->content_column, content.cols), content,
                          .from_rows = nodes, .count = count, .length = KITH_STRONG_BLOCK}));
    const int64_t chunk = kith_encoder_chunk(own);
    for (int64_t first = 0; first < count && self->raw_column >= 0; first += chunk) {
        KITH_SCRATCH(scratch);
        kith_matrix numbers;
        KITH_TRY(kith_encode_dense(&scratch, device, own, nodes + first,
                                   kith_min(chunk, count - first), KITH_STRONG_BLOCK, &numbers));
        KITH_TRY(kith_matrix_assign(kith_columns(kith_rows(self->dense, first, numbers.rows),
                                                 self->raw_column, numbers.cols),
                                    numbers));
    }
    if (!own->sparse_width ||
        own->sparse_width > kith_option_integer(self->setting->recipe, "raw-width"))
        return KITH_OK;
    KITH_TRY(kith_encode_sparse(self->arena, own, nodes, count, KITH_STRONG_BLOCK, &self->raw));
    return kith_inputs_name_block(&self->inputs, own->sparse_width, "own tokens");
}

/* user is the first of the signal's blocks, for the view's examples. */
static kith_status store_features(void *user, int path, kith_matrix arrived)
{
    const kith_matrix block = kith_columns(*(kith_matrix *)user, path * arrived.cols, arrived.cols);
    return KITH_RUN(
        block.device, unit_rows,
        &(kith_unit_rows){block, arrived, .count = arrived.rows, .length = KITH_STRONG_BLOCK});
}

static kith_status fill_features(const kith_sketch_inputs *self, const kith_spreader *spreader,
                                 int type)
{
    KITH_SCRATCH(scratch);
    const kith_view *view = spreader->view;
    const kith_signal *signal = &self->features[type];
    kith_matrix blocks = kith_columns(kith_rows(self->dense, view->first, view->count),
                                      signal->column, signal->width);
    kith_spread_space space;
    KITH_TRY(kith_spread_space_new(&scratch, self->setting->device, spreader, type, signal->width,
                                   &space));
    KITH_TRY(kith_matrix_gather(space.signal, signal->content, view->types[type].rows));
    return kith_spread(spreader, &signal->paths, &space, view->nodes, view->count, store_features,
                       &blocks);
}

static void fill_degrees(const kith_sketch_inputs *self, const kith_view *view)
{
    float *column = self->scalars + view->first * self->scalar_count + self->labels.paths.count;
    for (kith_way way = 0; way < 2 * view->relation_count; way++) {
        const kith_route route = kith_route_of(view, way);
        if (!route.exists || route.from != view->target) continue;
        for (int64_t i = 0; i < view->count; i++)
            column[i * self->scalar_count] =
                KITH_SCALAR_SCALE *
                (logf(1 + (float)kith_csr_degree(route.edges, view->nodes[i])) - 1.5F);
        column++;
    }
}

static kith_status fill_view(kith_sketch_inputs *self, const kith_view *view)
{
    KITH_SCRATCH(scratch);
    kith_spreader spreader;
    KITH_TRY(kith_progress("propagating", view->first, self->dense.rows));
    KITH_TRY(kith_spreader_new(&scratch, view, &spreader));
    KITH_TRY(kith_fill_label_blocks(self, &spreader));
    for (int t = 0; t < view->type_count; t++)
        if (self->features[t].paths.count) KITH_TRY(fill_features(self, &spreader, t));
    fill_degrees(self, view);
    return self->sketch_column >= 0 ? kith_fill_cleora_blocks(self, &spreader) : KITH_OK;
}

static kith_status start(kith_sketch_inputs *self, const kith_view *view, const uint32_t *nodes,
                         int64_t count)
{
    kith_device *device = self->setting->device;
    kith_encoder own = {0};
    KITH_TRY(lay_out(self, view, &own));
    KITH_TRY(kith_matrix_new(self->arena, device, count, self->dense.cols, device->precision,
                             &self->dense));
    KITH_TRY(KITH_ALLOC(self->arena, &self->scalars, count * self->scalar_count));
    return own.type ? fill_own(self, &own, self->features[view->target].content, nodes, count)
                    : KITH_OK;
}

kith_status kith_sketch_fill(kith_sketch_inputs *inputs, const uint32_t *nodes, int64_t count)
{
    kith_view view = {0};
    for (int64_t first = 0; first < count; first += view.count) {
        KITH_SCRATCH(scratch);
        KITH_TRY(kith_view_open(&scratch, inputs->setting->survey, nodes, first, count, &view));
        if (first == 0) KITH_TRY(start(inputs, &view, nodes, count));
        KITH_TRY(fill_view(inputs, &view));
    }
    for (int t = 0; t < view.type_count; t++)
        kith_release(inputs->arena, inputs->features[t].content.data);
    KITH_TRY(kith_progress("propagating", count, count));
    if (inputs->scalar_column < 0) return KITH_OK;
    return kith_matrix_assign(
        kith_columns(inputs->dense, inputs->scalar_column, inputs->scalar_count),
        kith_host_matrix(inputs->scalars, KITH_F32, count, inputs->scalar_count));
}
