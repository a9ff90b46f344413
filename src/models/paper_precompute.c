/* What the paper's system computes ahead of training: the roles of the relations, vectors and
 * planes. */
#include "base/job.h"
#include "base/random.h"
#include "features/cleora.h"
#include "features/encoder.h"
#include "models/paper.h"

#include <string.h>

enum { CLEORA_ITERATIONS = 3, LARGEST_CLIQUE = 20 };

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

static kith_status read_left_out(const char *text, unsigned *out)
{
    static const char *const groups[] = {"sketches", "vector",      "institutions",
                                         "labels",   "propagation", "scalars"};
    for (const char *word = text; word; word = *word ? word + 1 : NULL) {
        const size_t length = strcspn(word, ",");
        int g = 0;
        while (g < KITH_COUNT(groups) &&
               (strlen(groups[g]) != length || strncmp(groups[g], word, length) != 0))
            g++;
        if (g == KITH_COUNT(groups))
            return kith_fail(KITH_EUSAGE,
                             "--leave-out takes sketches, vector, institutions, labels, "
                             "propagation or scalars, not '%.*s'",
                             (int)length, word);
        *out |= 1U << g;
        word += length;
    }
    return KITH_OK;
}

/* The missing relations share one array of zeros. */
static kith_status fill_missing(kith_arena *arena, kith_paper_graph *graph)
{
    const kith_view *view = graph->view;
    kith_csr *const all[] = {&graph->cites, &graph->cited_by, &graph->written_by, &graph->writes,
                             &graph->affiliated};
    const int64_t rows = kith_max(view->types[view->target].count, graph->writes.rows);
    uint64_t *zeros = NULL;
    for (int i = 0; i < KITH_COUNT(all); i++) {
        if (all[i]->offset) continue;
        if (!zeros) KITH_TRY(KITH_ALLOC(arena, &zeros, rows + 1));
        *all[i] = (kith_csr){.rows = rows, .offset = zeros, .index = (const uint32_t *)zeros};
    }
    return KITH_OK;
}

kith_status kith_paper_graph_of(kith_arena *arena, const kith_view *view,
                                const kith_options *recipe, kith_paper_graph *out)
{
    const kith_csr none = {0};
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
        .mutual = citation >= 0 && view->relations[citation / 2].undirected,
    };
    KITH_TRY(read_left_out(kith_option_text(recipe, "leave-out"), &out->left_out));
    return fill_missing(arena, out);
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

/* The walk of the cliques as one step. Institutions are few and authors many, so the pairs take far
 * less memory than a vector for each clique. */
static kith_status walk_pairs(kith_arena *arena, const kith_csr *cliques, kith_walk *out)
{
    KITH_SCRATCH(scratch);
    const int64_t count = cliques->cols;
    kith_sparse_store pairs = {0};
    kith_walk walk;
    double *sums;
    KITH_TRY(kith_walk_cliques(&scratch, cliques, &walk));
    KITH_TRY(KITH_ALLOC(&scratch, &sums, count));
    KITH_TRY(kith_sparse_reserve(arena, &pairs, count, 0));
    const kith_csr *joins = &walk.step.edges;
    for (int64_t i = 0; i < count; i++) {
        uint64_t end = pairs.a.begin[i];
        const int64_t most = kith_min(count, LARGEST_CLIQUE * kith_csr_degree(joins, i));
        KITH_TRY(kith_sparse_reserve(arena, &pairs, count, (int64_t)end + most));
        for (uint64_t j = joins->offset[i]; j < joins->offset[i + 1]; j++) {
            const uint32_t line = joins->index[j];
            for (uint64_t e = cliques->offset[line]; e < cliques->offset[line + 1]; e++) {
                if (sums[cliques->index[e]] == 0) pairs.a.index[end++] = cliques->index[e];
                sums[cliques->index[e]] += walk.inner.row_scale[line];
            }
        }
        pairs.a.end[i] = end;
        for (uint64_t e = pairs.a.begin[i]; e < end; e++) {
            pairs.a.value[e] = (float)sums[pairs.a.index[e]];
            sums[pairs.a.index[e]] = 0;
        }
    }
    *out = (kith_walk){.step.edges = {count, count, pairs.a.begin, pairs.a.index, pairs.a.value}};
    return KITH_OK;
}

static kith_status embed_institutions(kith_arena *arena, const kith_setting *setting,
                                      const kith_paper_graph *graph, kith_matrix *vectors)
{
    const kith_view_type *institutions = &graph->view->types[graph->institutions];
    const uint64_t key = kith_recipe_key(setting->recipe, "institutions");
    uint64_t *offset;
    uint32_t *index;
    uint64_t *line_keys;
    int64_t lines = 0, most_lines = 0, entries = 0;
    for (int64_t author = 0; author < graph->affiliated.rows; author++) {
        const int64_t degree = kith_csr_degree(&graph->affiliated, author);
        most_lines += degree > 1;
        entries += degree > 1 ? degree : 0;
    }
    KITH_TRY(KITH_ALLOC(arena, &line_keys, most_lines));
    KITH_TRY(KITH_ALLOC(arena, &offset, most_lines + 1));
    KITH_TRY(KITH_ALLOC(arena, &index, entries));
    for (int64_t author = 0; author < graph->affiliated.rows; author++) {
        if (kith_csr_degree(&graph->affiliated, author) < 2) continue;
        offset[lines + 1] = offset[lines] + add_clique(graph, author, key, index + offset[lines]);
        line_keys[lines] = graph->view->types[graph->authors].keys[author];
        lines += offset[lines + 1] > offset[lines];
    }

    const kith_csr cliques = {lines, institutions->count, offset, index, NULL};
    const bool stars = kith_option_is(setting->recipe, "expansion", "star");
    kith_walk walk;
    kith_matrix spare;
    KITH_TRY((stars ? kith_walk_stars : walk_pairs)(arena, &cliques, &walk));
    /* An institution in no clique keeps its starting vector, and so its identity. */
    walk.stay = 1e-9F;
    KITH_TRY(kith_matrix_new(arena, setting->device, walk.step.edges.rows, KITH_INSTITUTION_WIDTH,
                             KITH_F32, vectors));
    KITH_TRY(kith_matrix_new(arena, setting->device, vectors->rows, KITH_INSTITUTION_WIDTH,
                             KITH_F32, &spare));
    KITH_TRY(KITH_RUN(setting->device, randomise, kith_rows(*vectors, 0, institutions->count), key,
                      institutions->keys, 1));
    if (stars)
        KITH_TRY(KITH_RUN(setting->device, randomise,
                          kith_rows(*vectors, institutions->count, lines), key, line_keys, 1));
    KITH_TRY(kith_cleora_iterate(&walk, CLEORA_ITERATIONS, vectors, &spare));
    vectors->rows = institutions->count;
    return KITH_OK;
}

const kith_column *kith_paper_embedding(const kith_view *view)
{
    const kith_node_type *papers = view->types[view->target].stored;
    const bool lone = papers->column_count == 1 && papers->columns[0].kind == KITH_COLUMN_DENSE;
    return lone ? papers->columns : NULL;
}

/* Other features stand in for an embedding through their content, and with no features Cleora
 * vectors do. */
static kith_status paper_vectors(kith_arena *arena, const kith_setting *setting,
                                 const kith_view *view, kith_matrix *out)
{
    KITH_SCRATCH(scratch);
    const kith_view_type *papers = &view->types[view->target];
    const kith_node_type *stored = papers->stored;
    const kith_column *column = kith_paper_embedding(view);
    if (column) {
        *out = kith_host_matrix(column->dense, column->dtype, stored->count, column->width);
        return KITH_OK;
    }
    if (stored->column_count) {
        kith_encoder encoder;
        KITH_TRY(kith_encoder_load(&scratch, setting->device, setting->archive, stored,
                                   view->target, &encoder));
        return kith_encode_content(arena, setting->device, &encoder, out);
    }
    kith_merged merged;
    KITH_TRY(kith_merge(&scratch, view, NULL, &merged));
    KITH_TRY(kith_cleora_of_view(arena, setting->device, view, &merged,
                                 kith_option_integer(setting->recipe, "content-width"),
                                 CLEORA_ITERATIONS, kith_recipe_key(setting->recipe, "cleora"),
                                 out));
    *out = kith_rows(*out, merged.first[view->target], papers->count);
    return KITH_OK;
}

kith_status kith_paper_fit_codes(const kith_setting *setting, const kith_paper_graph *graph)
{
    KITH_SCRATCH(scratch);
    const kith_view *view = graph->view;
    const kith_node_type *papers = view->types[view->target].stored;
    const kith_options *recipe = setting->recipe;
    if (papers->column_count && !kith_paper_embedding(view))
        KITH_TRY(kith_encoder_fit(setting->device, view, view->target,
                                  kith_option_integer(recipe, "content-width"),
                                  kith_recipe_key(recipe, "content"), setting->archive));

    kith_matrix vectors;
    uint32_t *sample;
    int64_t count;
    KITH_TRY(paper_vectors(&scratch, setting, view, &vectors));
    KITH_TRY(kith_sample_nodes(&scratch, view, view->target, KITH_FITTED_ITEMS, &sample, &count));
    for (int64_t i = 0; i < count; i++) sample[i] = kith_paper_vector_row(graph, sample[i]);
    KITH_TRY(kith_emde_fit(setting->device, vectors, sample, count, kith_sketch_of(recipe),
                           kith_recipe_key(recipe, "paper planes"), setting->archive, "papers"));
    if (graph->institutions < 0) return KITH_OK;

    kith_arena_clear(&scratch);
    KITH_TRY(embed_institutions(&scratch, setting, graph, &vectors));
    KITH_TRY(
        kith_sample_nodes(&scratch, view, graph->institutions, KITH_FITTED_ITEMS, &sample, &count));
    return kith_emde_fit(setting->device, vectors, sample, count, institution_shape,
                         kith_recipe_key(recipe, "institution planes"), setting->archive,
                         "institutions");
}

kith_status kith_paper_codes_of(kith_arena *arena, const kith_setting *setting,
                                const kith_paper_graph *graph, const kith_subset *sketched,
                                kith_paper_codes *out)
{
    KITH_SCRATCH(scratch);
    const kith_column *column = kith_paper_embedding(graph->view);
    *out = (kith_paper_codes){0};
    KITH_TRY(paper_vectors(arena, setting, graph->view, &out->vectors));
    if (!(graph->left_out & KITH_SKETCHES))
        KITH_TRY(kith_paper_encode(arena, setting, out->vectors, column ? column->fingerprint : 0,
                                   sketched, &out->papers));
    if (graph->institutions < 0 || graph->left_out & KITH_INSTITUTION_SKETCH) return KITH_OK;

    KITH_TRY(kith_progress("coding institutions", 0, 0));
    kith_matrix vectors;
    KITH_TRY(embed_institutions(&scratch, setting, graph, &vectors));
    return kith_emde_encode(arena, setting->device, setting->archive, "institutions",
                            institution_shape, vectors, NULL, vectors.rows, &out->institutions);
}
