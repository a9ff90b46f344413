#include "base/job.h"
#include "base/ranks.h"
#include "nn/fit.h"

kith_status kith_infer_batch(kith_net *net, kith_examples examples, int64_t first, uint32_t *batch,
                             kith_matrix *logits)
{
    const int64_t capacity = net->batch;
    const int64_t count = kith_min(capacity, examples.count - first);
    for (int64_t i = 0; i < capacity; i++)
        batch[i] = (uint32_t)kith_row_at(examples.ids, first + kith_min(i, count - 1));
    KITH_TRY(net->feeder->feed(net->feeder, batch, 0));
    KITH_TRY(kith_net_forward(net, false, 0));
    *logits = kith_rows(net->output->value, 0, count);
    return KITH_OK;
}

kith_status kith_infer(kith_net *net, kith_examples examples, bool multi, float sharpness,
                       float weight, kith_matrix sums)
{
    KITH_SCRATCH(scratch);
    uint32_t *batch;
    kith_matrix logits;
    KITH_TRY(KITH_ALLOC(&scratch, &batch, net->batch));
    const kith_portion own = kith_own_part(examples.count, net->batch);
    for (int64_t first = own.first; first < own.first + own.count; first += logits.rows) {
        KITH_TRY(kith_infer_batch(net, examples, first, batch, &logits));
        KITH_TRY(KITH_RUN(net->device, add_probabilities, kith_rows(sums, first, logits.rows),
                          logits, multi, sharpness, weight));
        KITH_TRY(kith_progress("scoring", first + logits.rows - own.first, own.count));
    }
    return KITH_OK;
}
