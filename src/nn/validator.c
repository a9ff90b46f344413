#include "nn/validator.h"

enum { MOST_CELLS = 1 << 24, FEWEST_EXAMPLES = 4096, SEARCH_STEPS = 10 };

/* The logarithm of the sharpness stays within this, either way. */
#define SEARCH_RANGE 1.5

kith_status kith_validator_new(kith_arena *arena, const kith_lesson *lesson, kith_validator *out)
{
    kith_device *device = lesson->net->device;
    const int64_t classes = lesson->targets.cols, all = lesson->valid.count;
    const int64_t count = kith_min(all, kith_max(MOST_CELLS / classes, FEWEST_EXAMPLES));
    uint32_t *ids;
    KITH_TRY(KITH_ALLOC(arena, &ids, count));
    for (int64_t i = 0; i < count; i++)
        ids[i] = (uint32_t)kith_row_at(lesson->valid.ids, i * all / count);

    *out = (kith_validator){.lesson = lesson, .examples = {ids, count}};
    KITH_TRY(kith_matrix_new(arena, device, count, classes, KITH_F32, &out->logits));
    KITH_TRY(kith_matrix_new(arena, device, count, classes, KITH_F32, &out->targets));
    KITH_TRY(KITH_ALLOC(arena, &out->batch, lesson->net->output->capacity));
    KITH_TRY(KITH_ALLOC(arena, &out->row_losses, count));
    const kith_sparse targets = kith_sparse_of(&lesson->targets);
    return KITH_RUN(device, densify, out->targets, &targets, ids);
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
                                       .multi = validator->lesson->multi,
                                       .sharpness = (float)exp(log_sharpness),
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

kith_status kith_validate(const kith_validator *validator, double *loss, float *sharpness)
{
    const kith_lesson *lesson = validator->lesson;
    kith_matrix logits;
    for (int64_t first = 0; first < validator->examples.count; first += logits.rows) {
        KITH_TRY(kith_infer_batch(lesson->net, lesson->feeder, validator->examples, first,
                                  validator->batch, &logits));
        KITH_TRY(kith_matrix_assign(kith_rows(validator->logits, first, logits.rows), logits));
    }
    *sharpness = 1;
    KITH_TRY(loss_at(validator, 0, loss));
    return lesson->schedule.calibrate ? calibrate(validator, loss, sharpness) : KITH_OK;
}
