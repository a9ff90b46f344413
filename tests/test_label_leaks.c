/* The first two rules: only training labels shape a model, and no row reads its own label. */
#include "support/world.h"

#include <string.h>

static const char *const recipes[] = {
    SMALL, SMALL " --whole-graph", SMALL_PAPER, "--model neighbours " SMALL,
    "--model neighbours --whole-graph " SMALL, "--model gcn " SMALL_GNN,
    "--model rgat --whole-graph --batch 50 --fanout 3 " SMALL_GNN,
    "--model sign --whole-graph " SMALL_GNN, "--hops 2 --whole-graph " SMALL,
    /* These two spread a node's own label, by their nature. */
    "--model lp", "--model sage --correct-and-smooth --smooth-alpha 0.5 " SMALL_GNN};
enum { SKETCHES = 5, WITHOUT_SMOOTHING = 8 };

static void relabel(world *w, int first, int end)
{
    for (int p = first; p < end; p++) w->papers[p].label = (w->papers[p].label + 1) % TOPICS;
}

static bool train_alike(const char *a, const char *b, const char *recipe)
{
    assert_ok(run("train %s -o first %s", a, recipe));
    assert_ok(run("train %s -o second %s", b, recipe));
    return files_are_equal("first", "second");
}

TEST(test_labels_reach_neither_the_model_nor_its_predictions)
{
    world *w = world_new();
    w->papers[7].split = KITH_SPLIT_TEST; /* early, so that the arrival rule does not hide it */
    w->papers[8].split = KITH_SPLIT_NONE;
    world_import(w, "a");
    relabel(w, FIRST_TEST, PAPERS);
    relabel(w, 7, 9);
    w->papers[FIRST_TEST].label = -1;
    w->papers[FIRST_TEST + 1].label = 10; /* a new class, which sorts among the others */
    world_import(w, "b");
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        assert_true(train_alike("a", "b", recipes[i]));
        assert_near(
            largest_change(predict_chances("first", "a"), predict_chances("first", "b"), 0, PAPERS),
            0, 0);
    }
}

TEST(validation_labels_choose_but_are_not_learnt_or_read)
{
    world *w = world_new();
    world_import(w, "a");
    relabel(w, FIRST_VALID, FIRST_TEST);
    world_import(w, "b");
    for (int i = 0; i < WITHOUT_SMOOTHING; i++) {
        assert_ok(run("train a -o model %s", recipes[i]));
        const double loss = reported_number("members.0.curve.3.loss");
        const double score = reported_number("scores.valid.log_loss");
        assert_ok(run("train b -o other %s", recipes[i]));
        assert_near(reported_number("members.0.curve.3.loss"), loss, 0);
        assert_true(reported_number("scores.valid.log_loss") != score);
        assert_near(
            largest_change(predict_chances("model", "a"), predict_chances("model", "b"), 0, PAPERS),
            0, 0);
    }
}

TEST(training_on_validation_labels_uses_them_and_reports_no_score)
{
    world *w = world_new();
    world_import(w, "a");
    relabel(w, FIRST_VALID, FIRST_TEST);
    world_import(w, "b");
    for (int i = 0; i < WITHOUT_SMOOTHING; i++) {
        assert_false(train_alike("a", "b", test_format("%s --train-on train,valid", recipes[i])));
        assert_near(reported_number("training_nodes"), FIRST_TEST, 0);
        assert_true(!reported("scores") && !reported("members.0.curve.0.valid_loss"));
        assert_ok(run("eval first a"));
        assert_true(reported("scores.test") && !reported("scores.valid"));
        assert_fails(run("eval first a --split valid"), KITH_EUSAGE, "no validation score");
    }
}

/* A self-citation, a mutual citation and its authors all lead back to the paper. */
static void check_own_label(world *w)
{
    static const int papers[] = {70, 71, 133, 134};
    for (int i = 0; i < KITH_COUNT(papers); i++) {
        world_link(&w->cites, papers[i], papers[i], 0);
        world_link(&w->cites, papers[i], 200, 0);
        world_link(&w->cites, 200, papers[i], 0);
        w->papers[papers[i]].confirmed = i % 2 ? FIRST_YEAR - 1 : 0; /* before the paper itself */
    }
    world_import(w, "graph");
    for (int i = 0; i < KITH_COUNT(papers); i++) {
        w->papers[papers[i]].label ^= 1;
        world_import(w, test_format("changed%d", i));
        w->papers[papers[i]].label ^= 1;
    }
    for (int r = w->timeless; r < WITHOUT_SMOOTHING; r++) {
        assert_ok(run("train graph -o model %s --ensemble 2", recipes[r]));
        const chances *before = predict_chances("model", "graph");
        for (int i = 0; i < KITH_COUNT(papers); i++) {
            const chances *after = predict_chances("model", test_format("changed%d", i));
            assert_near(largest_change(before, after, papers[i], papers[i] + 1), 0, 0);
            assert_int_equal(largest_change(before, after, 0, PAPERS) > 0, r < SKETCHES);
        }
    }
}

TEST(no_prediction_reads_its_own_label)
{
    check_own_label(world_new());
}

TEST(no_prediction_reads_its_own_label_without_time_or_features)
{
    world *w = world_new();
    w->timeless = w->featureless = true;
    check_own_label(w);
}

/* Here only a row's own label could tell its class: each paper cites nothing but itself. */
TEST(no_loss_reads_its_own_label)
{
    world *w = world_new();
    w->featureless = true;
    w->cites.count = w->writes.count = 0;
    for (int p = 0; p < PAPERS; p++) {
        world_link(&w->cites, p, p, 0);
        w->papers[p].confirmed = FIRST_YEAR - 1;
    }
    world_import(w, "graph");
    for (int i = 0; i < 2; i++) {
        assert_ok(run("train graph -o model %s --cleora-width 0", recipes[i]));
        assert_true(reported_number("members.0.curve.19.loss") > 1.3); /* log 4 is 1.39 */
    }
}

static void check_unseen(world *w)
{
    for (int p = 3; p < PAPERS; p += 7) w->papers[p].split = KITH_SPLIT_UNSEEN;
    world_link(&w->writes, AUTHORS, 3, 0);
    world_import(w, "with");
    for (int p = 3; p < PAPERS; p += 7) w->papers[p].absent = true;
    w->seniority[AUTHORS] = 1000;
    world_import(w, "without");
    for (int i = 0; i < KITH_COUNT(recipes); i++)
        assert_true(train_alike("with", "without", recipes[i]));
    assert_ok(run("train with -o model " SMALL " --whole-graph"));
    assert_ok(run("eval model with"));
    assert_near(reported_number("scores.unseen.nodes"), 51, 0);
    assert_true(reported_number("scores.unseen.accuracy") > 0.7);
}

TEST(unseen_nodes_train_the_model_that_their_absence_does)
{
    check_unseen(world_new());
}

TEST(unseen_nodes_stay_out_of_cleora)
{
    world *w = world_new();
    w->featureless = true;
    check_unseen(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(test_labels_reach_neither_the_model_nor_its_predictions),
        CASE(validation_labels_choose_but_are_not_learnt_or_read),
        CASE(training_on_validation_labels_uses_them_and_reports_no_score),
        CASE(no_prediction_reads_its_own_label),
        CASE(no_prediction_reads_its_own_label_without_time_or_features),
        CASE(no_loss_reads_its_own_label),
        CASE(unseen_nodes_train_the_model_that_their_absence_does),
        CASE(unseen_nodes_stay_out_of_cleora),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
