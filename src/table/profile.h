/* What the cells of a file's columns look like, in its first rows. */
#pragma once

#include "table/header.h"

/* Counts of cells that are not empty. */
typedef struct {
    double filled, distinct;
    double numbers, wholes, padded; /* the last are like 007 */
    double dates, vectors, lists, splits, words;
    double lengths; /* distinct ones, of the vectors */
    double pairs;   /* distinct ones, with the cell of the column that was named */
    double least, most;
} kith_profile;

/* One for each column. */
KITH_NODISCARD kith_status kith_profile_columns(kith_arena *arena, kith_database *database,
                                                const kith_header *header, int paired_column,
                                                kith_profile **out);
