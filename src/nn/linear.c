/* Inputs, and the linear layer that reads them. */
#include "nn/layers.h"

#include <stdio.h>

kith_tensor *kith_dense_input(kith_net *net, int64_t capacity, int64_t cols)
{
    return kith_net_tensor(net, capacity, cols);
}

kith_tensor *kith_sparse_input(kith_net *net, int64_t capacity, int64_t cols, int64_t row_entries)
{
    kith_tensor *input = kith_net_tensor(net, capacity, cols);
    if (input) input->row_entries = kith_max(row_entries, 1);
    return input;
}

typedef struct {
    kith_tensor *x;
    kith_parameter *weight;
} linear_part;

typedef struct {
    kith_op op;
    kith_parameter *bias;
    int count;
    linear_part parts[];
} linear;

/* Dense parts go first, so that the first product can write the bias. */
static kith_status linear_forward(kith_net *net, kith_op *op)
{
    const linear *self = (linear *)op;
    kith_tensor_resize(op->output, self->parts[0].x->value.rows);
    const kith_matrix y = op->output->value;
    bool started = false;
    for (const linear_part *part = self->parts; part < self->parts + self->count; part++) {
        if (part->x->row_entries) continue;
        KITH_TRY(KITH_RUN(net->device, gemm,
                          &(kith_gemm){.c = y,
                                       .a = part->x->value,
                                       .b = part->weight->operand,
                                       .accumulate = started,
                                       .bias = started ? NULL : self->bias->value.data}));
        started = true;
    }
    if (!started) {
        kith_matrix repeated = self->bias->value;
        repeated.stride = 0;
        KITH_TRY(kith_matrix_assign(y, repeated));
    }
    for (const linear_part *part = self->parts; part < self->parts + self->count; part++)
        if (part->x->row_entries)
            KITH_TRY(KITH_RUN(net->device, project, y, &part->x->sparse, part->weight->operand));
    return KITH_OK;
}

static kith_status linear_backward(kith_net *net, kith_op *op)
{
    const linear *self = (linear *)op;
    const kith_matrix dy = op->output->gradient;
    for (const linear_part *part = self->parts; part < self->parts + self->count; part++) {
        if (part->x->row_entries) continue;
        KITH_TRY(KITH_RUN(
            net->device, gemm,
            &(kith_gemm){
                .c = part->weight->gradient, .a = part->x->value, .b = dy, .transpose_a = true}));
        if (!part->x->needs_gradient) continue;
        KITH_TRY(KITH_RUN(net->device, gemm,
                          &(kith_gemm){.c = part->x->gradient,
                                       .a = dy,
                                       .b = part->weight->operand,
                                       .transpose_b = true,
                                       .accumulate = kith_tensor_claim_gradient(part->x)}));
    }
    return KITH_RUN(net->device, column_sums, self->bias->gradient.data, dy);
}

kith_tensor *kith_linear_parts(kith_net *net, const char *name, kith_tensor *const *parts,
                               int count, int64_t width)
{
    linear *self = kith_net_alloc(net, sizeof *self + (size_t)count * sizeof *self->parts);
    kith_tensor *y = self ? kith_net_tensor(net, parts[0]->capacity, width) : NULL;
    if (!y) return NULL;
    y->needs_gradient = true;
    self->op = (kith_op){.forward = linear_forward, .backward = linear_backward, .output = y};
    self->count = count;

    int64_t fan_in = 0, first = 0;
    for (int i = 0; i < count; i++) fan_in += parts[i]->value.cols;
    const float bound = 1 / sqrtf((float)fan_in);
    for (int i = 0; i < count; first += parts[i++]->value.cols) {
        /* Each part's weights are named after the input column at which the part starts. */
        char part[32];
        snprintf(part, sizeof part, "weight.%lld", (long long)first);
        kith_parameter *weight =
            kith_net_parameter(net, name, part, KITH_WEIGHT, parts[i]->value.cols, width, bound);
        self->parts[i] = (linear_part){parts[i], weight};
        if (!weight || !parts[i]->row_entries) continue;
        weight->sparse_input = parts[i];
        weight->output = y;
    }
    self->bias = kith_net_parameter(net, name, "bias", KITH_BIAS, 1, width, bound);
    return kith_net_record(net, &self->op);
}

kith_tensor *kith_linear(kith_net *net, const char *name, kith_tensor *x, int64_t width)
{
    return kith_linear_parts(net, name, &x, 1, width);
}

kith_tensor *kith_linear_from_zero(kith_net *net, const char *name, kith_tensor *x, int64_t width)
{
    kith_tensor *y = kith_linear(net, name, x, width);
    if (!y) return NULL;
    const linear *self = (linear *)net->last;
    self->parts[0].weight->initial = self->bias->initial = 0;
    return y;
}
