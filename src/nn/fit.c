#include "nn/fit.h"

#include "base/cache.h"
#include "base/job.h"
#include "base/random.h"
#include "base/ranks.h"
#include "base/sort.h"
#include "nn/checkpoint.h"
#include "nn/validator.h"

enum { CURVE_POINTS = 10, TIMED_STEPS = 1024 };

typedef struct {
    const kith_lesson *lesson;
    kith_milestone at;
    kith_checkpoint saved;
    double saved_at;
    kith_optimiser optimiser;
    int64_t total_steps, batch;

    uint32_t *order; /* this epoch's examples */
    uint32_t *own;   /* this rank's share of a batch */
    kith_matrix targets;
    float *row_losses, *row_weights;
    bool whole; /* one batch holds every example */
    int64_t steps_timed;
    float step_seconds[TIMED_STEPS];

    bool validates;
    kith_validator validator;
    kith_matrix best; /* the kept checkpoint's parameters */
} trainer;

/* Systematic sampling: each example appears as often as its weight says, to within one. */
static void draw_by_weight(const kith_lesson *lesson, uint64_t key, uint32_t *order)
{
    const kith_examples train = lesson->train;
    const float *weights = lesson->schedule.weights;
    double total = 0, passed = 0;
    for (int64_t i = 0; i < train.count; i++) total += weights[kith_row_at(train.ids, i)];
    const double phase = kith_uniform(key, (uint64_t)train.count);
    for (int64_t drawn = 0, i = -1; drawn < train.count; drawn++) {
        const double point = ((double)drawn + phase) * total / (double)train.count;
        while (passed <= point && i + 1 < train.count)
            passed += weights[kith_row_at(train.ids, ++i)];
        order[drawn] = (uint32_t)kith_row_at(train.ids, i);
    }
}

static void order_epoch(trainer *t)
{
    const kith_lesson *lesson = t->lesson;
    const int64_t count = lesson->train.count, *dates = lesson->schedule.dates;
    const uint64_t key = kith_random(kith_stream(lesson->key, "order"), (uint64_t)t->at.epoch - 1);
    for (int64_t i = 0; i < count; i++) t->order[i] = (uint32_t)kith_row_at(lesson->train.ids, i);
    if (t->whole) return;
    if (lesson->schedule.weights) draw_by_weight(lesson, key, t->order);
    for (int64_t first = 0, end; first < count; first = end) {
        end = dates ? first + 1 : count;
        while (end < count && dates[t->order[end]] == dates[t->order[first]]) end++;
        kith_shuffle(t->order + first, end - first, kith_random(key, (uint64_t)first));
    }
}

/* An epoch's last batch reaches back into the one before, to be full. */
static const uint32_t *next_batch(trainer *t)
{
    const int64_t count = t->lesson->train.count, size = t->batch;
    if (t->at.epoch == 0 || t->at.position == count) {
        t->at.epoch++;
        t->at.position = 0;
        order_epoch(t);
    }
    t->at.position = kith_min(t->at.position + size, count);
    const uint32_t *batch = t->order + t->at.position - size;
    if (kith_rank_count() == 1) return batch;

    /* A share that is one short is filled with a row that weighs nothing. */
    const kith_portion own = kith_own_part(size, 1);
    for (int64_t i = 0; i < t->targets.rows; i++) t->own[i] = batch[(own.first + i) % size];
    return t->own;
}

static kith_status diverged(int64_t step)
{
    return kith_fail(KITH_EDATA,
                     "training diverged: the loss is not finite at step %lld; try a lower "
                     "--learning-rate",
                     (long long)step);
}

static kith_status set_targets(const trainer *t, const uint32_t *batch)
{
    const kith_lesson *lesson = t->lesson;
    const kith_sparse classes = kith_sparse_of(&lesson->targets);
    kith_weigh_rows(lesson, &lesson->targets, (kith_examples){batch, t->targets.rows},
                    t->whole ? lesson->schedule.weights : NULL, t->row_weights);
    const int64_t own = kith_own_part(t->batch, 1).count;
    for (int64_t i = 0; kith_rank_count() > 1 && i < t->targets.rows; i++)
        t->row_weights[i] *= i < own ? (float)t->targets.rows / (float)t->batch : 0;
    return KITH_RUN(lesson->net->device, densify, t->targets, &classes, batch);
}

static kith_status take_step(trainer *t, kith_step_settings settings)
{
    const kith_lesson *lesson = t->lesson;
    kith_net *net = lesson->net;
    const double started = kith_now();
    const int64_t step = t->at.steps++;
    const uint32_t *batch = next_batch(t);
    const uint64_t key = kith_random(lesson->key + (uint64_t)kith_own_rank(), (uint64_t)step);
    double loss;

    KITH_TRY(net->feeder->feed(net->feeder, batch, kith_stream(key, "feed")));
    if (!t->whole || t->steps_timed == 0) KITH_TRY(set_targets(t, batch));
    KITH_TRY(kith_net_forward(net, true, key));
    KITH_TRY(kith_mean_loss(&(kith_loss){.dlogits = net->output->gradient,
                                         .logits = net->output->value,
                                         .targets = t->targets,
                                         .multi = lesson->criterion.decision.multi,
                                         .sharpness = 1,
                                         .row_weights = t->row_weights,
                                         .row_losses = t->row_losses},
                            &loss));
    if (kith_rank_count() > 1) {
        float part = (float)loss;
        KITH_TRY(kith_ranks_sum(&part, 1));
        loss = part;
    }
    if (!isfinite(loss)) return diverged(step + 1);
    KITH_TRY(kith_net_backward(net));
    KITH_TRY(kith_optimiser_step(&t->optimiser, net, settings));

    t->at.loss_sum += loss;
    t->at.loss_steps++;
    t->step_seconds[t->steps_timed++ % TIMED_STEPS] = (float)(kith_now() - started);
    return kith_progress(lesson->stage, step + 1, t->total_steps);
}

static kith_status keep_if_best(trainer *t, json_t *point)
{
    kith_verdict verdict;
    KITH_TRY(kith_validate(&t->validator, &verdict));
    if (!isfinite(verdict.loss)) return diverged(t->at.steps);
    const bool by_loss = t->lesson->criterion.metric == KITH_BY_LOSS;
    KITH_TRY(kith_json_set(point, by_loss ? "valid_loss" : "valid_score",
                           json_real(by_loss ? verdict.loss : verdict.score)));
    t->at.checks_since_best++;
    if (!kith_is_better(verdict, t->at.verdict)) return KITH_OK;
    t->at.verdict = verdict;
    t->validator.leading_score = verdict.score;
    t->at.checks_since_best = 0;
    t->at.kept_step = t->at.steps;
    return kith_matrix_assign(t->best, t->lesson->net->values);
}

static kith_status check(trainer *t)
{
    const int64_t steps = t->at.steps;
    const int64_t points = t->validates ? t->lesson->schedule.checks : CURVE_POINTS;
    if (steps * points / t->total_steps == (steps - 1) * points / t->total_steps) return KITH_OK;
    json_t *point = json_pack("{sI sf}", "step", (json_int_t)steps, "loss",
                              t->at.loss_sum / (double)t->at.loss_steps);
    t->at.loss_sum = 0;
    t->at.loss_steps = 0;
    KITH_TRY(kith_json_append(t->saved.curve, point));
    return t->validates ? keep_if_best(t, point) : KITH_OK;
}

static kith_status prepare(kith_arena *scratch, trainer *t)
{
    const kith_lesson *lesson = t->lesson;
    const kith_net *net = lesson->net;
    const int64_t batch = net->batch;
    t->batch = lesson->batch ? lesson->batch : batch;
    t->whole = t->batch == lesson->train.count && kith_rank_count() == 1;
    t->total_steps = lesson->schedule.cycles[0].steps + lesson->schedule.cycles[1].steps;
    t->validates = lesson->schedule.checks && lesson->valid.count;
    KITH_TRY(kith_optimiser_new(scratch, net, &t->optimiser));
    KITH_TRY(KITH_ALLOC(scratch, &t->order, lesson->train.count));
    KITH_TRY(KITH_ALLOC(scratch, &t->own, kith_rank_count() > 1 ? batch : 0));
    KITH_TRY(KITH_ALLOC(scratch, &t->row_losses, batch));
    KITH_TRY(KITH_ALLOC(scratch, &t->row_weights, batch));
    KITH_TRY(
        kith_matrix_new(scratch, net->device, batch, lesson->targets.cols, KITH_F32, &t->targets));
    if (!t->validates) return KITH_OK;
    KITH_TRY(kith_matrix_new(scratch, net->device, net->values.rows, net->values.cols, KITH_F32,
                             &t->best));
    return kith_validator_new(scratch, net->device, lesson, &t->validator);
}

static kith_status resume(trainer *t, json_t *curve)
{
    kith_net *net = t->lesson->net;
    t->saved = (kith_checkpoint){t->lesson->identity,
                                 &t->at,
                                 {net->values, t->optimiser.mean, t->optimiser.square, t->best},
                                 curve};
    t->saved_at = kith_now();
    KITH_TRY(kith_checkpoint_load(&t->saved));
    if (t->at.steps == 0) return KITH_OK;
    kith_note("resumed %s after step %lld of %lld", t->lesson->stage, (long long)t->at.steps,
              (long long)t->total_steps);
    t->optimiser.steps = t->at.optimiser_steps;
    net->training_sweeps = t->at.training_sweeps;
    t->validator.leading_score = t->at.verdict.score;
    order_epoch(t);
    return kith_net_refresh(net);
}

static kith_status save_if_due(trainer *t, double since)
{
    if (kith_own_rank() > 0 || !t->saved.identity ||
        !kith_checkpoint_is_due(kith_now() - since, kith_checkpoint_bytes(&t->saved)))
        return KITH_OK;
    t->at.optimiser_steps = t->optimiser.steps;
    t->at.training_sweeps = t->lesson->net->training_sweeps;
    KITH_TRY(kith_checkpoint_save(&t->saved));
    t->saved_at = kith_now();
    return KITH_OK;
}

static kith_status run_cycles(trainer *t)
{
    const kith_schedule *schedule = &t->lesson->schedule;
    while (t->at.steps < t->total_steps) {
        const bool second = t->at.steps >= schedule->cycles[0].steps;
        const int64_t step = t->at.steps - (second ? schedule->cycles[0].steps : 0);
        if (t->steps_timed) KITH_TRY(save_if_due(t, t->saved_at));
        if (step == 0) KITH_TRY(kith_optimiser_reset(&t->optimiser));
        KITH_TRY(take_step(t, kith_cycle_at(&schedule->cycles[second], step)));
        KITH_TRY(check(t));
        if (schedule->patience && t->at.checks_since_best >= schedule->patience) break;
    }
    return KITH_OK;
}

/* With no validation, nothing has yet run the weights that the last step left. */
static kith_status check_last_step(trainer *t)
{
    const kith_lesson *lesson = t->lesson;
    kith_matrix logits;
    double loss;
    KITH_TRY(kith_infer_batch(lesson->net, lesson->train, 0, t->order, &logits));
    KITH_TRY(kith_mean_loss(
        &(kith_loss){
            .logits = logits, .targets = t->targets, .sharpness = 1, .row_losses = t->row_losses},
        &loss));
    t->at.kept_step = t->at.steps;
    return isfinite(loss) ? KITH_OK : diverged(t->at.steps);
}

static kith_status run_to_the_end(trainer *t)
{
    kith_net *net = t->lesson->net;
    KITH_TRY(run_cycles(t));
    if (t->validates) {
        KITH_TRY(kith_matrix_assign(net->values, t->best));
        KITH_TRY(kith_net_refresh(net));
    } else {
        KITH_TRY(check_last_step(t));
    }
    t->at.finished = true;
    return save_if_due(t, t->lesson->began);
}

kith_status kith_fit(kith_arena *arena, const kith_lesson *lesson, kith_fit_result *result)
{
    KITH_SCRATCH(scratch);
    trainer t = {lesson, .at.verdict = {.loss = INFINITY, .sharpness = 1}};
    json_t *curve;
    KITH_TRY(kith_json_own(arena, json_array(), &curve));
    KITH_TRY(prepare(&scratch, &t));
    KITH_TRY(resume(&t, curve));
    if (!t.at.finished) KITH_TRY(run_to_the_end(&t));
    const int64_t timed = kith_min(t.steps_timed, TIMED_STEPS);
    *result = (kith_fit_result){t.at.steps, t.at.kept_step, t.at.verdict, curve,
                                kith_select(t.step_seconds, timed, timed / 2)};
    return KITH_OK;
}
