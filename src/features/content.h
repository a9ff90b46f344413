/* The content (see encoder.h) of a whole node type, kept for spreading. Each rank has some of its
 * columns, in panels that go to disk where they would take much of the memory. */
#pragma once

#include "base/ranks.h"
#include "features/encoder.h"

typedef struct {
    kith_portion columns;
    int64_t panel_width;
    kith_matrix *panels;
    uint32_t *places; /* each stored row's in the panels; NULL for the same */
} kith_content;

typedef struct {
    const kith_encoder *encoder;
    kith_dtype dtype;
    const uint32_t *rows; /* the stored rows that will be asked for, rising; NULL for all */
    int64_t count;
    uint64_t key; /* of the encoder's fitted arrays, for the cache */
} kith_content_request;

/* The columns of a signal that this rank spreads. */
static inline kith_portion kith_own_columns(int64_t width)
{
    return kith_own_part(width, 8);
}

/* Whether content of so many bytes stays in memory. */
bool kith_content_is_held(double bytes);

KITH_NODISCARD kith_status kith_content_open(kith_arena *arena, kith_device *device,
                                             kith_content_request request, kith_content *out);

/* y receives its width of columns, from this one on, of the stored rows (NULL for the first). */
KITH_NODISCARD kith_status kith_content_gather(const kith_content *content, int64_t column,
                                               const uint32_t *rows, kith_matrix y);
