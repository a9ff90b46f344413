#include "features/summaries.h"

#include "base/job.h"
#include "base/random.h"
#include "base/sort.h"

#include <string.h>

#define GROUP "summaries"

/* Past this many classes, each is a few columns chosen by hash. */
enum { MOST_LABEL_COLUMNS = 128, COLUMNS_A_CLASS = 3 };

/* Of more neighbours, about this many are read, chosen by key. */
enum { MOST_READ = 256 };

int64_t kith_summary_width(int64_t classes, int64_t content_width)
{
    return 2 * kith_min(classes, MOST_LABEL_COLUMNS) + content_width + 1;
}

/* Near one for a hub. */
static float size_of(int64_t count)
{
    return log1pf((float)count) / 8;
}

int kith_neighbour_type(const kith_view *view, int relation)
{
    const kith_view_relation *r = &view->relations[relation];
    if (r->from == view->target) return r->to;
    return r->to == view->target ? r->from : -1;
}

static kith_status place_labels(const kith_csr *labels, kith_matrix y)
{
    KITH_SCRATCH(scratch);
    const int64_t copies = labels->cols > y.cols ? COLUMNS_A_CLASS : 1;
    kith_sparse_store store = {.a.cols = y.cols};
    KITH_TRY(
        kith_sparse_reserve(&scratch, &store, labels->rows, copies * kith_csr_entries(labels)));
    for (int64_t r = 0; r <= labels->rows; r++) store.a.begin[r] = copies * labels->offset[r];
    for (int64_t e = 0; e < copies * kith_csr_entries(labels); e++) {
        const uint32_t label = labels->index[e / copies];
        store.a.index[e] = copies > 1 ? (uint32_t)kith_below(label, e % copies, y.cols) : label;
        store.a.value[e] = 1 / (float)copies;
    }
    return KITH_RUN(y.device, densify, y, &store.a, NULL);
}

/* near has each node's own label or, in another type, the mean of its neighbours'. far has that
 * and the content, spread. Both have a row per node of the merged graph. */
static kith_status spread(kith_arena *arena, const kith_summariser *how, const kith_view *view,
                          const kith_merged *merged, const kith_csr *labels, kith_matrix *near,
                          kith_matrix *far)
{
    KITH_SCRATCH(scratch);
    kith_device *device = how->content.positions.device;
    const int64_t nodes = merged->edges.rows, first = merged->first[view->target],
                  columns = kith_min(view->classes, MOST_LABEL_COLUMNS),
                  width = columns + how->content.dense_width;
    kith_matrix start, spare;
    kith_step step;
    KITH_TRY(kith_step_mean(&scratch, &merged->edges, &step));
    KITH_TRY(kith_matrix_new(arena, device, nodes, width, KITH_F32, &start));
    KITH_TRY(kith_matrix_new(arena, device, nodes, width, KITH_F32, far));
    KITH_TRY(kith_matrix_new(arena, device, nodes, width, KITH_F32, &spare));
    *near = kith_columns(start, 0, columns);
    const kith_matrix own = kith_columns(spare, 0, columns);
    KITH_TRY(place_labels(labels, kith_rows(own, first, labels->rows)));
    if (view->type_count > 1) KITH_TRY(kith_propagate(&step, (kith_hop){0}, own, *near));
    KITH_TRY(kith_matrix_assign(kith_rows(*near, first, labels->rows),
                                kith_rows(own, first, labels->rows)));
    if (width > columns) {
        kith_matrix content;
        KITH_TRY(kith_matrix_new(&scratch, device, nodes, width - columns, KITH_F32, &content));
        KITH_TRY(kith_uniform_fill(&how->content, view, NULL, content));
        KITH_TRY(kith_matrix_assign(kith_columns(start, columns, content.cols), content));
    }
    const kith_hop hop = {.restart = start, how->restart, .fade = how->restart};
    for (int done = 0; done < how->hops; done++) {
        KITH_TRY(kith_propagate(&step, hop, done ? *far : start, spare));
        kith_matrix_swap(far, &spare);
        KITH_TRY(kith_progress(NULL, 0, 0));
    }
    return KITH_OK;
}

static kith_status index_keys(kith_arena *arena, kith_summaries *s)
{
    for (s->bits = 1; 4LL << s->bits < s->rows.rows;) s->bits++;
    KITH_TRY(KITH_ALLOC(arena, &s->starts, (1LL << s->bits) + 1));
    for (int64_t i = 0; i < s->rows.rows; i++) s->starts[(s->keys[i] >> (64 - s->bits)) + 1]++;
    for (int64_t top = 0; top < 1LL << s->bits; top++) s->starts[top + 1] += s->starts[top];
    return KITH_OK;
}

/* A node with neither a time nor an edge is left out: it may have come with a hidden one. */
static int64_t list_neighbours(const kith_view *view, const kith_merged *merged, uint64_t *keys,
                               uint32_t *nodes)
{
    int64_t count = 0;
    for (int t = 0; t < view->type_count; t++) {
        bool wanted = false;
        for (int r = 0; r < view->relation_count; r++) wanted |= kith_neighbour_type(view, r) == t;
        for (int64_t i = 0; wanted && i < view->types[t].count; i++) {
            keys[count] = view->types[t].keys[i];
            nodes[count] = (uint32_t)(merged->first[t] + i);
            count += t == view->target || view->types[t].periods ||
                     kith_csr_degree(&merged->edges, nodes[count]);
        }
    }
    return count;
}

kith_status kith_summarise(kith_arena *arena, const kith_summariser *how, const kith_view *view,
                           const kith_csr *labels, kith_summaries *out)
{
    KITH_SCRATCH(scratch);
    kith_merged merged;
    kith_matrix near, far;
    uint32_t *nodes;
    uint16_t *rows;
    KITH_TRY(kith_merge(&scratch, view, NULL, &merged));
    KITH_TRY(spread(&scratch, how, view, &merged, labels, &near, &far));
    *out = (kith_summaries){.labels = near.cols};
    KITH_TRY(KITH_ALLOC(arena, &out->keys, near.rows));
    KITH_TRY(KITH_ALLOC(&scratch, &nodes, near.rows));
    const int64_t count = list_neighbours(view, &merged, out->keys, nodes),
                  width = near.cols + far.cols + 1;
    KITH_TRY(kith_sort_keys(out->keys, nodes, count));
    KITH_TRY(KITH_ALLOC(arena, &rows, count * width));
    out->rows = kith_host_matrix(rows, KITH_BF16, count, width);
    KITH_TRY(kith_matrix_gather(kith_columns(out->rows, 0, near.cols), near, nodes));
    KITH_TRY(kith_matrix_gather(kith_columns(out->rows, near.cols, far.cols), far, nodes));
    for (int64_t i = 0; i < count; i++)
        rows[(i + 1) * width - 1] = kith_to_bf16(size_of(kith_csr_degree(&merged.edges, nodes[i])));
    return index_keys(arena, out);
}

kith_status kith_summaries_save(const kith_summaries *summaries, kith_archive *archive)
{
    KITH_TRY(
        kith_archive_keep(archive, GROUP, "keys",
                          kith_host_matrix(summaries->keys, KITH_U64, summaries->rows.rows, 1)));
    return kith_archive_keep(archive, GROUP, "rows", summaries->rows);
}

kith_status kith_summaries_load(kith_arena *arena, const kith_archive *archive, int64_t classes,
                                kith_summaries *out)
{
    kith_matrix keys;
    KITH_TRY(kith_archive_get(archive, GROUP, "keys", KITH_U64, -1, 1, &keys));
    *out = (kith_summaries){kith_min(classes, MOST_LABEL_COLUMNS), .keys = keys.data};
    KITH_TRY(kith_archive_get(archive, GROUP, "rows", KITH_BF16, keys.rows, -1, &out->rows));
    if (keys.rows < UINT32_MAX && out->rows.cols >= kith_summary_width(classes, 0))
        return index_keys(arena, out);
    return kith_archive_damaged(archive, "its summaries do not fit its classes");
}

void kith_pool_begin(kith_pool *pool, int64_t listed)
{
    pool->listed = listed;
    pool->read = 0;
    memset(pool->sums, 0, (size_t)pool->summaries->rows.cols * sizeof *pool->sums);
}

/* Sums of bf16 in doubles are as good as exact, and so deaf to their order. */
void kith_pool_add(kith_pool *pool, uint64_t key)
{
    const kith_summaries *s = pool->summaries;
    if (pool->listed > MOST_READ && kith_below(key, 0, (uint64_t)pool->listed) >= MOST_READ) return;
    const uint32_t *start = s->starts + (key >> (64 - s->bits));
    const int64_t at = start[0] + kith_lower_bound(s->keys + start[0], start[1] - start[0], key);
    pool->read++;
    if (at == start[1] || s->keys[at] != key) return;
    const uint16_t *row = kith_matrix_at(s->rows, at, 0);
    for (int64_t j = 0; j < s->rows.cols; j++) pool->sums[j] += kith_from_bf16(row[j]);
}

/* Roots give a rare class a share that a network can see. */
void kith_pool_end(const kith_pool *pool, float *out)
{
    const int64_t labels = pool->summaries->labels, degree = pool->summaries->rows.cols - 1;
    const double *sums = pool->sums, read = (double)kith_max(pool->read, 1);
    double mass = 1e-30, squares = 1e-30;
    for (int64_t j = labels; j < 2 * labels; j++) mass += sums[j];
    for (int64_t j = 2 * labels; j < degree; j++) squares += sums[j] * sums[j];
    for (int64_t j = 0; j < 2 * labels; j++)
        out[j] = sqrtf((float)(sums[j] / (j < labels ? read : mass)));
    for (int64_t j = 2 * labels; j < degree; j++) out[j] = (float)(sums[j] / sqrt(squares));
    out[degree] = (float)(sums[degree] / read);
    out[degree + 1] = sqrtf((float)(mass / read));
    out[degree + 2] = size_of(pool->listed);
}
