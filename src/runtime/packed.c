#include "runtime/packed.h"

#include "models/smooth.h"

#include <string.h>

/* A slab is whole tiles of the sparse product under every instruction set, and a band of it fits
 * L1. A layer with more inputs than the bands cover is a vocabulary, whose rows share few weights;
 * it is one band. */
enum { SLAB_COLS = 96, BAND_ROWS = 64, MOST_BANDS = 64 };

bool kith_can_pack(const kith_model *model)
{
    const kith_options *recipe = &model->recipe;
    const json_t *types = json_object_get(json_object_get(model->archive.about, "schema"), "nodes");
    return kith_option_is(recipe, "model", "mlp") && json_array_size(types) == 1 &&
           kith_recipe_members(recipe) && !model->lens && !model->folder &&
           !kith_model_smooths(model) && kith_option_is(recipe, "residual", "none") &&
           (kith_option_is(recipe, "tokens", "sparse") ||
            kith_option_is(recipe, "tokens", "dense"));
}

typedef struct {
    const kith_model *model;
    char *group;
    kith_norm norm;
} layer_source;

static kith_status read_vector(const layer_source *from, const char *name, int64_t width,
                               const float **out)
{
    kith_matrix row;
    KITH_TRY(kith_archive_get(&from->model->archive, from->group, name, KITH_F32, 1, width, &row));
    *out = row.data;
    return KITH_OK;
}

/* Sets the bias, and what each column of the weights is multiplied by. */
static kith_status fold_norm(const layer_source *from, kith_packed_layer *layer, float *scales)
{
    enum { BIAS, GAIN, SHIFT, MEAN, VARIANCE };
    static const char *const names[] = {"bias", "gain", "shift", "mean", "variance"};
    static const int needed[] = {
        [KITH_NORM_NONE] = 1, [KITH_NORM_LAYER] = 3, [KITH_NORM_BATCH] = 5};
    const bool folds = from->norm == KITH_NORM_BATCH;
    const float *v[KITH_COUNT(names)] = {0};
    for (int i = 0; i < needed[from->norm]; i++)
        KITH_TRY(read_vector(from, names[i], layer->width, &v[i]));
    for (int64_t j = 0; v[BIAS] && j < layer->width; j++) {
        scales[j] = 1;
        layer->bias[j] = v[BIAS][j];
        if (!v[VARIANCE]) continue;
        scales[j] = v[GAIN][j] / sqrtf(v[VARIANCE][j] + KITH_NORM_EPSILON);
        layer->bias[j] = (v[BIAS][j] - v[MEAN][j]) * scales[j] + v[SHIFT][j];
    }
    layer->gain = folds ? NULL : v[GAIN];
    layer->shift = v[SHIFT];
    return KITH_OK;
}

static kith_status pack_layer(kith_arena *arena, kith_device *device, const layer_source *from,
                              kith_packed_layer *layer)
{
    KITH_SCRATCH(scratch);
    const int64_t width = layer->width;
    float *scales, *weights;
    kith_matrix part;
    KITH_TRY(KITH_ALLOC(arena, &layer->bias, width));
    KITH_TRY(KITH_ALLOC(&scratch, &scales, width));
    KITH_TRY(KITH_ALLOC(&scratch, &weights, layer->inputs * width));
    KITH_TRY(fold_norm(from, layer, scales));
    for (int64_t first = 0; first < layer->inputs; first += part.rows) {
        char *name;
        KITH_TRY(kith_format(&scratch, &name, "weight.%lld", (long long)first));
        KITH_TRY(
            kith_archive_get(&from->model->archive, from->group, name, KITH_F32, -1, width, &part));
        if (part.rows < 1 || part.rows > layer->inputs - first)
            return kith_archive_damaged(&from->model->archive, "its layers do not fit each other");
        for (int64_t i = 0; i < part.rows * width; i++)
            weights[first * width + i] = ((const float *)part.data)[i] * scales[i % width];
    }
    const kith_matrix all = kith_host_matrix(weights, KITH_F32, layer->inputs, width);
    KITH_TRY(KITH_ALLOC(arena, &layer->slabs, kith_ceil_div(width, SLAB_COLS)));
    for (int64_t col = 0; col < width; col += SLAB_COLS)
        KITH_TRY(kith_matrix_clone(arena, device,
                                   kith_columns(all, col, kith_min(SLAB_COLS, width - col)),
                                   device->precision, &layer->slabs[col / SLAB_COLS]));
    return KITH_OK;
}

kith_status kith_pack(kith_arena *arena, kith_device *device, const kith_model *model,
                      int64_t inputs, kith_packed *out)
{
    const kith_options *recipe = &model->recipe;
    const int64_t width = kith_option_integer(recipe, "width"), classes = model->decision.classes;
    const int depth =
        (int)(kith_option_integer(recipe, "layers") + kith_option_integer(recipe, "head-layers"));
    *out = (kith_packed){device,
                         kith_recipe_members(recipe),
                         depth,
                         .activation = kith_recipe_activation(recipe),
                         model->decision.multi,
                         kith_max(width, classes)};
    if (depth < 1) return kith_archive_damaged(&model->archive, "it has no layers");
    KITH_TRY(KITH_ALLOC(arena, &out->layers, (int64_t)out->members * depth));
    KITH_TRY(KITH_ALLOC(arena, &out->sharpness, out->members));
    for (int i = 0; i < out->members * depth; i++) {
        const bool last = i % depth == depth - 1;
        layer_source from = {model, .norm = last ? KITH_NORM_NONE : kith_recipe_norm(recipe)};
        out->sharpness[i / depth] = kith_model_sharpness(model, i / depth);
        out->layers[i] =
            (kith_packed_layer){i % depth ? width : inputs, .width = last ? classes : width};
        KITH_TRY(kith_format(arena, &from.group, "member%d.layer%d", i / depth, i % depth + 1));
        KITH_TRY(pack_layer(arena, device, &from, &out->layers[i]));
    }
    return KITH_OK;
}

kith_status kith_packed_room_new(kith_arena *arena, const kith_packed *packed,
                                 kith_packed_room *out)
{
    KITH_TRY(kith_matrix_new(arena, packed->device, KITH_BLOCK_ROWS,
                             kith_round_up(packed->widest, KITH_COLUMN_UNIT), KITH_F32,
                             &out->sums));
    return kith_sparse_new(arena, KITH_BLOCK_ROWS, packed->widest, packed->widest, &out->hidden);
}

static void normalise(const kith_packed_layer *layer, float *row)
{
    float mean = 0;
    for (int64_t j = 0; j < layer->width; j++) mean += row[j] / (float)layer->width;
    for (int64_t j = 0; j < layer->width; j++) row[j] -= mean;
    const float inverse =
        1 / sqrtf(kith_dot(row, row, layer->width) / (float)layer->width + KITH_NORM_EPSILON);
    for (int64_t j = 0; j < layer->width; j++)
        row[j] = row[j] * inverse * layer->gain[j] + layer->shift[j];
}

/* Returns how many values are not zero, and lists them. */
static uint64_t activate(kith_activation activation, const float *row, int64_t width,
                         uint32_t *restrict index, float *restrict value)
{
    const float below = kith_slope_below_zero(activation);
    uint64_t count = 0;
    for (uint32_t j = 0; activation == KITH_RELU && j < width; j++) {
        index[count] = j;
        value[count] = row[j];
        count += !(row[j] <= 0); /* NaN goes on, to be noticed */
    }
    for (; activation != KITH_RELU && (int64_t)count < width; count++) {
        index[count] = (uint32_t)count;
        value[count] = kith_activate(activation, below, row[count]);
    }
    return count;
}

static void add_probabilities(const kith_packed *packed, float *logits, int64_t classes,
                              float sharpness, float *out)
{
    float top = logits[0], sum = 0;
    for (int64_t c = 0; c < classes; c++) top = logits[c] > top ? logits[c] : top;
    for (int64_t c = 0; c < classes; c++)
        sum += logits[c] = packed->multi ? kith_sigmoid(sharpness * logits[c])
                                         : kith_exp(sharpness * (logits[c] - top));
    const float scale = 1 / ((float)packed->members * (packed->multi ? 1 : sum));
    for (int64_t c = 0; c < classes; c++) out[c] += scale * logits[c];
}

/* sums += x w. The bands are the same for any number of rows, and so is the order of a row's sums.
 */
static kith_status multiply(kith_device *device, const kith_packed_layer *layer,
                            const kith_sparse *x, kith_matrix sums)
{
    const int64_t bands = layer->inputs > (int64_t)BAND_ROWS * MOST_BANDS
                              ? 1
                              : kith_ceil_div(layer->inputs, BAND_ROWS);
    uint64_t cuts[MOST_BANDS + 1][KITH_BLOCK_ROWS];
    for (int64_t r = 0; r < x->rows; r++) {
        uint64_t e = cuts[0][r] = x->begin[r];
        for (int64_t band = 1; band < bands; cuts[band++][r] = e)
            while (e < x->end[r] && x->index[e] < band * BAND_ROWS) e++;
        cuts[bands][r] = x->end[r];
    }
    for (int64_t col = 0; col < layer->width; col += SLAB_COLS) {
        for (int64_t band = 0; band < bands; band++) {
            const kith_sparse part = {x->rows,        x->cols,  cuts[band],
                                      cuts[band + 1], x->index, x->value};
            KITH_TRY(KITH_RUN(device, combine, kith_columns(sums, col, SLAB_COLS), &part,
                              layer->slabs[col / SLAB_COLS]));
        }
    }
    return KITH_OK;
}

kith_status kith_packed_run(const kith_packed *packed, kith_packed_room *room, const kith_sparse *x,
                            float *probabilities)
{
    const int depth = packed->depth;
    const int64_t classes = packed->layers[depth - 1].width;
    const kith_matrix sums = kith_rows(room->sums, 0, x->rows);
    const kith_sparse *hidden = &room->hidden;
    memset(probabilities, 0, (size_t)(x->rows * classes) * sizeof *probabilities);
    for (int i = 0; i < packed->members * depth; i++) {
        const kith_packed_layer *layer = &packed->layers[i];
        for (int64_t r = 0; r < sums.rows; r++)
            memcpy(kith_matrix_at(sums, r, 0), layer->bias, (size_t)layer->width * sizeof(float));
        KITH_TRY(multiply(packed->device, layer, i % depth ? hidden : x, sums));
        for (int64_t r = 0; r < sums.rows; r++) {
            float *row = kith_matrix_at(sums, r, 0);
            const uint64_t begin = hidden->begin[r];
            if (layer->gain) normalise(layer, row);
            if (i % depth == depth - 1)
                add_probabilities(packed, row, classes, packed->sharpness[i / depth],
                                  probabilities + r * classes);
            else
                hidden->end[r] = begin + activate(packed->activation, row, layer->width,
                                                  hidden->index + begin, hidden->value + begin);
        }
    }
    return KITH_OK;
}
