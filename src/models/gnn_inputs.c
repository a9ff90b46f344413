/* From a graph network's recipe to its stage and its nets. */
#include "base/job.h"
#include "models/gnn.h"

#include <stdlib.h>

typedef struct {
    kith_inputs inputs;
    const kith_setting *setting;
    const kith_architecture *architecture;
    kith_stage stage;
    int blocks;
} gnn_inputs;

kith_uniform_rows kith_gnn_rows(const kith_setting *setting)
{
    const kith_options *recipe = setting->recipe;
    const int64_t cleora = kith_option_integer(recipe, "cleora-width");
    kith_uniform_rows rows = {
        .positions = {setting->device, setting->archive, cleora, kith_ceil_div(cleora, 2),
                      kith_recipe_key(recipe, "features")},
        .form = KITH_TOKENS_COMPONENTS,
        .length = 1,
    };
    if (kith_option_is(recipe, "tokens", "sparse")) rows.form = KITH_TOKENS_SPARSE;
    if (kith_option_is(recipe, "tokens", "dense")) rows.form = KITH_TOKENS_DENSE;
    return rows;
}

static int stride_of(const kith_architecture *architecture, const kith_options *recipe)
{
    if (architecture->hops == KITH_HOPS_EACH_LAYER) return (int)kith_option_integer(recipe, "hops");
    return architecture->hops == KITH_HOPS_ONE_A_LAYER;
}

/* The last fanout holds for the further hops. */
static kith_status read_fanouts(const char *text, int hops, int *fanouts)
{
    const char *at = text;
    for (int hop = 0; hop < hops; hop++) {
        char *end;
        const long fanout = *at ? strtol(at, &end, 10) : fanouts[kith_max(hop - 1, 0)];
        if (!*text || fanout < 0 || fanout > KITH_LARGEST_FANOUT ||
            (*at && (end == at || (*end && (*end != ',' || !end[1])))))
            return kith_fail(KITH_EUSAGE,
                             "--fanout is '%s', but must be numbers from 0 to %d, such as 25,15",
                             text, KITH_LARGEST_FANOUT);
        fanouts[hop] = (int)fanout;
        if (*at) at = end + (*end == ',');
    }
    return *at ? kith_fail(KITH_EUSAGE, "--fanout has more numbers than the model's %d hops", hops)
               : KITH_OK;
}

kith_status kith_gnn_sampling(const kith_setting *setting, int *fanouts, kith_sampling *out)
{
    const kith_architecture *architecture = (const kith_architecture *)setting->family;
    const kith_options *recipe = setting->recipe;
    const int64_t hops =
        architecture->hops >= KITH_HOPS_AFTER
            ? kith_option_integer(recipe, "hops")
            : kith_option_integer(recipe, "layers") * stride_of(architecture, recipe);
    if (hops > KITH_MOST_HOPS)
        return kith_fail(KITH_EUSAGE, "the model reaches %lld hops, and the limit is %d",
                         (long long)hops, KITH_MOST_HOPS);
    *out = (kith_sampling){(int)hops, .fanouts = fanouts};
    fanouts[0] = 0;
    static const char *const usual[] = {"", "25", "25,15", "15,10,5", "10,5,2,1"};
    const char *text = kith_option_text(recipe, "fanout");
    return read_fanouts(text ? text : usual[kith_min(hops, KITH_COUNT(usual) - 1)], out->hops,
                        fanouts);
}

/* Replaces the stage by one without edges, whose rows are the examples' propagated features. */
static kith_status propagate_ahead(kith_arena *arena, const kith_stage *stage, int hops,
                                   int64_t count, gnn_inputs *self)
{
    KITH_SCRATCH(scratch);
    kith_device *device = self->setting->device;
    const int64_t width = stage->dense.cols;
    const bool keeps_all = self->architecture->hops == KITH_HOPS_KEPT;
    kith_reach reach;
    kith_matrix x, y, *kept = &self->stage.dense;
    self->blocks = keeps_all ? hops + 1 : 1;
    self->stage.web.nodes = count;
    KITH_TRY(kith_reach_new(&scratch, &stage->web, &reach));
    KITH_TRY(kith_reach_from(&reach, stage->examples, count, (kith_sampling){.hops = hops}));
    KITH_TRY(kith_matrix_new(&scratch, device, reach.count, width, device->precision, &x));
    KITH_TRY(kith_matrix_new(&scratch, device, reach.within[hops > 0 ? hops - 1 : 0], width,
                             device->precision, &y));
    KITH_TRY(kith_matrix_new(arena, device, count, self->blocks * width, device->precision, kept));
    KITH_TRY(kith_matrix_gather(x, stage->dense, reach.nodes));
    for (int done = 0; done < hops; done++) {
        const kith_sparse edges = kith_reach_edges(&reach, hops - 1 - done);
        if (keeps_all) KITH_TRY(kith_matrix_assign(kith_columns(*kept, done * width, width), x));
        KITH_TRY(KITH_RUN(device, spmm,
                          &(kith_spmm){kith_rows(y, 0, edges.rows), x, edges, .scale = 1}));
        kith_matrix_swap(&x, &y);
        KITH_TRY(kith_progress("propagating", done + 1, hops));
    }
    return kith_matrix_assign(kith_columns(*kept, kept->cols - width, width), x);
}

static kith_status open_scene(const gnn_inputs *self, kith_net *net, kith_examples examples,
                              kith_scene **out)
{
    const kith_setting *setting = self->setting;
    int *fanouts;
    KITH_TRY(KITH_ALLOC(net->arena, out, 1));
    KITH_TRY(KITH_ALLOC(net->arena, &fanouts, KITH_MOST_HOPS));
    kith_scene *scene = *out;
    *scene = (kith_scene){.net = net,
                          .recipe = setting->recipe,
                          .stage = &self->stage,
                          .classes = kith_survey_protocol(setting->survey)->classes.count,
                          .attends = self->architecture->layer == kith_rgat_layer,
                          .blocks = self->blocks};
    if (self->architecture->hops < KITH_HOPS_BEFORE)
        KITH_TRY(kith_gnn_sampling(setting, fanouts, &scene->sampling));
    if (net->fixed) scene->sampling.fanouts = NULL;
    return kith_scene_open(scene, examples);
}

static kith_tensor *build(kith_inputs *inputs, kith_net *net, kith_examples examples)
{
    const gnn_inputs *self = (gnn_inputs *)inputs;
    const kith_architecture *architecture = self->architecture;
    kith_scene *scene;
    net->status = open_scene(self, net, examples, &scene);
    if (net->status != KITH_OK) return NULL;
    return architecture->network(scene, architecture->layer,
                                 stride_of(architecture, scene->recipe));
}

static kith_status name_blocks(kith_arena *arena, gnn_inputs *self)
{
    const kith_stage *stage = &self->stage;
    KITH_TRY(kith_json_own(arena, json_array(), &self->inputs.blocks));
    if (stage->dense.cols)
        KITH_TRY(kith_inputs_name_block(&self->inputs, stage->dense.cols, "dense features"));
    if (stage->sparse.cols)
        KITH_TRY(kith_inputs_name_block(&self->inputs, stage->sparse.cols, "tokens"));
    if (stage->dense.cols + stage->sparse.cols) return KITH_OK;
    return kith_fail(KITH_EDATA, "there is nothing to learn from: no feature occurs in two nodes");
}

/* Scoring takes smaller pages in place of spilling, and keeps no gradients. */
static void size_request(const kith_setting *setting, kith_sampling sampling,
                         kith_stage_request *request)
{
    const kith_options *recipe = setting->recipe;
    const bool trains = !setting->pages;
    request->may_spill = trains;
    request->net_cells =
        (2 + trains) * kith_option_integer(recipe, "layers") * kith_option_integer(recipe, "width");
    request->batch_nodes = trains ? kith_option_integer(recipe, "batch") : 0;
    for (int hop = 0; hop < sampling.hops; hop++)
        request->batch_nodes =
            sampling.fanouts[hop]
                ? kith_min(request->batch_nodes * (1 + sampling.fanouts[hop]), UINT32_MAX)
                : 0;
}

/* All pages of a snapshot share one run of Cleora. */
static kith_status share_positions(kith_pages *pages, kith_uniform_rows *rows)
{
    rows->kept = pages->kept;
    if (rows->kept) return KITH_OK;
    KITH_TRY(KITH_ALLOC(pages->arena, &rows->kept, 1));
    KITH_TRY(kith_arena_child(pages->arena, &rows->kept->arena));
    pages->kept = rows->kept;
    return KITH_OK;
}

kith_status kith_gnn_open(kith_arena *arena, const kith_setting *setting, const uint32_t *nodes,
                          int64_t count, kith_inputs **out)
{
    KITH_SCRATCH(scratch);
    const kith_architecture *architecture = (const kith_architecture *)setting->family;
    gnn_inputs *self;
    int fanouts[KITH_MOST_HOPS];
    kith_sampling sampling;
    const json_t *types =
        json_object_get(json_object_get(setting->archive->about, "schema"), "nodes");
    if (kith_option_is(setting->recipe, "tokens", "sparse") &&
        !kith_may_stay_sparse(architecture, (int64_t)json_array_size(types)))
        return kith_archive_damaged(setting->archive, "its recipe does not fit its graph");
    KITH_TRY(kith_gnn_sampling(setting, fanouts, &sampling));
    KITH_TRY(KITH_ALLOC(arena, &self, 1));
    *self = (gnn_inputs){
        .inputs.build = build, .setting = setting, .architecture = architecture, .blocks = 1};
    self->inputs.dense = &self->stage.dense;
    self->inputs.sparse = &self->stage.sparse;
    *out = &self->inputs;

    sampling.key = kith_recipe_key(setting->recipe, "neighbours");
    kith_stage_request request = {setting->survey, architecture->rule, sampling,
                                  !kith_option_is(setting->recipe, "edge-weights", "ignore"),
                                  .rows = kith_gnn_rows(setting)};
    size_request(setting, sampling, &request);
    if (setting->pages) KITH_TRY(share_positions(setting->pages, &request.rows));
    if (!setting->samples) request.sampling.fanouts = NULL;
    if (kith_option_is(setting->recipe, "aggregator", "gcn")) request.rule.loops = KITH_LOOPS_ADDED;
    if (architecture->hops < KITH_HOPS_BEFORE) {
        KITH_TRY(kith_stage_open(arena, &request, nodes, count, &self->stage));
    } else {
        kith_stage stage;
        KITH_TRY(kith_stage_open(&scratch, &request, nodes, count, &stage));
        KITH_TRY(propagate_ahead(arena, &stage, sampling.hops, count, self));
    }
    return name_blocks(arena, self);
}
