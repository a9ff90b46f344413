/* XXH3, for checksums and for the keys of the cache. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Continues a key with some bytes. */
uint64_t kith_hash(uint64_t key, const void *data, size_t bytes);

enum { KITH_DIGEST_PIECE = 1 << 20 };

/* The sum of each piece's hash, seeded with its number, so that threads can share the work. The
 * bytes may be cold. They start `at` bytes into an array, which is a multiple of a piece. */
uint64_t kith_digest(const void *data, int64_t bytes, int64_t at);
