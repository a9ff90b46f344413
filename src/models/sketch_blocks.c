/* Lays out the default sketch model's blocks for a schema. */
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
                              const char *what, int64_t width, kith_block_run *signal)
{
    KITH_SCRATCH(scratch);
    signal->width = width;
    signal->column = self->dense.cols;
    KITH_TRY(kith_paths_to(self->arena, view, source, self->hops, &signal->paths));
    for (int i = 0; i < signal->paths.count; i++) {
        char *path, *name;
        KITH_TRY(kith_path_name(&scratch, view, signal->paths.paths[i], &path));
        KITH_TRY(kith_format(&scratch, &name, "%s %s by %s", view->types[source].stored->name, what,
                             path));
        KITH_TRY(add_block(self, width, name, NULL));
    }
    return KITH_OK;
}

static kith_status add_features(kith_sketch_inputs *self, const kith_view *view, int type)
{
    const kith_setting *setting = self->setting;
    kith_encoder *encoder = &self->encoders[type];
    KITH_TRY(kith_encoder_load(self->arena, setting->device, setting->archive,
                               view->types[type].stored, type, encoder));
    return add_signal(self, view, type, "features", encoder->content.offset.cols,
                      &self->features[type]);
}

kith_status kith_sketch_lay_out(kith_sketch_inputs *self, const kith_view *view)
{
    const kith_options *recipe = self->setting->recipe;
    self->classes = view->classes;
    self->hops = kith_sketch_hops(recipe);
    self->type_count = view->type_count;
    self->target = view->target;
    KITH_TRY(add_signal(self, view, view->target, "labels", kith_label_block_width(view->classes),
                        &self->labels));
    KITH_TRY(KITH_ALLOC(self->arena, &self->features, view->type_count));
    KITH_TRY(KITH_ALLOC(self->arena, &self->encoders, view->type_count));
    for (int t = 0; t < view->type_count; t++)
        if (view->types[t].stored->column_count) KITH_TRY(add_features(self, view, t));

    const kith_encoder *own = &self->encoders[view->target];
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
