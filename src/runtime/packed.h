/* An MLP laid out for scoring a few rows at a time.
 *
 * Every layer's input is kept as sparse rows: the zeros that a ReLU leaves cost nothing, and tokens
 * need no other path. Weights are cut into slabs of columns, so that the rows of a block find each
 * slab in cache. */
#pragma once

#include "models/model.h"

enum { KITH_BLOCK_ROWS = 16 };

typedef struct {
    int64_t inputs, width;
    kith_matrix *slabs;
    float *bias;
    const float *gain, *shift; /* of layer norm, or NULL; batch norm is folded into the weights */
} kith_packed_layer;

typedef struct {
    kith_device *device;
    int members, depth;
    kith_packed_layer *layers; /* per member and layer */
    float *sharpness;          /* per member */
    kith_activation activation;
    bool multi;
    int64_t widest;
} kith_packed;

/* Whether a model is an MLP of one node type's own columns, with nothing after it. */
bool kith_can_pack(const kith_model *model);

KITH_NODISCARD kith_status kith_pack(kith_arena *arena, kith_device *device,
                                     const kith_model *model, int64_t inputs, kith_packed *out);

/* One thread's buffers. */
typedef struct {
    kith_matrix sums;
    kith_sparse hidden;
} kith_packed_room;

KITH_NODISCARD kith_status kith_packed_room_new(kith_arena *arena, const kith_packed *packed,
                                                kith_packed_room *out);

/* x has up to KITH_BLOCK_ROWS rows. */
KITH_NODISCARD kith_status kith_packed_run(const kith_packed *packed, kith_packed_room *room,
                                           const kith_sparse *x, float *probabilities);
