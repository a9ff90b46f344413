/* The table of graph networks, and the choice of their settings. */
#include "models/gnn.h"

#include "base/job.h"

/* In training nodes. */
enum { FEW_LABELS = 512, MANY_LABELS = 32768 };

static const kith_architecture *architecture_of(const kith_setting *setting)
{
    return (const kith_architecture *)setting->family;
}

bool kith_may_stay_sparse(const kith_architecture *architecture, int64_t node_types)
{
    return node_types == 1 && !architecture->rule.by_relation &&
           architecture->hops < KITH_HOPS_BEFORE;
}

/* A sparse matrix that is well filled is faster as a dense one. */
static const char *choose_tokens(const kith_architecture *architecture, const kith_view *view)
{
    enum { DENSE_CELLS = 1 << 27, FILLED_ONE_IN = 8 };
    const kith_view_type *type = &view->types[view->target];
    int64_t cells = 0, entries = 0;
    bool has_strings = false;
    /* A condensed graph's matrix is full, but that of its source is not. */
    if (kith_type_is_encoded(type->stored))
        return kith_may_stay_sparse(architecture, view->type_count) ? "sparse" : "dense";
    for (int c = 0; c < type->stored->column_count; c++) {
        const kith_column *column = &type->stored->columns[c];
        has_strings |= !kith_column_is_dense(column) && column->kind != KITH_COLUMN_SPARSE;
        if (column->kind != KITH_COLUMN_SPARSE) continue;
        cells += type->count * column->width;
        for (int64_t i = 0; i < type->count; i++)
            entries += kith_csr_degree(&column->sparse, kith_row_at(type->rows, i));
    }
    if (view->type_count == 1 && !has_strings && entries * FILLED_ONE_IN >= cells) return "dense";
    if (kith_may_stay_sparse(architecture, view->type_count)) return "sparse";
    return view->type_count == 1 && !has_strings && cells <= DENSE_CELLS ? "dense" : "components";
}

/* The first list to set an option wins. Any may be NULL. */
static kith_status settle_all(const kith_setting *setting, const char *const *lists, int count)
{
    for (int i = 0; i < count; i++)
        if (lists[i])
            KITH_TRY(kith_recipe_settle(setting->recipe, lists[i], setting->family->options));
    return KITH_OK;
}

static kith_status settle_preset(const kith_setting *setting)
{
    const kith_architecture *architecture = architecture_of(setting);
    const char *const by_preset[][2] = {
        {architecture->paper, "schedule=constant epochs=200"},
        {architecture->condensed, "schedule=drop epochs=600 checks=60 width=256 dropout=0.5 "
                                  "l2=5e-4 hops=2 calibrate=temperature"},
        {"aggregator=gcn batch=512 fanout=5,5 schedule=constant epochs=200 width=128 dropout=0 "
         "l2=5e-4",
         architecture->always},
    };
    const int preset = kith_option_place(setting->recipe, "preset");
    const char *const lists[] = {
        by_preset[preset][0],
        by_preset[preset][1],
        "select=accuracy half-life=0 layers=2 norm=none residual=none head-layers=0 "
        "learning-rate=0.01",
    };
    return settle_all(setting, lists, KITH_COUNT(lists));
}

static kith_status settle_own(const kith_setting *setting, int64_t labels)
{
    const kith_architecture *architecture = architecture_of(setting);
    const bool few = labels < FEW_LABELS;
    const char *const lists[] = {
        few ? architecture->few : architecture->many,
        architecture->always,
        labels >= MANY_LABELS ? "width=256 norm=batch input-dropout=0 weight-decay=0.05" : NULL,
        few ? "width=64 norm=none residual=none head-layers=0 l2=2e-4"
            : "width=128 norm=layer residual=linear head-layers=1 weight-decay=1",
        "layers=2 dropout=0.5 input-dropout=0.5 learning-rate=0.01",
    };
    /* Strong L2 gains a point on some graphs, and costs ten on others. */
    if (few && !kith_option_given(setting->recipe, "l2") && !kith_asked_steps(setting->recipe, 1))
        *setting->rival = (kith_rival){"l2", 5e-3};
    return settle_all(setting, lists, KITH_COUNT(lists));
}

static kith_status choose_settings(const kith_setting *setting, const kith_view *view,
                                   kith_training_nodes training)
{
    kith_options *recipe = setting->recipe;
    KITH_TRY(kith_option_given(recipe, "preset") ? settle_preset(setting)
                                                 : settle_own(setting, training.count));
    KITH_TRY(kith_option_choose(recipe, "half-life", kith_default_half_life(training)));
    if (kith_option_given(recipe, "fanout"))
        KITH_TRY(kith_option_choose(recipe, "batch", KITH_USUAL_BATCH));
    if (!kith_view_has_features(view)) return kith_option_choose(recipe, "cleora-width", 256);
    KITH_TRY(
        kith_option_choose_text(recipe, "tokens", choose_tokens(architecture_of(setting), view)));
    return kith_option_choose(recipe, "content-width", 256);
}

static kith_status check_settings(const kith_setting *setting, const kith_view *view)
{
    const kith_options *recipe = setting->recipe;
    const int64_t heads = kith_option_integer(recipe, "heads"),
                  width = kith_option_integer(recipe, "width");
    if (heads && width % heads)
        return kith_fail(KITH_EUSAGE, "--width is %lld, which the %lld --heads cannot share evenly",
                         (long long)width, (long long)heads);
    if (kith_option_is(recipe, "tokens", "sparse") &&
        !kith_may_stay_sparse(architecture_of(setting), view->type_count))
        return kith_fail(KITH_EUSAGE, "--tokens sparse needs a graph of one node type, and a model "
                                      "other than sgc, sign, rgcn, rsage and rgat");
    if (kith_view_has_features(view)) return KITH_OK;
    if (view->relation_count == 0)
        return kith_fail(
            KITH_EDATA,
            "there is nothing to learn from: the graph has no features and no relations");
    if (kith_option_integer(recipe, "cleora-width") == 0)
        return kith_fail(KITH_EUSAGE, "the graph has no features, so --cleora-width cannot be 0");
    kith_note("the graph has no features, so its nodes get Cleora vectors");
    return KITH_OK;
}

static kith_status fit(const kith_setting *setting, const kith_view *view,
                       kith_training_nodes training)
{
    const kith_architecture *architecture = architecture_of(setting);
    KITH_TRY(choose_settings(setting, view, training));
    KITH_TRY(check_settings(setting, view));
    if (architecture->hops != KITH_HOPS_NONE && !architecture->rule.by_relation)
        kith_note_merging(setting, view);
    const kith_uniform_rows rows = kith_gnn_rows(setting);
    return kith_uniform_fit(&rows, view, kith_option_integer(setting->recipe, "content-width"));
}

kith_status kith_gnn_schedule(kith_arena *arena, const kith_options *recipe,
                              kith_training_nodes training, int64_t epoch_steps, kith_schedule *out)
{
    enum { FEWEST_STEPS = 200, EPOCHS = 20, CHECKS = 40, PAPER_CHECKS = 1000 };
    const int64_t steps = kith_max(EPOCHS * epoch_steps, FEWEST_STEPS),
                  asked = kith_asked_steps(recipe, epoch_steps);
    const int64_t epochs = kith_ceil_div(asked ? asked : steps, epoch_steps);
    const int64_t checks =
        kith_min(epochs, kith_option_given(recipe, "preset") ? PAPER_CHECKS : CHECKS);
    return kith_usual_schedule(arena, recipe, training, epoch_steps, steps, (int)checks, out);
}

#define FAMILY(name, more)                                                                        \
    {name,                                                                                        \
     "none paper condensed glnn",                                                                 \
     KITH_NETWORK_OPTIONS "input-dropout schedule checks l2 half-life tokens cleora-width " more, \
     .whole_batches = true,                                                                       \
     .fit = fit,                                                                                  \
     .open = kith_gnn_open,                                                                       \
     .schedule = kith_gnn_schedule}
#define HIDDEN "width norm activation dropout "
#define STACK HIDDEN "layers residual head-layers "
#define GRAPH STACK "fanout edge-weights "

#define RELATIONS {.by_relation = true}
#define MAG240M_BASELINE                                                                           \
    "width=1024 norm=batch dropout=0.5 head-layers=2 batch=1024 fanout=25,15 learning-rate=0.001 " \
    "epochs=100 "

static const kith_architecture architectures[] = {
    {FAMILY("mlp", STACK), .network = kith_stack, kith_plain_layer, KITH_HOPS_NONE,
     .paper = "width=256 dropout=0.5 l2=5e-4", .always = "residual=none head-layers=0"},
    {FAMILY("gcn", GRAPH), KITH_GCN_EDGES, kith_stack, kith_gcn_layer, KITH_HOPS_ONE_A_LAYER,
     .paper = "width=16 dropout=0.5 input-dropout=0.5 l2=5e-4",
     .few = "dropout=0.8 input-dropout=0.8"},
    {FAMILY("sage", GRAPH "aggregator"),
     {.scaling = KITH_SCALE_TO_MEAN},
     kith_stack,
     kith_sage_layer,
     KITH_HOPS_ONE_A_LAYER,
     .paper = "width=256 dropout=0.5 l2=5e-4 edge-weights=ignore",
     .always = "residual=none"},
    {FAMILY("gat", GRAPH "heads attention-dropout"),
     {.loops = KITH_LOOPS_RENEWED},
     kith_stack,
     kith_gat_layer,
     KITH_HOPS_ONE_A_LAYER,
     .paper = "width=64 heads=8 activation=elu dropout=0.6 input-dropout=0.6 attention-dropout=0.6 "
              "learning-rate=0.005 l2=5e-4 edge-weights=ignore",
     .few = "attention-dropout=0.5 input-dropout=0.8",
     .always = "heads=4",
     .condensed = "heads=16"},
    {FAMILY("sgc", "hops edge-weights"), KITH_GCN_EDGES, kith_sgc, kith_plain_layer,
     KITH_HOPS_BEFORE, .paper = "hops=2 learning-rate=0.2 l2=0.005 epochs=100",
     .few = "learning-rate=0.05", .many = "learning-rate=0.5 weight-decay=0",
     .always = "hops=2 input-dropout=0"},
    {FAMILY("appnp", GRAPH "hops alpha"), KITH_GCN_EDGES, kith_appnp, kith_plain_layer,
     KITH_HOPS_AFTER, .paper = "width=64 hops=10 alpha=0.1 dropout=0.5 input-dropout=0.5 l2=5e-4",
     .few = "input-dropout=0.8", .always = "hops=10 alpha=0.1 residual=none head-layers=0",
     .condensed = "alpha=0.1"},
    {FAMILY("cheb", GRAPH "hops"),
     {KITH_LOOPS_REMOVED, KITH_SCALE_SYMMETRIC, false},
     kith_stack,
     kith_cheb_layer,
     KITH_HOPS_EACH_LAYER,
     .paper = "width=16 hops=1 dropout=0.5 input-dropout=0.5 l2=5e-4",
     .always = "hops=1 residual=none",
     .condensed = "hops=1"},
    {FAMILY("sign", HIDDEN "hops edge-weights"),
     {.scaling = KITH_SCALE_SYMMETRIC},
     kith_sign,
     kith_plain_layer,
     KITH_HOPS_KEPT,
     .paper = "width=1024 hops=2 dropout=0.5",
     .always = "hops=3"},
    {FAMILY("rgcn", GRAPH), RELATIONS, kith_stack, kith_rgcn_layer, KITH_HOPS_ONE_A_LAYER,
     .paper = "width=16 l2=5e-4 epochs=50 edge-weights=ignore",
     .always = "residual=none head-layers=0"},
    {FAMILY("rsage", GRAPH), RELATIONS, kith_stack, kith_rgcn_layer, KITH_HOPS_ONE_A_LAYER,
     .paper = MAG240M_BASELINE "edge-weights=ignore", .always = "residual=none head-layers=2"},
    {FAMILY("rgat", GRAPH "heads attention-dropout"), RELATIONS, kith_stack, kith_rgat_layer,
     KITH_HOPS_ONE_A_LAYER, .paper = MAG240M_BASELINE "heads=4 activation=elu edge-weights=ignore",
     .always = "heads=4 residual=none head-layers=2", .condensed = "heads=4"},
};

const kith_family *kith_gnn_family(int index)
{
    return index < KITH_COUNT(architectures) ? &architectures[index].family : NULL;
}
