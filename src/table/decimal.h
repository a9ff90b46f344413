/* Floats as the shortest text that reads back the same. Vectors are mostly this, and printf takes
 * ten times as long and follows the locale. */
#pragma once

#include <stdint.h>

enum { KITH_DECIMAL_BYTES = 20 };

/* For magnitudes below 1e9. Those below 1e-30 become zero. Returns the end; there is no terminator.
 */
char *kith_put_decimal(char *out, float value);

/* The same for a whole number that is not negative. */
char *kith_put_whole(char *out, int64_t number);
