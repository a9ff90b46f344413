#include "nn/net.h"

#include "base/random.h"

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

kith_tensor *kith_net_tensor(kith_net *net, int64_t capacity, int64_t cols)
{
    kith_tensor *tensor = kith_net_alloc(net, sizeof *tensor);
    if (!tensor) return NULL;
    *tensor = (kith_tensor){.value.cols = cols, .capacity = capacity, .next = net->tensors};
    net->tensors = tensor;
    return tensor;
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
    return op->output;
}

void kith_tensor_resize(kith_tensor *tensor, int64_t rows)
{
    tensor->value.rows = tensor->gradient.rows = tensor->sparse.rows = rows;
}

bool kith_tensor_claim_gradient(kith_tensor *tensor)
{
    const bool written = tensor->has_gradient;
    tensor->has_gradient = true;
    return written;
}

kith_matrix kith_parameter_in(const kith_parameter *parameter, kith_matrix flat)
{
    const kith_matrix shape = parameter->value;
    return (kith_matrix){flat.device, kith_matrix_at(flat, 0, parameter->offset),
                         flat.dtype,  shape.rows,
                         shape.cols,  shape.stride};
}

static kith_status allocate_tensor(kith_net *net, kith_tensor *tensor, bool trainable)
{
    const int64_t rows = tensor->capacity, cols = tensor->value.cols;
    const kith_dtype precision = net->device->precision;
    if (tensor->row_entries) {
        KITH_TRY(kith_sparse_new(net->arena, rows, cols, tensor->row_entries, &tensor->sparse));
        if (!trainable) return KITH_OK;
        return kith_sparse_new(net->arena, cols, rows,
                               kith_ceil_div(rows * tensor->row_entries, cols),
                               &tensor->transposed);
    }
    KITH_TRY(kith_matrix_new(net->arena, net->device, rows, cols,
                             tensor == net->output ? KITH_F32 : precision, &tensor->value));
    if (!trainable || !tensor->needs_gradient) return KITH_OK;
    return kith_matrix_new(net->arena, net->device, rows, cols, precision, &tensor->gradient);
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

kith_status kith_net_finish(kith_net *net, kith_tensor *output, bool trainable)
{
    KITH_TRY(net->status);
    net->output = output;
    for (kith_tensor *tensor = net->tensors; tensor; tensor = tensor->next)
        KITH_TRY(allocate_tensor(net, tensor, trainable));

    const int64_t rows = kith_ceil_div(net->flat_size, FLAT_COLS);
    const bool rounds = net->device->precision != KITH_F32;
    KITH_TRY(kith_matrix_new(net->arena, net->device, rows, FLAT_COLS, KITH_F32, &net->values));
    if (rounds)
        KITH_TRY(
            kith_matrix_new(net->arena, net->device, rows, FLAT_COLS, KITH_BF16, &net->rounded));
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
    for (kith_op *op = net->first; op; op = op->next) {
        net->key = kith_random(key, position++);
        KITH_TRY(op->forward(net, op));
    }
    return KITH_OK;
}

kith_status kith_net_backward(kith_net *net)
{
    for (kith_tensor *tensor = net->tensors; tensor; tensor = tensor->next) {
        tensor->has_gradient = tensor == net->output;
        if (tensor->row_entries)
            KITH_TRY(KITH_RUN(net->device, transpose, &tensor->transposed, &tensor->sparse));
    }
    for (kith_op *op = net->last; op; op = op->previous)
        if (op->output->has_gradient) KITH_TRY(op->backward(net, op));
    return KITH_OK;
}

kith_status kith_net_save(const kith_net *net, kith_archive *archive, const char *group)
{
    for (const kith_parameter *p = net->parameters; p; p = p->next)
        KITH_TRY(kith_archive_put(archive, net->device, group, p->name, p->value));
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
