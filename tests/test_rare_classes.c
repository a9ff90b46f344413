/* Imbalanced work: ranking scores, class weights, thresholds and calibration. */
#include "base/random.h"
#include "nn/ranking.h"
#include "support/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static kith_ranking ranking_of(const float *chances, const uint32_t *labels, int count,
                               double min_precision)
{
    float *probabilities = test_alloc(count, 2 * sizeof *probabilities);
    uint64_t *offset = test_alloc(count + 1, sizeof *offset);
    for (int64_t i = 0; i < count; i++) {
        probabilities[2 * i] = 1 - chances[i];
        probabilities[2 * i + 1] = chances[i];
        offset[i + 1] = (uint64_t)i + 1;
    }
    kith_ranking ranking;
    assert_ok(
        kith_rank(&(kith_decision){2, .positive = 1},
                  &(kith_ranked){probabilities, count, &(kith_csr){count, 2, offset, labels, NULL},
                                 NULL, min_precision},
                  &ranking, NULL));
    return ranking;
}

/* In order: yes, no, then yes and no tied, yes, no, no. */
TEST(ranking_scores_follow_their_definitions)
{
    static const float chances[] = {0.6F, 0.9F, 0.1F, 0.8F, 0.6F, 0.4F, 0};
    static const uint32_t labels[] = {1, 1, 0, 0, 0, 1, 0};
    const kith_ranking ranking = ranking_of(chances, labels, 7, 0.7);
    assert_near(ranking.roc_auc, (4 + 2.5 + 2) / 12, 1e-12);
    assert_near(ranking.pr_auc, (1 + 2 / 4.0 + 3 / 5.0) / 3, 1e-12);
    assert_near(ranking.recall, 1 / 3.0, 1e-12);
    assert_near(ranking.precise_threshold, 0.85, 1e-6);
    assert_near(ranking.f1_threshold, 0.25, 1e-6);
    assert_near(ranking_of(chances, labels, 7, 0.6).recall, 1, 0);
    assert_true(isnan(ranking_of(chances, labels, 2, 0.6).roc_auc));
}

enum { ACCOUNTS = 9000 };

/* One account in twenty is fraud, and its amount is two deviations higher. */
static void import_accounts(bool with_third_class)
{
    FILE *file = fopen("accounts.csv", "we");
    assert_non_null(file);
    fputs("id,label,split,amount\n", file);
    for (int i = 0; i < ACCOUNTS; i++) {
        static const char *const splits[] = {"train", "valid", "test"};
        const bool fraud = i % 20 == 0, odd = with_third_class && i % 20 == 1;
        const char *other = odd ? "\"a,b=c\"" : "honest";
        fprintf(file, "%d,%s,%s,%f\n", i, fraud ? "fraud" : other, splits[i % 3],
                2.0 * (fraud - odd) + kith_normal(1, (uint64_t)i));
    }
    fclose(file);
    write_text("graph.json", "{\"nodes\": {\"account\": {\"file\": \"accounts.csv\", \"id\": "
                             "\"id\", \"label\": \"label\","
                             " \"split\": \"split\", \"features\": {\"amount\": \"number\"}}}}");
    assert_ok(run("import graph.json -o graph"));
}

#define TRAIN "train graph -o model --model mlp --width 16 --steps 60 --input-dropout 0 "

static double fraud_recall(const char *flags)
{
    assert_ok(run(TRAIN "%s", flags));
    assert_ok(run("eval model graph"));
    const bool second = strcmp(reported_text("scores.test.per_class.0.class"), "fraud") != 0;
    return reported_number(test_format("scores.test.per_class.%d.recall", second));
}

static double mean_fraud_probability(void)
{
    double sum = 0;
    assert_ok(run("predict model graph -o out.jsonl --probabilities"));
    for (const char *at = read_text("out.jsonl"); (at = strstr(at, "\"p_fraud\":")); at++)
        sum += strtod(at + strlen("\"p_fraud\":"), NULL);
    return sum / ACCOUNTS;
}

TEST(the_rarer_class_is_ranked_as_well_as_it_can_be)
{
    import_accounts(false);
    fraud_recall("");
    assert_string_equal(reported_text("positive"), "fraud");
    assert_near(reported_number("threshold"), 0.5, 0);
    assert_near(reported_number("scores.test.roc_auc"), 0.921, 0.03); /* Φ(√2) */
    const double precise = reported_number("scores.test.recall_at_precision");
    assert_ok(run("eval model graph --min-precision 0.2"));
    assert_true(reported_number("scores.test.recall_at_precision") > precise + 0.3);
    assert_ok(run(TRAIN "--positive honest"));
    assert_true(reported_number("scores.valid.pr_auc") > 0.98);
}

TEST(class_weights_find_more_and_leave_probabilities_true)
{
    static const char *const weights[] = {"--class-weights balanced",
                                          "--class-weights fraud=19,honest=1.0 --calibrate none"};
    for (int third = 0; third < 2; third++) {
        import_accounts(third);
        const double plain = fraud_recall("");
        for (int i = 0; i < KITH_COUNT(weights); i++) {
            assert_true(fraud_recall(weights[i]) > plain + 0.3);
            assert_null(strstr(reported_notes(), "majority"));
            assert_near(mean_fraud_probability(), 0.05, 0.02);
        }
    }
    assert_ok(run(TRAIN "--class-weights a,b=c=3,fraud=2"));
}

TEST(the_threshold_is_stored_and_used)
{
    import_accounts(false);
    const double plain = fraud_recall("");
    assert_true(fraud_recall("--threshold 0.02") > 0.8);
    assert_near(reported_number("threshold"), 0.02, 1e-7);
    assert_true(fraud_recall("--select pr-auc") > plain);

    fraud_recall("--min-precision 0.3");
    assert_true(reported_number("scores.valid.per_class.0.precision") >= 0.3);
    assert_near(reported_number("scores.valid.per_class.0.recall"),
                reported_number("scores.valid.recall_at_precision"), 0);
}

TEST(the_chosen_metric_picks_the_checkpoint)
{
    static const char *const metrics[] = {"accuracy", "macro-f1", "roc-auc", "pr-auc",
                                          "recall-at-precision"};
    import_accounts(false);
    for (int i = 0; i < KITH_COUNT(metrics); i++) {
        double best = 0, kept = -1;
        assert_ok(run(TRAIN "--select %s", metrics[i]));
        for (size_t at = 0; at < json_array_size(reported("members.0.curve")); at++) {
            const double score =
                reported_number(test_format("members.0.curve.%zu.valid_score", at));
            best = fmax(best, score);
            if (reported_number(test_format("members.0.curve.%zu.step", at)) ==
                reported_number("members.0.kept_step"))
                kept = score;
        }
        assert_near(kept, best, 0);
        if (i == 2) assert_near(reported_number("scores.valid.roc_auc"), best, 1e-3);
    }
}

TEST(options_that_cannot_work_are_refused_by_name)
{
    import_accounts(false);
    assert_fails(run(TRAIN "--positive Fraud"), KITH_EUSAGE, "--positive names 'Fraud'");
    assert_fails(run(TRAIN "--class-weights x=2"), KITH_EUSAGE, "--class-weights names 'x'");
    assert_fails(run(TRAIN "--class-weights fraud=0"), KITH_EUSAGE, "from 1e-6 to 1e6");
    assert_fails(run(TRAIN "--class-weights fraud"), KITH_EUSAGE, "must be 'balanced'");
    assert_fails(run(TRAIN "--threshold 0.1 --min-precision 0.5"), KITH_EUSAGE, "not both");
    import_accounts(true);
    assert_fails(run(TRAIN "--threshold 0.1"), KITH_EUSAGE, "needs two classes");
    assert_fails(run(TRAIN "--positive fraud"), KITH_EUSAGE, "needs two classes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(ranking_scores_follow_their_definitions),
        CASE(the_rarer_class_is_ranked_as_well_as_it_can_be),
        CASE(class_weights_find_more_and_leave_probabilities_true),
        CASE(the_threshold_is_stored_and_used),
        CASE(the_chosen_metric_picks_the_checkpoint),
        CASE(options_that_cannot_work_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
