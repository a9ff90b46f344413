/* Writing rows of numbers as .npy or as word2vec's text. Both write straight to path: pass a
 * draft's (base/file.h). The rows may be cold. */
#pragma once

#include "kernels/matrix.h"

/* x is on the host, as fp32, KITH_U8 or KITH_U32. A flat array has one dimension. */
KITH_NODISCARD kith_status kith_npy_write(const char *path, kith_matrix x, bool flat);

/* A line of the sizes, and then for each row its name, its count unless counts is NULL, and its
 * numbers. x is fp32 or KITH_U8. */
KITH_NODISCARD kith_status kith_word2vec_write(const char *path, kith_strings names,
                                               const uint32_t *counts, kith_matrix x);
