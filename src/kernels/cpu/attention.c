/* Graph attention, both ways. The forward pass stores nothing per edge: a few numbers per node and
 * head are enough to find each edge's share again. A row's edges go a chunk at a time, and within
 * it a head at a time, so that exponentials fill vectors and sums stay in registers. */
#include "kernels/cpu/columns.h"
#include "kernels/cpu/gather.h"

/* A head's notes on a node. NORMALISER is the log of its softmax's denominator. */
enum { SOURCE, TARGET, NORMALISER };

enum { CHUNK = 32, EDGES_AHEAD = 24, ROWS_PER_TASK = 128 };

/* Each thread's rows. */
enum { SUMS, PART, WIDENED, PER_HEAD, BUFFERS };

typedef struct {
    const kith_attention *job;
    int32_t heads, run, x_step; /* from one head's columns of x to the next's */
    float *sums, *part, *widened, *per_head;

    /* The current chunk: edges of `node`, to or from `others`. */
    int64_t node;
    int32_t count;
    const uint32_t *others;
    const float *weights;
    _Alignas(CACHE_LINE) uint32_t places[CHUNK];

    /* Of its current head. factors are the shares after dropout. */
    float scores[CHUNK], shares[CHUNK], factors[CHUNK];
} worker;

KITH_INLINE worker start_worker(const kith_attention *job, row_buffers buffers)
{
    const int32_t run = (int32_t)(job->y.cols / job->heads);
    return (worker){job,
                    job->heads,
                    run,
                    job->x.cols == job->y.cols ? run : 0,
                    own_row(buffers, SUMS),
                    own_row(buffers, PART),
                    own_row(buffers, WIDENED),
                    .per_head = own_row(buffers, PER_HEAD)};
}

KITH_INLINE float *notes_of(const worker *w, int64_t node, int64_t head)
{
    return (float *)w->job->notes.data + node * w->job->notes.stride + head * KITH_NOTES_PER_HEAD;
}

/* places is NULL where a is not transposed. With rows, it fetches those of later edges. */
KITH_INLINE void start_chunk(worker *w, const kith_sparse *a, const uint32_t *places, int64_t node,
                             uint64_t first, const kith_matrix *rows)
{
    w->node = node;
    w->count = (int32_t)kith_min(CHUNK, (int64_t)(a->end[node] - first));
    w->others = a->index + first;
    w->weights = a->value + first;
    for (int32_t k = 0; k < w->count; k++)
        w->places[k] = places ? places[first + k] : (uint32_t)first + (uint32_t)k;
    const uint64_t end =
        (uint64_t)kith_min((int64_t)first + w->count + EDGES_AHEAD, (int64_t)a->end[a->rows - 1]);
    for (uint64_t e = first + EDGES_AHEAD; e < end; e++) {
        __builtin_prefetch(notes_of(w, a->index[e], 0));
        if (rows) prefetch_row(*rows, a->index[e]);
    }
}

/* Finds one head's scores, shares and factors, for a node that receives or else sends. */
KITH_INLINE void weigh(worker *w, int32_t head, bool receives)
{
    const float *own = notes_of(w, w->node, head), *all = notes_of(w, 0, head);
    const float own_score = own[receives ? TARGET : SOURCE], own_normaliser = own[NORMALISER];
    const int64_t stride = w->job->notes.stride;
    for (int32_t k = 0; k < w->count; k++) {
        const float *other = all + w->others[k] * stride;
        w->scores[k] = own_score + other[receives ? SOURCE : TARGET];
        w->shares[k] = receives ? own_normaliser : other[NORMALISER];
        w->factors[k] = w->weights[k];
    }
    for (int32_t first = 0; first < w->count; first += CHUNK / 2) {
        float *restrict scores = w->scores + first, *restrict shares = w->shares + first;
        float *restrict factors = w->factors + first;
        INDEPENDENT
        for (int32_t k = 0; k < CHUNK / 2; k++) {
            const float excess = scores[k] * kith_attention_slope(scores[k]) - shares[k];
            factors[k] = shares[k] = factors[k] * kith_exp(excess > 80 ? 80 : excess);
        }
    }
    const kith_dropout dropout = w->job->dropout;
    for (int32_t k = 0; k < (dropout.rate > 0 ? CHUNK : 0); k++)
        w->factors[k] *= kith_dropout_factor(dropout.rate, dropout.key,
                                             w->places[k] * (uint32_t)w->heads + (uint32_t)head);
}

/* sums += Σ factor × row, in one head's columns. Sparse products work in whole units of columns,
 * which narrow heads share. */
KITH_INLINE void add_messages(const worker *w, float *sums, kith_matrix rows, int32_t first)
{
    const int32_t unit = first / KITH_COLUMN_UNIT * KITH_COLUMN_UNIT;
    const bool aligned = w->heads == 1 || w->run % KITH_COLUMN_UNIT == 0;
    const kith_sparse chunk = {.index = (uint32_t *)w->others, .value = (float *)w->factors};
    const gather_source from = gather_from(kith_columns(rows, unit, first - unit + w->run), &chunk);
    KERNEL(gather)(aligned ? sums : w->part, &from, 0, (uint64_t)w->count, aligned);
    for (int32_t j = 0; j < (aligned ? 0 : w->run); j++) sums[j] += w->part[first - unit + j];
}

KITH_INLINE void score_node(const worker *w, int64_t node)
{
    const float *x = read_row(w->job->x, node, w->widened);
    for (int32_t h = 0; h < w->heads; h++) {
        float sending = 0, receiving = 0;
        for (int32_t j = 0; j < w->run; j++) {
            sending += w->job->source[h * w->run + j] * x[h * w->x_step + j];
            receiving += w->job->target[h * w->run + j] * x[h * w->x_step + j];
        }
        notes_of(w, node, h)[SOURCE] = sending;
        notes_of(w, node, h)[TARGET] = receiving;
    }
}

/* Until the row is done, its normaliser is its largest score. */
KITH_INLINE void find_largest_score(const worker *w, int64_t i)
{
    const kith_sparse *a = &w->job->a;
    for (int32_t h = 0; h < w->heads; h++) {
        float largest = -1e30F;
        for (uint64_t e = a->begin[i]; e < a->end[i]; e++) {
            const float score = notes_of(w, a->index[e], h)[SOURCE] - (a->value[e] > 0 ? 0 : 1e30F);
            largest = score > largest ? score : largest;
        }
        largest += notes_of(w, i, h)[TARGET];
        notes_of(w, i, h)[NORMALISER] = largest * kith_attention_slope(largest);
    }
}

static void attend_row(worker *w, int64_t i)
{
    const kith_attention *job = w->job;
    float *totals = memset(w->per_head, 0, (size_t)w->heads * sizeof *totals);
    memset(w->sums, 0, (size_t)job->y.cols * sizeof *w->sums);
    find_largest_score(w, i);
    for (uint64_t first = job->a.begin[i]; first < job->a.end[i]; first += CHUNK) {
        start_chunk(w, &job->a, NULL, i, first, &job->x);
        for (int32_t h = 0; h < w->heads; h++) {
            float total = 0;
            weigh(w, h, true);
            for (int32_t k = 0; k < CHUNK; k++) total += k < w->count ? w->shares[k] : 0;
            totals[h] += total;
            add_messages(w, w->sums + (int64_t)h * w->run, job->x, h * w->x_step);
        }
    }
    for (int32_t h = 0; h < w->heads; h++) {
        const float inverse = inverse_or_zero(totals[h]);
        for (int32_t j = h * w->run; j < (h + 1) * w->run; j++) w->sums[j] *= inverse;
        notes_of(w, i, h)[NORMALISER] += inverse > 0 ? logf(totals[h]) : 0;
    }
    if (job->addend.data) add_row(w->sums, job->addend, i, 1);
    write_row(job->y, i, w->sums, 1);
}

kith_status KERNEL(attend)(kith_device *device, const kith_attention *job)
{
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, BUFFERS, job->y.cols, 0, &buffers));
#pragma omp parallel if (worth_threads(job->x.rows * (job->x.cols + 32)))
    {
        worker w = start_worker(job, buffers);
#pragma omp for
        for (int64_t node = 0; node < job->x.rows; node++) score_node(&w, node);
#pragma omp for schedule(dynamic, ROWS_PER_TASK)
        for (int64_t i = 0; i < job->y.rows; i++) attend_row(&w, i);
    }
    return KITH_OK;
}

/* The products of x with the chunk's rows, in one head's columns. Four go at once, to share x. */
KITH_INLINE void multiply_rows(const worker *w, int32_t head, const float *x, kith_matrix rows,
                               float *products, bool bf16)
{
    enum { AT_ONCE = 4 };
    const int32_t run = w->run;
    x += (int64_t)head * w->x_step;
    for (int32_t first = 0; first < w->count; first += AT_ONCE) {
        const void *row[AT_ONCE];
        float sums[AT_ONCE] = {0};
        for (int k = 0; k < AT_ONCE; k++)
            row[k] = kith_matrix_at(rows, w->others[kith_min(first + k, w->count - 1)],
                                    (int64_t)head * run);
        for (int32_t j = 0; j < run; j++)
            for (int k = 0; k < AT_ONCE; k++) sums[k] += x[j] * load(row[k], j, bf16);
        for (int k = 0; k < AT_ONCE; k++) products[first + k] = sums[k];
    }
}

/* Writes the gradient of a node's messages. Each of its edges gets, per head, its share times the
 * gradient of that share. */
static void undo_messages(worker *w, const kith_attention_gradients *out, int64_t node,
                          float *per_edge)
{
    const kith_sparse *a = &out->transposed;
    const float *x = read_row(w->job->x, node, w->widened);
    float products[CHUNK];
    memset(w->sums, 0, (size_t)w->job->x.cols * sizeof *w->sums);
    for (uint64_t first = a->begin[node]; first < a->end[node]; first += CHUNK) {
        start_chunk(w, a, out->places, node, first, &out->dy);
        for (int32_t k = 0; k < w->count; k++)
            __builtin_prefetch(per_edge + (int64_t)w->places[k] * w->heads, 1);
        for (int32_t h = 0; h < w->heads; h++) {
            weigh(w, h, false);
            if (out->dx.data)
                add_messages(w, w->sums + (int64_t)h * w->x_step, out->dy, h * w->run);
            if (out->dy.dtype == KITH_BF16)
                multiply_rows(w, h, x, out->dy, products, true);
            else
                multiply_rows(w, h, x, out->dy, products, false);
            for (int32_t k = 0; k < w->count; k++)
                per_edge[(int64_t)w->places[k] * w->heads + h] = w->factors[k] * products[k];
        }
    }
    if (out->dx.data) write_row(out->dx, node, w->sums, 1);
}

/* Turns a row's values into the gradients of its scores. Their sums replace its normalisers. */
static void undo_softmax(worker *w, int64_t i, float *per_edge)
{
    const kith_sparse *a = &w->job->a;
    const int64_t heads = w->heads;
    float *totals = w->per_head, *sums = memset(w->sums, 0, (size_t)heads * sizeof *sums);
    for (int32_t h = 0; h < heads; h++) {
        float total = 0;
        for (uint64_t e = a->begin[i]; e < a->end[i]; e++) total += per_edge[e * heads + h];
        totals[h] = total;
    }
    for (uint64_t first = a->begin[i]; first < a->end[i]; first += CHUNK) {
        start_chunk(w, a, NULL, i, first, NULL);
        for (int32_t h = 0; h < heads; h++) {
            float *edges = per_edge + first * heads + h, sum = 0;
            weigh(w, h, true);
            for (int32_t k = 0; k < CHUNK; k++) w->scores[k] = kith_attention_slope(w->scores[k]);
            for (int32_t k = 0; k < w->count; k++)
                sum += edges[k * heads] =
                    (edges[k * heads] - w->shares[k] * totals[h]) * w->scores[k];
            sums[h] += sum;
        }
    }
    for (int32_t h = 0; h < heads; h++) notes_of(w, i, h)[NORMALISER] = sums[h];
}

/* Adds what a node's two scores give to its own gradient, and to those of the two vectors. */
static void undo_scores(const worker *w, const kith_attention_gradients *out, int64_t node,
                        const float *per_edge, float *dsource, float *dtarget)
{
    const kith_sparse *a = &out->transposed;
    const float *x = read_row(w->job->x, node, w->widened);
    const float *source = w->job->source, *target = w->job->target;
    memset(w->sums, 0, (size_t)w->job->x.cols * sizeof *w->sums);
    for (uint64_t e = a->begin[node] + CHUNK; e < a->end[node] + CHUNK && e < a->end[a->rows - 1];
         e++)
        __builtin_prefetch(per_edge + (int64_t)out->places[e] * w->heads);
    for (int32_t h = 0; h < w->heads; h++) {
        const float receiving = node < out->dy.rows ? notes_of(w, node, h)[NORMALISER] : 0;
        float sending = 0;
        for (uint64_t e = a->begin[node]; e < a->end[node]; e++)
            sending += per_edge[(int64_t)out->places[e] * w->heads + h];
        const int64_t first = (int64_t)h * w->run, own = (int64_t)h * w->x_step;
        float *sums = w->sums + own;
        INDEPENDENT
        for (int64_t j = 0; j < w->run; j++) {
            sums[j] += sending * source[first + j] + receiving * target[first + j];
            dsource[first + j] += sending * x[own + j];
            dtarget[first + j] += receiving * x[own + j];
        }
    }
    if (!out->dx.data) return;
    add_row(w->sums, out->dx, node, 1);
    write_row(out->dx, node, w->sums, 1);
}

kith_status KERNEL(attend_backward)(kith_device *device, const kith_attention *job,
                                    const kith_attention_gradients *out)
{
    const int64_t nodes = job->x.rows,
                  entries = nodes ? (int64_t)out->transposed.end[nodes - 1] : 0;
    column_runs plan = column_runs_of(kith_rows(job->y, 0, nodes));
    KITH_TRY(reserve_rows(device, BUFFERS, plan.cols,
                          2 * plan.runs + kith_ceil_div(entries * job->heads, plan.cols),
                          &plan.buffers));
    plan.partial = shared_rows(plan.buffers);
    float *per_edge = plan.partial + 2 * plan.runs * plan.buffers.stride;

#pragma omp parallel if (worth_threads(nodes * (job->x.cols + 32)))
    {
        worker w = start_worker(job, plan.buffers);
#pragma omp for schedule(dynamic, ROWS_PER_TASK)
        for (int64_t node = 0; node < nodes; node++) undo_messages(&w, out, node, per_edge);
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
