/* SciPy's sparse matrices, as scipy.sparse.save_npz writes them. */
#pragma once

#include "base/array.h"
#include "base/memory.h"

/* Reads a CSR matrix. Its values are finite and its indices rise strictly within a row: repeated
 * entries are summed, as SciPy would. */
KITH_NODISCARD kith_status kith_npz_read(kith_arena *arena, const char *path, kith_csr *matrix);
