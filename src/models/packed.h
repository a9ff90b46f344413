/* An MLP laid out for scoring a few rows at a time. Every way of scoring one goes through here, so
 * that all give the same numbers. */
#pragma once

#include "features/components.h"
#include "models/model.h"

typedef struct {
    kith_panels dense;
    kith_matrix tokens; /* the first layer's weights for them */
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

/* Whether a model is an MLP of a node's own columns and its neighbours' summaries, or of the former
 * alone, with nothing after it. */
bool kith_can_pack(const kith_model *model);

KITH_NODISCARD kith_status kith_pack(kith_arena *arena, kith_device *device,
                                     const kith_model *model, int64_t dense_width,
                                     int64_t sparse_width, kith_packed *out);

/* One thread's buffers. */
typedef struct {
    kith_matrix sums[2];
} kith_packed_room;

KITH_NODISCARD kith_status kith_packed_room_new(kith_arena *arena, const kith_packed *packed,
                                                kith_packed_room *out);

/* Up to KITH_BLOCK_ROWS rows, in two parts. */
KITH_NODISCARD kith_status kith_packed_run(const kith_packed *packed, const kith_packed_room *room,
                                           kith_matrix dense, const kith_sparse *tokens,
                                           float *probabilities);

/* Any number, on all threads. */
KITH_NODISCARD kith_status kith_packed_score(kith_device *device, const kith_model *model,
                                             const kith_mixed *rows, float *probabilities);
