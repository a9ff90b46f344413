#include "nn/validator.h"

#include "base/ranks.h"
#include "nn/ranking.h"

enum { MOST_CELLS = 1 << 24, FEWEST_EXAMPLES = 4096, SEARCH_STEPS = 10 };

/* The logarithm of the sharpness stays within this, either way. */
#define SEARCH_RANGE 1.5

bool kith_is_better(kith_verdict verdict, kith_verdict other)
{
    return verdict.score != other.score ? verdict.score > other.score : verdict.loss < other.loss;
}

void kith_weigh_rows(const kith_lesson *lesson, const kith_csr *targets, kith_examples examples,
                     const float *own, float *out)
{
    double total = 0;
    for (int64_t i = 0; own && i < examples.count; i++) total += own[examples.ids[i]];
    for (int64_t i = 0; i < examples.count; i++) {
        const uint32_t id = examples.ids[i];
        out[i] = own ? (float)(own[id] * (double)examples.count / total) : 1;
        if (!lesson->class_weights) continue;
        float sum = 0;
        for (uint64_t e = targets->offset[id]; e < targets->offset[id + 1]; e++)
            sum += lesson->class_weights[targets->index[e]];
        out[i] *= sum / (float)kith_csr_degree(targets, id);
    }
}

kith_status kith_judged_examples(kith_arena *arena, const kith_lesson *lesson, kith_examples *out)
{
    const int64_t all = lesson->valid.count;
    const int64_t count =
        kith_min(all, kith_max(MOST_CELLS / lesson->targets.cols, FEWEST_EXAMPLES));
    uint32_t *ids;
    KITH_TRY(KITH_ALLOC(arena, &ids, count));
    for (int64_t i = 0; i < count; i++)
        ids[i] = (uint32_t)kith_row_at(lesson->valid.ids, i * all / count);
    *out = (kith_examples){ids, count};
    return KITH_OK;
}

kith_status kith_validator_new(kith_arena *arena, kith_device *device, const kith_lesson *lesson,
                               kith_validator *out)
{
    *out = (kith_validator){.lesson = lesson};
    KITH_TRY(kith_judged_examples(arena, lesson, &out->examples));
    const int64_t classes = lesson->targets.cols, count = out->examples.count;
    KITH_TRY(kith_matrix_new(arena, device, count, classes, KITH_F32, &out->logits));
    KITH_TRY(kith_matrix_new(arena, device, count, classes, KITH_F32, &out->targets));
    KITH_TRY(KITH_ALLOC(arena, &out->batch, lesson->judge ? lesson->judge->batch : 0));
    KITH_TRY(KITH_ALLOC(arena, &out->row_losses, count));
    KITH_TRY(KITH_ALLOC(arena, &out->row_weights, count));
    kith_weigh_rows(lesson, &lesson->valid_targets, out->examples, NULL, out->row_weights);
    const kith_sparse targets = kith_sparse_of(&lesson->valid_targets);
    return KITH_RUN(device, densify, out->targets, &targets, out->examples.ids);
}

kith_status kith_mean_loss(const kith_loss *job, double *loss)
{
    KITH_TRY(KITH_RUN(job->logits.device, loss, job));
    double sum = 0;
    for (int64_t r = 0; r < job->logits.rows; r++) sum += job->row_losses[r];
    *loss = sum / (double)job->logits.rows;
    return KITH_OK;
}

static kith_status loss_at(const kith_validator *validator, double log_sharpness, double *loss)
{
    return kith_mean_loss(&(kith_loss){.logits = validator->logits,
                                       .targets = validator->targets,
                                       .multi = validator->lesson->criterion.decision.multi,
                                       .sharpness = (float)exp(log_sharpness),
                                       .row_weights = validator->row_weights,
                                       .row_losses = validator->row_losses},
                          loss);
}

/* Golden-section search: the loss is convex in the sharpness. */
static kith_status calibrate(const kith_validator *validator, double *loss, float *sharpness)
{
    const double golden = (3 - sqrt(5)) / 2;
    double low = -SEARCH_RANGE, high = SEARCH_RANGE, best = 0;
    for (int i = 0; i < SEARCH_STEPS; i++) {
        const bool upwards = high - best > best - low;
        const double probe = best + golden * ((upwards ? high : low) - best);
        double probed;
        KITH_TRY(loss_at(validator, probe, &probed));
        if (probed < *loss) {
            *(upwards ? &low : &high) = best;
            best = probe;
            *loss = probed;
        } else {
            *(upwards ? &high : &low) = probe;
        }
    }
    *sharpness = (float)exp(best);
    return KITH_OK;
}

static kith_status measure(const kith_criterion *criterion, const kith_ranked *nodes, double *score)
{
    KITH_SCRATCH(scratch);
    const kith_decision *decision = &criterion->decision;
    if (criterion->metric >= KITH_BY_ROC_AUC) {
        kith_ranking ranking;
        KITH_TRY(kith_rank(decision, nodes, &ranking, NULL));
        const double scores[] = {ranking.roc_auc, ranking.pr_auc, ranking.recall};
        *score = fmax(scores[criterion->metric - KITH_BY_ROC_AUC], 0); /* NaN with one class */
        return KITH_OK;
    }
    kith_tally tally;
    KITH_TRY(kith_tally_new(&scratch, decision, decision->classes, &tally));
    for (int64_t i = 0; i < nodes->count; i++)
        kith_tally_add(&tally, nodes->probabilities + i * decision->classes, nodes->truth,
                       nodes->rows[i]);
    const kith_scores scores = kith_tally_scores(&tally);
    *score = criterion->metric == KITH_BY_ACCURACY ? scores.micro_f1 : scores.macro_f1;
    return KITH_OK;
}

static kith_status score_logits(const kith_validator *validator, kith_verdict *verdict)
{
    KITH_SCRATCH(scratch);
    const kith_criterion *criterion = &validator->lesson->criterion;
    const kith_matrix logits = validator->logits;
    kith_matrix sums;
    float *probabilities;
    KITH_TRY(kith_matrix_new(&scratch, logits.device, logits.rows, logits.cols, KITH_F32, &sums));
    KITH_TRY(KITH_ALLOC(&scratch, &probabilities, logits.rows * logits.cols));
    KITH_TRY(KITH_RUN(logits.device, add_probabilities, sums, logits, criterion->decision.multi,
                      verdict->sharpness, 1));
    KITH_TRY(kith_matrix_assign(kith_host_matrix(probabilities, KITH_F32, logits.rows, logits.cols),
                                sums));
    const kith_ranked nodes = {probabilities, logits.rows, &validator->lesson->valid_targets,
                               validator->examples.ids, criterion->min_precision};
    return measure(criterion, &nodes, &verdict->score);
}

kith_status kith_judge_logits(const kith_validator *validator, kith_verdict *verdict)
{
    const kith_lesson *lesson = validator->lesson;
    *verdict = (kith_verdict){.sharpness = 1};
    KITH_TRY(loss_at(validator, 0, &verdict->loss));
    if (!isfinite(verdict->loss)) return KITH_OK;
    if (lesson->criterion.metric != KITH_BY_LOSS) KITH_TRY(score_logits(validator, verdict));
    if (!lesson->schedule.calibrate || verdict->score < validator->leading_score) return KITH_OK;
    return calibrate(validator, &verdict->loss, &verdict->sharpness);
}

kith_status kith_validate(const kith_validator *validator, kith_verdict *verdict)
{
    const kith_matrix all = validator->logits;
    const kith_portion own = kith_own_part(all.rows, validator->lesson->judge->batch);
    kith_matrix logits;
    if (own.count < all.rows) KITH_TRY(kith_matrix_zero(all));
    for (int64_t first = own.first; first < own.first + own.count; first += logits.rows) {
        KITH_TRY(kith_infer_batch(validator->lesson->judge, validator->examples, first,
                                  validator->batch, &logits));
        KITH_TRY(kith_matrix_assign(kith_rows(all, first, logits.rows), logits));
    }
    KITH_TRY(kith_ranks_merge(all.data, kith_matrix_bytes(all)));
    KITH_TRY(kith_judge_logits(validator, verdict));
    return kith_ranks_share(verdict, sizeof *verdict, 0);
}
