/* Spreading a signal from one node type to the labelled type, along paths that the schema gives. */
#pragma once

#include "base/ranks.h"
#include "features/propagate.h"

/* One or two ways out from the labelled type; or, with none, some hops of the merged graph. */
typedef struct {
    int length;
    kith_way ways[2];
    int hops;
} kith_path;

typedef struct {
    int source; /* the type that the signal is on */
    int count;
    kith_path *paths;
} kith_paths;

enum { KITH_LONGEST_WAYS = 2, KITH_LONGEST_PATH = 8 };

/* Every path of one way; those of two, up to a budget, there-and-back ones first; and, for the
 * labelled type or one that those do not reach, hops of the merged graph. None is longer than
 * `hops`, and the merged graph is left out unless that is above KITH_LONGEST_WAYS. */
KITH_NODISCARD kith_status kith_paths_to(kith_arena *arena, const kith_view *view, int source,
                                         int hops, kith_paths *out);

/* As "cites>, <writes" or "4 hops". */
KITH_NODISCARD kith_status kith_path_name(kith_arena *arena, const kith_view *view, kith_path path,
                                          char **out);

/* A view's normalised steps. */
typedef struct {
    const kith_view *view;
    kith_step *ways;
    kith_merged merged;
    kith_step hop;
} kith_spreader;

/* Only a whole snapshot can be merged. */
KITH_NODISCARD kith_status kith_spreader_new(kith_arena *arena, const kith_view *view, bool merges,
                                             kith_spreader *out);

/* A signal, which is spread in slices of its columns: as few as fit the memory budget. */
typedef struct {
    const kith_paths *paths;
    kith_portion columns;
    kith_dtype dtype;
    /* Writes the slice that starts at a column, with a row per node of the source type. */
    kith_status (*fill)(void *user, int64_t column, kith_matrix slice);
    /* Receives what arrived of it along one path, with a row per listed node. */
    kith_status (*receive)(void *user, int path, int64_t column, kith_matrix arrived);
    void *user;
} kith_signal;

/* The buffers for spreading a signal. */
typedef struct {
    kith_matrix signal, near, far, arrived;
} kith_spread_space;

KITH_NODISCARD kith_status kith_spread_space_new(kith_arena *arena, kith_device *device,
                                                 const kith_spreader *spreader,
                                                 const kith_signal *signal, kith_spread_space *out);

/* nodes are some of those that the view was opened for. */
KITH_NODISCARD kith_status kith_spread(const kith_spreader *spreader, const kith_signal *signal,
                                       const kith_spread_space *space, const uint32_t *nodes,
                                       int64_t count);
