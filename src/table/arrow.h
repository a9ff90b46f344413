/* Reading Arrow streams, through Arrow's C interface. */
#pragma once

#include "base/array.h"
#include "base/memory.h"

#include <arrow-adbc/adbc.h>

/* Gives the next batch, which the arena releases, or NULL at the end. An error names the source. */
KITH_NODISCARD kith_status kith_arrow_next(kith_arena *arena, struct ArrowArrayStream *stream,
                                           const char *source, struct ArrowArray **batch);

/* Fails with the part of a producer's message that states the cause, on one line. */
KITH_NODISCARD kith_status kith_arrow_fail(const char *source, const char *message);

/* The values of a fixed-width array, or the 32-bit offsets of strings and lists. */
#define KITH_ARROW_VALUES(type, array) ((const type *)(array)->buffers[1] + (array)->offset)

static inline bool kith_arrow_is_null(const struct ArrowArray *array, int64_t row)
{
    const uint8_t *valid = array->buffers[0];
    const int64_t bit = array->offset + row;
    return array->null_count != 0 && valid && !(valid[bit / 8] >> (bit % 8) & 1);
}

/* A null is empty. */
static inline kith_text kith_arrow_text(const struct ArrowArray *array, int64_t row)
{
    const int32_t *offset = KITH_ARROW_VALUES(int32_t, array);
    const int length = offset[row + 1] - offset[row];
    return (kith_text){length ? (const char *)array->buffers[2] + offset[row] : "", length};
}
