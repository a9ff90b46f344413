#include "nn/ranking.h"

#include "base/sort.h"
#include "kernels/matrix.h"

/* A key is a probability's bits, which order as it does, and then whether the node has the class.
 */
static float probability_of(uint64_t key)
{
    return kith_float_of((uint32_t)(key >> 1));
}

static int64_t list_keys(const kith_ranked *nodes, int64_t classes, uint32_t class, uint64_t *keys)
{
    const kith_csr *truth = nodes->truth;
    int64_t members = 0;
    for (int64_t i = 0; i < nodes->count; i++) {
        const int64_t row = kith_row_at(nodes->rows, i);
        bool member = false;
        for (uint64_t e = truth->offset[row]; e < truth->offset[row + 1]; e++)
            member |= truth->index[e] == class;
        keys[i] =
            (uint64_t)kith_bits_of(fabsf(nodes->probabilities[i * classes + class])) << 1 | member;
        members += member;
    }
    return members;
}

/* Lowers the threshold past one run of equal probabilities at a time. */
static kith_ranking sweep(const uint64_t *keys, int64_t count, double members, double min_precision)
{
    kith_ranking out = {0};
    double found = 0, best_f1 = 0;
    for (int64_t end = count, first = count; end > 0; end = first) {
        const float probability = probability_of(keys[end - 1]);
        double gained = 0;
        while (first > 0 && keys[first - 1] >> 1 == keys[end - 1] >> 1)
            gained += (double)(keys[--first] & 1);
        out.roc_auc += ((double)(end - first) - gained) * (found + gained / 2);
        found += gained;
        if (gained == 0) continue;

        const double taken = (double)(count - first), f1 = 2 * found / (taken + members);
        const float below = first ? probability_of(keys[first - 1]) : 0;
        const float threshold = fmaxf((probability + below) / 2, nextafterf(below, probability));
        out.pr_auc += gained / members * found / taken;
        if (found / taken >= min_precision) {
            out.recall = found / members;
            out.precise_threshold = threshold;
        }
        if (f1 > best_f1) {
            best_f1 = f1;
            out.f1_threshold = threshold;
        }
    }
    out.roc_auc /= members * ((double)count - members);
    return out;
}

kith_status kith_rank(const kith_decision *decision, const kith_ranked *nodes,
                      kith_ranking *summary, kith_ranking *of_class)
{
    KITH_SCRATCH(scratch);
    uint64_t *keys;
    double ranked = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &keys, nodes->count));
    *summary = (kith_ranking){0};
    for (uint32_t c = 0; c < decision->classes; c++) {
        const bool counts = !kith_is_binary(decision) || c == decision->positive;
        if (!counts && !of_class) continue;
        const int64_t members = list_keys(nodes, decision->classes, c, keys);
        if (of_class) of_class[c] = (kith_ranking){NAN, NAN, NAN, NAN, NAN};
        if (members == 0 || members == nodes->count) continue;

        KITH_TRY(kith_sort_keys(keys, NULL, nodes->count));
        const kith_ranking own = sweep(keys, nodes->count, (double)members, nodes->min_precision);
        if (of_class) of_class[c] = own;
        if (!counts) continue;
        *summary =
            (kith_ranking){summary->roc_auc + own.roc_auc, summary->pr_auc + own.pr_auc,
                           summary->recall + own.recall, own.precise_threshold, own.f1_threshold};
        ranked++;
    }
    const double share = ranked > 0 ? 1 / ranked : NAN;
    summary->roc_auc *= share;
    summary->pr_auc *= share;
    summary->recall *= share;
    return KITH_OK;
}
