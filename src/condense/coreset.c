/* Choosing real nodes: at random, by herding, or as k centres. */
#include "base/random.h"
#include "condense/miniature.h"

#include <string.h>

/* One group's candidates. Picking one swaps it to the front. */
typedef struct {
    uint32_t *places;
    int64_t count, width;
    const float *embeddings; /* a row per place */
    float *mean, *goal;
    float *gaps; /* per place: to the nearest pick */
} candidates;

static float distance(const candidates *c, int64_t i, const float *point)
{
    const float *row = c->embeddings + c->places[i] * c->width;
    float sum = 0;
    for (int64_t j = 0; j < c->width; j++) sum += (row[j] - point[j]) * (row[j] - point[j]);
    return sum;
}

/* Herding takes the node that brings the picks' mean nearest to the group's. K-center starts in the
 * same way, and then takes the node furthest from every pick. */
static void pick_next(const candidates *c, int64_t picked, kith_picking picking)
{
    const bool spreads = picking == KITH_PICK_KCENTER && picked > 0;
    int64_t best = picked;
    float least = INFINITY;
    for (int64_t i = picked; i < c->count; i++) {
        const float cost = spreads ? -c->gaps[c->places[i]] : distance(c, i, c->goal);
        best = cost < least ? i : best;
        least = fminf(cost, least);
    }
    const uint32_t place = c->places[best];
    const float *row = c->embeddings + place * c->width;
    c->places[best] = c->places[picked];
    c->places[picked] = place;
    for (int64_t j = 0; j < c->width; j++) c->goal[j] += c->mean[j] - row[j];
    for (int64_t i = picked + 1; picking == KITH_PICK_KCENTER && i < c->count; i++)
        c->gaps[c->places[i]] =
            fminf(picked ? c->gaps[c->places[i]] : INFINITY, distance(c, i, row));
}

static void pick_by_embedding(const candidates *c, int64_t wanted, kith_picking picking)
{
    memset(c->mean, 0, (size_t)c->width * sizeof *c->mean);
    for (int64_t i = 0; i < c->count; i++)
        for (int64_t j = 0; j < c->width; j++)
            c->mean[j] += c->embeddings[c->places[i] * c->width + j] / (float)c->count;
    memcpy(c->goal, c->mean, (size_t)c->width * sizeof *c->mean);
    for (int64_t picked = 0; picked < wanted; picked++) pick_next(c, picked, picking);
}

/* The embeddings are a GCN's log probabilities. */
static kith_status embed(kith_arena *arena, const kith_material *material, const kith_pool *pool,
                         candidates *c)
{
    const int64_t count = pool->count;
    float *rows;
    KITH_TRY(kith_material_teach(arena, material, "gcn", pool, &rows));
    for (int64_t i = 0; i < count * c->width; i++) rows[i] = logf(fmaxf(rows[i], 1e-12F));
    c->embeddings = rows;
    KITH_TRY(KITH_ALLOC(arena, &c->mean, c->width));
    KITH_TRY(KITH_ALLOC(arena, &c->goal, c->width));
    return KITH_ALLOC(arena, &c->gaps, count);
}

/* The edges come from the view that training may see. */
static kith_status induce(kith_arena *arena, const kith_material *material, const uint32_t *nodes,
                          const uint32_t *places, kith_miniature *out)
{
    KITH_SCRATCH(scratch);
    kith_view view;
    uint32_t *numbers, *from, *to; /* per row of the graph: one more than its node in the result */
    float *weight;
    int64_t room = 0, count = 0;
    KITH_TRY(kith_view_for_fitting(&scratch, material->survey, &view));
    KITH_TRY(KITH_ALLOC(&scratch, &numbers, material->graph.types->count));
    const kith_csr *edges = &view.relations->forward;
    const uint32_t *rows = view.types->rows;
    for (int64_t i = 0; i < out->x.rows; i++) numbers[nodes[places[i]]] = (uint32_t)i + 1;
    for (int64_t node = 0; node < edges->rows; node++)
        room += numbers[kith_row_at(rows, node)] ? kith_csr_degree(edges, node) : 0;
    KITH_TRY(KITH_ALLOC(arena, &from, room));
    KITH_TRY(KITH_ALLOC(arena, &to, room));
    KITH_TRY(KITH_ALLOC(arena, &weight, room));
    for (int64_t node = 0; node < edges->rows; node++) {
        const uint32_t own = numbers[kith_row_at(rows, node)];
        for (uint64_t e = edges->offset[node]; own && e < edges->offset[node + 1]; e++) {
            const uint32_t other = numbers[kith_row_at(rows, edges->index[e])];
            if (other <= own) continue;
            from[count] = own - 1;
            to[count] = other - 1;
            weight[count++] = edges->value ? edges->value[e] : 1;
        }
    }
    out->edges = (kith_edge_list){.count = count, from, to, weight};
    return KITH_OK;
}

kith_status kith_pick_coreset(kith_arena *arena, const kith_material *material,
                              const kith_pool *pool, kith_picking picking, kith_miniature *out)
{
    KITH_SCRATCH(scratch);
    candidates c = {.width = material->lens.decision.classes};
    int64_t *first;
    uint32_t *picks;
    KITH_TRY(kith_share_budget(&scratch, material, pool, &first));
    KITH_TRY(kith_miniature_new(arena, material, first, out));
    KITH_TRY(KITH_ALLOC(&scratch, &picks, out->x.rows));
    KITH_TRY(KITH_ALLOC(&scratch, &c.places, pool->count));
    if (picking != KITH_PICK_RANDOM) KITH_TRY(embed(&scratch, material, pool, &c));
    for (int64_t g = 0; g < pool->members.rows; g++) {
        const int64_t wanted = first[g + 1] - first[g];
        c.count = kith_csr_degree(&pool->members, g);
        memcpy(c.places, pool->members.index + pool->members.offset[g],
               (size_t)c.count * sizeof *c.places);
        kith_shuffle(c.places, c.count, kith_random(material->key, (uint64_t)g));
        if (picking != KITH_PICK_RANDOM) pick_by_embedding(&c, wanted, picking);
        memcpy(picks + first[g], c.places, (size_t)wanted * sizeof *picks);
    }

    /* Without hops, a stage's nodes are the pool's. */
    kith_stage stage;
    KITH_TRY(kith_pool_stage(&scratch, material, pool, 0, &stage));
    KITH_TRY(kith_stage_spread(arena, &stage, picks, out->x.rows, 0, 0, &out->x));
    return induce(arena, material, pool->nodes, picks, out);
}
