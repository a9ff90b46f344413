/* Every kernel of a table against one double-precision reference. */
#pragma once

#include "base/json.h"
#include "kernels/device.h"

/* Appends {kernel, isa, precision, trials, error, passed} to results for each kernel, where error
 * is the worst one as a share of its tolerance. Adds those that did not pass to *failures. */
KITH_NODISCARD kith_status kith_selftest_device(kith_device *device, json_t *results,
                                                int *failures);
