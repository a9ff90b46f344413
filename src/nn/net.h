/* A small reverse-mode tape. A model records its layers once (layers.h, messages.h);
 * kith_net_finish then allocates every buffer, and each step replays the tape. A step allocates
 * only where its batch reaches more nodes than any before. */
#pragma once

#include "table/archive.h"

/* The first rows of a sparse input, transposed for the weights that read them. */
typedef struct kith_transposition {
    const int64_t *rows;
    kith_sparse_store store;
    struct kith_transposition *next;
} kith_transposition;

typedef struct kith_tensor {
    kith_matrix value, gradient;
    const int64_t *rows; /* where the current batch's number of rows is kept */
    bool needs_gradient;
    bool fed;      /* an input */
    bool constant; /* the same in every sweep */
    bool never_negative;
    int64_t gradient_rows; /* written so far in this backward sweep, or -1 */

    /* A sparse input has these in place of value's data. */
    bool is_sparse;
    kith_sparse sparse;
    int64_t sparse_room[4];
    kith_transposition *transpositions;

    /* Places on the tape: of the first and last layers that touch it, and of the first whose
     * backward step reads its value. They tell when its buffers are free for others. */
    int first_use, last_use, first_reread;
    bool lasting_gradient; /* the optimiser reads it */
    int64_t value_at, gradient_at;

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

    /* A linear layer's weights for a dense input. */
    const kith_tensor *dense_input;
    kith_panels panels; /* see kith_net_make_whole */

    /* The weights of a sparse input store no gradient. The optimiser forms it, a piece at a time,
     * from that input, transposed, and the layer's output gradient. */
    const kith_sparse *sparse_input;
    const kith_tensor *output;

    struct kith_parameter *next;
} kith_parameter;

typedef struct kith_net kith_net;

/* The first member of each layer's own struct. Its output may be an earlier layer's, to which it
 * adds. */
typedef struct kith_op {
    kith_status (*forward)(kith_net *net, struct kith_op *op);
    kith_status (*backward)(kith_net *net, struct kith_op *op);
    kith_tensor *output;
    struct kith_op *previous, *next;
} kith_op;

/* Fills a net's inputs with a full batch of examples. key is for its random choices. It is the
 * first member of a model's own struct. */
typedef struct kith_feeder {
    kith_status (*feed)(struct kith_feeder *self, const uint32_t *examples, uint64_t key);
} kith_feeder;

/* The memory that tensors are laid out in. */
typedef struct {
    kith_arena *arena;
    kith_matrix block;
} kith_slab;

struct kith_net {
    /* Set before recording. */
    kith_arena *arena;
    kith_device *device;
    int64_t batch;
    kith_net *twin; /* optional: a net of the same layers, whose parameters and slab this shares */

    /* Set by the model. */
    kith_feeder *feeder;
    bool fixed;  /* every batch is the same */
    bool varies; /* tensors have other numbers of rows in each batch */

    kith_status status; /* the first failure while recording */
    kith_tensor *tensors, *output;
    kith_parameter *parameters, *last_parameter;
    kith_op *first, *last;
    int length;

    /* Every parameter, padding included; and the same in bf16 where the device works in it. */
    kith_matrix values, rounded;
    int64_t flat_size;

    kith_slab kept, passing; /* for inputs and constants, and for what lasts within a step */
    struct kith_span *spans;

    int64_t training_sweeps; /* since the parameters were initialised */
    bool trainable;
    bool frozen;   /* a backward sweep may skip the parameters' gradients */
    bool warm;     /* the constants are computed */
    bool training; /* during this sweep */
    uint64_t key;  /* of this sweep's dropout */
};

/* ---- For layers ----
 *
 * After a failure these return NULL, as do layers that are given NULL, so a model needs no check
 * before kith_net_finish. */

void *kith_net_alloc(kith_net *net, size_t bytes);
kith_tensor *kith_net_tensor(kith_net *net, const int64_t *rows, int64_t cols);
kith_parameter *kith_net_parameter(kith_net *net, const char *layer, const char *part,
                                   kith_role role, int64_t rows, int64_t cols, float initial);

/* In fp32, for what a layer's forward step leaves for its backward one. */
kith_tensor *kith_net_notes(kith_net *net, const int64_t *rows, int64_t cols);

/* Declares that the layer about to be recorded reads x: in its backward step too, or not. */
void kith_net_reads(kith_net *net, kith_tensor *x, bool backward_too);
kith_tensor *kith_net_record(kith_net *net, kith_op *op);

/* For a writer of a gradient's first rows: gives them, and whether to add instead of setting. */
KITH_NODISCARD kith_status kith_tensor_claim(kith_tensor *tensor, int64_t rows,
                                             kith_matrix *gradient, bool *accumulate);

/* Adds scale dy to the first rows of x's gradient, if it has one. */
KITH_NODISCARD kith_status kith_tensor_add_gradient(kith_tensor *x, kith_matrix dy,
                                                    const uint32_t *dy_rows, int64_t count,
                                                    float scale);

/* ---- For models ---- */

/* Allocates. output is kept in fp32, so it cannot come from kith_transform. */
KITH_NODISCARD kith_status kith_net_finish(kith_net *net, kith_tensor *output, bool trainable);

/* Lays the tensors out for their current numbers of rows. A feeder calls it when it has changed
 * those, before it fills the inputs. */
KITH_NODISCARD kith_status kith_net_arrange(kith_net *net);

/* Points the tensors into the slabs, which a twin may have moved. */
void kith_net_bind(kith_net *net);

KITH_NODISCARD kith_status kith_net_initialise(kith_net *net, uint64_t key);

/* All parameters, as one group of an archive. */
KITH_NODISCARD kith_status kith_net_save(const kith_net *net, kith_archive *archive,
                                         const char *group);
KITH_NODISCARD kith_status kith_net_load(kith_net *net, const kith_archive *archive,
                                         const char *group);

/* Has the linear layers multiply whole numbers in their forward steps: bytes, where the input is
 * never negative. The net may run only until the arena is cleared, or this is called again. */
KITH_NODISCARD kith_status kith_net_make_whole(kith_arena *arena, kith_net *net);

/* Call after writing to the parameters' values. */
KITH_NODISCARD kith_status kith_net_refresh(kith_net *net);

/* A parameter's part of a flat buffer that is shaped like net->values. */
kith_matrix kith_parameter_in(const kith_parameter *parameter, kith_matrix flat);

/* Learned numbers, without padding or statistics. */
int64_t kith_net_size(const kith_net *net);

KITH_NODISCARD kith_status kith_net_forward(kith_net *net, bool training, uint64_t key);

/* From output->gradient to every parameter's. */
KITH_NODISCARD kith_status kith_net_backward(kith_net *net);
