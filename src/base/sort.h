/* Ordering plain numbers. */
#pragma once

#include "base/memory.h"

/* The value that sorting would put at this place, in O(count). Reorders the values. */
float kith_select(float *values, int64_t count, int64_t place);

/* None is NaN. */
void kith_sort_doubles(double *values, int64_t count);

/* A stable radix sort by key. items move with their keys, and may be NULL. */
KITH_NODISCARD kith_status kith_sort_keys(uint64_t *keys, uint32_t *items, int64_t count);

/* The first place in rising keys whose key is not below this one. */
static inline int64_t kith_lower_bound(const uint64_t *keys, int64_t count, uint64_t key)
{
    int64_t first = 0;
    for (; count > 1; count -= count / 2)
        first += keys[first + count / 2 - 1] < key ? count / 2 : 0;
    return first + (count == 1 && keys[first] < key);
}
