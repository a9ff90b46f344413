/* SciPy's sparse matrices, as scipy.sparse.save_npz writes them. */
#pragma once

#include "table/npy.h"

/* Reads a CSR matrix. Its values are finite and its indices rise strictly within a row: repeated
 * entries are summed, as SciPy would. */
KITH_NODISCARD kith_status kith_npz_read(kith_arena *arena, const char *path, kith_csr *matrix);

/* A file in a zip, in any of its folders. It may be cold, and is empty where there is none. */
KITH_NODISCARD kith_status kith_zip_member(kith_arena *arena, const char *path, const char *name,
                                           const void **bytes, size_t *size);

/* One array, by its name with the ending. Its data is NULL where the file has none of that name. */
KITH_NODISCARD kith_status kith_npz_array(kith_arena *arena, const char *path, const char *name,
                                          kith_npy *array);

/* A whole .npy file in memory. */
typedef struct {
    const char *name; /* with its ending */
    const void *bytes;
    size_t size;
} kith_npz_member;

/* Writes straight to path: pass a draft's (base/file.h). */
KITH_NODISCARD kith_status kith_npz_write(const char *path, const kith_npz_member *list, int count);
