/* The tensors that feeders fill. */
#include "nn/layers.h"

kith_tensor *kith_dense_input(kith_net *net, const int64_t *rows, int64_t cols)
{
    kith_tensor *input = kith_net_tensor(net, rows, cols);
    if (!input) return NULL;
    input->fed = true;
    input->constant = net->fixed;
    return input;
}

kith_tensor *kith_listed_input(kith_net *net, const int64_t *rows, int64_t cols)
{
    kith_tensor *input = kith_net_tensor(net, rows, cols);
    if (!input) return NULL;
    input->is_sparse = true;
    input->sparse.cols = cols;
    return input;
}

kith_tensor *kith_sparse_input(kith_net *net, int64_t cols, int64_t row_entries)
{
    kith_tensor *input = kith_listed_input(net, &net->batch, cols);
    if (input)
        net->status = kith_sparse_new(net->arena, net->batch, cols, row_entries, &input->sparse);
    return net->status == KITH_OK ? input : NULL;
}

/* Dropout shortens the rows, so they have ends of their own. */
kith_status kith_feed_listed(kith_net *net, kith_tensor *input, const kith_csr *from,
                             const uint32_t *rows)
{
    const int64_t count = *input->rows;
    const kith_sparse all = kith_sparse_of(from);
    kith_sparse *sparse = &input->sparse;
    sparse->rows = count;
    KITH_TRY(KITH_RESERVE(net->arena, &sparse->begin, &input->sparse_room[0], count + 1));
    KITH_TRY(KITH_RESERVE(net->arena, &sparse->end, &input->sparse_room[1], count));
    for (int64_t i = 0; i < count; i++)
        sparse->begin[i + 1] = sparse->begin[i] + (uint64_t)kith_csr_degree(from, rows[i]);
    const int64_t entries = (int64_t)sparse->begin[count];
    KITH_TRY(KITH_RESERVE(net->arena, &sparse->index, &input->sparse_room[2], entries));
    KITH_TRY(KITH_RESERVE(net->arena, &sparse->value, &input->sparse_room[3], entries));
    KITH_TRY(KITH_RUN(net->device, clear, sparse));
    return KITH_RUN(net->device, append, sparse, 0, &all, rows);
}
