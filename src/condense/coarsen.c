/* Coarsening by Loukas's variation neighbourhoods. Level after level, it contracts the
 * neighbourhoods over which the graph's smoothest signals vary least. Smoothed noise stands for the
 * eigenvectors. */
#include "base/job.h"
#include "base/sort.h"
#include "condense/miniature.h"
#include "features/propagate.h"

enum { SIGNALS = 32, SMOOTHINGS = 20 };

typedef struct {
    const kith_material *material;
    kith_view view;
    kith_csr edges;    /* of this level: symmetric, without loops or repeats */
    uint32_t *part_of; /* per node of the view: its node at this level, or KITH_NO_GROUP */
} coarsening;

/* Replaces the level by one in which node i has joined to[i]. */
static kith_status contract(kith_arena *arena, coarsening *c, const uint32_t *to, int64_t count)
{
    KITH_SCRATCH(scratch);
    const kith_csr *old = &c->edges;
    uint64_t *pairs, *offset;
    uint32_t *entries, *index;
    float *value;
    int64_t listed = 0, filled = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &pairs, kith_csr_entries(old)));
    KITH_TRY(KITH_ALLOC(&scratch, &entries, kith_csr_entries(old)));
    for (int64_t i = 0; i < old->rows; i++) {
        for (uint64_t e = old->offset[i]; e < old->offset[i + 1]; e++) {
            const uint32_t a = to[i], b = to[old->index[e]];
            if (a == b || a == KITH_NO_GROUP || b == KITH_NO_GROUP) continue;
            pairs[listed] = (uint64_t)a << 32 | b;
            entries[listed++] = kith_bits_of(old->value ? old->value[e] : 1);
        }
    }
    KITH_TRY(kith_sort_keys(pairs, entries, listed));
    KITH_TRY(KITH_ALLOC(arena, &offset, count + 1));
    KITH_TRY(KITH_ALLOC(arena, &index, listed));
    KITH_TRY(KITH_ALLOC(arena, &value, listed));
    for (int64_t e = 0; e < listed; e++) {
        if (e == 0 || pairs[e] != pairs[e - 1]) {
            index[filled++] = (uint32_t)pairs[e];
            offset[(pairs[e] >> 32) + 1]++;
        }
        value[filled - 1] += kith_float_of(entries[e]);
    }
    for (int64_t i = 0; i < count; i++) offset[i + 1] += offset[i];
    for (int64_t i = 0; i < c->view.types->count; i++)
        if (c->part_of[i] != KITH_NO_GROUP) c->part_of[i] = to[c->part_of[i]];
    c->edges = (kith_csr){count, count, offset, index, value};
    return KITH_OK;
}

static uint32_t group_at(const coarsening *c, int64_t node)
{
    return c->material->group_of[kith_row_at(c->view.types->rows, node)];
}

/* A piece of the graph that holds no training node can teach nothing. */
static kith_status keep_labelled_pieces(kith_arena *arena, coarsening *c)
{
    KITH_SCRATCH(scratch);
    const kith_csr *edges = &c->edges;
    uint32_t *to, *queue, count = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &to, edges->rows));
    KITH_TRY(KITH_ALLOC(&scratch, &queue, edges->rows));
    for (uint32_t i = 0; i < edges->rows; i++) {
        c->part_of[i] = i;
        to[i] = group_at(c, i) == KITH_NO_GROUP ? KITH_NO_GROUP : count;
        if (to[i] == count) queue[count++] = i;
    }
    for (uint32_t at = 0; at < count; at++)
        for (uint64_t e = edges->offset[queue[at]]; e < edges->offset[queue[at] + 1]; e++)
            if (to[edges->index[e]] == KITH_NO_GROUP)
                queue[to[edges->index[e]] = count++] = edges->index[e];
    return contract(arena, c, to, count);
}

static kith_status smooth_noise(kith_arena *arena, const coarsening *c, kith_matrix *x)
{
    kith_device *device = c->material->device;
    const int64_t count = c->edges.rows;
    kith_matrix y;
    float *shares;
    KITH_TRY(KITH_ALLOC(arena, &shares, count));
    for (int64_t i = 0; i < count; i++)
        shares[i] = (float)(1 / fmax(kith_csr_weight(&c->edges, i), 1e-30));
    KITH_TRY(kith_matrix_new(arena, device, count, SIGNALS, KITH_F32, x));
    KITH_TRY(kith_matrix_new(arena, device, count, SIGNALS, KITH_F32, &y));
    KITH_TRY(KITH_RUN(device, randomise, *x, c->material->key, NULL, 1));
    for (int i = 0; i < SMOOTHINGS; i++) {
        KITH_TRY(kith_propagate(&(kith_step){c->edges, .row_scale = shares},
                                (kith_hop){.restart = *x, .restart_scale = 0.5F, .fade = 0.5F}, *x,
                                y));
        kith_matrix_swap(x, &y);
    }
    return KITH_OK;
}

/* Orders the nodes by what contracting their neighbourhoods costs, per node that it removes. */
static kith_status rank_neighbourhoods(const coarsening *c, uint32_t *order)
{
    KITH_SCRATCH(scratch);
    const kith_csr *edges = &c->edges;
    kith_matrix x;
    uint64_t *costs;
    KITH_TRY(smooth_noise(&scratch, c, &x));
    KITH_TRY(KITH_ALLOC(&scratch, &costs, edges->rows));
#pragma omp parallel for schedule(dynamic, 256)
    for (int64_t i = 0; i < edges->rows; i++) {
        const float *own = kith_matrix_at(x, i, 0);
        float cost = 0;
        for (uint64_t e = edges->offset[i]; e < edges->offset[i + 1]; e++) {
            const float *other = kith_matrix_at(x, edges->index[e], 0);
            for (int j = 0; j < SIGNALS; j++)
                cost += edges->value[e] * (own[j] - other[j]) * (own[j] - other[j]);
        }
        order[i] = (uint32_t)i;
        costs[i] = kith_bits_of(cost * (float)kith_csr_weight(edges, i) /
                                (float)kith_max(kith_csr_degree(edges, i), 1));
    }
    return kith_sort_keys(costs, order, edges->rows);
}

/* The part that a node must join because all of its neighbours are taken, as a hub's leaves are; or
 * -1. */
static int64_t host_of(const kith_csr *edges, const uint32_t *to, uint32_t node)
{
    uint64_t heaviest = edges->offset[node];
    for (uint64_t e = heaviest; e < edges->offset[node + 1]; e++) {
        if (to[edges->index[e]] == KITH_NO_GROUP) return -1;
        heaviest = edges->value[e] > edges->value[heaviest] ? e : heaviest;
    }
    return kith_csr_degree(edges, node) ? (int64_t)to[edges->index[heaviest]] : -1;
}

/* A level removes at most a third of the nodes, and leaves no fewer than the budget. */
static kith_status coarsen_once(kith_arena *arena, coarsening *c)
{
    KITH_SCRATCH(scratch);
    const kith_csr *edges = &c->edges;
    int64_t to_remove = kith_min(edges->rows - c->material->size, kith_ceil_div(edges->rows, 3));
    uint32_t *order, *to, count = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &order, edges->rows));
    KITH_TRY(KITH_ALLOC(&scratch, &to, edges->rows));
    KITH_TRY(rank_neighbourhoods(c, order));
    for (int64_t i = 0; i < edges->rows; i++) to[i] = KITH_NO_GROUP;
    for (const uint32_t *node = order; node < order + edges->rows; node++) {
        if (to[*node] != KITH_NO_GROUP) continue;
        const int64_t host = to_remove ? host_of(edges, to, *node) : -1;
        to[*node] = host < 0 ? count++ : (uint32_t)host;
        to_remove -= host >= 0;
        for (uint64_t e = edges->offset[*node]; to_remove && e < edges->offset[*node + 1]; e++) {
            if (to[edges->index[e]] != KITH_NO_GROUP) continue;
            to[edges->index[e]] = to[*node];
            to_remove--;
        }
    }
    return contract(arena, c, to, count);
}

/* Where the graph has more pieces than the budget has nodes, those with most labels stay. */
static kith_status keep_best(kith_arena *arena, coarsening *c)
{
    KITH_SCRATCH(scratch);
    const int64_t count = c->edges.rows, kept = kith_min(count, c->material->size);
    uint64_t *labels;
    uint32_t *order, *to;
    KITH_TRY(KITH_ALLOC(&scratch, &labels, count));
    KITH_TRY(KITH_ALLOC(&scratch, &order, count));
    KITH_TRY(KITH_ALLOC(&scratch, &to, count));
    for (int64_t i = 0; i < c->view.types->count; i++)
        if (group_at(c, i) != KITH_NO_GROUP) labels[c->part_of[i]]++;
    for (uint32_t i = 0; i < count; i++) order[i] = i;
    KITH_TRY(kith_sort_keys(labels, order, count));
    for (uint32_t i = 0; i < count; i++) to[order[count - 1 - i]] = i < kept ? i : KITH_NO_GROUP;
    return contract(arena, c, to, kept);
}

/* Each node gets its members' mean features, and their commonest label. */
static kith_status average(kith_arena *arena, const coarsening *c, kith_miniature *out)
{
    KITH_SCRATCH(scratch);
    const kith_material *m = c->material;
    const int64_t count = c->edges.rows, groups = m->groups.rows;
    kith_pool pool = {0};
    uint32_t *part_of, *votes;
    float *shares;
    KITH_TRY(KITH_ALLOC(&scratch, &pool.nodes, c->view.types->count));
    KITH_TRY(KITH_ALLOC(&scratch, &part_of, m->graph.types->count));
    KITH_TRY(KITH_ALLOC(&scratch, &votes, count * groups));
    KITH_TRY(KITH_ALLOC(&scratch, &shares, count));
    KITH_TRY(KITH_ALLOC(arena, &out->groups, count));
    for (int64_t i = 0; i < count; i++) out->groups[i] = KITH_NO_GROUP;
    for (int64_t i = 0; i < c->view.types->count; i++) {
        const uint32_t part = c->part_of[i], group = group_at(c, i);
        if (part == KITH_NO_GROUP) continue;
        part_of[pool.nodes[pool.count++] = (uint32_t)kith_row_at(c->view.types->rows, i)] = part;
        shares[part]++;
        if (group == KITH_NO_GROUP) continue;
        uint32_t *own = votes + part * groups, *leader = &out->groups[part];
        own[group]++;
        if (*leader == KITH_NO_GROUP || own[group] > own[*leader]) *leader = group;
    }

    kith_stage stage;
    kith_matrix rows;
    kith_sparse parts, members;
    KITH_TRY(kith_survey_sort(m->survey, pool.nodes, pool.count));
    KITH_TRY(kith_pool_stage(&scratch, m, &pool, 0, &stage));
    KITH_TRY(kith_stage_spread(&scratch, &stage, stage.examples, pool.count, 0, 0, &rows));
    KITH_TRY(kith_assignment_new(&scratch, pool.count, count, &parts, &members));
    for (int64_t i = 0; i < pool.count; i++)
        parts.value[i] = 1 / shares[parts.index[i] = part_of[pool.nodes[i]]];
    KITH_TRY(KITH_RUN(m->device, transpose, &members, &parts, NULL));
    KITH_TRY(kith_matrix_new(arena, m->device, count, m->width, KITH_F32, &out->x));
    return KITH_RUN(m->device, spmm, &(kith_spmm){out->x, rows, members, .scale = 1});
}

/* Each edge weighs its share of the heavier end's edges, and so never more than that node's loop.
 */
static kith_status list_edges(kith_arena *arena, const kith_csr *edges, kith_edge_list *out)
{
    uint32_t *from, *to;
    float *weight;
    int64_t count = 0;
    KITH_TRY(KITH_ALLOC(arena, &from, kith_csr_entries(edges)));
    KITH_TRY(KITH_ALLOC(arena, &to, kith_csr_entries(edges)));
    KITH_TRY(KITH_ALLOC(arena, &weight, kith_csr_entries(edges)));
    for (uint32_t i = 0; i < edges->rows; i++) {
        for (uint64_t e = edges->offset[i]; e < edges->offset[i + 1] && edges->index[e] < i; e++) {
            const double heavier =
                fmax(kith_csr_weight(edges, i), kith_csr_weight(edges, edges->index[e]));
            from[count] = i;
            to[count] = edges->index[e];
            weight[count++] = (float)(edges->value[e] / fmax(heavier, 1e-30));
        }
    }
    *out = (kith_edge_list){.count = count, from, to, weight};
    return KITH_OK;
}

kith_status kith_coarsen(kith_arena *arena, const kith_material *material, kith_miniature *out)
{
    KITH_SCRATCH(scratch);
    coarsening c = {.material = material};
    KITH_TRY(kith_view_for_fitting(&scratch, material->survey, &c.view));
    KITH_TRY(KITH_ALLOC(&scratch, &c.part_of, c.view.types->count));
    c.edges = c.view.relations->forward;
    KITH_TRY(keep_labelled_pieces(&scratch, &c));
    while (c.edges.rows > material->size && kith_csr_entries(&c.edges)) {
        KITH_TRY(
            kith_progress("coarsening", c.view.types->count - c.edges.rows, c.view.types->count));
        KITH_TRY(coarsen_once(&scratch, &c));
    }
    KITH_TRY(keep_best(&scratch, &c));
    KITH_TRY(average(arena, &c, out));
    return list_edges(arena, &c.edges, &out->edges);
}
