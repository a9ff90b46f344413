/* Numbers distinct strings in order of first appearance: a hash table built for batches. */
#pragma once

#include "base/strings.h"

#define KITH_ABSENT UINT32_MAX

typedef struct kith_slot kith_slot;

/* Zero, with both arenas set, is an empty dictionary. */
typedef struct {
    kith_arena *name_arena, *slot_arena; /* apart, because the names outlive the lookups */
    kith_string_list names;
    kith_slot *slots;
    uint64_t slot_count; /* a power of two */
} kith_dictionary;

/* Gives each string's number, or KITH_ABSENT. Threaded. */
void kith_dictionary_find(const kith_dictionary *dictionary, const kith_strings *strings,
                          uint32_t *codes);

/* As find, but numbers new strings. The empty string is never added. */
KITH_NODISCARD kith_status kith_dictionary_add(kith_dictionary *dictionary,
                                               const kith_strings *strings, uint32_t *codes);
