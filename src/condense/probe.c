#include "condense/probe.h"

#include "base/random.h"

kith_status kith_probe_new(kith_arena *arena, kith_device *device, kith_probe_shape shape,
                           kith_probe *out)
{
    *out = (kith_probe){0};
    if (shape.hidden)
        KITH_TRY(
            kith_matrix_new(arena, device, shape.hidden, shape.width + 1, KITH_F32, &out->first));
    return kith_matrix_new(arena, device, shape.classes,
                           (shape.hidden ? shape.hidden : shape.width) + 1, KITH_F32, &out->last);
}

kith_status kith_probe_draw(const kith_probe *weights, uint64_t key)
{
    const kith_matrix layers[] = {weights->last, weights->first};
    for (int i = 0; i < KITH_COUNT(layers) && layers[i].data; i++)
        KITH_TRY(KITH_RUN(layers[i].device, randomise, layers[i], kith_random(key, (uint64_t)i),
                          NULL, 1 / sqrtf((float)layers[i].cols - 1)));
    return KITH_OK;
}

static kith_status regrow(const kith_sweep *sweep, int64_t rows, int64_t cols, bool with_ones,
                          kith_matrix *m)
{
    kith_release(sweep->arena, m->data);
    KITH_TRY(kith_matrix_new(sweep->arena, sweep->device, rows, cols + with_ones, KITH_F32, m));
    for (int64_t r = 0; with_ones && r < rows; r++) *(float *)kith_matrix_at(*m, r, cols) = 1;
    return KITH_OK;
}

kith_status kith_sweep_resize(kith_sweep *s, int64_t senders, int64_t count)
{
    const kith_probe_shape shape = s->shape;
    s->senders = senders;
    s->count = count;
    if (senders <= s->z.rows) return KITH_OK;
    const int64_t rows = s->varies ? 2 * senders : senders;
    KITH_TRY(KITH_ALLOC(s->arena, &s->row_losses, rows));
    KITH_TRY(regrow(s, rows, shape.width, true, &s->z));
    kith_matrix *by_class[] = {&s->targets, &s->logits, &s->residuals, &s->spread};
    for (int i = 0; i < KITH_COUNT(by_class); i++)
        KITH_TRY(regrow(s, rows, shape.classes, false, by_class[i]));
    if (!shape.hidden) s->mixed = s->z;
    kith_matrix *by_unit[] = {&s->mixed, &s->inputs, &s->hidden, &s->errors};
    for (int i = 0; shape.hidden && i < KITH_COUNT(by_unit); i++)
        KITH_TRY(regrow(s, rows, shape.hidden, i == 0, by_unit[i]));
    return KITH_OK;
}

static int manner(const kith_sweep *sweep)
{
    return sweep->varies ? KITH_ROWS_VARY : 0;
}

kith_status kith_sweep_forward(kith_sweep *s, const kith_probe *weights)
{
    const kith_matrix mixed = kith_rows(s->mixed, 0, s->count),
                      logits = kith_rows(s->logits, 0, s->count);
    if (s->shape.hidden) {
        const kith_matrix inputs = kith_rows(s->inputs, 0, s->senders);
        const kith_matrix hidden =
            s->q.rows ? kith_rows(s->hidden, 0, s->senders) : kith_without_bias(mixed);
        KITH_TRY(kith_multiply(inputs, kith_rows(s->z, 0, s->senders), weights->first,
                               KITH_TURN_B | manner(s)));
        KITH_TRY(KITH_RUN(s->device, pass, &(kith_pass){hidden, inputs, .activation = KITH_RELU}));
        if (s->q.rows)
            KITH_TRY(KITH_RUN(s->device, spmm,
                              &(kith_spmm){kith_without_bias(mixed), hidden, s->q, .scale = 1}));
    }
    KITH_TRY(kith_multiply(logits, mixed, weights->last, KITH_TURN_B | manner(s)));
    return KITH_RUN(s->device, loss,
                    &(kith_loss){s->residuals, logits, s->targets, false, 1, NULL, s->row_losses});
}

kith_status kith_sweep_mask(const kith_sweep *sweep, int64_t first, kith_matrix m)
{
    return KITH_RUN(
        sweep->device, pass_backward,
        &(kith_pass){.x = kith_rows(sweep->inputs, first, m.rows), .activation = KITH_RELU},
        &(kith_pass_gradients){m, .dy = m});
}

kith_status kith_sweep_gradient(kith_sweep *s, const kith_probe *weights, int64_t first,
                                int64_t count, const kith_probe *out)
{
    const kith_matrix residuals = kith_rows(s->residuals, first, count);
    KITH_TRY(kith_multiply(out->last, residuals, kith_rows(s->mixed, first, count),
                           KITH_TURN_A | manner(s)));
    if (!s->shape.hidden) return KITH_OK;

    s->reach = s->q.rows ? 0 : first;
    s->spread.rows = s->errors.rows = s->q.rows ? s->senders : count;
    if (s->q.rows) {
        const kith_sparse rows = {count,      s->senders, s->q.begin + first, s->q.end + first,
                                  s->q.index, s->q.value};
        KITH_TRY(kith_sparse_reserve(s->arena, &s->turned, s->senders,
                                     (int64_t)(rows.end[count - 1] - rows.begin[0])));
        KITH_TRY(KITH_RUN(s->device, transpose, &s->turned.a, &rows, NULL));
        KITH_TRY(
            KITH_RUN(s->device, spmm, &(kith_spmm){s->spread, residuals, s->turned.a, .scale = 1}));
    } else {
        KITH_TRY(kith_matrix_assign(s->spread, residuals));
    }
    KITH_TRY(kith_multiply(s->errors, s->spread, kith_without_bias(weights->last), manner(s)));
    KITH_TRY(kith_sweep_mask(s, s->reach, s->errors));
    return kith_multiply(out->first, s->errors, kith_rows(s->z, s->reach, s->errors.rows),
                         KITH_TURN_A | manner(s));
}
