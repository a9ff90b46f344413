/* A caller's raw values, as a node type of one row, which the encoders read as they read a graph.
 */
#pragma once

#include "features/encoder.h"
#include "models/model.h"

typedef struct {
    kith_node_type type;
    kith_encoder encoder;
    kith_sparse rows; /* what kith_row_reader_read gives */

    /* Per column. */
    uint64_t (*offsets)[2];
    char **tags;
} kith_row_reader;

/* For a model of one node type. It does not move once opened. */
KITH_NODISCARD kith_status kith_row_reader_open(kith_arena *arena, kith_device *device,
                                                const kith_model *model, int64_t block_rows,
                                                kith_row_reader *out);

/* Sets reader->rows from these rows of the columns, as kith_score takes them. */
KITH_NODISCARD kith_status kith_row_reader_read(kith_row_reader *reader, const void *const *columns,
                                                int64_t first, int64_t count);

kith_input kith_input_of(const kith_column *column);
