#include "features/content.h"

#include "base/cache.h"
#include "base/cold.h"
#include "base/hash.h"
#include "base/job.h"

enum { HELD_SHARE = 6, PANEL_WIDTH = 64 };

bool kith_content_is_held(double bytes)
{
    return bytes <= (double)kith_memory_budget() / HELD_SHARE;
}

static int64_t panel_count(const kith_content *content)
{
    return kith_ceil_div(content->columns.count, content->panel_width);
}

static uint64_t key_of(const kith_content_request *request)
{
    const kith_node_type *type = request->encoder->type;
    uint64_t key = kith_hash(request->key, &request->dtype, sizeof request->dtype);
    for (const kith_column *column = type->columns; column < type->columns + type->column_count;
         column++) {
        if (!column->fingerprint) return 0;
        key = kith_hash(key, &column->fingerprint, sizeof column->fingerprint);
    }
    if (!request->rows) return key;
    return kith_hash(key, request->rows, (size_t)request->count * sizeof *request->rows);
}

static kith_entry entry_of(const kith_content *content, int64_t panel, uint64_t key)
{
    const kith_matrix m = content->panels[panel];
    const int64_t shape[] = {content->columns.first + panel * content->panel_width, m.cols, m.rows};
    return (kith_entry){"content", .key = key ? kith_hash(key, shape, sizeof shape) : 0};
}

/* Finds all of the panels, or none. */
static kith_status find(kith_arena *arena, kith_content *content, uint64_t key, bool *found)
{
    *found = true;
    for (int64_t p = 0; *found && p < panel_count(content); p++) {
        kith_matrix *panel = &content->panels[p];
        int64_t bytes;
        KITH_TRY(
            kith_cache_find(arena, entry_of(content, p, key), (const void **)&panel->data, &bytes));
        *found = panel->data && bytes == kith_matrix_bytes(*panel);
    }
    for (int64_t p = 0; !*found && p < panel_count(content); p++)
        kith_release(arena, content->panels[p].data);
    return KITH_OK;
}

static kith_status encode(kith_device *device, const kith_content_request *request,
                          const kith_content *content)
{
    KITH_SCRATCH(scratch);
    kith_encoder own = *request->encoder;
    const int64_t first_column = content->columns.first;
    KITH_TRY(kith_matrix_clone(
        &scratch, device,
        kith_columns(own.content.directions, first_column, content->columns.count), KITH_F32,
        &own.content.directions));
    own.content.offset = kith_columns(own.content.offset, first_column, content->columns.count);
    return kith_encode_panels(device, &own, request->rows, content->panels);
}

static kith_status place_rows(kith_arena *arena, kith_content_request *request,
                              kith_content *content)
{
    /* Nearly all rows cost little more than all, which serve other requests too. */
    const int64_t stored = request->encoder->type->count;
    if (!request->rows || request->count > stored / 4 * 3) {
        request->rows = NULL;
        request->count = stored;
        return KITH_OK;
    }
    KITH_TRY(KITH_ALLOC(arena, &content->places, stored));
    for (int64_t i = 0; i < request->count; i++) content->places[request->rows[i]] = (uint32_t)i;
    return KITH_OK;
}

kith_status kith_content_open(kith_arena *arena, kith_device *device, kith_content_request request,
                              kith_content *out)
{
    *out = (kith_content){.columns = kith_own_columns(request.encoder->content.offset.cols)};
    if (out->columns.count == 0) return KITH_OK;
    KITH_TRY(place_rows(arena, &request, out));
    const int64_t width = out->columns.count;
    const int64_t bytes = request.count * width * (int64_t)kith_dtype_bytes(request.dtype);
    const bool held = kith_content_is_held((double)bytes);
    out->panel_width = held ? width : PANEL_WIDTH;
    KITH_TRY(KITH_ALLOC(arena, &out->panels, panel_count(out)));
    for (int64_t p = 0; p < panel_count(out); p++)
        out->panels[p] = kith_host_matrix(NULL, request.dtype, request.count,
                                          kith_min(out->panel_width, width - p * out->panel_width));

    const uint64_t key = key_of(&request);
    const double started = kith_now();
    bool found;
    KITH_TRY(find(arena, out, key, &found));
    if (found) kith_note("took the encoded features from an earlier run");
    if (found) return KITH_OK;
    for (kith_matrix *panel = out->panels; panel < out->panels + panel_count(out); panel++)
        KITH_TRY(held ? kith_alloc(arena, (void *)&panel->data, kith_matrix_bytes(*panel), 1)
                      : kith_alloc_cold(arena, (void *)&panel->data, kith_matrix_bytes(*panel)));
    KITH_TRY(encode(device, &request, out));
    if (!kith_cache_wants(kith_now() - started, held ? bytes : 0)) return KITH_OK;
    for (int64_t p = 0; p < panel_count(out); p++)
        KITH_TRY(kith_cache_keep(
            entry_of(out, p, key),
            &(kith_part){out->panels[p].data, kith_matrix_bytes(out->panels[p])}, 1));
    return KITH_OK;
}

kith_status kith_content_gather(const kith_content *content, int64_t column, const uint32_t *rows,
                                kith_matrix y)
{
    KITH_SCRATCH(scratch);
    if (content->places) {
        uint32_t *places;
        KITH_TRY(KITH_ALLOC(&scratch, &places, y.rows));
#pragma omp parallel for
        for (int64_t i = 0; i < y.rows; i++) places[i] = content->places[kith_row_at(rows, i)];
        rows = places;
    }
    for (int64_t done = 0, width; done < y.cols; done += width) {
        const int64_t at = column + done - content->columns.first,
                      within = at % content->panel_width;
        const kith_matrix panel = content->panels[at / content->panel_width];
        width = kith_min(y.cols - done, panel.cols - within);
        KITH_TRY(kith_matrix_gather(kith_columns(y, done, width),
                                    kith_columns(panel, within, width), rows));
    }
    return KITH_OK;
}
