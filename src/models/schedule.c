/* The schedule that the default recipes share. */
#include "models/family.h"

enum { MOST_HALVINGS = 30 };

/* The weight of the oldest examples, which then still come up about once. */
#define LEAST_WEIGHT (1 / 16.F)

int64_t kith_newest_period(kith_training_nodes training)
{
    int64_t last = training.count - 1;
    while (last > 0 && training.periods[last] == KITH_UNDATED) last--;
    return training.periods[last];
}

double kith_default_half_life(kith_training_nodes training)
{
    if (!training.periods) return 0;
    const int64_t newest = kith_newest_period(training);
    const int64_t third = kith_min(training.periods[training.count * 2 / 3], newest);
    return fmin((double)newest - (double)third + 1, 1e18);
}

float kith_recency(double half_life, int64_t period, int64_t newest)
{
    if (half_life == 0 || period >= newest) return 1;
    return exp2f((float)-fmin(((double)newest - (double)period) / half_life, MOST_HALVINGS));
}

int64_t kith_asked_steps(const kith_options *recipe, int64_t epoch_steps)
{
    const int64_t steps = kith_option_integer(recipe, "steps");
    return steps ? steps : kith_option_integer(recipe, "epochs") * epoch_steps;
}

kith_status kith_usual_schedule(kith_arena *arena, const kith_options *recipe,
                                kith_training_nodes training, int64_t epoch_steps, int64_t steps,
                                int checks, kith_schedule *out)
{
    const int64_t asked = kith_asked_steps(recipe, epoch_steps);
    const bool drops = kith_option_is(recipe, "schedule", "drop");
    const bool constant = drops || kith_option_is(recipe, "schedule", "constant");
    if (kith_option_given(recipe, "checks")) checks = (int)kith_option_integer(recipe, "checks");
    *out = (kith_schedule){
        .cycles = {{
            .steps = asked ? asked : steps,
            .planned = 1,
            .peak = (float)kith_option_number(recipe, "learning-rate"),
            .first = constant ? 1 : 0.04F,
            .last = constant ? 1 : 0,
            .rise = 0.1F,
            .weight_decay = (float)kith_option_number(recipe, "weight-decay"),
            .l2 = (float)kith_option_number(recipe, "l2"),
        }},
        .checks = checks,
        .patience = asked ? 0 : checks / 2,
    };
    if (drops) {
        out->cycles[1] = out->cycles[0];
        out->cycles[1].peak /= 10;
        out->cycles[0].steps -= out->cycles[1].steps /= 2;
    }
    const double life = kith_option_number(recipe, "half-life");
    if (!training.periods || life == 0) return KITH_OK;

    float *weights;
    const int64_t newest = kith_newest_period(training);
    KITH_TRY(KITH_ALLOC(arena, &weights, training.count));
    for (int64_t i = 0; i < training.count; i++)
        weights[i] = fmaxf(kith_recency(life, training.periods[i], newest), LEAST_WEIGHT);
    out->weights = weights;
    return KITH_OK;
}
