/* Refining synthetic nodes through kernel ridge regression, after KIP (Nguyen et al., 2021). The
 * regression on them has a closed form, and stands for a trained network; the nodes move so that it
 * labels real nodes well. Its kernel is t + BEND t², where t is the product of two rows over their
 * mean square, plus one. */
#include "base/job.h"
#include "base/random.h"
#include "condense/miniature.h"
#include "condense/probe.h"
#include "nn/optimiser.h"

#define BEND 0.3F
#define RIDGE 1.0F
#define SHARPNESS 10.0F /* turns the regression's outputs into logits */
#define RATE 0.01F      /* in units of a typical element */
enum { BATCH = 1024, STEPS = 200 };

typedef struct {
    const kith_material *material;
    const kith_pool *pool;
    kith_matrix real, x; /* real has a row per member of the pool, by group */
    uint32_t *groups;    /* per row of real */
    float scale;         /* of products */
    uint32_t *batch, *batch_groups;
    float *row_losses;

    /* Rows are the synthetic nodes, and then the batch. */
    kith_matrix rows, products, kernel, targets;
    kith_matrix factor, alphas, dalphas, logits, dlogits, dkernel, dx;
} ridge;

/* Cholesky's factor of the synthetic nodes' kernel, with the ridge added. */
static void factorise(const ridge *r)
{
    for (int64_t i = 0; i < r->x.rows; i++) {
        const float *kernel = kith_matrix_at(r->kernel, i, 0);
        float *row = kith_matrix_at(r->factor, i, 0);
        for (int64_t j = 0; j < i; j++) {
            const float *earlier = kith_matrix_at(r->factor, j, 0);
            row[j] = (kernel[j] - kith_dot(row, earlier, j)) / earlier[j];
        }
        row[i] = sqrtf(RIDGE + fmaxf(kernel[i] - kith_dot(row, row, i), 0));
    }
}

/* Solves for each row of b, in place. */
static void solve(kith_matrix factor, kith_matrix b)
{
#pragma omp parallel for if (factor.rows > 128)
    for (int64_t c = 0; c < b.rows; c++) {
        float *v = kith_matrix_at(b, c, 0);
        for (int64_t i = 0; i < factor.rows; i++) {
            const float *row = kith_matrix_at(factor, i, 0);
            v[i] = (v[i] - kith_dot(row, v, i)) / row[i];
        }
        for (int64_t i = factor.rows - 1; i >= 0; i--) {
            const float *row = kith_matrix_at(factor, i, 0), found = v[i] /= row[i];
            for (int64_t j = 0; j < i; j++) v[j] -= found * row[j];
        }
    }
}

/* Sets the kernel from the products; or takes dkernel back to them. */
static void bend(const ridge *r, bool backward)
{
#pragma omp parallel for
    for (int64_t i = 0; i < r->rows.rows; i++) {
        const float *products = kith_matrix_at(r->products, i, 0), scale = r->scale;
        float *out = kith_matrix_at(backward ? r->dkernel : r->kernel, i, 0);
        for (int64_t j = 0; j < r->x.rows; j++) {
            const float t = scale * products[j] + 1;
            out[j] = backward ? out[j] * scale * (1 + 2 * BEND * t) : t + BEND * t * t;
        }
    }
}

static kith_status draw_batch(const ridge *r, uint64_t key)
{
    kith_device *device = r->x.device;
    const kith_sparse classes = kith_sparse_of(&r->material->groups);
    for (uint64_t i = 0; i < BATCH; i++) {
        r->batch[i] = (uint32_t)kith_below(key, i, (uint64_t)r->real.rows);
        r->batch_groups[i] = r->groups[r->batch[i]];
    }
    KITH_TRY(kith_matrix_gather(kith_rows(r->rows, r->x.rows, BATCH), r->real, r->batch));
    return KITH_RUN(device, densify, kith_rows(r->targets, r->x.rows, BATCH), &classes,
                    r->batch_groups);
}

/* alphas and dalphas have a row per class. */
static kith_status find_gradient(const ridge *r)
{
    const int64_t n = r->x.rows;
    const kith_matrix across = kith_rows(r->kernel, n, BATCH), down = kith_rows(r->dkernel, 0, n);
    const bool multi = r->material->graph.labels.multi;
    KITH_TRY(kith_multiply(r->products, r->rows, r->x, KITH_TURN_B));
    bend(r, false);
    factorise(r);
    for (int64_t c = 0; c < r->alphas.rows; c++)
        for (int64_t i = 0; i < n; i++)
            *(float *)kith_matrix_at(r->alphas, c, i) =
                *(float *)kith_matrix_at(r->targets, i, c) - (multi ? 0.5F : 0);
    solve(r->factor, r->alphas);
    KITH_TRY(kith_multiply(r->logits, across, r->alphas, KITH_TURN_B));
    KITH_TRY(KITH_RUN(r->x.device, loss,
                      &(kith_loss){r->dlogits, r->logits, kith_rows(r->targets, n, BATCH), multi,
                                   SHARPNESS, NULL, r->row_losses}));

    KITH_TRY(kith_multiply(kith_rows(r->dkernel, n, BATCH), r->dlogits, r->alphas, 0));
    KITH_TRY(kith_multiply(r->dalphas, r->dlogits, across, KITH_TURN_A));
    solve(r->factor, r->dalphas);
    KITH_TRY(kith_matrix_scale(r->dalphas, r->dalphas, -1));
    KITH_TRY(kith_multiply(down, r->dalphas, r->alphas, KITH_TURN_A));
    KITH_TRY(kith_multiply(down, r->alphas, r->dalphas, KITH_TURN_A | KITH_ADD));
    bend(r, true);
    return kith_multiply(r->dx, r->dkernel, r->rows, KITH_TURN_A);
}

static kith_status open_ridge(kith_arena *arena, const kith_miniature *miniature, ridge *r)
{
    kith_device *device = r->material->device;
    const kith_csr *members = &r->pool->members;
    const int64_t n = miniature->x.rows, width = miniature->x.cols,
                  classes = r->material->groups.cols;
    const struct {
        kith_matrix *matrix;
        int64_t rows, cols;
    } buffers[] = {{&r->rows, n + BATCH, width},
                   {&r->products, n + BATCH, n},
                   {&r->kernel, n + BATCH, n},
                   {&r->dkernel, n + BATCH, n},
                   {&r->targets, n + BATCH, classes},
                   {&r->factor, n, n},
                   {&r->alphas, classes, n},
                   {&r->dalphas, classes, n},
                   {&r->logits, BATCH, classes},
                   {&r->dlogits, BATCH, classes},
                   {&r->dx, n, width}};
    for (int i = 0; i < KITH_COUNT(buffers); i++)
        KITH_TRY(kith_matrix_new(arena, device, buffers[i].rows, buffers[i].cols, KITH_F32,
                                 buffers[i].matrix));
    KITH_TRY(KITH_ALLOC(arena, &r->batch, BATCH));
    KITH_TRY(KITH_ALLOC(arena, &r->batch_groups, BATCH));
    KITH_TRY(KITH_ALLOC(arena, &r->row_losses, BATCH));
    KITH_TRY(KITH_ALLOC(arena, &r->groups, r->real.rows));
    for (uint32_t g = 0; g < members->rows; g++)
        for (uint64_t e = members->offset[g]; e < members->offset[g + 1]; e++) r->groups[e] = g;

    const kith_sparse labels = kith_sparse_of(&r->material->groups);
    double squares = 1e-30;
    r->x = kith_rows(r->rows, 0, n);
    KITH_TRY(kith_matrix_assign(r->x, miniature->x));
    for (int64_t i = 0; i < n; i++)
        squares += kith_dot(kith_matrix_at(r->x, i, 0), kith_matrix_at(r->x, i, 0), width);
    r->scale = (float)((double)n / squares);
    return KITH_RUN(device, densify, kith_rows(r->targets, 0, n), &labels, miniature->groups);
}

kith_status kith_refine(const kith_material *material, const kith_pool *pool, kith_matrix real,
                        const kith_miniature *miniature)
{
    KITH_SCRATCH(scratch);
    ridge r = {material, pool, .real = real};
    kith_optimiser optimiser;
    KITH_TRY(open_ridge(&scratch, miniature, &r));
    KITH_TRY(kith_optimiser_for(&scratch, r.x, &optimiser));
    const float element = 1 / sqrtf(r.scale * (float)r.x.cols);
    for (int step = 0; step < STEPS; step++) {
        KITH_TRY(kith_progress("refining", step, STEPS));
        KITH_TRY(draw_batch(&r, kith_random(kith_stream(material->key, "refine"), (uint64_t)step)));
        KITH_TRY(find_gradient(&r));
        KITH_TRY(kith_optimiser_move(&optimiser, r.x, r.dx, RATE * element));
    }
    return kith_matrix_assign(miniature->x, r.x);
}
