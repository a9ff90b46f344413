#include "models/scores.h"

#include "base/job.h"
#include "base/sort.h"

/* The micro F1 of the best constant answer. For single labels, that is the commonest class's share.
 */
static kith_status majority_score(const kith_tally *tally, double *score)
{
    KITH_SCRATCH(scratch);
    double *sizes, all = 0, guessed = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &sizes, tally->class_count));
    for (int64_t c = 0; c < tally->class_count; c++)
        all += sizes[c] = (double)tally->of_class[c].actual;
    kith_sort_doubles(sizes, tally->class_count);
    *score = 0;
    for (int64_t k = 1; k <= (tally->decision.multi ? tally->class_count : 1); k++) {
        guessed += sizes[tally->class_count - k];
        *score = fmax(*score, 2 * guessed / ((double)(k * tally->rows) + all));
    }
    return KITH_OK;
}

static double share(int64_t part, int64_t whole)
{
    return (double)part / (double)kith_max(whole, 1);
}

static kith_status add_ranking(kith_ranking ranking, json_t *entry)
{
    if (isnan(ranking.roc_auc)) return KITH_OK;
    KITH_TRY(kith_json_set(entry, "roc_auc", json_real(ranking.roc_auc)));
    KITH_TRY(kith_json_set(entry, "pr_auc", json_real(ranking.pr_auc)));
    return kith_json_set(entry, "recall_at_precision", json_real(ranking.recall));
}

/* rankings may be NULL. */
static kith_status add_classes(const kith_tally *tally, const kith_ranking *rankings,
                               const kith_text *names, json_t *entry)
{
    json_t *classes = json_array();
    KITH_TRY(kith_json_set(entry, "per_class", classes));
    for (int64_t c = 0; c < tally->class_count; c++) {
        const kith_class_counts counts = tally->of_class[c];
        if (counts.actual + counts.predicted == 0) continue;
        KITH_TRY(kith_json_append(
            classes, json_pack("{ss# sI sf sf sf}", "class", names[c].bytes, names[c].length,
                               "nodes", (json_int_t)counts.actual, "precision",
                               share(counts.correct, counts.predicted), "recall",
                               share(counts.correct, counts.actual), "f1", kith_f1(counts))));
        if (rankings && c < tally->decision.classes)
            KITH_TRY(
                add_ranking(rankings[c], json_array_get(classes, json_array_size(classes) - 1)));
    }
    return KITH_OK;
}

/* A threshold or weights trade accuracy for the rare classes. Such a model has learnt something if
 * it beats the majority's macro F1. */
static bool beats_majority(const kith_tally *tally, kith_scores scores, double majority)
{
    const kith_decision *decision = &tally->decision;
    const bool trades =
        decision->weights || (kith_is_binary(decision) && decision->threshold != 0.5F);
    int64_t present = 0;
    for (int64_t c = 0; c < tally->class_count; c++) present += tally->of_class[c].actual > 0;
    return scores.micro_f1 > majority ||
           (trades && scores.macro_f1 > 2 * majority / (1 + majority) / (double)present);
}

kith_status kith_scores_report(const kith_model *model, const kith_tally *tally,
                               const kith_ranked *ranked, const char *split, const kith_text *names,
                               json_t *report)
{
    KITH_SCRATCH(scratch);
    const kith_scores scores = kith_tally_scores(tally);
    double majority;
    KITH_TRY(majority_score(tally, &majority));
    const bool beats = beats_majority(tally, scores, majority);
    if (!beats)
        kith_warn("the model does not beat the majority class on %s: its %s is %.1f%%, and always "
                  "guessing the commonest %s scores %.1f%%%s",
                  split, tally->decision.multi ? "micro F1" : "accuracy", 100 * scores.micro_f1,
                  tally->decision.multi ? "classes" : "class", 100 * majority,
                  kith_is_binary(&tally->decision)
                      ? "; where one class is rare, judge by PR-AUC, and see --min-precision"
                      : "");

    if (!json_object_get(report, "scores"))
        KITH_TRY(kith_json_set(report, "scores", json_object()));
    json_t *entry = json_pack("{ss sI sf sf sf sf sf sb}", "protocol", kith_model_protocol(model),
                              "nodes", (json_int_t)tally->rows, "accuracy", scores.accuracy,
                              "micro_f1", scores.micro_f1, "macro_f1", scores.macro_f1, "log_loss",
                              scores.log_loss, "majority", majority, "beats_majority", beats);
    KITH_TRY(kith_json_set(json_object_get(report, "scores"), split, entry));

    kith_ranking summary, *of_class = NULL;
    if (ranked) {
        if (names) KITH_TRY(KITH_ALLOC(&scratch, &of_class, tally->decision.classes));
        KITH_TRY(kith_rank(&tally->decision, ranked, &summary, of_class));
        KITH_TRY(add_ranking(summary, entry));
        KITH_TRY(kith_json_set(entry, "min_precision", json_real(ranked->min_precision)));
    }
    return names ? add_classes(tally, of_class, names, entry) : KITH_OK;
}
