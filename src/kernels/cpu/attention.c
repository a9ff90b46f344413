/* Graph attention, both ways. The forward pass stores nothing per edge: a few numbers per node and
 * head are enough to find each edge's share again. */
#include "kernels/cpu/columns.h"

/* A node's notes, each with a value per head. NORMALISER is the log of its softmax's denominator.
 */
enum { SOURCE, TARGET, NORMALISER };

/* Edges go in chunks, so that their exponentials fill vectors. */
enum { CHUNK = 32, ROWS_AHEAD = 6, ROWS_PER_TASK = 128 };

/* Each thread's rows. The last four have a value per edge of a chunk and head. */
enum { SUMS, WIDENED, PER_HEAD, SCORES, SHARES, DRAWS, KEPT, BUFFERS };

typedef struct {
    const kith_attention *job;
    int32_t heads, run;
    float *sums, *widened, *per_head, *scores, *shares, *kept;
    uint32_t *draws;
} worker;

static int64_t buffer_cols(const kith_attention *job)
{
    return kith_max(job->x.cols, (int64_t)CHUNK * job->heads);
}

KITH_INLINE worker start_worker(const kith_attention *job, row_buffers buffers)
{
    return (worker){job,
                    job->heads,
                    (int32_t)(job->x.cols / job->heads),
                    own_row(buffers, SUMS),
                    own_row(buffers, WIDENED),
                    own_row(buffers, PER_HEAD),
                    own_row(buffers, SCORES),
                    own_row(buffers, SHARES),
                    own_row(buffers, KEPT),
                    (uint32_t *)own_row(buffers, DRAWS)};
}

KITH_INLINE float *note(const worker *w, int64_t node, int64_t which)
{
    return kith_matrix_at(w->job->notes, node, which * w->heads);
}

KITH_INLINE void score_node(const worker *w, int64_t node)
{
    const float *x = read_row(w->job->x, node, w->widened);
    const float *source = w->job->source, *target = w->job->target;
    for (int32_t h = 0; h < w->heads; h++) {
        float sending = 0, receiving = 0;
#pragma omp simd reduction(+ : sending, receiving)
        for (int32_t j = h * w->run; j < (h + 1) * w->run; j++) {
            sending += source[j] * x[j];
            receiving += target[j] * x[j];
        }
        note(w, node, SOURCE)[h] = sending;
        note(w, node, TARGET)[h] = receiving;
    }
}

/* Puts an edge into slot k of the chunk. */
KITH_INLINE void list_edge(const worker *w, int32_t k, int64_t from, int64_t to, uint64_t place)
{
    const float *source = note(w, from, SOURCE), *target = note(w, to, TARGET);
    const float *normaliser = note(w, to, NORMALISER);
#pragma GCC unroll 1
    for (int32_t h = 0, at = k * w->heads; h < w->heads; h++, at++) {
        w->scores[at] = source[h] + target[h];
        w->shares[at] = normaliser[h];
        w->draws[at] = (uint32_t)place * (uint32_t)w->heads + (uint32_t)h;
    }
}

/* Finds the listed edges' shares, before their weights, and what dropout multiplies them by. */
KITH_INLINE void weigh_chunk(const worker *shared, int32_t count)
{
    const worker w = *shared;
    const kith_dropout dropout = w.job->dropout;
    const int32_t values = (int32_t)kith_round_up((int64_t)count * w.heads, SIMD_HALVES / 2);
#pragma omp simd
    for (int32_t at = 0; at < values; at++) {
        const float excess = w.scores[at] * kith_attention_slope(w.scores[at]) - w.shares[at];
        w.shares[at] = kith_exp(excess > 80 ? 80 : excess);
        w.kept[at] = kith_dropout_factor(dropout.rate, dropout.key, w.draws[at]);
    }
}

/* sums += factor × a run of the row. Returns the run's product with `other`, if there is one. */
KITH_INLINE float add_run(const worker *w, int32_t h, const void *row, bool bf16, float factor,
                          const float *other)
{
    float *restrict sums = w->sums;
    float product = 0;
    const int32_t first = h * w->run, end = first + w->run;
#pragma omp simd reduction(+ : product)
    for (int32_t j = first; j < end; j++) {
        const float value = load(row, j, bf16);
        sums[j] += factor * value;
        if (other) product += other[j] * value;
    }
    return product;
}

KITH_INLINE void prefetch_ahead(const worker *w, const kith_sparse *a, uint64_t e, kith_matrix rows)
{
    if (e + ROWS_AHEAD < a->end[a->rows - 1]) prefetch_row(rows, a->index[e + ROWS_AHEAD]);
    if (e + CHUNK < a->end[a->rows - 1]) __builtin_prefetch(note(w, a->index[e + CHUNK], SOURCE));
}

/* Until the row is done, its normaliser is its largest score. */
KITH_INLINE void find_largest_score(const worker *w, int64_t i)
{
    const kith_sparse *a = &w->job->a;
    for (int32_t h = 0; h < w->heads; h++) {
        float largest = -1e30F;
        for (uint64_t e = a->begin[i]; e < a->end[i]; e++) {
            const float score = a->value[e] > 0 ? note(w, a->index[e], SOURCE)[h] : largest;
            largest = score > largest ? score : largest;
        }
        largest += note(w, i, TARGET)[h];
        note(w, i, NORMALISER)[h] = largest * kith_attention_slope(largest);
    }
}

KITH_INLINE void attend_row(const worker *w, int64_t i, bool bf16)
{
    const kith_attention *job = w->job;
    const kith_sparse *a = &job->a;
    float *totals = memset(w->per_head, 0, (size_t)w->heads * sizeof *totals);
    memset(w->sums, 0, (size_t)job->x.cols * sizeof *w->sums);
    find_largest_score(w, i);
    for (uint64_t first = a->begin[i]; first < a->end[i]; first += CHUNK) {
        const int32_t count = (int32_t)kith_min(CHUNK, (int64_t)(a->end[i] - first));
        for (int32_t k = 0; k < count; k++) list_edge(w, k, a->index[first + k], i, first + k);
        weigh_chunk(w, count);
        for (int32_t k = 0, at = 0; k < count; k++) {
            const void *row = kith_matrix_at(job->x, a->index[first + k], 0);
            prefetch_ahead(w, a, first + k, job->x);
            for (int32_t h = 0; h < w->heads; h++, at++) {
                const float share = a->value[first + k] * w->shares[at];
                totals[h] += share;
                add_run(w, h, row, bf16, share * w->kept[at], NULL);
            }
        }
    }
    for (int32_t h = 0; h < w->heads; h++) {
        const float inverse = inverse_or_zero(totals[h]);
        for (int32_t j = h * w->run; j < (h + 1) * w->run; j++) w->sums[j] *= inverse;
        note(w, i, NORMALISER)[h] += inverse > 0 ? logf(totals[h]) : 0;
    }
    if (job->addend.data) add_row(w->sums, job->addend, i, 1);
    write_row(job->y, i, w->sums, 1);
}

kith_status KERNEL(attend)(kith_device *device, const kith_attention *job)
{
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, BUFFERS, buffer_cols(job), 0, &buffers));
#pragma omp parallel if (worth_threads(job->x.rows * (job->x.cols + 32)))
    {
        const worker w = start_worker(job, buffers);
#pragma omp for
        for (int64_t node = 0; node < job->x.rows; node++) score_node(&w, node);
#pragma omp for schedule(dynamic, ROWS_PER_TASK)
        for (int64_t i = 0; i < job->y.rows; i++) {
            if (job->x.dtype == KITH_BF16)
                attend_row(&w, i, true);
            else
                attend_row(&w, i, false);
        }
    }
    return KITH_OK;
}

/* Writes the gradient of a node's messages. Each of its edges gets, per head, its share times the
 * gradient of that share. */
KITH_INLINE void undo_messages(const worker *w, const kith_attention_gradients *out, int64_t node,
                               float *per_edge, bool bf16)
{
    const kith_sparse *a = &out->transposed;
    const float *x = read_row(w->job->x, node, w->widened);
    memset(w->sums, 0, (size_t)w->job->x.cols * sizeof *w->sums);
    for (uint64_t first = a->begin[node]; first < a->end[node]; first += CHUNK) {
        const int32_t count = (int32_t)kith_min(CHUNK, (int64_t)(a->end[node] - first));
        for (int32_t k = 0; k < count; k++) {
            list_edge(w, k, node, a->index[first + k], out->places[first + k]);
            __builtin_prefetch(per_edge + (int64_t)out->places[first + k] * w->heads, 1);
        }
        weigh_chunk(w, count);
        for (int32_t k = 0, at = 0; k < count; k++) {
            const void *dy = kith_matrix_at(out->dy, a->index[first + k], 0);
            float *edge = per_edge + (int64_t)out->places[first + k] * w->heads;
            prefetch_ahead(w, a, first + k, out->dy);
            for (int32_t h = 0; h < w->heads; h++, at++) {
                const float factor = a->value[first + k] * w->shares[at] * w->kept[at];
                edge[h] = factor * add_run(w, h, dy, bf16, factor, x);
            }
        }
    }
    write_row(out->dx, node, w->sums, 1);
}

/* Turns a row's values into the gradients of its scores. Their sums replace its normaliser. */
KITH_INLINE void undo_softmax(const worker *w, int64_t i, float *per_edge)
{
    const kith_sparse *a = &w->job->a;
    float *totals = memset(w->per_head, 0, 2 * (size_t)w->heads * sizeof *totals);
    float *dtarget = totals + w->heads;
    for (int32_t h = 0; h < w->heads; h++)
        for (uint64_t e = a->begin[i]; e < a->end[i]; e++) totals[h] += per_edge[e * w->heads + h];
    for (uint64_t first = a->begin[i]; first < a->end[i]; first += CHUNK) {
        const int32_t count = (int32_t)kith_min(CHUNK, (int64_t)(a->end[i] - first));
        float *edges = per_edge + first * w->heads;
        for (int32_t k = 0; k < count; k++) list_edge(w, k, a->index[first + k], i, first + k);
        weigh_chunk(w, count);
        for (int32_t h = 0; h < w->heads; h++) {
            for (int32_t k = 0, at = h; k < count; k++, at += w->heads) {
                edges[at] = (edges[at] - a->value[first + k] * w->shares[at] * totals[h]) *
                            kith_attention_slope(w->scores[at]);
                dtarget[h] += edges[at];
            }
        }
    }
    memcpy(note(w, i, NORMALISER), dtarget, (size_t)w->heads * sizeof *dtarget);
}

/* Adds what a node's two scores give to its own gradient, and to those of the two vectors. */
KITH_INLINE void undo_scores(const worker *w, const kith_attention_gradients *out, int64_t node,
                             const float *per_edge, float *dsource, float *dtarget)
{
    const kith_sparse *a = &out->transposed;
    const float *x = read_row(w->job->x, node, w->widened);
    const float *source = w->job->source, *target = w->job->target;
    float *sums = w->sums;
    for (uint64_t e = a->begin[node] + CHUNK; e < a->end[node] + CHUNK && e < a->end[a->rows - 1];
         e++)
        __builtin_prefetch(per_edge + (int64_t)out->places[e] * w->heads);
    for (int32_t h = 0; h < w->heads; h++) {
        const float receiving = node < out->dy.rows ? note(w, node, NORMALISER)[h] : 0;
        float sending = 0;
        for (uint64_t e = a->begin[node]; e < a->end[node]; e++)
            sending += per_edge[(int64_t)out->places[e] * w->heads + h];
#pragma omp simd
        for (int32_t j = h * w->run; j < (h + 1) * w->run; j++) {
            sums[j] = sending * source[j] + receiving * target[j];
            dsource[j] += sending * x[j];
            dtarget[j] += receiving * x[j];
        }
    }
    add_row(sums, out->dx, node, 1);
    write_row(out->dx, node, sums, 1);
}

kith_status KERNEL(attend_backward)(kith_device *device, const kith_attention *job,
                                    const kith_attention_gradients *out)
{
    const int64_t nodes = job->x.rows,
                  entries = nodes ? (int64_t)out->transposed.end[nodes - 1] : 0;
    column_runs plan = column_runs_of(job->x);
    KITH_TRY(reserve_rows(device, BUFFERS, buffer_cols(job),
                          2 * plan.runs + kith_ceil_div(entries * job->heads, buffer_cols(job)),
                          &plan.buffers));
    plan.partial = shared_rows(plan.buffers);
    float *per_edge = plan.partial + 2 * plan.runs * plan.buffers.stride;

#pragma omp parallel if (worth_threads(nodes * (job->x.cols + 32)))
    {
        const worker w = start_worker(job, plan.buffers);
#pragma omp for schedule(dynamic, ROWS_PER_TASK)
        for (int64_t node = 0; node < nodes; node++) {
            if (out->dy.dtype == KITH_BF16)
                undo_messages(&w, out, node, per_edge, true);
            else
                undo_messages(&w, out, node, per_edge, false);
        }
#pragma omp for schedule(dynamic, ROWS_PER_TASK)
        for (int64_t i = 0; i < out->dy.rows; i++) undo_softmax(&w, i, per_edge);
#pragma omp for schedule(dynamic)
        for (int64_t run = 0; run < plan.runs; run++) {
            float *dsource = start_sums(&plan, run, 0), *dtarget = start_sums(&plan, run, 1);
            for (int64_t node = run_start(&plan, run); node < run_start(&plan, run + 1); node++)
                undo_scores(&w, out, node, per_edge, dsource, dtarget);
        }
    }
    total_sums(&plan, 0, out->dsource);
    total_sums(&plan, 1, out->dtarget);
    return KITH_OK;
}
