#include "base/hash.h"

#include "base/cold.h"

#include <xxhash.h>

_Static_assert(KITH_WINDOW_BYTES % KITH_DIGEST_PIECE == 0, "a window is whole pieces");

uint64_t kith_hash(uint64_t key, const void *data, size_t bytes)
{
    return XXH3_64bits_withSeed(data, bytes, key);
}

uint64_t kith_digest(const void *data, int64_t bytes, int64_t at)
{
    uint64_t sum = 0;
    KITH_EACH_WINDOW (window, data, bytes, 1) {
        const int64_t end = window.end;
#pragma omp parallel for reduction(+ : sum) if (bytes > KITH_DIGEST_PIECE)
        for (int64_t start = window.first; start < end; start += KITH_DIGEST_PIECE)
            sum += kith_hash((uint64_t)(at + start) / KITH_DIGEST_PIECE, (const char *)data + start,
                             (size_t)kith_min(KITH_DIGEST_PIECE, end - start));
    }
    return sum;
}
