/* What the paper's system computes ahead of training: codes, and propagated labels. */
#include "base/job.h"
#include "base/random.h"
#include "features/cleora.h"
#include "features/encoder.h"
#include "models/paper.h"

enum { CLEORA_WIDTH = 512, CLEORA_ITERATIONS = 3, LARGEST_CLIQUE = 20, FITTED_ITEMS = 1 << 16 };

static const kith_sketch_shape institution_shape = {KITH_INSTITUTION_DEPTH, KITH_INSTITUTION_BITS};

/* The first way from a type to itself, or to any type but itself and the labelled one; or -1. */
static kith_way find_way(const kith_view *view, int from, bool to_itself)
{
    for (kith_way way = 0; way < 2 * view->relation_count; way++) {
        const kith_route route = kith_route_of(view, way);
        const bool elsewhere = route.to != from && route.to != view->target;
        if (route.from == from && (to_itself ? route.to == from : elsewhere)) return way;
    }
    return -1;
}

kith_status kith_paper_graph_of(kith_arena *arena, const kith_view *view, kith_paper_graph *out)
{
    int64_t most = 0;
    uint64_t *zeros;
    for (int t = 0; t < view->type_count; t++) most = kith_max(most, view->types[t].count);
    KITH_TRY(KITH_ALLOC(arena, &zeros, most + 1));
    const kith_csr none = {.rows = most, .offset = zeros, .index = (const uint32_t *)zeros};
    const kith_route missing = {&none, &none, -1, -1, false};

    const kith_way citation = find_way(view, view->target, true);
    const kith_way authorship = find_way(view, view->target, false);
    const kith_route cites = citation < 0 ? missing : kith_route_of(view, citation);
    const kith_route written = authorship < 0 ? missing : kith_route_of(view, authorship);
    const kith_way affiliation = find_way(view, written.to, false);
    const kith_route belongs = affiliation < 0 ? missing : kith_route_of(view, affiliation);
    *out = (kith_paper_graph){
        .view = view,
        .authors = written.to,
        .institutions = belongs.to,
        .citation_relation = citation < 0 ? -1 : citation / 2,
        .authorship_relation = authorship < 0 ? -1 : authorship / 2,
        .cites = *cites.edges,
        .cited_by = *cites.reverse,
        .written_by = *written.edges,
        .writes = *written.reverse,
        .affiliated = *belongs.edges,
    };
    return KITH_OK;
}

/* Appends an author's distinct institutions, sampled down where they are many. */
static uint64_t add_clique(const kith_paper_graph *graph, int64_t author, uint64_t key,
                           uint32_t *out)
{
    const kith_csr *edges = &graph->affiliated;
    int64_t size = 0;
    for (uint64_t e = edges->offset[author]; e < edges->offset[author + 1]; e++)
        if (size == 0 || edges->index[e] != out[size - 1]) out[size++] = edges->index[e];
    if (size > LARGEST_CLIQUE)
        kith_shuffle(out, size, kith_random(key, graph->view->types[graph->authors].keys[author]));
    return size < 2 ? 0 : (uint64_t)kith_min(size, LARGEST_CLIQUE);
}

static kith_status embed_institutions(kith_arena *arena, const kith_setting *setting,
                                      const kith_paper_graph *graph, kith_matrix *vectors)
{
    const kith_view_type *institutions = &graph->view->types[graph->institutions];
    const uint64_t key = kith_recipe_key(setting->recipe, "institutions");
    uint64_t *offset;
    uint32_t *index;
    uint64_t *line_keys;
    int64_t lines = 0;
    KITH_TRY(KITH_ALLOC(arena, &line_keys, graph->affiliated.rows));
    KITH_TRY(KITH_ALLOC(arena, &offset, graph->affiliated.rows + 1));
    KITH_TRY(KITH_ALLOC(arena, &index, kith_csr_entries(&graph->affiliated)));
    for (int64_t author = 0; author < graph->affiliated.rows; author++) {
        offset[lines + 1] = offset[lines] + add_clique(graph, author, key, index + offset[lines]);
        line_keys[lines] = graph->view->types[graph->authors].keys[author];
        lines += offset[lines + 1] > offset[lines];
    }

    const kith_csr cliques = {lines, institutions->count, offset, index, NULL};
    const bool stars = kith_option_is(setting->recipe, "expansion", "star");
    kith_walk walk;
    kith_matrix spare;
    KITH_TRY((stars ? kith_walk_stars : kith_walk_cliques)(arena, &cliques, &walk));
    /* An institution in no clique keeps its starting vector, and so its identity. */
    walk.stay = 1e-9F;
    KITH_TRY(kith_matrix_new(arena, setting->device, walk.step.edges.rows, CLEORA_WIDTH, KITH_F32,
                             vectors));
    KITH_TRY(
        kith_matrix_new(arena, setting->device, vectors->rows, CLEORA_WIDTH, KITH_F32, &spare));
    KITH_TRY(KITH_RUN(setting->device, randomise, kith_rows(*vectors, 0, institutions->count), key,
                      institutions->keys, 1));
    if (stars)
        KITH_TRY(KITH_RUN(setting->device, randomise,
                          kith_rows(*vectors, institutions->count, lines), key, line_keys, 1));
    KITH_TRY(kith_cleora_iterate(&walk, CLEORA_ITERATIONS, vectors, &spare));
    vectors->rows = institutions->count;
    return KITH_OK;
}

static bool has_embedding(const kith_node_type *papers)
{
    return papers->column_count == 1 && papers->columns[0].kind == KITH_COLUMN_DENSE;
}

/* A lone vector column plays the part of RoBERTa as it is. Other features stand in through their
 * content, and with no features Cleora vectors do. */
static kith_status paper_vectors(kith_arena *arena, const kith_setting *setting,
                                 const kith_view *view, kith_paper_codes *out)
{
    KITH_SCRATCH(scratch);
    const kith_view_type *papers = &view->types[view->target];
    const kith_node_type *stored = papers->stored;
    out->vector_rows = papers->rows;
    if (has_embedding(stored)) {
        const kith_column *column = stored->columns;
        out->vectors = kith_host_matrix(column->dense, column->dtype, stored->count, column->width);
        return KITH_OK;
    }
    if (stored->column_count) {
        kith_encoder encoder;
        KITH_TRY(kith_encoder_load(&scratch, setting->device, setting->archive, stored,
                                   view->target, &encoder));
        return kith_encode_content(arena, setting->device, &encoder, &out->vectors);
    }
    kith_merged merged;
    KITH_TRY(kith_merge(&scratch, view, NULL, &merged));
    KITH_TRY(kith_cleora_of_view(arena, setting->device, view, &merged,
                                 kith_option_integer(setting->recipe, "content-width"),
                                 CLEORA_ITERATIONS, kith_recipe_key(setting->recipe, "cleora"),
                                 &out->vectors));
    out->vectors = kith_rows(out->vectors, merged.first[view->target], papers->count);
    out->vector_rows = NULL;
    return KITH_OK;
}

kith_status kith_paper_fit_codes(const kith_setting *setting, const kith_paper_graph *graph)
{
    KITH_SCRATCH(scratch);
    const kith_view *view = graph->view;
    const kith_node_type *papers = view->types[view->target].stored;
    const kith_options *recipe = setting->recipe;
    if (papers->column_count && !has_embedding(papers))
        KITH_TRY(kith_encoder_fit(setting->device, view, view->target,
                                  kith_option_integer(recipe, "content-width"),
                                  kith_recipe_key(recipe, "content"), setting->archive));

    kith_paper_codes sources;
    uint32_t *sample;
    int64_t count;
    KITH_TRY(paper_vectors(&scratch, setting, view, &sources));
    KITH_TRY(kith_sample_nodes(&scratch, view, view->target, FITTED_ITEMS, &sample, &count));
    for (int64_t i = 0; i < count; i++)
        sample[i] = (uint32_t)kith_row_at(sources.vector_rows, sample[i]);
    KITH_TRY(kith_emde_fit(setting->device, sources.vectors, sample, count, kith_sketch_of(recipe),
                           kith_recipe_key(recipe, "paper planes"), setting->archive, "papers"));
    if (graph->institutions < 0) return KITH_OK;

    kith_matrix vectors;
    KITH_TRY(embed_institutions(&scratch, setting, graph, &vectors));
    KITH_TRY(kith_sample_nodes(&scratch, view, graph->institutions, FITTED_ITEMS, &sample, &count));
    return kith_emde_fit(setting->device, vectors, sample, count, institution_shape,
                         kith_recipe_key(recipe, "institution planes"), setting->archive,
                         "institutions");
}

kith_status kith_paper_codes_of(kith_arena *arena, const kith_setting *setting,
                                const kith_paper_graph *graph, kith_paper_codes *out)
{
    KITH_SCRATCH(scratch);
    const kith_view *view = graph->view;
    *out = (kith_paper_codes){0};
    KITH_TRY(kith_progress("coding vectors", 0, 0));
    KITH_TRY(paper_vectors(arena, setting, view, out));
    KITH_TRY(kith_emde_encode(arena, setting->device, setting->archive, "papers",
                              kith_sketch_of(setting->recipe), out->vectors, out->vector_rows,
                              view->types[view->target].count, &out->papers));
    if (graph->institutions < 0) return KITH_OK;

    kith_matrix vectors;
    KITH_TRY(embed_institutions(&scratch, setting, graph, &vectors));
    return kith_emde_encode(arena, setting->device, setting->archive, "institutions",
                            institution_shape, vectors, NULL, vectors.rows, &out->institutions);
}

/* Papers start one-hot, and authors as the unit histogram of their papers. */
static kith_status seed(const kith_paper_graph *graph, const kith_csr *half, const int64_t *first,
                        kith_matrix y)
{
    const kith_sparse labels = kith_sparse_of(half);
    const kith_matrix papers = kith_rows(y, first[graph->view->target], half->rows);
    KITH_TRY(KITH_RUN(y.device, densify, papers, &labels, NULL));
    if (graph->authors < 0) return KITH_OK;
    kith_step writes = {.edges = graph->writes};
    writes.edges.value = NULL;
    return kith_propagate(&writes, (kith_hop){.unit_rows = true}, papers,
                          kith_rows(y, first[graph->authors], writes.edges.rows));
}

kith_status kith_paper_propagate(kith_arena *arena, kith_device *device,
                                 const kith_paper_graph *graph, const kith_csr *half,
                                 kith_paper_labels *out)
{
    KITH_SCRATCH(scratch);
    const kith_view *view = graph->view;
    bool *chosen;
    kith_merged merged;
    KITH_TRY(kith_progress("propagating", 0, 0));
    KITH_TRY(KITH_ALLOC(&scratch, &chosen, view->relation_count));
    for (int r = 0; r < view->relation_count; r++)
        chosen[r] = r == graph->citation_relation || r == graph->authorship_relation;
    KITH_TRY(kith_merge(&scratch, view, chosen, &merged));
    merged.edges.value = NULL;

    const int64_t nodes = merged.edges.rows;
    const kith_step step = {.edges = merged.edges};
    kith_matrix y, between;
    KITH_TRY(kith_matrix_new(&scratch, device, nodes, half->cols, device->precision, &y));
    KITH_TRY(kith_matrix_new(&scratch, device, nodes, half->cols, device->precision, &between));
    KITH_TRY(seed(graph, half, merged.first, y));
    KITH_TRY(kith_propagate(&step, (kith_hop){.unit_rows = true}, y, between));
    KITH_TRY(kith_propagate(&step, (kith_hop){0}, between, y));
    kith_release(&scratch, between.data);

    /* A row's length is its mass before scaling, over its mass after. */
    float *lengths, *after;
    uint16_t *unit;
    int64_t *first;
    KITH_TRY(KITH_ALLOC(arena, &lengths, nodes));
    KITH_TRY(KITH_ALLOC(&scratch, &after, nodes));
    KITH_TRY(KITH_ALLOC(arena, &unit, nodes * half->cols));
    KITH_TRY(KITH_ALLOC(arena, &first, view->type_count));
    KITH_TRY(KITH_RUN(device, unit_rows,
                      &(kith_unit_rows){y, y, .count = nodes, .length = 1, .masses = lengths}));
    KITH_TRY(KITH_RUN(device, unit_rows,
                      &(kith_unit_rows){y, y, .count = nodes, .length = 1, .masses = after}));
    for (int64_t i = 0; i < nodes; i++) lengths[i] = after[i] > 0 ? lengths[i] / after[i] : 0;
    for (int t = 0; t < view->type_count; t++) first[t] = merged.first[t];
    *out = (kith_paper_labels){*half, unit, lengths, first};
    return kith_matrix_assign(kith_host_matrix(unit, KITH_BF16, nodes, half->cols), y);
}
