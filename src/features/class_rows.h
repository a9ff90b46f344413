/* A vector over the classes for each node, where most are empty and the others mostly zeros: labels
 * that have spread a hop or two from a few nodes. An entry takes four bytes, as a float whose
 * lowest bits hold the class, and an empty row takes two bits. */
#pragma once

#include "features/subset.h"

typedef struct {
    int64_t classes;
    uint32_t class_mask;
    int64_t dense_words; /* a row with this many holds every class in bf16 instead */
    kith_subset filled;  /* places count from the start of each block */
    const uint32_t **blocks;
} kith_class_rows;

/* Row r of the sum gains the rows of `from` that row r of `edges` lists. With no `from`, it lists
 * classes. The edges' values are ignored. */
typedef struct {
    const kith_csr *edges;
    const kith_class_rows *from;
} kith_class_term;

typedef struct {
    const char *stage; /* for progress */
    int64_t rows, classes;
    kith_class_term terms[3];  /* those without edges are left out */
    const kith_subset *wanted; /* other rows stay empty; NULL for all */
    bool unit;                 /* rows are brought to length one */
    bool rounds;               /* to bf16, where that makes a row shorter */
} kith_class_sum;

KITH_NODISCARD kith_status kith_class_rows_of(kith_arena *arena, const kith_class_sum *sum,
                                              kith_class_rows *out);

/* Adds scale times each node's row to sums, and returns how many of them were not empty. */
int64_t kith_class_rows_add(const kith_class_rows *rows, const uint32_t *nodes, int64_t count,
                            float scale, float *sums);

/* What a row's length was before it was scaled. */
float kith_class_row_length(const kith_class_rows *rows, uint32_t node);
