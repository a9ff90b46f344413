#include "features/eigen.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MOST_STEPS_PER_VALUE = 60 };

/* Throughout, the original matrix equals basisᵀ T basis, where T ends up diagonal. */
typedef struct {
    int64_t n;
    double *basis, *diagonal, *beside; /* beside[i] is T[i, i + 1] */
} reduction;

static double dot(const double *a, const double *b, int64_t count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

static void add_scaled(double *restrict y, double scale, const double *restrict x, int64_t count)
{
    for (int64_t i = 0; i < count; i++) y[i] += scale * x[i];
}

/* Reflects so that row k has nothing past its neighbour. The row becomes the reflection's vector.
 */
static void reflect(reduction *r, double *a, int64_t k, double *work)
{
    const int64_t n = r->n, rest = n - k - 1;
    double *v = a + k * n + k + 1, *block = v + n;
    r->beside[k] = -copysign(sqrt(dot(v, v, rest)), v[0]);
    v[0] -= r->beside[k];
    const double squares = dot(v, v, rest);
    if (squares < DBL_MIN) return;
    const double scale = sqrt(2 / squares); /* the reflection is then I - v vᵀ */
    for (int64_t i = 0; i < rest; i++) v[i] *= scale;

    for (int64_t i = 0; i < rest; i++) work[i] = dot(block + i * n, v, rest);
    add_scaled(work, -dot(work, v, rest) / 2, v, rest);
    for (int64_t i = 0; i < rest; i++) {
        add_scaled(block + i * n, -v[i], work, rest);
        add_scaled(block + i * n, -work[i], v, rest);
    }

    double *rows = r->basis + (k + 1) * n;
    memset(work, 0, (size_t)n * sizeof *work);
    for (int64_t i = 0; i < rest; i++) add_scaled(work, v[i], rows + i * n, n);
    for (int64_t i = 0; i < rest; i++) add_scaled(rows + i * n, -v[i], work, n);
}

static void rotate_rows(double *restrict a, double *restrict b, int64_t n, double c, double s)
{
    for (int64_t i = 0; i < n; i++) {
        const double first = a[i];
        a[i] = c * first + s * b[i];
        b[i] = c * b[i] - s * first;
    }
}

/* One step with Wilkinson's shift on the unreduced block low .. high, chasing the bulge down. */
static void qr_step(reduction *r, int64_t low, int64_t high)
{
    double *d = r->diagonal, *e = r->beside;
    const double half = (d[high - 1] - d[high]) / 2, last = e[high - 1];
    const double shift = d[high] - last * last / (half + copysign(hypot(half, last), half));
    double x = d[low] - shift, bulge = e[low];
    for (int64_t k = low; k < high; k++) {
        const double length = hypot(x, bulge);
        const double c = length > 0 ? x / length : 1, s = length > 0 ? bulge / length : 0;
        const double upper = d[k], lower = d[k + 1], between = e[k];
        if (k > low) e[k - 1] = length;
        d[k] = c * c * upper + 2 * c * s * between + s * s * lower;
        d[k + 1] = upper + lower - d[k];
        x = e[k] = c * s * (lower - upper) + (c * c - s * s) * between;
        if (k + 1 < high) {
            bulge = s * e[k + 1];
            e[k + 1] *= c;
        }
        rotate_rows(r->basis + k * r->n, r->basis + (k + 1) * r->n, r->n, c, s);
    }
}

static kith_status diagonalise(reduction *r)
{
    double size = 0;
    for (int64_t i = 0; i < r->n; i++) size += fabs(r->diagonal[i]) + fabs(r->beside[i]);
    int64_t steps_left = isfinite(size) ? MOST_STEPS_PER_VALUE * r->n : 0;
    for (int64_t high = r->n - 1; high > 0 && steps_left > 0; steps_left--) {
        int64_t low = high;
        while (low > 0 && fabs(r->beside[low - 1]) > DBL_EPSILON * size) low--;
        if (low < high)
            qr_step(r, low, high);
        else
            high--;
    }
    return steps_left ? KITH_OK : kith_fail(KITH_EDATA, "the features are too large to work with");
}

kith_status kith_eigen(double *matrix, int64_t n, double *values)
{
    KITH_SCRATCH(scratch);
    reduction r = {.n = n};
    KITH_TRY(KITH_ALLOC(&scratch, &r.basis, n * n));
    KITH_TRY(KITH_ALLOC(&scratch, &r.diagonal, n));
    KITH_TRY(KITH_ALLOC(&scratch, &r.beside, n));
    for (int64_t i = 0; i < n; i++) r.basis[i * n + i] = 1;
    for (int64_t k = 0; k + 1 < n; k++) reflect(&r, matrix, k, values);
    for (int64_t i = 0; i < n; i++) r.diagonal[i] = matrix[i * n + i];
    KITH_TRY(diagonalise(&r));

    for (int64_t i = 0; i < n; i++) {
        int64_t largest = 0;
        for (int64_t j = 1; j < n; j++) largest = r.diagonal[j] > r.diagonal[largest] ? j : largest;
        values[i] = r.diagonal[largest];
        r.diagonal[largest] = -INFINITY;
        memcpy(matrix + i * n, r.basis + largest * n, (size_t)n * sizeof *matrix);
    }
    return KITH_OK;
}
