#include "nn/messages.h"

typedef struct {
    kith_op op;
    kith_edges *edges;
    kith_tensor *x;
    bool adds;
    kith_parameter *bias;
    float scale;

    /* For attention. */
    kith_attention_options options;
    kith_parameter *source, *target;
    kith_tensor *notes;
    kith_attention job; /* as it last ran */
} passing;

static kith_matrix addend_of(const passing *self)
{
    if (!self->bias) return self->adds ? self->op.output->value : (kith_matrix){0};
    kith_matrix repeated = self->bias->value;
    repeated.stride = 0;
    return repeated;
}

/* What both backward steps begin with. */
static kith_status turn_round(kith_net *net, const passing *self)
{
    kith_edges *edges = self->edges;
    if (self->bias)
        KITH_TRY(KITH_RUN(net->device, column_sums, self->bias->gradient.data,
                          self->op.output->gradient));
    if (edges->turned || !self->x->needs_gradient) return KITH_OK;
    const int64_t entries = (int64_t)edges->a.begin[edges->a.rows];
    if (edges->needs_places && entries > UINT32_MAX)
        return kith_fail(KITH_ENOMEM, "a batch of attention has over 2^32 edges");
    if (edges->needs_places)
        KITH_TRY(KITH_RESERVE(net->arena, &edges->places, &edges->place_room, entries));
    KITH_TRY(kith_sparse_reserve(net->arena, &edges->transposed, edges->a.cols, entries));
    edges->turned = true;
    return KITH_RUN(net->device, transpose, &edges->transposed.a, &edges->a, edges->places);
}

static passing *start_passing(kith_net *net, const char *name, kith_edges *edges, kith_tensor *x,
                              kith_addend addend)
{
    passing *self = kith_net_alloc(net, sizeof *self);
    if (!self) return NULL;
    kith_tensor *y =
        addend.onto ? addend.onto : kith_net_tensor(net, &edges->a.rows, x->value.cols);
    if (!y) return NULL;
    *self = (passing){.op.output = y, .edges = edges, .x = x, .adds = addend.onto != NULL};
    if (addend.bias && !addend.onto)
        self->bias = kith_net_parameter(net, name, "bias", KITH_BIAS, 1, x->value.cols, 0);
    y->needs_gradient |= x->needs_gradient || self->bias;
    return self;
}

static kith_status aggregate_forward(kith_net *net, kith_op *op)
{
    const passing *self = (passing *)op;
    return KITH_RUN(net->device, spmm,
                    &(kith_spmm){op->output->value, self->x->value, self->edges->a,
                                 .restart = addend_of(self), .scale = self->scale,
                                 .restart_scale = 1});
}

static kith_status aggregate_backward(kith_net *net, kith_op *op)
{
    const passing *self = (passing *)op;
    KITH_TRY(turn_round(net, self));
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
    passing *self = start_passing(net, name, edges, x, addend);
    if (!self) return NULL;
    self->op.forward = aggregate_forward;
    self->op.backward = aggregate_backward;
    self->op.output->constant = x->constant && !self->op.output->needs_gradient;
    self->scale = scale;
    kith_net_reads(net, x, false);
    return kith_net_record(net, &self->op);
}

static kith_status attend_forward(kith_net *net, kith_op *op)
{
    passing *self = (passing *)op;
    self->job = (kith_attention){
        .y = op->output->value,
        .x = kith_rows(self->x->value, 0, self->edges->a.cols),
        .addend = addend_of(self),
        .a = self->edges->a,
        .heads = self->options.heads,
        .source = self->source->value.data,
        .target = self->target->value.data,
        .dropout = {net->training ? self->options.dropout : 0, net->key},
        .notes = self->notes->value,
    };
    return KITH_RUN(net->device, attend, &self->job);
}

static kith_status attend_backward(kith_net *net, kith_op *op)
{
    const passing *self = (passing *)op;
    bool accumulate;
    KITH_TRY(turn_round(net, self));
    kith_attention_gradients out = {.dy = op->output->gradient,
                                    .dsource = self->source->gradient.data,
                                    .dtarget = self->target->gradient.data,
                                    .transposed = self->edges->transposed.a,
                                    .places = self->edges->places};
    KITH_TRY(kith_tensor_claim(self->x, self->job.x.rows, &out.dx, &accumulate));
    return KITH_RUN(net->device, attend_backward, &self->job, &out);
}

kith_tensor *kith_attend(kith_net *net, const char *name, kith_edges *edges, kith_tensor *x,
                         kith_attention_options options, kith_addend addend)
{
    passing *self = start_passing(net, name, edges, x, addend);
    if (!self) return NULL;
    const int64_t width = x->value.cols, per_head = width / options.heads;
    const float bound = sqrtf(6 / (float)(options.heads + per_head));
    self->op.forward = attend_forward;
    self->op.backward = attend_backward;
    self->options = options;
    self->source = kith_net_parameter(net, name, "source", KITH_BIAS, 1, width, bound);
    self->target = kith_net_parameter(net, name, "target", KITH_BIAS, 1, width, bound);
    self->notes = kith_net_notes(net, &edges->a.cols, (int64_t)KITH_NOTES_PER_HEAD * options.heads);
    edges->needs_places = true;
    kith_net_reads(net, x, true);
    return kith_net_record(net, &self->op);
}

typedef struct {
    kith_op op;
    kith_tensor *x;
    const kith_row_list *list;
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

kith_tensor *kith_take_rows(kith_net *net, kith_tensor *x, const kith_row_list *list)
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
                           const kith_row_list *list, float scale)
{
    moving *self = kith_net_alloc(net, sizeof *self);
    if (!self) return NULL;
    *self = (moving){{add_forward, add_backward, .output = onto}, x, list, scale};
    kith_net_reads(net, x, false);
    return kith_net_record(net, &self->op);
}
