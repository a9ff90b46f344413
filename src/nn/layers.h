/* The layers that models are composed of. Each records itself on the tape and returns its output.
 * Names label parameters in the model file, so they differ within a net. */
#pragma once

#include "nn/net.h"

/* Inputs, which a feeder fills before each sweep. rows is usually &net->batch. */
kith_tensor *kith_dense_input(kith_net *net, const int64_t *rows, int64_t cols);

/* Each row has room for row_entries, for kernels that append. */
kith_tensor *kith_sparse_input(kith_net *net, int64_t cols, int64_t row_entries);

/* A sparse input that kith_feed_listed fills with some rows of a matrix. */
kith_tensor *kith_listed_input(kith_net *net, const int64_t *rows, int64_t cols);
KITH_NODISCARD kith_status kith_feed_listed(kith_net *net, kith_tensor *input, const kith_csr *from,
                                            const uint32_t *rows);

typedef enum {
    KITH_START_PLAIN,  /* weights and bias uniform in ±1 / sqrt(inputs), as PyTorch's are */
    KITH_START_GLOROT, /* with a bias of zero */
    KITH_START_ZERO    /* so that a net's first outputs favour no class */
} kith_start;

typedef struct {
    const int64_t *rows; /* reads only this many of x's rows; NULL for all */
    bool no_bias;
    kith_start start;
    kith_tensor *onto; /* adds the product to this, and returns it; then there is no bias */
} kith_linear_options;

/* x W + b, where x is the parts side by side: dense, sparse or both. */
kith_tensor *kith_linear_parts(kith_net *net, const char *name, kith_tensor *const *parts,
                               int count, int64_t width, kith_linear_options options);
kith_tensor *kith_linear(kith_net *net, const char *name, kith_tensor *x, int64_t width);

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
