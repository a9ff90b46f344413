#include "nn/net.h"

#include "base/random.h"

#include <limits.h>

enum { FLAT_COLS = 4096 };

static bool note_failure(kith_net *net, kith_status status)
{
    if (net->status == KITH_OK) net->status = status;
    return net->status != KITH_OK;
}

void *kith_net_alloc(kith_net *net, size_t bytes)
{
    void *block = NULL;
    if (net->status != KITH_OK) return NULL;
    return note_failure(net, kith_alloc(net->arena, (void *)&block, 1, bytes)) ? NULL : block;
}

kith_tensor *kith_net_tensor(kith_net *net, const int64_t *rows, int64_t cols)
{
    kith_tensor *tensor = kith_net_alloc(net, sizeof *tensor);
    if (!tensor) return NULL;
    const kith_matrix shape = {net->device, .dtype = net->device->precision, .cols = cols};
    *tensor = (kith_tensor){shape,
                            shape,
                            rows,
                            .first_use = net->length,
                            .last_use = net->length,
                            .first_reread = INT_MAX,
                            .next = net->tensors};
    net->tensors = tensor;
    return tensor;
}

kith_tensor *kith_net_notes(kith_net *net, const int64_t *rows, int64_t cols)
{
    kith_tensor *notes = kith_net_tensor(net, rows, cols);
    if (notes) notes->value.dtype = KITH_F32;
    kith_net_reads(net, notes, true);
    return notes;
}

void kith_net_reads(kith_net *net, kith_tensor *x, bool backward_too)
{
    if (!x) return;
    x->last_use = net->length;
    if (backward_too && x->first_reread == INT_MAX) x->first_reread = net->length;
}

kith_parameter *kith_net_parameter(kith_net *net, const char *layer, const char *part,
                                   kith_role role, int64_t rows, int64_t cols, float initial)
{
    char *name;
    kith_parameter *parameter = kith_net_alloc(net, sizeof *parameter);
    if (!parameter || note_failure(net, kith_format(net->arena, &name, "%s.%s", layer, part)))
        return NULL;
    *parameter = (kith_parameter){
        .name = name,
        .role = role,
        .initial = initial,
        .offset = net->flat_size,
        .value = {.rows = rows, .cols = cols, .stride = kith_round_up(cols, KITH_COLUMN_UNIT)},
    };
    net->flat_size += rows * parameter->value.stride;
    *(net->last_parameter ? &net->last_parameter->next : &net->parameters) = parameter;
    net->last_parameter = parameter;
    return parameter;
}

kith_tensor *kith_net_record(kith_net *net, kith_op *op)
{
    if (net->status != KITH_OK) return NULL;
    op->previous = net->last;
    *(net->last ? &net->last->next : &net->first) = op;
    net->last = op;
    op->output->last_use = net->length++;
    return op->output;
}

/* Zeroes the gradient's rows from those written so far up to this one. */
static kith_status extend_gradient(kith_tensor *tensor, int64_t rows)
{
    const int64_t written = tensor->gradient_rows;
    if (rows <= written) return KITH_OK;
    tensor->gradient_rows = rows;
    return kith_matrix_zero(kith_rows(tensor->gradient, written, rows - written));
}

kith_status kith_tensor_claim(kith_tensor *tensor, int64_t rows, kith_matrix *gradient,
                              bool *accumulate)
{
    *gradient = kith_rows(tensor->gradient, 0, rows);
    *accumulate = tensor->gradient_rows >= 0;
    if (!*accumulate) tensor->gradient_rows = rows;
    return extend_gradient(tensor, rows);
}

kith_status kith_tensor_add_gradient(kith_tensor *x, kith_matrix dy, const uint32_t *dy_rows,
                                     int64_t count, float scale)
{
    kith_copy job = {.x = dy, .from_rows = dy_rows, .count = count, .scale = scale};
    if (!x || !x->needs_gradient) return KITH_OK;
    KITH_TRY(kith_tensor_claim(x, count, &job.y, &job.accumulate));
    return KITH_RUN(dy.device, copy, &job);
}

kith_matrix kith_parameter_in(const kith_parameter *parameter, kith_matrix flat)
{
    const kith_matrix shape = parameter->value;
    return (kith_matrix){flat.device, kith_matrix_at(flat, 0, parameter->offset),
                         flat.dtype,  shape.rows,
                         shape.cols,  shape.stride};
}

static int64_t gradient_size(const kith_parameter *parameter)
{
    const bool stored = parameter->role != KITH_STATISTIC && !parameter->sparse_input;
    return stored ? parameter->value.rows * parameter->value.stride : 0;
}

static kith_status allocate_gradients(kith_net *net)
{
    int64_t size = 0;
    kith_matrix flat;
    for (kith_parameter *p = net->parameters; p; p = p->next) size += gradient_size(p);
    KITH_TRY(kith_matrix_new(net->arena, net->device, 1, size, KITH_F32, &flat));
    size = 0;
    for (kith_parameter *p = net->parameters; p; p = p->next) {
        p->gradient = p->value;
        p->gradient.data = gradient_size(p) ? kith_matrix_at(flat, 0, size) : NULL;
        size += gradient_size(p);
    }
    return KITH_OK;
}

static kith_status allocate_values(kith_net *net)
{
    if (net->twin) {
        net->values = net->twin->values;
        net->rounded = net->twin->rounded;
        return KITH_OK;
    }
    const int64_t rows = kith_ceil_div(net->flat_size, FLAT_COLS);
    KITH_TRY(kith_matrix_new(net->arena, net->device, rows, FLAT_COLS, KITH_F32, &net->values));
    if (net->device->precision == KITH_F32) return KITH_OK;
    return kith_matrix_new(net->arena, net->device, rows, FLAT_COLS, KITH_BF16, &net->rounded);
}

kith_status kith_net_finish(kith_net *net, kith_tensor *output, bool trainable)
{
    KITH_TRY(net->status);
    net->output = output;
    net->trainable = trainable;
    net->kept.arena = net->passing.arena = net->arena;
    output->value.dtype = KITH_F32;
    KITH_TRY(kith_net_arrange(net));
    KITH_TRY(allocate_values(net));
    const bool rounds = net->rounded.data != NULL;
    for (kith_parameter *p = net->parameters; p; p = p->next) {
        p->value = kith_parameter_in(p, net->values);
        p->operand =
            rounds && p->role == KITH_WEIGHT ? kith_parameter_in(p, net->rounded) : p->value;
    }
    return trainable ? allocate_gradients(net) : KITH_OK;
}

static kith_status fill(kith_matrix row, float value)
{
    KITH_SCRATCH(scratch);
    float *values;
    KITH_TRY(KITH_ALLOC(&scratch, &values, row.cols));
    for (int64_t j = 0; j < row.cols; j++) values[j] = value;
    return kith_matrix_assign(row, kith_host_matrix(values, KITH_F32, 1, row.cols));
}

kith_status kith_net_initialise(kith_net *net, uint64_t key)
{
    net->training_sweeps = 0;
    for (kith_parameter *p = net->parameters; p; p = p->next) {
        if (p->role == KITH_WEIGHT || p->role == KITH_BIAS)
            KITH_TRY(KITH_RUN(net->device, randomise, p->value, kith_stream(key, p->name), NULL,
                              p->initial));
        else
            KITH_TRY(fill(p->value, p->initial));
    }
    return kith_net_refresh(net);
}

kith_status kith_net_refresh(kith_net *net)
{
    return net->rounded.data ? kith_matrix_assign(net->rounded, net->values) : KITH_OK;
}

int64_t kith_net_size(const kith_net *net)
{
    int64_t size = 0;
    for (const kith_parameter *p = net->parameters; p; p = p->next)
        size += p->role == KITH_STATISTIC ? 0 : p->value.rows * p->value.cols;
    return size;
}

kith_status kith_net_forward(kith_net *net, bool training, uint64_t key)
{
    uint64_t position = 0;
    net->training = training;
    net->training_sweeps += training;
    kith_net_bind(net);
    for (kith_op *op = net->first; op; op = op->next) {
        net->key = kith_random(key, position++);
        if (!net->warm || !op->output->constant) KITH_TRY(op->forward(net, op));
    }
    net->warm = true;
    return KITH_OK;
}

static kith_status transpose_input(kith_net *net, const kith_tensor *input)
{
    for (kith_transposition *turned = input->transpositions; turned; turned = turned->next) {
        kith_sparse rows = input->sparse;
        rows.rows = *turned->rows;
        KITH_TRY(kith_sparse_reserve(net->arena, &turned->store, rows.cols,
                                     (int64_t)rows.begin[rows.rows]));
        KITH_TRY(KITH_RUN(net->device, transpose, &turned->store.a, &rows, NULL));
    }
    return KITH_OK;
}

kith_status kith_net_backward(kith_net *net)
{
    for (kith_tensor *tensor = net->tensors; tensor; tensor = tensor->next) {
        tensor->gradient_rows = tensor == net->output ? *tensor->rows : -1;
        KITH_TRY(transpose_input(net, tensor));
    }
    for (kith_op *op = net->last; op; op = op->previous) {
        if (op->output->gradient_rows < 0) continue;
        KITH_TRY(extend_gradient(op->output, *op->output->rows));
        KITH_TRY(op->backward(net, op));
    }
    return KITH_OK;
}

kith_status kith_net_save(const kith_net *net, kith_archive *archive, const char *group)
{
    for (const kith_parameter *p = net->parameters; p; p = p->next)
        KITH_TRY(kith_archive_stow(archive, net->device, group, p->name, p->value));
    return KITH_OK;
}

kith_status kith_net_load(kith_net *net, const kith_archive *archive, const char *group)
{
    for (const kith_parameter *p = net->parameters; p; p = p->next) {
        kith_matrix stored;
        KITH_TRY(kith_archive_get(archive, group, p->name, KITH_F32, p->value.rows, p->value.cols,
                                  &stored));
        KITH_TRY(kith_matrix_assign(p->value, stored));
    }
    return kith_net_refresh(net);
}
