/* Scoring with bytes, with fewer units and with fewer neighbours. */
#include "support/world.h"

#define MODEL "--width 64 --steps 40 --precision fp32"

static double loss_with(const char *flags)
{
    assert_ok(run("eval model graph --split test --precision fp32%s", flags));
    return reported_number("scores.test.log_loss");
}

TEST(bytes_change_the_scores_a_little)
{
    static const char *const recipes[] = {"--model sage --layers 3 " MODEL,
                                          "--model gcn --residual identity --layers 3 " MODEL,
                                          "--model rgat " MODEL,
                                          "--model cheb " MODEL,
                                          "--model mlp " MODEL,
                                          SMALL};
    world_import(world_new(), "graph");
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        assert_ok(run("train graph -o model %s", recipes[i]));
        const double full = loss_with(""), rounded = loss_with(" --int8");
        assert_near(rounded, full, 0.02);
        assert_true(rounded != full);
    }
}

TEST(a_student_in_bytes_is_a_third_of_the_size)
{
    size_t sizes[2];
    world_import(world_new(), "graph");
    assert_ok(run("train graph -o teacher " SMALL));
    assert_ok(run("distill teacher graph -o model --layers 3 --epochs 5"));
    read_bytes("model", &sizes[0]);
    const double rounded = loss_with(" --int8");
    assert_ok(run("distill teacher graph -o model --layers 3 --epochs 5 --int8"));
    read_bytes("model", &sizes[1]);
    assert_true(3 * sizes[1] < sizes[0]);
    assert_near(loss_with(""), rounded, 1e-9);
}

/* The units change places even where all stay. */
TEST(pruning_keeps_the_units_that_matter)
{
    static const char *const models[] = {"sage --layers 3",
                                         "gcn --norm batch --residual linear --head-layers 1",
                                         "rgcn",
                                         "cheb",
                                         "appnp --ensemble 2",
                                         "mlp",
                                         "neighbours"};
    world_import(world_new(), "graph");
    for (int i = 0; i < KITH_COUNT(models); i++) {
        assert_ok(run("train graph -o model --model %s " MODEL, models[i]));
        const double full = loss_with("");
        assert_near(loss_with(" --prune 0.001"), full, 1e-4);
        assert_near(loss_with(" --prune 0.1"), full, 0.05);
        assert_true(loss_with(" --prune 0.95") > full + 0.05);
    }
    assert_ok(run("train graph -o model --model gat " SMALL_GNN));
    assert_fails(run("eval model graph --prune 0.5"), KITH_EUSAGE, "no attention");
    assert_ok(run("train graph -o model --model lp"));
    assert_fails(run("eval model graph --int8"), KITH_EUSAGE, "with a network");
}

TEST(sampling_changes_only_nodes_with_more_neighbours)
{
    world_import(world_new(), "graph");
    assert_ok(run("train graph -o model --model sage " MODEL));
    const double full = loss_with("");
    assert_near(loss_with(" --fanout 1000"), full, 1e-6);
    assert_true(loss_with(" --fanout 1") > full + 0.01);
    assert_fails(run("eval model graph --fanout 3,3,3"), KITH_EUSAGE, "2 hops");
    assert_ok(run("train graph -o model " SMALL));
    assert_fails(run("eval model graph --fanout 3"), KITH_EUSAGE, "does not apply");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(bytes_change_the_scores_a_little),
        CASE(a_student_in_bytes_is_a_third_of_the_size),
        CASE(pruning_keeps_the_units_that_matter),
        CASE(sampling_changes_only_nodes_with_more_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
