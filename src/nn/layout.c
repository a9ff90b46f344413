/* Where tensors lie in memory. Buffers whose lives do not overlap share their place, so training
 * holds little more than the backward sweep needs, and inference only a layer or two. */
#include "nn/net.h"

#include <limits.h>
#include <stdlib.h>

/* One buffer. Time runs along the tape, and then back. */
typedef struct kith_span {
    int64_t *at, bytes;
    int first, last;
    struct kith_span *higher; /* the placed spans, by place */
} span;

static bool is_kept(const kith_tensor *tensor)
{
    return tensor->fed || tensor->constant;
}

static int64_t resize(kith_matrix *m, int64_t rows)
{
    const int64_t bytes = (int64_t)kith_dtype_bytes(m->dtype);
    m->rows = rows;
    m->stride = kith_round_up(m->cols, 64 / bytes);
    return rows * m->stride * bytes;
}

static int list_spans(const kith_net *net, kith_tensor *tensor, span *out)
{
    const int end = 2 * net->length - 1;
    const bool reread = net->trainable && tensor->first_reread != INT_MAX;
    out[0] = (span){&tensor->value_at, resize(&tensor->value, *tensor->rows), tensor->first_use,
                    .last = reread ? end - tensor->first_reread : tensor->last_use};
    if (tensor == net->output) out[0].last = end;
    if (!net->trainable || !tensor->needs_gradient) return 1;
    out[1] = (span){&tensor->gradient_at, resize(&tensor->gradient, *tensor->rows),
                    end - tensor->last_use,
                    .last = tensor->lasting_gradient ? end : end - tensor->first_use};
    return 2;
}

static int largest_first(const void *left, const void *right)
{
    const span *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
                                : a->first - b->first;
}

/* Puts each span at the lowest place that is free for all of its life. Returns the highest end. */
static int64_t place(span *spans, int count)
{
    span *lowest = NULL;
    int64_t total = 0;
    qsort(spans, (size_t)count, sizeof *spans, largest_first);
    for (span *s = spans; s < spans + count; s++) {
        int64_t at = 0;
        for (const span *other = lowest; other && *other->at < at + s->bytes; other = other->higher)
            if (other->first <= s->last && s->first <= other->last)
                at = kith_max(at, *other->at + other->bytes);
        span **link = &lowest;
        while (*link && *(*link)->at < at) link = &(*link)->higher;
        *s->at = at;
        s->higher = *link;
        *link = s;
        total = kith_max(total, at + s->bytes);
    }
    return total;
}

static kith_status grow(const kith_net *net, kith_slab *slab, int64_t bytes)
{
    if (slab->block.data && bytes <= slab->block.cols) return KITH_OK;
    kith_release(slab->arena, slab->block.data);
    return kith_matrix_new(slab->arena, net->device, 1, net->varies ? bytes + bytes / 4 : bytes,
                           KITH_U8, &slab->block);
}

static kith_slab *passing_slab(kith_net *net)
{
    return net->twin ? &net->twin->passing : &net->passing;
}

kith_status kith_net_arrange(kith_net *net)
{
    int count = 0;
    int64_t tensors = 0, kept = 0;
    for (const kith_tensor *tensor = net->tensors; tensor; tensor = tensor->next) tensors++;
    if (!net->spans) KITH_TRY(KITH_ALLOC(net->arena, &net->spans, 2 * tensors));
    for (kith_tensor *tensor = net->tensors; tensor; tensor = tensor->next) {
        if (tensor->is_sparse) continue;
        span *value = net->spans + count;
        count += list_spans(net, tensor, value);
        if (!is_kept(tensor)) continue;
        tensor->value_at = kept;
        kept += value->bytes;
        *value = net->spans[--count];
    }
    KITH_TRY(grow(net, &net->kept, kept));
    KITH_TRY(grow(net, passing_slab(net), place(net->spans, count)));
    kith_net_bind(net);
    return KITH_OK;
}

void kith_net_bind(kith_net *net)
{
    char *kept = net->kept.block.data, *passing = passing_slab(net)->block.data;
    for (kith_tensor *tensor = net->tensors; tensor; tensor = tensor->next) {
        tensor->value.data = (is_kept(tensor) ? kept : passing) + tensor->value_at;
        tensor->gradient.data = passing + tensor->gradient_at;
    }
}
