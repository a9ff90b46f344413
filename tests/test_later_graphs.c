/* A model on other imports than the one it was trained on, and training again. */
#include "support/world.h"

TEST(the_same_seed_gives_the_same_bytes)
{
    static const char *const recipes[] = {SMALL, SMALL " --threads 2", SMALL_PAPER,
                                          "--model gat --threads 2 " SMALL_GNN,
                                          "--model rsage --fanout 2 --threads 2 " SMALL_GNN};
    world_import(world_new(), "graph");
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        assert_ok(run("train graph -o first --seed 5 %s", recipes[i]));
        assert_ok(run("train graph -o second %s --seed 5", recipes[i]));
        assert_true(files_are_equal("first", "second"));
        assert_ok(run("train graph -o second --seed 6 %s", recipes[i]));
        assert_true(largest_change(predict_chances("first", "graph"),
                                   predict_chances("second", "graph"), 0, PAPERS) > 1e-3);
    }
}

/* Sums over neighbours change their order, and with it their rounding. */
TEST(the_order_of_rows_columns_and_types_does_not_matter)
{
    for (int i = 0; i < 8; i++) {
        world *w = world_new();
        w->timeless = i & 1;
        w->featureless = i & 2;
        world_import(w, "graph");
        w->reversed = true;
        world_import(w, "reversed");
        assert_ok(run("train graph -o model %s", i & 4 ? "--model rgat " SMALL_GNN : SMALL));
        assert_near(largest_change(predict_chances("model", "graph"),
                                   predict_chances("model", "reversed"), 0, PAPERS),
                    0, 1e-3);
    }
}

TEST(new_nodes_are_labelled_and_nothing_is_refitted)
{
    world *w = world_new();
    for (int p = FIRST_TEST; p < PAPERS; p++) w->papers[p].absent = true;
    world_import(w, "early");
    for (int p = FIRST_TEST; p < PAPERS; p++) w->papers[p].absent = false;
    for (int p = FIRST_TEST; p < PAPERS; p += 2) w->papers[p].split = KITH_SPLIT_TRAIN;
    world_import(w, "later");
    assert_ok(run("train early -o model " SMALL));
    assert_near(largest_change(predict_chances("model", "early"), predict_chances("model", "later"),
                               0, FIRST_TEST),
                0, 1e-5);
    assert_ok(run("eval model later"));
    assert_true(reported_number("scores.test.accuracy") > 0.8);
}

TEST(newly_confirmed_labels_help_without_retraining)
{
    world *w = world_new();
    w->timeless = w->featureless = true;
    world_import(w, "many");
    for (int p = 12; p < FIRST_VALID; p++) w->papers[p].label = -1;
    world_import(w, "few");
    assert_ok(run("train many -o model --cleora-width 0 " SMALL));
    assert_ok(run("eval model few"));
    const double loss = reported_number("scores.test.log_loss");
    assert_ok(run("eval model many"));
    assert_true(reported_number("scores.test.log_loss") < loss / 2);
}

TEST(a_graph_with_every_label_empty_can_be_predicted)
{
    world *w = world_new();
    world_import(w, "graph");
    for (int p = 0; p < PAPERS; p++) w->papers[p].label = -1;
    world_import(w, "bare");
    assert_ok(run("train graph -o model " SMALL));
    assert_ok(run("predict model bare -o out.csv"));
    assert_near(reported_number("rows"), PAPERS, 0);
    assert_fails(run("eval model bare"), KITH_EDATA, "has no labels to score against");
}

TEST(a_graph_of_another_schema_is_refused_by_name)
{
    world *w = world_new();
    world_import(w, "graph");
    assert_ok(run("train graph -o model --steps 1"));
    w->featureless = true;
    world_import(w, "other");
    assert_fails(run("predict model other -o out.csv"), KITH_EDATA, "has no feature 'title'");
    w->featureless = false;
    w->timeless = true;
    world_import(w, "other");
    assert_fails(run("predict model other -o out.csv"), KITH_EDATA, "time");
    w->timeless = false;
    w->multi = true;
    world_import(w, "other");
    assert_fails(run("predict model other -o out.csv"), KITH_EDATA, "several labels a node");
    assert_int_equal(count_entries("."), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_same_seed_gives_the_same_bytes),
        CASE(the_order_of_rows_columns_and_types_does_not_matter),
        CASE(new_nodes_are_labelled_and_nothing_is_refitted),
        CASE(newly_confirmed_labels_help_without_retraining),
        CASE(a_graph_with_every_label_empty_can_be_predicted),
        CASE(a_graph_of_another_schema_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
