/* Training a grid of models. */
#include "base/file.h"
#include "condense/grid.h"
#include "support/world.h"

#include <string.h>

/* The grid has spaces, which run() would split at. */
static const char *grid_of(const char *text)
{
    char *grid = test_format("%s", text);
    for (char *at = grid; (at = strchr(at, ' '));) *at = '\t';
    return grid;
}

TEST(the_usual_grid_has_the_papers_480_models)
{
    json_t *base, *recipes, *axes;
    assert_ok(kith_json_own(&test_arena, json_object(), &base));
    assert_ok(kith_grid_expand(&test_arena, KITH_USUAL_GRID, base, &recipes, &axes));
    assert_int_equal(json_array_size(recipes), 480);
    assert_int_equal(json_array_size(axes), 4);
}

TEST(the_ranking_has_the_scores_that_train_gives_for_any_threads)
{
    const char *grid = grid_of("model=mlp,appnp,gcn hops=1,3 width=2,16 steps=20");
    world_import(world_new(), "graph");
    assert_ok(run("search graph -o one.csv --grid %s", grid));
    assert_ok(run("search graph -o two.csv --grid %s --threads 2", grid));
    assert_true(files_are_equal("one.csv", "two.csv"));
    assert_near(reported_number("models"), 8, 0); /* only appnp has hops */
    assert_contains(read_text("one.csv"), "rank,parameters,score,log_loss,model,hops,width\n1,");

    const double best = reported_number("leaders.0.score"),
                 last = reported_number("leaders.4.score");
    assert_true(best > last);
    const char *hops = reported("leaders.4.options.hops")
                           ? test_format("--hops %s", reported_text("leaders.4.options.hops"))
                           : "";
    assert_ok(run("train graph -o model --steps 20 --select accuracy --model %s --width %s %s",
                  reported_text("leaders.4.options.model"),
                  reported_text("leaders.4.options.width"), hops));
    assert_near(reported_number("scores.valid.accuracy"), last, 0);
}

TEST(a_model_that_diverges_comes_last_and_one_that_is_crowded_out_runs_alone)
{
    world_import(world_new(), "graph");
    assert_ok(run("search graph -o out.csv --grid %s",
                  grid_of("model=gcn steps=9 learning-rate=1e30,0.01")));
    assert_contains(reported_notes(), "1 of the 2 models have no score: training diverged");
    assert_contains(read_text("out.csv"), "\n2,0,,,1e30\n");

    const char *grid = grid_of("model=gcn steps=2 width=4096 seed=1,2,3,4");
    assert_ok(run("search graph -o roomy.csv --threads 4 --precision fp32 --grid %s", grid));
    assert_ok(run("search graph -o tight.csv --threads 4 --precision fp32 --memory 150M --grid %s",
                  grid));
    assert_true(files_are_equal("roomy.csv", "tight.csv"));
}

static bool cancel_search(const kith_event *event, void *user)
{
    (void)user;
    return !event->stage || strcmp(event->stage, "searching") != 0;
}

TEST(a_wrong_grid_a_failing_model_or_a_cancel_leaves_no_file)
{
    static const char *const cases[][2] = {
        {"widht=4", "'widht', which is no setting"},
        {"width", "without values"},
        {"select=loss,accuracy", "with --select"},
        {"width=4 width=8", "twice"},
        {"width=4,x", "--width takes a whole number"},
        {"model=gat heads=3 width=4,8 steps=1", "cannot share evenly"},
        {"model=gcn hops=1,2", "does not apply"},
    };
    world_import(world_new(), "graph");
    for (int i = 0; i < KITH_COUNT(cases); i++)
        assert_fails(run("search graph -o out.csv --threads 2 --grid %s", grid_of(cases[i][0])),
                     KITH_EUSAGE, cases[i][1]);
    /* Were the workers deaf to it, this grid would never end. */
    assert_fails(
        run_with_listener(cancel_search, NULL,
                          "search graph -o out.csv --threads 2 --grid steps=1000000000000"),
        KITH_ECANCELLED, "cancelled");
    assert_ok(run("condense graph -o small --nodes 8 --method random"));
    assert_fails(run("search small -o out.csv"), KITH_EDATA, "--validate-on");
    assert_false(kith_path_exists("out.csv"));
    assert_ok(run("search small -o out.csv --validate-on graph --grid width=4,8"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_usual_grid_has_the_papers_480_models),
        CASE(a_model_that_diverges_comes_last_and_one_that_is_crowded_out_runs_alone),
        CASE(the_ranking_has_the_scores_that_train_gives_for_any_threads),
        CASE(a_wrong_grid_a_failing_model_or_a_cancel_leaves_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
