/* The layers that models are composed of. Each records itself on the tape and returns its output.
 * Names label parameters in the model file, so they differ within a net. */
#pragma once

#include "nn/net.h"

/* Inputs, which a feeder fills before each sweep. */
kith_tensor *kith_dense_input(kith_net *net, int64_t capacity, int64_t cols);
kith_tensor *kith_sparse_input(kith_net *net, int64_t capacity, int64_t cols, int64_t row_entries);

/* x W + b, where x is the parts side by side: dense, sparse or both. Weights and bias start
 * uniform in ±1 / sqrt(width of x), as PyTorch's do. */
kith_tensor *kith_linear_parts(kith_net *net, const char *name, kith_tensor *const *parts,
                               int count, int64_t width);
kith_tensor *kith_linear(kith_net *net, const char *name, kith_tensor *x, int64_t width);

/* A linear layer that starts at zero, so that a net's first outputs favour no class. */
kith_tensor *kith_linear_from_zero(kith_net *net, const char *name, kith_tensor *x, int64_t width);

typedef enum { KITH_IDENTITY, KITH_RELU, KITH_LEAKY_RELU, KITH_ELU } kith_activation;

/* residual + dropout(activation(norm(x))), in one pass. Zero leaves a step out. */
typedef struct {
    kith_norm norm;
    kith_activation activation;
    float dropout;
    kith_column_groups groups;
    kith_tensor *residual;
} kith_transform_steps;

kith_tensor *kith_transform(kith_net *net, const char *name, kith_tensor *x,
                            kith_transform_steps steps);

kith_tensor *kith_add(kith_net *net, kith_tensor *a, kith_tensor *b);

/* A sparse input loses its dropped entries in place. */
kith_tensor *kith_drop(kith_net *net, kith_tensor *x, float rate);
