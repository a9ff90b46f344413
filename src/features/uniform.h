/* Every node of a view, whatever its type, as a row of one matrix. Each type with features has
 * columns of its own. A type without takes the mean of its neighbours that are nearer to features,
 * and where no type has any, every node gets its position in the graph. */
#pragma once

#include "features/encoder.h"
#include "features/positions.h"

/* What becomes of a type that has category, tags, text or sparse columns. */
typedef enum {
    KITH_TOKENS_SPARSE, /* they stay apart from the dense row; only where the graph has one type */
    KITH_TOKENS_DENSE,
    KITH_TOKENS_COMPONENTS, /* its content stands for all of its columns */
    KITH_ALL_COMPONENTS     /* and so does that of every other type with features */
} kith_token_form;

/* The positions of the latest snapshot, for when it is filled again and again. */
typedef struct {
    kith_arena *arena;
    int64_t period;
    kith_matrix all; /* left out until they are there */
} kith_kept_positions;

typedef struct {
    kith_positions positions; /* its widths matter only where no type has features */
    kith_token_form form;
    float length;              /* of a typical row */
    kith_kept_positions *kept; /* or NULL */

    /* Set by kith_uniform_load. */
    kith_encoder *encoders; /* per type */
    int64_t *columns;       /* where each type's start, and then the dense width */
    int64_t dense_width, sparse_width;
} kith_uniform_rows;

bool kith_view_has_features(const kith_view *view);

KITH_NODISCARD kith_status kith_uniform_fit(const kith_uniform_rows *rows, const kith_view *view,
                                            int64_t content_width);
KITH_NODISCARD kith_status kith_uniform_load(kith_arena *arena, kith_uniform_rows *rows,
                                             const kith_view *view);

/* Fills y, which holds zeros and may be cold, with the dense rows of some nodes, numbered by
 * kith_number_types. nodes is NULL for all. Only these, and those whose mean they take, are
 * encoded. */
KITH_NODISCARD kith_status kith_uniform_fill(const kith_uniform_rows *rows, const kith_view *view,
                                             const uint32_t *nodes, kith_matrix y);
