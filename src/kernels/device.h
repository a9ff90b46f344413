/* The table of compute operations, and the buffers that they work on.
 *
 * Products and sums are formed in fp32 whatever the buffers hold. Results depend on the thread
 * count only through the dense product. A kernel may grow the device's workspace the first time it
 * meets a size, and allocates nothing after that. */
#pragma once

#include "base/array.h"
#include "base/memory.h"
#include "kernels/elements.h"

typedef struct kith_device kith_device;

/* Row-major. A matrix with NULL data stands for an optional argument that is left out. */
typedef struct {
    kith_device *device; /* NULL for plain host memory, which only `copy` accepts */
    void *data;
    kith_dtype dtype;
    int64_t rows, cols, stride; /* stride in elements */
} kith_matrix;

/* Sparse rows that need not be adjacent: row r holds the entries begin[r] .. end[r]. Gaps let
 * threads append to their own rows. */
typedef struct {
    int64_t rows, cols;
    uint64_t *begin, *end;
    uint32_t *index;
    float *value; /* NULL when every entry is one; never NULL where a kernel writes */
} kith_sparse;

/* c = op(a) op(b) + bias, added to c when accumulate is set. a and b share a dtype. */
typedef struct {
    kith_matrix c, a, b;
    bool transpose_a, transpose_b, accumulate;
    const float *bias; /* per column, or NULL */
    bool rows_vary;    /* a's rows differ from call to call; not with both transposed */
} kith_gemm;

/* Weights laid out for `apply`, by kith_panels_pack. A word holds one column's weights for as many
 * adjacent inputs as fit. The words go by panel, then by input, and then by column. */
typedef struct {
    int64_t inputs, width;
    kith_dtype dtype; /* KITH_F32, KITH_BF16, KITH_I16 or KITH_I8 */
    int64_t depth;    /* a column's words */
    uint32_t *words;
    float *scales; /* per column: what its weights stand for multiples of */
    float longest; /* whole numbers: the greatest length of the weights that share a sum */
} kith_panels;

/* Panels come in groups. Products of bytes are summed in 16 bits over a run of inputs, in two
 * halves: one takes the first two inputs of every word, and the other the last two. */
enum { KITH_BLOCK_ROWS = 16, KITH_PANEL = 16, KITH_PANEL_GROUP = 64, KITH_BYTE_RUN = 64 };

/* With r = rows[i]:
 *     y[i] = scale row_scale[r] Σ a[r, j] col_scale[j] x[j] + restart_scale restart[r].
 * x starts at a column that is a multiple of KITH_COLUMN_UNIT, and does not overlap y. */
typedef struct {
    kith_matrix y, x;
    kith_sparse a;
    const uint32_t *rows;               /* NULL for r = i */
    const float *row_scale, *col_scale; /* NULL for ones */
    kith_matrix restart;                /* optional; may be y */
    float scale, restart_scale;
    float limit;    /* unless zero, y is kept within ± this */
    bool unit_rows; /* then scale each row of y to length one */
} kith_spmm;

/* Graph attention. y is `heads` runs of columns. x has the same runs, or one that all heads share.
 * Row i of y is the same node as row i of x.
 * In each run, y[i] = Σ dropout(α[i, j]) x[j] + addend[i], where α[i] sums to one and
 *     α[i, j] ∝ a[i, j] exp(leaky(source · x[j] + target · x[i])).
 * Entry e of head h draws its dropout as column e heads + h. */
typedef struct {
    kith_matrix y, x;
    kith_matrix addend; /* optional; may be y */
    kith_sparse a;      /* with values, and adjacent rows from entry zero */
    int heads;
    const float *source, *target; /* per column of y */
    kith_dropout dropout;
    kith_matrix notes; /* fp32, x's rows by KITH_NOTES_PER_HEAD heads: for the gradients */
} kith_attention;

enum { KITH_NOTES_PER_HEAD = 3 };

typedef struct {
    kith_matrix dx, dy; /* dx is optional */
    float *dsource, *dtarget;
    kith_sparse transposed; /* of a, with its places: see `transpose` */
    const uint32_t *places;
} kith_attention_gradients;

/* y[to_rows[i]] = scale x[from_rows[i]], or += when accumulate is set, for i below count.
 * Converts between dtypes and between host and device. With no x, it writes zeros. */
typedef struct {
    kith_matrix y, x;
    const uint32_t *to_rows, *from_rows; /* NULL for i; to_rows has no repeats */
    int64_t count;
    float scale;
    bool accumulate;
} kith_copy;

/* y[to_rows[i]] is x[from_rows[i]] brought to this length; a zero row stays zero. */
typedef struct {
    kith_matrix y, x;
    const uint32_t *to_rows, *from_rows; /* NULL for i */
    int64_t count;
    float length;
    bool damp;     /* first raise the values, which are not negative, to the power 3/4 */
    float *masses; /* masses[i] receives the sum of the row's absolute values; or NULL */
} kith_unit_rows;

typedef enum { KITH_NORM_NONE, KITH_NORM_BATCH, KITH_NORM_LAYER } kith_norm;

/* A second dropout, of whole runs of columns. It draws from the complement of each row's key. */
typedef struct {
    float rate;
    uint32_t count;
    const uint32_t *ends; /* rising; the last is the number of columns */
} kith_column_groups;

/* The fused row-wise pass: y = residual + dropout(activation(gain (x - mean) / deviation + shift)).
 * Its matrices, and those of its gradients, share a dtype. */
typedef struct {
    kith_matrix y, x, residual; /* residual is optional */
    kith_norm norm;
    const float *gain, *shift; /* per column; unused without a norm */
    /* BATCH reads these per column (see `moments`). LAYER writes them per row. */
    float *mean, *variance;
    kith_activation activation;
    kith_dropout dropout;
    kith_column_groups groups;
} kith_pass;

/* The gradients of a pass that has just run with the batch's own moments. */
typedef struct {
    kith_matrix dx, dy;
    bool accumulate; /* into dx */
    float *dgain, *dshift;
} kith_pass_gradients;

/* Cross-entropy of softmax, or of a sigmoid per column when multi is set, against target
 * probabilities. The gradient is that of the mean over rows. */
typedef struct {
    kith_matrix dlogits, logits, targets; /* dlogits is optional */
    bool multi;
    float sharpness;          /* multiplies the logits */
    const float *row_weights; /* multiply the rows' losses; NULL for ones */
    float *row_losses;        /* receives one loss per row */
} kith_loss;

/* The distance of each row of x from the same row of goal: one less their cosine, or else the sum
 * of squared differences. All three matrices are fp32. */
typedef struct {
    kith_matrix dx, x, goal; /* dx receives weight times the gradient */
    bool squared;
    float weight;
    float *distances;
} kith_mismatch;

/* All four have one shape. The moments share a dtype. */
typedef struct {
    kith_matrix weights; /* fp32 */
    kith_matrix rounded; /* a bf16 copy to keep up to date; optional */
    kith_matrix mean, square;
    kith_adamw_step step;
} kith_adamw;

/* Appends to each row of `out` the sum of its members' sketches, every depth row at length one.
 * Code c at depth d lands in column first_column + (d << bits) + c. */
typedef struct {
    kith_sparse out;
    int64_t first_column;
    kith_sparse members;  /* rows of codes; values are ignored */
    const uint32_t *rows; /* the row of members for each row of out; NULL for the same row */
    kith_matrix codes;    /* KITH_U8, a column per depth row */
    int bits;
    float scale;
} kith_sketch;

typedef struct {
    const char *name;

    kith_status (*gemm)(kith_device *, const kith_gemm *);
    kith_status (*spmm)(kith_device *, const kith_spmm *);

    /* y += a w, where a has few rows, roughly sorted by column, and w may be far beyond cache. */
    kith_status (*project)(kith_device *, kith_matrix y, const kith_sparse *a, kith_matrix w);

    /* y += x w for scoring, with no workspace, and with results that are each row's own. Up to
     * KITH_BLOCK_ROWS rows stay on the calling thread. For whole weights it rounds each row of x to
     * as many steps as no sum can overflow with. For KITH_I8, x is not negative. */
    kith_status (*apply)(kith_device *, kith_matrix y, kith_matrix x, const kith_panels *w);

    /* y += a w for scoring: on the calling thread alone, with no workspace, and with each row's
     * sums in an order that is its own. y is fp32, and both start at a multiple of
     * KITH_COLUMN_UNIT. It may change y's padding. */
    kith_status (*combine)(kith_device *, kith_matrix y, const kith_sparse *a, kith_matrix w);

    /* out has room for a's entries, and begin for one more than a's columns. Its rows end up
     * adjacent and sorted. Unless it is NULL, places receives where in a each entry came from. */
    kith_status (*transpose)(kith_device *, kith_sparse *out, const kith_sparse *a,
                             uint32_t *places);

    kith_status (*attend)(kith_device *, const kith_attention *);
    kith_status (*attend_backward)(kith_device *, const kith_attention *,
                                   const kith_attention_gradients *);

    /* Empties each row of a. */
    kith_status (*clear)(kith_device *, const kith_sparse *a);

    /* Appends from's row rows[i] to out's row i, moved right by first_column. */
    kith_status (*append)(kith_device *, const kith_sparse *out, int64_t first_column,
                          const kith_sparse *from, const uint32_t *rows);

    /* Dropout that removes entries. */
    kith_status (*thin)(kith_device *, const kith_sparse *a, kith_dropout dropout);

    /* y[i] = a[rows[i]], with rows NULL for i. */
    kith_status (*densify)(kith_device *, kith_matrix y, const kith_sparse *a,
                           const uint32_t *rows);

    kith_status (*copy)(kith_device *, const kith_copy *);
    kith_status (*unit_rows)(kith_device *, const kith_unit_rows *);

    /* Row i is uniform in ±bound, drawn from the stream of key and row_keys[i] (or i). */
    kith_status (*randomise)(kith_device *, kith_matrix y, uint64_t key, const uint64_t *row_keys,
                             float bound);

    /* Each column's sum; and its mean and biased variance. */
    kith_status (*column_sums)(kith_device *, float *sums, kith_matrix x);
    kith_status (*moments)(kith_device *, float *mean, float *variance, kith_matrix x);

    kith_status (*pass)(kith_device *, const kith_pass *);
    kith_status (*pass_backward)(kith_device *, const kith_pass *, const kith_pass_gradients *);

    kith_status (*loss)(kith_device *, const kith_loss *);

    kith_status (*mismatch)(kith_device *, const kith_mismatch *);

    /* y += weight softmax(sharpness x), or sigmoids when multi is set. */
    kith_status (*add_probabilities)(kith_device *, kith_matrix y, kith_matrix x, bool multi,
                                     float sharpness, float weight);

    /* gradient is fp32. */
    kith_status (*adamw)(kith_device *, const kith_adamw *, kith_matrix gradient);

    /* The same with the gradient `inputs dy`, which is formed a piece at a time and never stored.
     * inputs is a layer's sparse input, transposed. */
    kith_status (*adamw_sparse)(kith_device *, const kith_adamw *, const kith_sparse *inputs,
                                kith_matrix dy);

    /* Bit b of codes[i, d] says whether column d bits + b of projections[i] is over its threshold.
     */
    kith_status (*encode)(kith_device *, kith_matrix codes, kith_matrix projections,
                          const float *thresholds, int bits);
    kith_status (*sketch)(kith_device *, const kith_sketch *);
} kith_kernels;

struct kith_device {
    const kith_kernels *run;
    kith_dtype precision; /* of activations and of the weights that products read */
    kith_dtype scoring;   /* of the weights that `apply` is given */
    kith_arena *arena;    /* owns the workspace and the plans */
    void *workspace;
    int64_t workspace_bytes;
    struct kith_gemm_plans *plans;
};

/* Calls a kernel: KITH_RUN(device, spmm, &(kith_spmm){...}). */
#define KITH_RUN(device, kernel, ...) ((device)->run->kernel(device, __VA_ARGS__))

/* The CPU's tables that this machine can run, best first; NULL past the last. */
const kith_kernels *kith_cpu_kernels(int index);

/* name is "cpu" or "cuda". precision is "fp32", "bf16", or NULL: for bf16 where the hardware
 * multiplies it faster, and likewise for scoring with 16-bit whole numbers. The environment
 * variable KITH_ISA forces a table. */
KITH_NODISCARD kith_status kith_device_open(kith_arena *arena, const char *name,
                                            const char *precision, kith_device **out);

/* Another of the same kind, for another thread. */
KITH_NODISCARD kith_status kith_device_like(kith_arena *arena, const kith_device *device,
                                            kith_device **out);

/* For kernels: this many bytes, of unknown content, that last until the next kernel. */
KITH_NODISCARD kith_status kith_device_workspace(kith_device *device, int64_t bytes, void **out);
