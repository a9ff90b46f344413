/* Fills the default sketch model's blocks, view by view. Ranks share out each signal's columns. */
#include "base/cache.h"
#include "base/hash.h"
#include "base/job.h"
#include "models/sketch.h"

#include <math.h>

static bool has_content(const kith_sketch_inputs *self, int type)
{
    return self->features[type].paths.count || (type == self->target && self->content_column >= 0);
}

static kith_status open_content(kith_arena *arena, const kith_sketch_inputs *self,
                                const kith_pages *all, int type, kith_content *out)
{
    KITH_SCRATCH(scratch);
    const kith_setting *setting = self->setting;
    char group[32];
    snprintf(group, sizeof group, "type%d.", type);
    kith_content_request request = {&self->encoders[type], self->dense.dtype,
                                    .key = kith_archive_key(setting->archive, group)};
    if (kith_sketch_stays_near(setting->recipe))
        KITH_TRY(kith_survey_near_rows(&scratch, setting->survey, all->nodes, all->count,
                                       self->hops, type, (uint32_t **)&request.rows,
                                       &request.count));
    return kith_content_open(arena, setting->device, request, out);
}

static kith_status open_contents(kith_sketch_inputs *self, kith_pages *pages)
{
    self->contents = pages->kept;
    if (self->contents) return KITH_OK;
    KITH_TRY(KITH_ALLOC(pages->arena, &self->contents, self->type_count));
    for (int t = 0; t < self->type_count; t++)
        if (has_content(self, t))
            KITH_TRY(open_content(pages->arena, self, pages, t, &self->contents[t]));
    pages->kept = self->contents;
    return KITH_OK;
}

static kith_status put_own_content(kith_sketch_inputs *self)
{
    KITH_SCRATCH(scratch);
    enum { CHUNK_ROWS = 4096 };
    const kith_content *content = &self->contents[self->target];
    const kith_portion own = content->columns;
    kith_matrix chunk;
    KITH_TRY(kith_matrix_new(&scratch, self->dense.device, kith_min(CHUNK_ROWS, self->dense.rows),
                             own.count, self->dense.dtype, &chunk));
    for (int64_t first = 0; own.count && first < self->dense.rows; first += CHUNK_ROWS) {
        chunk.rows = kith_min(CHUNK_ROWS, self->dense.rows - first);
        KITH_TRY(kith_content_gather(content, own.first, self->nodes + first, chunk));
        KITH_TRY(
            kith_collage_put(&self->collage, chunk, self->content_column + own.first, first, NULL));
    }
    return KITH_OK;
}

/* ---- One view ---- */

typedef struct {
    kith_sketch_inputs *inputs;
    const kith_view *view;
    int type;
} feature_signal;

static kith_status gather_features(void *user, int64_t column, kith_matrix slice)
{
    const feature_signal *of = user;
    return kith_content_gather(&of->inputs->contents[of->type], column,
                               of->view->types[of->type].rows, slice);
}

static kith_status put_features(void *user, int path, int64_t column, kith_matrix arrived)
{
    const feature_signal *of = user;
    const kith_block_run *blocks = &of->inputs->features[of->type];
    return kith_collage_put(&of->inputs->collage, arrived,
                            blocks->column + path * blocks->width + column, of->view->first, NULL);
}

static kith_status fill_features(kith_sketch_inputs *self, const kith_spreader *spreader, int type)
{
    KITH_SCRATCH(scratch);
    const kith_view *view = spreader->view;
    const kith_signal signal = {&self->features[type].paths,
                                self->contents[type].columns,
                                self->dense.dtype,
                                gather_features,
                                put_features,
                                &(feature_signal){self, view, type}};
    kith_spread_space space;
    KITH_TRY(kith_spread_space_new(&scratch, self->dense.device, spreader, &signal, &space));
    return kith_spread(spreader, &signal, &space, view->nodes, view->count);
}

static kith_status fill_degrees(kith_sketch_inputs *self, const kith_view *view)
{
    KITH_SCRATCH(scratch);
    const int64_t width = self->scalar_count - self->labels.paths.count;
    float *degrees, *column;
    KITH_TRY(KITH_ALLOC(&scratch, &degrees, view->count * width));
    column = degrees;
    for (kith_way way = 0; way < 2 * view->relation_count; way++) {
        const kith_route route = kith_route_of(view, way);
        if (!route.exists || route.from != view->target) continue;
        for (int64_t i = 0; i < view->count; i++)
            column[i * width] =
                KITH_SCALAR_SCALE *
                (logf(1 + (float)kith_csr_degree(route.edges, view->nodes[i])) - 1.5F);
        column++;
    }
    return kith_collage_put(&self->collage, kith_host_matrix(degrees, KITH_F32, view->count, width),
                            self->scalar_column + self->labels.paths.count, view->first, NULL);
}

/* For the examples from `first` on that share a view, and lie before *end, which it moves there. */
static kith_status fill_view(kith_sketch_inputs *self, int64_t first, int64_t *end)
{
    KITH_SCRATCH(scratch);
    const kith_survey *survey = self->setting->survey;
    const bool near = kith_sketch_stays_near(self->setting->recipe);
    kith_view view;
    kith_spreader spreader;
    KITH_TRY(kith_progress("propagating", first, self->dense.rows));
    *end = first + kith_survey_view_size(survey, self->nodes + first, *end - first);
    KITH_TRY(near ? kith_view_near(&scratch, survey, self->nodes, first, *end, self->hops, &view)
                  : kith_view_open(&scratch, survey, self->nodes, first, *end, &view));
    KITH_TRY(kith_spreader_new(&scratch, &view, !near, &spreader));
    KITH_TRY(kith_fill_label_blocks(self, &spreader));
    for (int t = 0; t < view.type_count; t++)
        if (self->features[t].paths.count) KITH_TRY(fill_features(self, &spreader, t));
    if (kith_own_rank() == 0) KITH_TRY(fill_degrees(self, &view));
    return self->sketch_column >= 0 ? kith_fill_cleora_blocks(self, &spreader) : KITH_OK;
}

/* A near view that does not fit is tried again for half as many nodes. Later ones grow back. */
static kith_status fill_views(kith_sketch_inputs *self)
{
    const int64_t count = self->dense.rows;
    for (int64_t first = 0, most = count; first < count;) {
        int64_t end = kith_min(first + most, count);
        const kith_status status = fill_view(self, first, &end);
        most =
            status == KITH_OK ? kith_min(most + kith_ceil_div(most, 4), count) : (end - first) / 2;
        if (status == KITH_ENOMEM && most && kith_sketch_stays_near(self->setting->recipe))
            continue;
        KITH_TRY(status);
        first = end;
    }
    return KITH_OK;
}

/* ---- All examples ---- */

static kith_status bring_to_length(kith_matrix rows, int64_t column, int64_t width)
{
    const kith_matrix block = kith_columns(rows, column, width);
    return KITH_RUN(
        rows.device, unit_rows,
        &(kith_unit_rows){block, block, .count = rows.rows, .length = KITH_STRONG_BLOCK});
}

static kith_status finish_rows(void *inputs, int64_t first, kith_matrix rows)
{
    KITH_SCRATCH(scratch);
    const kith_sketch_inputs *self = inputs;
    kith_matrix numbers;
    KITH_TRY(kith_finish_label_blocks(self, rows));
    for (const kith_block_run *run = self->features; run < self->features + self->type_count; run++)
        for (int path = 0; path < run->paths.count; path++)
            KITH_TRY(bring_to_length(rows, run->column + path * run->width, run->width));
    if (self->content_column >= 0)
        KITH_TRY(bring_to_length(rows, self->content_column, self->features[self->target].width));
    if (self->cleora_column >= 0)
        KITH_TRY(
            bring_to_length(rows, self->cleora_column, kith_cleora_block_width(self->setting)));
    if (self->raw_column < 0) return KITH_OK;
    KITH_TRY(kith_encode_dense(&scratch, rows.device, &self->encoders[self->target],
                               self->nodes + first, rows.rows, KITH_STRONG_BLOCK, &numbers));
    return kith_matrix_assign(kith_columns(rows, self->raw_column, numbers.cols), numbers);
}

static kith_status compute(kith_sketch_inputs *self, kith_needs needs)
{
    KITH_SCRATCH(scratch);
    kith_pages own = {&scratch, self->nodes, .count = self->dense.rows};
    KITH_TRY(open_contents(self, self->setting->pages ? self->setting->pages : &own));
    KITH_TRY(
        kith_collage_new(self->arena, self->dense, kith_sketch_input_room(needs), &self->collage));
    if (self->content_column >= 0) KITH_TRY(put_own_content(self));
    if (kith_survey_cold_bytes(self->setting->survey) <= kith_sketch_input_room(needs))
        KITH_TRY(kith_survey_hold(&scratch, self->setting->survey));
    KITH_TRY(fill_views(self));
    kith_arena_clear(&scratch);
    KITH_TRY(kith_collage_finish(&self->collage, finish_rows, self));
    self->dense = self->collage.matrix;
    return kith_progress("propagating", self->dense.rows, self->dense.rows);
}

/* The options that are left out shape only the network, so other networks share the inputs. */
static kith_entry entry_of(const kith_sketch_inputs *self)
{
    static const char *const options[] = {"seed",         "folds",        "half-life",  "hops",
                                          "cleora-width", "sketch-depth", "sketch-bits"};
    const kith_setting *setting = self->setting;
    const uint64_t parts[] = {kith_survey_key(setting->survey),
                              kith_archive_key(setting->archive, "type"),
                              kith_archive_key(setting->archive, "cleora"),
                              (uint64_t)self->dense.cols,
                              self->dense.dtype,
                              setting->device->precision};
    uint64_t key = kith_hash(0, parts, sizeof parts);
    for (int i = 0; i < KITH_COUNT(options); i++)
        key = kith_hash(key, &(double){kith_option_number(setting->recipe, options[i])},
                        sizeof(double));
    key = kith_hash(key, self->nodes, (size_t)self->dense.rows * sizeof *self->nodes);
    return (kith_entry){"inputs", .key = parts[0] ? key : 0};
}

static kith_status find_or_compute(kith_sketch_inputs *self, kith_needs needs)
{
    const kith_entry entry = entry_of(self);
    const double started = kith_now();
    kith_matrix stored;
    int64_t bytes = 0;
    KITH_TRY(kith_matrix_new(self->arena, self->dense.device, 0, self->dense.cols,
                             self->dense.dtype, &stored));
    stored.rows = self->dense.rows;
    KITH_TRY(kith_cache_find(self->arena, entry, (const void **)&stored.data, &bytes));
    int64_t found = stored.data && bytes == kith_matrix_bytes(stored);
    KITH_TRY(kith_ranks_least(&found));
    if (found) {
        kith_note("took the propagated inputs from an earlier run");
        self->dense = stored;
        return bytes <= kith_sketch_input_room(needs) ? kith_warm(self->arena, stored.data)
                                                      : KITH_OK;
    }
    kith_release(self->arena, stored.data);
    KITH_TRY(compute(self, needs));
    const kith_part all = {self->dense.data, kith_matrix_bytes(self->dense)};
    if (kith_own_rank() > 0 || !kith_cache_wants(kith_now() - started, all.bytes)) return KITH_OK;
    return kith_cache_keep(entry, &all, 1);
}

kith_status kith_sketch_fill(kith_sketch_inputs *self, int64_t count)
{
    KITH_SCRATCH(scratch);
    const kith_setting *setting = self->setting;
    kith_view view;
    kith_needs needs;
    KITH_TRY(kith_sketch_foresee(setting, count, &needs));
    KITH_TRY(kith_view_of_schema(&scratch, setting->survey, &view));
    KITH_TRY(kith_sketch_lay_out(self, &view));
    self->dense = (kith_matrix){setting->device, NULL, kith_sketch_storage(setting), count,
                                .cols = self->dense.cols};
    KITH_TRY(find_or_compute(self, needs));

    const kith_encoder *own = &self->encoders[self->target];
    if (!own->sparse_width || own->sparse_width > kith_option_integer(setting->recipe, "raw-width"))
        return KITH_OK;
    KITH_TRY(
        kith_encode_sparse(self->arena, own, self->nodes, count, KITH_STRONG_BLOCK, &self->raw));
    return kith_inputs_name_block(&self->inputs, own->sparse_width, "own tokens");
}
