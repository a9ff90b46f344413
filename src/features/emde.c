#include "features/emde.h"

#include "base/job.h"
#include "base/random.h"
#include "base/sort.h"

enum { CHUNK_ROWS = 2048 };

/* Standardising the data is folded into the planes; the thresholds take care of its mean. That is
 * why projections are in fp32: bf16 would spend its digits on the mean. */
static kith_status draw_planes(kith_arena *arena, kith_matrix sample, int64_t planes, uint64_t key,
                               float **out)
{
    float *mean, *variance;
    KITH_TRY(KITH_ALLOC(arena, &mean, sample.cols));
    KITH_TRY(KITH_ALLOC(arena, &variance, sample.cols));
    KITH_TRY(KITH_ALLOC(arena, out, sample.cols * planes));
    if (sample.rows) KITH_TRY(KITH_RUN(sample.device, moments, mean, variance, sample));
    for (int64_t i = 0; i < sample.cols * planes; i++) {
        const float spread = variance[i / planes];
        (*out)[i] = spread > 1e-30F ? kith_normal(key, (uint64_t)i) / sqrtf(spread) : 0;
    }
    return KITH_OK;
}

/* Halfway from the median to the next value: a node right on a plane would change its code with
 * every change of rounding. */
static float median_gap(float *values, int64_t count)
{
    const float median = kith_select(values, count, (count - 1) / 2);
    float next = INFINITY;
    for (int64_t i = 0; i < count; i++) next = values[i] > median ? fminf(next, values[i]) : next;
    return isinf(next) ? median : median + (next - median) / 2;
}

kith_status kith_emde_fit(kith_device *device, kith_matrix x, const uint32_t *rows, int64_t count,
                          kith_sketch_shape shape, uint64_t key, kith_archive *archive,
                          const char *group)
{
    KITH_SCRATCH(scratch);
    const int64_t planes = (int64_t)shape.depth * shape.bits;
    kith_matrix sample, normals, projections;
    float *drawn, *host, *thresholds;
    KITH_TRY(kith_matrix_new(&scratch, device, count, x.cols, KITH_F32, &sample));
    KITH_TRY(kith_matrix_gather(sample, x, rows));
    KITH_TRY(draw_planes(&scratch, sample, planes, key, &drawn));
    KITH_TRY(kith_matrix_clone(&scratch, device, kith_host_matrix(drawn, KITH_F32, x.cols, planes),
                               KITH_F32, &normals));

    /* A row per plane, to take its median from. */
    KITH_TRY(kith_matrix_new(&scratch, device, planes, count, KITH_F32, &projections));
    KITH_TRY(KITH_RUN(
        device, gemm,
        &(kith_gemm){projections, normals, sample, .transpose_a = true, .transpose_b = true}));
    KITH_TRY(KITH_ALLOC(&scratch, &host, planes * count));
    KITH_TRY(KITH_ALLOC(&scratch, &thresholds, planes));
    KITH_TRY(kith_matrix_assign(kith_host_matrix(host, KITH_F32, planes, count), projections));
#pragma omp parallel for
    for (int64_t p = 0; p < planes; p++)
        thresholds[p] = count ? median_gap(host + p * count, count) : 0;

    KITH_TRY(kith_archive_put(archive, device, group, "planes", normals));
    return kith_archive_put(archive, device, group, "thresholds",
                            kith_host_matrix(thresholds, KITH_F32, 1, planes));
}

kith_status kith_emde_encode_into(kith_device *device, const kith_archive *archive,
                                  const char *group, kith_sketch_shape shape,
                                  const kith_coding *job, kith_matrix codes)
{
    KITH_SCRATCH(scratch);
    const kith_matrix x = job->x;
    const uint32_t *rows = job->rows;
    const int64_t planes = (int64_t)shape.depth * shape.bits;
    kith_matrix normals, thresholds, chunk, projections;
    KITH_TRY(kith_archive_get(archive, group, "planes", KITH_F32, x.cols, planes, &normals));
    KITH_TRY(kith_archive_get(archive, group, "thresholds", KITH_F32, 1, planes, &thresholds));
    KITH_TRY(kith_matrix_clone(&scratch, device, normals, KITH_F32, &normals));
    KITH_TRY(kith_matrix_new(&scratch, device, CHUNK_ROWS, x.cols, KITH_F32, &chunk));
    KITH_TRY(kith_matrix_new(&scratch, device, CHUNK_ROWS, planes, KITH_F32, &projections));

    for (int64_t first = 0; first < codes.rows; first += CHUNK_ROWS) {
        const int64_t size = kith_min(CHUNK_ROWS, codes.rows - first);
        KITH_TRY(kith_matrix_gather(kith_rows(chunk, 0, size), rows ? x : kith_rows(x, first, size),
                                    rows ? rows + first : NULL));
        KITH_TRY(KITH_RUN(device, gemm, &(kith_gemm){projections, chunk, .b = normals}));
        KITH_TRY(KITH_RUN(device, encode, kith_rows(codes, first, size),
                          kith_rows(projections, 0, size), thresholds.data, shape.bits));
        KITH_TRY(
            kith_progress(job->stage, kith_min(job->done + first + size, job->total), job->total));
    }
    return KITH_OK;
}

kith_status kith_emde_encode(kith_arena *arena, kith_device *device, const kith_archive *archive,
                             const char *group, kith_sketch_shape shape, kith_matrix x,
                             const uint32_t *rows, int64_t count, kith_matrix *codes)
{
    KITH_TRY(kith_matrix_new(arena, device, count, shape.depth, KITH_U8, codes));
    return kith_emde_encode_into(device, archive, group, shape, &(kith_coding){x, .rows = rows},
                                 *codes);
}
