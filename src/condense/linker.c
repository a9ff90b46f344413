#include "condense/linker.h"

#include "condense/matcher.h"

#define GIB 0x1p30

kith_status kith_linker_check(const kith_device *device, int64_t nodes, int64_t width)
{
    enum { LAYER_BUFFERS = 6, OTHER_BYTES = 200 }; /* per pair */
    const double bytes =
        (double)nodes * (double)nodes *
        (double)(LAYER_BUFFERS * width * (int64_t)kith_dtype_bytes(device->precision) +
                 OTHER_BYTES);
    if (bytes < (double)kith_memory_available() && nodes < 1 << 16) return KITH_OK;
    return kith_fail(KITH_ENOMEM,
                     "the edge network over the pairs of %lld nodes needs %.1f GiB, and %.1f GiB "
                     "of the memory budget is left: ask for fewer nodes, or for a --method without "
                     "edges, such as gcond-x or cluster",
                     (long long)nodes, bytes / GIB, (double)kith_memory_available() / GIB);
}

/* The first layer of a pair is the sum of one product per end, which takes n products and not n².
 */
static kith_tensor *record(kith_linker *l, int64_t width)
{
    kith_net *net = &l->net;
    const kith_transform_steps activate = {KITH_NORM_BATCH, .activation = KITH_RELU};
    const kith_linear_options bare = {.no_bias = true}; /* batch norm would remove a bias */
    kith_tensor *h = NULL;
    l->input = kith_dense_input(net, &net->batch, l->x.cols);
    if (!l->input) return NULL;
    l->input->needs_gradient = true;
    for (int end = 0; end < 2; end++)
        h = kith_aggregate(net, NULL, &l->ends[end],
                           kith_linear_parts(net, end ? "to" : "from", &l->input, 1, width, bare),
                           1, (kith_addend){.onto = h});
    h = kith_transform(net, "layer1", h, activate);
    h = kith_transform(net, "layer2", kith_linear_parts(net, "layer2", &h, 1, width, bare),
                       activate);
    return kith_linear(net, "output", h, 1);
}

kith_status kith_linker_open(kith_arena *arena, kith_matrix x, int64_t width, uint64_t key,
                             kith_linker *out)
{
    const int64_t n = x.rows;
    *out = (kith_linker){x, .net = {arena, x.device, .batch = n}};
    KITH_TRY(kith_square_new(arena, x.device, n, &out->weights));
    KITH_TRY(kith_square_new(arena, x.device, n, &out->s));
    KITH_TRY(KITH_ALLOC(arena, &out->scales, n));
    KITH_TRY(KITH_ALLOC(arena, &out->pulls, n));
    for (int end = 0; end < 2; end++) {
        kith_sparse *a = &out->ends[end].a;
        KITH_TRY(kith_assignment_new(arena, n * n, n, a, NULL));
        for (int64_t pair = 0; pair < n * n; pair++)
            a->index[pair] = (uint32_t)(end ? pair % n : pair / n);
    }
    KITH_TRY(kith_net_finish(&out->net, record(out, width), true));
    KITH_TRY(kith_net_initialise(&out->net, key));
    return kith_optimiser_new(arena, &out->net, &out->optimiser);
}

kith_status kith_linker_forward(kith_linker *l)
{
    const int64_t n = l->x.rows;
    KITH_TRY(kith_matrix_assign(l->input->value, l->x));
    KITH_TRY(kith_net_forward(&l->net, true, 0));
    const float *logits = l->net.output->value.data;
    const int64_t stride = l->net.output->value.stride;
    float *a = l->weights.data, *s = l->s.data;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < i; j++)
            a[i * n + j] = a[j * n + i] =
                kith_sigmoid((logits[(i * n + j) * stride] + logits[(j * n + i) * stride]) / 2);
    for (int64_t i = 0; i < n; i++) {
        float degree = 1;
        for (int64_t j = 0; j < n; j++) degree += a[i * n + j];
        l->scales[i] = 1 / sqrtf(degree);
    }
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++)
            s[i * n + j] = (i == j ? 1 : a[i * n + j]) * l->scales[i] * l->scales[j];
    return KITH_OK;
}

kith_status kith_linker_backward(kith_linker *l, kith_matrix ds, kith_matrix dx)
{
    const int64_t n = l->x.rows;
    const float *a = l->weights.data, *s = l->s.data, *d = ds.data, *scales = l->scales;
    for (int64_t i = 0; i < n; i++) {
        float sum = 0;
        for (int64_t k = 0; k < n; k++) sum += (d[i * n + k] + d[k * n + i]) * s[i * n + k];
        l->pulls[i] = -sum * scales[i] * scales[i] / 2;
    }
    /* ds is no longer needed once a pair has been read, and the diagonal's weights are zero. */
    float *dlogits = ds.data;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j <= i; j++) {
            const float da =
                (d[i * n + j] + d[j * n + i]) * scales[i] * scales[j] + l->pulls[i] + l->pulls[j];
            dlogits[i * n + j] = dlogits[j * n + i] = da * a[i * n + j] * (1 - a[i * n + j]) / 2;
        }
    }
    KITH_TRY(
        kith_matrix_assign(l->net.output->gradient, kith_host_matrix(dlogits, KITH_F32, n * n, 1)));
    l->net.frozen = l->input->needs_gradient = dx.data != NULL;
    KITH_TRY(kith_net_backward(&l->net));
    if (!dx.data) return KITH_OK;
    return KITH_RUN(
        dx.device, copy,
        &(kith_copy){dx, l->input->gradient, .count = n, .scale = 1, .accumulate = true});
}
