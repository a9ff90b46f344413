/* Where each node sits in the graph, as whitened Cleora vectors: the stand-in for features. */
#pragma once

#include "features/propagate.h"
#include "table/archive.h"

typedef struct {
    kith_device *device;
    kith_archive *archive;
    int64_t cleora_width, width; /* before whitening, and after */
    uint64_t key;
} kith_positions;

/* Fits and stores the whitening. sample receives the whitened vectors that it was fitted on. */
KITH_NODISCARD kith_status kith_positions_fit(kith_arena *arena, const kith_positions *positions,
                                              const kith_view *view, kith_matrix *sample);

/* A row per node of the merged graph, which may be cold. All ranks call this, as they do the fit.
 */
KITH_NODISCARD kith_status kith_positions_of(kith_arena *arena, const kith_positions *positions,
                                             const kith_view *view, const kith_merged *merged,
                                             kith_matrix *out);

/* y gets just these nodes' rows, brought to this length. It may be cold. A rank does this alone. */
KITH_NODISCARD kith_status kith_positions_fill(const kith_positions *positions,
                                               const kith_view *view, const kith_merged *merged,
                                               const uint32_t *nodes, float length, kith_matrix y);
