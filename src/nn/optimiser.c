#include "nn/optimiser.h"

#include "base/ranks.h"
#define BETA1 0.9
#define BETA2 0.999
#define EPSILON 1e-8

kith_status kith_optimiser_for(kith_arena *arena, kith_matrix values, kith_optimiser *out)
{
    out->steps = 0;
    KITH_TRY(
        kith_matrix_new(arena, values.device, values.rows, values.cols, values.dtype, &out->mean));
    return kith_matrix_new(arena, values.device, values.rows, values.cols, values.dtype,
                           &out->square);
}

kith_status kith_optimiser_new(kith_arena *arena, const kith_net *net, kith_optimiser *out)
{
    enum { BLOCK_CELLS = 1 << 20 };
    if (kith_rank_count() > 1)
        KITH_TRY(kith_matrix_new(arena, net->device, 1, BLOCK_CELLS, KITH_F32, &out->block));
    return kith_optimiser_for(arena, net->rounded.data ? net->rounded : net->values, out);
}

kith_status kith_optimiser_reset(kith_optimiser *optimiser)
{
    if (optimiser->steps == 0) return KITH_OK;
    optimiser->steps = 0;
    KITH_TRY(kith_matrix_zero(optimiser->mean));
    return kith_matrix_zero(optimiser->square);
}

static kith_adamw_step coefficients(kith_step_settings settings, int64_t steps)
{
    const double settled = sqrt(1 - pow(BETA2, (double)steps));
    return (kith_adamw_step){
        .beta1 = settings.beta1,
        .beta2 = (float)BETA2,
        .rate = (float)(settings.rate * settled / (1 - pow(settings.beta1, (double)steps))),
        .epsilon = (float)(EPSILON * settled),
        .shrink = 1 - settings.rate * settings.weight_decay,
        .l2 = settings.l2,
        /* Golden-ratio steps cover the range evenly. */
        .dither = (uint32_t)(steps * 40503) & 0xffff,
    };
}

static kith_status sum_over_ranks(kith_matrix m)
{
    return kith_ranks_sum(m.data, m.rows * m.stride);
}

static kith_status step_sparse(const kith_optimiser *optimiser, const kith_parameter *p,
                               const kith_adamw *job)
{
    kith_device *device = p->value.device;
    if (kith_rank_count() == 1)
        return KITH_RUN(device, adamw_sparse, job, p->sparse_input, p->output->gradient);
    const int64_t step = optimiser->block.cols / p->value.stride;
    for (int64_t first = 0; first < p->value.rows; first += step) {
        kith_matrix gradient = kith_rows(p->value, 0, kith_min(step, p->value.rows - first));
        kith_sparse inputs = *p->sparse_input;
        gradient.data = optimiser->block.data;
        inputs.begin += first;
        inputs.end += first;
        const int64_t rows = inputs.rows = gradient.rows;
        KITH_TRY(KITH_RUN(device, spmm,
                          &(kith_spmm){gradient, p->output->gradient, inputs, .scale = 1}));
        KITH_TRY(sum_over_ranks(gradient));
        KITH_TRY(KITH_RUN(device, adamw,
                          &(kith_adamw){kith_rows(job->weights, first, rows),
                                        kith_rows(job->rounded, first, rows),
                                        kith_rows(job->mean, first, rows),
                                        kith_rows(job->square, first, rows), job->step},
                          gradient));
    }
    return KITH_OK;
}

kith_status kith_optimiser_step(kith_optimiser *optimiser, kith_net *net,
                                kith_step_settings settings)
{
    const kith_adamw_step step = coefficients(settings, ++optimiser->steps);
    for (const kith_parameter *p = net->parameters; p; p = p->next) {
        if (p->role == KITH_STATISTIC) {
            KITH_TRY(kith_matrix_scale(p->value, p->value, 1 / (float)kith_rank_count()));
            KITH_TRY(sum_over_ranks(p->value));
            continue;
        }
        const kith_adamw job = {
            .weights = p->value,
            .rounded = p->operand.data == p->value.data ? (kith_matrix){0} : p->operand,
            .mean = kith_parameter_in(p, optimiser->mean),
            .square = kith_parameter_in(p, optimiser->square),
            .step = step,
        };
        if (!p->sparse_input) KITH_TRY(sum_over_ranks(p->gradient));
        KITH_TRY(p->sparse_input ? step_sparse(optimiser, p, &job)
                                 : KITH_RUN(net->device, adamw, &job, p->gradient));
    }
    return KITH_OK;
}

kith_status kith_optimiser_move(kith_optimiser *optimiser, kith_matrix values, kith_matrix gradient,
                                float rate)
{
    const kith_step_settings settings = {rate, .beta1 = (float)BETA1};
    const kith_adamw job = {values,
                            {0},
                            optimiser->mean,
                            optimiser->square,
                            coefficients(settings, ++optimiser->steps)};
    return KITH_RUN(values.device, adamw, &job, gradient);
}

kith_step_settings kith_cycle_at(const kith_cycle *cycle, int64_t step)
{
    const double length = cycle->planned * (double)cycle->steps, top = cycle->rise * length - 1;
    const bool rising = (double)step < top;
    const double from_peak =
        rising ? 1 - (double)step / top
               : fmin(((double)step - fmax(top, 0)) / fmax(length - 1 - top, 1), 1);
    const double height = (1 + cos(M_PI * from_peak)) / 2;
    const double low = rising ? cycle->first : cycle->last;
    return (kith_step_settings){
        .rate = (float)(cycle->peak * (low + (1 - low) * height)),
        .beta1 = (float)(BETA1 + cycle->beta1_swing * (1 - 2 * height)),
        .weight_decay = cycle->weight_decay,
        .l2 = cycle->l2,
    };
}
