/* The little of torch.save's format that MAG240M's folder needs: flat dictionaries. */
#pragma once

#include "base/file.h"

typedef struct {
    const char *name;
    int64_t number;
} kith_torch_entry;

/* Both write the form without a zip around it. Errors surface at kith_file_finish. */
void kith_torch_put_integers(const kith_file *file, const kith_torch_entry *entries, int count);

/* The numbers are the lengths of int64 tensors, whose items the caller then writes in order. */
void kith_torch_put_vectors(const kith_file *file, const kith_torch_entry *entries, int count);

/* Sets the number of each entry, to -1 where the file has no plain integer under its name. This
 * only looks for the name, so nothing in the file is run. */
KITH_NODISCARD kith_status kith_torch_find_integers(const char *path, kith_torch_entry *entries,
                                                    int count);
