#include "condense/material.h"

#include "base/job.h"
#include "base/random.h"
#include "base/sort.h"
#include "graph/classes.h"
#include "graph/csr.h"
#include "models/lens.h"

/* A teacher helps below this many labels, unless they are a quarter of the nodes already. */
enum { FEW_LABELS = 4096 };

kith_status kith_material_recipe(kith_arena *arena, const kith_material *material,
                                 const char *settings, json_t **out)
{
    static const char *const shared[] = {"seed", "whole-graph", "period"};
    kith_options recipe;
    KITH_TRY(kith_recipe_from(arena, NULL, &recipe));
    for (int i = 0; i < KITH_COUNT(shared); i++) {
        const json_t *value = json_object_get(material->options->given, shared[i]);
        if (value) KITH_TRY(kith_options_set_json(&recipe, shared[i], value));
    }
    *out = recipe.given;
    return kith_recipe_settle(&recipe, settings, "epochs checks");
}

/* groups and trust are per place in pool->nodes. */
static kith_status gather_pool(const kith_material *material, const uint32_t *groups,
                               const float *trust, kith_pool *pool)
{
    KITH_SCRATCH(scratch);
    uint32_t *places;
    kith_adjacency members;
    KITH_TRY(KITH_ALLOC(&scratch, &places, pool->count));
    for (int64_t i = 0; i < pool->count; i++) places[i] = (uint32_t)i;
    KITH_TRY(kith_csr_group(material->arena,
                            &(kith_edge_list){material->groups.rows, pool->count, pool->count,
                                              groups, places, trust, NULL},
                            &members));
    pool->members = members.edges;
    return KITH_OK;
}

/* Numbers the distinct rows of labels, commonest first, and gives one row that has each. */
static kith_status find_label_sets(kith_arena *arena, const kith_csr *labels, uint32_t *set_of,
                                   uint32_t **examples, int64_t *count)
{
    uint64_t *keys, *sizes;
    uint32_t *rows, *starts;
    KITH_TRY(KITH_ALLOC(arena, &keys, labels->rows));
    KITH_TRY(KITH_ALLOC(arena, &sizes, labels->rows));
    KITH_TRY(KITH_ALLOC(arena, &rows, labels->rows));
    KITH_TRY(KITH_ALLOC(arena, &starts, labels->rows));
    for (int64_t r = 0; r < labels->rows; r++) {
        rows[r] = (uint32_t)r;
        for (uint64_t e = labels->offset[r]; e < labels->offset[r + 1]; e++)
            keys[r] = kith_random(keys[r], labels->index[e]);
    }
    KITH_TRY(kith_sort_keys(keys, rows, labels->rows));
    *count = 0;
    for (int64_t first = 0, end = 0; first < labels->rows; first = end) {
        while (end < labels->rows && keys[end] == keys[first]) end++;
        sizes[*count] = ~(uint64_t)(end - first);
        starts[(*count)++] = (uint32_t)first;
    }
    KITH_TRY(kith_sort_keys(sizes, starts, *count));
    for (int64_t set = 0; set < *count; set++) {
        for (uint64_t i = 0; i < ~sizes[set]; i++) set_of[rows[starts[set] + i]] = (uint32_t)set;
        starts[set] = rows[starts[set]];
    }
    *examples = starts;
    return KITH_OK;
}

/* Keeps each class's commonest set, and then the commonest of the others, up to `most` in all.
 * Leaving rare sets out gives the common ones more than a node each. Rows of the others get no
 * group. */
static kith_status keep_sets(const kith_csr *labels, int64_t most, uint32_t *set_of,
                             uint32_t *examples, int64_t *sets)
{
    KITH_SCRATCH(scratch);
    bool *covered, *needed;
    uint32_t *numbers, kept = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &covered, labels->cols));
    KITH_TRY(KITH_ALLOC(&scratch, &needed, *sets));
    KITH_TRY(KITH_ALLOC(&scratch, &numbers, *sets));
    for (int64_t set = 0; set < *sets; most -= needed[set++]) {
        for (uint64_t e = labels->offset[examples[set]]; e < labels->offset[examples[set] + 1];
             e++) {
            needed[set] |= !covered[labels->index[e]];
            covered[labels->index[e]] = true;
        }
    }
    for (int64_t set = 0; set < *sets; set++) {
        numbers[set] = needed[set] || most-- > 0 ? kept++ : KITH_NO_GROUP;
        if (numbers[set] != KITH_NO_GROUP) examples[numbers[set]] = examples[set];
    }
    for (int64_t r = 0; r < labels->rows; r++) set_of[r] = numbers[set_of[r]];
    *sets = kept;
    return KITH_OK;
}
static kith_status group_labels(kith_material *m)
{
    KITH_SCRATCH(scratch);
    const kith_strings *classes = &m->lens.protocol.classes;
    kith_pool *pool = &m->labelled;
    kith_csr labels;
    uint32_t *groups, *examples;
    int64_t sets, kept = 0;
    KITH_TRY(kith_nodes_in(m->arena, &m->graph, 1U << KITH_SPLIT_TRAIN, true, &pool->nodes,
                           &pool->count));
    KITH_TRY(kith_survey_sort(m->survey, pool->nodes, pool->count));
    KITH_TRY(kith_labels_of(&scratch, &m->graph, classes,
                            (kith_label_request){pool->nodes, pool->count, .splits = ~0U},
                            &labels));
    KITH_TRY(KITH_ALLOC(&scratch, &groups, pool->count));
    KITH_TRY(find_label_sets(&scratch, &labels, groups, &examples, &sets));
    KITH_TRY(keep_sets(&labels, kith_max(classes->count, m->size / 2), groups, examples, &sets));
    for (int64_t set = 0; set < sets; set++) examples[set] = pool->nodes[examples[set]];
    KITH_TRY(kith_labels_of(m->arena, &m->graph, classes,
                            (kith_label_request){examples, sets, .splits = ~0U}, &m->groups));

    KITH_TRY(KITH_ALLOC(m->arena, &m->group_of, m->graph.types->count));
    for (int64_t node = 0; node < m->graph.types->count; node++) m->group_of[node] = KITH_NO_GROUP;
    for (int64_t i = 0; i < pool->count; i++) {
        if (groups[i] == KITH_NO_GROUP) continue;
        pool->nodes[kept] = pool->nodes[i];
        m->group_of[pool->nodes[kept]] = groups[kept] = groups[i];
        kept++;
    }
    pool->count = kept;
    return gather_pool(m, groups, NULL, pool);
}

/* The lens's rows come first, and then the pool's: as a stage, and in fp32. Where edges are kept,
 * those take two hops, and may reach every node. The lens's rows and the stage can spill. */
static kith_status foresee(const kith_material *m, const kith_graph *source)
{
    KITH_SCRATCH(scratch);
    enum { MERGING_BYTES = 48 };
    const bool linked = kith_lens_keeps_edges(&m->lens);
    const double nodes = (double)source->types[source->labels.type].count;
    const double item = (double)kith_dtype_bytes(m->device->precision);
    uint32_t *labelled;
    int64_t labels, width;
    double edges = 0;
    KITH_TRY(kith_lens_width(m->device, &m->lens, source, &width));
    KITH_TRY(kith_nodes_in(&scratch, source, 1U << KITH_SPLIT_TRAIN, true, &labelled, &labels));
    for (int r = 0; linked && r < source->relation_count; r++)
        edges += MERGING_BYTES * (double)source->relations[r].count;
    const double encoded = 4 * nodes * (double)width, row = (linked ? 12 : 4) * (double)width;
    const double pool = linked || labels < FEW_LABELS ? nodes : (double)labels;
    const double held = kith_option_is(m->options, "method", "random") ? 0 : (double)labels;
    const double stage = pool * item * (double)width;
    return kith_job_foresee(
        (kith_needs){held * row, encoded + edges + fmax(encoded * item / 4, stage + pool * row),
                     kith_lens_spills(encoded) ? 2 * encoded : 0});
}

kith_status kith_material_open(kith_material *m, const kith_graph *source)
{
    KITH_SCRATCH(scratch);
    static const char *const encoding[] = {"tokens", "content-width", "cleora-width"};
    json_t *given;
    kith_csr valid;
    KITH_TRY(kith_material_recipe(&scratch, m, "", &given));
    for (int i = 0; i < KITH_COUNT(encoding); i++) {
        json_t *value = json_object_get(m->options->given, encoding[i]);
        if (value) KITH_TRY(kith_json_set(given, encoding[i], json_incref(value)));
    }
    KITH_TRY(kith_lens_fit(m->arena, m->device, source, given, &m->lens));
    KITH_TRY(foresee(m, source));
    KITH_TRY(kith_lens_apply(m->arena, m->device, &m->lens, source, true, &m->graph));
    KITH_TRY(kith_survey_open(m->arena, &m->graph, &m->lens.protocol, &m->survey));
    m->width = kith_encoded_width(m->graph.types);
    KITH_TRY(kith_labels_of(&scratch, &m->graph, &m->lens.protocol.classes,
                            (kith_label_request){NULL, m->graph.types->count,
                                                 1U << KITH_SPLIT_VALID, .known_only = true},
                            &valid));
    m->validates = kith_csr_entries(&valid) > 0;
    return group_labels(m);
}

kith_status kith_material_teach(kith_arena *arena, const kith_material *material, const char *model,
                                const kith_pool *pool, float **probabilities)
{
    KITH_SCRATCH(scratch);
    const int64_t classes = material->lens.decision.classes;
    kith_course course = {material->device, .graph = &material->graph};
    kith_model teacher;
    json_t *report;
    KITH_TRY(kith_material_recipe(&scratch, material, "", &course.given));
    KITH_TRY(kith_json_set(course.given, "model", json_string(model)));
    KITH_TRY(kith_json_own(&scratch, json_object(), &report));
    KITH_TRY(kith_progress("training a teacher", 0, 0));
    KITH_TRY(kith_job_hush(&scratch));
    KITH_TRY(kith_model_fit(&scratch, &course, &teacher, report));
    KITH_TRY(KITH_ALLOC(arena, probabilities, pool->count * classes));
    return kith_model_score(material->device, &teacher, &material->graph, pool->nodes, pool->count,
                            kith_collect, &(kith_collector){*probabilities, classes});
}

static kith_status ask_teacher(kith_material *m, kith_pool *pool)
{
    KITH_SCRATCH(scratch);
    const int64_t classes = m->groups.rows;
    float *probabilities, *trust;
    uint32_t *groups;
    KITH_TRY(kith_material_teach(&scratch, m, kith_option_text(m->options, "teacher"), pool,
                                 &probabilities));
    KITH_TRY(KITH_ALLOC(&scratch, &groups, pool->count));
    KITH_TRY(KITH_ALLOC(&scratch, &trust, pool->count));
    for (int64_t i = 0; i < pool->count; i++) {
        const float *row = probabilities + i * classes;
        const uint32_t *class_of = m->groups.index, own = m->group_of[pool->nodes[i]];
        for (uint32_t g = 0; g < classes; g++)
            groups[i] = row[class_of[g]] > row[class_of[groups[i]]] ? g : groups[i];
        trust[i] = own == KITH_NO_GROUP ? row[class_of[groups[i]]] : 1;
        if (own != KITH_NO_GROUP) groups[i] = own;
    }
    return gather_pool(m, groups, trust, pool);
}

kith_status kith_material_pool(kith_material *m, const kith_pool **out)
{
    kith_pool *taught = &m->taught;
    if (!taught->nodes) {
        KITH_TRY(kith_survey_fitting_rows(m->arena, m->survey, &taught->nodes, &taught->count));
        const bool few = m->labelled.count < kith_min(FEW_LABELS, taught->count / 4) ||
                         m->labelled.count < m->size;
        KITH_TRY(kith_option_choose_text(m->options, "teacher",
                                         few && !m->graph.labels.multi ? "appnp" : "none"));
        if (kith_option_is(m->options, "teacher", "none"))
            *taught = m->labelled;
        else
            KITH_TRY(ask_teacher(m, taught));
    }
    *out = taught;
    return KITH_OK;
}

/* Each group starts with one node. Each further node goes to the group with most labels per node.
 */
kith_status kith_share_budget(kith_arena *arena, const kith_material *material,
                              const kith_pool *limit, int64_t **first)
{
    const int64_t groups = material->groups.rows;
    KITH_TRY(KITH_ALLOC(arena, first, groups + 1));
    int64_t *sizes = *first + 1;
    for (int64_t given = 0; given < material->size; given++) {
        int64_t best = -1;
        double most = 0;
        for (int64_t g = 0; g < groups; g++) {
            const double claim = (double)kith_csr_degree(&material->labelled.members, g) /
                                 (sizes[g] ? (double)sizes[g] + 0.5 : 1e-12);
            if (claim <= most || (limit && sizes[g] == kith_csr_degree(&limit->members, g)))
                continue;
            most = claim;
            best = g;
        }
        if (best >= 0) sizes[best]++;
    }
    for (int64_t g = 0; g < groups; g++) sizes[g] += (*first)[g];
    return KITH_OK;
}

kith_status kith_pool_stage(kith_arena *arena, const kith_material *material, const kith_pool *pool,
                            int hops, kith_stage *out)
{
    KITH_SCRATCH(scratch);
    kith_archive archive;
    kith_view view;
    const kith_stage_request request = {
        material->survey,
        KITH_GCN_EDGES,
        {.hops = hops},
        true,
        .rows = {{material->device, .archive = &archive}, KITH_TOKENS_SPARSE, .length = 1},
        .may_spill = true};
    KITH_TRY(kith_archive_new(&scratch, &archive));
    KITH_TRY(kith_view_for_fitting(&scratch, material->survey, &view));
    KITH_TRY(kith_uniform_fit(&request.rows, &view, 0));
    return kith_stage_open(arena, &request, pool->nodes, pool->count, out);
}

kith_status kith_stage_spread(kith_arena *arena, const kith_stage *stage, const uint32_t *nodes,
                              int64_t count, int hops, float restart, kith_matrix *out)
{
    KITH_SCRATCH(scratch);
    kith_device *device = stage->dense.device;
    const int64_t dense = stage->dense.cols, width = dense + stage->sparse.cols;
    kith_reach reach;
    kith_matrix x, turns[2];
    KITH_TRY(kith_reach_new(&scratch, &stage->web, &reach));
    KITH_TRY(kith_reach_from(&reach, nodes, count, (kith_sampling){.hops = hops}));
    KITH_TRY(kith_matrix_new(hops ? &scratch : arena, device, reach.count, width, KITH_F32, &x));
    if (dense) KITH_TRY(kith_matrix_gather(kith_columns(x, 0, dense), stage->dense, reach.nodes));
    if (stage->sparse.cols) {
        const kith_sparse tokens = kith_sparse_of(&stage->sparse);
        KITH_TRY(
            KITH_RUN(device, densify, kith_columns(x, dense, tokens.cols), &tokens, reach.nodes));
    }
    *out = x;
    for (int hop = hops - 1; hop >= 0; hop--) {
        const kith_sparse edges = kith_reach_edges(&reach, hop);
        kith_matrix *y = &turns[hop % 2];
        if (hop == 0 || hop >= hops - 2)
            KITH_TRY(
                kith_matrix_new(hop ? &scratch : arena, device, edges.rows, width, KITH_F32, y));
        KITH_TRY(KITH_RUN(device, spmm,
                          &(kith_spmm){kith_rows(*y, 0, edges.rows), *out, edges,
                                       .restart = restart > 0 ? x : (kith_matrix){0},
                                       .scale = 1 - restart, .restart_scale = restart}));
        *out = *y;
    }
    return KITH_OK;
}

kith_status kith_pool_spread(kith_arena *arena, const kith_material *material,
                             const kith_pool *pool, int hops, float restart, kith_matrix *out)
{
    KITH_SCRATCH(scratch);
    kith_stage stage;
    uint32_t *nodes;
    if (!kith_lens_keeps_edges(&material->lens)) hops = 0; /* loops alone change nothing */
    KITH_TRY(kith_pool_stage(&scratch, material, pool, hops, &stage));
    KITH_TRY(KITH_ALLOC(&scratch, &nodes, pool->count));
    for (int64_t i = 0; i < pool->count; i++) nodes[i] = stage.examples[pool->members.index[i]];
    return kith_stage_spread(arena, &stage, nodes, pool->count, hops, restart, out);
}
