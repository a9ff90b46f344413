/* The reference for graph attention and its gradients, one edge at a time. */
#include "kernels/selftest/trial.h"

typedef struct {
    kith_attention job;
    kith_sample x, y, source, target, dy, dx, dsource, dtarget;
    int64_t first, end; /* the columns of the current head */
    int64_t shift;      /* from those to its columns of x */
} attention_trial;

static double product(const attention_trial *p, const double *a, const double *x)
{
    double sum = 0;
    for (int64_t c = p->first; c < p->end; c++) sum += a[c] * x[c + p->shift];
    return sum;
}

static double score_of(const attention_trial *p, int64_t i, int64_t j)
{
    return product(p, p->source.values, &AT(p->x, j, 0)) +
           product(p, p->target.values, &AT(p->x, i, 0));
}

static double odds_of(const attention_trial *p, int64_t i, uint64_t e)
{
    const double score = score_of(p, i, p->job.a.index[e]);
    return p->job.a.value[e] * exp(score > 0 ? score : 0.2 * score);
}

static double kept_of(const attention_trial *p, uint64_t e, int head)
{
    return kith_dropout_factor(p->job.dropout.rate, p->job.dropout.key,
                               (uint32_t)(e * (uint64_t)p->job.heads) + (uint32_t)head);
}

static void expect_head(attention_trial *p, int64_t i, int head)
{
    const kith_sparse *a = &p->job.a;
    double total = 0, pull = 0;
    for (uint64_t e = a->begin[i]; e < a->end[i]; e++) {
        total += odds_of(p, i, e);
        pull += odds_of(p, i, e) * kept_of(p, e, head) *
                product(p, &AT(p->dy, i, 0), &AT(p->x, a->index[e], 0));
    }
    for (uint64_t e = a->begin[i]; total > 0 && e < a->end[i]; e++) {
        const int64_t j = a->index[e];
        const double share = odds_of(p, i, e) / total, kept = kept_of(p, e, head);
        const double dshare = kept * product(p, &AT(p->dy, i, 0), &AT(p->x, j, 0));
        const double dscore = share * (dshare - pull / total) * (score_of(p, i, j) > 0 ? 1 : 0.2);
        for (int64_t c = p->first; c < p->end; c++) {
            const int64_t own = c + p->shift;
            AT(p->y, i, c) += share * kept * AT(p->x, j, own);
            AT(p->dx, j, own) += share * kept * AT(p->dy, i, c) + dscore * AT(p->source, 0, c);
            AT(p->dx, i, own) += dscore * AT(p->target, 0, c);
            AT(p->dsource, 0, c) += dscore * AT(p->x, j, own);
            AT(p->dtarget, 0, c) += dscore * AT(p->x, i, own);
        }
    }
}

/* Transposing twice makes the rows adjacent, and gives them values. Every seventh weighs nothing.
 */
static kith_status make_edges(kith_trial *t, int64_t nodes, kith_sparse *a,
                              kith_attention_gradients *out)
{
    kith_sparse loose;
    uint32_t *places;
    const int64_t room = 400 * t->rows;
    KITH_TRY(kith_trial_sparse(t, t->rows, nodes, &loose));
    KITH_TRY(kith_sparse_new(t->arena, nodes, t->rows, room / nodes + 1, &out->transposed));
    KITH_TRY(kith_sparse_new(t->arena, t->rows, nodes, room / t->rows, a));
    KITH_TRY(KITH_ALLOC(t->arena, &places, room));
    KITH_TRY(KITH_RUN(t->device, transpose, &out->transposed, &loose, NULL));
    KITH_TRY(KITH_RUN(t->device, transpose, a, &out->transposed, NULL));
    for (uint64_t e = 0; e < a->end[a->rows - 1]; e++) a->value[e] = e % 7 ? fabsf(a->value[e]) : 0;
    out->places = places;
    return KITH_RUN(t->device, transpose, &out->transposed, a, places);
}

static kith_status run_attention(kith_trial *t, attention_trial *p, int64_t nodes)
{
    int heads = 1 + (int)kith_trial_pick(t, 10);
    while (t->cols % heads) heads--;
    const double bound = 1 / sqrt((double)t->cols / heads);
    const int64_t x_cols = kith_trial_pick(t, 2) ? t->cols : t->cols / heads;
    KITH_TRY(kith_trial_matrix(t, nodes, x_cols, t->dtype, &p->x));
    KITH_TRY(kith_trial_matrix(t, nodes, x_cols, t->dtype, &p->dx));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &p->y));
    KITH_TRY(kith_trial_matrix(t, t->rows, t->cols, t->dtype, &p->dy));
    kith_sample *vectors[] = {&p->source, &p->target, &p->dsource, &p->dtarget};
    for (int i = 0; i < KITH_COUNT(vectors); i++)
        KITH_TRY(kith_trial_range(t, 1, t->cols, KITH_F32, -bound, 2 * bound, vectors[i]));

    p->job = (kith_attention){p->y.m, p->x.m, .heads = heads, .source = p->source.m.data,
                              .target = p->target.m.data};
    p->job.dropout = (kith_dropout){0.4F * (float)kith_trial_pick(t, 2), t->key};
    if (kith_trial_pick(t, 2)) p->job.addend = p->y.m;
    kith_attention_gradients out = {p->dx.m, p->dy.m, .dsource = p->dsource.m.data,
                                    .dtarget = p->dtarget.m.data};
    KITH_TRY(make_edges(t, nodes, &p->job.a, &out));
    KITH_TRY(kith_matrix_new(t->arena, t->device, nodes, (int64_t)KITH_NOTES_PER_HEAD * heads,
                             KITH_F32, &p->job.notes));
    KITH_TRY(KITH_RUN(t->device, attend, &p->job));
    return KITH_RUN(t->device, attend_backward, &p->job, &out);
}

static void zero(kith_sample sample)
{
    for (int64_t i = 0; i < sample.m.rows; i++)
        for (int64_t c = 0; c < sample.m.cols; c++) AT(sample, i, c) = 0;
}

kith_status kith_try_attention(kith_trial *t)
{
    attention_trial p;
    KITH_TRY(run_attention(t, &p, t->rows + kith_trial_pick(t, 50)));
    if (!p.job.addend.data) zero(p.y);
    zero(p.dx);
    zero(p.dsource);
    zero(p.dtarget);
    for (int head = 0; head < p.job.heads; head++) {
        p.first = head * t->cols / p.job.heads;
        p.end = p.first + t->cols / p.job.heads;
        p.shift = p.x.m.cols == t->cols ? 0 : -p.first;
        for (int64_t i = 0; i < t->rows; i++) expect_head(&p, i, head);
    }
    KITH_TRY(kith_trial_expect(t, p.y, 10));
    /* dx is rounded twice, the first time at the size of its largest term. */
    KITH_TRY(kith_trial_expect(t, p.dx, t->dtype == KITH_BF16 ? 8000 : 50));
    KITH_TRY(kith_trial_expect(t, p.dsource, 200));
    return kith_trial_expect(t, p.dtarget, 200);
}
