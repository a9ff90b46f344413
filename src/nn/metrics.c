#include "nn/metrics.h"

#include <math.h>
#include <string.h>

/* Keeps the log loss finite where the model gave a true class no chance. */
#define LEAST_PROBABILITY 1e-7F

int64_t kith_decide(const kith_decision *decision, const float *probabilities, uint32_t *chosen)
{
    int64_t count = 0;
    uint32_t best = 0;
    float highest = -1;
    if (kith_is_binary(decision)) {
        *chosen = decision->positive ^ (probabilities[decision->positive] < decision->threshold);
        return 1;
    }
    for (uint32_t c = 0; c < decision->classes; c++) {
        const float weighted = probabilities[c] * (decision->weights ? decision->weights[c] : 1);
        best = weighted > highest ? c : best;
        highest = weighted > highest ? weighted : highest;
        if (decision->multi && probabilities[c] >= decision->threshold) chosen[count++] = c;
    }
    if (count == 0) chosen[count++] = best;
    return count;
}

kith_status kith_tally_new(kith_arena *arena, const kith_decision *decision, int64_t class_count,
                           kith_tally *out)
{
    *out = (kith_tally){.decision = *decision, .class_count = class_count};
    KITH_TRY(KITH_ALLOC(arena, &out->of_class, class_count));
    return KITH_ALLOC(arena, &out->chosen, decision->classes);
}

void kith_tally_reset(kith_tally *tally)
{
    tally->rows = tally->exact = 0;
    tally->loss = 0;
    memset(tally->of_class, 0, (size_t)tally->class_count * sizeof *tally->of_class);
}

static double surprise(float probability)
{
    return -logf(probability < LEAST_PROBABILITY ? LEAST_PROBABILITY : probability);
}

static double row_loss(const kith_decision *decision, const float *probabilities,
                       const uint32_t *actual, int64_t count)
{
    double loss = 0;
    for (int64_t c = 0; decision->multi && c < decision->classes; c++)
        loss += surprise(1 - probabilities[c]);
    for (int64_t i = 0; i < count; i++) {
        const float p = actual[i] < decision->classes ? probabilities[actual[i]] : 0;
        loss += surprise(p) - (decision->multi ? surprise(1 - p) : 0);
    }
    return decision->multi ? loss / (double)decision->classes : loss;
}

void kith_tally_add(kith_tally *tally, const float *probabilities, const kith_csr *truth,
                    int64_t row)
{
    const uint32_t *actual = truth->index + truth->offset[row];
    const int64_t actual_count = kith_csr_degree(truth, row);
    const int64_t chosen_count = kith_decide(&tally->decision, probabilities, tally->chosen);
    int64_t correct = 0;
    for (int64_t j = 0; j < chosen_count; j++) tally->of_class[tally->chosen[j]].predicted++;
    for (int64_t i = 0; i < actual_count; i++) {
        bool found = false;
        for (int64_t j = 0; j < chosen_count; j++) found |= tally->chosen[j] == actual[i];
        tally->of_class[actual[i]].actual++;
        tally->of_class[actual[i]].correct += found;
        correct += found;
    }
    tally->rows++;
    tally->exact += correct == actual_count && correct == chosen_count;
    tally->loss += row_loss(&tally->decision, probabilities, actual, actual_count);
}

double kith_f1(kith_class_counts counts)
{
    return 2 * (double)counts.correct / (double)kith_max(counts.actual + counts.predicted, 1);
}

kith_scores kith_tally_scores(const kith_tally *tally)
{
    kith_class_counts all = {0};
    double f1_sum = 0;
    int64_t present = 0;
    for (int64_t c = 0; c < tally->class_count; c++) {
        const kith_class_counts counts = tally->of_class[c];
        all.actual += counts.actual;
        all.predicted += counts.predicted;
        all.correct += counts.correct;
        f1_sum += kith_f1(counts);
        present += counts.actual + counts.predicted > 0;
    }
    const double rows = (double)kith_max(tally->rows, 1);
    return (kith_scores){.accuracy = (double)tally->exact / rows,
                         .micro_f1 = kith_f1(all),
                         .macro_f1 = f1_sum / (double)kith_max(present, 1),
                         .log_loss = tally->loss / rows};
}
