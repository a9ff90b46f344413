/* Eigenvectors of the small symmetric matrices that whitening and principal components need. */
#pragma once

#include "base/memory.h"

/* matrix is n × n, and is replaced by its unit eigenvectors, one per row, largest value first.
 * Householder reduction and implicit QR steps (Golub and Van Loan, section 8.3): O(n³). */
KITH_NODISCARD kith_status kith_eigen(double *matrix, int64_t n, double *values);
