/* Tokens as sparse columns, weighted by tf-idf. */
#pragma once

#include "features/tokens.h"
#include "table/archive.h"

typedef struct {
    int64_t size;
    const uint64_t *keys; /* rising; NULL for an encoded column, which is read as it is */
    const float *rarity;  /* inverse document frequency */
} kith_vocabulary;

/* Keeps the commonest tokens of the listed rows, and stores them. */
KITH_NODISCARD kith_status kith_vocabulary_fit(kith_device *device, const kith_column *column,
                                               const uint32_t *rows, int64_t count,
                                               kith_archive *archive, const char *group);
KITH_NODISCARD kith_status kith_vocabulary_load(const kith_archive *archive, const char *group,
                                                kith_vocabulary *out);

/* Writes a cell's known tokens, rising from first_column and at length one, and returns how many.
 * There is room for all of the cell's tokens. */
int64_t kith_vocabulary_encode(const kith_vocabulary *vocabulary, kith_tokens tokens,
                               uint32_t first_column, uint32_t *index, float *value);
