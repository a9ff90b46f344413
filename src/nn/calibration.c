#include "nn/calibration.h"

#include <math.h>

enum { NEWTON_STEPS = 12 };

/* The precision of the normal prior on each log factor. It keeps rare classes near one. */
#define PRIOR 10.0

void kith_apply_class_odds(const kith_decision *decision, const float *odds, const float *from,
                           float *to)
{
    float sum = 0;
    for (int64_t c = 0; c < decision->classes; c++) {
        const float raised = from[c] * odds[c];
        to[c] = decision->multi ? raised / (raised + fmaxf(1 - from[c], 0)) : raised;
        sum += raised;
    }
    for (int64_t c = 0; !decision->multi && c < decision->classes; c++) to[c] /= sum;
}

bool kith_finish_probabilities(const kith_decision *decision, const float *odds, float *row)
{
    bool sound = true;
    if (odds) kith_apply_class_odds(decision, odds, row, row);
    for (int64_t c = 0; c < decision->classes; c++) {
        sound &= !isnan(row[c]);
        row[c] = row[c] > 1 ? 1 : row[c];
    }
    return sound;
}

kith_status kith_undo_class_weights(const kith_decision *decision, float *probabilities,
                                    int64_t count)
{
    KITH_SCRATCH(scratch);
    float *odds;
    if (!decision->weights) return KITH_OK;
    KITH_TRY(KITH_ALLOC(&scratch, &odds, decision->classes));
    for (int64_t c = 0; c < decision->classes; c++) odds[c] = 1 / decision->weights[c];
    for (float *row = probabilities; row < probabilities + count * decision->classes;
         row += decision->classes)
        kith_apply_class_odds(decision, odds, row, row);
    return KITH_OK;
}

/* Newton's method on the Hessian's diagonal. Softmax couples the classes, so that steps can be up
 * to twice too long; they are shortened. */
kith_status kith_fit_class_odds(const kith_decision *decision, const float *probabilities,
                                const kith_csr *truth, float *odds)
{
    KITH_SCRATCH(scratch);
    const int64_t classes = decision->classes;
    double *slope, *curvature;
    float *row;
    KITH_TRY(KITH_ALLOC(&scratch, &slope, classes));
    KITH_TRY(KITH_ALLOC(&scratch, &curvature, classes));
    KITH_TRY(KITH_ALLOC(&scratch, &row, classes));
    for (int64_t c = 0; c < classes; c++) odds[c] = 1;

    for (int step = 0; step < NEWTON_STEPS; step++) {
        for (int64_t c = 0; c < classes; c++) {
            slope[c] = -PRIOR * logf(odds[c]);
            curvature[c] = PRIOR;
        }
        for (int64_t r = 0; r < truth->rows; r++) {
            bool known = false;
            for (uint64_t e = truth->offset[r]; e < truth->offset[r + 1]; e++) {
                if (truth->index[e] >= classes) continue;
                slope[truth->index[e]]++;
                known = true;
            }
            kith_apply_class_odds(decision, odds, probabilities + r * classes, row);
            for (int64_t c = 0; known && c < classes; c++) {
                slope[c] -= row[c];
                curvature[c] += row[c] * (1 - row[c]);
            }
        }
        for (int64_t c = 0; c < classes; c++)
            odds[c] *= (float)exp(fmax(-1, fmin(0.7 * slope[c] / curvature[c], 1)));
    }
    return KITH_OK;
}

void kith_fit_threshold(kith_tally *tally, const float *probabilities, const kith_csr *truth)
{
    float best = 0.5F;
    double best_score = -1;
    for (int twentieths = 12; twentieths >= 2; twentieths--) {
        tally->decision.threshold = (float)twentieths / 20;
        kith_tally_reset(tally);
        for (int64_t r = 0; r < truth->rows; r++)
            kith_tally_add(tally, probabilities + r * tally->decision.classes, truth, r);
        const double score = kith_tally_scores(tally).micro_f1;
        if (score <= best_score) continue;
        best_score = score;
        best = tally->decision.threshold;
    }
    tally->decision.threshold = best;
    kith_tally_reset(tally);
}
