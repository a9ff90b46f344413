/* Condensation as users meet it. */
#include "base/file.h"
#include "support/world.h"
#include "table/npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#define QUICK "--epochs 40 --checks 4 --width 32 --precision fp32"

static const char *const methods[] = {"random",
                                      "herding",
                                      "kcenter",
                                      "coarsen",
                                      "cluster",
                                      "auto",
                                      "gcond --epochs 14 --outer 4 --edge-width 8",
                                      "gcond-x --epochs 3 --outer 3 --network two-layer",
                                      "dc-graph --epochs 3",
                                      "doscond --epochs 14 --edge-width 8"};

/* The papers alone, with their citations. */
static void import_papers(const world *w, const char *graph, const char *features)
{
    world_import(w, "typed");
    write_text("tables/plain.json",
               test_format("{\"nodes\": {\"paper\": {\"file\": \"papers.csv\", \"id\": \"id\", "
                           "\"label\": \"subject\", \"split\": \"split\", %s\"features\": {%s}}},"
                           " \"edges\": {\"cites\": {\"file\": \"cites.csv\", \"from\": \"paper\", "
                           "\"to\": \"paper\"%s}}}",
                           w->timeless ? "" : "\"time\": \"year\", ", features,
                           w->timeless ? "" : ", \"time\": \"year\""));
    assert_ok(run("import tables/plain.json -o %s", graph));
}

#define FEATURES "\"title\": \"text\", \"pages\": \"number\""

static double test_score(const char *flags)
{
    assert_ok(run("train small -o model --validate-on graph %s", flags));
    const double loss = reported_number("scores.valid.log_loss");
    assert_ok(run("eval model graph --precision fp32"));
    assert_near(reported_number("scores.valid.log_loss"), loss, 1e-4);
    return reported_number("scores.test.micro_f1");
}

/* Chance is a quarter. */
TEST(every_method_gives_a_graph_that_trains_the_evaluator)
{
    import_papers(world_new(), "graph", FEATURES);
    for (int i = 0; i < KITH_COUNT(methods); i++) {
        assert_ok(run("condense graph -o small --nodes 16 --method %s", methods[i]));
        assert_near(reported_number("before.nodes"), PAPERS, 0);
        assert_near(reported_number("after.nodes"), 16, 0);
        assert_true(reported_number("after.bytes") < reported_number("before.bytes"));
        const double score = test_score("--checks 6 --precision fp32");
        if (score < (i == 4 || i == 5 ? 0.85 : 0.4)) fail_msg("%s scores %g", methods[i], score);
        assert_string_equal(reported_text("protocol"), "arrival rule");
    }
}

TEST(every_model_trains_on_it)
{
    static const char *const models[] = {"mlp",  "gcn",  "sage", "gat",   "sgc", "appnp",
                                         "cheb", "sign", "rgcn", "rsage", "rgat"};
    import_papers(world_new(), "graph", FEATURES);
    assert_ok(run("condense graph -o small --ratio 0.1 --method cluster"));
    assert_near(reported_number("after.nodes"), 36, 0);
    for (int i = 0; i < KITH_COUNT(models); i++) {
        const double score = test_score(
            test_format("--model %s --preset condensed --epochs 60 --precision fp32", models[i]));
        /* Without synthetic edges, cheb learns no more than an MLP. */
        if (score < (i == 0 || i == 6 ? 0.4 : 0.7)) fail_msg("%s scores %g", models[i], score);
    }
    assert_true(test_score("--model sketch --ensemble 2 --precision fp32") > 0.6);
    assert_true(test_score("--model lp --precision fp32") > 0.6);
    assert_true(test_score("--batch 8 --correct-and-smooth " QUICK) > 0.6);
    assert_ok(run("train small -o model " QUICK));
    assert_string_equal(reported_text("model"), "gcn");
}

TEST(typed_featureless_and_multi_label_graphs_condense)
{
    for (int kind = 0; kind < 3; kind++) {
        world *w = world_new();
        w->featureless = kind == 1;
        w->multi = kind == 2;
        world_import(w, "graph");
        assert_ok(run("condense graph -o small --nodes 12"));
        assert_true(reported_number("candidates.2.valid") > 0.7);
        assert_true(test_score(QUICK) > 0.7);
    }
    import_papers(world_new(), "graph", "");
    assert_ok(run("condense graph -o small --nodes 12 --method cluster"));
    assert_true(reported_number("before.homophily") > 0.5);
    assert_true(test_score(QUICK) > 0.7);
    assert_fails(run("train small -o model --model lp"), KITH_EUSAGE, "labels cannot spread");
    assert_fails(run("train small -o model --whole-graph"), KITH_EUSAGE, "to kith condense");
}

TEST(the_default_is_no_worse_on_validation_than_a_random_sample)
{
    world *w = world_new();
    for (int p = 0; p < FIRST_VALID; p += 3) w->papers[p].label = (p / 3) % TOPICS;
    import_papers(w, "graph", FEATURES);
    assert_ok(run("condense graph -o small --nodes 8 --method random"));
    assert_ok(run("train small -o model --validate-on graph"));
    const double sample = reported_number("scores.valid.accuracy");
    assert_ok(run("condense graph -o small --nodes 8"));
    assert_string_equal(reported_text("candidates.5.name"), "random");
    assert_near(reported_number("candidates.5.valid"), sample, 0);
    assert_ok(run("train small -o model --validate-on graph"));
    assert_true(reported_number("scores.valid.accuracy") >= sample);
}

static bool condenses_alike(const world *a, const world *b, const char *flags, bool typed)
{
    for (int i = 0; i < 2; i++) {
        if (typed) world_import(i ? b : a, "graph");
        if (!typed) import_papers(i ? b : a, "graph", FEATURES);
        assert_ok(run("condense graph -o small%d --nodes 12 --method %s", i, flags));
    }
    return files_are_equal("small0/manifest.json", "small1/manifest.json") &&
           files_are_equal("small0/source.safetensors", "small1/source.safetensors");
}

TEST(unseen_nodes_later_nodes_and_test_labels_leave_no_trace)
{
    world *w = world_new(), *changed = world_new();
    for (int p = 0; p < PAPERS; p++) {
        if (p % 7 == 0) w->papers[p].split = changed->papers[p].split = KITH_SPLIT_UNSEEN;
        if (p % 7 && p < FIRST_TEST) continue;
        changed->papers[p].noise++;
        changed->papers[p].absent = p % 2;
        changed->papers[p].label = changed->papers[p].topic = (p + 1) % TOPICS;
        world_link(&changed->cites, p, 1, 0);
    }
    for (int p = 1; p < FIRST_VALID; p++) world_link(&changed->cites, p, p - 1, FIRST_YEAR + YEARS);
    for (int i = 0; i < KITH_COUNT(methods); i++)
        assert_true(condenses_alike(w, changed, methods[i], false));
    assert_true(condenses_alike(w, changed, "cluster --teacher appnp", false));
    assert_true(condenses_alike(w, changed, "cluster", true));
    assert_true(condenses_alike(w, changed, "random --nodes 100", false));
    assert_false(condenses_alike(w, changed, "cluster --whole-graph", false));
}

TEST(a_model_of_it_keeps_the_arrival_rule)
{
    world *w = world_new();
    import_papers(w, "graph", FEATURES);
    for (int p = FIRST_TEST; p < PAPERS; p++) w->papers[p].noise++;
    import_papers(w, "changed", FEATURES);
    for (int whole = 0; whole < 2; whole++) {
        assert_ok(run("condense graph -o small --nodes 12 --method cluster %s",
                      whole ? "--whole-graph" : ""));
        assert_ok(run("train small -o model " QUICK));
        const double change = largest_change(predict_chances("model", "graph"),
                                             predict_chances("model", "changed"), 0, FIRST_TEST);
        assert_true(whole ? change > 1e-4 : change == 0);
    }
}

static bool note_work(const kith_event *event, void *worked)
{
    *(bool *)worked |= event->stage != NULL;
    return true;
}

TEST(what_cannot_be_done_is_refused_before_any_work)
{
    static const char *const cases[][2] = {
        {"--nodes 3", "too few for 4 classes"},
        {"--nodes 361", "more than the 360"},
        {"", "one of --nodes and --ratio"},
        {"--nodes 9 --ratio 0.1", "one of --nodes and --ratio"},
        {"--nodes 300 --method random", "the 240 training nodes"},
        {"--nodes 9 --method cluster --epochs 3", "--epochs does not apply"},
        {"--nodes 9 --preset paper", "needs a --method"},
        {"--nodes 360 --method gcond --memory 100M",
         "the edge network over the pairs of 360 nodes"},
    };
    bool worked = false;
    import_papers(world_new(), "graph", FEATURES);
    for (int i = 0; i < KITH_COUNT(cases); i++)
        assert_fails(run_with_listener(note_work, &worked,
                                       test_format("condense graph -o small %s", cases[i][0])),
                     i == 7 ? KITH_ENOMEM : KITH_EUSAGE, cases[i][1]);
    assert_false(worked || kith_path_exists("small"));
    assert_fails(run("condense graph -o tables --nodes 9"), KITH_EIO, "is not a kith graph");
    assert_fails(run("condense graph -o graph --nodes 9"), KITH_EUSAGE, "would overwrite");

    assert_ok(run("condense graph -o small --nodes 9 --method random"));
    assert_fails(run("condense small -o smaller --nodes 4"), KITH_EDATA, "condensed already");
    assert_fails(run("train small -o graph/manifest.json --validate-on graph"), KITH_EUSAGE,
                 "would overwrite");
    assert_fails(run("train small -o model --validate-on small"), KITH_EDATA, "give its source");
    assert_fails(run("train graph -o model --validate-on graph --train-on train,valid"),
                 KITH_EUSAGE, "not both");
    assert_int_equal(remove("small/source.safetensors"), 0);
    assert_fails(run("train small -o model"), KITH_EIO, "source.safetensors");
}

TEST(a_budget_above_the_labels_is_met_through_a_teacher)
{
    world *w = world_new();
    for (int p = 24; p < FIRST_VALID; p++) w->papers[p].split = KITH_SPLIT_NONE;
    w->timeless = true;
    import_papers(w, "graph", FEATURES);
    assert_ok(run("condense graph -o small --nodes 60 --method cluster"));
    assert_string_equal(reported_text("settings.teacher"), "appnp");
    assert_near(reported_number("after.nodes"), 60, 0);
    assert_true(test_score(QUICK) > 0.7);
}

TEST(rare_and_undated_classes_keep_a_node)
{
    world *w = world_new();
    for (int p = 0; p < FIRST_VALID; p++)
        if (w->papers[p].label == 3) w->papers[p].year = w->papers[p].confirmed = 0;
    import_papers(w, "graph", FEATURES);
    assert_ok(run("condense graph -o small --nodes 8 --method gcond-x --epochs 2 --teacher mlp"));
    assert_ok(run("train small -o model " QUICK));
    assert_int_equal(json_array_size(reported("classes")), TOPICS);

    write_text("nodes.csv", "id,label,split,x\n1,a,train,1\n2,a,train,2\n3,b,train,3\n4,b,train,"
                            "4\n5,a;b,train,5\n6,a;b,train,6\n7,c,train,7\n");
    write_text("graph.json",
               "{\"nodes\": {\"n\": {\"file\": \"nodes.csv\", \"id\": \"id\", \"labels\": "
               "\"label\", \"split\": \"split\", \"features\": {\"x\": \"number\"}}}}");
    assert_ok(run("import graph.json -o graph"));
    assert_ok(run("condense graph -o small --nodes 3"));
    assert_ok(run("train small -o model " QUICK));
    assert_int_equal(json_array_size(reported("classes")), 3);
}

static bool count_levels(const kith_event *event, void *levels)
{
    *(int *)levels += event->stage && strcmp(event->stage, "coarsening") == 0;
    return true;
}

TEST(a_star_coarsens_in_few_levels)
{
    world *w = world_new();
    int levels = 0;
    w->cites.count = 0;
    for (int p = 1; p < PAPERS; p++) world_link(&w->cites, p, 0, 0);
    import_papers(w, "graph", FEATURES);
    assert_ok(run_with_listener(count_levels, &levels,
                                "condense graph -o small --nodes 40 --method coarsen"));
    assert_int_in_range(levels, 1, 12);
}

TEST(validating_on_a_copy_of_the_graph_changes_nothing)
{
    static const char *const recipes[] = {"--model gcn " SMALL_GNN, SMALL " --precision fp32"};
    world_import(world_new(), "graph");
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        assert_ok(run("train graph -o model %s", recipes[i]));
        const double loss = reported_number("scores.valid.log_loss");
        assert_ok(run("train graph -o model --validate-on graph %s", recipes[i]));
        assert_near(reported_number("scores.valid.log_loss"), loss, 1e-4);
    }
}

TEST(exported_tables_import_again_and_arrays_hold_the_same_features)
{
    import_papers(world_new(), "graph", FEATURES);
    assert_ok(run("condense graph -o small --nodes 40 --method random"));
    const double edges = reported_number("after.edges");
    assert_true(edges > 0);
    assert_ok(run("export small -o out"));
    assert_ok(run("import out/graph.json -o again"));
    assert_near(reported_number("nodes.paper.splits.train"), 40, 0);
    assert_near(reported_number("edges.edges.count"), edges + 40, 0);
    assert_fails(run("export small -o out"), KITH_EIO, "new folder");
    assert_fails(run("export graph -o real.npz"), KITH_EDATA, "not a condensed graph");

    /* A random sample's rows are rows of the encoded source. */
    kith_dense small, real;
    assert_ok(run("export small -o real --encode graph"));
    assert_ok(kith_npy_read(&test_arena, "out/x.npy", &small));
    assert_ok(kith_npy_read(&test_arena, "real/x.npy", &real));
    assert_int_equal(real.rows, PAPERS);
    assert_int_equal(real.cols, small.cols);
    const size_t row_bytes = (size_t)small.cols * sizeof(float);
    assert_non_null(memmem(real.data, PAPERS * row_bytes, small.data, row_bytes));

    assert_ok(run("export small -o small.npz"));
    zip_t *archive = zip_open("small.npz", ZIP_RDONLY, NULL);
    zip_file_t *member = archive ? zip_fopen(archive, "edge_index.npy", 0) : NULL;
    if (!member) abort();
    char *bytes = test_alloc(1 << 16, 1);
    kith_npy ends;
    assert_ok(
        kith_npy_parse("edge_index", bytes, (size_t)zip_fread(member, bytes, 1 << 16), &ends));
    assert_int_equal(ends.rows, 2);
    assert_int_equal(ends.cols, 2 * (int64_t)edges + 40);
    zip_fclose(member);
    zip_discard(archive);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_method_gives_a_graph_that_trains_the_evaluator),
        CASE(every_model_trains_on_it),
        CASE(rare_and_undated_classes_keep_a_node),
        CASE(a_star_coarsens_in_few_levels),
        CASE(typed_featureless_and_multi_label_graphs_condense),
        CASE(the_default_is_no_worse_on_validation_than_a_random_sample),
        CASE(unseen_nodes_later_nodes_and_test_labels_leave_no_trace),
        CASE(a_model_of_it_keeps_the_arrival_rule),
        CASE(what_cannot_be_done_is_refused_before_any_work),
        CASE(a_budget_above_the_labels_is_met_through_a_teacher),
        CASE(validating_on_a_copy_of_the_graph_changes_nothing),
        CASE(exported_tables_import_again_and_arrays_hold_the_same_features),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
