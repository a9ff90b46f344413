#include "features/components.h"

#include "base/job.h"
#include "features/eigen.h"
#include "graph/csr.h"

enum { OVERSAMPLING = 16, POWER_STEPS = 3 };

/* A direction with a smaller share of the largest variance is rounding error. */
#define NEGLIGIBLE 1e-6

kith_status kith_components_apply(const kith_components *components, const kith_mixed *x,
                                  kith_matrix y)
{
    const kith_matrix directions = components->directions;
    const int64_t dense = x->dense.cols;
    kith_matrix offsets = components->offset;
    offsets.stride = 0;
    KITH_TRY(kith_matrix_assign(y, offsets));
    if (dense)
        KITH_TRY(KITH_RUN(
            y.device, gemm,
            &(kith_gemm){y, x->dense, kith_rows(directions, 0, dense), .accumulate = true}));
    if (!x->sparse.cols) return KITH_OK;
    return KITH_RUN(y.device, spmm,
                    &(kith_spmm){.y = y,
                                 .x = kith_rows(directions, dense, x->sparse.cols),
                                 .a = kith_sparse_of(&x->sparse),
                                 .scale = 1,
                                 .restart = y,
                                 .restart_scale = 1});
}

typedef struct {
    kith_device *device;
    const kith_mixed *sample;
    kith_adjacency transposed; /* of the sparse part */
    kith_components basis;
    kith_matrix scores, spare,
        square; /* shaped like the sample's scores, the directions, and k × k */
    float *host;
    double *vectors, *values;
} search;

/* Scores the sample, and sets the offset so that the scores are centred. */
static kith_status score_sample(search *s)
{
    const kith_matrix offset = s->basis.offset;
    kith_matrix repeated = offset;
    repeated.stride = 0;
    KITH_TRY(kith_matrix_zero(offset));
    KITH_TRY(kith_components_apply(&s->basis, s->sample, s->scores));
    KITH_TRY(KITH_RUN(s->device, column_sums, offset.data, s->scores));
    KITH_TRY(
        KITH_RUN(s->device, copy,
                 &(kith_copy){offset, offset, .count = 1, .scale = -1 / (float)s->scores.rows}));
    return KITH_RUN(
        s->device, copy,
        &(kith_copy){s->scores, repeated, .count = s->scores.rows, .scale = 1, .accumulate = true});
}

/* directions = sampleᵀ scores. The scores are centred, so the sample need not be. */
static kith_status pull_back(search *s)
{
    const int64_t dense = s->sample->dense.cols, sparse = s->sample->sparse.cols;
    if (dense)
        KITH_TRY(KITH_RUN(s->device, gemm,
                          &(kith_gemm){kith_rows(s->basis.directions, 0, dense), s->sample->dense,
                                       s->scores, .transpose_a = true}));
    if (!sparse) return KITH_OK;
    return KITH_RUN(s->device, spmm,
                    &(kith_spmm){.y = kith_rows(s->basis.directions, dense, sparse),
                                 .x = s->scores,
                                 .a = kith_sparse_of(&s->transposed.edges),
                                 .scale = 1});
}

/* Turns the directions by the eigenvectors of xᵀx, each scaled by (its value / unit)^power. */
static kith_status turn(search *s, kith_matrix x, double unit, double power)
{
    const int64_t k = s->square.cols;
    const kith_matrix host = kith_host_matrix(s->host, KITH_F32, k, k);
    KITH_TRY(KITH_RUN(s->device, gemm, &(kith_gemm){s->square, x, x, .transpose_a = true}));
    KITH_TRY(kith_matrix_assign(host, s->square));
    for (int64_t i = 0; i < k * k; i++) s->vectors[i] = s->host[i];
    KITH_TRY(kith_eigen(s->vectors, k, s->values));

    for (int64_t i = 0; i < k; i++) {
        const bool real = s->values[i] > NEGLIGIBLE * s->values[0] && s->values[i] > 1e-20;
        const double scale = real ? pow(s->values[i] / unit, power) : 0;
        for (int64_t j = 0; j < k; j++) s->host[i * k + j] = (float)(scale * s->vectors[i * k + j]);
    }
    KITH_TRY(kith_matrix_assign(s->square, host));
    KITH_TRY(KITH_RUN(s->device, gemm,
                      &(kith_gemm){s->spare, s->basis.directions, s->square, .transpose_b = true}));
    kith_matrix_swap(&s->basis.directions, &s->spare);
    return kith_progress(NULL, 0, 0);
}

static kith_status prepare(kith_arena *arena, search *s, int64_t k)
{
    const int64_t rows = s->sample->dense.rows;
    const int64_t columns = s->sample->dense.cols + s->sample->sparse.cols;
    KITH_TRY(kith_matrix_new(arena, s->device, columns, k, KITH_F32, &s->basis.directions));
    KITH_TRY(kith_matrix_new(arena, s->device, columns, k, KITH_F32, &s->spare));
    KITH_TRY(kith_matrix_new(arena, s->device, 1, k, KITH_F32, &s->basis.offset));
    KITH_TRY(kith_matrix_new(arena, s->device, rows, k, KITH_F32, &s->scores));
    KITH_TRY(kith_matrix_new(arena, s->device, k, k, KITH_F32, &s->square));
    KITH_TRY(KITH_ALLOC(arena, &s->host, k * k));
    KITH_TRY(KITH_ALLOC(arena, &s->vectors, k * k));
    KITH_TRY(KITH_ALLOC(arena, &s->values, k));
    if (!s->sample->sparse.cols) return KITH_OK;
    return kith_csr_transpose(arena, &(kith_adjacency){.edges = s->sample->sparse}, &s->transposed);
}

/* With no more columns than directions, the random ones already span everything. */
static kith_status find(search *s, kith_components_request request)
{
    const kith_matrix directions = s->basis.directions;
    const double rows = (double)s->scores.rows;
    KITH_TRY(KITH_RUN(s->device, randomise, directions, request.key, NULL, 1));
    for (int step = 0; step < POWER_STEPS && directions.rows > directions.cols; step++) {
        KITH_TRY(score_sample(s));
        KITH_TRY(pull_back(s));
        KITH_TRY(turn(s, s->basis.directions, 1, -0.5));
    }
    KITH_TRY(turn(s, s->basis.directions, 1, -0.5));
    KITH_TRY(score_sample(s));
    KITH_TRY(turn(s, s->scores, rows, request.whiten ? -0.5 : 0));
    return score_sample(s);
}

kith_status kith_components_fit(kith_device *device, const kith_mixed *sample,
                                kith_components_request request, kith_archive *archive,
                                const char *group)
{
    KITH_SCRATCH(scratch);
    search s = {.device = device, .sample = sample};
    KITH_TRY(prepare(&scratch, &s, request.width + OVERSAMPLING));
    if (s.scores.rows && s.basis.directions.rows) KITH_TRY(find(&s, request));
    KITH_TRY(kith_archive_put(archive, device, group, "directions",
                              kith_columns(s.basis.directions, 0, request.width)));
    return kith_archive_put(archive, device, group, "offset",
                            kith_columns(s.basis.offset, 0, request.width));
}

kith_status kith_components_load(kith_arena *arena, kith_device *device,
                                 const kith_archive *archive, const char *group, int64_t columns,
                                 kith_components *out)
{
    kith_matrix directions, offset;
    KITH_TRY(kith_archive_get(archive, group, "directions", KITH_F32, columns, -1, &directions));
    KITH_TRY(kith_archive_get(archive, group, "offset", KITH_F32, 1, directions.cols, &offset));
    KITH_TRY(kith_matrix_clone(arena, device, directions, KITH_F32, &out->directions));
    return kith_matrix_clone(arena, device, offset, KITH_F32, &out->offset);
}
