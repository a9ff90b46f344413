/* Graph attention, in either order: x W and then the sum over edges, or the sum of x and then W. */
#include "nn/passing.h"

enum { SOURCE, TARGET, ENDS };

typedef struct {
    kith_passing passing;
    kith_attention_options options;
    kith_parameter *vectors[ENDS];
    kith_tensor *notes;
    kith_attention job; /* as it last ran */

    /* Where the sum comes first: W, and per end the vector that it folds to, and its gradient. */
    kith_parameter *weight;
    kith_matrix folded[ENDS], dfolded[ENDS];
} attention;

static kith_matrix of_head(const attention *self, kith_matrix m, int head)
{
    const int64_t run = m.cols / self->options.heads;
    return kith_columns(m, head * run, run);
}

/* a · (x W) = (a Wᵀ) · x, so scores need no product per node. */
static kith_status fold(kith_net *net, const attention *self)
{
    for (int i = 0; i < ENDS * self->options.heads; i++) {
        const int end = i % ENDS, head = i / ENDS;
        KITH_TRY(
            KITH_RUN(net->device, gemm,
                     &(kith_gemm){of_head(self, self->folded[end], head),
                                  of_head(self, self->vectors[end]->value, head),
                                  of_head(self, self->weight->value, head), .transpose_b = true}));
    }
    return KITH_OK;
}

static kith_status unfold(kith_net *net, const attention *self)
{
    for (int i = 0; i < ENDS * self->options.heads; i++) {
        const int end = i % ENDS, head = i / ENDS;
        const kith_matrix dfolded = of_head(self, self->dfolded[end], head);
        KITH_TRY(KITH_RUN(net->device, gemm,
                          &(kith_gemm){of_head(self, self->vectors[end]->gradient, head), dfolded,
                                       .b = of_head(self, self->weight->value, head)}));
        KITH_TRY(KITH_RUN(net->device, gemm,
                          &(kith_gemm){of_head(self, self->weight->gradient, head), dfolded,
                                       of_head(self, self->vectors[end]->value, head),
                                       .transpose_a = true, .accumulate = true}));
    }
    return KITH_OK;
}

static kith_status attend_forward(kith_net *net, kith_op *op)
{
    attention *self = (attention *)op;
    const kith_passing *passing = &self->passing;
    if (self->weight) KITH_TRY(fold(net, self));
    self->job = (kith_attention){
        .y = op->output->value,
        .x = kith_rows(passing->x->value, 0, passing->edges->a.cols),
        .addend = kith_passing_addend(passing),
        .a = passing->edges->a,
        .heads = self->options.heads,
        .source = (self->weight ? self->folded[SOURCE] : self->vectors[SOURCE]->value).data,
        .target = (self->weight ? self->folded[TARGET] : self->vectors[TARGET]->value).data,
        .dropout = {net->training ? self->options.dropout : 0, net->key},
        .notes = self->notes->value,
    };
    return KITH_RUN(net->device, attend, &self->job);
}

static kith_status attend_backward(kith_net *net, kith_op *op)
{
    const attention *self = (attention *)op;
    const kith_passing *passing = &self->passing;
    bool accumulate;
    KITH_TRY(kith_passing_turn(net, passing));
    kith_attention_gradients out = {
        .dy = op->output->gradient,
        .dsource = (self->weight ? self->dfolded[SOURCE] : self->vectors[SOURCE]->gradient).data,
        .dtarget = (self->weight ? self->dfolded[TARGET] : self->vectors[TARGET]->gradient).data,
        .transposed = passing->edges->transposed.a,
        .places = passing->edges->places};
    if (passing->x->needs_gradient)
        KITH_TRY(kith_tensor_claim(passing->x, self->job.x.rows, &out.dx, &accumulate));
    KITH_TRY(KITH_RUN(net->device, attend_backward, &self->job, &out));
    return self->weight ? unfold(net, self) : KITH_OK;
}

/* The vectors are `width` wide, and the sums `sum_width`. */
static attention *record(kith_net *net, const char *name, kith_edges *edges, kith_tensor *x,
                         int64_t width, int64_t sum_width, kith_attention_options options,
                         kith_addend addend)
{
    const kith_passing *passing = kith_passing_new(net, name, edges, x, sum_width, addend);
    attention *self = kith_net_alloc(net, sizeof *self);
    if (!self) return NULL;
    const int64_t per_head = width / options.heads;
    const float bound = sqrtf(6 / (float)(options.heads + per_head));
    *self = (attention){*passing, .options = options};
    kith_op *op = &self->passing.op;
    op->forward = attend_forward;
    op->backward = attend_backward;
    op->output->needs_gradient = true;
    self->vectors[SOURCE] = kith_net_parameter(net, name, "source", KITH_BIAS, 1, width, bound);
    self->vectors[TARGET] = kith_net_parameter(net, name, "target", KITH_BIAS, 1, width, bound);
    self->notes = kith_net_notes(net, &edges->a.cols, (int64_t)KITH_NOTES_PER_HEAD * options.heads);
    edges->needs_places = true;
    kith_net_reads(net, x, true);
    return kith_net_record(net, op) ? self : NULL;
}

kith_tensor *kith_attend(kith_net *net, const char *name, kith_edges *edges, kith_tensor *x,
                         kith_attention_options options, kith_addend addend)
{
    const attention *self =
        x ? record(net, name, edges, x, x->value.cols, x->value.cols, options, addend) : NULL;
    return self ? self->passing.op.output : NULL;
}

/* Each head's sum times its own columns of W. */
typedef struct {
    kith_op op;
    const attention *sums;
} head_products;

static kith_status products_forward(kith_net *net, kith_op *op)
{
    const attention *a = ((head_products *)op)->sums;
    for (int head = 0; head < a->options.heads; head++)
        KITH_TRY(
            KITH_RUN(net->device, gemm,
                     &(kith_gemm){of_head(a, op->output->value, head),
                                  of_head(a, a->passing.op.output->value, head),
                                  of_head(a, a->weight->operand, head), .rows_vary = net->varies}));
    return KITH_OK;
}

static kith_status products_backward(kith_net *net, kith_op *op)
{
    const attention *a = ((head_products *)op)->sums;
    kith_tensor *sums = a->passing.op.output;
    kith_matrix dsums;
    bool accumulate;
    KITH_TRY(kith_tensor_claim(sums, *sums->rows, &dsums, &accumulate));
    for (int head = 0; head < a->options.heads; head++) {
        const kith_matrix dy = of_head(a, op->output->gradient, head);
        KITH_TRY(KITH_RUN(net->device, gemm,
                          &(kith_gemm){of_head(a, a->weight->gradient, head),
                                       of_head(a, sums->value, head), dy, .transpose_a = true,
                                       .rows_vary = net->varies}));
        KITH_TRY(
            KITH_RUN(net->device, gemm,
                     &(kith_gemm){of_head(a, dsums, head), dy, of_head(a, a->weight->operand, head),
                                  .transpose_b = true, .rows_vary = net->varies}));
    }
    return KITH_OK;
}

kith_tensor *kith_attend_first(kith_net *net, const char *name, kith_edges *edges, kith_tensor *x,
                               int64_t width, kith_attention_options options)
{
    if (!x) return NULL;
    const int64_t inputs = x->value.cols, sum_width = options.heads * inputs;
    kith_parameter *weight = kith_net_parameter(net, name, "weight.0", KITH_WEIGHT, inputs, width,
                                                sqrtf(6 / (float)(inputs + width)));
    attention *sums = record(net, name, edges, x, width, sum_width, options, (kith_addend){0});
    if (!sums) return NULL;
    sums->weight = weight;
    for (int i = 0; i < 2 * ENDS && net->status == KITH_OK; i++)
        net->status = kith_matrix_new(net->arena, net->device, 1, sum_width, KITH_F32,
                                      &(i < ENDS ? sums->folded : sums->dfolded)[i % ENDS]);

    head_products *self = kith_net_alloc(net, sizeof *self);
    kith_tensor *y = self ? kith_net_tensor(net, &edges->a.rows, width) : NULL;
    if (!y) return NULL;
    *self = (head_products){{products_forward, products_backward, .output = y}, sums};
    y->needs_gradient = true;
    kith_net_reads(net, sums->passing.op.output, true);
    return kith_net_record(net, &self->op);
}
