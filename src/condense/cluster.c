/* Condensation without training: k-means within each class, after CGC and GECC. */
#include "base/job.h"
#include "base/random.h"
#include "condense/miniature.h"

#include <string.h>

/* k-means stops when fewer than one row in this many moves. */
enum { MOST_ROUNDS = 12, SETTLED = 50 };

typedef struct {
    kith_matrix rows, centres, products;
    const float *trust;      /* per row; or NULL */
    float *lengths, *totals; /* per centre */
    kith_sparse nearest;     /* one entry a row */
    kith_sparse members;     /* its transpose */
} clustering;

/* Returns how many rows moved. */
static int64_t choose_nearest(const clustering *c)
{
    int64_t moved = 0;
#pragma omp parallel for reduction(+ : moved) if (c->rows.rows * c->centres.rows > 1 << 14)
    for (int64_t i = 0; i < c->rows.rows; i++) {
        const float *products = kith_matrix_at(c->products, i, 0);
        uint32_t best = 0;
        float least = INFINITY;
        for (uint32_t k = 0; k < c->centres.rows; k++) {
            const float distance = c->lengths[k] - 2 * products[k];
            best = distance < least ? k : best;
            least = distance < least ? distance : least;
        }
        moved += c->nearest.index[i] != best;
        c->nearest.index[i] = best;
    }
    return moved;
}

/* A centre that lost its rows stays where it was. */
static kith_status move_centres(clustering *c)
{
    kith_device *device = c->rows.device;
    KITH_TRY(KITH_RUN(device, transpose, &c->members, &c->nearest, NULL));
    for (int64_t k = 0; k < c->centres.rows; k++) {
        float total = 0;
        for (uint64_t e = c->members.begin[k]; e < c->members.end[k]; e++)
            total += c->members.value[e];
        c->totals[k] = total > 0 ? 1 / total : 0;
        if (total > 0) KITH_TRY(kith_matrix_zero(kith_rows(c->centres, k, 1)));
    }
    return KITH_RUN(device, spmm,
                    &(kith_spmm){c->centres, c->rows, c->members, .row_scale = c->totals,
                                 .restart = c->centres, .scale = 1, .restart_scale = 1});
}

static kith_status find_centres(clustering c, uint64_t key)
{
    KITH_SCRATCH(scratch);
    kith_device *device = c.rows.device;
    const int64_t count = c.rows.rows, k = c.centres.rows;
    KITH_TRY(kith_matrix_new(&scratch, device, count, k, KITH_F32, &c.products));
    KITH_TRY(KITH_ALLOC(&scratch, &c.lengths, k));
    KITH_TRY(KITH_ALLOC(&scratch, &c.totals, k));
    KITH_TRY(kith_assignment_new(&scratch, count, k, &c.nearest, &c.members));
    for (int64_t i = 0; i < count; i++) {
        c.nearest.index[i] = (uint32_t)i;
        if (c.trust) c.nearest.value[i] = c.trust[i];
    }
    kith_shuffle(c.nearest.index, count, key);
    KITH_TRY(kith_matrix_gather(c.centres, c.rows, c.nearest.index));

    for (int round = 0; round < MOST_ROUNDS; round++) {
        for (int64_t centre = 0; centre < k; centre++) {
            const float *row = kith_matrix_at(c.centres, centre, 0);
            c.lengths[centre] = kith_dot(row, row, c.centres.cols);
        }
        KITH_TRY(KITH_RUN(device, gemm,
                          &(kith_gemm){c.products, c.rows, c.centres, .transpose_b = true}));
        const int64_t moved = choose_nearest(&c);
        KITH_TRY(move_centres(&c));
        if (round && moved * SETTLED < count) break;
    }
    return KITH_OK;
}

kith_status kith_cluster(kith_arena *arena, const kith_material *material, const kith_pool *pool,
                         kith_matrix rows, kith_miniature *out)
{
    KITH_SCRATCH(scratch);
    const kith_csr *members = &pool->members;
    int64_t *first;
    KITH_TRY(kith_share_budget(&scratch, material, pool, &first));
    KITH_TRY(kith_miniature_new(arena, material, first, out));
    for (int64_t g = 0; g < members->rows; g++) {
        const int64_t start = (int64_t)members->offset[g];
        KITH_TRY(kith_progress("clustering", g, members->rows));
        KITH_TRY(find_centres((clustering){kith_rows(rows, start, kith_csr_degree(members, g)),
                                           kith_rows(out->x, first[g], first[g + 1] - first[g]),
                                           .trust = members->value ? members->value + start : NULL},
                              kith_random(material->key, (uint64_t)g)));
    }
    return KITH_OK;
}
