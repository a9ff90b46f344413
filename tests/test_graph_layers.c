/* The graph networks against PyTorch Geometric, and against finite differences. */
#include "graph/csr.h"
#include "models/gnn.h"
#include "models/protocol.h"
#include "models/smooth.h"
#include "support/nets.h"

#include <string.h>

enum { NODES = 44, FEATURES = 5, CLASSES = 3, BATCH = 7 };

typedef struct {
    json_t *fixture;
    kith_matrix x;
    uint32_t batch[BATCH];
    kith_model model;
    kith_setting setting;
    kith_rival rival;
} bench;

/* Every fourth node trains. */
static const kith_graph *graph_of(const bench *b, bool undirected)
{
    static uint64_t offset[NODES + 1];
    static uint32_t classes[NODES];
    static uint8_t split[NODES];
    static char ids[NODES];
    for (int i = 0; i < NODES; i++) {
        offset[i + 1] = (uint64_t)i + 1;
        classes[i] = (uint32_t)i % CLASSES;
        split[i] = i % 4 == 1 ? KITH_SPLIT_TRAIN : KITH_SPLIT_TEST;
        ids[i] = (char)('A' + i);
    }
    const kith_matrix edges = matrix_of(json_object_get(b->fixture, "edges"));
    uint32_t *from = test_alloc(edges.rows, sizeof *from), *to = test_alloc(edges.rows, sizeof *to);
    float *weight = test_alloc(edges.rows, sizeof *weight);
    for (int64_t e = 0; e < edges.rows; e++) {
        const float *row = kith_matrix_at(edges, e, 0);
        from[e] = (uint32_t)row[0];
        to[e] = (uint32_t)row[1];
        weight[e] = row[2];
    }
    static kith_column column;
    static kith_node_type type;
    static kith_relation relation;
    static kith_graph graph;
    column = (kith_column){"x", KITH_COLUMN_DENSE, .width = FEATURES, .dense = b->x.data};
    type = (kith_node_type){"node", NODES, {NODES, offset, ids}, NULL, split, 1, &column};
    relation = (kith_relation){"edge", .undirected = undirected};
    assert_ok(kith_relation_build(
        &test_arena, &(kith_edge_list){NODES, NODES, edges.rows, from, to, weight, NULL},
        &relation));
    graph = (kith_graph){
        "graph",
        KITH_CLOCK_NONE,
        1,
        1,
        &type,
        &relation,
        .labels = {
            0, false, {CLASSES, offset, ids}, .of_node = {NODES, CLASSES, offset, classes, NULL}}};
    return &graph;
}

/* Fills in a recipe, and makes the features reach the network as they are. */
static bench *set_up(json_t *options, const char *settings)
{
    bench *b = test_alloc(1, sizeof *b);
    b->fixture = read_fixture(FIXTURE("graph-layers.json"));
    b->x = matrix_of(json_object_get(b->fixture, "x"));
    for (size_t i = 0; i < BATCH; i++)
        b->batch[i] =
            (uint32_t)json_integer_value(json_array_get(json_object_get(b->fixture, "batch"), i));

    kith_model *model = &b->model;
    kith_survey *survey;
    kith_view view;
    const kith_graph *graph =
        graph_of(b, json_string_value(json_object_get(options, "model"))[0] != 'r');
    assert_ok(
        kith_model_begin(&test_arena, &(kith_course){.graph = graph, .given = options}, model));
    assert_ok(kith_recipe_settle(&model->recipe, settings, model->family->options));
    assert_ok(kith_survey_open(&test_arena, graph, &model->protocol, &survey));
    assert_ok(kith_view_for_fitting(&test_arena, survey, &view));
    b->setting = (kith_setting){model->family,  net_new("fp32", 0)->device, survey,
                                &model->recipe, .archive = &model->archive, .rival = &b->rival};
    assert_ok(model->family->fit(&b->setting, &view, (kith_training_nodes){.count = NODES / 4}));
    if (!model->family->open) return b;

    kith_matrix scaler;
    assert_ok(kith_archive_get(&model->archive, "type0.column0", "scaler", KITH_F64, 1,
                               FEATURES + 1, &scaler));
    ((double *)memset(scaler.data, 0, FEATURES * sizeof(double)))[FEATURES] = 1;
    return b;
}

/* A net that is not fixed draws its batch afresh, here with every neighbour. */
static kith_net *fed_net(const bench *b, bool fixed)
{
    static const uint32_t examples[BATCH] = {0, 1, 2, 3, 4, 5, 6};
    kith_net *net = net_new("fp32", BATCH);
    kith_inputs *inputs;
    net->fixed = fixed;
    assert_ok(b->model.family->open(&test_arena, &b->setting, b->batch, BATCH, &inputs));
    assert_ok(
        kith_net_finish(net, inputs->build(inputs, net, (kith_examples){examples, BATCH}), true));
    assert_ok(net->feeder->feed(net->feeder, examples, 1));
    return net;
}

static void assert_matches(json_t *expected, bool fixed)
{
    const bench *b = set_up(json_object_get(expected, "options"),
                            "layers=2 width=4 norm=none residual=none head-layers=0 dropout=0 "
                            "input-dropout=0 attention-dropout=0 fanout=0");
    const char *name = b->model.family->model;
    kith_net *net = fed_net(b, fixed);
    set_parameters(net, json_object_get(expected, "parameters"));
    sweep_net(net, matrix_of(json_object_get(b->fixture, "pull")));
    assert_matrix_near(net->output->value, json_object_get(expected, "logits"), 2e-5, name);
    for (const kith_parameter *p = net->parameters; p; p = p->next)
        assert_matrix_near(p->gradient,
                           json_object_get(json_object_get(expected, "gradients"), p->name), 2e-5,
                           test_format("%s: %s", name, p->name));
}

TEST(outputs_and_gradients_match_pytorch_geometric)
{
    const json_t *cases = json_object_get(read_fixture(FIXTURE("graph-layers.json")), "cases");
    assert_int_equal(json_array_size(cases), 12);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        assert_matches(json_array_get(cases, i), true);
        assert_matches(json_array_get(cases, i), false);
    }
}

static json_t *model_named(const char *name)
{
    json_t *options;
    assert_ok(kith_json_own(&test_arena, json_pack("{ss}", "model", name), &options));
    return options;
}

TEST(gradients_hold_with_every_option_and_with_sampling)
{
    static const char *const settings[] = {
        "norm=batch residual=linear head-layers=1 layers=2 width=6",
        "norm=layer residual=identity head-layers=0 layers=3 width=4",
    };
    const kith_family *family;
    for (int f = 0; (family = kith_gnn_family(f)); f++) {
        for (int i = 0; i < 2 * KITH_COUNT(settings); i++) {
            const char *all = test_format("%s activation=elu heads=2 hops=2 dropout=0.2 "
                                          "input-dropout=%g attention-dropout=0.2 fanout=3",
                                          settings[i / 2], i ? 0.2 : 0);
            assert_gradients_by_differences(
                fed_net(set_up(model_named(family->model), all), i % 2 == 0));
        }
    }
}

TEST(label_propagation_matches_pytorch_geometric)
{
    bench *b = set_up(model_named("lp"), "hops=3 alpha=0.9 normalise=symmetric");
    const kith_matrix expected = matrix_of(json_object_get(b->fixture, "propagation"));
    uint32_t nodes[NODES];
    float probabilities[NODES][CLASSES];
    for (uint32_t i = 0; i < NODES; i++) nodes[i] = i;
    b->model.smoothing_sharpness = 1;
    assert_ok(kith_smooth(&b->model, &b->setting, nodes, NODES, *probabilities));
    for (int i = 0; i < NODES; i++) {
        /* A node that no label reaches gets the classes' sizes. */
        const float *row = kith_matrix_at(expected, i, 0), sizes[] = {4 / 14.F, 5 / 14.F, 5 / 14.F};
        for (int c = 0; c < CLASSES; c++)
            assert_near(probabilities[i][c], row[0] + row[1] + row[2] > 0 ? row[c] : sizes[c],
                        1e-3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(outputs_and_gradients_match_pytorch_geometric),
        CASE(gradients_hold_with_every_option_and_with_sampling),
        CASE(label_propagation_matches_pytorch_geometric),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
