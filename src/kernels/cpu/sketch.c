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

/* Where a row's entries go. Every visit to a cell stores an entry, and only one with hits moves on
 * from it: that avoids a branch. */
typedef struct {
    uint32_t *restrict index;
    float *restrict value;
    int64_t filled;
} entries;

KITH_INLINE void visit(entries *out, uint32_t column, float value, bool has_hits)
{
    out->index[out->filled] = column;
    out->value[out->filled] = value;
    out->filled += has_hits;
}

enum { FEW_MEMBERS = 96, DEPTH_RUN = 64 };

typedef uint8_t code_run[DEPTH_RUN];

/* Compares all pairs of members, a vector of depth rows at a time. A cell's first member gets its
 * hits, and the others none. */
KITH_INLINE void count_by_pairs(const code_run *codes, int64_t count, code_run *hits,
                                uint16_t *squares)
{
    for (int64_t m = 0; m < count; m++) {
        code_run earlier = {0}, later = {0};
        for (int64_t k = 0; k < m; k++) {
            INDEPENDENT
            for (int d = 0; d < DEPTH_RUN; d++) earlier[d] += codes[k][d] == codes[m][d];
        }
        for (int64_t k = m; k < count; k++) {
            INDEPENDENT
            for (int d = 0; d < DEPTH_RUN; d++) later[d] += codes[k][d] == codes[m][d];
        }
        INDEPENDENT
        for (int d = 0; d < DEPTH_RUN; d++) {
            hits[m][d] = earlier[d] ? 0 : later[d];
            squares[d] += earlier[d] + later[d];
        }
    }
}

KITH_INLINE void sketch_few(const kith_sketch *job, const uint32_t *members, int64_t count,
                            int64_t first, entries *out)
{
    const int64_t depth = kith_min(DEPTH_RUN, job->codes.cols - first);
    _Alignas(CACHE_LINE) code_run codes[FEW_MEMBERS], hits[FEW_MEMBERS];
    uint16_t squares[DEPTH_RUN] = {0};
    float scales[DEPTH_RUN];
    /* The last rows are cut short, and the others run on into the next. */
    const uint8_t *end = kith_matrix_at(job->codes, job->codes.rows - 1, job->codes.cols);
    for (int64_t m = 0; m < count; m++) {
        const uint8_t *code = kith_matrix_at(job->codes, members[m], first);
        if (end - code >= DEPTH_RUN)
            memcpy(codes[m], code, DEPTH_RUN);
        else
            memcpy(memset(codes[m], 0, DEPTH_RUN), code, (size_t)depth);
    }
    count_by_pairs(codes, count, hits, squares);
    for (int d = 0; d < DEPTH_RUN; d++) scales[d] = job->scale / sqrtf(squares[d]);

    for (int64_t d = 0; d < depth; d++) {
        const uint32_t column = (uint32_t)(job->first_column + ((first + d) << job->bits));
#pragma GCC unroll 2
        for (int64_t m = 0; m < count; m++)
            visit(out, column + codes[m][d], scales[d] * (float)hits[m][d], hits[m][d]);
    }
}

/* counts has a cell per column, and holds zeros before and after. */
KITH_INLINE void sketch_many(const kith_sketch *job, const uint32_t *members, int64_t count,
                             uint32_t *restrict counts, entries *out)
{
    const int64_t depth = job->codes.cols, width = 1 << job->bits;
    for (int64_t m = 0; m < count; m++) {
        if (m + 8 < count) prefetch_row(job->codes, members[m + 8]);
        const uint8_t *code = kith_matrix_at(job->codes, members[m], 0);
        for (int64_t d = 0; d < depth; d++) counts[d * width + code[d]]++;
    }
    for (uint32_t *cells = counts; cells < counts + depth * width; cells += width) {
        const uint32_t column = (uint32_t)(job->first_column + (cells - counts));
        float squares = 0;
        INDEPENDENT
        for (int64_t c = 0; c < width; c++) squares += (float)cells[c] * (float)cells[c];
        const float scale = job->scale / sqrtf(squares);
        for (uint32_t c = 0; c < width; c++)
            visit(out, column + c, scale * (float)cells[c], cells[c]);
        memset(cells, 0, (size_t)width * sizeof *cells);
    }
}

KITH_INLINE void prefetch_members(const kith_sketch *job, int64_t i)
{
    const int64_t r = kith_row_at(job->rows, i);
    const uint64_t begin = job->members.begin[r];
    for (uint64_t e = begin; e < job->members.end[r] && e < begin + FEW_MEMBERS; e++)
        prefetch(kith_matrix_at(job->codes, job->members.index[e], 0),
                 job->codes.cols + CACHE_LINE);
}

kith_status KERNEL(sketch)(kith_device *device, const kith_sketch *job)
{
    const kith_sparse *out = &job->out, *lists = &job->members;
    const int64_t cells = job->codes.cols << job->bits;
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, 1, cells, 0, &buffers));

#pragma omp parallel if (out->rows >= 64)
    {
        uint32_t *counts = memset(own_row(buffers, 0), 0, (size_t)cells * sizeof *counts);
#pragma omp for schedule(dynamic, 16)
        for (int64_t i = 0; i < out->rows; i++) {
            const int64_t r = kith_row_at(job->rows, i);
            const int64_t count = (int64_t)(lists->end[r] - lists->begin[r]);
            const uint32_t *members = lists->index + lists->begin[r];
            entries row = {out->index + out->end[i], out->value + out->end[i], 0};
            if (i + 1 < out->rows) prefetch_members(job, i + 1);
            if (count > kith_min(FEW_MEMBERS, 1 << job->bits))
                sketch_many(job, members, count, counts, &row);
            else
                for (int64_t first = 0; count && first < job->codes.cols; first += DEPTH_RUN)
                    sketch_few(job, members, count, first, &row);
            out->end[i] += (uint64_t)row.filled;
        }
    }
    return KITH_OK;
}
