#include "condense/methods.h"

#include "base/job.h"
#include "condense/gcond.h"
#include "condense/linker.h"
#include "models/lens.h"
#include "nn/validator.h"

/* In the order of --method's values. */
typedef enum {
    RANDOM,
    HERDING,
    KCENTER,
    COARSEN,
    CLUSTER,
    AUTO,
    GCOND,
    GCOND_X,
    DC_GRAPH,
    DOSCOND
} method;

/* In nodes. Refining takes the cube of their number. */
enum { MOST_REFINED = 2048 };

#define MATCHING "epochs learning-rate network outer inner teacher "
#define LINKING MATCHING "edge-width least-edge"
#define GCOND_PAPER "epochs=600 learning-rate=1e-4 inner=15 teacher=none least-edge=0.05"
#define GCOND_OWN \
    "epochs=100 learning-rate=3e-4 network=linear outer=20 inner=3 edge-width=128 least-edge=0.01"

static const struct {
    const char *options, *own, *paper;
} methods[] = {
    [RANDOM] = {"", "", ""},
    [HERDING] = {"", "", ""},
    [KCENTER] = {"", "", ""},
    [COARSEN] = {"", "", ""},
    [CLUSTER] = {"teacher hops alpha", "hops=2 alpha=0.1", "teacher=none alpha=0"},
    [AUTO] = {"teacher", "", NULL},
    [GCOND] = {LINKING, GCOND_OWN, GCOND_PAPER},
    [GCOND_X] = {MATCHING, GCOND_OWN, GCOND_PAPER},
    [DC_GRAPH] = {MATCHING, GCOND_OWN, GCOND_PAPER},
    [DOSCOND] =
        {LINKING,
         "epochs=500 learning-rate=5e-3 network=gcn outer=1 inner=0 edge-width=128 least-edge=0.01",
         "epochs=5000 learning-rate=1e-3 teacher=none least-edge=0.05"},
};

static method method_of(const kith_material *material)
{
    return (method)kith_option_place(material->options, "method");
}

static kith_status settle_method(kith_options *options, method chosen)
{
    const char *name = kith_option_text(options, "method"), *allowed = methods[chosen].options;
    const char *key;
    json_t *value;
    json_object_foreach (options->given, key, value)
        if (kith_words_have(LINKING " hops alpha", key) && !kith_words_have(allowed, key))
            return kith_fail(KITH_EUSAGE, "--%s does not apply to --method %s", key, name);
    if (kith_option_given(options, "preset")) {
        if (!methods[chosen].paper)
            return kith_fail(KITH_EUSAGE, "--preset paper needs a --method");
        KITH_TRY(kith_recipe_settle(options, methods[chosen].paper, allowed));
    }
    return kith_recipe_settle(options, methods[chosen].own, allowed);
}

kith_status kith_method_prepare(const kith_material *material, const kith_graph *source,
                                int64_t labels)
{
    const kith_options *options = material->options;
    const method chosen = method_of(material);
    const char *name = kith_option_text(options, "method");
    KITH_TRY(settle_method(material->options, chosen));
    const bool taught =
        kith_option_given(options, "teacher") && !kith_option_is(options, "teacher", "none");
    if (source->labels.multi && (chosen >= GCOND || taught))
        return kith_fail(KITH_EUSAGE, "%s needs one label a node, and %s has several",
                         taught ? "--teacher" : "gradient matching", source->path);
    if (material->size > labels &&
        (chosen <= KCENTER || source->labels.multi || kith_option_is(options, "teacher", "none")))
        return kith_fail(KITH_EUSAGE,
                         "--method %s draws on the %lld training nodes alone here, and so cannot "
                         "give %lld nodes",
                         name, (long long)labels, (long long)material->size);
    const int64_t edge_width = kith_option_integer(options, "edge-width");
    return edge_width ? kith_linker_check(material->device, material->size, edge_width) : KITH_OK;
}

static kith_matching matching_of(const kith_material *material, const char *network)
{
    enum { HIDDEN = 256 };
    const bool linear = kith_words_have("linear", network), gcn = kith_words_have("gcn", network);
    const int before = linear ? 2 : gcn;
    return (kith_matching){{material->width, linear ? 0 : HIDDEN, material->lens.decision.classes},
                           before,
                           .after = 2 - before};
}

static kith_status match_from_sample(kith_material *material, kith_miniature *out, json_t *report)
{
    const kith_options *options = material->options;
    const method chosen = method_of(material);
    const kith_pool *pool;
    kith_gcond_settings settings = {
        .kind = matching_of(material, kith_option_text(options, "network")),
        .edge_width = kith_option_integer(options, "edge-width"),
        .least_edge = (float)kith_option_number(options, "least-edge"),
        .epochs = kith_option_integer(options, "epochs"),
        .outer = kith_option_integer(options, "outer"),
        .inner = kith_option_integer(options, "inner"),
        .rate = (float)kith_option_number(options, "learning-rate"),
    };
    settings.kind.squared = chosen == DOSCOND;
    if (chosen == DC_GRAPH) settings.kind.before = settings.kind.after = 0;
    KITH_TRY(kith_material_pool(material, &pool));
    KITH_TRY(kith_pick_coreset(material->arena, material, pool, KITH_PICK_RANDOM, out));
    return kith_match_gradients(material->arena, material, pool, &settings, out, report);
}

/* The default method's leader so far. */
typedef struct {
    kith_material *material;
    kith_miniature best;
    kith_verdict verdict;
    const char *name;
    json_t *scores;
} contest;

static kith_status enter(contest *c, const char *name, const kith_miniature *candidate,
                         bool briefly)
{
    kith_verdict verdict;
    KITH_TRY(kith_progress("judging candidates", 0, 0));
    KITH_TRY(kith_miniature_judge(c->material, candidate, briefly, &verdict));
    if (kith_is_better(verdict, c->verdict))
        *c = (contest){c->material, *candidate, verdict, name, c->scores};
    return kith_json_append(
        c->scores, json_pack("{ss sf sb}", "name", name, "valid", verdict.score, "brief", briefly));
}

static kith_status cluster(kith_material *m, const kith_pool *pool, int hops, float restart,
                           kith_miniature *out)
{
    KITH_SCRATCH(scratch);
    kith_matrix rows;
    KITH_TRY(kith_pool_spread(&scratch, m, pool, hops, restart, &rows));
    return kith_cluster(m->arena, m, pool, rows, out);
}

static kith_status enter_clusters(contest *c, const kith_pool *pool)
{
    static const struct {
        const char *name;
        int hops;
        float restart;
    } spreads[] = {
        {"cluster, 2 hops", 2, 0.1F}, {"cluster, 1 hop", 1, 0.3F}, {"cluster, 8 hops", 8, 0.1F}};
    kith_material *m = c->material;
    const bool linked = m->graph.relations->count && kith_lens_keeps_edges(&m->lens);
    for (int i = 0; i < (linked ? KITH_COUNT(spreads) : 1); i++) {
        kith_miniature candidate;
        KITH_TRY(cluster(m, pool, spreads[i].hops, spreads[i].restart, &candidate));
        KITH_TRY(enter(c, linked ? spreads[i].name : "cluster", &candidate, true));
    }
    return KITH_OK;
}

/* Real nodes go through two hops, as they do in the evaluator. */
static kith_status enter_refined(contest *c, const kith_pool *pool)
{
    KITH_SCRATCH(scratch);
    kith_material *m = c->material;
    kith_miniature candidate = c->best;
    kith_matrix real;
    KITH_TRY(kith_matrix_clone(m->arena, m->device, c->best.x, KITH_F32, &candidate.x));
    KITH_TRY(kith_pool_spread(&scratch, m, pool, 2, 0, &real));
    KITH_TRY(kith_refine(m, pool, real, &candidate));
    return enter(c, "cluster, refined", &candidate, true);
}

/* Short trainings pick a finalist, which then meets a random sample under the evaluator itself. */
static kith_status choose_best(kith_material *m, const kith_pool *pool, kith_miniature *out,
                               json_t *report)
{
    contest c = {m, .verdict.loss = INFINITY, .scores = json_array()};
    KITH_TRY(kith_json_set(report, "candidates", c.scores));
    KITH_TRY(enter_clusters(&c, pool));
    if (m->size <= MOST_REFINED) KITH_TRY(enter_refined(&c, pool));

    const contest heat = c;
    kith_miniature sample;
    c.verdict = (kith_verdict){.loss = INFINITY};
    KITH_TRY(kith_pick_coreset(m->arena, m, &m->labelled, KITH_PICK_RANDOM, &sample));
    KITH_TRY(enter(&c, heat.name, &heat.best, false));
    KITH_TRY(enter(&c, "random", &sample, false));
    *out = c.best;
    return kith_json_set(report, "chosen", json_string(c.name));
}

kith_status kith_method_run(kith_material *m, kith_miniature *out, json_t *report)
{
    const method chosen = method_of(m);
    const kith_pool *pool;
    if (chosen <= KCENTER)
        return kith_pick_coreset(m->arena, m, &m->labelled, (kith_picking)chosen, out);
    if (chosen == COARSEN) return kith_coarsen(m->arena, m, out);
    if (chosen >= GCOND) return match_from_sample(m, out, report);
    KITH_TRY(kith_material_pool(m, &pool));
    if (chosen == AUTO && m->validates) return choose_best(m, pool, out, report);
    if (chosen == AUTO)
        kith_note("there are no validation labels to choose a method by, so it is cluster");
    KITH_TRY(kith_recipe_settle(m->options, methods[CLUSTER].own, methods[CLUSTER].options));
    return cluster(m, pool, (int)kith_option_integer(m->options, "hops"),
                   (float)kith_option_number(m->options, "alpha"), out);
}
