/* What the layers that pass messages share. */
#pragma once

#include "nn/messages.h"

typedef struct {
    kith_op op;
    kith_edges *edges;
    kith_tensor *x;
    bool adds;
    kith_parameter *bias;
    float scale;
} kith_passing;

/* Not yet recorded, and without its steps. */
kith_passing *kith_passing_new(kith_net *net, const char *name, kith_edges *edges, kith_tensor *x,
                               int64_t width, kith_addend addend);

kith_matrix kith_passing_addend(const kith_passing *self);

/* Begins a backward step: finds the bias's gradient, and transposes the edges. */
KITH_NODISCARD kith_status kith_passing_turn(kith_net *net, const kith_passing *self);
