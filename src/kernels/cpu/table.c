#include "kernels/cpu/cpu.h"
#include "kernels/gemm.h"

#define QUOTE(text) #text
#define NAME_OF(isa) QUOTE(isa)
#define ENTRY(name) .name = KERNEL(name),

extern const kith_kernels KERNEL(kernels);
const kith_kernels KERNEL(kernels) = {
    .name = NAME_OF(KITH_ISA), .gemm = kith_cpu_gemm, EACH_KERNEL(ENTRY)};
