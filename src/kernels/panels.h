/* Laying weights out for the `apply` kernel. */
#pragma once

#include "kernels/matrix.h"

/* weights is fp32, with a row per input. */
KITH_NODISCARD kith_status kith_panels_pack(kith_arena *arena, kith_matrix weights,
                                            kith_dtype dtype, kith_panels *out);

/* What each column of fp32 weights becomes whole multiples of, as KITH_I8 or KITH_I16. */
KITH_NODISCARD kith_status kith_column_steps(kith_matrix weights, kith_dtype dtype, float *steps);

static inline int32_t kith_in_steps(float weight, float step)
{
    return step > 0 && isfinite(step) ? (int32_t)lrintf(weight / step) : 0;
}
