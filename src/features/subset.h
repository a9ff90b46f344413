/* Some of the numbers below a bound, in two bits each, with each member's place among them. */
#pragma once

#include "base/memory.h"

enum { KITH_GROUP_SIZE = 32 };

typedef struct {
    uint32_t members, before;
} kith_subset_group;

typedef struct {
    kith_subset_group *groups;
    int64_t group_count;
    int64_t count; /* set, like the places, by kith_subset_number */
} kith_subset;

KITH_NODISCARD static inline kith_status kith_subset_new(kith_arena *arena, int64_t bound,
                                                         kith_subset *out)
{
    *out = (kith_subset){.group_count = kith_ceil_div(bound, KITH_GROUP_SIZE)};
    return KITH_ALLOC(arena, &out->groups, out->group_count);
}

static inline bool kith_subset_has(const kith_subset *set, uint32_t item)
{
    return set->groups[item / KITH_GROUP_SIZE].members >> item % KITH_GROUP_SIZE & 1;
}

/* Threads may add at the same time. */
static inline void kith_subset_add(kith_subset *set, uint32_t item)
{
    uint32_t *members = &set->groups[item / KITH_GROUP_SIZE].members;
    const uint32_t bit = 1U << item % KITH_GROUP_SIZE;
    if (!(__atomic_load_n(members, __ATOMIC_RELAXED) & bit))
        __atomic_fetch_or(members, bit, __ATOMIC_RELAXED);
}

static inline void kith_subset_number(kith_subset *set)
{
    set->count = 0;
    for (kith_subset_group *group = set->groups; group < set->groups + set->group_count; group++) {
        group->before = (uint32_t)set->count;
        set->count += __builtin_popcount(group->members);
    }
}

static inline uint32_t kith_subset_place(const kith_subset *set, uint32_t item)
{
    const kith_subset_group group = set->groups[item / KITH_GROUP_SIZE];
    return group.before +
           (uint32_t)__builtin_popcount(group.members & ((1U << item % KITH_GROUP_SIZE) - 1));
}
