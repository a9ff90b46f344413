/* EMDE: from projections to one-byte codes, and from sets of codes to sparse sketches. */
#include "kernels/cpu/cpu.h"

kith_status KERNEL(encode)(kith_device *device, kith_matrix codes, kith_matrix projections,
                           const float *thresholds, int bits)
{
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, 2, projections.cols, 0, &buffers));
#pragma omp parallel for if (worth_threads(projections.rows * projections.cols))
    for (int64_t r = 0; r < projections.rows; r++) {
        const float *row = read_row(projections, r, own_row(buffers, 0));
        uint8_t *restrict above = (uint8_t *)own_row(buffers, 1);
        for (int64_t j = 0; j < projections.cols; j++) above[j] = row[j] > thresholds[j];

        /* The multiplication gathers the lowest bit of each of eight bytes into the top byte. */
        uint8_t *code = kith_matrix_at(codes, r, 0);
        for (int64_t d = 0; d < codes.cols; d++) {
            uint64_t flags;
            memcpy(&flags, above + d * bits, sizeof flags);
            flags &= 0x0101010101010101U >> (64 - 8 * bits);
            code[d] = (uint8_t)((flags * 0x0102040810204080U) >> 56);
        }
    }
    return KITH_OK;
}

/* counts holds zeros before and after. Returns how many entries were written. */
KITH_INLINE int64_t sketch_row(const kith_sketch *job, const uint32_t *members, int64_t count,
                               uint32_t *restrict counts, uint32_t *restrict index,
                               float *restrict value)
{
    const uint8_t *codes = job->codes.data;
    const int64_t depth = job->codes.cols, stride = job->codes.stride, width = 1 << job->bits;
    for (int64_t m = 0; m < count; m++) {
        if (m + 8 < count) prefetch_row(job->codes, members[m + 8]);
        const uint8_t *code = codes + members[m] * stride;
        for (int64_t d = 0; d < depth; d++) counts[d * width + code[d]]++;
    }

    /* Visit the members' cells or all cells, whichever are fewer. Every visit stores an entry, and
     * only a cell that was still full moves on from it: that avoids a branch. */
    int64_t filled = 0;
    for (int64_t d = 0; d < depth; d++) {
        uint32_t *cells = counts + d * width;
        const int64_t first = filled, column = job->first_column + d * width;
        float squares = 0;
        for (int64_t m = 0; m < kith_min(count, width); m++) {
            const int64_t cell = count < width ? codes[members[m] * stride + d] : m;
            const float hits = (float)cells[cell];
            index[filled] = (uint32_t)(column + cell);
            value[filled] = hits;
            filled += cells[cell] != 0;
            cells[cell] = 0;
            squares += hits * hits;
        }
        const float scale = job->scale / sqrtf(squares);
        for (int64_t e = first; e < filled; e++) value[e] *= scale;
    }
    return filled;
}

kith_status KERNEL(sketch)(kith_device *device, const kith_sketch *job)
{
    const kith_sparse *out = &job->out, *members = &job->members;
    const int64_t cells = job->codes.cols << job->bits;
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, 1, cells, 0, &buffers));

#pragma omp parallel if (out->rows >= 64)
    {
        uint32_t *counts = memset(own_row(buffers, 0), 0, (size_t)cells * sizeof *counts);
#pragma omp for schedule(dynamic, 16)
        for (int64_t i = 0; i < out->rows; i++) {
            const int64_t r = kith_row_at(job->rows, i);
            const int64_t count = (int64_t)(members->end[r] - members->begin[r]);
            if (count == 0) continue;
            out->end[i] +=
                (uint64_t)sketch_row(job, members->index + members->begin[r], count, counts,
                                     out->index + out->end[i], out->value + out->end[i]);
        }
    }
    return KITH_OK;
}
