#include "features/positions.h"

#include "base/random.h"
#include "features/cleora.h"
#include "features/encoder.h"

enum { ITERATIONS = 8, FITTED_NODES = 32768, CHUNK_ROWS = 4096 };

static kith_status embed(kith_arena *arena, const kith_positions *positions, const kith_view *view,
                         const kith_merged *merged, kith_matrix *vectors)
{
    return kith_cleora_of_view(arena, positions->device, view, merged, positions->cleora_width,
                               ITERATIONS, positions->key, vectors);
}

/* Whitens the vectors a chunk at a time. */
static kith_status whiten(kith_arena *arena, const kith_positions *positions, kith_matrix vectors,
                          kith_matrix *white)
{
    KITH_SCRATCH(scratch);
    kith_device *device = positions->device;
    const int64_t width = positions->width;
    kith_components whitening;
    kith_mixed chunk = {0};
    kith_matrix result;
    KITH_TRY(kith_components_load(&scratch, device, positions->archive, "cleora", vectors.cols,
                                  &whitening));
    if (whitening.offset.cols != width)
        return kith_archive_damaged(positions->archive, "its whitening has the wrong width");
    KITH_TRY(kith_matrix_new(&scratch, device, CHUNK_ROWS, vectors.cols, KITH_F32, &chunk.dense));
    KITH_TRY(kith_matrix_new(&scratch, device, CHUNK_ROWS, width, KITH_F32, &result));
    KITH_TRY(kith_matrix_new(arena, device, vectors.rows, width, device->precision, white));
    for (int64_t first = 0; first < vectors.rows; first += CHUNK_ROWS) {
        const int64_t size = kith_min(CHUNK_ROWS, vectors.rows - first);
        KITH_TRY(
            kith_matrix_assign(kith_rows(chunk.dense, 0, size), kith_rows(vectors, first, size)));
        KITH_TRY(kith_components_apply(&whitening, &chunk, result));
        KITH_TRY(kith_matrix_assign(kith_rows(*white, first, size), result));
    }
    return KITH_OK;
}

kith_status kith_positions_fit(kith_arena *arena, const kith_positions *positions,
                               const kith_view *view, kith_matrix *sample)
{
    KITH_SCRATCH(scratch);
    kith_merged merged;
    kith_matrix vectors;
    kith_mixed raw = {0};
    uint32_t *nodes;
    int64_t count;
    KITH_TRY(kith_merge(&scratch, view, NULL, &merged));
    KITH_TRY(embed(&scratch, positions, view, &merged, &vectors));
    KITH_TRY(kith_sample_nodes(&scratch, view, view->target, FITTED_NODES, &nodes, &count));
    KITH_TRY(
        kith_matrix_new(&scratch, positions->device, count, vectors.cols, KITH_F32, &raw.dense));
    KITH_TRY(
        kith_matrix_gather(raw.dense, kith_rows(vectors, merged.first[view->target], 0), nodes));
    const kith_components_request request = {positions->width, true,
                                             kith_stream(positions->key, "whitening")};
    KITH_TRY(kith_components_fit(positions->device, &raw, request, positions->archive, "cleora"));
    return whiten(arena, positions, raw.dense, sample);
}

kith_status kith_positions_of(kith_arena *arena, const kith_positions *positions,
                              const kith_view *view, const kith_merged *merged, kith_matrix *out)
{
    KITH_SCRATCH(scratch);
    kith_matrix vectors;
    KITH_TRY(embed(&scratch, positions, view, merged, &vectors));
    return whiten(arena, positions, vectors, out);
}
