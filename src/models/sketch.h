/* The default sketch model: blocks of spread labels, spread features and Cleora sketches, into a
 * small residual network. docs/sketch-models.md gives the recipe and its reasons. */
#pragma once

#include "base/job.h"
#include "features/collage.h"
#include "features/content.h"
#include "features/spread.h"
#include "models/family.h"

/* A signal that is spread along paths, each of which fills one block. */
typedef struct {
    kith_paths paths;
    int64_t width, column; /* of one block, and of the first */
} kith_block_run;

typedef struct {
    kith_inputs inputs;
    const kith_setting *setting;
    kith_arena *arena;
    const uint32_t *nodes;
    int64_t classes;
    int hops; /* of the longest path */

    kith_matrix dense; /* a row per example; may be cold */
    kith_csr raw;      /* the node's own sparse features; no columns when they are left out */
    uint32_t *block_ends, block_count; /* in dense */
    int64_t block_capacity;

    /* Where the blocks are. A negative column means that the block is left out. */
    int type_count, target;
    kith_block_run labels,
        *features; /* features has one per type, with no width where it has none */
    int64_t content_column, raw_column, cleora_column, sketch_column, scalar_column;
    int64_t scalar_count; /* label masses, then degrees */

    /* While dense is being filled. Blocks arrive as they are, and get their length at the end. */
    kith_collage collage;
    kith_encoder *encoders; /* per type */
    kith_content *contents; /* likewise */

    kith_net *net;
    kith_tensor *dense_input, *raw_input;
} kith_sketch_inputs;

/* The recipe's longest path, and whether that and its other blocks need only near views. */
int kith_sketch_hops(const kith_options *recipe);
bool kith_sketch_stays_near(const kith_options *recipe);

/* Of the inputs and the signals: bf16 for a large graph, whatever the products are in. */
kith_dtype kith_sketch_storage(const kith_setting *setting);

/* Sets where the blocks are, and their names. Any view will do. */
KITH_NODISCARD kith_status kith_sketch_lay_out(kith_sketch_inputs *inputs, const kith_view *view);

/* Computes inputs->dense and inputs->raw. */
KITH_NODISCARD kith_status kith_sketch_fill(kith_sketch_inputs *inputs, int64_t count);

/* Calls kith_job_foresee for the inputs of this many nodes. */
KITH_NODISCARD kith_status kith_sketch_foresee(const kith_setting *setting, int64_t count,
                                               kith_needs *needs);

/* What may stay in memory to save time, and still leave room to propagate. */
int64_t kith_sketch_input_room(kith_needs needs);

/* Label blocks are a column per class, or a sketch where there are too many classes for that. */
int64_t kith_label_block_width(int64_t classes);
KITH_NODISCARD kith_status kith_fill_label_blocks(kith_sketch_inputs *inputs,
                                                  const kith_spreader *spreader);
KITH_NODISCARD kith_status kith_finish_label_blocks(const kith_sketch_inputs *inputs,
                                                    kith_matrix rows);

/* Whitened Cleora vectors, and the sketch of each node's neighbourhood that is made from them. */
KITH_NODISCARD kith_status kith_fit_cleora_blocks(const kith_setting *setting);
KITH_NODISCARD kith_status kith_fill_cleora_blocks(kith_sketch_inputs *inputs,
                                                   const kith_spreader *spreader);
int64_t kith_cleora_block_width(const kith_setting *setting);

/* The most components of a type that is not the labelled one. */
enum { KITH_OTHER_CONTENT = 64 };

/* The lengths that blocks are brought to. */
#define KITH_STRONG_BLOCK 3.0F
#define KITH_SKETCH_BLOCK 0.2F
#define KITH_SCALAR_SCALE 0.3F
