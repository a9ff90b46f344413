#include "embed/embedding.h"

#include "base/cold.h"
#include "base/hash.h"
#include "base/job.h"
#include "base/random.h"
#include "base/sort.h"
#include "features/components.h"
#include "features/emde.h"

#include <string.h>

enum { FITTED_NODES = 1 << 16, CHUNK_ROWS = 4096 };

/* For blocks of rows, and the rounding of arrays to huge pages. */
enum { SLACK_BYTES = 20 << 20 };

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
    e->graph = graph;
    KITH_TRY(kith_view_of_all(e->arena, graph, &e->view));
    KITH_TRY(kith_number_types(e->arena, &e->view, &e->first));
    e->nodes = e->first[e->view.type_count];
    if (e->nodes == 0) return kith_fail(KITH_EDATA, "%s has no nodes", graph->path);
    KITH_TRY(KITH_ALLOC(e->arena, &e->keys, e->nodes));
    for (int t = 0; t < e->view.type_count; t++)
        memcpy(e->keys + e->first[t], e->view.types[t].keys,
               (size_t)e->view.types[t].count * sizeof *e->keys);
    return KITH_OK;
}

static kith_status make_step(kith_arena *arena, const kith_embedding *e, kith_step *step)
{
    kith_merged merged;
    KITH_TRY(kith_merge(arena, &e->view, NULL, &merged));
    if (kith_option_is(e->options, "edge-weights", "ignore")) merged.edges.value = NULL;
    *step = (kith_step){0};
    if (kith_option_is(e->options, "normalise", "left"))
        return kith_step_mean(arena, &merged.edges, step);
    return kith_step_symmetric(arena, &merged.edges, &merged.edges, step);
}

/* ---- What it needs, in bytes ---- */

/* With the rows' scales. */
static int64_t step_bytes(const kith_embedding *e)
{
    int64_t entries = 0;
    bool weighted = false;
    for (kith_way way = 0; way < 2 * e->view.relation_count; way++) {
        const kith_route route = kith_route_of(&e->view, way);
        entries += route.exists ? kith_csr_entries(route.edges) : 0;
        weighted |= route.edges->value != NULL;
    }
    return entries * (weighted ? 8 : 4) + e->nodes * 20 + SLACK_BYTES;
}

static bool fits_codes(const kith_embedding *e)
{
    return kith_option_flag(e->options, "codes") || kith_option_given(e->options, "save");
}

static int64_t whitening_bytes(const kith_embedding *e, int64_t width)
{
    const int64_t wider = width + 2LL * KITH_SLICE_UNIT, rows = kith_min(e->nodes, FITTED_NODES);
    return kith_option_flag(e->options, "whiten") ? (8 * rows + 48 * wider) * wider : 0;
}

/* After the last step. */
static int64_t finishing_bytes(const kith_embedding *e, int64_t width)
{
    const kith_sketch_shape shape = kith_sketch_of(e->options);
    const int64_t planes = (int64_t)shape.depth * shape.bits;
    const int64_t coding = 4 * kith_min(e->nodes, FITTED_NODES) * (width + 2 * planes);
    return kith_max(fits_codes(e) ? coding + SLACK_BYTES : 0, e->writing_memory);
}

/* *most is for kith_slices_new. Cold slices leave memory between steps, and after the last. */
static kith_status plan(const kith_embedding *e, int64_t width, int64_t *most)
{
    const int64_t copies = kith_option_given(e->options, "save") ? 2 : 1;
    const int64_t own = kith_slices_bytes(e->nodes, width), step = step_bytes(e);
    const int64_t whitening = whitening_bytes(e, width), narrowest = e->nodes * KITH_SLICE_UNIT * 4;
    const bool alone = kith_rank_count() == 1, leads = kith_own_rank() == 0;
    const int64_t finishing = leads ? finishing_bytes(e, width) : 0;
    const int64_t ample = kith_max(step + 2 * own + whitening, alone * copies * own + finishing);
    const int64_t least = kith_max(step + kith_max(narrowest, whitening), finishing);
    const bool cold = ample > kith_memory_available();
    const int64_t joined = leads && (cold || !alone) ? copies * e->nodes * width * 4 : 0;
    const int64_t written =
        leads ? e->writing_disk * width + (copies - 1) * 8 * e->nodes * width : 0;
    *most = cold ? kith_max(kith_memory_available() - step, 1) : 0;
    return kith_job_foresee(
        (kith_needs){(double)kith_min(least, ample), (double)ample,
                     (double)(joined + kith_max(cold * copies * own, written))});
}

/* ---- Fitting ---- */

/* The nodes with the lowest keys. */
static kith_status sample_nodes(kith_arena *arena, const kith_embedding *e, uint32_t **nodes,
                                int64_t *count)
{
    KITH_SCRATCH(scratch);
    uint64_t *keys;
    uint32_t *order;
    *count = kith_option_flag(e->options, "whiten") || fits_codes(e) ? e->nodes : 0;
    KITH_TRY(KITH_ALLOC(&scratch, &order, *count));
    KITH_TRY(KITH_ALLOC(&scratch, &keys, *count));
    for (uint32_t i = 0; i < *count; i++) keys[order[i] = i] = e->keys[i];
    KITH_TRY(kith_sort_keys(keys, order, *count));
    *count = kith_min(*count, FITTED_NODES);
    KITH_TRY(KITH_ALLOC(arena, nodes, *count));
    memcpy(*nodes, order, (size_t)*count * sizeof *order);
    return KITH_OK;
}

static kith_status load_whitening(kith_arena *arena, const kith_embedding *e, int64_t width,
                                  kith_components *out)
{
    KITH_TRY(kith_components_load(arena, e->device, &e->state, "whitening", width, out));
    if (out->offset.cols == width) return KITH_OK;
    return kith_archive_damaged(&e->state, "its whitening has the wrong width");
}

static kith_status whiten(const void *whitening, int64_t unused, kith_matrix x)
{
    KITH_SCRATCH(scratch);
    kith_matrix white;
    (void)unused;
    KITH_TRY(kith_matrix_new(&scratch, x.device, kith_min(CHUNK_ROWS, x.rows), x.cols, KITH_F32,
                             &white));
    for (int64_t first = 0; first < x.rows; first += CHUNK_ROWS) {
        const kith_mixed part = {
            .dense = kith_rows(x, first, white.rows = kith_min(CHUNK_ROWS, x.rows - first))};
        KITH_TRY(kith_components_apply(whitening, &part, white));
        KITH_TRY(kith_matrix_assign(part.dense, white));
    }
    return KITH_OK;
}

typedef struct {
    kith_embedding *e;
    kith_slices x, previous;
    uint32_t *sample;
    int64_t sample_count;
    kith_entry entry;
    int64_t done; /* steps */
} fitting;

static kith_status fit_and_whiten(fitting *f)
{
    KITH_SCRATCH(scratch);
    kith_embedding *e = f->e;
    const kith_components_request request = {f->x.cols, true, kith_embedding_key(e, "whitening")};
    kith_mixed sample = {0};
    kith_components whitening;
    KITH_TRY(
        kith_matrix_new(&scratch, e->device, f->sample_count, f->x.cols, KITH_F32, &sample.dense));
    KITH_TRY(kith_slices_gather(sample.dense, &f->x, 0, f->sample));
    kith_arena_clear(e->state.arena); /* the last step's fit */
    KITH_TRY(kith_archive_new(e->state.arena, &e->state));
    KITH_TRY(kith_components_fit(e->device, &sample, request, &e->state, "whitening"));
    KITH_TRY(kith_archive_share(&e->state));
    KITH_TRY(load_whitening(&scratch, e, f->x.cols, &whitening));
    return kith_slices_change(&f->x, whiten, &whitening);
}

static uint64_t key_of(const kith_embedding *e, const kith_start *start)
{
    const uint64_t parts[] = {e->graph->fingerprint,
                              start->key,
                              (uint64_t)kith_option_integer(e->options, "iterations"),
                              kith_embedding_key(e, "start"),
                              kith_option_given(e->options, "start"),
                              kith_option_flag(e->options, "whiten"),
                              kith_option_is(e->options, "normalise", "left"),
                              kith_option_is(e->options, "edge-weights", "use")};
    return kith_hash(0, parts, sizeof parts);
}

static kith_status start_or_resume(kith_arena *arena, fitting *f)
{
    KITH_SCRATCH(scratch);
    const kith_embedding *e = f->e;
    kith_start start;
    int64_t most;
    KITH_TRY(kith_start_open(&scratch, e, &start));
    KITH_TRY(plan(e, start.width, &most));
    KITH_TRY(sample_nodes(e->arena, e, &f->sample, &f->sample_count));
    KITH_TRY(kith_slices_new(arena, e->device, e->nodes, start.width, KITH_F32, most, &f->x));
    f->entry = (kith_entry){"vectors", .key = key_of(e, &start)};
    KITH_TRY(kith_slices_restore(&f->x, f->entry, &f->done));
    if (f->done == 0)
        return kith_slices_fill(&f->x, start.shares_work ? kith_memory_available() / 4 : 0,
                                start.make, start.state);
    kith_note("resuming after iteration %lld", (long long)f->done);
    return KITH_OK;
}

/* The last step is always taken anew, since it leaves the whitening and the next-to-last vectors.
 * So the finished stage is the one before. */
static kith_status keep_if_due(fitting *f, int64_t steps, double *since)
{
    const int64_t bytes = kith_slices_bytes(f->x.rows, f->x.cols);
    int64_t due = (f->done == steps - 1 ? kith_cache_wants
                                        : kith_checkpoint_is_due)(kith_now() - *since, bytes);
    KITH_TRY(kith_ranks_least(&due));
    if (!due || f->done == steps) return KITH_OK;
    KITH_TRY(kith_slices_keep(&f->x, f->entry, f->done));
    *since = kith_now();
    return KITH_OK;
}

static kith_status iterate(fitting *f, int64_t steps)
{
    KITH_SCRATCH(scratch);
    kith_step step;
    KITH_TRY(make_step(&scratch, f->e, &step));
    KITH_TRY(kith_ranks_meet()); /* the clock starts when all are ready */
    const double started = kith_now();
    for (double since = started; f->done < steps;) {
        const kith_slices x = f->x;
        KITH_TRY(kith_progress("embedding", f->done, steps));
        f->x = f->previous;
        f->previous = x;
        KITH_TRY(kith_slices_step(&step, &f->previous, &f->x));
        if (kith_option_flag(f->e->options, "whiten")) KITH_TRY(fit_and_whiten(f));
        f->done++;
        KITH_TRY(keep_if_due(f, steps, &since));
    }
    f->e->propagation_seconds = kith_now() - started;
    return KITH_OK;
}

kith_status kith_embedding_fit(kith_embedding *e)
{
    const int64_t steps = kith_option_integer(e->options, "iterations");
    const bool saves = kith_option_given(e->options, "save");
    fitting f = {.e = e};
    kith_arena *of_state, *of_slices;
    KITH_TRY(kith_arena_child(e->arena, &of_state));
    KITH_TRY(kith_arena_child(e->arena, &of_slices));
    KITH_TRY(kith_archive_new(of_state, &e->state));
    KITH_TRY(start_or_resume(of_slices, &f));
    KITH_TRY(kith_slices_spare(of_slices, &f.x, saves, &f.previous));
    KITH_TRY(iterate(&f, steps));
    KITH_TRY(kith_progress("writing", 0, 0));
    KITH_TRY(kith_slices_join(e->arena, &f.x, &e->vectors));
    if (saves) KITH_TRY(kith_slices_join(e->arena, &f.previous, &e->previous));
    if (!kith_slices_are_whole(&f.x))
        kith_arena_clear(of_slices);
    else if (!saves && !f.x.cold)
        kith_release(of_slices, f.previous.parts->data);
    if (!fits_codes(e) || kith_own_rank() > 0) return KITH_OK;
    return kith_emde_fit(e->device, e->vectors, f.sample, f.sample_count,
                         kith_sketch_of(e->options), kith_embedding_key(e, "planes"), &e->state,
                         "codes");
}

kith_status kith_embedding_codes(kith_embedding *e, kith_matrix *codes)
{
    enum { CODED_ROWS = 4 * CHUNK_ROWS };
    const kith_sketch_shape shape = kith_sketch_of(e->options);
    KITH_TRY(kith_matrix_anywhere(e->arena, e->device, e->nodes, shape.depth, KITH_U8,
                                  kith_memory_available() / 16, codes));
    for (int64_t first = 0; first < e->nodes; first += CODED_ROWS) {
        KITH_SCRATCH(scratch);
        const kith_matrix x = kith_rows(e->vectors, first, kith_min(CODED_ROWS, e->nodes - first));
        kith_matrix some;
        KITH_TRY(kith_emde_encode(&scratch, e->device, &e->state, "codes", shape, x, NULL, x.rows,
                                  &some));
        KITH_TRY(kith_matrix_assign(kith_rows(*codes, first, x.rows), some));
    }
    return KITH_OK;
}

/* ---- Saving, and adding new nodes ---- */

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
    KITH_TRY(kith_archive_keep(&e->state, "nodes", "vectors", e->vectors));
    KITH_TRY(kith_archive_keep(&e->state, "nodes", "previous", e->previous));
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
    return kith_matrix_copy((kith_copy){y, x, to, from, *count, .scale = 1});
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
    KITH_SCRATCH(scratch);
    const int64_t nodes = e->nodes;
    uint64_t *saved_keys;
    kith_matrix keys, vectors, previous;
    int64_t count;
    KITH_TRY(kith_archive_get(&e->state, "nodes", "keys", KITH_U64, -1, 1, &keys));
    KITH_TRY(kith_archive_get(&e->state, "nodes", "vectors", KITH_F32, keys.rows, -1, &vectors));
    KITH_TRY(kith_archive_get(&e->state, "nodes", "previous", KITH_F32, keys.rows, vectors.cols,
                              &previous));
    if (vectors.rows * vectors.cols == 0)
        return kith_archive_damaged(&e->state, "it has no vectors");
    const double memory =
        (double)(2 * kith_slices_bytes(nodes, vectors.cols) + step_bytes(e) + e->writing_memory);
    KITH_TRY(
        kith_job_foresee((kith_needs){memory, memory, (double)(e->writing_disk * vectors.cols)}));
    KITH_TRY(KITH_ALLOC(&scratch, &saved_keys, keys.rows));
    KITH_TRY(kith_fetch(saved_keys, keys.data, kith_matrix_bytes(keys)));
    KITH_TRY(kith_match_keys(e->arena, e->keys, nodes, saved_keys, keys.rows, placed));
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
    if (kith_option_flag(e->options, "whiten")) {
        kith_components whitening;
        KITH_TRY(load_whitening(&scratch, e, y.cols, &whitening));
        KITH_TRY(whiten(&whitening, 0, y));
    }
    KITH_TRY(kith_matrix_scatter(e->previous, y, nodes));
    return kith_matrix_scatter(e->vectors, y, nodes);
}

kith_status kith_embedding_extend(kith_embedding *e, const char *path)
{
    kith_step step;
    uint32_t *placed;
    int64_t left = 1;
    KITH_TRY(kith_archive_open_lightly(e->arena, path, "nodes.", &e->state));
    KITH_TRY(adopt_settings(e));
    KITH_TRY(restore(e, &placed));
    KITH_TRY(make_step(e->arena, e, &step));
    for (int64_t hop = 0; left && hop < kith_option_integer(e->options, "iterations"); hop++)
        KITH_TRY(place_next(e, &step, placed, &left));
    if (left) kith_note("%lld new nodes are not near a saved one, and get zeros", (long long)left);
    return KITH_OK;
}
