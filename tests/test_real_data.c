/* From tables to scores on the public data sets under KITH_DATA. */
#include "support/run.h"

#include <string.h>

static void assert_predicts(int nodes)
{
    assert_ok(run("predict model graph -o out.csv"));
    int lines = 0;
    for (const char *at = strchr(read_text("out.csv"), '\n'); at; at = strchr(at + 1, '\n'))
        lines++;
    assert_int_equal(lines, 1 + nodes);
}

/* Its labels are venues, which change from year to year, so the majority class is hard to beat. */
static void assert_aan_is_scored_honestly(double least)
{
    assert_ok(run("eval model graph --split test"));
    const double accuracy = reported_number("scores.test.accuracy");
    const double majority = reported_number("scores.test.majority");
    assert_near(majority, 0.486, 0.0005);
    assert_true(accuracy > least);
    assert_int_equal(strstr(reported_notes(), "does not beat") != NULL, accuracy <= majority);
}

TEST(aan_with_the_default_model)
{
    assert_ok(run("import %s -o graph", real_data("aan")));
    assert_ok(run("train graph -o model"));
    assert_string_equal(reported_text("protocol"), "arrival rule");
    assert_aan_is_scored_honestly(0.3);
    assert_predicts(15414);
}

TEST(aan_with_the_paper_preset)
{
    assert_ok(run("import %s -o graph", real_data("aan")));
    assert_ok(run("train graph -o model --preset paper --width 64 --sketch-depth 8 --batch 128 "
                  "--content-width 32 --learning-rate 0.003"));
    assert_contains(reported_text("protocol"), "paper");
    assert_aan_is_scored_honestly(0.25);
    assert_predicts(15414);
}

TEST(arxiv_with_the_default_model)
{
    assert_ok(run("import %s -o graph", real_data("arxiv")));
    assert_ok(run("train graph -o model"));
    assert_ok(run("eval model graph --split valid"));
    assert_string_equal(reported_text("scores.valid.protocol"), "arrival rule");
    assert_near(reported_number("scores.valid.nodes"), 29799, 0);
    assert_true(reported_number("scores.valid.accuracy") > 0.67);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(aan_with_the_default_model),
        CASE(aan_with_the_paper_preset),
        CASE(arxiv_with_the_default_model),
    };
    return has_real_data() ? cmocka_run_group_tests(tests, NULL, NULL) : TEST_SKIPPED;
}
