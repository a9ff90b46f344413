/* Feeding a graph network: drawing a batch's neighbourhoods from the stage, and their features. */
#include "base/cold.h"
#include "models/gnn.h"

enum { ROWS_WORTH_THREADS = 1024 };

static kith_status reserve_relation(kith_scene *scene, kith_relation_edges *relation, int hop,
                                    int64_t entries)
{
    kith_arena *arena = scene->net->arena;
    const int64_t *within = scene->reach.within, rows = kith_min(within[hop], entries);
    KITH_TRY(kith_sparse_reserve(arena, &relation->store, rows, entries));
    KITH_TRY(KITH_RESERVE(arena, &relation->receivers.rows, &relation->receivers.room, rows));
    if (!scene->attends) return KITH_OK;
    KITH_TRY(KITH_RESERVE(arena, &relation->senders.rows, &relation->senders.room,
                          kith_min(within[hop + 1], rows + entries)));
    return KITH_RESERVE(arena, &relation->places, &relation->place_room, within[hop + 1]);
}

/* Takes the edges of one kind, scaled to a mean. */
static void pick_relation(const kith_reach *reach, int hop, int kind, kith_relation_edges *relation)
{
    kith_sparse a = relation->store.a;
    uint64_t filled = a.begin[0] = 0;
    a.rows = 0;
    a.cols = reach->within[hop + 1];
    for (int64_t row = 0; row < reach->within[hop]; row++) {
        float total = 0;
        for (uint64_t e = reach->offset[row]; e < reach->offset[row + 1]; e++) {
            if (reach->kinds[e] != kind || reach->value[e] == 0) continue;
            a.index[filled] = reach->index[e];
            total += a.value[filled++] = reach->value[e];
        }
        if (filled == a.begin[a.rows]) continue;
        for (uint64_t e = a.begin[a.rows]; e < filled; e++) a.value[e] /= total;
        relation->receivers.rows[a.rows] = (uint32_t)row;
        a.end[a.rows++] = filled;
    }
    relation->receivers.count = a.rows;
    relation->edges.a = a;
    relation->edges.turned = false;
}

static uint32_t place_of(kith_relation_edges *relation, uint32_t node)
{
    if (!relation->places[node]) {
        relation->senders.rows[relation->senders.count++] = node;
        relation->places[node] = (uint32_t)relation->senders.count;
    }
    return relation->places[node] - 1;
}

static void number_senders(kith_relation_edges *relation)
{
    kith_sparse *a = &relation->edges.a;
    relation->senders.count = 0;
    for (int64_t i = 0; i < a->rows; i++) place_of(relation, relation->receivers.rows[i]);
    for (uint64_t e = 0; e < a->begin[a->rows]; e++) a->index[e] = place_of(relation, a->index[e]);
    a->cols = relation->senders.count;
    for (int64_t i = 0; i < a->cols; i++) relation->places[relation->senders.rows[i]] = 0;
}

static kith_status split_relations(kith_scene *scene, int hop)
{
    const kith_reach *reach = &scene->reach;
    const int kinds = scene->stage->kinds;
    kith_relation_edges *relations = scene->relations + (int64_t)hop * kinds;
    /* Until the receivers are listed, their count is that of the edges. */
    for (int kind = 0; kind < kinds; kind++) relations[kind].receivers.count = 0;
    for (uint64_t e = 0; e < reach->offset[reach->within[hop]]; e++)
        relations[reach->kinds[e]].receivers.count++;
    for (int kind = 0; kind < kinds; kind++)
        KITH_TRY(reserve_relation(scene, &relations[kind], hop, relations[kind].receivers.count));
#pragma omp parallel for schedule(dynamic) if (reach->within[hop] >= ROWS_WORTH_THREADS)
    for (int kind = 0; kind < kinds; kind++) {
        pick_relation(reach, hop, kind, &relations[kind]);
        if (scene->attends) number_senders(&relations[kind]);
    }
    return KITH_OK;
}

static kith_status draw(kith_scene *scene, const uint32_t *examples, uint64_t key)
{
    for (int64_t i = 0; i < scene->net->batch; i++)
        scene->batch[i] = (uint32_t)kith_row_at(scene->stage->examples, kith_row_at(examples, i));
    scene->sampling.key = key;
    KITH_TRY(kith_reach_from(&scene->reach, scene->batch, scene->net->batch, scene->sampling));
    for (int hop = 0; hop < scene->sampling.hops; hop++) {
        scene->hops[hop].a = kith_reach_edges(&scene->reach, hop);
        scene->hops[hop].turned = false;
        if (scene->relations) KITH_TRY(split_relations(scene, hop));
    }
    return KITH_OK;
}

static kith_status gather_neighbours(kith_scene *scene)
{
    kith_sparse edges = kith_reach_edges(&scene->reach, scene->sampling.hops - 1);
    const int64_t count = (int64_t)edges.begin[edges.rows];
    KITH_TRY(KITH_RESERVE(scene->net->arena, &scene->senders, &scene->sender_room, count));
    for (int64_t e = 0; e < count; e++) scene->senders[e] = scene->reach.nodes[edges.index[e]];
    edges.index = scene->senders;
    return KITH_RUN(scene->net->device, spmm,
                    &(kith_spmm){scene->gathered->value, scene->stage->dense, edges, .scale = 1});
}

static kith_status feed(kith_feeder *feeder, const uint32_t *examples, uint64_t key)
{
    kith_scene *scene = (kith_scene *)feeder;
    const kith_stage *stage = scene->stage;
    kith_net *net = scene->net;
    const kith_sparse tokens =
        stage->sparse.cols ? kith_sparse_of(&stage->sparse) : (kith_sparse){0};
    if (net->fixed && net->warm && !net->trainable)
        return KITH_OK; /* no dropout has thinned them */
    if (!net->fixed) {
        KITH_TRY(draw(scene, examples, key));
        KITH_TRY(kith_net_arrange(net));
    }
    for (int i = 0; i < scene->input_count; i++) {
        kith_tensor *input = scene->inputs[i];
        if (input->is_sparse)
            KITH_TRY(kith_feed_listed(net, input, &stage->sparse, scene->reach.nodes));
        else if (input->constant && net->warm)
            continue;
        else if (stage->sparse.cols && i == scene->input_count - 1)
            KITH_TRY(KITH_RUN(net->device, densify, input->value, &tokens, scene->reach.nodes));
        else
            KITH_TRY(kith_matrix_gather(
                input->value, kith_columns(stage->dense, i * input->value.cols, input->value.cols),
                scene->reach.nodes));
    }
    return scene->gathered && !(net->fixed && net->warm) ? gather_neighbours(scene) : KITH_OK;
}

kith_tensor *kith_scene_gathered(kith_scene *scene, kith_tensor *x)
{
    if (x != scene->inputs[0] || scene->stage->sparse.cols ||
        kith_is_cold(scene->stage->dense.data))
        return NULL;
    x->rows = &scene->reach.within[scene->sampling.hops - 1];
    return scene->gathered = kith_dense_input(scene->net, x->rows, x->value.cols);
}

/* Once a fixed batch has reached all that it can, further hops have the same edges. */
kith_edges *kith_scene_edges(kith_scene *scene, int hop)
{
    const int64_t *within = scene->reach.within;
    while (scene->net->fixed && hop > 0 && within[hop - 1] == within[hop]) hop--;
    return &scene->hops[hop];
}

kith_status kith_scene_open(kith_scene *scene, kith_examples examples)
{
    kith_net *net = scene->net;
    const kith_stage *stage = scene->stage;
    const int hops = scene->sampling.hops;
    scene->feeder.feed = feed;
    net->feeder = &scene->feeder;
    net->varies = !net->fixed && hops > 0;
    KITH_TRY(kith_reach_new(net->arena, &stage->web, &scene->reach));
    KITH_TRY(KITH_ALLOC(net->arena, &scene->batch, net->batch));
    KITH_TRY(KITH_ALLOC(net->arena, &scene->hops, hops));
    if (stage->web.with_kinds)
        KITH_TRY(KITH_ALLOC(net->arena, &scene->relations, (int64_t)hops * stage->kinds));
    if (net->fixed) KITH_TRY(draw(scene, examples.ids, 0));

    const int64_t *rows = &scene->reach.within[hops];
    for (int i = 0; stage->dense.cols && i < scene->blocks; i++)
        scene->inputs[scene->input_count++] =
            kith_dense_input(net, rows, stage->dense.cols / scene->blocks);
    const kith_csr *tokens = &stage->sparse;
    if (!tokens->cols) return net->status;
    const bool full = 2 * kith_csr_entries(tokens) > tokens->rows * tokens->cols;
    scene->inputs[scene->input_count++] =
        (full ? kith_dense_input : kith_listed_input)(net, rows, tokens->cols);
    return net->status;
}
