/* The graph networks as users meet them: on any graph, within a budget, and with wrong options. */
#include "support/world.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const models[] = {"mlp",  "gcn",  "sage", "gat",  "sgc",   "appnp",
                                     "cheb", "sign", "lp",   "rgcn", "rsage", "rgat"};

static double test_score(const char *model)
{
    assert_ok(run("eval %s graph --split test", model));
    assert_true(isfinite(reported_number("scores.test.log_loss")));
    return reported_number("scores.test.micro_f1");
}

/* Chance is a quarter; with several labels, the majority scores a half. */
TEST(every_model_learns_on_every_kind_of_graph)
{
    for (int kind = 0; kind < 3; kind++) {
        world *w = world_new();
        w->featureless = kind == 1;
        w->timeless = kind > 0;
        w->multi = kind == 2;
        world_import(w, "graph");
        for (int m = 0; m < KITH_COUNT(models); m++) {
            const char *flags = m == 4 ? "" : "--steps 80 --learning-rate 0.03 --width 16";
            assert_ok(run("train graph -o model --model %s %s", models[m], m == 8 ? "" : flags));
            const double score = test_score("model");
            if (score < (m == 0 ? 0.5 : 0.7))
                fail_msg("%s scores %g on graph %d", models[m], score, kind);
        }
    }
}

TEST(every_preset_runs_with_isolated_nodes_and_an_empty_relation)
{
    world *w = world_new();
    w->affiliated.count = 0;
    w->cites.count = 40;
    w->writes.count = 100;
    world_import(w, "graph");
    for (int m = 0; m < KITH_COUNT(models); m++) {
        assert_ok(run("train graph -o model --preset paper --model %s %s", models[m],
                      m == 8 ? "" : "--steps 2"));
        assert_true(test_score("model") > 0);
    }
}

TEST(a_homogeneous_model_says_that_it_merges_relations)
{
    world_import(world_new(), "graph");
    assert_ok(run("train graph -o model --model gcn " SMALL_GNN));
    assert_contains(reported_notes(), "merges the graph's 3 relations");
    assert_ok(run("train graph -o model --model rgcn " SMALL_GNN));
    assert_string_equal(reported_notes(), "");
}

TEST(sampled_batches_learn_and_are_scored_with_all_neighbours)
{
    world_import(world_new(), "graph");
    for (int m = 1; m < KITH_COUNT(models); m++) {
        if (m == 4 || m == 7 || m == 8) continue; /* these propagate ahead */
        assert_ok(run("train graph -o model --model %s --batch 64 --fanout 4,2 --epochs 30 --width "
                      "16 --precision fp32",
                      models[m]));
        assert_near(reported_number("members.0.steps"), 120, 0);
        const double loss = reported_number("scores.valid.log_loss");
        assert_ok(run("eval model graph --precision fp32"));
        assert_near(reported_number("scores.valid.log_loss"), loss, 1e-5);
        assert_true(reported_number("scores.test.accuracy") > 0.7);
    }
}

static void import_academia(void)
{
    assert_ok(run("synth -o tables --scale 0.00005"));
    assert_ok(run("import tables/graph.json -o graph"));
}

TEST(a_small_budget_samples_in_training_and_pages_in_scoring)
{
    const char *flags = "--model sage --whole-graph --width 4096 --steps 2 --layers 1 "
                        "--head-layers 1 --precision fp32";
    import_academia();
    assert_ok(run("train graph -o model %s --memory 376M", flags));
    assert_contains(reported_notes(), "does not fit the memory budget");
    assert_near(reported_number("recipe.batch"), 1024, 0);

    assert_ok(run("eval model graph --split train --precision fp32"));
    const double loss = reported_number("scores.train.log_loss");
    assert_ok(run("eval model graph --split train --precision fp32 --memory 206M"));
    assert_near(reported_number("scores.train.log_loss"), loss, 1e-5);
}

static bool count_encoded(const kith_event *event, void *most)
{
    if (event->stage && !strcmp(event->stage, "encoding features"))
        *(int64_t *)most = kith_max(*(int64_t *)most, event->total);
    return true;
}

static void write_path(int length)
{
    const char *nodes = "id,label,split,x\n", *edges = "a,b\n";
    for (int i = 0; i < length; i++) {
        nodes = test_format("%s%d,%d,%s,%d\n", nodes, i, i / 10 % 2,
                            i == length / 2 ? "test" : "train", i / 10 % 2);
        if (i) edges = test_format("%s%d,%d\n", edges, i - 1, i);
    }
    write_text("nodes.csv", nodes);
    write_text("edges.csv", edges);
    write_text("graph.json", "{\"nodes\": {\"n\": {\"file\": \"nodes.csv\", \"id\": \"id\", "
                             "\"label\": \"label\", \"split\": \"split\","
                             " \"features\": {\"x\": \"number\"}}}, \"edges\": {\"e\": {\"file\": "
                             "\"edges.csv\", \"from\": \"n\", \"to\": \"n\"}}}");
    assert_ok(run("import graph.json -o graph"));
}

TEST(one_node_touches_only_its_neighbourhood)
{
    int64_t encoded = 0;
    write_path(1000);
    assert_ok(run("train graph -o model --model gcn --layers 3 " SMALL_GNN));
    assert_ok(
        run_with_listener(count_encoded, &encoded, "predict model graph -o out.csv --split test"));
    assert_int_equal(encoded, 7);
}

TEST(correct_and_smooth_adds_the_graph_to_a_model_without_it)
{
    world *w = world_new();
    w->timeless = true;
    for (int p = 0; p < PAPERS; p += 2)
        w->papers[p].topic = 0; /* half of the features say nothing */
    world_import(w, "graph");
    assert_ok(run("train graph -o plain --model mlp " SMALL_GNN));
    assert_ok(run("train graph -o smooth --model mlp --correct-and-smooth " SMALL_GNN));
    assert_true(reported_number("recipe.correct-alpha") + reported_number("recipe.smooth-alpha") >
                0);
    assert_true(test_score("smooth") > test_score("plain") + 0.1);
    assert_ok(run("train graph -o sketch --correct-and-smooth --ensemble 2 " SMALL));
    assert_true(test_score("sketch") > 0.8);
}

TEST(options_that_cannot_work_are_refused_by_name)
{
    static const char *const cases[][2] = {
        {"--model gcn --heads 2", "--heads does not apply to --model gcn"},
        {"--model lp --epochs 2", "--epochs does not apply to --model lp"},
        {"--model sgc --fanout 2", "--fanout does not apply"},
        {"--fanout 2", "--fanout does not apply to --model sketch"},
        {"--model gat --width 10 --heads 4", "cannot share evenly"},
        {"--model gcn --fanout 5,x", "--fanout is '5,x'"},
        {"--model gcn --fanout 5,", "--fanout is '5,'"},
        {"--model gcn --fanout 2000", "from 0 to 1024"},
        {"--model gcn --layers 2 --fanout 5,5,5", "more numbers than the model's 2 hops"},
        {"--model cheb --layers 64 --hops 5", "the limit is 256"},
        {"--model gcn --tokens sparse", "needs a graph of one node type"},
        {"--model gcn --smooth-alpha 0.5", "need --correct-and-smooth"},
        {"--model gcn --batch 1 --norm batch", "needs a batch of two"},
        {"--model gcn --train-on train,valid --select accuracy",
         "--select needs validation labels"},
    };
    world_import(world_new(), "graph");
    for (int i = 0; i < KITH_COUNT(cases); i++)
        assert_fails(run("train graph -o model %s", cases[i][0]), KITH_EUSAGE, cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_model_learns_on_every_kind_of_graph),
        CASE(every_preset_runs_with_isolated_nodes_and_an_empty_relation),
        CASE(a_homogeneous_model_says_that_it_merges_relations),
        CASE(sampled_batches_learn_and_are_scored_with_all_neighbours),
        CASE(a_small_budget_samples_in_training_and_pages_in_scoring),
        CASE(one_node_touches_only_its_neighbourhood),
        CASE(correct_and_smooth_adds_the_graph_to_a_model_without_it),
        CASE(options_that_cannot_work_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
