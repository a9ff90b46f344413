#include "embed/embedding.h"

#include "base/job.h"
#include "base/random.h"
#include "base/sort.h"
#include "features/cleora.h"
#include "features/components.h"
#include "features/emde.h"

#include <string.h>

enum { FITTED_NODES = 1 << 16, CHUNK_ROWS = 4096 };

/* These shape the vectors, so a saved embedding fixes them. */
static const char *const settings[] = {"iterations", "normalise",    "edge-weights",
                                       "whiten",     "sketch-depth", "sketch-bits",
                                       "seed",       "dim",          "start"};

uint64_t kith_embedding_key(const kith_embedding *e, const char *purpose)
{
    return kith_stream((uint64_t)kith_option_integer(e->options, "seed"), purpose);
}

kith_status kith_embedding_begin(kith_embedding *e, const kith_graph *graph)
{
    KITH_TRY(kith_view_of_all(e->arena, graph, &e->view));
    KITH_TRY(kith_merge(e->arena, &e->view, NULL, &e->merged));
    if (e->merged.edges.rows == 0) return kith_fail(KITH_EDATA, "%s has no nodes", graph->path);
    KITH_TRY(KITH_ALLOC(e->arena, &e->keys, e->merged.edges.rows));
    for (int t = 0; t < e->view.type_count; t++)
        memcpy(e->keys + e->merged.first[t], e->view.types[t].keys,
               (size_t)e->view.types[t].count * sizeof *e->keys);
    return KITH_OK;
}

static kith_status choose_step(const kith_embedding *e, kith_step *step)
{
    kith_csr edges = e->merged.edges;
    if (kith_option_is(e->options, "edge-weights", "ignore")) edges.value = NULL;
    if (kith_option_is(e->options, "normalise", "left"))
        return kith_step_mean(e->arena, &edges, step);
    return kith_step_symmetric(e->arena, &edges, &edges, step);
}

/* The nodes with the lowest keys. */
static kith_status sample_nodes(kith_arena *arena, const kith_embedding *e, uint32_t **nodes,
                                int64_t *count)
{
    KITH_SCRATCH(scratch);
    uint64_t *keys;
    *count = e->merged.edges.rows;
    KITH_TRY(KITH_ALLOC(arena, nodes, *count));
    KITH_TRY(KITH_ALLOC(&scratch, &keys, *count));
    for (uint32_t i = 0; i < *count; i++) keys[(*nodes)[i] = i] = e->keys[i];
    KITH_TRY(kith_sort_keys(keys, *nodes, *count));
    *count = kith_min(*count, FITTED_NODES);
    return KITH_OK;
}

static kith_status whiten(const kith_embedding *e, kith_matrix x)
{
    KITH_SCRATCH(scratch);
    kith_components whitening;
    kith_matrix white;
    KITH_TRY(kith_components_load(&scratch, e->device, &e->state, "whitening", x.cols, &whitening));
    if (whitening.offset.cols != x.cols)
        return kith_archive_damaged(&e->state, "its whitening has the wrong width");
    KITH_TRY(kith_matrix_new(&scratch, e->device, CHUNK_ROWS, x.cols, KITH_F32, &white));
    for (int64_t first = 0; first < x.rows; first += CHUNK_ROWS) {
        const kith_mixed part = {
            .dense = kith_rows(x, first, white.rows = kith_min(CHUNK_ROWS, x.rows - first))};
        KITH_TRY(kith_components_apply(&whitening, &part, white));
        KITH_TRY(kith_matrix_assign(part.dense, white));
    }
    return KITH_OK;
}

kith_status kith_embedding_fit(kith_embedding *e)
{
    KITH_SCRATCH(scratch);
    const int iterations = (int)kith_option_integer(e->options, "iterations");
    const bool whitens = kith_option_flag(e->options, "whiten");
    const bool fits_codes =
        kith_option_flag(e->options, "codes") || kith_option_given(e->options, "save");
    kith_walk walk = {.stay = 1};
    kith_mixed sample = {0};
    uint32_t *nodes = NULL;
    int64_t count = 0;
    KITH_TRY(kith_archive_new(e->arena, &e->state));
    KITH_TRY(choose_step(e, &walk.step));
    KITH_TRY(kith_embedding_start(e, &e->vectors));
    KITH_TRY(kith_matrix_new(e->arena, e->device, e->vectors.rows, e->vectors.cols, KITH_F32,
                             &e->previous));
    if (whitens || fits_codes) KITH_TRY(sample_nodes(&scratch, e, &nodes, &count));
    KITH_TRY(kith_matrix_new(&scratch, e->device, whitens ? count : 0, e->vectors.cols, KITH_F32,
                             &sample.dense));
    for (int i = 0; i < iterations; i++) {
        KITH_TRY(kith_progress("embedding", i, iterations));
        KITH_TRY(kith_cleora_iterate(&walk, 1, &e->vectors, &e->previous));
        if (!whitens) continue;
        KITH_TRY(kith_matrix_gather(sample.dense, e->vectors, nodes));
        KITH_TRY(kith_components_fit(
            e->device, &sample,
            (kith_components_request){e->vectors.cols, true, kith_embedding_key(e, "whitening")},
            &e->state, "whitening"));
        KITH_TRY(whiten(e, e->vectors));
    }
    if (!fits_codes) return KITH_OK;
    return kith_emde_fit(e->device, e->vectors, nodes, count, kith_sketch_of(e->options),
                         kith_embedding_key(e, "planes"), &e->state, "codes");
}

kith_status kith_embedding_codes(kith_embedding *e, kith_matrix *codes)
{
    return kith_emde_encode(e->arena, e->device, &e->state, "codes", kith_sketch_of(e->options),
                            e->vectors, NULL, e->vectors.rows, codes);
}

kith_status kith_embedding_save(kith_embedding *e, const char *path)
{
    json_t *given = json_object();
    KITH_TRY(kith_json_set(e->state.about, "embedding", given));
    for (int i = 0; strcmp(settings[i], "dim") != 0; i++) {
        const char *initial = kith_operation_option(e->options->operation, settings[i])->initial;
        json_t *value = json_object_get(e->options->given, settings[i]);
        if (value || initial)
            KITH_TRY(kith_json_set(given, settings[i],
                                   value ? json_incref(value) : json_string(initial)));
    }
    KITH_TRY(kith_archive_keep(&e->state, "nodes", "keys",
                               kith_host_matrix(e->keys, KITH_U64, e->vectors.rows, 1)));
    KITH_TRY(kith_archive_put(&e->state, e->device, "nodes", "vectors", e->vectors));
    KITH_TRY(kith_archive_put(&e->state, e->device, "nodes", "previous", e->previous));
    return kith_archive_save(&e->state, path);
}

kith_status kith_match_keys(kith_arena *arena, const uint64_t *keys, int64_t count,
                            const uint64_t *others, int64_t other_count, uint32_t **places)
{
    KITH_SCRATCH(scratch);
    uint64_t *sorted;
    uint32_t *rows;
    KITH_TRY(KITH_ALLOC(arena, places, count));
    KITH_TRY(KITH_ALLOC(&scratch, &sorted, other_count));
    KITH_TRY(KITH_ALLOC(&scratch, &rows, other_count));
    for (uint32_t i = 0; i < other_count; i++) sorted[rows[i] = i] = others[i];
    KITH_TRY(kith_sort_keys(sorted, rows, other_count));
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) {
        const int64_t at = kith_lower_bound(sorted, other_count, keys[i]);
        (*places)[i] = at < other_count && sorted[at] == keys[i] ? rows[at] + 1 : 0;
    }
    return KITH_OK;
}

kith_status kith_copy_matched(kith_matrix y, kith_matrix x, const uint32_t *places, int64_t *count)
{
    KITH_SCRATCH(scratch);
    uint32_t *to, *from;
    KITH_TRY(KITH_ALLOC(&scratch, &to, y.rows));
    KITH_TRY(KITH_ALLOC(&scratch, &from, y.rows));
    *count = 0;
    for (uint32_t row = 0; row < y.rows; row++) {
        if (!places[row]) continue;
        to[*count] = row;
        from[(*count)++] = places[row] - 1;
    }
    if (*count == 0) return KITH_OK;
    return KITH_RUN(y.device, copy, &(kith_copy){y, x, to, from, *count, .scale = 1});
}

static kith_status adopt_settings(kith_embedding *e)
{
    const json_t *saved = json_object_get(e->state.about, "embedding");
    kith_options *options;
    if (!saved) return kith_fail(KITH_EDATA, "%s is not from kith embed --save", e->state.path);
    KITH_TRY(KITH_ALLOC(e->arena, &options, 1));
    *options = *e->options;
    KITH_TRY(kith_json_own(e->arena, json_copy(options->given), &options->given));
    for (int i = 0; i < KITH_COUNT(settings); i++) {
        const json_t *value = json_object_get(saved, settings[i]);
        if (kith_option_given(options, settings[i]))
            return kith_fail(KITH_EUSAGE,
                             "--extend keeps the saved settings, so --%s does not apply",
                             settings[i]);
        if (value) KITH_TRY(kith_options_set_json(options, settings[i], value));
    }
    e->options = options;
    return KITH_OK;
}

/* Takes the saved rows, and marks their nodes. */
static kith_status restore(kith_embedding *e, uint32_t **placed)
{
    const int64_t nodes = e->merged.edges.rows;
    kith_matrix keys, vectors, previous;
    int64_t count;
    KITH_TRY(kith_archive_get(&e->state, "nodes", "keys", KITH_U64, -1, 1, &keys));
    KITH_TRY(kith_archive_get(&e->state, "nodes", "vectors", KITH_F32, keys.rows, -1, &vectors));
    KITH_TRY(kith_archive_get(&e->state, "nodes", "previous", KITH_F32, keys.rows, vectors.cols,
                              &previous));
    if (vectors.rows * vectors.cols == 0)
        return kith_archive_damaged(&e->state, "it has no vectors");
    KITH_TRY(kith_match_keys(e->arena, e->keys, nodes, keys.data, keys.rows, placed));
    KITH_TRY(kith_matrix_new(e->arena, e->device, nodes, vectors.cols, KITH_F32, &e->vectors));
    KITH_TRY(kith_copy_matched(e->vectors, vectors, *placed, &count));
    if (count == 0)
        return kith_fail(KITH_EDATA, "%s has none of the graph's nodes: are the types named alike?",
                         e->state.path);
    kith_note("%lld nodes keep their saved vectors, and %lld are new", (long long)count,
              (long long)(nodes - count));
    KITH_TRY(kith_matrix_new(e->arena, e->device, nodes, vectors.cols, KITH_F32, &e->previous));
    return kith_copy_matched(e->previous, previous, *placed, &count);
}

/* Places the new nodes that have a placed neighbour. Their vectors then serve those further out. */
static kith_status place_next(kith_embedding *e, const kith_step *step, uint32_t *placed,
                              int64_t *left)
{
    KITH_SCRATCH(scratch);
    const kith_csr *edges = &step->edges;
    kith_matrix y;
    uint32_t *nodes;
    int64_t count = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &nodes, edges->rows));
    *left = 0;
    for (uint32_t node = 0; node < edges->rows; node++) {
        bool reached = false;
        for (uint64_t at = edges->offset[node]; !placed[node] && at < edges->offset[node + 1]; at++)
            reached |= placed[edges->index[at]] > 0;
        if (reached) nodes[count++] = node;
        *left += !placed[node] && !reached;
    }
    for (int64_t i = 0; i < count; i++) placed[nodes[i]] = 1;
    KITH_TRY(kith_matrix_new(&scratch, e->device, count, e->vectors.cols, KITH_F32, &y));
    KITH_TRY(kith_propagate(step, (kith_hop){nodes, .unit_rows = true}, e->previous, y));
    if (kith_option_flag(e->options, "whiten")) KITH_TRY(whiten(e, y));
    KITH_TRY(kith_matrix_scatter(e->previous, y, nodes));
    return kith_matrix_scatter(e->vectors, y, nodes);
}

kith_status kith_embedding_extend(kith_embedding *e, const char *path)
{
    kith_step step;
    uint32_t *placed;
    int64_t left = 1;
    KITH_TRY(kith_archive_open(e->arena, path, &e->state));
    KITH_TRY(adopt_settings(e));
    KITH_TRY(restore(e, &placed));
    KITH_TRY(choose_step(e, &step));
    for (int64_t hop = 0; left && hop < kith_option_integer(e->options, "iterations"); hop++)
        KITH_TRY(place_next(e, &step, placed, &left));
    if (left) kith_note("%lld new nodes are not near a saved one, and get zeros", (long long)left);
    return KITH_OK;
}
