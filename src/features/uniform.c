#include "features/uniform.h"

#include "base/job.h"

enum { CHUNK_CELLS = 1 << 17 };

static int count_featured(const kith_view *view)
{
    int count = 0;
    for (int t = 0; t < view->type_count; t++) count += view->types[t].stored->column_count > 0;
    return count;
}

bool kith_view_has_features(const kith_view *view)
{
    return count_featured(view) > 0;
}

static bool takes_components(const kith_uniform_rows *rows, const kith_node_type *type)
{
    bool has_tokens = false;
    for (const kith_column *column = type->columns; column < type->columns + type->column_count;
         column++)
        has_tokens |= !kith_column_is_dense(column);
    if (rows->form == KITH_ALL_COMPONENTS) return type->column_count > 0;
    return has_tokens && rows->form == KITH_TOKENS_COMPONENTS;
}

kith_status kith_uniform_fit(const kith_uniform_rows *rows, const kith_view *view,
                             int64_t content_width)
{
    KITH_SCRATCH(scratch);
    const kith_positions *positions = &rows->positions;
    kith_matrix sample;
    if (!kith_view_has_features(view))
        return kith_positions_fit(&scratch, positions, view, &sample);
    for (int t = 0; t < view->type_count; t++) {
        const kith_node_type *type = view->types[t].stored;
        if (type->column_count)
            KITH_TRY(kith_encoder_fit(positions->device, view, t,
                                      takes_components(rows, type) ? content_width : 0,
                                      positions->key, positions->archive));
    }
    return KITH_OK;
}

kith_status kith_uniform_load(kith_arena *arena, kith_uniform_rows *rows, const kith_view *view)
{
    KITH_TRY(KITH_ALLOC(arena, &rows->encoders, view->type_count));
    KITH_TRY(KITH_ALLOC(arena, &rows->columns, view->type_count + 1));
    for (int t = 0; t < view->type_count; t++) {
        const kith_node_type *type = view->types[t].stored;
        kith_encoder *encoder = &rows->encoders[t];
        KITH_TRY(kith_encoder_load(arena, rows->positions.device, rows->positions.archive, type, t,
                                   encoder));
        const int64_t raw =
            encoder->dense_width + (rows->form == KITH_TOKENS_DENSE ? encoder->sparse_width : 0);
        rows->columns[t + 1] =
            rows->columns[t] + (takes_components(rows, type) ? encoder->content.offset.cols : raw);
    }
    rows->sparse_width =
        rows->form == KITH_TOKENS_SPARSE ? rows->encoders[view->target].sparse_width : 0;
    rows->dense_width =
        kith_view_has_features(view) ? rows->columns[view->type_count] : rows->positions.width;
    return KITH_OK;
}

/* y is the type's columns. Its row places[i] gets the stored row stored[i]. */
static kith_status encode_chunk(const kith_uniform_rows *rows, const kith_encoder *encoder,
                                const uint32_t *stored, const uint32_t *places, int64_t count,
                                kith_matrix y)
{
    KITH_SCRATCH(scratch);
    kith_device *device = rows->positions.device;
    kith_matrix part;
    if (takes_components(rows, encoder->type)) {
        KITH_TRY(kith_encode_components(&scratch, device, encoder, stored, count, &part));
        return KITH_RUN(device, unit_rows,
                        &(kith_unit_rows){y, part, places, .count = count, .length = rows->length});
    }
    if (kith_type_is_encoded(encoder->type)) {
        part = kith_host_matrix(encoder->type->columns->dense, KITH_F32, encoder->type->count,
                                encoder->dense_width);
        if (part.cols)
            KITH_TRY(kith_matrix_copy((kith_copy){kith_columns(y, 0, part.cols), part, places,
                                                  stored, count, .scale = rows->length}));
    } else {
        KITH_TRY(kith_encode_dense(&scratch, device, encoder, stored, count, rows->length, &part));
        KITH_TRY(kith_matrix_scatter(kith_columns(y, 0, part.cols), part, places));
    }
    if (y.cols == encoder->dense_width) return KITH_OK;

    kith_csr tokens;
    KITH_TRY(kith_encode_sparse(&scratch, encoder, stored, count, rows->length, &tokens));
    KITH_TRY(kith_matrix_new(&scratch, device, count, tokens.cols, y.dtype, &part));
    const kith_sparse sparse = kith_sparse_of(&tokens);
    KITH_TRY(KITH_RUN(device, densify, part, &sparse, NULL));
    return kith_matrix_scatter(kith_columns(y, encoder->dense_width, part.cols), part, places);
}

/* nodes may be NULL, for all. */
static kith_status encode_type(const kith_uniform_rows *rows, const kith_view *view,
                               const int64_t *first, int t, const uint32_t *nodes, kith_matrix y)
{
    KITH_SCRATCH(scratch);
    const kith_matrix own =
        kith_columns(y, rows->columns[t], rows->columns[t + 1] - rows->columns[t]);
    if (own.cols == 0) return KITH_OK;
    const int64_t chunk =
        kith_clamp(CHUNK_CELLS / own.cols, 64, kith_encoder_chunk(&rows->encoders[t]));
    uint32_t *stored, *places;
    KITH_TRY(KITH_ALLOC(&scratch, &stored, chunk));
    KITH_TRY(KITH_ALLOC(&scratch, &places, chunk));
    for (int64_t i = 0; i < y.rows;) {
        int64_t count = 0;
        for (; i < y.rows && count < chunk; i++) {
            const int64_t node = kith_row_at(nodes, i);
            if (node < first[t] || node >= first[t + 1]) continue;
            stored[count] = (uint32_t)kith_row_at(view->types[t].rows, node - first[t]);
            places[count++] = (uint32_t)i;
        }
        KITH_TRY(encode_chunk(rows, &rows->encoders[t], stored, places, count, own));
        KITH_TRY(kith_progress("encoding features", i, y.rows));
    }
    return KITH_OK;
}

/* Each type's distance from features is in `distances`, counting from one; zero is not known yet.
 */
static bool leads_nearer(kith_route route, int type, const int *distances, int distance)
{
    return route.exists && route.from == type && distances[route.to] &&
           distances[route.to] < distance;
}

static kith_status average_type(const kith_view *view, const int64_t *first, int type,
                                int *distances, int distance, kith_matrix all)
{
    KITH_SCRATCH(scratch);
    const kith_matrix y = kith_rows(all, first[type], view->types[type].count);
    float *shares;
    KITH_TRY(KITH_ALLOC(&scratch, &shares, y.rows));
    for (kith_way way = 0; way < 2 * view->relation_count; way++) {
        const kith_route route = kith_route_of(view, way);
        if (!leads_nearer(route, type, distances, distance)) continue;
        distances[type] = distance;
        for (int64_t r = 0; r < y.rows; r++) shares[r] += (float)kith_csr_weight(route.edges, r);
    }
    for (int64_t r = 0; r < y.rows; r++) shares[r] = shares[r] > 1e-30F ? 1 / shares[r] : 0;
    for (kith_way way = 0; way < 2 * view->relation_count; way++) {
        const kith_route route = kith_route_of(view, way);
        if (leads_nearer(route, type, distances, distance))
            KITH_TRY(kith_propagate(&(kith_step){*route.edges, .row_scale = shares},
                                    (kith_hop){.restart = y, .restart_scale = 1},
                                    kith_rows(all, first[route.to], route.edges->cols), y));
    }
    return KITH_OK;
}

static kith_status add_means(const kith_view *view, const int64_t *first, kith_matrix all)
{
    KITH_SCRATCH(scratch);
    int *distances;
    bool spreading = true;
    KITH_TRY(KITH_ALLOC(&scratch, &distances, view->type_count));
    for (int t = 0; t < view->type_count; t++)
        distances[t] = view->types[t].stored->column_count > 0;
    for (int distance = 2; spreading; distance++) {
        spreading = false;
        for (int t = 0; t < view->type_count; t++) {
            if (!distances[t]) KITH_TRY(average_type(view, first, t, distances, distance, all));
            spreading |= distances[t] == distance;
        }
    }
    return KITH_OK;
}

static kith_status fill_positions(const kith_uniform_rows *rows, const kith_view *view,
                                  const uint32_t *nodes, kith_matrix y)
{
    KITH_SCRATCH(scratch);
    kith_merged merged;
    kith_matrix all;
    KITH_TRY(kith_merge(&scratch, view, NULL, &merged));
    KITH_TRY(kith_positions_of(&scratch, &rows->positions, view, &merged, &all));
    return KITH_RUN(
        y.device, unit_rows,
        &(kith_unit_rows){y, all, .from_rows = nodes, .count = y.rows, .length = rows->length});
}

kith_status kith_uniform_fill(const kith_uniform_rows *rows, const kith_view *view,
                              const uint32_t *nodes, kith_matrix y)
{
    KITH_SCRATCH(scratch);
    if (!kith_view_has_features(view)) return fill_positions(rows, view, nodes, y);
    const bool averages = count_featured(view) < view->type_count;
    kith_matrix all = y;
    int64_t *first;
    KITH_TRY(kith_number_types(&scratch, view, &first));
    if (averages)
        KITH_TRY(
            kith_matrix_new(&scratch, y.device, first[view->type_count], y.cols, y.dtype, &all));
    for (int t = 0; t < view->type_count; t++)
        KITH_TRY(encode_type(rows, view, first, t, averages ? NULL : nodes, all));
    if (!averages) return KITH_OK;
    KITH_TRY(add_means(view, first, all));
    return kith_matrix_gather(y, all, nodes);
}
