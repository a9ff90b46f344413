#include "models/decisions.h"

#include "base/job.h"
#include "base/strings.h"
#include "nn/calibration.h"
#include "nn/ranking.h"

#include <stdlib.h>

static kith_status find_class(const kith_model *model, const char *option, kith_text name,
                              uint32_t *class)
{
    const kith_strings *classes = &model->protocol.classes;
    for (*class = 0; *class < classes->count; ++*class)
        if (kith_text_equal(kith_string_at(classes, *class), name)) return KITH_OK;
    return kith_fail(KITH_EUSAGE,
                     "--%s names '%.*s', which is no class of the training nodes; one is '%.*s'",
                     option, KITH_SHOW(name), KITH_SHOW(kith_string_at(classes, 0)));
}

/* A name runs up to the first '=' that a number, and then a comma or the end, follows. */
static kith_status read_weights(const kith_model *model, const char *text, float *weights)
{
    const char *name = text;
    for (const char *sign = text; *name && (sign = strchr(sign, '=')); sign++) {
        const char *end = strchrnul(sign, ',');
        json_t *number = json_loadb(sign + 1, (size_t)(end - sign - 1), JSON_DECODE_ANY, NULL);
        const double weight = json_number_value(number);
        uint32_t class;
        json_decref(number);
        if (weight < 1e-6 || weight > 1e6) continue;
        KITH_TRY(find_class(model, "class-weights", (kith_text){name, (int)(sign - name)}, &class));
        weights[class] = (float)weight;
        name = end + (*end == ',');
    }
    if (*text && !*name) return KITH_OK;
    return kith_fail(KITH_EUSAGE,
                     "--class-weights is '%s', but must be 'balanced', or like "
                     "'fraud=10,honest=0.5' with weights from 1e-6 to 1e6",
                     text);
}

/* The weights average one over the training labels. */
static kith_status choose_weights(kith_arena *arena, kith_model *model, const double *sizes)
{
    const int64_t classes = model->decision.classes;
    const bool balanced = kith_option_is(&model->recipe, "class-weights", "balanced");
    float *weights;
    double all = 0, weighted = 0;
    KITH_TRY(KITH_ALLOC(arena, &weights, classes));
    for (int64_t c = 0; c < classes; c++) weights[c] = balanced ? (float)(1 / sizes[c]) : 1;
    if (!balanced)
        KITH_TRY(read_weights(model, kith_option_text(&model->recipe, "class-weights"), weights));
    for (int64_t c = 0; c < classes; c++) {
        all += sizes[c];
        weighted += sizes[c] * weights[c];
    }
    for (int64_t c = 0; c < classes; c++) weights[c] *= (float)(all / weighted);
    model->class_weights = weights;
    if (!model->decision.multi) model->decision.weights = weights;
    return KITH_OK;
}

static kith_status check_options(const kith_model *model)
{
    const kith_options *recipe = &model->recipe;
    const bool precise = kith_option_given(recipe, "min-precision"),
               fixed = kith_option_given(recipe, "threshold");
    if (precise && fixed)
        return kith_fail(KITH_EUSAGE, "give --threshold or --min-precision, not both");
    if (kith_is_binary(&model->decision)) return KITH_OK;
    if (fixed && !model->decision.multi)
        return kith_fail(KITH_EUSAGE, "--threshold needs two classes, or several labels a node; "
                                      "see predict --min-probability");
    if (kith_option_given(recipe, "positive"))
        return kith_fail(KITH_EUSAGE, "--positive needs two classes, and one label a node");
    return KITH_OK;
}

kith_status kith_decisions_begin(kith_arena *arena, kith_model *model, const kith_csr *labels)
{
    KITH_SCRATCH(scratch);
    const kith_options *recipe = &model->recipe;
    kith_decision *decision = &model->decision;
    double *sizes;
    KITH_TRY(check_options(model));
    KITH_TRY(KITH_ALLOC(&scratch, &sizes, decision->classes));
    for (int64_t e = 0; e < kith_csr_entries(labels); e++) sizes[labels->index[e]]++;
    if (kith_option_given(recipe, "class-weights")) KITH_TRY(choose_weights(arena, model, sizes));
    if (kith_is_binary(decision)) {
        const char *positive = kith_option_text(recipe, "positive");
        const float *weights = decision->weights;
        decision->positive = sizes[1] <= sizes[0];
        if (positive)
            KITH_TRY(find_class(model, "positive", kith_text_of(positive), &decision->positive));
        if (weights) decision->threshold = weights[!decision->positive] / (weights[0] + weights[1]);
    }
    if (kith_option_given(recipe, "threshold"))
        decision->threshold = (float)kith_option_number(recipe, "threshold");
    return KITH_OK;
}

kith_criterion kith_criterion_of(const kith_model *model)
{
    kith_criterion criterion = {
        (kith_metric)kith_max(kith_option_place(&model->recipe, "select"), KITH_BY_LOSS),
        model->decision, kith_model_min_precision(model)};
    criterion.decision.weights = NULL;
    criterion.decision.threshold = 0.5F;
    return criterion;
}

static kith_status fit_odds(kith_arena *arena, kith_device *device, kith_model *model,
                            float *probabilities, const kith_csr *truth)
{
    const kith_decision *decision = &model->decision;
    float *odds;
    KITH_TRY(KITH_ALLOC(arena, &odds, decision->classes));
    KITH_TRY(kith_fit_class_odds(decision, probabilities, truth, odds));
    for (float *row = probabilities; row < probabilities + truth->rows * decision->classes;
         row += decision->classes)
        kith_apply_class_odds(decision, odds, row, row);
    return kith_archive_put(&model->archive, device, "classes", "odds",
                            kith_host_matrix(odds, KITH_F32, 1, decision->classes));
}

/* Someone who selects by a score of the rare class wants it found, which 0.5 seldom does. */
static kith_status fit_binary_threshold(kith_model *model, const float *probabilities,
                                        const kith_csr *truth)
{
    const kith_criterion criterion = kith_criterion_of(model);
    const bool precise =
        kith_option_given(&model->recipe, "min-precision") || criterion.metric == KITH_BY_RECALL;
    const bool by_f1 = criterion.metric == KITH_BY_MACRO_F1 || criterion.metric == KITH_BY_PR_AUC;
    if (!precise && (!by_f1 || model->class_weights)) return KITH_OK;
    kith_ranking ranking;
    KITH_TRY(
        kith_rank(&model->decision,
                  &(kith_ranked){probabilities, truth->rows, truth, NULL, criterion.min_precision},
                  &ranking, NULL));
    if (isnan(ranking.recall)) {
        kith_warn(
            "the validation nodes are all of one class, so no threshold could be chosen on them");
        return KITH_OK;
    }
    if (precise && ranking.recall == 0)
        kith_warn("no threshold reaches a precision of %g%% on validation; the model has the one "
                  "with the best F1 instead",
                  100 * criterion.min_precision);
    model->decision.threshold =
        precise && ranking.recall > 0 ? ranking.precise_threshold : ranking.f1_threshold;
    return KITH_OK;
}

kith_status kith_decisions_fit(kith_arena *arena, kith_device *device, kith_model *model,
                               float *probabilities, const kith_csr *truth)
{
    KITH_SCRATCH(scratch);
    if (kith_option_is(&model->recipe, "calibrate", "drift"))
        KITH_TRY(fit_odds(arena, device, model, probabilities, truth));
    if (kith_option_given(&model->recipe, "threshold")) return KITH_OK;
    if (kith_is_binary(&model->decision)) return fit_binary_threshold(model, probabilities, truth);
    if (!model->decision.multi) return KITH_OK;

    kith_tally tally;
    KITH_TRY(kith_tally_new(&scratch, &model->decision, truth->cols, &tally));
    kith_fit_threshold(&tally, probabilities, truth);
    model->decision = tally.decision;
    return KITH_OK;
}
