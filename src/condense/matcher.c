/* Each step here is one of probe.c's, in reverse. */
#include "condense/matcher.h"

kith_status kith_square_new(kith_arena *arena, kith_device *device, int64_t size, kith_matrix *out)
{
    KITH_TRY(kith_matrix_new(arena, device, 1, size * size, KITH_F32, out));
    out->rows = out->cols = out->stride = size;
    return KITH_OK;
}

static kith_status open_powers(kith_arena *arena, kith_matcher *m)
{
    const int64_t n = m->x.rows;
    KITH_TRY(kith_square_new(arena, m->x.device, n, &m->ds));
    m->powers[1] = m->s;
    m->dpowers[1] = m->ds;
    if (m->kind.before == 2 || m->kind.after == 2) {
        KITH_TRY(kith_square_new(arena, m->x.device, n, &m->powers[2]));
        KITH_TRY(kith_square_new(arena, m->x.device, n, &m->dpowers[2]));
    }
    if (m->kind.after == 0) return KITH_OK;
    kith_sparse *q = &m->sweep.q;
    *q = (kith_sparse){n, n, .value = m->powers[m->kind.after].data};
    KITH_TRY(KITH_ALLOC(arena, &q->begin, n + 1));
    KITH_TRY(KITH_ALLOC(arena, &q->index, n * n));
    q->end = q->begin + 1;
    for (int64_t i = 0; i < n; i++) q->end[i] = (uint64_t)((i + 1) * n);
    for (int64_t e = 0; e < n * n; e++) q->index[e] = (uint32_t)(e % n);
    return KITH_OK;
}

kith_status kith_matcher_open(kith_arena *arena, kith_matcher *m, const uint32_t *classes)
{
    kith_device *device = m->x.device;
    const kith_probe_shape shape = m->kind.shape;
    const int64_t n = m->x.rows;
    m->sweep = (kith_sweep){arena, device, .shape = shape};
    KITH_TRY(kith_sweep_resize(&m->sweep, n, n));
    for (int64_t i = 0; i < n; i++) *(float *)kith_matrix_at(m->sweep.targets, i, classes[i]) = 1;
    KITH_TRY(kith_probe_new(arena, device, shape, &m->own));
    KITH_TRY(kith_probe_new(arena, device, shape, &m->pull));
    KITH_TRY(KITH_ALLOC(arena, &m->distances, shape.hidden + shape.classes));
    KITH_TRY(kith_matrix_new(arena, device, n, shape.width, KITH_F32, &m->dz));
    KITH_TRY(kith_matrix_new(arena, device, n, shape.classes, KITH_F32, &m->dresiduals));
    m->dx = m->dmixed = m->dz;
    if (shape.hidden) {
        KITH_TRY(kith_matrix_new(arena, device, n, shape.hidden, KITH_F32, &m->dmixed));
        KITH_TRY(kith_matrix_new(arena, device, n, shape.hidden, KITH_F32, &m->dhidden));
        KITH_TRY(kith_matrix_new(arena, device, n, shape.classes, KITH_F32, &m->dspread));
    }
    if (!m->s.data) m->kind.before = m->kind.after = 0;
    if (m->kind.before) KITH_TRY(kith_matrix_new(arena, device, n, shape.width, KITH_F32, &m->dx));
    return m->s.data ? open_powers(arena, m) : KITH_OK;
}

kith_status kith_matcher_refresh(kith_matcher *m)
{
    const kith_matrix z = kith_without_bias(m->sweep.z);
    if (m->powers[2].data) KITH_TRY(kith_multiply(m->powers[2], m->s, m->s, 0));
    return m->kind.before ? kith_multiply(z, m->powers[m->kind.before], m->x, 0)
                          : kith_matrix_assign(z, m->x);
}

kith_status kith_matcher_begin(kith_matcher *m, const kith_probe *weights)
{
    m->distance = 0;
    KITH_TRY(kith_matrix_zero(m->dz));
    if (m->kind.shape.hidden) KITH_TRY(kith_matrix_zero(m->dmixed));
    for (int k = 1; k <= 2 && m->dpowers[k].data; k++) KITH_TRY(kith_matrix_zero(m->dpowers[k]));
    return kith_sweep_forward(&m->sweep, weights);
}

/* The sweep's residuals are those of the mean over all n nodes, and a class's own mean has `scale`
 * times their gradient. */
static kith_status compare(kith_matcher *m, kith_matrix pull, kith_matrix own, kith_matrix real,
                           float scale, float share)
{
    const int64_t cols = own.cols - !m->kind.squared;
    KITH_TRY(kith_matrix_scale(own, own, scale));
    KITH_TRY(KITH_RUN(own.device, mismatch,
                      &(kith_mismatch){pull, kith_columns(own, 0, cols), real, m->kind.squared,
                                       share * scale, m->distances}));
    for (int64_t r = 0; r < own.rows; r++) m->distance += share * m->distances[r];
    return KITH_OK;
}

static kith_status undo_hidden(kith_matcher *m, const kith_probe *weights, int64_t first,
                               int64_t count)
{
    const kith_sweep *s = &m->sweep;
    const int64_t rows = s->errors.rows;
    const kith_matrix derrors = kith_rows(m->dhidden, 0, rows),
                      dspread = kith_rows(m->dspread, 0, rows);
    const kith_matrix dresiduals = kith_rows(m->dresiduals, first, count),
                      last = kith_without_bias(weights->last);
    KITH_TRY(kith_multiply(kith_rows(m->dz, s->reach, rows), s->errors,
                           kith_without_bias(m->pull.first), KITH_ADD));
    KITH_TRY(kith_multiply(derrors, kith_rows(s->z, s->reach, rows), m->pull.first, KITH_TURN_B));
    KITH_TRY(kith_sweep_mask(s, s->reach, derrors));
    if (!m->kind.after) return kith_multiply(dresiduals, derrors, last, KITH_TURN_B | KITH_ADD);
    KITH_TRY(kith_multiply(dspread, derrors, last, KITH_TURN_B));
    KITH_TRY(kith_multiply(dresiduals, kith_rows(m->powers[m->kind.after], first, count), dspread,
                           KITH_ADD));
    return kith_multiply(kith_rows(m->dpowers[m->kind.after], first, count),
                         kith_rows(s->residuals, first, count), dspread, KITH_TURN_B | KITH_ADD);
}

kith_status kith_matcher_add(kith_matcher *m, const kith_probe *weights, int64_t first,
                             int64_t count, float share, const kith_probe *real)
{
    kith_sweep *s = &m->sweep;
    const float scale = (float)s->count / (float)count;
    KITH_TRY(kith_sweep_gradient(s, weights, first, count, &m->own));
    KITH_TRY(compare(m, m->pull.last, m->own.last, real->last, scale, share));
    KITH_TRY(kith_multiply(kith_rows(m->dmixed, first, count),
                           kith_rows(s->residuals, first, count), kith_without_bias(m->pull.last),
                           KITH_ADD));
    KITH_TRY(kith_multiply(kith_rows(m->dresiduals, first, count),
                           kith_rows(s->mixed, first, count), m->pull.last, KITH_TURN_B));
    if (!m->kind.shape.hidden) return KITH_OK;
    KITH_TRY(compare(m, m->pull.first, m->own.first, real->first, scale, share));
    return undo_hidden(m, weights, first, count);
}

/* Turns dresiduals into the gradient at the logits. A residual is (probability - target) / n. */
static void undo_softmax(const kith_matcher *m)
{
    const float n = (float)m->x.rows;
    for (int64_t i = 0; i < m->x.rows; i++) {
        const float *residual = kith_matrix_at(m->sweep.residuals, i, 0),
                    *target = kith_matrix_at(m->sweep.targets, i, 0);
        float *d = kith_matrix_at(m->dresiduals, i, 0), along = 0;
        for (int64_t c = 0; c < m->dresiduals.cols; c++)
            along += (n * residual[c] + target[c]) * d[c];
        for (int64_t c = 0; c < m->dresiduals.cols; c++)
            d[c] = (residual[c] + target[c] / n) * (d[c] - along);
    }
}

kith_status kith_matcher_finish(kith_matcher *m, const kith_probe *weights)
{
    const int before = m->kind.before, after = m->kind.after;
    undo_softmax(m);
    KITH_TRY(kith_multiply(m->dmixed, m->dresiduals, kith_without_bias(weights->last), KITH_ADD));
    if (after) {
        KITH_TRY(
            kith_multiply(m->dpowers[after], m->dmixed, m->sweep.hidden, KITH_TURN_B | KITH_ADD));
        KITH_TRY(kith_multiply(m->dhidden, m->powers[after], m->dmixed, KITH_TURN_A));
    }
    if (m->kind.shape.hidden) {
        const kith_matrix dinputs = after ? m->dhidden : m->dmixed;
        KITH_TRY(kith_sweep_mask(&m->sweep, 0, dinputs));
        KITH_TRY(kith_multiply(m->dz, dinputs, kith_without_bias(weights->first), KITH_ADD));
    }
    if (before) {
        KITH_TRY(kith_multiply(m->dpowers[before], m->dz, m->x, KITH_TURN_B | KITH_ADD));
        KITH_TRY(kith_multiply(m->dx, m->powers[before], m->dz, KITH_TURN_A));
    }
    if (!m->powers[2].data) return KITH_OK;
    KITH_TRY(kith_multiply(m->ds, m->dpowers[2], m->s, KITH_TURN_B | KITH_ADD));
    return kith_multiply(m->ds, m->s, m->dpowers[2], KITH_TURN_A | KITH_ADD);
}
