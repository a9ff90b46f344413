/* Times the library's inner operations on the files that their peers leave in a folder:
 * matrix.npz and dense.npy. It writes its own result there as ours.f32. */
#include "base/job.h"
#include "base/sort.h"
#include "features/cleora.h"
#include "table/npy.h"
#include "table/npz.h"

#include <string.h>
#include <unistd.h>

enum { REPEATS = 5, ITERATIONS = 8, BITS = 8, BATCH = 512 };

typedef struct {
    kith_arena *arena;
    kith_device *device;
    kith_csr matrix;
    kith_matrix dense, result;
    float seconds[REPEATS];
} probe;

static kith_status time_cleora(probe *p)
{
    kith_matrix spare;
    KITH_TRY(kith_matrix_clone(p->arena, p->device, p->dense, p->device->precision, &p->result));
    KITH_TRY(kith_matrix_clone(p->arena, p->device, p->dense, p->device->precision, &spare));
    for (int i = 0; i < REPEATS; i++) {
        KITH_TRY(kith_matrix_assign(p->result, p->dense));
        const double started = kith_now();
        KITH_TRY(kith_cleora_iterate(&(kith_walk){.step.edges = p->matrix}, ITERATIONS, &p->result,
                                     &spare));
        p->seconds[i] = (float)(kith_now() - started) / ITERATIONS;
    }
    return KITH_OK;
}

/* The result is the last batch. */
static kith_status time_sketches(probe *p)
{
    const int64_t items = p->dense.rows, width = p->dense.cols << BITS;
    kith_sketch job = {.bits = BITS, .scale = 1};
    KITH_TRY(kith_matrix_new(p->arena, p->device, items, p->dense.cols, KITH_U8, &job.codes));
    for (int64_t i = 0; i < items * p->dense.cols; i++)
        ((uint8_t *)job.codes.data)[i] = (uint8_t)((const float *)p->dense.data)[i];
    KITH_TRY(kith_sparse_new(p->arena, BATCH, width, width, &job.out));

    for (int i = 0; i < REPEATS; i++) {
        const double started = kith_now();
        for (int64_t first = 0; first < p->matrix.rows; first += BATCH) {
            kith_csr batch = p->matrix;
            batch.offset += first;
            batch.rows = job.out.rows = kith_min(BATCH, p->matrix.rows - first);
            job.members = kith_sparse_of(&batch);
            KITH_TRY(KITH_RUN(p->device, clear, &job.out));
            KITH_TRY(KITH_RUN(p->device, sketch, &job));
        }
        p->seconds[i] = (float)(kith_now() - started);
    }
    KITH_TRY(kith_matrix_new(p->arena, p->device, job.out.rows, width, KITH_F32, &p->result));
    return KITH_RUN(p->device, densify, p->result, &job.out, NULL);
}

static kith_status run(const char *name, const char *precision)
{
    KITH_SCRATCH(arena);
    probe p = {.arena = &arena};
    kith_dense dense;
    KITH_TRY(kith_job_begin(&arena, &(kith_job_settings){0}));
    KITH_TRY(kith_device_open(&arena, "cpu", precision, &p.device));
    KITH_TRY(kith_npz_read(&arena, "matrix.npz", &p.matrix));
    KITH_TRY(kith_npy_read(&arena, "dense.npy", &dense));
    p.dense = kith_host_matrix(dense.data, dense.dtype, dense.rows, dense.cols);
    KITH_TRY(strcmp(name, "cleora") == 0 ? time_cleora(&p) : time_sketches(&p));

    float *values;
    const int64_t rows = p.result.rows, cols = p.result.cols;
    KITH_TRY(KITH_ALLOC(&arena, &values, rows * cols));
    KITH_TRY(kith_matrix_assign(kith_host_matrix(values, KITH_F32, rows, cols), p.result));
    unlink("ours.f32");
    printf("{\"seconds\": %g}\n", kith_select(p.seconds, REPEATS, REPEATS / 2));
    return kith_file_save("ours.f32", values, (size_t)(rows * cols) * sizeof *values);
}

int main(int count, char **arguments)
{
    if (count != 4 || chdir(arguments[2]) != 0) {
        fputs("usage: kith_probe cleora|sketches FOLDER fp32|bf16\n", stderr);
        return 2;
    }
    if (run(arguments[1], arguments[3]) == KITH_OK) return 0;
    fprintf(stderr, "%s\n", kith_last_error());
    return 1;
}
