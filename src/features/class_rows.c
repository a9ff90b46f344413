/* A block is the offsets of its filled rows, counted in words from its own start, and then those
 * rows: each a length and its entries. */
#include "features/class_rows.h"

#include "base/job.h"
#include "kernels/elements.h"

#include <omp.h>
#include <string.h>

enum { BLOCK_ROWS = 256, WAVE_WORDS = 2 << 20, LARGEST_SLAB = 4 << 20, FETCHED_TOGETHER = 64 };

static float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void add_entries(const kith_class_rows *rows, const uint32_t *entries, int64_t count,
                        float scale, float *restrict sums)
{
    const uint32_t mask = rows->class_mask;
    if (count != rows->dense_words) {
        for (int64_t e = 0; e < count; e++)
            sums[entries[e] & mask] += scale * float_of(entries[e] & ~mask);
        return;
    }
    /* Word w holds the classes w and w + count, so that both loops vectorise. */
    for (int64_t w = 0; w < count; w++) sums[w] += scale * float_of(entries[w] << 16);
    for (int64_t w = 0; w < rows->classes - count; w++)
        sums[count + w] += scale * float_of(entries[w] & 0xffff0000U);
}

/* Each step is taken for a run of nodes before the next, so that their cache misses overlap. */
int64_t kith_class_rows_add(const kith_class_rows *rows, const uint32_t *nodes, int64_t count,
                            float scale, float *sums)
{
    int64_t added = 0;
    for (int64_t first = 0; first < count; first += FETCHED_TOGETHER) {
        const uint32_t *run = nodes + first, *block[FETCHED_TOGETHER], *offset[FETCHED_TOGETHER];
        uint64_t filled = 0;
        int found = 0;
        for (int64_t i = 0; i < kith_min(count - first, FETCHED_TOGETHER); i++)
            filled |= (uint64_t)kith_subset_has(&rows->filled, run[i]) << i;
        for (; filled; filled &= filled - 1, found++) {
            const uint32_t node = run[__builtin_ctzll(filled)];
            block[found] = rows->blocks[node / BLOCK_ROWS];
            offset[found] = block[found] + kith_subset_place(&rows->filled, node);
            __builtin_prefetch(offset[found]);
        }
        for (int i = 0; i < found; i++) {
            __builtin_prefetch(block[i] + offset[i][0]);
            __builtin_prefetch(block[i] + offset[i][1] - 1);
        }
        for (int i = 0; i < found; i++)
            add_entries(rows, block[i] + offset[i][0] + 1, offset[i][1] - offset[i][0] - 1, scale,
                        sums);
        added += found;
    }
    return added;
}

float kith_class_row_length(const kith_class_rows *rows, uint32_t node)
{
    if (!kith_subset_has(&rows->filled, node)) return 0;
    const uint32_t *block = rows->blocks[node / BLOCK_ROWS];
    return float_of(block[block[kith_subset_place(&rows->filled, node)]]);
}

/* Whether anything arrived. */
static bool sum_row(const kith_class_sum *sum, int64_t row, float *sums)
{
    int64_t added = 0;
    for (const kith_class_term *t = sum->terms; t < sum->terms + KITH_COUNT(sum->terms); t++) {
        if (!t->edges) continue;
        const uint32_t *listed = t->edges->index + t->edges->offset[row];
        const int64_t count = kith_csr_degree(t->edges, row);
        for (int64_t i = 0; !t->from && i < count; i++) sums[listed[i]]++;
        added += t->from ? kith_class_rows_add(t->from, listed, count, 1, sums) : count;
    }
    return added > 0;
}

/* Returns the words that it took. sums has a zero after its last class. */
static uint32_t store_row(const kith_class_rows *rows, bool unit, const float *sums, uint32_t *out)
{
    const float length = sqrtf(kith_dot(sums, sums, rows->classes)), scale = unit ? 1 / length : 1;
    const uint32_t mask = rows->class_mask;
    int64_t count = 0;
    *out++ = kith_bits_of(length);
    for (int64_t c = 0; c < rows->classes; c++) {
        out[count] = (uint32_t)c;
        count += kith_bits_of(sums[c]) != 0;
    }
    if (count < rows->dense_words) {
        for (int64_t e = 0; e < count; e++)
            out[e] |= (kith_bits_of(scale * sums[out[e]]) + mask / 2) & ~mask;
        return (uint32_t)count + 1;
    }
    count = rows->dense_words;
    for (int64_t w = 0; w < count; w++)
        out[w] = kith_to_bf16(scale * sums[w]) | (uint32_t)kith_to_bf16(scale * sums[count + w])
                                                     << 16;
    return (uint32_t)count + 1;
}

/* A block that has been summed, and is not yet in its place. */
typedef struct {
    uint32_t offset[BLOCK_ROWS + 1], filled;
    uint32_t *words;
    float *sums;
} draft;

static void sum_block(const kith_class_sum *sum, int64_t block, kith_class_rows *out, draft *d)
{
    d->filled = 0;
    for (int64_t row = block * BLOCK_ROWS; row < kith_min((block + 1) * BLOCK_ROWS, sum->rows);
         row++) {
        kith_subset_group *group = &out->filled.groups[row / KITH_GROUP_SIZE];
        if (row % KITH_GROUP_SIZE == 0) group->before = d->filled;
        if (sum->wanted && !kith_subset_has(sum->wanted, (uint32_t)row)) continue;
        if (!sum_row(sum, row, d->sums)) continue;
        const uint32_t at = d->offset[d->filled++];
        d->offset[d->filled] = at + store_row(out, sum->unit, d->sums, d->words + at);
        group->members |= 1U << row % KITH_GROUP_SIZE;
        memset(d->sums, 0, (size_t)sum->classes * sizeof *d->sums);
    }
}

/* What blocks are cut from. Slabs grow with what is stored, so little of the last is wasted. */
typedef struct {
    kith_arena *arena;
    uint32_t *next;
    int64_t left, used;
} slabs;

static kith_status place_block(slabs *from, const draft *d, const uint32_t **block)
{
    if (d->filled == 0) return KITH_OK;
    const uint32_t head = d->filled + 1, words = d->offset[d->filled];
    const int64_t size = (int64_t)head + words;
    if (size > from->left) {
        from->left = kith_max(size, kith_min(from->used / 4, LARGEST_SLAB));
        KITH_TRY(KITH_ALLOC(from->arena, &from->next, from->left));
    }
    for (uint32_t i = 0; i < head; i++) from->next[i] = head + d->offset[i];
    memcpy(from->next + head, d->words, words * sizeof *d->words);
    *block = from->next;
    from->next += size;
    from->left -= size;
    from->used += size;
    return KITH_OK;
}

/* Threads cannot allocate, so they sum a wave of blocks into drafts, which are then placed. */
kith_status kith_class_rows_of(kith_arena *arena, const kith_class_sum *sum, kith_class_rows *out)
{
    KITH_SCRATCH(scratch);
    const int64_t blocks = kith_ceil_div(sum->rows, BLOCK_ROWS);
    *out = (kith_class_rows){sum->classes,
                             .dense_words = sum->rounds ? (sum->classes + 1) / 2 : INT64_MAX};
    while (out->class_mask < sum->classes - 1) out->class_mask = 2 * out->class_mask + 1;
    KITH_TRY(kith_subset_new(arena, sum->rows, &out->filled));
    KITH_TRY(KITH_ALLOC(arena, &out->blocks, blocks));

    const int64_t room = BLOCK_ROWS * (sum->classes + 1);
    const int64_t wave =
        kith_min(blocks, kith_max(WAVE_WORDS / room, 4 * (int64_t)omp_get_max_threads()));
    slabs store = {.arena = arena};
    draft *drafts;
    KITH_TRY(KITH_ALLOC(&scratch, &drafts, wave));
    for (draft *d = drafts; d < drafts + wave; d++) {
        KITH_TRY(KITH_ALLOC(&scratch, &d->words, room));
        KITH_TRY(KITH_ALLOC(&scratch, &d->sums, sum->classes + 1));
    }
    for (int64_t first = 0; first < blocks; first += wave) {
        const int64_t count = kith_min(wave, blocks - first);
#pragma omp parallel for schedule(dynamic)
        for (int64_t i = 0; i < count; i++) sum_block(sum, first + i, out, &drafts[i]);
        for (int64_t i = 0; i < count; i++)
            KITH_TRY(place_block(&store, &drafts[i], &out->blocks[first + i]));
        KITH_TRY(kith_progress(sum->stage, first + count, blocks));
    }
    return KITH_OK;
}
