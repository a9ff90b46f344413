/* Whether a compressed file is whole. DuckDB takes one that is cut short, as by a failed download,
 * for a shorter table, and does not compare gzip's checksum. */
#pragma once

#include "base/memory.h"

typedef struct kith_integrity_check kith_integrity_check;

/* Starts checking on a thread of its own, beside the reading. The arena stops it. */
KITH_NODISCARD kith_status kith_integrity_begin(kith_arena *arena, const char *path,
                                                kith_integrity_check **check);

/* Waits for the verdict. A file that is not compressed passes. */
KITH_NODISCARD kith_status kith_integrity_end(kith_integrity_check *check);
