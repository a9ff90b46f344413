#include "features/positions.h"

#include "base/random.h"
#include "features/encoder.h"
#include "features/slices.h"

enum { ITERATIONS = 8, FITTED_NODES = 32768, CHUNK_ROWS = 4096 };

/* For the blocks of a step, and the chunks of the whitening. */
enum { SLACK_BYTES = 16 << 20 };

typedef struct {
    uint64_t key;
    const kith_view *view;
    const int64_t *first;
} seeds;

static kith_status randomise(const void *state, int64_t first, kith_matrix rows)
{
    const seeds *s = state;
    for (int t = 0; t < s->view->type_count; t++) {
        const int64_t from = kith_max(first, s->first[t]);
        const int64_t count = kith_min(first + rows.rows, s->first[t + 1]) - from;
        if (count > 0)
            KITH_TRY(KITH_RUN(rows.device, randomise, kith_rows(rows, from - first, count), s->key,
                              s->view->types[t].keys + (from - s->first[t]), 1));
    }
    return KITH_OK;
}

static kith_status embed(kith_arena *arena, const kith_positions *positions, const kith_view *view,
                         const kith_merged *merged, kith_slices *x)
{
    const kith_dtype dtype = positions->device->precision;
    const int64_t nodes = merged->edges.rows, width = positions->cleora_width;
    const int64_t room = kith_max(kith_memory_available() - SLACK_BYTES - 8 * nodes, 1);
    const int64_t both =
        2 * nodes * kith_round_up(width, KITH_COLUMN_UNIT) * (int64_t)kith_dtype_bytes(dtype);
    kith_slices spare;
    KITH_TRY(
        kith_slices_new(arena, positions->device, nodes, width, dtype, both > room ? room : 0, x));
    KITH_TRY(kith_slices_spare(arena, x, false, &spare));
    KITH_TRY(kith_slices_fill(x, 0, randomise, &(seeds){positions->key, view, merged->first}));
    for (int i = 0; i < ITERATIONS; i++) {
        const kith_slices last = *x;
        *x = spare;
        spare = last;
        KITH_TRY(kith_slices_step(&(kith_step){.edges = merged->edges}, &spare, x));
    }
    if (!x->cold) kith_release(arena, spare.parts->data);
    return KITH_OK;
}

/* y[i] is row first + nodes[i] of x, whitened. Unless length is zero, it is brought to that. */
static kith_status whiten(const kith_positions *positions, const kith_slices *x, int64_t first,
                          const uint32_t *nodes, float length, kith_matrix y)
{
    KITH_SCRATCH(scratch);
    kith_device *device = positions->device;
    kith_components whitening;
    kith_mixed chunk = {0};
    kith_matrix white;
    KITH_TRY(
        kith_components_load(&scratch, device, positions->archive, "cleora", x->cols, &whitening));
    if (whitening.offset.cols != positions->width)
        return kith_archive_damaged(positions->archive, "its whitening has the wrong width");
    KITH_TRY(kith_matrix_new(&scratch, device, CHUNK_ROWS, x->cols, KITH_F32, &chunk.dense));
    KITH_TRY(kith_matrix_new(&scratch, device, CHUNK_ROWS, positions->width, KITH_F32, &white));
    for (int64_t done = 0; done < y.rows; done += CHUNK_ROWS) {
        const int64_t size = kith_min(CHUNK_ROWS, y.rows - done);
        KITH_TRY(kith_slices_gather(kith_rows(chunk.dense, 0, size), x, first + (nodes ? 0 : done),
                                    nodes ? nodes + done : NULL));
        KITH_TRY(kith_components_apply(&whitening, &chunk, white));
        if (length > 0)
            KITH_TRY(KITH_RUN(device, unit_rows,
                              &(kith_unit_rows){white, white, .count = size, .length = length}));
        KITH_TRY(kith_matrix_assign(kith_rows(y, done, size), white));
    }
    return KITH_OK;
}

kith_status kith_positions_fit(kith_arena *arena, const kith_positions *positions,
                               const kith_view *view, kith_matrix *sample)
{
    KITH_SCRATCH(scratch);
    kith_merged merged;
    kith_slices vectors;
    kith_mixed raw = {0};
    uint32_t *nodes;
    int64_t count;
    KITH_TRY(kith_merge(&scratch, view, NULL, &merged));
    KITH_TRY(embed(&scratch, positions, view, &merged, &vectors));
    KITH_TRY(kith_sample_nodes(&scratch, view, view->target, FITTED_NODES, &nodes, &count));
    KITH_TRY(
        kith_matrix_new(&scratch, positions->device, count, vectors.cols, KITH_F32, &raw.dense));
    KITH_TRY(kith_slices_gather(raw.dense, &vectors, merged.first[view->target], nodes));
    const kith_components_request request = {positions->width, true,
                                             kith_stream(positions->key, "whitening")};
    KITH_TRY(kith_components_fit(positions->device, &raw, request, positions->archive, "cleora"));
    KITH_TRY(kith_matrix_new(arena, positions->device, count, positions->width,
                             positions->device->precision, sample));
    return whiten(positions, &vectors, merged.first[view->target], nodes, 0, *sample);
}

kith_status kith_positions_fill(const kith_positions *positions, const kith_view *view,
                                const kith_merged *merged, const uint32_t *nodes, float length,
                                kith_matrix y)
{
    KITH_SCRATCH(scratch);
    kith_slices vectors;
    KITH_TRY(kith_ranks_apart(&scratch));
    KITH_TRY(embed(&scratch, positions, view, merged, &vectors));
    return whiten(positions, &vectors, 0, nodes, length, y);
}

kith_status kith_positions_of(kith_arena *arena, const kith_positions *positions,
                              const kith_view *view, const kith_merged *merged, kith_matrix *out)
{
    KITH_SCRATCH(scratch);
    kith_slices vectors;
    KITH_TRY(embed(&scratch, positions, view, merged, &vectors));
    KITH_TRY(kith_matrix_anywhere(arena, positions->device, vectors.rows, positions->width,
                                  positions->device->precision, kith_memory_available() / 4, out));
    return whiten(positions, &vectors, 0, NULL, 0, *out);
}
