/* Arrays that are cold (cold.h) only where they would crowd the budget. */
#pragma once

#include "base/cold.h"
#include "base/strings.h"

/* A share of what is left, so that any number of such arrays fit. */
static inline int64_t kith_spill_limit(void)
{
    return kith_memory_available() / 16;
}

/* Zeros. Write to them with kith_deposit. */
KITH_NODISCARD static inline kith_status kith_alloc_anywhere(kith_arena *arena, void *pointer_out,
                                                             int64_t bytes)
{
    return bytes <= kith_spill_limit() ? kith_alloc(arena, pointer_out, bytes, 1)
                                       : kith_alloc_cold(arena, pointer_out, bytes);
}

/* Drops the pages of strings first .. end, after they were read directly. */
void kith_forget_strings(const kith_strings *strings, int64_t first, int64_t end);

/* Packed strings that grow by a list at a time. */
typedef struct {
    kith_spool offset, bytes;
} kith_string_spool;

kith_string_spool kith_string_spool_new(kith_arena *arena);

/* The list is of no use afterwards. */
KITH_NODISCARD kith_status kith_string_spool_drain(kith_string_spool *spool,
                                                   kith_string_list *list);
KITH_NODISCARD kith_status kith_string_spool_finish(kith_string_spool *spool,
                                                    kith_strings *strings);
