#include "condense/samples.h"

#include "base/random.h"

enum { BATCH = 256, MANY_GROUPS = 16 };

/* The hops before the first product are exact, and are taken once. */
kith_status kith_samples_open(kith_arena *arena, const kith_material *material,
                              const kith_pool *pool, kith_matching kind, kith_samples *out)
{
    *out = (kith_samples){material, pool, kind.after,
                          .sweep = {arena, material->device, kind.shape,
                                    .varies = kind.after || pool->members.rows > MANY_GROUPS}};
    KITH_TRY(kith_pool_stage(arena, material, pool, kind.before + kind.after, &out->stage));
    KITH_TRY(kith_reach_new(arena, &out->stage.web, &out->all));
    KITH_TRY(kith_reach_new(arena, &out->stage.web, &out->sampled));
    KITH_TRY(kith_reach_from(&out->all, out->stage.examples, pool->count,
                             (kith_sampling){.hops = kind.after}));
    return kith_stage_spread(arena, &out->stage, out->all.nodes, out->all.count, kind.before, 0,
                             &out->z);
}

/* The product of the sample's two hops, with an entry per path. */
static kith_status join_hops(kith_samples *s)
{
    const kith_reach *reach = &s->sampled;
    const uint64_t *offset = reach->offset;
    uint64_t filled = 0;
    for (uint64_t e = 0; e < offset[reach->within[0]]; e++)
        filled += offset[reach->index[e] + 1] - offset[reach->index[e]];
    KITH_TRY(kith_sparse_reserve(s->sweep.arena, &s->q, reach->within[0], (int64_t)filled));
    kith_sparse *q = &s->q.a;
    filled = 0;
    for (int64_t i = 0; i < q->rows; q->end[i++] = filled) {
        for (uint64_t e = offset[i]; e < offset[i + 1]; e++) {
            for (uint64_t f = offset[reach->index[e]]; f < offset[reach->index[e] + 1]; f++) {
                q->index[filled] = reach->index[f];
                q->value[filled++] = reach->value[e] * reach->value[f];
            }
        }
    }
    s->sweep.q = *q;
    return KITH_OK;
}

kith_status kith_samples_gradient(kith_samples *s, const kith_probe *weights, int64_t group,
                                  uint64_t key, const kith_probe *out)
{
    static const int fanouts[] = {10, 5};
    const kith_csr *members = &s->pool->members;
    const int64_t size = kith_csr_degree(members, group), count = kith_min(size, BATCH);
    kith_sweep *sweep = &s->sweep;
    uint32_t batch[BATCH];
    for (int64_t i = 0; i < count; i++) {
        const uint64_t pick =
            size > BATCH ? kith_below(~key, (uint64_t)i, (uint64_t)size) : (uint64_t)i;
        batch[i] = s->stage.examples[members->index[members->offset[group] + pick]];
    }
    KITH_TRY(kith_reach_from(&s->sampled, batch, count, (kith_sampling){s->after, fanouts, key}));
    if (s->after == 1) sweep->q = kith_reach_edges(&s->sampled, 0);
    if (s->after == 2) KITH_TRY(join_hops(s));

    const int64_t senders = s->sampled.count;
    KITH_TRY(kith_sweep_resize(sweep, senders, count));
    KITH_TRY(KITH_RESERVE(sweep->arena, &s->rows, &s->room, senders));
    for (int64_t i = 0; i < senders; i++) s->rows[i] = s->all.place[s->sampled.nodes[i]] - 1;
    KITH_TRY(kith_matrix_gather(kith_rows(kith_without_bias(sweep->z), 0, senders), s->z, s->rows));
    KITH_TRY(kith_matrix_zero(kith_rows(sweep->targets, 0, count)));
    for (int64_t i = 0; i < count; i++)
        *(float *)kith_matrix_at(sweep->targets, i, s->material->groups.index[group]) = 1;
    KITH_TRY(kith_sweep_forward(sweep, weights));
    return kith_sweep_gradient(sweep, weights, 0, count, out);
}
