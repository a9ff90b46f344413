/* A grid of training options, as "model=gcn,sage width=16,64". */
#pragma once

#include "base/json.h"

/* The 480 APPNP networks of GCond's study. */
#define KITH_USUAL_GRID                                                 \
    "model=appnp preset=condensed epochs=100 checks=5 hops=2,4,6,8,10 " \
    "width=16,32,64,128,256,512 alpha=0.1,0.2 "                         \
    "activation=sigmoid,tanh,relu,identity,softplus,leaky-relu,relu6,elu"

/* An array with every combination, as options by name on top of those in base. Options that a
 * combination's model has no use for are left out, and then so are repeats. *axes lists the names
 * that have several values. */
KITH_NODISCARD kith_status kith_grid_expand(kith_arena *arena, const char *grid, json_t *base,
                                            json_t **recipes, json_t **axes);
