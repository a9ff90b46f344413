/* Two columns of hyperedges as a graph. Each line joins every entity of the one, with weight
 * 1 / (their numbers' product), to every entity of the other. The two may be the same column. */
#pragma once

#include "embed/hyperedges.h"
#include "features/cleora.h"

typedef struct {
    const kith_hyperedge_column *sides[2];

    /* Per node, in order of appearance. */
    int64_t count;
    struct kith_entity {
        uint32_t code;
        uint8_t side;
        bool written;
        double occurrences;
    } *entities;

    kith_walk walk;
} kith_pair;

/* Its sides are set. */
KITH_NODISCARD kith_status kith_pair_build(kith_arena *arena, const kith_hyperedges *all,
                                           kith_pair *pair);

static inline kith_text kith_entity_name(const kith_pair *pair, int64_t node)
{
    const kith_strings names =
        kith_strings_of(&pair->sides[pair->entities[node].side]->entities->names);
    return kith_string_at(&names, pair->entities[node].code);
}

/* The starting vectors of Cleora 1.1, or of 1.2. seed may be NULL. x is fp32, on the host. */
void kith_pair_start(const kith_pair *pair, bool like_1_1, const int64_t *seed, kith_matrix x);
