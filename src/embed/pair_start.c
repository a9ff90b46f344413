/* The starting vectors of Cleora 1.x: a hash of each entity's own hash plus the dimension. */
#include "embed/pair.h"

#include <xxhash.h>

#ifdef __x86_64__
#define FOR_EACH_ISA __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FOR_EACH_ISA
#endif

KITH_INLINE uint64_t rotate(uint64_t x, int bits)
{
    return x << bits | x >> (64 - bits);
}

KITH_INLINE void sip_round(uint64_t v[4])
{
    v[0] += v[1], v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0], v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3], v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2], v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

/* Version 1.1 multiplies. 1.2 has SipHash-1-3 of the eight bytes, with a key of zeros. */
KITH_INLINE uint64_t hash_of(uint64_t word, bool like_1_1)
{
    const uint64_t length = (uint64_t)sizeof word << 56;
    uint64_t v[] = {0x736f6d6570736575, 0x646f72616e646f6d, 0x6c7967656e657261,
                    0x7465646279746573 ^ word};
    if (like_1_1) return word * 0x517cc1b727220a95;
    sip_round(v);
    v[0] ^= word, v[3] ^= length;
    sip_round(v);
    v[0] ^= length, v[2] ^= 0xff;
    sip_round(v), sip_round(v), sip_round(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

/* The signed hash's remainder by 2^23, as a share of that. */
KITH_INLINE float share_of(uint64_t hash)
{
    const int32_t low = (int32_t)(hash & 0x7fffff), negative = (int32_t)(hash >> 63);
    return (float)(low - ((negative & (low != 0)) << 23)) * 0x1p-23F;
}

FOR_EACH_ISA static void fill_row(float *row, int64_t width, uint64_t first, bool like_1_1)
{
    if (like_1_1)
        for (int64_t j = 0; j < width; j++) row[j] = share_of(hash_of(first + (uint64_t)j, true));
    else
        for (int64_t j = 0; j < width; j++) row[j] = share_of(hash_of(first + (uint64_t)j, false));
}

void kith_pair_start(const kith_pair *pair, bool like_1_1, const int64_t *seed, kith_matrix x)
{
    const uint64_t shift = seed ? hash_of((uint64_t)*seed, like_1_1) : 0;
    uint64_t columns[2];
    for (int side = 0; side < 2; side++)
        columns[side] = XXH64(pair->sides[side]->name, strlen(pair->sides[side]->name), 0);
#pragma omp parallel for
    for (int64_t node = 0; node < pair->count; node++) {
        const kith_text name = kith_entity_name(pair, node);
        const uint64_t own =
            XXH64(name.bytes, (size_t)name.length, 0) ^ columns[pair->entities[node].side];
        fill_row(kith_matrix_at(x, node, 0), x.cols, own + shift, like_1_1);
    }
}
