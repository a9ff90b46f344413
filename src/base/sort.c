#include "base/sort.h"

#include <stdlib.h>
#include <string.h>

/* Hoare's selection. */
float kith_select(float *values, int64_t count, int64_t place)
{
    for (int64_t low = 0, high = count - 1; low < high;) {
        const float pivot = values[place];
        int64_t left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot) left++;
            while (pivot < values[right]) right--;
            if (left > right) break;
            const float moved = values[left];
            values[left++] = values[right];
            values[right--] = moved;
        }
        if (right < place) low = left;
        if (place < left) high = right;
    }
    return values[place];
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void kith_sort_doubles(double *values, int64_t count)
{
    qsort(values, (size_t)count, sizeof *values, by_value);
}

typedef struct {
    uint64_t *keys;
    uint32_t *items;
} keyed;

/* Returns false, having moved nothing, when every key has the same byte there. */
static bool sort_by_byte(keyed from, keyed to, int64_t count, int shift)
{
    int64_t places[257] = {0};
    for (int64_t i = 0; i < count; i++) places[(from.keys[i] >> shift & 0xff) + 1]++;
    if (places[(from.keys[0] >> shift & 0xff) + 1] == count) return false;
    for (int digit = 1; digit < 256; digit++) places[digit] += places[digit - 1];
    for (int64_t i = 0; i < count; i++) {
        const int64_t place = places[from.keys[i] >> shift & 0xff]++;
        to.keys[place] = from.keys[i];
        if (from.items) to.items[place] = from.items[i];
    }
    return true;
}

kith_status kith_sort_keys(uint64_t *keys, uint32_t *items, int64_t count)
{
    KITH_SCRATCH(scratch);
    keyed sides[2] = {{keys, items}};
    int current = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &sides[1].keys, count));
    if (items) KITH_TRY(KITH_ALLOC(&scratch, &sides[1].items, count));
    for (int shift = 0; shift < 64 && count > 0; shift += 8)
        current ^= sort_by_byte(sides[current], sides[!current], count, shift);
    if (current == 0) return KITH_OK;
    memcpy(keys, sides[1].keys, (size_t)count * sizeof *keys);
    if (items) memcpy(items, sides[1].items, (size_t)count * sizeof *items);
    return KITH_OK;
}
