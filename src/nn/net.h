/* A small reverse-mode tape. A model records its layers once (layers.h); kith_net_finish then
 * allocates every buffer, and each step replays the tape without allocating. */
#pragma once

#include "table/archive.h"

typedef struct kith_tensor {
    kith_matrix value, gradient; /* their rows are those of the current batch */
    int64_t capacity;            /* in rows */
    bool needs_gradient;
    bool has_gradient; /* written during this backward sweep, so further writers add */

    /* A sparse input has these in place of value's data. */
    int64_t row_entries; /* the most that a row can hold; zero for a dense tensor */
    kith_sparse sparse, transposed;

    struct kith_tensor *next;
} kith_tensor;

typedef enum {
    KITH_WEIGHT,   /* read by products, at the device's precision; starts uniform in ±initial */
    KITH_BIAS,     /* starts uniform in ±initial */
    KITH_SCALING,  /* starts at initial */
    KITH_STATISTIC /* starts at initial, and has no gradient */
} kith_role;

typedef struct kith_parameter {
    const char *name;
    kith_role role;
    float initial;
    int64_t offset;      /* in the flat buffers */
    kith_matrix value;   /* fp32 */
    kith_matrix operand; /* what products read: value, or its bf16 copy */
    kith_matrix gradient;

    /* The weights of a sparse input store no gradient. The optimiser forms it, a piece at a time,
     * from that input and the layer's output gradient. */
    const kith_tensor *sparse_input, *output;

    struct kith_parameter *next;
} kith_parameter;

typedef struct kith_net kith_net;

/* The first member of each layer's own struct. */
typedef struct kith_op {
    kith_status (*forward)(kith_net *net, struct kith_op *op);
    kith_status (*backward)(kith_net *net, struct kith_op *op);
    kith_tensor *output;
    struct kith_op *previous, *next;
} kith_op;

struct kith_net {
    kith_arena *arena;
    kith_device *device;
    kith_status status; /* the first failure while recording */
    kith_tensor *tensors, *output;
    kith_parameter *parameters, *last_parameter;
    kith_op *first, *last;

    /* Every parameter, padding included; and the same in bf16 where the device works in it. */
    kith_matrix values, rounded;
    int64_t flat_size;

    bool training; /* during this sweep */
    uint64_t key;  /* of this sweep's dropout */
};

/* For layers. After a failure these return NULL, as do layers that are given NULL, so a model
 * needs no check before kith_net_finish. */
void *kith_net_alloc(kith_net *net, size_t bytes);
kith_tensor *kith_net_tensor(kith_net *net, int64_t capacity, int64_t cols);
kith_parameter *kith_net_parameter(kith_net *net, const char *layer, const char *part,
                                   kith_role role, int64_t rows, int64_t cols, float initial);
kith_tensor *kith_net_record(kith_net *net, kith_op *op);

/* Sets the current batch's rows. */
void kith_tensor_resize(kith_tensor *tensor, int64_t rows);

/* For a writer of a gradient: whether to add to it instead of setting it. */
bool kith_tensor_claim_gradient(kith_tensor *tensor);

/* Allocates. output must come from a linear layer, and is kept in fp32. */
KITH_NODISCARD kith_status kith_net_finish(kith_net *net, kith_tensor *output, bool trainable);

KITH_NODISCARD kith_status kith_net_initialise(kith_net *net, uint64_t key);

/* All parameters, as one group of an archive. */
KITH_NODISCARD kith_status kith_net_save(const kith_net *net, kith_archive *archive,
                                         const char *group);
KITH_NODISCARD kith_status kith_net_load(kith_net *net, const kith_archive *archive,
                                         const char *group);

/* Call after writing to the parameters' values. */
KITH_NODISCARD kith_status kith_net_refresh(kith_net *net);

/* A parameter's part of a flat buffer that is shaped like net->values. */
kith_matrix kith_parameter_in(const kith_parameter *parameter, kith_matrix flat);

/* Learned numbers, without padding or statistics. */
int64_t kith_net_size(const kith_net *net);

KITH_NODISCARD kith_status kith_net_forward(kith_net *net, bool training, uint64_t key);

/* From output->gradient to every parameter's. */
KITH_NODISCARD kith_status kith_net_backward(kith_net *net);
