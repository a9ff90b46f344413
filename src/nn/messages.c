#include "nn/passing.h"

kith_matrix kith_passing_addend(const kith_passing *self)
{
    if (!self->bias) return self->adds ? self->op.output->value : (kith_matrix){0};
    kith_matrix repeated = self->bias->value;
    repeated.stride = 0;
    return repeated;
}

kith_status kith_passing_turn(kith_net *net, const kith_passing *self)
{
    kith_edges *edges = self->edges;
    if (self->bias)
        KITH_TRY(KITH_RUN(net->device, column_sums, self->bias->gradient.data,
                          self->op.output->gradient));
    if (edges->turned || !(self->x->needs_gradient || edges->needs_places)) return KITH_OK;
    const int64_t entries = (int64_t)edges->a.begin[edges->a.rows];
    if (edges->needs_places && entries > UINT32_MAX)
        return kith_fail(KITH_ENOMEM, "a batch of attention has over 2^32 edges");
    if (edges->needs_places)
        KITH_TRY(KITH_RESERVE(net->arena, &edges->places, &edges->place_room, entries));
    KITH_TRY(kith_sparse_reserve(net->arena, &edges->transposed, edges->a.cols, entries));
    edges->turned = true;
    return KITH_RUN(net->device, transpose, &edges->transposed.a, &edges->a, edges->places);
}

kith_passing *kith_passing_new(kith_net *net, const char *name, kith_edges *edges, kith_tensor *x,
                               int64_t width, kith_addend addend)
{
    kith_passing *self = kith_net_alloc(net, sizeof *self);
    if (!self || !x) return NULL;
    kith_tensor *y = addend.onto ? addend.onto : kith_net_tensor(net, &edges->a.rows, width);
    if (!y) return NULL;
    *self = (kith_passing){.op.output = y, .edges = edges, .x = x, .adds = addend.onto != NULL};
    if (addend.bias && !addend.onto)
        self->bias = kith_net_parameter(net, name, "bias", KITH_BIAS, 1, width, 0);
    y->needs_gradient |= x->needs_gradient || self->bias;
    return self;
}

static kith_status aggregate_forward(kith_net *net, kith_op *op)
{
    const kith_passing *self = (kith_passing *)op;
    return KITH_RUN(net->device, spmm,
                    &(kith_spmm){op->output->value, self->x->value, self->edges->a,
                                 .restart = kith_passing_addend(self), .scale = self->scale,
                                 .restart_scale = 1});
}

static kith_status aggregate_backward(kith_net *net, kith_op *op)
{
    const kith_passing *self = (kith_passing *)op;
    KITH_TRY(kith_passing_turn(net, self));
    if (!self->x->needs_gradient) return KITH_OK;
    bool accumulate;
    kith_spmm job = {.x = op->output->gradient,
                     .a = self->edges->transposed.a,
                     .scale = self->scale,
                     .restart_scale = 1};
    KITH_TRY(kith_tensor_claim(self->x, job.a.rows, &job.y, &accumulate));
    if (accumulate) job.restart = job.y;
    return KITH_RUN(net->device, spmm, &job);
}

kith_tensor *kith_aggregate(kith_net *net, const char *name, kith_edges *edges, kith_tensor *x,
                            float scale, kith_addend addend)
{
    kith_passing *self = kith_passing_new(net, name, edges, x, x ? x->value.cols : 0, addend);
    if (!self) return NULL;
    self->op.forward = aggregate_forward;
    self->op.backward = aggregate_backward;
    self->op.output->constant = x->constant && !self->op.output->needs_gradient;
    self->op.output->never_negative =
        x->never_negative && scale > 0 && !addend.onto && !addend.bias;
    self->scale = scale;
    kith_net_reads(net, x, false);
    return kith_net_record(net, &self->op);
}

typedef struct {
    kith_op op;
    kith_tensor *x;
    const kith_chosen_rows *list;
    float scale;
} moving;

static kith_status take_forward(kith_net *net, kith_op *op)
{
    const moving *self = (moving *)op;
    (void)net;
    return kith_matrix_gather(op->output->value, self->x->value, self->list->rows);
}

static kith_status take_backward(kith_net *net, kith_op *op)
{
    const moving *self = (moving *)op;
    kith_copy job = {.x = op->output->gradient,
                     .to_rows = self->list->rows,
                     .count = self->list->count,
                     .scale = 1};
    KITH_TRY(kith_tensor_claim(self->x, *self->x->rows, &job.y, &job.accumulate));
    if (!job.accumulate) KITH_TRY(kith_matrix_zero(job.y));
    job.accumulate = true;
    return KITH_RUN(net->device, copy, &job);
}

kith_tensor *kith_take_rows(kith_net *net, kith_tensor *x, const kith_chosen_rows *list)
{
    moving *self = kith_net_alloc(net, sizeof *self);
    kith_tensor *y = self ? kith_net_tensor(net, &list->count, x->value.cols) : NULL;
    if (!y) return NULL;
    *self = (moving){{take_forward, take_backward, .output = y}, .x = x, .list = list};
    y->needs_gradient = x->needs_gradient;
    kith_net_reads(net, x, false);
    return kith_net_record(net, &self->op);
}

static kith_copy addition(const moving *self)
{
    const kith_matrix y = self->op.output->value;
    return (kith_copy){y,
                       self->x->value,
                       .to_rows = self->list ? self->list->rows : NULL,
                       .count = self->list ? self->list->count : y.rows,
                       .scale = self->scale,
                       .accumulate = true};
}

static kith_status add_forward(kith_net *net, kith_op *op)
{
    const kith_copy job = addition((moving *)op);
    return KITH_RUN(net->device, copy, &job);
}

static kith_status add_backward(kith_net *net, kith_op *op)
{
    const moving *self = (moving *)op;
    const kith_copy job = addition(self);
    (void)net;
    return kith_tensor_add_gradient(self->x, op->output->gradient, job.to_rows, job.count,
                                    job.scale);
}

kith_tensor *kith_add_rows(kith_net *net, kith_tensor *onto, kith_tensor *x,
                           const kith_chosen_rows *list, float scale)
{
    moving *self = kith_net_alloc(net, sizeof *self);
    if (!self) return NULL;
    *self = (moving){{add_forward, add_backward, .output = onto}, x, list, scale};
    kith_net_reads(net, x, false);
    return kith_net_record(net, &self->op);
}
