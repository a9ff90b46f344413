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

/* Writes scaler->width values. The column is not cold. */
void kith_scaler_encode(const kith_scaler *scaler, int64_t row, float *out);

/* A vector column's rows, copied to where they are not cold: row i of `out` is rows[i]. */
KITH_NODISCARD kith_status kith_column_fetch(const kith_column *column, const uint32_t *rows,
                                             int64_t count, void *room, kith_column *out);

static inline int64_t kith_column_row_bytes(const kith_column *column)
{
    return column->width * (int64_t)kith_dtype_bytes(column->dtype);
}
