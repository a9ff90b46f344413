#include "features/scalers.h"

#include "base/cold.h"
#include "base/sort.h"
#include "features/fourier.h"

/* A number is fitted as its quantiles. It becomes its rank, the rank's Fourier encoding, and a flag
 * for an empty cell: ranks are deaf to outliers and units, and sums of the encoding over neighbours
 * still describe their distribution. A vector is fitted as its mean, and then one scale. */
enum { QUANTILES = 129, RANK_SCALES = 3, NUMBER_WIDTH = 2 + 2 * RANK_SCALES };

/* In units of the typical vector's length. */
#define LARGEST_ELEMENT 10.0F

static int64_t fitted_size(const kith_column *column)
{
    return column->kind == KITH_COLUMN_NUMBER ? QUANTILES : column->width + 1;
}

enum { RUN = 64 };

/* Up to RUN of a vector's elements, from `first` on. It widens float16 into the buffer. */
static const float *elements(const kith_column *column, int64_t row, int64_t first, int64_t count,
                             float buffer[RUN])
{
    const int64_t at = row * column->width + first;
    if (column->dtype != KITH_F16) return (const float *)column->dense + at;
    for (int64_t j = 0; j < count; j++)
        buffer[j] = kith_from_f16(((const uint16_t *)column->dense)[at + j]);
    return buffer;
}

static kith_status fit_number(const kith_column *column, const uint32_t *rows, int64_t count,
                              double *quantiles)
{
    KITH_SCRATCH(scratch);
    double *values;
    int64_t present = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &values, count));
    for (int64_t i = 0; i < count; i++)
        if (!isnan(column->numbers[rows[i]])) values[present++] = column->numbers[rows[i]];
    kith_sort_doubles(values, present);
    for (int64_t q = 0; q < QUANTILES && present; q++)
        quantiles[q] = values[q * (present - 1) / (QUANTILES - 1)];
    return KITH_OK;
}

kith_status kith_column_fetch(const kith_column *column, const uint32_t *rows, int64_t count,
                              void *room, kith_column *out)
{
    const int64_t bytes = kith_column_row_bytes(column);
    const kith_row_list list = {column->dense, bytes, bytes, rows, count};
    *out = *column;
    out->dense = room;
    return kith_fetch_rows(room, list);
}

/* Of each element's distance from the origin, so that the squares lose no digits. */
typedef struct {
    double origin, sum, squares;
} moments;

/* Threads share the columns. */
static void add_moments(const kith_column *column, int64_t count, bool starts, moments *of)
{
#pragma omp parallel for schedule(dynamic)
    for (int64_t first = 0; first < column->width; first += RUN) {
        const int64_t size = kith_min(RUN, column->width - first);
        float buffer[RUN];
        double origin[RUN], sums[RUN] = {0}, squares[RUN] = {0};
        const float *row = elements(column, 0, first, size, buffer);
        for (int64_t j = 0; j < size; j++) origin[j] = starts ? row[j] : of[first + j].origin;
        for (int64_t i = 0; i < count; i++) {
            row = elements(column, i, first, size, buffer);
            for (int64_t j = 0; j < size; j++) {
                const double offset = row[j] - origin[j];
                sums[j] += offset;
                squares[j] += offset * offset;
            }
        }
        for (int64_t j = 0; j < size; j++)
            of[first + j] = (moments){origin[j], of[first + j].sum + sums[j],
                                      of[first + j].squares + squares[j]};
    }
}

static kith_status fit_vector(const kith_column *column, const uint32_t *rows, int64_t count,
                              double *mean)
{
    KITH_SCRATCH(scratch);
    enum { CHUNK_BYTES = 768 << 10 };
    const int64_t width = column->width, bytes = kith_max(kith_column_row_bytes(column), 1);
    const int64_t chunk = kith_ceil_div(CHUNK_BYTES, bytes);
    double total = 0;
    moments *of;
    char *room;
    if (count == 0) return KITH_OK;
    KITH_TRY(KITH_ALLOC(&scratch, &of, width));
    KITH_TRY(KITH_ALLOC(&scratch, &room, kith_min(chunk, count) * bytes));
    for (int64_t first = 0; first < count; first += chunk) {
        const int64_t size = kith_min(chunk, count - first);
        kith_column fetched;
        KITH_TRY(kith_column_fetch(column, rows + first, size, room, &fetched));
        add_moments(&fetched, size, first == 0, of);
    }
    for (int64_t j = 0; j < width; j++) {
        mean[j] = of[j].origin + of[j].sum / (double)count;
        total += of[j].squares - of[j].sum * of[j].sum / (double)count;
    }
    mean[width] = total > 0 ? sqrt((double)count / total) : 0;
    return KITH_OK;
}

kith_status kith_scaler_fit(kith_device *device, const kith_column *column, const uint32_t *rows,
                            int64_t count, kith_archive *archive, const char *group)
{
    KITH_SCRATCH(scratch);
    double *fitted;
    KITH_TRY(KITH_ALLOC(&scratch, &fitted, fitted_size(column)));
    if (column->kind == KITH_COLUMN_NUMBER)
        KITH_TRY(fit_number(column, rows, count, fitted));
    else if (column->encoded)
        fitted[column->width] = 1;
    else
        KITH_TRY(fit_vector(column, rows, count, fitted));
    return kith_archive_put(archive, device, group, "scaler",
                            kith_host_matrix(fitted, KITH_F64, 1, fitted_size(column)));
}

kith_status kith_scaler_load(const kith_archive *archive, const char *group,
                             const kith_column *column, kith_scaler *out)
{
    kith_matrix fitted;
    KITH_TRY(kith_archive_get(archive, group, "scaler", KITH_F64, 1, fitted_size(column), &fitted));
    *out = (kith_scaler){column, column->kind == KITH_COLUMN_NUMBER ? NUMBER_WIDTH : column->width,
                         fitted.data};
    return KITH_OK;
}

/* In [0, 1]. Equal quantiles share their middle rank. */
static double rank_of(const double *quantiles, double x)
{
    int below = 0, equal = 0;
    for (int q = 0; q < QUANTILES; q++) {
        below += quantiles[q] < x;
        equal += quantiles[q] == x;
    }
    if (equal) return (below + (equal - 1) / 2.0) / (QUANTILES - 1);
    if (below == 0 || below == QUANTILES) return below > 0;
    const double low = quantiles[below - 1] / 2,
                 high = quantiles[below] / 2; /* halves cannot overflow */
    return (below - 1 + (high > low ? (x / 2 - low) / (high - low) : 0)) / (QUANTILES - 1);
}

static void encode_number(const double *quantiles, double x, float *out)
{
    for (int j = 0; j < NUMBER_WIDTH; j++) out[j] = 0;
    out[0] = isnan(x) ? 1 : 0;
    if (isnan(x)) return;
    const double centred = 2 * rank_of(quantiles, x) - 1;
    out[1] = (float)centred;
    kith_fourier(2 * M_PI * centred, 0, RANK_SCALES, out + 2);
    for (int j = 2; j < NUMBER_WIDTH; j++) out[j] /= 2;
}

void kith_scaler_encode(const kith_scaler *scaler, int64_t row, float *out)
{
    const kith_column *column = scaler->column;
    if (column->kind == KITH_COLUMN_NUMBER) {
        encode_number(scaler->fitted, column->numbers[row], out);
        return;
    }
    const double *mean = scaler->fitted, scale = mean[column->width];
    for (int64_t first = 0; first < column->width; first += RUN) {
        float buffer[RUN];
        const int64_t size = kith_min(RUN, column->width - first);
        const float *x = elements(column, row, first, size, buffer);
#pragma omp simd
        for (int64_t j = 0; j < size; j++) {
            float value = (float)(scale * (x[j] - mean[first + j]));
            value = value < LARGEST_ELEMENT ? value : LARGEST_ELEMENT;
            out[first + j] = value > -LARGEST_ELEMENT ? value : -LARGEST_ELEMENT;
        }
    }
}
