#include "features/encoder.h"

#include "base/cold.h"
#include "base/job.h"
#include "base/sort.h"
#include "features/propagate.h"

#include <stdio.h>
#include <string.h>

enum {
    FITTED_ROWS = 1 << 17,
    COMPONENT_ROWS = 1 << 15,
    MOST_DENSE_CELLS = 1 << 25,
    CHUNK_CELLS = 1 << 21,
    GROUP_BYTES = 48
};

static bool has_edges(const kith_view *view, int type, int64_t node)
{
    for (kith_way way = 0; way < 2 * view->relation_count; way++) {
        if (kith_route_of(view, way).from == type && kith_way_degree(view, way, node) > 0)
            return true;
    }
    return false;
}

kith_status kith_sample_nodes(kith_arena *arena, const kith_view *view, int type, int64_t most,
                              uint32_t **nodes, int64_t *count)
{
    KITH_SCRATCH(scratch);
    const kith_view_type *visible = &view->types[type];
    const bool takes_all = visible->periods || type == view->target;
    uint64_t *keys;
    *count = 0;
    KITH_TRY(KITH_ALLOC(arena, nodes, visible->count));
    KITH_TRY(KITH_ALLOC(&scratch, &keys, visible->count));
    for (int64_t node = 0; node < visible->count; node++)
        if (takes_all || has_edges(view, type, node)) (*nodes)[(*count)++] = (uint32_t)node;

    /* Keys are uniform, so only the lowest need sorting. */
    const double cut = 0x1p64 * 2 * (double)most / (double)kith_max(*count, 1);
    int64_t kept = 0;
    for (int64_t i = 0; i < *count; i++) {
        keys[kept] = visible->keys[(*nodes)[i]];
        (*nodes)[kept] = (*nodes)[i];
        kept += (double)keys[kept] <= cut;
    }
    *count = kith_min(kept, most);
    return kith_sort_keys(keys, *nodes, kept);
}

kith_status kith_sample_rows(kith_arena *arena, const kith_view *view, int type, int64_t most,
                             uint32_t **rows, int64_t *count)
{
    KITH_TRY(kith_sample_nodes(arena, view, type, most, rows, count));
    for (int64_t i = 0; i < *count; i++)
        (*rows)[i] = (uint32_t)kith_row_at(view->types[type].rows, (*rows)[i]);
    return KITH_OK;
}

/* A negative column names the type's own group. */
static const char *group_of(int type, int column, char name[GROUP_BYTES])
{
    if (column < 0)
        snprintf(name, GROUP_BYTES, "type%d.content", type);
    else
        snprintf(name, GROUP_BYTES, "type%d.column%d", type, column);
    return name;
}

static kith_status load_columns(kith_arena *arena, const kith_archive *archive,
                                const kith_node_type *stored, int type, kith_encoder *out)
{
    char group[GROUP_BYTES];
    *out = (kith_encoder){.type = stored};
    KITH_TRY(KITH_ALLOC(arena, &out->scalers, stored->column_count));
    KITH_TRY(KITH_ALLOC(arena, &out->vocabularies, stored->column_count));
    for (int c = 0; c < stored->column_count; c++) {
        const kith_column *column = &stored->columns[c];
        group_of(type, c, group);
        if (kith_column_is_dense(column))
            KITH_TRY(kith_scaler_load(archive, group, column, &out->scalers[c]));
        else if (column->encoded)
            out->vocabularies[c].size = column->width;
        else
            KITH_TRY(kith_vocabulary_load(archive, group, &out->vocabularies[c]));
        out->dense_width += out->scalers[c].width;
        out->sparse_width += out->vocabularies[c].size;
    }
    return KITH_OK;
}

int64_t kith_encoder_chunk(const kith_encoder *encoder)
{
    return kith_clamp(CHUNK_CELLS / kith_max(encoder->dense_width, 1), 64, 4096);
}

static float column_scale(const kith_encoder *encoder, float length)
{
    if (kith_type_is_encoded(encoder->type)) return length;
    return length / sqrtf((float)encoder->type->column_count);
}

static kith_status encode(kith_arena *arena, kith_device *device, const kith_encoder *encoder,
                          const uint32_t *rows, int64_t count, kith_mixed *out)
{
    KITH_TRY(kith_encode_dense(arena, device, encoder, rows, count, 1, &out->dense));
    return kith_encode_sparse(arena, encoder, rows, count, 1, &out->sparse);
}

kith_status kith_encoder_fit(kith_device *device, const kith_view *view, int type,
                             int64_t content_width, uint64_t key, kith_archive *archive)
{
    KITH_SCRATCH(scratch);
    const kith_node_type *stored = view->types[type].stored;
    char group[GROUP_BYTES];
    uint32_t *rows;
    int64_t count;
    KITH_TRY(kith_sample_rows(&scratch, view, type, FITTED_ROWS, &rows, &count));
    for (int c = 0; c < stored->column_count; c++) {
        const kith_column *column = &stored->columns[c];
        if (column->encoded && !kith_column_is_dense(column)) continue;
        KITH_TRY((kith_column_is_dense(column) ? kith_scaler_fit : kith_vocabulary_fit)(
            device, column, rows, count, archive, group_of(type, c, group)));
    }

    kith_encoder encoder;
    kith_mixed sample;
    KITH_TRY(load_columns(&scratch, archive, stored, type, &encoder));
    /* A small budget takes a smaller sample. */
    const int64_t cells = kith_min(MOST_DENSE_CELLS, kith_memory_budget() / 32);
    const int64_t most = kith_clamp(cells / kith_max(encoder.dense_width, 1), 64, COMPONENT_ROWS);
    count = content_width ? kith_min(count, most) : 0;
    KITH_TRY(encode(&scratch, device, &encoder, rows, count, &sample));
    const int64_t width =
        kith_clamp(encoder.dense_width + encoder.sparse_width, 1, kith_max(content_width, 1));
    return kith_components_fit(device, &sample,
                               (kith_components_request){.width = width, .key = key}, archive,
                               group_of(type, -1, group));
}

kith_status kith_encoder_load(kith_arena *arena, kith_device *device, const kith_archive *archive,
                              const kith_node_type *stored, int type, kith_encoder *out)
{
    char group[GROUP_BYTES];
    KITH_TRY(load_columns(arena, archive, stored, type, out));
    if (stored->column_count == 0) return KITH_OK;
    return kith_components_load(arena, device, archive, group_of(type, -1, group),
                                out->dense_width + out->sparse_width, &out->content);
}

static void encode_numbers(const kith_encoder *encoder, int64_t row, float *out)
{
    for (int c = 0; c < encoder->type->column_count; out += encoder->scalers[c++].width)
        if (encoder->scalers[c].width) kith_scaler_encode(&encoder->scalers[c], row, out);
}

/* host has a row for each of the rows, and `room` for their stored cells. */
static kith_status encode_column(kith_scaler scaler, const uint32_t *rows, void *room,
                                 kith_matrix host)
{
    kith_column fetched;
    if (kith_is_cold(scaler.column->dense)) {
        KITH_TRY(kith_column_fetch(scaler.column, rows, host.rows, room, &fetched));
        scaler.column = &fetched;
        rows = NULL;
    }
#pragma omp parallel for
    for (int64_t i = 0; i < host.rows; i++)
        kith_scaler_encode(&scaler, kith_row_at(rows, i), kith_matrix_at(host, i, 0));
    return KITH_OK;
}

/* Fills y, a few rows at a time so that they stay in the cache. */
static kith_status fill_dense(const kith_encoder *encoder, const uint32_t *rows, float length,
                              kith_matrix y)
{
    KITH_SCRATCH(scratch);
    enum { CACHED_CELLS = 3 << 16 };
    if (y.cols == 0) return KITH_OK;
    const int64_t chunk = kith_min(kith_ceil_div(CACHED_CELLS, y.cols), y.rows);
    kith_matrix host = kith_host_matrix(NULL, KITH_F32, chunk, y.cols);
    float *room;
    KITH_TRY(KITH_ALLOC(&scratch, (float **)&host.data, chunk * y.cols));
    KITH_TRY(KITH_ALLOC(&scratch, &room, chunk * y.cols));
    for (int64_t first = 0; first < y.rows; first += chunk) {
        host.rows = kith_min(chunk, y.rows - first);
        int64_t column = 0;
        for (int c = 0; c < encoder->type->column_count; column += encoder->scalers[c++].width)
            if (encoder->scalers[c].width)
                KITH_TRY(encode_column(encoder->scalers[c], rows + first, room,
                                       kith_columns(host, column, encoder->scalers[c].width)));
        KITH_TRY(KITH_RUN(y.device, copy,
                          &(kith_copy){kith_rows(y, first, host.rows), host, .count = host.rows,
                                       .scale = column_scale(encoder, length)}));
    }
    return KITH_OK;
}

kith_status kith_encode_dense(kith_arena *arena, kith_device *device, const kith_encoder *encoder,
                              const uint32_t *rows, int64_t count, float length, kith_matrix *out)
{
    KITH_TRY(kith_matrix_new(arena, device, count, encoder->dense_width, KITH_F32, out));
    return fill_dense(encoder, rows, length, *out);
}

/* With no index, gives only a bound on the row's entries. */
static uint64_t encode_tokens(const kith_encoder *encoder, int64_t row, uint32_t *index,
                              float *value)
{
    int64_t filled = 0, first = 0;
    for (int c = 0; c < encoder->type->column_count; first += encoder->vocabularies[c++].size) {
        if (!encoder->vocabularies[c].size) continue;
        const kith_tokens tokens = kith_tokens_of(&encoder->type->columns[c], row);
        filled += index ? kith_vocabulary_encode(&encoder->vocabularies[c], tokens, (uint32_t)first,
                                                 index + filled, value + filled)
                        : kith_tokens_count(tokens);
    }
    return (uint64_t)filled;
}

int64_t kith_encode_row(const kith_encoder *encoder, int64_t row, float *dense, uint32_t *index,
                        float *value)
{
    const int64_t count = (int64_t)encode_tokens(encoder, row, index, value);
    const float scale = column_scale(encoder, 1);
    encode_numbers(encoder, row, dense);
    for (int64_t j = 0; j < encoder->dense_width; j++) dense[j] *= scale;
    for (int64_t e = 0; e < count; e++) value[e] *= scale;
    return count;
}

kith_status kith_encode_sparse(kith_arena *arena, const kith_encoder *encoder, const uint32_t *rows,
                               int64_t count, float length, kith_csr *out)
{
    KITH_SCRATCH(scratch);
    uint64_t *room, *offset;
    uint32_t *index;
    float *value;
    KITH_TRY(KITH_ALLOC(&scratch, &room, count + 1));
    KITH_TRY(KITH_ALLOC(arena, &offset, count + 1));
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) room[i + 1] = encode_tokens(encoder, rows[i], NULL, NULL);
    for (int64_t i = 0; i < count; i++) room[i + 1] += room[i];
    KITH_TRY(KITH_ALLOC(arena, &index, (int64_t)room[count]));
    KITH_TRY(KITH_ALLOC(arena, &value, (int64_t)room[count]));
#pragma omp parallel for schedule(dynamic, 256)
    for (int64_t i = 0; i < count; i++)
        offset[i + 1] = encode_tokens(encoder, rows[i], index + room[i], value + room[i]);

    /* Close the gaps that unknown and repeated tokens left. */
    const float scale = column_scale(encoder, length);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t size = offset[i + 1];
        memmove(index + offset[i], index + room[i], size * sizeof *index);
        for (uint64_t e = 0; e < size; e++) value[offset[i] + e] = scale * value[room[i] + e];
        offset[i + 1] += offset[i];
    }
    *out = (kith_csr){count, encoder->sparse_width, offset, index, value};
    return KITH_OK;
}

kith_status kith_encode_components(kith_arena *arena, kith_device *device,
                                   const kith_encoder *encoder, const uint32_t *rows, int64_t count,
                                   kith_matrix *out)
{
    KITH_SCRATCH(scratch);
    kith_mixed encoded;
    KITH_TRY(encode(&scratch, device, encoder, rows, count, &encoded));
    KITH_TRY(kith_matrix_new(arena, device, count, encoder->content.offset.cols, KITH_F32, out));
    return kith_components_apply(&encoder->content, &encoded, *out);
}

kith_status kith_encode_panels(kith_device *device, const kith_encoder *encoder,
                               const uint32_t *rows, const kith_matrix *panels)
{
    KITH_SCRATCH(scratch);
    const int64_t count = panels->rows, chunk = kith_min(kith_encoder_chunk(encoder), count);
    kith_mixed encoded;
    kith_matrix content;
    uint32_t *listed;
    KITH_TRY(KITH_ALLOC(&scratch, &listed, chunk));
    KITH_TRY(
        kith_matrix_new(&scratch, device, chunk, encoder->dense_width, KITH_F32, &encoded.dense));
    KITH_TRY(
        kith_matrix_new(&scratch, device, chunk, encoder->content.offset.cols, KITH_F32, &content));
    for (int64_t first = 0; first < count; first += chunk) {
        KITH_SCRATCH(of_chunk);
        const int64_t size = encoded.dense.rows = content.rows = kith_min(chunk, count - first);
        for (int64_t i = 0; i < size; i++) listed[i] = (uint32_t)kith_row_at(rows, first + i);
        KITH_TRY(fill_dense(encoder, listed, 1, encoded.dense));
        KITH_TRY(kith_encode_sparse(&of_chunk, encoder, listed, size, 1, &encoded.sparse));
        KITH_TRY(kith_components_apply(&encoder->content, &encoded, content));
        for (int64_t p = 0, column = 0; column < content.cols; column += panels[p++].cols)
            KITH_TRY(kith_matrix_assign(kith_rows(panels[p], first, size),
                                        kith_columns(content, column, panels[p].cols)));
        KITH_TRY(kith_progress("encoding features", first + size, count));
    }
    return KITH_OK;
}

kith_status kith_encode_content(kith_arena *arena, kith_device *device, const kith_encoder *encoder,
                                kith_matrix *out)
{
    KITH_TRY(kith_matrix_new(arena, device, encoder->type->count, encoder->content.offset.cols,
                             device->precision, out));
    return kith_encode_panels(device, encoder, NULL, out);
}
