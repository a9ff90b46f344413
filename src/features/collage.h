/* A matrix that arrives in pieces, each some columns of some rows, and perhaps on different ranks.
 * It need not fit in memory: the pieces are then written one after another, and put together a few
 * rows at a time. */
#pragma once

#include "base/cold.h"
#include "kernels/matrix.h"

typedef struct {
    kith_matrix matrix; /* may be cold, but has a device and padding all the same */
    kith_arena *arena;  /* of the pieces */
    kith_spool values;
    struct kith_piece *pieces;
    int64_t count, capacity;
} kith_collage;

/* shape has no data. The matrix is in memory if it takes no more than `most` bytes. */
KITH_NODISCARD kith_status kith_collage_new(kith_arena *arena, kith_matrix shape, int64_t most,
                                            kith_collage *out);

/* Row i of the piece belongs to rows[i], which rise, or else to first_row + i. A piece may be put
 * again, but only one rank puts each. */
KITH_NODISCARD kith_status kith_collage_put(kith_collage *collage, kith_matrix piece,
                                            int64_t column, int64_t first_row,
                                            const uint32_t *rows);

/* All ranks call this, and each gets the whole. `finish` may change each run of rows. */
KITH_NODISCARD kith_status kith_collage_finish(kith_collage *collage,
                                               kith_status (*finish)(void *user, int64_t first,
                                                                     kith_matrix rows),
                                               void *user);
