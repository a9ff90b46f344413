#include "kernels/device.h"

#include "kernels/gemm.h"

#include <stdlib.h>
#include <string.h>

extern const kith_kernels kith_kernels_avx512, kith_kernels_avx2, kith_kernels_portable;

const kith_kernels *kith_cpu_kernels(int index)
{
    const kith_kernels *usable[4] = {0};
    int count = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512vnni"))
        usable[count++] = &kith_kernels_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        usable[count++] = &kith_kernels_avx2;
#endif
    usable[count++] = &kith_kernels_portable;
    return index < count ? usable[index] : NULL;
}

static kith_status choose_table(const kith_kernels **table)
{
    const char *forced = getenv("KITH_ISA");
    *table = kith_cpu_kernels(0);
    if (!forced || !*forced) return KITH_OK;
    for (int i = 0; (*table = kith_cpu_kernels(i)); i++) {
        if (strcmp((*table)->name, forced) != 0) continue;
        kith_gemm_limit_isa(forced);
        return KITH_OK;
    }
    return kith_fail(KITH_EUSAGE,
                     "KITH_ISA is '%s', but must be avx512, avx2 or portable, and the best that "
                     "this CPU runs is %s",
                     forced, kith_cpu_kernels(0)->name);
}

kith_status kith_device_open(kith_arena *arena, const char *name, const char *precision,
                             kith_device **out)
{
    if (strcmp(name, "cpu") != 0)
        return kith_fail(KITH_EIO, "this build of kith has no %s back end; use --device cpu", name);
    const kith_kernels *table;
    KITH_TRY(choose_table(&table));

    const bool bf16 = precision ? strcmp(precision, "bf16") == 0 : kith_gemm_bf16_is_fast();
    if (bf16 && !kith_gemm_bf16_is_possible())
        return kith_fail(KITH_EIO, "bf16 products need AVX-512; use --precision fp32");
    KITH_TRY(KITH_ALLOC(arena, out, 1));
    **out = (kith_device){.run = table, .precision = bf16 ? KITH_BF16 : KITH_F32, .arena = arena};
    (*out)->scoring = precision || table == &kith_kernels_portable ? (*out)->precision : KITH_I16;
    return KITH_OK;
}

kith_status kith_device_like(kith_arena *arena, const kith_device *device, kith_device **out)
{
    KITH_TRY(KITH_ALLOC(arena, out, 1));
    **out = (kith_device){device->run, device->precision, device->scoring, .arena = arena};
    return KITH_OK;
}

kith_status kith_device_workspace(kith_device *device, int64_t bytes, void **out)
{
    if (!device->workspace || bytes > device->workspace_bytes) {
        bytes += bytes / 8; /* so that sizes which creep up seldom allocate */
        kith_release(device->arena, device->workspace);
        device->workspace = NULL;
        KITH_TRY(kith_alloc(device->arena, (void *)&device->workspace, bytes, 1));
        device->workspace_bytes = bytes;
    }
    *out = device->workspace;
    return KITH_OK;
}
