/* The CPU's dense product, through oneDNN. */
#pragma once

#include "kernels/device.h"

kith_status kith_cpu_gemm(kith_device *device, const kith_gemm *job);

/* Holds oneDNN to the instructions of the named table. It works only before the process's first
 * product. */
void kith_gemm_limit_isa(const char *isa);

/* Whether bf16 products run in hardware, and whether they run at all. */
bool kith_gemm_bf16_is_fast(void);
bool kith_gemm_bf16_is_possible(void);
