/* References for the fused pass, the losses and the optimiser. */
#include "base/random.h"
#include "kernels/selftest/trial.h"

enum { GROUP_COLS = 5 };

typedef struct {
    kith_pass job;
    kith_sample x, y, residual, gain, shift, dy, dx, dgain, dshift;
    bool accumulate;
} pass_trial;

/* The elements that are normalised together: a column for batch norm, and otherwise a row. */
typedef struct {
    int64_t row, col, count;
    bool column;
} group;

static group member(group g, int64_t k)
{
    *(g.column ? &g.row : &g.col) = k;
    return g;
}

static void measure(const pass_trial *p, group g, double *mean, double *deviation)
{
    double sum = 0, squares = 0;
    for (int64_t k = 0; k < g.count; k++) {
        const double x = AT(p->x, member(g, k).row, member(g, k).col);
        sum += x / (double)g.count;
        squares += x * x / (double)g.count;
    }
    const bool normed = p->job.norm != KITH_NORM_NONE;
    *mean = normed ? sum : 0;
    *deviation = normed ? sqrt(squares - sum * sum + KITH_NORM_EPSILON) : 1;
}

static double activate(kith_activation activation, double x, double *slope)
{
    const double sigmoid = 1 / (1 + exp(-x)), leak = x > 0 ? 1 : 0.01;
    const double curves[KITH_ACTIVATIONS][2] = {
        [KITH_IDENTITY] = {x, 1},
        [KITH_RELU] = {fmax(x, 0), x > 0},
        [KITH_LEAKY_RELU] = {leak * x, leak},
        [KITH_ELU] = {x > 0 ? x : expm1(x), fmin(exp(x), 1)},
        [KITH_RELU6] = {fmin(fmax(x, 0), 6), x > 0 && x < 6},
        [KITH_SIGMOID] = {sigmoid, sigmoid * (1 - sigmoid)},
        [KITH_TANH] = {tanh(x), 1 - tanh(x) * tanh(x)},
        [KITH_SOFTPLUS] = {log1p(exp(x)), sigmoid},
    };
    *slope = curves[activation][1];
    return curves[activation][0];
}

/* Sets y, and leaves in dy the gradient at the standardised value. */
static void expect_element(pass_trial *p, int64_t i, int64_t j, double standard)
{
    const kith_pass *job = &p->job;
    const bool normed = job->norm != KITH_NORM_NONE;
    const double gain = normed ? AT(p->gain, 0, j) : 1;
    const double input = gain * standard + normed * AT(p->shift, 0, j);
    const uint64_t key = kith_random(job->dropout.key, (uint64_t)i);
    const double kept = kith_dropout_factor(job->dropout.rate, key, (uint32_t)j) *
                        kith_dropout_factor(job->groups.rate, ~key, (uint32_t)(j / GROUP_COLS));
    double slope;
    const double output = activate(job->activation, input, &slope);
    slope *= kept;
    AT(p->y, i, j) = kept * output + (job->residual.data ? AT(p->residual, i, j) : 0);
    AT(p->dshift, 0, j) += normed * slope * AT(p->dy, i, j);
    AT(p->dgain, 0, j) += normed * slope * AT(p->dy, i, j) * standard;
    AT(p->dy, i, j) *= slope * gain;
}

static void expect_group(pass_trial *p, group g)
{
    double mean, deviation, pull = 0, along = 0;
    measure(p, g, &mean, &deviation);
    for (int64_t k = 0; k < g.count; k++) {
        const int64_t i = member(g, k).row, j = member(g, k).col;
        const double standard = (AT(p->x, i, j) - mean) / deviation;
        expect_element(p, i, j, standard);
        if (p->job.norm == KITH_NORM_NONE) continue;
        pull += AT(p->dy, i, j) / (double)g.count;
        along += AT(p->dy, i, j) * standard / (double)g.count;
    }
    for (int64_t k = 0; k < g.count; k++) {
        const int64_t i = member(g, k).row, j = member(g, k).col;
        const double standard = (AT(p->x, i, j) - mean) / deviation;
        AT(p->dx, i, j) = p->accumulate * AT(p->dx, i, j) +
                          (AT(p->dy, i, j) - pull - standard * along) / deviation;
    }
}

static kith_status run_pass(kith_trial *t, pass_trial *p)
{
    kith_sample mean, variance;
    kith_sample *matrices[] = {&p->x, &p->y, &p->residual, &p->dy, &p->dx};
    kith_sample *vectors[] = {&p->gain, &p->shift, &p->dgain, &p->dshift};
    for (int i = 0; i < KITH_COUNT(matrices); i++)
        KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, matrices[i]));
    for (int i = 0; i < KITH_COUNT(vectors); i++)
        KITH_TRY(kith_trial_vector(t, t->cols, vectors[i]));
    KITH_TRY(kith_trial_vector(t, t->rows + t->cols, &mean));
    KITH_TRY(kith_trial_vector(t, t->rows + t->cols, &variance));

    p->accumulate = kith_trial_pick(t, 2);
    p->job = (kith_pass){.y = p->y.m,
                         .x = p->x.m,
                         .gain = p->gain.m.data,
                         .shift = p->shift.m.data,
                         .mean = mean.m.data,
                         .variance = variance.m.data};
    p->job.norm = (kith_norm)kith_trial_pick(t, 3);
    p->job.activation = (kith_activation)kith_trial_pick(t, KITH_ACTIVATIONS);
    p->job.dropout = (kith_dropout){0.3F * (float)kith_trial_pick(t, 2), t->key};
    uint32_t *ends;
    KITH_TRY(KITH_ALLOC(t->arena, &ends, t->cols));
    for (uint32_t j = 0; j < t->cols; j++) ends[j / GROUP_COLS] = j + 1;
    if (kith_trial_pick(t, 2))
        p->job.groups =
            (kith_column_groups){0.2F, (uint32_t)kith_ceil_div(t->cols, GROUP_COLS), ends};
    if (kith_trial_pick(t, 2)) p->job.residual = p->residual.m;
    if (p->job.norm == KITH_NORM_BATCH)
        KITH_TRY(KITH_RUN(t->device, moments, p->job.mean, p->job.variance, p->x.m));
    KITH_TRY(KITH_RUN(t->device, pass, &p->job));
    return KITH_RUN(
        t->device, pass_backward, &p->job,
        &(kith_pass_gradients){p->dx.m, p->dy.m, p->accumulate, p->dgain.m.data, p->dshift.m.data});
}

static kith_status try_pass(kith_trial *t)
{
    pass_trial p;
    KITH_TRY(run_pass(t, &p));
    for (int64_t j = 0; j < t->cols && p.job.norm != KITH_NORM_NONE; j++)
        AT(p.dgain, 0, j) = AT(p.dshift, 0, j) = 0;
    const bool column = p.job.norm == KITH_NORM_BATCH;
    for (int64_t g = 0; g < (column ? t->cols : t->rows); g++)
        expect_group(&p, (group){g, g, column ? t->rows : t->cols, column});
    KITH_TRY(kith_trial_expect(t, p.y, 5));
    KITH_TRY(kith_trial_expect(t, p.dx, 50));
    KITH_TRY(kith_trial_expect(t, p.dgain, 50));
    return kith_trial_expect(t, p.dshift, 50);
}

static double probability(kith_sample x, int64_t i, int64_t j, bool multi, double sharpness,
                          double row_sum)
{
    const double odds = exp(sharpness * AT(x, i, j));
    return odds / (multi ? 1 + odds : row_sum);
}

static double sum_of_odds(kith_sample x, int64_t i, double sharpness)
{
    double sum = 0;
    for (int64_t j = 0; j < x.m.cols; j++) sum += exp(sharpness * AT(x, i, j));
    return sum;
}

static kith_status try_loss(kith_trial *t)
{
    const bool multi = kith_trial_pick(t, 2);
    const bool weighted = kith_trial_pick(t, 2);
    kith_sample x, dx, losses, weights;
    KITH_TRY(kith_trial_vector(t, t->rows, &weights));
    float *hot;
    kith_matrix targets;
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, KITH_F32, &x));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &dx));
    KITH_TRY(kith_trial_vector(t, t->rows, &losses));
    KITH_TRY(KITH_ALLOC(t->arena, &hot, t->rows * t->cols));
    for (int64_t i = 0; i < t->rows; i++) hot[i * t->cols + kith_trial_pick(t, t->cols)] = 1;
    KITH_TRY(kith_matrix_clone(t->arena, t->device,
                               kith_host_matrix(hot, KITH_F32, t->rows, t->cols), KITH_F32,
                               &targets));
    KITH_TRY(KITH_RUN(t->device, loss,
                      &(kith_loss){dx.m, x.m, targets, multi, 2, weighted ? weights.m.data : NULL,
                                   losses.m.data}));

    for (int64_t i = 0; i < t->rows; i++) {
        const double row_sum = sum_of_odds(x, i, 2);
        const double weight = weighted ? AT(weights, 0, i) : 1;
        AT(losses, 0, i) = 0;
        for (int64_t j = 0; j < t->cols; j++) {
            const double p = probability(x, i, j, multi, 2, row_sum);
            const double target = hot[i * t->cols + j];
            AT(losses, 0, i) -=
                weight * (target * log(p) + (multi ? (1 - target) * log(1 - p) : 0));
            AT(dx, i, j) = 2 * weight * (p - target) / (double)t->rows;
        }
    }
    KITH_TRY(kith_trial_expect(t, losses, 1));
    return kith_trial_expect(t, dx, 1 / (double)t->rows);
}

static kith_status try_probabilities(kith_trial *t)
{
    const bool multi = kith_trial_pick(t, 2);
    const float sharpness = kith_trial_pick(t, 2) ? 3 : 200; /* 200 overflows a careless exp */
    kith_sample x, y;
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &x));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, KITH_F32, &y));
    KITH_TRY(KITH_RUN(t->device, add_probabilities, y.m, x.m, multi, sharpness, 0.5F));
    for (int64_t i = 0; i < t->rows; i++) {
        const double row_sum = sum_of_odds(x, i, sharpness);
        for (int64_t j = 0; j < t->cols; j++)
            AT(y, i, j) += 0.5 * probability(x, i, j, multi, sharpness, row_sum);
    }
    return kith_trial_expect(t, y, 1);
}

/* Sets gradient's values to inputs × dy, and runs the fused kernel. */
static kith_status run_fused(kith_trial *t, const kith_adamw *job, kith_sample gradient)
{
    kith_sparse inputs;
    kith_sample dy;
    KITH_TRY(kith_trial_matrix(t, 1 + kith_trial_pick(t, 600), t->cols, t->dtype, &dy));
    KITH_TRY(kith_trial_sparse(t, t->rows, dy.m.rows, &inputs));
    for (int64_t i = 0; i < t->rows; i++) {
        for (int64_t j = 0; j < t->cols; j++) {
            AT(gradient, i, j) = 0;
            for (uint64_t e = inputs.begin[i]; e < inputs.end[i]; e++)
                AT(gradient, i, j) +=
                    (inputs.value ? inputs.value[e] : 1) * AT(dy, inputs.index[e], j);
        }
    }
    return KITH_RUN(t->device, adamw_sparse, job, &inputs, dy.m);
}

static kith_status try_optimiser(kith_trial *t, bool fused)
{
    kith_sample w, rounded, mean, square, gradient;
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, KITH_F32, &w));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, KITH_F32, &gradient));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, KITH_BF16, &rounded));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &mean));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &square));
    KITH_TRY(kith_matrix_zero(square.m));
    const kith_adamw_step step = {
        0.9F, 0.75F, 0.01F, 0.1F, 0.99F, 0.05F, 0x4000 + (t->key & 0x7fff)};
    const kith_adamw job = {w.m, rounded.m, mean.m, square.m, step};
    /* The second of two updates starts from a second moment that is not zero. */
    KITH_TRY(KITH_RUN(t->device, adamw,
                      &(kith_adamw){w.m, {0}, mean.m, square.m, {1, 0, 0, 1, 1, 0, 0}}, w.m));
    KITH_TRY(fused ? run_fused(t, &job, gradient) : KITH_RUN(t->device, adamw, &job, gradient.m));

    for (int64_t i = 0; i < t->rows; i++) {
        for (int64_t j = 0; j < t->cols; j++) {
            const double g = AT(gradient, i, j) + step.l2 * AT(w, i, j),
                         exact = AT(w, i, j) * AT(w, i, j);
            const double before = t->dtype == KITH_F32
                                      ? exact
                                      : kith_from_bf16(kith_to_bf16_dithered((float)exact, 0));
            AT(mean, i, j) = step.beta1 * AT(mean, i, j) + (1 - step.beta1) * g;
            AT(square, i, j) = step.beta2 * before + (1 - step.beta2) * g * g;
            AT(w, i, j) = step.shrink * AT(w, i, j) -
                          step.rate * AT(mean, i, j) / (sqrt(AT(square, i, j)) + step.epsilon);
            AT(rounded, i, j) = AT(w, i, j);
        }
    }
    KITH_TRY(kith_trial_expect(t, w, 1));
    KITH_TRY(kith_trial_expect(t, rounded, 1));
    KITH_TRY(kith_trial_expect(t, mean, 1));
    return kith_trial_expect(t, square, 1);
}

static kith_status try_adamw(kith_trial *t)
{
    return try_optimiser(t, false);
}

static kith_status try_adamw_sparse(kith_trial *t)
{
    return try_optimiser(t, true);
}

static kith_status try_mismatch(kith_trial *t)
{
    kith_sample dx, x, goal, distances;
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, KITH_F32, &dx));
    KITH_TRY(kith_trial_range(t, t->rows, t->cols, KITH_F32, 0.2, 1, &x));
    KITH_TRY(kith_trial_range(t, t->rows, t->cols, KITH_F32, -1.2, 1, &goal));
    KITH_TRY(kith_trial_vector(t, t->rows, &distances));
    const kith_mismatch job = {dx.m, x.m, goal.m, kith_trial_pick(t, 2), 0.5F, distances.m.data};
    KITH_TRY(KITH_RUN(t->device, mismatch, &job));
    for (int64_t i = 0; i < t->rows; i++) {
        double own = 0, other = 0, both = 0, apart = 0;
        for (int64_t j = 0; j < t->cols; j++) {
            own += AT(x, i, j) * AT(x, i, j);
            other += AT(goal, i, j) * AT(goal, i, j);
            both += AT(x, i, j) * AT(goal, i, j);
            apart += pow(AT(x, i, j) - AT(goal, i, j), 2);
        }
        const double q = sqrt(own * other) + KITH_COSINE_EPSILON;
        AT(distances, 0, i) = job.squared ? apart : 1 - both / q;
        for (int64_t j = 0; j < t->cols; j++)
            AT(dx, i, j) =
                job.squared ? AT(x, i, j) - AT(goal, i, j)
                            : (both * sqrt(other / own) * AT(x, i, j) / q - AT(goal, i, j)) / q / 2;
    }
    KITH_TRY(kith_trial_expect(t, dx, 5));
    return kith_trial_expect(t, distances, job.squared ? 4 * (double)t->cols : 2);
}

const kith_trial_kind kith_training_trials[] = {
    {"mismatch", try_mismatch},
    {"pass, pass_backward", try_pass},
    {"loss", try_loss},
    {"add_probabilities", try_probabilities},
    {"adamw", try_adamw},
    {"adamw_sparse", try_adamw_sparse},
    {0},
};
