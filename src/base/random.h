/* Counter-based random numbers: draw i of a stream is a pure function of the stream's key and i,
 * so results do not depend on how work is shared among threads. */
#pragma once

#include <math.h>
#include <stdint.h>

/* SplitMix64's finaliser. */
static inline uint64_t kith_mix(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

/* A draw also serves as the key of a further stream. */
static inline uint64_t kith_random(uint64_t key, uint64_t counter)
{
    return kith_mix(kith_mix(key) + (counter + 1) * 0x9e3779b97f4a7c15U);
}

/* In [0, 1). */
static inline double kith_uniform(uint64_t key, uint64_t counter)
{
    return (double)(kith_random(key, counter) >> 11) * 0x1p-53;
}

/* In [0, bound). */
static inline uint64_t kith_below(uint64_t key, uint64_t counter, uint64_t bound)
{
    return (uint64_t)(((__uint128_t)kith_random(key, counter) * bound) >> 64);
}

/* Standard normal, by Box and Muller's method. */
static inline float kith_normal(uint64_t key, uint64_t counter)
{
    const uint64_t bits = kith_random(key, counter);
    const float radius = (float)((bits >> 40) + 1) * 0x1p-24F;
    const float turn = (float)(bits & 0xffffff) * 0x1p-24F;
    return sqrtf(-2 * logf(radius)) * cosf(2 * (float)M_PI * turn);
}

static inline void kith_shuffle(uint32_t *items, int64_t count, uint64_t key)
{
    for (int64_t i = count - 1; i > 0; i--) {
        const uint64_t other = kith_below(key, (uint64_t)i, (uint64_t)i + 1);
        const uint32_t item = items[i];
        items[i] = items[other];
        items[other] = item;
    }
}

/* The key of the stream that a seed gives to a named purpose. */
static inline uint64_t kith_stream(uint64_t seed, const char *purpose)
{
    for (; *purpose; purpose++) seed = kith_random(seed, (uint8_t)*purpose);
    return seed;
}
