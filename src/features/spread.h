/* Spreading a signal from one node type to the labelled type, along paths that the schema gives. */
#pragma once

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

/* Every path of one way; those of two, up to a budget, there-and-back ones first; and, for the
 * labelled type or one that those do not reach, hops of the merged graph. */
KITH_NODISCARD kith_status kith_paths_to(kith_arena *arena, const kith_view *view, int source,
                                         kith_paths *out);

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

KITH_NODISCARD kith_status kith_spreader_new(kith_arena *arena, const kith_view *view,
                                             kith_spreader *out);

/* The buffers for spreading signals of one width. */
typedef struct {
    kith_matrix signal; /* the caller fills this: a row per node of the source type */
    kith_matrix near, far, arrived;
} kith_spread_space;

KITH_NODISCARD kith_status kith_spread_space_new(kith_arena *arena, kith_device *device,
                                                 const kith_spreader *spreader, int source,
                                                 int64_t width, kith_spread_space *out);

/* Receives what arrived along one path: a row per listed node. */
typedef kith_status (*kith_arrival)(void *user, int path, kith_matrix arrived);

/* nodes are some of those that the view was opened for. */
KITH_NODISCARD kith_status kith_spread(const kith_spreader *spreader, const kith_paths *paths,
                                       kith_spread_space *space, const uint32_t *nodes,
                                       int64_t count, kith_arrival receive, void *user);
