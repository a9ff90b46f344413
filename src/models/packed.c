#include "models/packed.h"

#include "kernels/panels.h"
#include "models/smooth.h"

#include <omp.h>
#include <string.h>

bool kith_can_pack(const kith_model *model)
{
    const kith_options *recipe = &model->recipe;
    const json_t *types = json_object_get(json_object_get(model->archive.about, "schema"), "nodes");
    if (!kith_recipe_members(recipe) || model->lens || model->folder || kith_model_smooths(model))
        return false;
    return model->family == &kith_neighbours_family ||
           (kith_option_is(recipe, "model", "mlp") && json_array_size(types) == 1 &&
            kith_option_is(recipe, "residual", "none") &&
            (kith_option_is(recipe, "tokens", "sparse") ||
             kith_option_is(recipe, "tokens", "dense")));
}

typedef struct {
    const kith_model *model;
    char *group;
    kith_norm norm;
    int64_t dense, sparse, width;
    kith_dtype dtype;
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
        KITH_TRY(read_vector(from, names[i], from->width, &v[i]));
    for (int64_t j = 0; v[BIAS] && j < from->width; j++) {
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
    const int64_t width = from->width, inputs = from->dense + from->sparse;
    float *scales, *weights;
    kith_matrix part;
    KITH_TRY(KITH_ALLOC(arena, &layer->bias, width));
    KITH_TRY(KITH_ALLOC(&scratch, &scales, width));
    KITH_TRY(KITH_ALLOC(&scratch, &weights, inputs * width));
    KITH_TRY(kith_archive_warm(&scratch, &from->model->archive));
    KITH_TRY(fold_norm(from, layer, scales));
    for (int64_t first = 0; first < inputs; first += part.rows) {
        char *name;
        KITH_TRY(kith_format(&scratch, &name, "weight.%lld", (long long)first));
        KITH_TRY(
            kith_archive_get(&from->model->archive, from->group, name, KITH_F32, -1, width, &part));
        if (part.rows < 1 || part.rows > inputs - first)
            return kith_archive_damaged(&from->model->archive, "its layers do not fit each other");
        for (int64_t i = 0; i < part.rows; i++)
            for (int64_t j = 0; j < width; j++)
                weights[(first + i) * width + j] =
                    ((const float *)part.data)[i * width + j] * scales[j];
    }
    const kith_matrix all = kith_host_matrix(weights, KITH_F32, inputs, width);
    if (from->sparse)
        KITH_TRY(kith_matrix_clone(arena, device, kith_rows(all, from->dense, from->sparse),
                                   device->scoring == KITH_BF16 ? KITH_BF16 : KITH_F32,
                                   &layer->tokens));
    return kith_panels_pack(arena, kith_rows(all, 0, from->dense), from->dtype, &layer->dense);
}

kith_status kith_pack(kith_arena *arena, kith_device *device, const kith_model *model,
                      int64_t dense_width, int64_t sparse_width, kith_packed *out)
{
    const kith_options *recipe = &model->recipe;
    const int64_t width = kith_option_integer(recipe, "width"), classes = model->decision.classes;
    const int depth = kith_recipe_depth(recipe);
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
        const bool first = i % depth == 0, last = i % depth == depth - 1;
        layer_source from = {model,
                             .norm = last ? KITH_NORM_NONE : kith_recipe_norm(recipe),
                             first ? dense_width : width,
                             first ? sparse_width : 0,
                             last ? classes : width,
                             device->scoring};
        if (kith_model_is_int8(model))
            from.dtype = !first && out->activation == KITH_RELU ? KITH_I8 : KITH_I16;
        out->sharpness[i / depth] = kith_model_sharpness(model, i / depth);
        KITH_TRY(kith_format(arena, &from.group, "member%d.layer%d", i / depth, i % depth + 1));
        KITH_TRY(pack_layer(arena, device, &from, &out->layers[i]));
    }
    return KITH_OK;
}

kith_status kith_packed_room_new(kith_arena *arena, const kith_packed *packed,
                                 kith_packed_room *out)
{
    for (int i = 0; i < KITH_COUNT(out->sums); i++)
        KITH_TRY(kith_matrix_new(arena, packed->device, KITH_BLOCK_ROWS,
                                 kith_round_up(packed->widest, KITH_COLUMN_UNIT), KITH_F32,
                                 &out->sums[i]));
    return KITH_OK;
}

static void normalise(const kith_packed_layer *layer, float *row, int64_t width)
{
    float mean = 0;
#pragma omp simd reduction(+ : mean)
    for (int64_t j = 0; j < width; j++) mean += row[j];
    mean /= (float)width;
    for (int64_t j = 0; j < width; j++) row[j] -= mean;
    const float inverse = 1 / sqrtf(kith_dot(row, row, width) / (float)width + KITH_NORM_EPSILON);
    for (int64_t j = 0; j < width; j++)
        row[j] = row[j] * inverse * layer->gain[j] + layer->shift[j];
}

/* NaN goes on, to be noticed. */
static void activate(kith_activation activation, float *row, int64_t width)
{
    const float below = kith_slope_below_zero(activation);
    if (activation == KITH_RELU)
        for (int64_t j = 0; j < width; j++) row[j] = row[j] < 0 ? 0 : row[j];
    else
        for (int64_t j = 0; j < width; j++) row[j] = kith_activate(activation, below, row[j]);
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

kith_status kith_packed_run(const kith_packed *packed, const kith_packed_room *room,
                            kith_matrix dense, const kith_sparse *tokens, float *probabilities)
{
    const int depth = packed->depth;
    const int64_t classes = packed->layers[depth - 1].dense.width;
    memset(probabilities, 0, (size_t)(dense.rows * classes) * sizeof *probabilities);
    for (int i = 0; i < packed->members * depth; i++) {
        const kith_packed_layer *layer = &packed->layers[i];
        const kith_matrix y =
            kith_columns(kith_rows(room->sums[i % 2], 0, dense.rows), 0, layer->dense.width);
        for (int64_t r = 0; r < y.rows; r++)
            memcpy(kith_matrix_at(y, r, 0), layer->bias, (size_t)y.cols * sizeof(float));
        KITH_TRY(KITH_RUN(packed->device, apply, y, i % depth ? room->sums[(i + 1) % 2] : dense,
                          &layer->dense));
        if (layer->tokens.data)
            KITH_TRY(KITH_RUN(packed->device, combine, y, tokens, layer->tokens));
        for (int64_t r = 0; r < y.rows; r++) {
            float *row = kith_matrix_at(y, r, 0);
            if (layer->gain) normalise(layer, row, y.cols);
            if (i % depth == depth - 1)
                add_probabilities(packed, row, classes, packed->sharpness[i / depth],
                                  probabilities + r * classes);
            else
                activate(packed->activation, row, y.cols);
        }
    }
    return KITH_OK;
}

kith_status kith_packed_score(kith_device *device, const kith_model *model, const kith_mixed *rows,
                              float *probabilities)
{
    KITH_SCRATCH(scratch);
    kith_packed packed;
    kith_packed_room *rooms;
    int status = KITH_OK;
    KITH_TRY(kith_pack(&scratch, device, model, rows->dense.cols, rows->sparse.cols, &packed));
    KITH_TRY(KITH_ALLOC(&scratch, &rooms, omp_get_max_threads()));
    for (int t = 0; t < omp_get_max_threads(); t++)
        KITH_TRY(kith_packed_room_new(&scratch, &packed, &rooms[t]));
#pragma omp parallel for schedule(dynamic, 8) reduction(max : status)
    for (int64_t first = 0; first < rows->dense.rows; first += KITH_BLOCK_ROWS) {
        kith_csr part = rows->sparse;
        part.offset += first;
        part.rows = kith_min(KITH_BLOCK_ROWS, rows->dense.rows - first);
        const kith_sparse tokens = kith_sparse_of(&part);
        status =
            (int)kith_max(status, kith_packed_run(&packed, &rooms[omp_get_thread_num()],
                                                  kith_rows(rows->dense, first, part.rows), &tokens,
                                                  probabilities + first * model->decision.classes));
    }
    return (kith_status)status;
}
