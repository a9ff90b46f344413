#include "kernels/gemm.h"

#include "kernels/matrix.h"

#include <dnnl.h>
#include <dnnl_debug.h>
#include <omp.h>
#include <string.h>

enum { A, B, C, BIAS, SCRATCH, OPERANDS };
enum { KEPT_PLANS = 256, FEWEST_ROUNDED_ROWS = 64 };

/* oneDNN holds about this much for each plan. The first few are part of every job's overhead, and a
 * small budget keeps fewer. */
enum { PLAN_BYTES = 336 << 10, FREE_PLANS = 16, PLAN_SHARE = 8 };

/* Everything that a product's generated code depends on. It has no padding, so memcmp works. */
typedef struct {
    struct {
        dnnl_dims_t dims, strides;
        int64_t dtype;
    } operand[SCRATCH];
    int64_t accumulate, threads;
} product_shape;

typedef struct {
    product_shape shape;
    dnnl_primitive_t primitive;
    dnnl_memory_t memory[OPERANDS];
    int64_t scratch_bytes;
} plan;

/* Creating a plan takes far longer than a small product, so the latest ones are kept. */
struct kith_gemm_plans {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    int64_t made, most;
    plan kept[KEPT_PLANS];
    char *padded[2]; /* for the last rows of a product whose rows vary */
    int64_t padded_bytes[2];
};

static kith_status check(dnnl_status_t status)
{
    if (status == dnnl_success) return KITH_OK;
    return kith_fail(status == dnnl_out_of_memory ? KITH_ENOMEM : KITH_EIO,
                     "oneDNN cannot run a dense product: %s", dnnl_status2str(status));
}

void kith_gemm_limit_isa(const char *isa)
{
    if (strcmp(isa, "avx2") == 0) dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2);
    if (strcmp(isa, "portable") == 0) dnnl_set_max_cpu_isa(dnnl_cpu_isa_sse41);
}

static bool has_isa(dnnl_cpu_isa_t isa)
{
    return (dnnl_get_effective_cpu_isa() & isa) == isa;
}

bool kith_gemm_bf16_is_fast(void)
{
    return has_isa(dnnl_cpu_isa_avx512_core_bf16);
}

bool kith_gemm_bf16_is_possible(void)
{
    return has_isa(dnnl_cpu_isa_avx512_core);
}

static void forget(plan *old)
{
    dnnl_primitive_destroy(old->primitive);
    for (int i = 0; i < OPERANDS; i++) dnnl_memory_destroy(old->memory[i]);
    memset(old, 0, sizeof *old);
}

static void close_plans(void *object)
{
    struct kith_gemm_plans *plans = object;
    for (int i = 0; i < KEPT_PLANS; i++) forget(&plans->kept[i]);
    dnnl_stream_destroy(plans->stream);
    dnnl_engine_destroy(plans->engine);
}

static kith_status open_plans(kith_device *device)
{
    struct kith_gemm_plans *plans;
    KITH_TRY(KITH_ALLOC(device->arena, &plans, 1));
    KITH_TRY(kith_defer(device->arena, close_plans, plans));
    KITH_TRY(check(dnnl_engine_create(&plans->engine, dnnl_cpu, 0)));
    KITH_TRY(check(dnnl_stream_create(&plans->stream, plans->engine, dnnl_stream_default_flags)));
    dnnl_set_primitive_cache_capacity(0); /* or it would hold on to a thousand forgotten plans */
    plans->most =
        kith_clamp(kith_memory_budget() / PLAN_SHARE / PLAN_BYTES, FREE_PLANS, KEPT_PLANS);
    device->plans = plans;
    return KITH_OK;
}

static void describe(product_shape *shape, int operand, kith_matrix m, bool transpose)
{
    shape->operand[operand].dims[transpose] = m.rows;
    shape->operand[operand].dims[!transpose] = m.cols;
    shape->operand[operand].strides[transpose] = m.stride;
    shape->operand[operand].strides[!transpose] = 1;
    shape->operand[operand].dtype = m.dtype == KITH_BF16 ? dnnl_bf16 : dnnl_f32;
}

/* What oneDNN needs only while it makes a plan. */
typedef struct {
    dnnl_memory_desc_t layout[SCRATCH];
    dnnl_primitive_attr_t attributes;
    dnnl_post_ops_t post_ops;
    dnnl_primitive_desc_t description;
} plan_parts;

static void destroy_parts(plan_parts *parts)
{
    for (int i = 0; i < SCRATCH; i++) dnnl_memory_desc_destroy(parts->layout[i]);
    dnnl_primitive_attr_destroy(parts->attributes);
    dnnl_post_ops_destroy(parts->post_ops);
    dnnl_primitive_desc_destroy(parts->description);
}

static kith_status make_plan(dnnl_engine_t engine, const product_shape *shape, plan *made)
{
    __attribute__((cleanup(destroy_parts))) plan_parts parts = {0};
    for (int i = 0; i < SCRATCH && shape->operand[i].dtype; i++) {
        KITH_TRY(check(dnnl_memory_desc_create_with_strides(
            &parts.layout[i], 2, shape->operand[i].dims, (dnnl_data_type_t)shape->operand[i].dtype,
            shape->operand[i].strides)));
        KITH_TRY(check(dnnl_memory_create(&made->memory[i], parts.layout[i], engine, NULL)));
    }
    KITH_TRY(check(dnnl_primitive_attr_create(&parts.attributes)));
    KITH_TRY(check(
        dnnl_primitive_attr_set_scratchpad_mode(parts.attributes, dnnl_scratchpad_mode_user)));
    if (shape->accumulate) {
        KITH_TRY(check(dnnl_post_ops_create(&parts.post_ops)));
        KITH_TRY(check(dnnl_post_ops_append_sum(parts.post_ops, 1, 0, dnnl_data_type_undef)));
        KITH_TRY(check(dnnl_primitive_attr_set_post_ops(parts.attributes, parts.post_ops)));
    }
    KITH_TRY(check(dnnl_matmul_primitive_desc_create(&parts.description, engine, parts.layout[A],
                                                     parts.layout[B], parts.layout[BIAS],
                                                     parts.layout[C], parts.attributes)));
    KITH_TRY(check(dnnl_primitive_create(&made->primitive, parts.description)));

    const_dnnl_memory_desc_t scratch =
        dnnl_primitive_desc_query_md(parts.description, dnnl_query_scratchpad_md, 0);
    KITH_TRY(check(dnnl_memory_create(&made->memory[SCRATCH], scratch, engine, NULL)));
    made->scratch_bytes = (int64_t)dnnl_memory_desc_get_size(scratch);
    made->shape = *shape;
    return KITH_OK;
}

static kith_status find_plan(kith_device *device, const kith_gemm *job, plan **found)
{
    product_shape shape = {.accumulate = job->accumulate, .threads = omp_get_max_threads()};
    describe(&shape, A, job->a, job->transpose_a);
    describe(&shape, B, job->b, job->transpose_b);
    describe(&shape, C, job->c, false);
    if (job->bias) describe(&shape, BIAS, kith_host_matrix(NULL, KITH_F32, 1, job->c.cols), false);

    struct kith_gemm_plans *plans = device->plans;
    for (*found = plans->kept; *found < plans->kept + kith_min(plans->made, plans->most); ++*found)
        if (memcmp(&(*found)->shape, &shape, sizeof shape) == 0) return KITH_OK;
    if (plans->made >= FREE_PLANS && plans->made < plans->most)
        KITH_TRY(kith_memory_withhold(device->arena, PLAN_BYTES));
    *found = &plans->kept[plans->made++ % plans->most];
    forget(*found);
    return make_plan(plans->engine, &shape, *found);
}

static kith_status run_product(kith_device *device, const kith_gemm *job)
{
    plan *chosen;
    void *scratch;
    KITH_TRY(find_plan(device, job, &chosen));
    KITH_TRY(kith_device_workspace(device, chosen->scratch_bytes, &scratch));

    static const int roles[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_BIAS,
                                DNNL_ARG_SCRATCHPAD};
    void *const data[] = {job->a.data, job->b.data, job->c.data, (void *)job->bias, scratch};
    dnnl_exec_arg_t arguments[OPERANDS];
    int count = 0;
    for (int i = 0; i < OPERANDS; i++) {
        if (!chosen->memory[i] || (i == SCRATCH && !chosen->scratch_bytes)) continue;
        KITH_TRY(check(dnnl_memory_set_data_handle(chosen->memory[i], data[i])));
        arguments[count++] = (dnnl_exec_arg_t){roles[i], chosen->memory[i]};
    }
    dnnl_stream_t stream = device->plans->stream;
    KITH_TRY(check(dnnl_primitive_execute(chosen->primitive, stream, count, arguments)));
    return check(dnnl_stream_wait(stream));
}

/* Replaces m by a copy of its rows from `first` on, with zeros after them. */
static kith_status pad(kith_device *device, int slot, int64_t first, int64_t rows, kith_matrix *m)
{
    struct kith_gemm_plans *plans = device->plans;
    const kith_matrix tail = kith_rows(*m, first, m->rows - first);
    KITH_TRY(KITH_RESERVE(device->arena, &plans->padded[slot], &plans->padded_bytes[slot],
                          rows * m->stride * (int64_t)kith_dtype_bytes(m->dtype)));
    *m = (kith_matrix){device, plans->padded[slot], m->dtype, rows, m->cols, m->stride};
    KITH_TRY(kith_matrix_zero(kith_rows(*m, tail.rows, rows - tail.rows)));
    return kith_matrix_assign(kith_rows(*m, 0, tail.rows), tail);
}

/* Runs a round number of a's rows, and then the rest padded to a round number: few plans then serve
 * every size. */
static kith_status run_rounded(kith_device *device, const kith_gemm *job)
{
    const int64_t rows = job->a.rows;
    int64_t unit = FEWEST_ROUNDED_ROWS;
    while (32 * unit <= rows) unit *= 2;
    const int64_t round = rows / unit * unit;

    kith_gemm part = *job;
    kith_matrix *partner = job->transpose_a ? &part.b : &part.c; /* it has a's rows */
    part.a.rows = partner->rows = round;
    if (round) KITH_TRY(run_product(device, &part));
    if (round && round == rows) return KITH_OK;

    part = *job;
    KITH_TRY(pad(device, 0, round, unit, &part.a));
    KITH_TRY(pad(device, 1, round, unit, partner));
    if (job->transpose_a && round) {
        part.accumulate = true;
        part.bias = NULL;
    }
    KITH_TRY(run_product(device, &part));
    if (job->transpose_a) return KITH_OK;
    return kith_matrix_assign(kith_rows(job->c, round, rows - round), part.c);
}

kith_status kith_cpu_gemm(kith_device *device, const kith_gemm *job)
{
    if (job->c.rows == 0 || job->c.cols == 0) return KITH_OK;
    if (!device->plans) KITH_TRY(open_plans(device));
    return job->rows_vary || job->a.rows == 0 ? run_rounded(device, job) : run_product(device, job);
}
