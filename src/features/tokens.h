/* The tokens of a category, tags, text or sparse cell, as 64-bit keys. */
#pragma once

#include "graph/graph.h"

typedef struct {
    const kith_column *column;
    uint64_t at, end; /* bytes of the strings, or entries of the sparse matrix */
} kith_tokens;

kith_tokens kith_tokens_of(const kith_column *column, int64_t row);

/* False at the end. amount is a sparse entry's value, and otherwise one. */
bool kith_tokens_next(kith_tokens *tokens, uint64_t *key, float *amount);

int64_t kith_tokens_count(kith_tokens tokens);
