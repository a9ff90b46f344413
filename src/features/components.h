/* Principal components: they make wide, sparse features narrow enough to propagate, and whiten
 * Cleora vectors. */
#pragma once

#include "table/archive.h"

/* Rows whose first columns are dense (fp32) and whose others are sparse. Either part may have no
 * columns. */
typedef struct {
    kith_matrix dense;
    kith_csr sparse;
} kith_mixed;

typedef struct {
    int64_t width; /* components beyond the data's rank are zero */
    bool whiten;   /* give each component variance one */
    uint64_t key;
} kith_components_request;

/* Randomised subspace iteration (Halko, Martinsson and Tropp, 2011). Stores the result. */
KITH_NODISCARD kith_status kith_components_fit(kith_device *device, const kith_mixed *sample,
                                               kith_components_request request,
                                               kith_archive *archive, const char *group);

typedef struct {
    kith_matrix directions; /* a row per input column */
    kith_matrix offset;     /* one row, which centres the result */
} kith_components;

KITH_NODISCARD kith_status kith_components_load(kith_arena *arena, kith_device *device,
                                                const kith_archive *archive, const char *group,
                                                int64_t columns, kith_components *out);

/* y is fp32. */
KITH_NODISCARD kith_status kith_components_apply(const kith_components *components,
                                                 const kith_mixed *x, kith_matrix y);
