/* EMDE (Dąbrowski et al., 2021). Random planes through the data's medians cut the space into
 * 2^bits regions, `depth` times over. An item is one byte per depth row, and a set of items is the
 * histogram of those bytes: see the sketch kernel. */
#pragma once

#include "base/options.h"
#include "table/archive.h"

typedef struct {
    int depth, bits;
} kith_sketch_shape;

static inline int64_t kith_sketch_width(kith_sketch_shape shape)
{
    return (int64_t)shape.depth << shape.bits;
}

/* From --sketch-depth and --sketch-bits. */
static inline kith_sketch_shape kith_sketch_of(const kith_options *options)
{
    return (kith_sketch_shape){(int)kith_option_integer(options, "sketch-depth"),
                               (int)kith_option_integer(options, "sketch-bits")};
}

/* Fits the planes to the listed rows of x, of which there may be none, and stores them. */
KITH_NODISCARD kith_status kith_emde_fit(kith_device *device, kith_matrix x, const uint32_t *rows,
                                         int64_t count, kith_sketch_shape shape, uint64_t key,
                                         kith_archive *archive, const char *group);

/* Codes for the listed rows of x (NULL for the first `count`), which may be on the host. */
KITH_NODISCARD kith_status kith_emde_encode(kith_arena *arena, kith_device *device,
                                            const kith_archive *archive, const char *group,
                                            kith_sketch_shape shape, kith_matrix x,
                                            const uint32_t *rows, int64_t count,
                                            kith_matrix *codes);

/* The rows to code, and where they stand in a stage of progress. With no stage, that is left be. */
typedef struct {
    kith_matrix x;
    const uint32_t *rows;
    const char *stage;
    int64_t done, total;
} kith_coding;

/* The same, for as many rows as codes has. */
KITH_NODISCARD kith_status kith_emde_encode_into(kith_device *device, const kith_archive *archive,
                                                 const char *group, kith_sketch_shape shape,
                                                 const kith_coding *job, kith_matrix codes);
