/* A caller's raw values, as a network's input. They pass through a node type of one row, which the
 * encoders read as they read a graph. */
#pragma once

#include "features/summaries.h"
#include "models/model.h"

typedef struct {
    int input_count;
    kith_input *inputs; /* the columns, and then the relations */

    /* What kith_row_reader_read gives. */
    kith_matrix dense;
    kith_sparse tokens;

    kith_node_type type;
    kith_encoder encoder;
    kith_pool pool;

    /* Per input. */
    uint64_t (*offsets)[2];
    char **tags;
    const char **neighbour_types;
} kith_row_reader;

/* For a model that kith_can_pack, with its summaries or empty ones. It does not move once opened.
 */
KITH_NODISCARD kith_status kith_row_reader_open(kith_arena *arena, kith_device *device,
                                                const kith_model *model,
                                                const kith_summaries *summaries, int64_t block_rows,
                                                kith_row_reader *out);

/* Reads these rows of the columns, as kith_score takes them. */
KITH_NODISCARD kith_status kith_row_reader_read(kith_row_reader *reader, const void *const *columns,
                                                int64_t first, int64_t count);
