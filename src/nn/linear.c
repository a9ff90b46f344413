/* The linear layer. */
#include "kernels/panels.h"
#include "nn/layers.h"

#include <stdio.h>

typedef struct {
    kith_tensor *x;
    kith_parameter *weight;
} linear_part;

typedef struct {
    kith_op op;
    kith_parameter *bias; /* or NULL */
    bool adds;
    int count;
    linear_part parts[];
} linear;

/* The kernel reads all of its weights for every few rows, so it gets bands that stay in the cache.
 * It rounds spans of this many inputs apart anyway. */
static kith_status apply_in_bands(kith_device *device, kith_matrix y, kith_matrix x,
                                  const kith_panels *all)
{
    enum { BAND_INPUTS = 1024 };
    const int64_t per_word = 4 / (int64_t)kith_dtype_bytes(all->dtype);
    for (int64_t first = 0; first < all->inputs; first += BAND_INPUTS) {
        kith_panels band = *all;
        band.inputs = kith_min(BAND_INPUTS, all->inputs - first);
        band.words += first / per_word * KITH_PANEL;
        KITH_TRY(KITH_RUN(device, apply, y, kith_columns(x, first, band.inputs), &band));
    }
    return KITH_OK;
}

/* Dense parts go first, so that the first product can write the bias. */
static kith_status linear_forward(kith_net *net, kith_op *op)
{
    const linear *self = (linear *)op;
    const kith_matrix y = op->output->value;
    kith_matrix bias = self->bias ? self->bias->value : (kith_matrix){0};
    bool started = self->adds;
    for (const linear_part *part = self->parts; part < self->parts + self->count; part++) {
        if (part->x->is_sparse || part->weight->panels.words) continue;
        KITH_TRY(KITH_RUN(net->device, gemm,
                          &(kith_gemm){.c = y,
                                       .a = kith_rows(part->x->value, 0, y.rows),
                                       .b = part->weight->operand,
                                       .accumulate = started,
                                       .bias = started ? NULL : bias.data,
                                       .rows_vary = net->varies}));
        started = true;
    }
    bias.stride = 0;
    if (!started) KITH_TRY(kith_matrix_assign(y, bias));
    for (const linear_part *part = self->parts; part < self->parts + self->count; part++) {
        if (part->x->is_sparse)
            KITH_TRY(KITH_RUN(net->device, project, y, &part->x->sparse, part->weight->operand));
        if (part->weight->panels.words)
            KITH_TRY(apply_in_bands(net->device, y, part->x->value, &part->weight->panels));
    }
    return KITH_OK;
}

kith_status kith_net_make_whole(kith_arena *arena, kith_net *net)
{
    for (kith_parameter *p = net->parameters; p; p = p->next)
        if (p->dense_input)
            KITH_TRY(kith_panels_pack(
                arena, p->value, p->dense_input->never_negative ? KITH_I8 : KITH_I16, &p->panels));
    return KITH_OK;
}

static kith_status linear_backward(kith_net *net, kith_op *op)
{
    const linear *self = (linear *)op;
    const kith_matrix dy = op->output->gradient;
    for (const linear_part *part = self->parts; part < self->parts + self->count; part++) {
        if (part->x->is_sparse) continue;
        if (!net->frozen)
            KITH_TRY(
                KITH_RUN(net->device, gemm,
                         &(kith_gemm){part->weight->gradient, kith_rows(part->x->value, 0, dy.rows),
                                      dy, .transpose_a = true, .rows_vary = net->varies}));
        if (!part->x->needs_gradient) continue;
        kith_gemm back = {
            .a = dy, .b = part->weight->operand, .transpose_b = true, .rows_vary = net->varies};
        KITH_TRY(kith_tensor_claim(part->x, dy.rows, &back.c, &back.accumulate));
        KITH_TRY(KITH_RUN(net->device, gemm, &back));
    }
    return self->bias && !net->frozen
               ? KITH_RUN(net->device, column_sums, self->bias->gradient.data, dy)
               : KITH_OK;
}

/* Layers that read the same rows of a sparse input share their transposition. */
static void read_sparse(kith_net *net, kith_tensor *x, kith_parameter *weight, kith_tensor *y)
{
    kith_transposition **turned = &x->transpositions;
    while (*turned && (*turned)->rows != y->rows) turned = &(*turned)->next;
    if (!*turned) *turned = kith_net_alloc(net, sizeof **turned);
    if (!*turned) return;
    (*turned)->rows = y->rows;
    weight->sparse_input = &(*turned)->store.a;
    weight->output = y;
    y->lasting_gradient = true;
}

kith_tensor *kith_linear_parts(kith_net *net, const char *name, kith_tensor *const *parts,
                               int count, int64_t width, kith_linear_options options)
{
    linear *self = kith_net_alloc(net, sizeof *self + (size_t)count * sizeof *self->parts);
    if (!self) return NULL;
    const int64_t *rows = options.rows ? options.rows : parts[0]->rows;
    kith_tensor *y = options.onto ? options.onto : kith_net_tensor(net, rows, width);
    if (!y) return NULL;
    y->needs_gradient = true;
    y->never_negative = false;
    self->op = (kith_op){.forward = linear_forward, .backward = linear_backward, .output = y};
    self->adds = options.onto != NULL;
    self->count = count;

    int64_t inputs = 0, first = 0;
    for (int i = 0; i < count; i++) inputs += parts[i]->value.cols;
    const float bounds[] = {[KITH_START_PLAIN] = 1 / sqrtf((float)inputs),
                            [KITH_START_GLOROT] = sqrtf(6 / (float)(inputs + width)),
                            [KITH_START_ZERO] = 0};
    for (int i = 0; i < count; first += parts[i++]->value.cols) {
        /* Each part's weights are named after the input column at which the part starts. */
        char part[32];
        snprintf(part, sizeof part, "weight.%lld", (long long)first);
        kith_parameter *weight = kith_net_parameter(
            net, name, part, KITH_WEIGHT, parts[i]->value.cols, width, bounds[options.start]);
        self->parts[i] = (linear_part){parts[i], weight};
        kith_net_reads(net, parts[i], true);
        if (weight && parts[i]->is_sparse) read_sparse(net, parts[i], weight, y);
        if (weight && !parts[i]->is_sparse) weight->dense_input = parts[i];
    }
    if (!options.no_bias && !options.onto)
        self->bias =
            kith_net_parameter(net, name, "bias", KITH_BIAS, 1, width,
                               options.start == KITH_START_PLAIN ? bounds[options.start] : 0);
    return kith_net_record(net, &self->op);
}

kith_tensor *kith_linear(kith_net *net, const char *name, kith_tensor *x, int64_t width)
{
    return kith_linear_parts(net, name, &x, 1, width, (kith_linear_options){0});
}
