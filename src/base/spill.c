#include "base/spill.h"

void kith_forget_strings(const kith_strings *strings, int64_t first, int64_t end)
{
    const uint64_t *offset = strings->offset;
    kith_forget(strings->bytes + offset[first], (int64_t)(offset[end] - offset[first]));
    kith_forget(offset + first, (end + 1 - first) * (int64_t)sizeof *offset);
}

kith_string_spool kith_string_spool_new(kith_arena *arena)
{
    const kith_spool empty = kith_spool_new(arena, kith_spill_limit() / 4);
    return (kith_string_spool){empty, empty};
}

/* The last string's end waits for the next list, which starts there. */
kith_status kith_string_spool_drain(kith_string_spool *spool, kith_string_list *list)
{
    for (int64_t i = 0; i < list->count; i++) list->offset[i] += (uint64_t)spool->bytes.size;
    KITH_TRY(kith_spool_append(&spool->offset, list->offset, 8 * list->count));
    return kith_spool_append(&spool->bytes, list->bytes,
                             list->count ? (int64_t)list->offset[list->count] : 0);
}

kith_status kith_string_spool_finish(kith_string_spool *spool, kith_strings *strings)
{
    strings->count = spool->offset.size / 8;
    KITH_TRY(kith_spool_append(&spool->offset, &spool->bytes.size, 8));
    KITH_TRY(kith_spool_finish(&spool->offset, (void *)&strings->offset));
    return kith_spool_finish(&spool->bytes, (void *)&strings->bytes);
}
