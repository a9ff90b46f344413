/* Students, and the scores that judge them. */
#include "distill/consistency.h"
#include "support/world.h"

#define STUDENT "--width 32 --epochs 30 --precision fp32"

static world *world_with_unseen(void)
{
    world *w = world_new();
    w->timeless = true;
    for (int p = 12; p < FIRST_VALID; p++) w->papers[p].split = KITH_SPLIT_TEST;
    for (int p = FIRST_TEST; p < PAPERS; p++) w->papers[p].split = KITH_SPLIT_UNSEEN;
    return w;
}

TEST(a_student_beats_a_network_that_had_only_the_labels)
{
    static const char *const teachers[] = {
        "--model appnp", "--model sage --preset glnn --epochs 50", SMALL " --ensemble 2"};
    world_import(world_with_unseen(), "graph");
    assert_ok(run("train graph -o plain --model mlp"));
    assert_ok(run("eval plain graph"));
    const double plain = reported_number("scores.production.accuracy"),
                 cut = reported_number("consistency");
    for (int i = 0; i < KITH_COUNT(teachers); i++) {
        assert_ok(run("train graph -o teacher %s", teachers[i]));
        assert_ok(run("distill teacher graph -o student %s", i == 1 ? "--preset paper" : STUDENT));
        assert_near(reported_number("training_nodes"), i == 1 ? FIRST_TEST : FIRST_VALID, 0);
        assert_ok(run("eval student graph"));
        const double seen = reported_number("scores.test.accuracy"),
                     unseen = reported_number("scores.unseen.accuracy");
        assert_near(reported_number("scores.production.accuracy"), (228 * seen + 60 * unseen) / 288,
                    1e-9);
        if (reported_number("scores.production.accuracy") < plain + 0.03)
            fail_msg("teacher %d: %g and %g, against %g", i, seen, unseen, plain);
        assert_ok(run("eval teacher graph"));
        assert_true(i || reported_number("consistency") > cut); /* appnp smooths along the edges */
    }
}

TEST(a_student_reads_no_edge_and_learns_nothing_from_what_is_hidden)
{
    world *w = world_with_unseen();
    world_import(w, "graph");
    assert_ok(run("train graph -o teacher --model gcn " SMALL_GNN));
    assert_ok(run("distill teacher graph -o student --lambda 0.3 " STUDENT));
    for (int p = 12; p < FIRST_VALID; p++) w->papers[p].label = 0;
    world_disturb_from(w, FIRST_TEST);
    world_import(w, "changed");
    assert_ok(run("distill teacher changed -o second --lambda 0.3 " STUDENT));
    assert_true(files_are_equal("student", "second"));

    w->cites.count = w->writes.count = 1;
    world_import(w, "bare");
    assert_near(largest_change(predict_chances("student", "changed"),
                               predict_chances("student", "bare"), 0, PAPERS),
                0, 0);
}

TEST(under_the_arrival_rule_it_learns_from_no_later_node)
{
    world_import(world_new(), "graph");
    assert_ok(run("train graph -o teacher " SMALL));
    assert_ok(run("distill teacher graph -o student --preset paper --epochs 2"));
    assert_near(reported_number("training_nodes"), FIRST_VALID, 0);
    assert_string_equal(reported_text("scores.valid.protocol"), "arrival rule");
    assert_ok(run("eval student graph"));
    assert_string_equal(reported_text("scores.test.protocol"), "arrival rule");
}

TEST(lambda_one_ignores_the_teacher)
{
    world_import(world_with_unseen(), "graph");
    for (int seed = 0; seed < 2; seed++) {
        assert_ok(run("train graph -o teacher --model gcn --seed %d " SMALL_GNN, seed));
        assert_ok(run("distill teacher graph -o student%d --lambda 1 " STUDENT, seed));
    }
    assert_near(reported_number("training_nodes"), 12, 0);
    assert_true(files_are_equal("student0", "student1"));
}

TEST(several_labels_carry_over_and_a_graph_without_features_gets_neighbours)
{
    world *w = world_new();
    w->multi = true;
    world_import(w, "graph");
    assert_ok(run("train graph -o teacher --train-on train,valid " SMALL));
    assert_ok(run("distill teacher graph -o student"));
    assert_null(reported("scores.valid"));
    assert_ok(run("eval student graph"));
    assert_null(reported("scores.valid"));
    assert_true(reported_number("scores.test.roc_auc") > 0.7);

    w->featureless = true;
    world_import(w, "bare");
    assert_ok(run("train bare -o teacher " SMALL));
    assert_fails(run("distill teacher bare -o student --student mlp"), KITH_EDATA,
                 "has no features");
    assert_fails(run("distill teacher bare -o student --preset paper"), KITH_EUSAGE,
                 "needs features");
    assert_ok(run("distill teacher bare -o student"));
    assert_string_equal(reported_text("model"), "neighbours");
}

/* The path a - a - b has 2 of its 4 entries within a class, and the loops add 3.5 to both sums. */
TEST(consistency_is_the_share_of_edges_within_a_class)
{
    write_text("nodes.csv", "id,label,split\n1,a,train\n2,a,train\n3,b,train\n4,b,test\n");
    write_text("edges.csv", "from,to\n1,2\n2,3\n");
    write_text("graph.json", "{\"nodes\": {\"n\": {\"file\": \"nodes.csv\", \"id\": \"id\", "
                             "\"label\": \"label\", \"split\": \"split\"}}, \"edges\": {\"e\": "
                             "{\"file\": \"edges.csv\", \"from\": \"n\", \"to\": \"n\"}}}");
    kith_graph graph;
    assert_ok(run("import graph.json -o graph"));
    assert_ok(kith_graph_open(&test_arena, "graph", &graph));
    assert_near(kith_consistency(&graph, (const float[]){1, 0, 1, 0, 0, 1, 0.5F, 0.5F}, 2),
                (3.5 + 2) / (3.5 + 4), 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_student_beats_a_network_that_had_only_the_labels),
        CASE(a_student_reads_no_edge_and_learns_nothing_from_what_is_hidden),
        CASE(under_the_arrival_rule_it_learns_from_no_later_node),
        CASE(lambda_one_ignores_the_teacher),
        CASE(several_labels_carry_over_and_a_graph_without_features_gets_neighbours),
        CASE(consistency_is_the_share_of_edges_within_a_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
