/* The third rule: nothing from a later period, and only labels known in earlier ones. */
#include "support/world.h"

/* Papers from NOW up to LATER are of this year. */
enum { THIS_YEAR = FIRST_YEAR + 2, NOW = 2 * YEARLY, LATER = 3 * YEARLY };

static const char *const recipes[] = {
    SMALL,
    "--model gcn " SMALL_GNN,
    "--model rgat --batch 50 " SMALL_GNN,
    "--model sgc --steps 30",
    "--model appnp --correct-and-smooth --smooth-alpha 0.5 " SMALL_GNN,
    "--model lp",
    "--hops 2 " SMALL,
};

static const chances *before;

static world *trained_world(bool featureless, const char *recipe)
{
    world *w = world_new();
    w->featureless = featureless;
    world_import(w, "graph");
    assert_ok(run("train graph -o model %s", recipe));
    before = predict_chances("model", "graph");
    return w;
}

/* The papers before `first` stay as they were, and that year's do not. */
static void assert_first_felt_at(const world *w, int first)
{
    world_import(w, "changed");
    const chances *after = predict_chances("model", "changed");
    assert_near(largest_change(before, after, 0, first), 0, 0);
    assert_true(largest_change(before, after, first, first + YEARLY) > 1e-4);
}

static void change_the_future(world *w, int first)
{
    for (int p = first; p < PAPERS; p++) {
        w->papers[p].topic = 0;
        w->papers[p].noise += PAPERS;
        world_link(&w->cites, p, p % first, 0);
        world_link(&w->cites, (7 * p) % first, p, FIRST_YEAR); /* dated before its own end */
        world_link(&w->writes, p % AUTHORS, p, 0);
    }
}

TEST(later_nodes_and_their_edges_are_not_felt)
{
    for (int i = 0; i < 2 * KITH_COUNT(recipes); i++) {
        world *w = trained_world(i % 2, recipes[i / 2]);
        assert_string_equal(reported_text("protocol"), "arrival rule");
        change_the_future(w, LATER);
        assert_first_felt_at(w, LATER);
    }
}

TEST(an_edge_appears_at_its_own_time)
{
    for (int i = 0; i < 2 * KITH_COUNT(recipes); i++) {
        world *w = trained_world(i % 2, recipes[i / 2]);
        for (int k = 0; k < 40; k++) {
            world_link(&w->cites, k, NOW + k, THIS_YEAR + 1);
            world_link(&w->writes, k, k + 1, THIS_YEAR + 1);
            world_link(&w->affiliated, k, 0, THIS_YEAR + 1); /* between types without time */
        }
        assert_first_felt_at(w, LATER);
    }
}

TEST(a_label_is_read_from_the_next_period_on)
{
    const char *readers[] = {SMALL, recipes[4], recipes[5]};
    for (int i = 0; i < KITH_COUNT(readers); i++) {
        world *w = trained_world(false, readers[i]);
        for (int p = NOW; p < LATER; p++) w->papers[p].label = 0;
        assert_first_felt_at(w, LATER);
    }
}

TEST(a_late_label_is_read_after_it_is_confirmed)
{
    world *w = trained_world(false, SMALL);
    for (int p = 0; p < YEARLY; p++) w->papers[p].confirmed = THIS_YEAR;
    world_import(w, "graph");
    before = predict_chances("model", "graph");
    for (int p = 0; p < YEARLY; p++) w->papers[p].label = 0;
    assert_first_felt_at(w, LATER);
}

TEST(a_node_without_a_time_comes_last)
{
    world *w = trained_world(false, SMALL);
    for (int p = PAPERS - 10; p < PAPERS; p++) w->papers[p].year = 0;
    world_import(w, "graph");
    before = predict_chances("model", "graph");
    change_the_future(w, PAPERS - 10);
    world_import(w, "changed");
    const chances *after = predict_chances("model", "changed");
    assert_near(largest_change(before, after, 0, PAPERS - 10), 0, 0);
    assert_true(largest_change(before, after, PAPERS - 10, PAPERS) > 1e-4);
}

TEST(nothing_is_fitted_on_what_follows_the_training_nodes)
{
    for (int i = 0; i < 2 * KITH_COUNT(recipes); i++) {
        world *w = trained_world(i % 2, recipes[i / 2]);
        change_the_future(w, FIRST_TEST);
        world_link(&w->writes, AUTHORS, FIRST_TEST, 0); /* an author who is new in that year */
        w->seniority[AUTHORS] = 1000;
        world_import(w, "changed");
        assert_ok(run("train changed -o other %s", recipes[i / 2]));
        assert_true(files_are_equal("model", "other"));
    }
}

/* Batch norm couples a batch's rows, so the validation nodes must not be among them. */
TEST(a_graph_network_learns_nothing_from_the_validation_period)
{
    const char *recipe = "--model gcn --norm batch " SMALL_GNN;
    world *w = world_new();
    world_import(w, "graph");
    assert_ok(run("train graph -o model %s", recipe));
    const double loss = reported_number("members.0.curve.9.loss");
    change_the_future(w, FIRST_VALID);
    world_import(w, "changed");
    assert_ok(run("train changed -o other %s", recipe));
    assert_near(reported_number("members.0.curve.9.loss"), loss, 0);
}

TEST(whole_graph_lifts_the_rule)
{
    world *w = trained_world(false, SMALL " --whole-graph");
    assert_string_equal(reported_text("protocol"), "whole graph");
    change_the_future(w, LATER);
    assert_first_felt_at(w, 0);
}

TEST(whole_graph_changes_no_byte_without_time)
{
    world *w = world_new();
    w->timeless = true;
    world_import(w, "graph");
    assert_ok(run("train graph -o plain " SMALL));
    assert_ok(run("train graph -o whole --whole-graph " SMALL));
    assert_true(files_are_equal("plain", "whole"));
    assert_fails(run("train graph -o model --period year"), KITH_EDATA, "--period needs a time");
}

TEST(a_single_training_period_gets_a_warning)
{
    world *w = world_new();
    for (int p = 0; p < FIRST_VALID; p++) w->papers[p].year = FIRST_YEAR;
    world_import(w, "graph");
    assert_ok(run("train graph -o model " SMALL));
    assert_contains(reported_notes(), "every training node is in one period");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(later_nodes_and_their_edges_are_not_felt),
        CASE(an_edge_appears_at_its_own_time),
        CASE(a_label_is_read_from_the_next_period_on),
        CASE(a_late_label_is_read_after_it_is_confirmed),
        CASE(a_node_without_a_time_comes_last),
        CASE(nothing_is_fitted_on_what_follows_the_training_nodes),
        CASE(a_graph_network_learns_nothing_from_the_validation_period),
        CASE(whole_graph_lifts_the_rule),
        CASE(whole_graph_changes_no_byte_without_time),
        CASE(a_single_training_period_gets_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
