#include "models/neighbours.h"

#include "base/job.h"
#include "features/summaries.h"
#include "models/gnn.h"

#include <omp.h>

static kith_uniform_rows content_rows(const kith_setting *setting)
{
    kith_uniform_rows rows = kith_gnn_rows(setting);
    rows.form = KITH_ALL_COMPONENTS;
    return rows;
}

static kith_status load_summariser(kith_arena *arena, const kith_setting *setting,
                                   const kith_view *view, kith_summariser *out)
{
    *out =
        (kith_summariser){content_rows(setting), (int)kith_option_integer(setting->recipe, "hops"),
                          (float)kith_option_number(setting->recipe, "alpha")};
    return kith_uniform_load(arena, &out->content, view);
}

static int count_relations(const kith_view *view)
{
    int count = 0;
    for (int r = 0; r < view->relation_count; r++) count += kith_neighbour_type(view, r) >= 0;
    return count;
}

/* Within one type, the two directions of a relation count alike. */
static void pool_relation(const kith_view *view, int relation, uint32_t node, kith_pool *pool,
                          float *out)
{
    const kith_route routes[] = {kith_route_of(view, 2 * relation),
                                 kith_route_of(view, 2 * relation + 1)};
    int64_t degrees[2] = {0};
    for (int i = 0; i < 2; i++)
        if (routes[i].exists && routes[i].from == view->target)
            degrees[i] = kith_csr_degree(routes[i].edges, node);
    kith_pool_begin(pool, degrees[0] + degrees[1]);
    for (int i = 0; i < 2; i++)
        for (int64_t e = 0; e < degrees[i]; e++)
            kith_pool_add(pool,
                          view->types[routes[i].to]
                              .keys[routes[i].edges->index[routes[i].edges->offset[node] + e]]);
    kith_pool_end(pool, out);
}

static kith_status pool_round(const kith_summariser *how, const kith_view *view,
                              const kith_folds *folds, int index, kith_matrix y)
{
    KITH_SCRATCH(scratch);
    kith_view past;
    kith_round round;
    kith_summaries summaries;
    double *sums;
    float *rows;
    KITH_TRY(kith_view_before(&scratch, view, folds, index, &past, &round));
    if (round.count == 0) return KITH_OK;
    KITH_TRY(kith_summarise(&scratch, how, &past, &round.labels, &summaries));
    const int64_t width = kith_pooled_width(summaries.rows.cols), room = kith_round_up(width, 8);
    KITH_TRY(KITH_ALLOC(&scratch, &sums, omp_get_max_threads() * room));
    KITH_TRY(KITH_ALLOC(&scratch, &rows, round.count * y.cols));
#pragma omp parallel for schedule(dynamic, 256)
    for (int64_t i = 0; i < round.count; i++) {
        kith_pool pool = {&summaries, .sums = sums + omp_get_thread_num() * room};
        for (int r = 0, done = 0; r < view->relation_count; r++)
            if (kith_neighbour_type(view, r) >= 0)
                pool_relation(view, r, round.nodes[i], &pool, rows + i * y.cols + width * done++);
    }
    return kith_matrix_scatter(y, kith_host_matrix(rows, KITH_F32, round.count, y.cols),
                               round.slots);
}

/* In training every node is held out as a fold, so that all look new. */
static kith_status pool_view(const kith_setting *setting, const kith_summariser *how,
                             const kith_view *view, kith_matrix y)
{
    const kith_folds folds = {(int)kith_option_integer(setting->recipe, "folds"),
                              kith_recipe_key(setting->recipe, "folds"),
                              .others_too = kith_survey_protocol(setting->survey)->hide_unseen};
    for (int round = 0; round < kith_view_rounds(view, &folds); round++)
        KITH_TRY(pool_round(how, view, &folds, round, y));
    return kith_progress("summarising neighbours", view->first + view->count, y.rows);
}

kith_status kith_direct_rows(kith_arena *arena, const kith_setting *setting, const uint32_t *nodes,
                             int64_t count, kith_mixed *out)
{
    KITH_SCRATCH(scratch);
    kith_summariser how;
    kith_view view;
    kith_matrix own;
    KITH_TRY(kith_view_open(&scratch, setting->survey, nodes, 0, count, &view));
    KITH_TRY(load_summariser(&scratch, setting, &view, &how));
    const kith_encoder *encoder = &how.content.encoders[view.target];
    KITH_TRY(kith_encode_sparse(arena, encoder, nodes, count, 1, &out->sparse));
    if (setting->family != &kith_neighbours_family)
        return kith_encode_dense(arena, setting->device, encoder, nodes, count, 1, &out->dense);

    KITH_TRY(kith_foresee_spreading(&view, view.classes + how.content.dense_width));
    const int64_t pooled =
        count_relations(&view) *
        kith_pooled_width(kith_summary_width(view.classes, how.content.dense_width));
    KITH_TRY(kith_encode_dense(&scratch, setting->device, encoder, nodes, count, 1, &own));
    KITH_TRY(
        kith_matrix_new(arena, setting->device, count, pooled + own.cols, KITH_F32, &out->dense));
    KITH_TRY(kith_matrix_assign(kith_columns(out->dense, pooled, own.cols), own));
    for (int64_t first = 0; first < count; first += view.count) {
        KITH_SCRATCH(of_view);
        if (first) KITH_TRY(kith_view_open(&of_view, setting->survey, nodes, first, count, &view));
        KITH_TRY(pool_view(setting, &how, &view, kith_columns(out->dense, 0, pooled)));
    }
    return KITH_OK;
}

kith_status kith_store_summaries(kith_device *device, kith_model *model, const kith_graph *graph)
{
    KITH_SCRATCH(scratch);
    kith_survey *survey;
    kith_view view;
    kith_csr labels;
    kith_summariser how;
    kith_summaries summaries;
    KITH_TRY(kith_survey_open(&scratch, graph, &model->protocol, &survey));
    KITH_TRY(kith_view_so_far(&scratch, survey, &view, &labels));
    KITH_TRY(load_summariser(
        &scratch,
        &(kith_setting){model->family, device, survey, &model->recipe, .archive = &model->archive},
        &view, &how));
    KITH_TRY(kith_summarise(model->archive.arena, &how, &view, &labels, &summaries));
    KITH_TRY(kith_json_set(model->archive.about, "summaries", json_integer(summaries.rows.rows)));
    return kith_summaries_save(&summaries, &model->archive);
}

static kith_status check_relations(const kith_view *view)
{
    const kith_node_type *type = view->types[view->target].stored;
    if (count_relations(view) == 0)
        return kith_fail(KITH_EDATA, "'%s' is in no relation, so it has no neighbours to read",
                         type->name);
    for (int r = 0; r < view->relation_count; r++)
        if (kith_neighbour_type(view, r) >= 0 && kith_type_column(type, view->relations[r].name))
            return kith_fail(KITH_EDATA,
                             "'%s' names both a relation and a feature of '%s', so a request could "
                             "not tell them apart",
                             view->relations[r].name, type->name);
    return KITH_OK;
}

static kith_status fit(const kith_setting *setting, const kith_view *view,
                       kith_training_nodes training)
{
    KITH_TRY(check_relations(view));
    KITH_TRY(kith_recipe_settle(
        setting->recipe,
        "layers=2 width=256 norm=none dropout=0.2 input-dropout=0.2 batch=256 learning-rate=0.01 "
        "weight-decay=0.1 l2=2e-5 content-width=64 hops=6 alpha=0.15 folds=8",
        setting->family->options));
    KITH_TRY(kith_option_choose(setting->recipe, "half-life", kith_default_half_life(training)));
    KITH_TRY(kith_foresee_spreading(
        view, view->classes + (kith_view_has_features(view)
                                   ? kith_option_integer(setting->recipe, "content-width")
                                   : 0)));
    if (!kith_view_has_features(view)) return KITH_OK;
    const kith_uniform_rows rows = content_rows(setting);
    return kith_uniform_fit(&rows, view, kith_option_integer(setting->recipe, "content-width"));
}

typedef struct {
    kith_inputs inputs;
    const kith_setting *setting;
    kith_stage stage; /* without edges */
} neighbour_inputs;

static kith_tensor *build(kith_inputs *inputs, kith_net *net, kith_examples examples)
{
    const neighbour_inputs *self = (neighbour_inputs *)inputs;
    kith_scene *scene = kith_net_alloc(net, sizeof *scene);
    if (!scene) return NULL;
    *scene = (kith_scene){.net = net,
                          self->setting->recipe,
                          &self->stage,
                          kith_survey_protocol(self->setting->survey)->classes.count,
                          .blocks = 1};
    net->status = kith_scene_open(scene, examples);
    return net->status == KITH_OK ? kith_stack(scene, kith_plain_layer, 0) : NULL;
}

static kith_status open_inputs(kith_arena *arena, const kith_setting *setting,
                               const uint32_t *nodes, int64_t count, kith_inputs **out)
{
    neighbour_inputs *self;
    kith_mixed rows;
    KITH_TRY(kith_direct_rows(arena, setting, nodes, count, &rows));
    KITH_TRY(KITH_ALLOC(arena, &self, 1));
    *self = (neighbour_inputs){
        {.build = build}, setting, {.web.nodes = count, .dense = rows.dense, rows.sparse}};
    *out = &self->inputs;
    KITH_TRY(kith_json_own(arena, json_array(), &self->inputs.blocks));
    KITH_TRY(kith_inputs_name_block(*out, rows.dense.cols, "neighbours and dense features"));
    return rows.sparse.cols ? kith_inputs_name_block(*out, rows.sparse.cols, "tokens") : KITH_OK;
}

const kith_family kith_neighbours_family = {
    "neighbours",
    "none",
    "ensemble class-weights epochs steps batch learning-rate weight-decay content-width "
    "input-dropout schedule checks l2 "
    "half-life width norm activation dropout layers hops alpha folds",
    .stores_inputs = true,
    .fit = fit,
    .open = open_inputs,
    .schedule = kith_gnn_schedule};
