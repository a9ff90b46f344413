/* Scores of how well probabilities order the nodes, whatever the threshold. On the host. */
#pragma once

#include "nn/metrics.h"

typedef struct {
    const float *probabilities; /* a row of the decision's classes per node */
    int64_t count;
    const kith_csr *truth;
    const uint32_t *rows; /* each node's row of truth; NULL for the same row */
    double min_precision;
} kith_ranked;

/* All NaN for a class that every node has, or none. */
typedef struct {
    double roc_auc;
    double pr_auc;           /* average precision */
    double recall;           /* the most that a threshold gets at min_precision or above */
    float precise_threshold; /* that threshold, unless the recall is zero */
    float f1_threshold;      /* the one with the best F1 */
} kith_ranking;

/* Ranks each class against the rest. The summary is the positive class's where there are just two,
 * and otherwise has the classes' mean scores. of_class may be NULL. */
KITH_NODISCARD kith_status kith_rank(const kith_decision *decision, const kith_ranked *nodes,
                                     kith_ranking *summary, kith_ranking *of_class);
