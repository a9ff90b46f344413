/* The kith program: exit codes, help, and what goes to each stream. */
#include "support/program.h"
#include "support/world.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *out, *err;

static int kith(const char *line)
{
    pid_t child;
    FILE *errors = start_program(line, "stdout", &child);
    const int code = finish_program(errors, child, &err);
    out = read_text("stdout");
    assert_int_equal(remove("stdout"), 0);
    return code;
}

static void assert_refused(const char *line, int code, const char *message)
{
    assert_int_equal(kith(line), code);
    assert_contains(err, message);
    assert_string_equal(out, "");
}

#define TRAIN "train graph -o model --threads 1 " SMALL

TEST(bad_usage_exits_with_two)
{
    assert_refused("", 2, "kith train GRAPH -o MODEL");
    assert_refused("trian", 2, "no command 'trian'");
    assert_refused("train", 2, "missing GRAPH");
    assert_refused("train graph", 2, "missing -o MODEL");
    assert_refused("train graph extra -o model", 2, "unexpected argument extra");
    assert_refused("train graph -o", 2, "a value must follow -o");
    assert_refused("train graph -o model --widht 3", 2, "unknown option --widht");
    assert_refused("train graph -o model --width 0", 2, "--width");
    assert_refused("train graph -o model --width=3x", 2, "3x");
    assert_refused("train graph -o model --dropout nan", 2, "--dropout");
    assert_refused("train graph -o model --norm group", 2, "layer");
    assert_refused("train graph -o model --memory lots", 2, "--memory");
    assert_refused("eval model graph -o out.csv", 2, "unknown option -o");
    assert_refused("predict model graph -o out.xlsx", 2, "out.xlsx");
    assert_int_equal(count_entries("."), 0);
}

TEST(bad_data_or_a_missing_resource_exits_with_one)
{
    world_import(world_new(), "graph");
    write_text("broken.json", "{\"nodes\": ");
    assert_refused("import broken.json -o other --json", 1, "broken.json");
    assert_refused("info -- --missing", 1, "--missing");
    assert_refused("train missing -o model", 1, "missing");
    assert_refused("eval broken.json graph", 1, "broken.json");
    assert_refused(TRAIN " --memory 16K", 1, "out of memory");
    assert_refused(TRAIN " --learning-rate 1e30 --json", 1, "diverged");
    assert_int_equal(count_entries("."), 3);
}

TEST(a_report_that_cannot_be_written_is_a_failure)
{
    pid_t child;
    FILE *errors = start_program("--version", "/dev/full", &child);
    assert_int_equal(finish_program(errors, child, &err), 1);
    assert_contains(err, "cannot write");
}

TEST(help_lists_every_command_and_option)
{
    assert_int_equal(kith("--version"), 0);
    assert_string_equal(out, "kith " KITH_VERSION "\n");
    assert_int_equal(kith("--help"), 0);
    const char *overview = out;
    const kith_operation *operation;
    for (size_t i = 0; (operation = kith_operation_at(i)); i++) {
        assert_contains(overview, test_format("kith %s ", operation->name));
        assert_int_equal(kith(test_format("%s --help", operation->name)), 0);
        assert_string_equal(err, "");
        const char *help = out;
        for (const kith_option *const *table = operation->options; *table; table++)
            for (const kith_option *option = *table; option->name; option++)
                assert_contains(help, test_format("  --%s ", option->name));
        assert_int_equal(kith(test_format("help %s", operation->name)), 0);
        assert_string_equal(out, help);
    }
}

TEST(json_is_one_object_and_nothing_else_on_stdout)
{
    static const char *const commands[][2] = {
        {"synth -o generated --scale 0.000002", "papers"},
        {"import tables -o graph", "nodes"},
        {"info graph", "nodes"},
        {TRAIN, "scores"},
        {"info model", "recipe"},
        {"predict model graph --output=out.csv", "rows"},
        {"eval model graph", "scores"},
    };
    world_import(world_new(), "graph");
    for (int i = 0; i < KITH_COUNT(commands); i++) {
        json_t *report;
        assert_int_equal(kith(test_format("%s --json --threads 1", commands[i][0])), 0);
        assert_ok(kith_json_own(&test_arena, json_loads(out, 0, NULL), &report));
        assert_non_null(json_object_get(report, commands[i][1]));
    }
}

TEST(progress_is_plain_lines_on_stderr_unless_quiet)
{
    world_import(world_new(), "graph");
    assert_int_equal(kith(TRAIN), 0);
    assert_contains(err, "training\n");
    assert_null(strpbrk(err, "\r\033"));
    assert_contains(out, "wrote model");
    assert_int_equal(kith(TRAIN " --quiet"), 0);
    assert_string_equal(err, "");
    assert_contains(out, "wrote model");
}

TEST(eval_shows_its_scores_and_warns_even_when_quiet)
{
    world *w = world_new();
    for (int p = FIRST_TEST; p < PAPERS; p++) w->papers[p].label = 0;
    world_import(w, "graph");
    assert_int_equal(kith(TRAIN), 0);
    assert_ok(run("eval model graph"));
    assert_int_equal(kith("eval model graph --quiet --threads 1"), 0);
    assert_contains(out, test_format(" %.2f%%", 100 * reported_number("scores.test.accuracy")));
    assert_contains(out, "100.00%  arrival rule");
    assert_contains(err, "warning: the model does not beat the majority class on test");
}

TEST(a_signal_stops_training_and_leaves_no_draft)
{
    world_import(world_new(), "graph");
    pid_t child;
    char line[256] = "";
    FILE *errors = start_program(TRAIN " --steps 1000000", "tables/stdout", &child);
    while (strncmp(line, "training", 8) != 0) assert_non_null(fgets(line, sizeof line, errors));
    assert_int_equal(kill(child, SIGTERM), 0);
    assert_int_equal(finish_program(errors, child, &err), -SIGTERM);
    assert_contains(err, "cancelled");
    assert_int_equal(count_entries("."), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(bad_usage_exits_with_two),
        CASE(bad_data_or_a_missing_resource_exits_with_one),
        CASE(a_report_that_cannot_be_written_is_a_failure),
        CASE(help_lists_every_command_and_option),
        CASE(json_is_one_object_and_nothing_else_on_stdout),
        CASE(progress_is_plain_lines_on_stderr_unless_quiet),
        CASE(eval_shows_its_scores_and_warns_even_when_quiet),
        CASE(a_signal_stops_training_and_leaves_no_draft),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
