/* The default sketch model: blocks of spread labels, spread features and Cleora sketches, into a
 * small residual network. docs/sketch-models.md gives the recipe and its reasons. */
#pragma once

#include "features/encoder.h"
#include "features/spread.h"
#include "models/family.h"

/* A signal that is spread along paths, each of which fills one block. */
typedef struct {
    kith_paths paths;
    int64_t width, column; /* of one block, and of the first */
    kith_matrix content;   /* of every stored row; not for labels */
} kith_signal;

typedef struct {
    kith_inputs inputs;
    const kith_setting *setting;
    kith_arena *arena;
    int64_t classes;

    kith_matrix dense; /* a row per example */
    kith_csr raw;      /* the node's own sparse features; no columns when they are left out */
    uint32_t *block_ends, block_count; /* in dense */
    int64_t block_capacity;

    /* Where the blocks are. A negative column means that the block is left out. */
    kith_signal labels, *features; /* features has one per type, with no width where it has none */
    int64_t content_column, raw_column, cleora_column, sketch_column, scalar_column;
    int64_t scalar_count;
    float *scalars; /* a row per example: label masses, then degrees */

    kith_net *net;
    kith_tensor *dense_input, *raw_input;
} kith_sketch_inputs;

/* Computes inputs->dense and inputs->raw. */
KITH_NODISCARD kith_status kith_sketch_fill(kith_sketch_inputs *inputs, const uint32_t *nodes,
                                            int64_t count);

/* Label blocks are a column per class, or a sketch where there are too many classes for that. */
int64_t kith_label_block_width(int64_t classes);
KITH_NODISCARD kith_status kith_fill_label_blocks(kith_sketch_inputs *inputs,
                                                  const kith_spreader *spreader);

/* Whitened Cleora vectors, and the sketch of each node's neighbourhood that is made from them. */
KITH_NODISCARD kith_status kith_fit_cleora_blocks(const kith_setting *setting,
                                                  const kith_view *view);
KITH_NODISCARD kith_status kith_fill_cleora_blocks(kith_sketch_inputs *inputs,
                                                   const kith_spreader *spreader);
int64_t kith_cleora_block_width(const kith_setting *setting);

/* The lengths that blocks are brought to. */
#define KITH_STRONG_BLOCK 3.0F
#define KITH_SKETCH_BLOCK 0.2F
#define KITH_SCALAR_SCALE 0.3F
