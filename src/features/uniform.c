#include "features/uniform.h"

#include "base/cold.h"
#include "base/job.h"
#include "graph/reach.h"

enum { CHUNK_CELLS = 1 << 17, AVERAGED_CELLS = 1 << 20 };

bool kith_view_has_features(const kith_view *view)
{
    for (int t = 0; t < view->type_count; t++)
        if (view->types[t].stored->column_count) return true;
    return false;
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

/* The edges along which types without features take their means. */
typedef struct {
    const int64_t *first;
    int *distances; /* of each type from features, counting from one; zero where there is no way */
    int furthest;
    kith_web web;
} descent;

static kith_status find_descent(kith_arena *arena, const kith_view *view, descent *d)
{
    kith_sheet *sheets;
    KITH_TRY(KITH_ALLOC(arena, &d->distances, view->type_count));
    KITH_TRY(KITH_ALLOC(arena, &sheets, 2 * (int64_t)view->relation_count));
    d->web = (kith_web){d->first[view->type_count], .sheets = sheets};
    for (int t = 0; t < view->type_count; t++)
        d->distances[t] = view->types[t].stored->column_count > 0;
    d->furthest = 1;
    for (int distance = 2; d->furthest == distance - 1; distance++) {
        for (kith_way way = 0; way < 2 * view->relation_count; way++) {
            const kith_route route = kith_route_of(view, way);
            int *own = &d->distances[route.from];
            if (!route.exists || d->distances[route.to] != distance - 1 ||
                (*own && *own < distance))
                continue;
            d->furthest = *own = distance;
            sheets[d->web.sheet_count++] =
                (kith_sheet){*route.edges, .first_row = d->first[route.from], d->first[route.to]};
        }
    }
    if (d->furthest <= KITH_MOST_HOPS) return KITH_OK;
    return kith_fail(KITH_EDATA, "a node type is over %d relations away from any features",
                     KITH_MOST_HOPS);
}

/* all has a row for each node of the reach, and those of nearer types are complete. */
static kith_status average_type(const descent *d, const kith_reach *reach, int type,
                                kith_matrix all)
{
    KITH_SCRATCH(scratch);
    const int64_t receivers = reach->within[d->furthest - 2];
    const int64_t chunk = kith_clamp(AVERAGED_CELLS / kith_max(all.cols, 1), 1, receivers);
    const kith_csr edges = {receivers, reach->count, reach->offset, reach->index, reach->value};
    kith_step step;
    kith_matrix means;
    uint32_t *places;
    KITH_TRY(kith_step_mean(&scratch, &edges, &step));
    KITH_TRY(KITH_ALLOC(&scratch, &places, chunk));
    KITH_TRY(kith_matrix_new(&scratch, all.device, chunk, all.cols, all.dtype, &means));
    for (uint32_t i = 0; i < receivers;) {
        for (means.rows = 0; i < receivers && means.rows < chunk; i++)
            if (reach->nodes[i] >= d->first[type] && reach->nodes[i] < d->first[type + 1])
                places[means.rows++] = i;
        KITH_TRY(kith_propagate(&step, (kith_hop){.rows = places}, all, means));
        KITH_TRY(kith_matrix_scatter(all, means, places));
    }
    return KITH_OK;
}

/* y gets the first rows of the reach. */
static kith_status fill_reach(const kith_uniform_rows *rows, const kith_view *view,
                              const descent *d, const kith_reach *reach, kith_matrix y)
{
    KITH_SCRATCH(scratch);
    kith_matrix all = y;
    if (reach->count > y.rows || kith_is_cold(y.data))
        KITH_TRY(
            kith_matrix_new(&scratch, rows->positions.device, reach->count, y.cols, y.dtype, &all));
    for (int t = 0; t < view->type_count; t++)
        KITH_TRY(encode_type(rows, view, d->first, t, reach->nodes, all));
    for (int distance = 2; distance <= d->furthest; distance++)
        for (int t = 0; t < view->type_count; t++)
            if (d->distances[t] == distance) KITH_TRY(average_type(d, reach, t, all));
    return all.data == y.data ? KITH_OK : kith_matrix_assign(y, all);
}

/* Takes as many nodes at a time as leave room for all that they reach. */
static kith_status fill_in_parts(const kith_uniform_rows *rows, const kith_view *view,
                                 const descent *d, const uint32_t *nodes, kith_matrix y)
{
    KITH_SCRATCH(scratch);
    const int64_t row_bytes = kith_max(kith_matrix_bytes(kith_rows(y, 0, 1)), 1);
    kith_reach reach;
    KITH_TRY(kith_reach_new(&scratch, &d->web, &reach));
    for (int64_t done = 0, size = y.rows; done < y.rows;) {
        size = kith_min(size, y.rows - done);
        KITH_TRY(
            kith_reach_from(&reach, nodes + done, size, (kith_sampling){.hops = d->furthest - 1}));
        const int64_t most = kith_memory_available() / 2 / row_bytes;
        if (reach.count > most && (reach.count > size || kith_is_cold(y.data)) && size > 1) {
            size /= 2;
            continue;
        }
        KITH_TRY(fill_reach(rows, view, d, &reach, kith_rows(y, done, size)));
        done += size;
        if (2 * reach.count < most) size *= 2;
    }
    return KITH_OK;
}

static kith_status fill_positions(const kith_uniform_rows *rows, const kith_view *view,
                                  const uint32_t *nodes, kith_matrix y)
{
    KITH_SCRATCH(scratch);
    kith_merged merged;
    KITH_TRY(kith_merge(&scratch, view, NULL, &merged));
    return kith_positions_fill(&rows->positions, view, &merged, nodes, rows->length, y);
}

static kith_status keep_positions(const kith_uniform_rows *rows, const kith_view *view,
                                  int64_t nodes, kith_dtype dtype)
{
    kith_kept_positions *kept = rows->kept;
    kith_matrix all;
    if (kept->all.data && kept->period == view->period) return KITH_OK;
    kith_arena_clear(kept->arena);
    kept->all.data = NULL;
    KITH_TRY(kith_matrix_anywhere(kept->arena, rows->positions.device, nodes, rows->dense_width,
                                  dtype, kith_memory_available() / 8, &all));
    KITH_TRY(fill_positions(rows, view, NULL, all));
    *kept = (kith_kept_positions){kept->arena, view->period, all};
    return KITH_OK;
}

kith_status kith_uniform_fill(const kith_uniform_rows *rows, const kith_view *view,
                              const uint32_t *nodes, kith_matrix y)
{
    KITH_SCRATCH(scratch);
    descent d;
    uint32_t *every;
    KITH_TRY(kith_number_types(&scratch, view, (int64_t **)&d.first));
    if (!kith_view_has_features(view)) {
        if (!rows->kept) return fill_positions(rows, view, nodes, y);
        KITH_TRY(keep_positions(rows, view, d.first[view->type_count], y.dtype));
        return kith_matrix_gather(y, rows->kept->all, nodes);
    }
    KITH_TRY(find_descent(&scratch, view, &d));
    if (d.furthest == 1 && !kith_is_cold(y.data)) {
        for (int t = 0; t < view->type_count; t++)
            KITH_TRY(encode_type(rows, view, d.first, t, nodes, y));
        return KITH_OK;
    }
    KITH_TRY(KITH_ALLOC(&scratch, &every, nodes ? 0 : y.rows));
    for (uint32_t i = 0; !nodes && i < y.rows; i++) every[i] = i;
    return fill_in_parts(rows, view, &d, nodes ? nodes : every, y);
}
