#include "condense/gcond.h"

#include "base/job.h"
#include "base/random.h"
#include "condense/linker.h"
#include "condense/samples.h"
#include "nn/validator.h"

/* Of every EDGE_CYCLE epochs, the first EDGE_EPOCHS move the edge network, and the rest the
 * features. */
enum { EDGE_CYCLE = 50, EDGE_EPOCHS = 10, SNAPSHOTS = 6 };
#define PROBE_RATE 0.01F

typedef struct {
    const kith_material *material;
    const kith_gcond_settings *settings;
    kith_miniature current;
    int64_t *first, largest; /* of the groups */
    float unit;              /* multiplies the features while they are matched */
    kith_matrix x;           /* current.x times that */

    kith_samples samples;
    kith_matcher matcher;
    kith_linker linker;
    kith_probe weights, real;
    kith_optimiser of_features, of_first, of_last;
} condensation;

/* The published rates are for rows of tokens that sum to one. On longer rows the probe overfits the
 * synthetic nodes within an epoch, and the result is useless. */
static float unit_of(const kith_material *material)
{
    const kith_node_type *type = material->graph.types;
    const kith_column *last = &type->columns[type->column_count - 1];
    if (last->kind != KITH_COLUMN_SPARSE) return 1;
    const kith_csr *tokens = &last->sparse;
    const kith_pool *pool = &material->labelled;
    double sum = 0;
    for (const uint32_t *node = pool->nodes; node < pool->nodes + pool->count; node++)
        for (uint64_t e = tokens->offset[*node]; e < tokens->offset[*node + 1]; e++)
            sum += fabsf(tokens->value[e]);
    return (float)(1 / fmax(sum / (double)pool->count, 1));
}

static kith_status rebuild(condensation *c)
{
    if (c->settings->edge_width) KITH_TRY(kith_linker_forward(&c->linker));
    return kith_matcher_refresh(&c->matcher);
}

static kith_status open_condensation(kith_arena *arena, const kith_pool *pool, condensation *c)
{
    const kith_material *m = c->material;
    const kith_matching kind = c->settings->kind;
    const kith_matrix x = c->x;
    uint32_t *classes;
    KITH_TRY(kith_matrix_scale(x, x, c->unit));
    KITH_TRY(KITH_ALLOC(arena, &c->first, m->groups.rows + 1));
    KITH_TRY(KITH_ALLOC(arena, &classes, x.rows));
    for (int64_t i = 0; i < x.rows; i++) {
        const uint32_t group = c->current.groups[i];
        classes[i] = m->groups.index[group];
        c->first[group + 1] = i + 1;
        c->largest = kith_max(c->largest, i + 1 - c->first[group]);
    }
    if (c->settings->edge_width)
        KITH_TRY(kith_linker_open(arena, x, c->settings->edge_width, kith_stream(m->key, "edges"),
                                  &c->linker));
    c->matcher = (kith_matcher){kind, x, .s = c->linker.s};
    KITH_TRY(kith_matcher_open(arena, &c->matcher, classes));
    KITH_TRY(kith_samples_open(arena, m, pool, kind, &c->samples));
    KITH_TRY(kith_matrix_scale(c->samples.z, c->samples.z, c->unit));
    KITH_TRY(kith_probe_new(arena, m->device, kind.shape, &c->weights));
    KITH_TRY(kith_probe_new(arena, m->device, kind.shape, &c->real));
    KITH_TRY(kith_optimiser_for(arena, x, &c->of_features));
    KITH_TRY(kith_optimiser_for(arena, c->weights.last, &c->of_last));
    if (kind.shape.hidden) KITH_TRY(kith_optimiser_for(arena, c->weights.first, &c->of_first));
    return rebuild(c);
}

static kith_status match_once(condensation *c, bool moves_edges, uint64_t key)
{
    kith_matcher *matcher = &c->matcher;
    KITH_TRY(kith_matcher_begin(matcher, &c->weights));
    for (int64_t g = 0; g < c->material->groups.rows; g++) {
        const int64_t count = c->first[g + 1] - c->first[g];
        KITH_TRY(kith_samples_gradient(&c->samples, &c->weights, g, kith_random(key, (uint64_t)g),
                                       &c->real));
        KITH_TRY(kith_matcher_add(matcher, &c->weights, c->first[g], count,
                                  (float)count / (float)c->largest, &c->real));
    }
    if (!isfinite(matcher->distance))
        return kith_fail(KITH_EDATA, "condensation diverged: try a lower --learning-rate");
    KITH_TRY(kith_matcher_finish(matcher, &c->weights));
    if (c->settings->edge_width)
        KITH_TRY(kith_linker_backward(&c->linker, matcher->ds,
                                      moves_edges ? (kith_matrix){0} : matcher->dx));
    KITH_TRY(
        moves_edges
            ? kith_optimiser_step(&c->linker.optimiser, &c->linker.net,
                                  (kith_step_settings){c->settings->rate, .beta1 = 0.9F})
            : kith_optimiser_move(&c->of_features, matcher->x, matcher->dx, c->settings->rate));
    return rebuild(c);
}

static kith_status train_probe(condensation *c)
{
    kith_sweep *sweep = &c->matcher.sweep;
    const kith_probe *gradient = &c->matcher.own;
    KITH_TRY(kith_sweep_forward(sweep, &c->weights));
    KITH_TRY(kith_sweep_gradient(sweep, &c->weights, 0, sweep->count, gradient));
    if (gradient->first.data)
        KITH_TRY(kith_optimiser_move(&c->of_first, c->weights.first, gradient->first, PROBE_RATE));
    return kith_optimiser_move(&c->of_last, c->weights.last, gradient->last, PROBE_RATE);
}

static kith_status run_epoch(condensation *c, int64_t epoch)
{
    const kith_gcond_settings *settings = c->settings;
    const uint64_t key = kith_random(kith_stream(c->material->key, "epochs"), (uint64_t)epoch);
    KITH_TRY(kith_probe_draw(&c->weights, ~key));
    KITH_TRY(kith_optimiser_reset(&c->of_first));
    KITH_TRY(kith_optimiser_reset(&c->of_last));
    for (int64_t round = 0; round < settings->outer; round++) {
        for (int64_t step = 0; round && step < settings->inner; step++) KITH_TRY(train_probe(c));
        KITH_TRY(match_once(c, settings->edge_width && epoch % EDGE_CYCLE < EDGE_EPOCHS,
                            kith_random(key, (uint64_t)round)));
        KITH_TRY(kith_progress("matching gradients", epoch, settings->epochs));
    }
    return KITH_OK;
}

static kith_status list_edges(kith_arena *arena, const condensation *c, kith_edge_list *out)
{
    const int64_t n = c->linker.weights.rows;
    uint32_t *from, *to;
    float *weight;
    int64_t count = 0;
    KITH_TRY(KITH_ALLOC(arena, &from, n * n / 2));
    KITH_TRY(KITH_ALLOC(arena, &to, n * n / 2));
    KITH_TRY(KITH_ALLOC(arena, &weight, n * n / 2));
    for (uint32_t i = 0; i < n; i++) {
        for (uint32_t j = 0; j < i; j++) {
            from[count] = i;
            to[count] = j;
            weight[count] = *(float *)kith_matrix_at(c->linker.weights, i, j);
            count += weight[count] >= c->settings->least_edge;
        }
    }
    *out = (kith_edge_list){.count = count, from, to, weight};
    return KITH_OK;
}

/* They are closer early on, where the result changes fastest. */
static int snapshots_by(int64_t done, int64_t epochs, int snapshots)
{
    return (int)(snapshots * sqrt((double)done / (double)epochs));
}

kith_status kith_match_gradients(kith_arena *arena, const kith_material *material,
                                 const kith_pool *pool, const kith_gcond_settings *settings,
                                 kith_miniature *miniature, json_t *report)
{
    KITH_SCRATCH(scratch);
    const int snapshots = material->validates ? SNAPSHOTS : 1;
    condensation c = {material, settings, .current = *miniature, .unit = unit_of(material)};
    kith_verdict best = {.loss = INFINITY}, verdict = {0};
    double seconds = 0;
    KITH_TRY(kith_matrix_clone(&scratch, material->device, miniature->x, KITH_F32, &c.current.x));
    KITH_TRY(kith_matrix_clone(&scratch, material->device, miniature->x, KITH_F32, &c.x));
    KITH_TRY(open_condensation(&scratch, pool, &c));
    for (int64_t epoch = 0; epoch < settings->epochs; epoch++) {
        const double started = kith_now();
        KITH_TRY(run_epoch(&c, epoch));
        seconds += kith_now() - started;
        if (snapshots_by(epoch + 1, settings->epochs, snapshots) ==
            snapshots_by(epoch, settings->epochs, snapshots))
            continue;
        KITH_TRY(kith_matrix_scale(c.current.x, c.x, 1 / c.unit));
        KITH_TRY(list_edges(arena, &c, &c.current.edges));
        if (snapshots > 1) KITH_TRY(kith_miniature_judge(material, &c.current, true, &verdict));
        if (!kith_is_better(verdict, best)) continue;
        best = verdict;
        miniature->edges = c.current.edges;
        KITH_TRY(kith_matrix_assign(miniature->x, c.current.x));
    }
    return kith_json_set(report, "timings", json_pack("{sf}", "matching", seconds));
}
