/* Commands under mpirun, against the same in one process. */
#include "base/file.h"
#include "support/expect.h"
#include "support/program.h"
#include "support/world.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void run_on(int ranks, const char *line)
{
    peak_of(test_format("-n %d %s --threads 1 --precision fp32", ranks, line));
}

/* The largest difference between the probabilities of a model from one process and from ranks. */
static double difference(int ranks, const char *recipe)
{
    assert_ok(run("train graph -o alone --precision fp32 %s", recipe));
    run_on(ranks, test_format("train graph -o shared %s", recipe));
    return largest_change(predict_chances("alone", "graph"), predict_chances("shared", "graph"), 0,
                          PAPERS);
}

TEST(ranks_that_take_columns_and_members_give_the_same_ensemble)
{
    world *w = world_new();
    world_import(w, "graph");
    assert_near(difference(2, SMALL " --ensemble 3"), 0, 1e-4);
    assert_near(difference(3, "--model gcn --width 8 --steps 9 --ensemble 3"), 0, 1e-4);
    assert_near(difference(2, SMALL_PAPER " --ensemble 2"), 0, 1e-4);
    w->featureless = true;
    world_import(w, "graph");
    assert_near(difference(4, SMALL " --whole-graph --ensemble 2 --cleora-width 0"), 0, 1e-4);
    assert_near(difference(2, SMALL " --whole-graph --ensemble 2 --cleora-width 32"), 0, 0.02);
}

/* Without dropout and batch norm, a step is the same sum in another order. 64 rows do not divide by
 * three. The raw tokens are a sparse input. */
TEST(ranks_that_share_each_batch_train_the_same_network)
{
    world_import(world_new(), "graph");
    assert_near(
        difference(3, SMALL " --dropout 0 --input-dropout 0 --block-dropout 0 --raw-width 9999"), 0,
        1e-3);
    run_on(2, "train graph -o shared --norm batch --layers 2 " SMALL);
    assert_ok(run("eval shared graph"));
    assert_true(reported_number("scores.test.accuracy") > 0.7);
}

TEST(predictions_by_shard_are_those_of_one_process)
{
    static const char *const recipes[] = {SMALL, "--model sage " SMALL_GNN};
    world_import(world_new(), "graph");
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        assert_ok(run("train graph -o model %s", recipes[i]));
        assert_ok(run("predict model graph -o alone.csv --precision fp32"));
        run_on(3, "predict model graph -o shared.csv");
        const char *alone = strchr(read_text("alone.csv"), '\n'),
                   *shared = strchr(read_text("shared.csv"), '\n');
        for (int row = 0; row < PAPERS; row++) {
            const size_t start = (size_t)(strchr(strchr(alone, ',') + 1, ',') + 1 - alone);
            assert_memory_equal(alone, shared, start);
            assert_near(strtod(alone + start, (char **)&alone),
                        strtod(shared + start, (char **)&shared), 1e-5);
        }
    }
}

TEST(a_command_that_does_not_spread_runs_once)
{
    pid_t child;
    const char *err;
    FILE *errors = start_program("-n 2 synth -o tables --scale 0.000001", "out", &child);
    assert_int_equal(finish_program(errors, child, &err), 0);
    assert_non_null(strstr(read_text("out"), "wrote"));
    assert_null(strstr(strstr(read_text("out"), "wrote") + 1, "wrote"));

    errors = start_program("-n 2 train missing -o model", "out", &child);
    assert_int_not_equal(finish_program(errors, child, &err), 0);
    assert_contains(err, "cannot open missing");
}

/* The launcher's last descendant. */
static pid_t last_rank(pid_t process)
{
    for (;;) {
        FILE *children = fopen(test_format("/proc/%d/task/%d/children", process, process), "r");
        char line[256] = "", *end = line;
        assert_non_null(children);
        const bool any = fgets(line, sizeof line, children) != NULL;
        fclose(children);
        if (!any) return process;
        for (long next; (next = strtol(end, &end, 10));) process = (pid_t)next;
    }
}

TEST(a_lost_rank_ends_the_job_and_the_next_run_resumes)
{
    const char *recipe = "--threads 1 --width 16 --batch 64 --steps 1000", *err;
    const char *line = test_format("-n 2 train graph -o model --checkpoint 0.02 %s", recipe);
    glob_t found;
    pid_t launcher;
    world_import(world_new(), "graph");
    FILE *errors = start_program(line, "out", &launcher);
    for (int waited = 0; glob("model.resume/training-*", 0, NULL, &found) != 0; waited++) {
        assert_true(waited < 100000);
        usleep(500);
    }
    globfree(&found);
    kill(last_rank(launcher), SIGKILL);
    assert_int_not_equal(finish_program(errors, launcher, &err), 0);
    assert_false(kith_path_exists("model"));

    errors = start_program(line, "out", &launcher);
    assert_int_equal(finish_program(errors, launcher, &err), 0);
    assert_contains(err, "resumed training after step");
    peak_of(test_format("-n 2 train graph -o unbroken %s", recipe));
    assert_true(files_are_equal("model", "unbroken"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(ranks_that_take_columns_and_members_give_the_same_ensemble),
        CASE(ranks_that_share_each_batch_train_the_same_network),
        CASE(predictions_by_shard_are_those_of_one_process),
        CASE(a_command_that_does_not_spread_runs_once),
        CASE(a_lost_rank_ends_the_job_and_the_next_run_resumes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
