/* From probabilities to decisions and scores. Everything here is on the host. */
#pragma once

#include "base/array.h"
#include "base/memory.h"

/* A row gets its likeliest class and, where it may have several, each one at or above the
 * threshold. Of just two classes, it gets the positive one at or above the threshold. */
typedef struct {
    int64_t classes;
    bool multi;
    float threshold;
    uint32_t positive;
    const float *weights; /* or NULL: multiply the probabilities in finding the likeliest */
} kith_decision;

static inline bool kith_is_binary(const kith_decision *decision)
{
    return decision->classes == 2 && !decision->multi;
}

/* Writes the chosen classes in rising order, and returns how many there are. */
int64_t kith_decide(const kith_decision *decision, const float *probabilities, uint32_t *chosen);

typedef struct {
    int64_t actual, predicted, correct;
} kith_class_counts;

/* Running counts. True classes at or past decision.classes are those that the model never saw: they
 * are counted, and can never be right. */
typedef struct {
    kith_decision decision;
    int64_t class_count, rows, exact;
    double loss;
    kith_class_counts *of_class;
    uint32_t *chosen;
} kith_tally;

KITH_NODISCARD kith_status kith_tally_new(kith_arena *arena, const kith_decision *decision,
                                          int64_t class_count, kith_tally *out);
void kith_tally_reset(kith_tally *tally);

/* Counts one node, whose true classes are a row of truth. */
void kith_tally_add(kith_tally *tally, const float *probabilities, const kith_csr *truth,
                    int64_t row);

typedef struct {
    double accuracy; /* with several labels, the share of nodes whose whole set is right */
    double micro_f1;
    double macro_f1; /* over the classes that occur or are predicted */
    double log_loss; /* with several labels, the mean over classes too */
} kith_scores;

kith_scores kith_tally_scores(const kith_tally *tally);
double kith_f1(kith_class_counts counts);
