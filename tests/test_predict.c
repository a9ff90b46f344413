/* The table that predict writes, and the figures that eval reports. */
#include "base/file.h"
#include "support/world.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CLASSES = TOPICS + 2 };
static const char *const class_names[] = {"c0", "c1", "c2", "c3", "even", "odd"};

/* Some labels are wrong, so that the classes differ in size and no score is perfect. */
static world *trained_world(bool multi)
{
    world *w = world_new();
    w->multi = multi;
    for (int p = 0; p < PAPERS; p += 7) w->papers[p].label = p % 3;
    world_import(w, "graph");
    assert_ok(run("train graph -o model " SMALL));
    return w;
}

typedef struct {
    char *labels, *chances;
    double of[MOST_CLASSES];
} answer;

static const char *unquoted(const char *cell)
{
    return strcmp(cell, "\"\"") == 0 ? "" : cell;
}

/* There must be a row for each paper from first up to end, in order. They are indexed by paper. */
static answer *predict(const char *flags, int first, int end)
{
    answer *answers = test_alloc(PAPERS, sizeof *answers);
    assert_ok(run("predict model graph -o out.csv %s", flags));
    assert_near(reported_number("rows"), end - first, 0);
    char *text = read_text("out.csv");
    assert_contains(strsep(&text, "\n"), "id,label,probability");
    for (int p = first; p < end; p++) {
        char *line = strsep(&text, "\n");
        assert_string_equal(strsep(&line, ","), test_format("p%d", p));
        answers[p].labels = test_format("%s", unquoted(strsep(&line, ",")));
        answers[p].chances = strsep(&line, ",");
        for (int c = 0; line; c++) answers[p].of[c] = strtod(strsep(&line, ","), NULL);
    }
    assert_string_equal(text, "");
    return answers;
}

/* The answer lists, likeliest first, up to `most` of the classes that reach `least`. */
static int assert_lists(answer listed, answer all, int most, double least)
{
    const char *labels = "";
    int count = 0;
    for (; count < most; count++) {
        int best = 0;
        for (int c = 0; c < MOST_CLASSES; c++) best = all.of[c] > all.of[best] ? c : best;
        if (all.of[best] < least) break;
        labels = test_format("%s%s%s", labels, count ? ";" : "", class_names[best]);
        assert_near(strtod(listed.chances + (count > 0), &listed.chances), all.of[best], 1e-6);
        all.of[best] = -1;
    }
    assert_string_equal(listed.labels, labels);
    return count;
}

TEST(every_node_gets_its_likeliest_class)
{
    trained_world(false);
    const answer *all = predict("--probabilities", 0, PAPERS), *plain = predict("", 0, PAPERS);
    assert_contains(read_text("out.csv"), "id,label,probability\np0,");
    assert_near(reported_number("abstained"), 0, 0);
    for (int p = 0; p < PAPERS; p++) assert_lists(plain[p], all[p], 1, 0);
}

TEST(a_split_gets_the_answers_that_it_has_in_the_whole)
{
    trained_world(false);
    const answer *all = predict("--probabilities --precision fp32", 0, PAPERS);
    const answer *train = predict("--split train --precision fp32", 0, FIRST_VALID);
    const answer *valid = predict("--split valid --precision fp32", FIRST_VALID, FIRST_TEST);
    for (int p = 0; p < FIRST_TEST; p++)
        assert_lists(p < FIRST_VALID ? train[p] : valid[p], all[p], 1, 0);
    predict("--split test", FIRST_TEST, PAPERS);
    predict("--split unseen", 0, 0);
    assert_contains(reported_notes(), "the table is empty");
}

TEST(top_lists_classes_in_order)
{
    trained_world(false);
    const answer *all = predict("--probabilities", 0, PAPERS);
    for (int top = 1; top <= TOPICS + 1; top++) {
        const answer *listed = predict(test_format("--top %d", top), 0, PAPERS);
        for (int p = 0; p < PAPERS; p++) assert_lists(listed[p], all[p], top, 1e-30);
    }
}

TEST(min_probability_leaves_out_unlikely_labels)
{
    trained_world(false);
    const answer *all = predict("--probabilities", 0, PAPERS);
    const answer *several = predict("--top 3 --min-probability 0.1", 0, PAPERS);
    const answer *sure = predict("--min-probability 0.7", 0, PAPERS);
    int labelled = 0;
    for (int p = 0; p < PAPERS; p++) {
        assert_lists(several[p], all[p], 3, 0.1);
        labelled += assert_lists(sure[p], all[p], 1, 0.7);
    }
    assert_true(labelled > 0 && labelled < PAPERS);
    assert_near(reported_number("abstained"), PAPERS - labelled, 0);
}

TEST(several_labels_are_those_over_the_threshold_and_at_least_one)
{
    trained_world(true);
    const double threshold = reported_number("threshold");
    const answer *all = predict("--probabilities", 0, PAPERS);
    int labels = 0;
    for (int p = 0; p < PAPERS; p++) {
        int over = 0;
        for (int c = 0; c < MOST_CLASSES; c++) over += all[p].of[c] >= threshold;
        labels += assert_lists(all[p], all[p], over ? over : 1, 0);
    }
    assert_true(labels > PAPERS);
}

/* Each table is imported again, with the predictions as its labels. */
TEST(the_name_of_the_file_chooses_its_format)
{
    static const char *const starts[][2] = {{"out.tsv", "id\tlabel\tprobability\np0\t"},
                                            {"out.jsonl", "{\"id\":\"p0\",\"label\":\"c"},
                                            {"out.parquet", "PAR1"},
                                            {"out.csv.gz", "\x1f\x8b"},
                                            {"out.jsonl.zst", "\x28\xb5\x2f\xfd"}};
    trained_world(false);
    const answer *expected = predict("", 0, PAPERS);
    for (int i = 0; i < KITH_COUNT(starts); i++) {
        assert_ok(run("predict model graph -o %s", starts[i][0]));
        assert_memory_equal(read_text(starts[i][0]), starts[i][1], strlen(starts[i][1]));
        write_text(
            test_format("%d.json", i),
            test_format("{\"nodes\": {\"paper\": {\"file\": \"%s\", \"id\": \"id\", \"label\": "
                        "\"label\", \"features\": {\"probability\": \"number\"}}}}",
                        starts[i][0]));
        assert_ok(run("import %d.json -o again%d", i, i));
        kith_graph again;
        assert_ok(kith_graph_open(&test_arena, test_format("again%d", i), &again));
        assert_int_equal(again.types[0].count, PAPERS);
        for (int p = 0; p < PAPERS; p++) {
            assert_string_equal(class_names[again.labels.of_node.index[p]], expected[p].labels);
            assert_near(again.types[0].columns[0].numbers[p], strtod(expected[p].chances, NULL),
                        1e-6);
        }
    }
    assert_fails(run("predict model graph -o out.xlsx"), KITH_EUSAGE, ".parquet");
}

/* ---- eval ---- */

static bool is_of_class(const world *w, int p, int c)
{
    const int label = w->papers[p].label;
    return c < TOPICS ? label == c : label % 2 == c - TOPICS;
}

static double test_score(const char *name)
{
    return reported_number(test_format("scores.test.%s", name));
}

static void assert_row_scores(const world *w, const answer *answers, int classes)
{
    double exact = 0, loss = 0;
    for (int p = FIRST_TEST; p < PAPERS; p++) {
        bool same = true;
        for (int c = 0; c < classes; c++) {
            const bool actual = is_of_class(w, p, c);
            same &= actual == (strstr(answers[p].labels, class_names[c]) != NULL);
            if (actual || w->multi) loss -= log(actual ? answers[p].of[c] : 1 - answers[p].of[c]);
        }
        exact += same;
    }
    assert_true(exact > YEARLY / 2.0 && exact < YEARLY);
    assert_near(test_score("nodes"), YEARLY, 0);
    assert_near(test_score("accuracy"), exact / YEARLY, 1e-9);
    assert_near(test_score("log_loss"), loss / YEARLY / (w->multi ? classes : 1), 1e-5);
}

static void assert_class_scores(const world *w, const answer *answers, int classes)
{
    double f1_sum = 0, all_correct = 0, all_sizes = 0, commonest = 0;
    for (int c = 0; c < classes; c++) {
        double actual = 0, chosen = 0, correct = 0;
        for (int p = FIRST_TEST; p < PAPERS; p++) {
            const bool picked = strstr(answers[p].labels, class_names[c]) != NULL;
            actual += is_of_class(w, p, c);
            chosen += picked;
            correct += picked && is_of_class(w, p, c);
        }
        const double f1 = 2 * correct / (actual + chosen);
        assert_string_equal(reported_text(test_format("scores.test.per_class.%d.class", c)),
                            class_names[c]);
        assert_near(test_score(test_format("per_class.%d.nodes", c)), actual, 0);
        assert_near(test_score(test_format("per_class.%d.precision", c)), correct / chosen, 1e-9);
        assert_near(test_score(test_format("per_class.%d.recall", c)), correct / actual, 1e-9);
        assert_near(test_score(test_format("per_class.%d.f1", c)), f1, 1e-9);
        f1_sum += f1;
        all_correct += correct;
        all_sizes += actual + chosen;
        commonest = fmax(commonest, actual);
    }
    assert_near(test_score("macro_f1"), f1_sum / classes, 1e-9);
    assert_near(test_score("micro_f1"), 2 * all_correct / all_sizes, 1e-9);
    if (!w->multi) assert_near(test_score("majority"), commonest / YEARLY, 1e-9);
}

TEST(the_scores_follow_from_the_predictions)
{
    for (int multi = 0; multi < 2; multi++) {
        const world *w = trained_world(multi);
        const answer *answers =
            predict("--split test --probabilities --precision fp32", FIRST_TEST, PAPERS);
        assert_ok(run("eval model graph --precision fp32"));
        assert_row_scores(w, answers, TOPICS + 2 * multi);
        assert_class_scores(w, answers, TOPICS + 2 * multi);
        assert_null(reported("scores.train"));
        assert_string_equal(reported_notes(), "");
    }
}

static bool count_warnings(const kith_event *event, void *count)
{
    *(int *)count += event->warning;
    return true;
}

TEST(a_model_that_does_not_beat_the_majority_gets_a_warning)
{
    world *w = trained_world(false);
    for (int p = FIRST_TEST; p < PAPERS; p++) w->papers[p].label = p % 10 ? 1 : 2;
    world_import(w, "graph");
    int warnings = 0;
    assert_ok(run_with_listener(count_warnings, &warnings, "eval model graph"));
    assert_int_equal(warnings, 1);
    assert_contains(reported_notes(), "does not beat the majority class on test");
    assert_contains(reported_notes(), "90.0%");
    assert_true(json_is_false(reported("scores.test.beats_majority")));
    assert_true(json_is_true(reported("scores.valid.beats_majority")));
}

TEST(a_class_that_was_never_trained_on_counts_as_wrong)
{
    world *w = trained_world(false);
    for (int p = FIRST_TEST; p < PAPERS; p++) w->papers[p].label = p % 2 ? 9 : -1;
    world_import(w, "graph");
    assert_ok(run("eval model graph --split test"));
    assert_near(test_score("nodes"), YEARLY / 2.0, 0);
    assert_near(test_score("accuracy"), 0, 0);
    assert_near(test_score("log_loss"), -log(1e-7), 1e-5);
    assert_null(reported("scores.valid"));
    assert_fails(run("eval model graph --split unseen"), KITH_EDATA, "no labels to score against");
}

/* ---- Failures ---- */

static void assert_refused(const char *bytes, size_t size)
{
    assert_ok(kith_file_save("broken", bytes, size));
    assert_fails(run("predict broken graph -o out.csv"), KITH_EDATA, "broken");
    assert_int_equal(remove("broken"), 0);
    assert_int_equal(count_entries("."), 3);
}

TEST(a_damaged_model_is_refused_by_name)
{
    trained_world(false);
    size_t size;
    char *bytes = read_bytes("model", &size);
    for (size_t at = 0; at < size; at += 1 + at / 16) {
        assert_refused(bytes, at);
        bytes[at] ^= 1;
        assert_refused(bytes, size);
        bytes[at] ^= 1;
    }
    assert_refused(bytes, size - 1);
    assert_refused(bytes, size + 1);
    bytes[size - 1] ^= 1;
    assert_refused(bytes, size);
}

static bool cancel(const kith_event *event, void *stage)
{
    return !event->stage || strcmp(event->stage, stage) != 0;
}

TEST(a_failed_prediction_leaves_the_earlier_table)
{
    trained_world(false);
    write_text("out.csv", "earlier");
    assert_fails(run("predict graph model -o out.csv"), KITH_EUSAGE, "give the model first");
    assert_fails(run("predict missing graph -o out.csv"), KITH_EIO, "missing");
    assert_fails(run("predict tables graph -o out.csv"), KITH_EDATA, "not a kith model");
    assert_fails(run("predict model graph -o out.csv --memory 200K"), KITH_ENOMEM, "--memory");
    assert_fails(run_with_listener(cancel, "writing", "predict model graph -o out.csv"),
                 KITH_ECANCELLED, "cancelled");
    assert_string_equal(read_text("out.csv"), "earlier");
    assert_int_equal(count_entries("."), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_node_gets_its_likeliest_class),
        CASE(a_split_gets_the_answers_that_it_has_in_the_whole),
        CASE(top_lists_classes_in_order),
        CASE(min_probability_leaves_out_unlikely_labels),
        CASE(several_labels_are_those_over_the_threshold_and_at_least_one),
        CASE(the_name_of_the_file_chooses_its_format),
        CASE(the_scores_follow_from_the_predictions),
        CASE(a_model_that_does_not_beat_the_majority_gets_a_warning),
        CASE(a_class_that_was_never_trained_on_counts_as_wrong),
        CASE(a_damaged_model_is_refused_by_name),
        CASE(a_failed_prediction_leaves_the_earlier_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
