/* Layers that work on each row in place of a product: norms, activations, dropout and sums. */
#include "nn/layers.h"

#define BATCH_NORM_MOMENTUM 0.1F

typedef struct {
    kith_op op;
    kith_tensor *x;
    kith_transform_steps steps;
    kith_parameter *gain, *shift, *running_mean, *running_variance;
    kith_pass pass;         /* as it last ran */
    float *mean, *variance; /* per column, for batch norm */
    kith_tensor *notes;     /* the same per row, for layer norm */
} transform;

/* The first batches weigh alike, so that a short training owes nothing to the starting values. */
static kith_status follow(const kith_net *net, kith_matrix running, float *latest, float correction)
{
    kith_device *device = net->device;
    const float momentum = fmaxf(BATCH_NORM_MOMENTUM, 1 / (float)net->training_sweeps);
    kith_matrix batch = running;
    batch.data = latest;
    KITH_TRY(KITH_RUN(device, copy,
                      &(kith_copy){.y = running, .x = running, .count = 1, .scale = 1 - momentum}));
    return KITH_RUN(device, copy,
                    &(kith_copy){.y = running,
                                 .x = batch,
                                 .count = 1,
                                 .scale = momentum * correction,
                                 .accumulate = true});
}

static kith_status prepare_batch_norm(kith_net *net, transform *self)
{
    if (!net->training) {
        self->pass.mean = self->running_mean->value.data;
        self->pass.variance = self->running_variance->value.data;
        return KITH_OK;
    }
    const int64_t rows = self->x->value.rows;
    const float unbiased = (float)rows / (float)kith_max(rows - 1, 1);
    KITH_TRY(KITH_RUN(net->device, moments, self->mean, self->variance, self->x->value));
    KITH_TRY(follow(net, self->running_mean->value, self->mean, 1));
    return follow(net, self->running_variance->value, self->variance, unbiased);
}

static kith_status transform_forward(kith_net *net, kith_op *op)
{
    transform *self = (transform *)op;
    const kith_transform_steps *steps = &self->steps;
    if (self->notes) {
        self->mean = self->notes->value.data;
        self->variance = self->mean + self->x->value.rows;
    }
    self->pass = (kith_pass){
        .y = op->output->value,
        .x = self->x->value,
        .residual = steps->residual ? steps->residual->value : (kith_matrix){0},
        .norm = steps->norm,
        .gain = self->gain ? self->gain->value.data : NULL,
        .shift = self->shift ? self->shift->value.data : NULL,
        .mean = self->mean,
        .variance = self->variance,
        .activation = steps->activation,
        .dropout = {net->training ? steps->dropout : 0, net->key},
        .groups = net->training ? steps->groups : (kith_column_groups){0},
    };
    if (steps->norm == KITH_NORM_BATCH) KITH_TRY(prepare_batch_norm(net, self));
    return KITH_RUN(net->device, pass, &self->pass);
}

static kith_status transform_backward(kith_net *net, kith_op *op)
{
    transform *self = (transform *)op;
    const kith_matrix dy = op->output->gradient;
    KITH_TRY(kith_tensor_add_gradient(self->steps.residual, dy, NULL, dy.rows, 1));
    if (!self->x->needs_gradient) return KITH_OK;
    kith_pass_gradients out = {.dy = dy,
                               .dgain = self->gain ? self->gain->gradient.data : NULL,
                               .dshift = self->shift ? self->shift->gradient.data : NULL};
    KITH_TRY(kith_tensor_claim(self->x, dy.rows, &out.dx, &out.accumulate));
    return KITH_RUN(net->device, pass_backward, &self->pass, &out);
}

/* x comes from a layer with parameters: the kernel finds the norm's gradients on the way to x's. */
static void add_norm(kith_net *net, const char *name, transform *self)
{
    const int64_t cols = self->x->value.cols;
    self->gain = kith_net_parameter(net, name, "gain", KITH_SCALING, 1, cols, 1);
    self->shift = kith_net_parameter(net, name, "shift", KITH_SCALING, 1, cols, 0);
    if (self->steps.norm == KITH_NORM_LAYER) {
        self->notes = kith_net_notes(net, self->x->rows, 2);
        return;
    }
    self->mean = kith_net_alloc(net, (size_t)cols * sizeof *self->mean);
    self->variance = kith_net_alloc(net, (size_t)cols * sizeof *self->variance);
    self->running_mean = kith_net_parameter(net, name, "mean", KITH_STATISTIC, 1, cols, 0);
    self->running_variance = kith_net_parameter(net, name, "variance", KITH_STATISTIC, 1, cols, 1);
}

kith_tensor *kith_transform(kith_net *net, const char *name, kith_tensor *x,
                            kith_transform_steps steps)
{
    transform *self = kith_net_alloc(net, sizeof *self);
    kith_tensor *y = self ? kith_net_tensor(net, x->rows, x->value.cols) : NULL;
    if (!y) return NULL;
    *self = (transform){
        .op = {.forward = transform_forward, .backward = transform_backward, .output = y},
        .x = x,
        .steps = steps,
    };
    kith_net_reads(net, x, x->needs_gradient);
    kith_net_reads(net, steps.residual, false);
    if (steps.norm != KITH_NORM_NONE) add_norm(net, name, self);
    y->never_negative =
        steps.activation == KITH_RELU && (!steps.residual || steps.residual->never_negative);
    y->needs_gradient = x->needs_gradient || (steps.residual && steps.residual->needs_gradient);
    return kith_net_record(net, &self->op);
}

kith_tensor *kith_add(kith_net *net, kith_tensor *a, kith_tensor *b)
{
    return kith_transform(net, NULL, a, (kith_transform_steps){.residual = b});
}

typedef struct {
    kith_op op;
    float rate;
} thinning;

static kith_status thinning_forward(kith_net *net, kith_op *op)
{
    if (!net->training) return KITH_OK;
    return KITH_RUN(net->device, thin, &op->output->sparse,
                    (kith_dropout){((thinning *)op)->rate, net->key});
}

kith_tensor *kith_drop(kith_net *net, kith_tensor *x, float rate)
{
    if (!x || rate == 0) return x;
    if (!x->is_sparse) return kith_transform(net, NULL, x, (kith_transform_steps){.dropout = rate});
    thinning *self = kith_net_alloc(net, sizeof *self);
    if (!self) return NULL;
    *self = (thinning){.op = {.forward = thinning_forward, .output = x}, .rate = rate};
    return kith_net_record(net, &self->op);
}
