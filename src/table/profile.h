/* What the cells of a table's columns look like, in a sample of its rows. */
#pragma once

#include "table/header.h"

/* Counts of cells that are not empty, or a word for that. */
typedef struct {
    double filled, distinct;
    double numbers, wholes, padded; /* the last are like 007 */
    double amounts;                 /* with a currency or thousands separators */
    double dates, datelike, vectors, lists, splits, words;
    double lengths; /* distinct ones, of the vectors */
    double least, most;

    /* In the rows that fill the paired column: cells that equal its own, distinct cells with the
     * empty one, and distinct pairs. */
    double copies, groups, pairs;
} kith_profile;

/* One for each column of the header, which is that of one of the files. */
KITH_NODISCARD kith_status kith_profile_columns(kith_arena *arena, kith_database *database,
                                                const kith_files *files, const kith_header *header,
                                                int paired_column, kith_profile **out);
