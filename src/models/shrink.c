#include "models/shrink.h"

#include "base/sort.h"
#include "base/strings.h"
#include "kernels/panels.h"

#include <string.h>

static bool is_weight(const kith_archive_entry *entry)
{
    return kith_starts_with(entry->name, "member") && strstr(entry->name, ".weight.") &&
           entry->data.dtype == KITH_F32;
}

static kith_status check_networks(const kith_model *model, const char *option)
{
    if (kith_recipe_members(&model->recipe) && !model->folder)
        return kith_archive_warm(model->archive.arena, &model->archive);
    return kith_fail(KITH_EUSAGE, "--%s needs a model that is one file, with a network", option);
}

kith_status kith_model_quantise(kith_model *model)
{
    kith_archive *archive = &model->archive;
    KITH_TRY(check_networks(model, "int8"));
    for (int64_t i = 0, count = archive->count; i < count; i++) {
        const kith_matrix weights = archive->entries[i].data;
        int8_t *bytes;
        float *steps;
        if (!is_weight(&archive->entries[i])) continue;
        KITH_TRY(KITH_ALLOC(archive->arena, &bytes, weights.rows * weights.cols));
        KITH_TRY(KITH_ALLOC(archive->arena, &steps, weights.cols));
        KITH_TRY(kith_column_steps(weights, KITH_I8, steps));
        for (int64_t at = 0; at < weights.rows * weights.cols; at++)
            bytes[at] =
                (int8_t)kith_in_steps(((const float *)weights.data)[at], steps[at % weights.cols]);
        archive->entries[i].data = kith_host_matrix(bytes, KITH_I8, weights.rows, weights.cols);
        KITH_TRY(kith_archive_keep(archive, "steps", archive->entries[i].name,
                                   kith_host_matrix(steps, KITH_F32, 1, weights.cols)));
    }
    return kith_json_set(archive->about, "int8", json_true());
}

kith_status kith_model_widen(kith_model *model)
{
    const kith_archive *archive = &model->archive;
    for (kith_archive_entry *entry = archive->entries; entry < archive->entries + archive->count;
         entry++) {
        const kith_matrix bytes = entry->data;
        kith_matrix steps;
        float *weights;
        if (bytes.dtype != KITH_I8) continue;
        KITH_TRY(kith_archive_warm(archive->arena, archive));
        KITH_TRY(kith_archive_get(archive, "steps", entry->name, KITH_F32, 1, bytes.cols, &steps));
        KITH_TRY(KITH_ALLOC(archive->arena, &weights, bytes.rows * bytes.cols));
        for (int64_t at = 0; at < bytes.rows * bytes.cols; at++)
            weights[at] = (float)((const int8_t *)bytes.data)[at] *
                          ((const float *)steps.data)[at % bytes.cols];
        entry->data = kith_host_matrix(weights, KITH_F32, bytes.rows, bytes.cols);
    }
    return KITH_OK;
}

/* A hidden layer's units are the columns of its own arrays, and the rows of the next one's weights.
 */
typedef struct {
    char *own, *next;
    int64_t width;
} hidden_layer;

static bool has_units_as_columns(const hidden_layer *layer, const kith_archive_entry *entry)
{
    return kith_starts_with(entry->name, layer->own) && entry->data.dtype == KITH_F32 &&
           entry->data.cols == layer->width;
}

static bool has_units_as_rows(const hidden_layer *layer, const kith_archive_entry *entry)
{
    return kith_starts_with(entry->name, layer->next) && is_weight(entry) &&
           entry->data.rows == layer->width;
}

/* Lists the units, weightiest first. Behind a norm, a unit's gain says how large it is. */
static kith_status rank_units(const kith_model *model, const hidden_layer *layer, uint32_t *units)
{
    KITH_SCRATCH(scratch);
    const kith_archive *archive = &model->archive;
    const char *sizes = kith_recipe_norm(&model->recipe) == KITH_NORM_NONE ? ".weight." : ".gain";
    float *in, *out;
    uint64_t *keys;
    KITH_TRY(KITH_ALLOC(&scratch, &in, layer->width));
    KITH_TRY(KITH_ALLOC(&scratch, &out, layer->width));
    KITH_TRY(KITH_ALLOC(&scratch, &keys, layer->width));
    for (const kith_archive_entry *entry = archive->entries;
         entry < archive->entries + archive->count; entry++) {
        const bool enters = has_units_as_columns(layer, entry) && strstr(entry->name, sizes),
                   leaves = has_units_as_rows(layer, entry);
        for (int64_t r = 0; (enters || leaves) && r < entry->data.rows; r++) {
            const float *row = kith_matrix_at(entry->data, r, 0);
            for (int64_t j = 0; enters && j < layer->width; j++) in[j] += row[j] * row[j];
            if (leaves) out[r] += kith_dot(row, row, entry->data.cols);
        }
    }
    for (uint32_t j = 0; j < layer->width; j++) keys[units[j] = j] = ~kith_bits_of(in[j] * out[j]);
    return kith_sort_keys(keys, units, layer->width);
}

static kith_status keep_units(kith_archive *archive, const hidden_layer *layer,
                              const uint32_t *units, int64_t kept)
{
    for (kith_archive_entry *entry = archive->entries; entry < archive->entries + archive->count;
         entry++) {
        const bool columns = has_units_as_columns(layer, entry);
        const kith_matrix all = entry->data;
        const int64_t rows = columns ? all.rows : kept, cols = columns ? kept : all.cols;
        float *values;
        if (!columns && !has_units_as_rows(layer, entry)) continue;
        KITH_TRY(KITH_ALLOC(archive->arena, &values, rows * cols));
        for (int64_t r = 0; r < rows; r++)
            for (int64_t j = 0; j < cols; j++)
                values[r * cols + j] = *(const float *)kith_matrix_at(all, columns ? r : units[r],
                                                                      columns ? units[j] : j);
        entry->data = kith_host_matrix(values, KITH_F32, rows, cols);
    }
    return KITH_OK;
}

kith_status kith_model_prune(kith_model *model, double share)
{
    KITH_SCRATCH(scratch);
    kith_options *recipe = &model->recipe;
    const int depth = kith_recipe_depth(recipe);
    hidden_layer layer = {.width = kith_option_integer(recipe, "width")};
    const int64_t kept = kith_max(llround((1 - share) * (double)layer.width), 1);
    uint32_t *units;
    KITH_TRY(check_networks(model, "prune"));
    if (depth < 2 || !kith_words_have(model->family->options, "activation") ||
        kith_option_given(recipe, "heads") || kith_option_is(recipe, "residual", "identity"))
        return kith_fail(
            KITH_EUSAGE,
            "--prune needs two layers or more, with no attention and no --residual identity: "
            "mlp, gcn, sage, appnp, cheb, rgcn, rsage or neighbours");
    KITH_TRY(KITH_ALLOC(&scratch, &units, layer.width));
    for (int member = 0; member < kith_recipe_members(recipe); member++) {
        for (int i = 1; i < depth; i++) {
            KITH_TRY(kith_format(&scratch, &layer.own, "member%d.layer%d.", member, i));
            KITH_TRY(kith_format(&scratch, &layer.next, "member%d.layer%d.", member, i + 1));
            KITH_TRY(rank_units(model, &layer, units));
            KITH_TRY(keep_units(&model->archive, &layer, units, kept));
        }
    }
    return kith_json_set(recipe->given, "width", json_integer(kept));
}
