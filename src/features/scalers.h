/* Number and vector columns as dense inputs. Each cell comes out at a length near one. */
#pragma once

#include "graph/graph.h"
#include "table/archive.h"

typedef struct {
    const kith_column *column;
    int64_t width;
    const double *fitted;
} kith_scaler;

KITH_NODISCARD kith_status kith_scaler_fit(kith_device *device, const kith_column *column,
                                           const uint32_t *rows, int64_t count,
                                           kith_archive *archive, const char *group);
KITH_NODISCARD kith_status kith_scaler_load(const kith_archive *archive, const char *group,
                                            const kith_column *column, kith_scaler *out);

/* Writes scaler->width values. */
void kith_scaler_encode(const kith_scaler *scaler, int64_t row, float *out);
