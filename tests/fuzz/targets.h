/* kith's own parsers, each behind a function of any bytes. They mend checksums, so that damage
 * reaches the code behind those, and they work in the current folder. */
#pragma once

#include "base/memory.h"

typedef struct {
    const char *name;

    /* Valid input, in the arena; or none, past the last. */
    kith_status (*seed)(kith_arena *arena, int index, kith_string *out);

    kith_status (*run)(kith_string input);
} fuzz_target;

extern const fuzz_target fuzz_targets[5];

/* What libFuzzer calls. */
int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
