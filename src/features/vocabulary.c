#include "features/vocabulary.h"

#include "base/sort.h"

enum { MOST_TOKENS = 65536, FEWEST_ROWS = 2 };

/* Every token of the rows, with the place of its row in the list. */
static kith_status list_tokens(kith_arena *arena, const kith_column *column, const uint32_t *rows,
                               int64_t count, uint64_t **keys, uint32_t **places, int64_t *total)
{
    int64_t room = 0;
    for (int64_t i = 0; i < count; i++) room += kith_tokens_count(kith_tokens_of(column, rows[i]));
    KITH_TRY(KITH_ALLOC(arena, keys, room + 1));
    KITH_TRY(KITH_ALLOC(arena, places, room));
    *total = 0;
    for (int64_t i = 0; i < count; i++) {
        kith_tokens tokens = kith_tokens_of(column, rows[i]);
        for (float amount; kith_tokens_next(&tokens, *keys + *total, &amount);)
            if (amount != 0) (*places)[(*total)++] = (uint32_t)i;
    }
    return kith_sort_keys(*keys, *places, *total);
}

/* Leaves each key once, with the number of rows that have it. Returns how many keys there are. */
static int64_t count_rows(uint64_t *keys, const uint32_t *places, int64_t total, float *spread)
{
    int64_t distinct = 0;
    for (int64_t i = 0; i < total; i++) {
        const bool fresh = i == 0 || keys[i] != keys[distinct - 1];
        if (fresh) keys[distinct++] = keys[i];
        if (fresh || places[i] != places[i - 1]) spread[distinct - 1]++;
    }
    return distinct;
}

/* A matrix with fractions holds weights that someone has chosen, and not counts. */
static bool is_weighted(const kith_column *column, const uint32_t *rows, int64_t count)
{
    const kith_csr *matrix = &column->sparse;
    for (int64_t i = 0; column->kind == KITH_COLUMN_SPARSE && i < count; i++)
        for (uint64_t e = matrix->offset[rows[i]]; e < matrix->offset[rows[i] + 1]; e++)
            if (matrix->value[e] != rintf(matrix->value[e])) return true;
    return false;
}

kith_status kith_vocabulary_fit(kith_device *device, const kith_column *column,
                                const uint32_t *rows, int64_t count, kith_archive *archive,
                                const char *group)
{
    KITH_SCRATCH(scratch);
    uint64_t *keys;
    uint32_t *places;
    float *spread, *rarity, fewest = FEWEST_ROWS;
    int64_t total, size = 0;
    KITH_TRY(list_tokens(&scratch, column, rows, count, &keys, &places, &total));
    KITH_TRY(KITH_ALLOC(&scratch, &spread, total));
    const int64_t distinct = count_rows(keys, places, total, spread);
    KITH_TRY(KITH_ALLOC(&scratch, &rarity, distinct));

    /* Ties at the cut fill the places that the commoner tokens leave. */
    int64_t ties_left = MOST_TOKENS;
    const bool weighted = is_weighted(column, rows, count);
    if (distinct > MOST_TOKENS) {
        for (int64_t i = 0; i < distinct; i++) rarity[i] = -spread[i];
        fewest = fmaxf(fewest, -kith_select(rarity, distinct, MOST_TOKENS - 1));
    }
    for (int64_t i = 0; i < distinct; i++) ties_left -= spread[i] > fewest;
    for (int64_t i = 0; i < distinct; i++) {
        if (spread[i] < fewest || (spread[i] == fewest && ties_left-- <= 0)) continue;
        keys[size] = keys[i];
        rarity[size++] = weighted ? 1 : logf((float)(1 + count) / (1 + spread[i])) + 1;
    }
    KITH_TRY(kith_archive_put(archive, device, group, "tokens",
                              kith_host_matrix(keys, KITH_U64, 1, size)));
    return kith_archive_put(archive, device, group, "rarity",
                            kith_host_matrix(rarity, KITH_F32, 1, size));
}

kith_status kith_vocabulary_load(const kith_archive *archive, const char *group,
                                 kith_vocabulary *out)
{
    kith_matrix keys, rarity;
    KITH_TRY(kith_archive_get(archive, group, "tokens", KITH_U64, 1, -1, &keys));
    KITH_TRY(kith_archive_get(archive, group, "rarity", KITH_F32, 1, keys.cols, &rarity));
    *out = (kith_vocabulary){keys.cols, keys.data, rarity.data};
    return KITH_OK;
}

/* Shell's sort, because qsort may allocate, and scoring must not. */
static void sort_indices(uint32_t *index, int64_t count)
{
    for (int64_t gap = count / 3 + 1;; gap = gap / 3 + 1) {
        for (int64_t i = gap, at; i < count; i++) {
            const uint32_t moving = index[i];
            for (at = i; at >= gap && index[at - gap] > moving; at -= gap)
                index[at] = index[at - gap];
            index[at] = moving;
        }
        if (gap == 1) return;
    }
}

/* Strings' tokens come in any order, and may repeat; each has the amount one. */
static int64_t merge_repeats(uint32_t *index, float *value, int64_t count)
{
    int64_t distinct = 0;
    sort_indices(index, count);
    for (int64_t i = 0; i < count; i++) {
        if (distinct && index[i] == index[distinct - 1])
            value[distinct - 1]++;
        else
            index[distinct++] = index[i];
    }
    return distinct;
}

int64_t kith_vocabulary_encode(const kith_vocabulary *vocabulary, kith_tokens tokens,
                               uint32_t first_column, uint32_t *index, float *value)
{
    int64_t count = 0;
    uint64_t key;
    if (!vocabulary->keys) {
        for (float amount; kith_tokens_next(&tokens, &key, &amount);) {
            index[count] = first_column + (uint32_t)key;
            value[count++] = amount;
        }
        return count;
    }
    for (float amount; kith_tokens_next(&tokens, &key, &amount);) {
        const int64_t place = kith_lower_bound(vocabulary->keys, vocabulary->size, key);
        if (place == vocabulary->size || vocabulary->keys[place] != key) continue;
        index[count] = (uint32_t)place;
        value[count++] = amount;
    }
    if (tokens.column->kind != KITH_COLUMN_SPARSE) count = merge_repeats(index, value, count);

    double squares = 0;
    for (int64_t i = 0; i < count; i++) {
        const float damped =
            value[i] == 1 ? (float)M_LN2 : copysignf(log1pf(fabsf(value[i])), value[i]);
        value[i] = damped * vocabulary->rarity[index[i]];
        index[i] += first_column;
        squares += (double)value[i] * value[i];
    }
    const double scale = squares > 0 ? 1 / sqrt(squares) : 0;
    for (int64_t i = 0; i < count; i++) value[i] = (float)(scale * value[i]);
    return count;
}
