/* Stopping a command, and giving it again. */
#include "base/file.h"
#include "base/strings.h"
#include "support/expect.h"
#include "support/program.h"
#include "support/world.h"

#include <glob.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static bool stop_at_step(const kith_event *event, void *left)
{
    return !event->stage || !kith_starts_with(event->stage, "training") || --*(int *)left > 0;
}

TEST(training_that_is_stopped_again_and_again_gives_the_same_model)
{
    static const char *const recipes[] = {
        "--width 16 --steps 12 --batch 64 --ensemble 2 --norm batch --schedule drop",
        SMALL_PAPER " --steps 12",
        "--model gcn --width 8 --steps 12 --checks 4",
        "--model sage --width 8 --steps 12 --batch 32 --fanout 3,3 --train-on train,valid",
    };
    world_import(world_new(), "graph");
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        const char *line = test_format("train graph -o model --checkpoint 0 %s", recipes[i]);
        int stops = 0;
        assert_ok(run("train graph -o unbroken %s", recipes[i]));
        for (; run_with_listener(stop_at_step, &(int){13}, line) == KITH_ECANCELLED; stops++) {
            assert_true(kith_path_is_folder("model.resume"));
            assert_true(stops < 10);
        }
        assert_true(stops > 0);
        assert_contains(reported_notes(), "resumed training");
        assert_true(files_are_equal("model", "unbroken"));
        assert_false(kith_path_exists("model.resume"));
    }
}

TEST(a_checkpoint_of_other_options_or_other_labels_is_not_used)
{
    world *w = world_new();
    const char *line = "train graph -o model --checkpoint 0 " SMALL;
    world_import(w, "graph");
    assert_fails(run_with_listener(stop_at_step, &(int){9}, line), KITH_ECANCELLED, "");
    assert_ok(run("%s --learning-rate 0.01", line));
    assert_null(strstr(reported_notes(), "resumed"));

    assert_fails(run_with_listener(stop_at_step, &(int){9}, line), KITH_ECANCELLED, "");
    w->papers[5].label = (w->papers[5].label + 1) % TOPICS;
    world_import(w, "graph");
    assert_ok(run("%s", line));
    assert_null(strstr(reported_notes(), "resumed"));
    assert_null(strstr(reported_notes(), "propagated inputs"));
}

TEST(after_kill_9_the_same_command_goes_on)
{
    const char *line = "train graph -o model --threads 1 --checkpoint 0.02 --width 32 --steps 2000";
    const char *err;
    glob_t found;
    pid_t child;
    world_import(world_new(), "graph");
    assert_ok(run("train graph -o unbroken --width 32 --steps 2000"));
    FILE *errors = start_program(line, "out", &child);
    for (int waited = 0; glob("model.resume/training-*", 0, NULL, &found) != 0; waited++) {
        assert_true(waited < 100000);
        usleep(500);
    }
    globfree(&found);
    kill(child, SIGKILL);
    assert_int_equal(finish_program(errors, child, &err), -SIGKILL);
    assert_ok(run("%s", line));
    assert_contains(reported_notes(), "resumed training after step");
    assert_true(files_are_equal("model", "unbroken"));
    assert_false(kith_path_exists("model.resume"));
}

TEST(a_named_cache_serves_other_networks_and_predictions)
{
    glob_t found;
    world_import(world_new(), "graph");
    assert_ok(run("train graph -o first --cache stages " SMALL));
    assert_ok(run("train graph -o plain --steps 5"));
    assert_ok(run("train graph -o cached --steps 5 --cache stages"));
    assert_contains(reported_notes(), "took the propagated inputs");
    assert_true(files_are_equal("plain", "cached"));
    assert_ok(run("train graph -o other --steps 5 --cache stages --half-life 9"));
    assert_null(strstr(reported_notes(), "propagated inputs"));
    assert_ok(run("eval cached graph --cache stages"));
    assert_contains(reported_notes(), "took the encoded features");

    assert_int_equal(glob("stages/*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        size_t size;
        char *bytes = read_bytes(found.gl_pathv[i], &size);
        bytes[size / 2] ^= 1;
        assert_ok(kith_file_save(found.gl_pathv[i], bytes, size));
    }
    globfree(&found);
    assert_ok(run("train graph -o cached --steps 5 --cache stages"));
    assert_contains(reported_notes(), "is damaged, so that stage runs again");
    assert_true(files_are_equal("plain", "cached"));
    assert_ok(run("train graph -o cached --steps 5 --cache ."));
    assert_fails(run("train graph -o cached --cache plain"), KITH_EIO, "not a folder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(training_that_is_stopped_again_and_again_gives_the_same_model),
        CASE(a_checkpoint_of_other_options_or_other_labels_is_not_used),
        CASE(after_kill_9_the_same_command_goes_on),
        CASE(a_named_cache_serves_other_networks_and_predictions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
