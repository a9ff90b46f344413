#include "embed/pair.h"

#include "graph/csr.h"

static const uint64_t AHEAD = 16;

/* Zero is an empty one. It only counts until its arrays are there. */
typedef struct {
    int64_t count;
    uint32_t *from, *to;
    float *weight;
} edge_pile;

/* A small line lists its pairs. A large one goes through a row for each side: their sum. */
typedef struct {
    const kith_hyperedges *all;
    kith_pair *pair;
    uint32_t *nodes[2]; /* per entity of the line's sides */
    edge_pile direct, to_sums, from_sums;
    int64_t sums;
    double *loops; /* per node */
} builder;

static void add(edge_pile *pile, uint32_t from, uint32_t to, float weight)
{
    if (pile->from) {
        pile->from[pile->count] = from;
        pile->to[pile->count] = to;
        pile->weight[pile->count] = weight;
    }
    pile->count++;
}

/* Cleora counts an entity once in each combination of the line's columns. */
static double combinations(const kith_hyperedges *all, int64_t line)
{
    double product = 1;
    for (const kith_hyperedge_column *column = all->columns;
         column < all->columns + all->column_count; column++) {
        const double count = (double)kith_max(kith_entities_on(column, line), 1);
        product *= column->reflexive ? count * count : count;
    }
    return product;
}

static void meet(builder *b, uint32_t *numbers, int side, uint64_t at, double times)
{
    kith_pair *pair = b->pair;
    const uint32_t *codes = pair->sides[side]->codes, code = codes[at];
    if (at + 2 * AHEAD < pair->sides[side]->offset[b->all->lines]) {
        __builtin_prefetch(&numbers[codes[at + 2 * AHEAD]]);
        __builtin_prefetch(&pair->entities[kith_max(numbers[codes[at + AHEAD]], 1) - 1]);
    }
    if (!numbers[code]) {
        pair->entities[pair->count] = (struct kith_entity){code, .side = (uint8_t)side};
        numbers[code] = (uint32_t)++pair->count;
    }
    struct kith_entity *entity = &pair->entities[b->nodes[side][at] = numbers[code] - 1];
    entity->occurrences += times;
    entity->written |= !pair->sides[side]->transient;
}

/* In the order of those combinations: the first side's first entity, the second side, and the rest.
 */
static kith_status number_entities(kith_arena *arena, kith_arena *scratch, builder *b)
{
    const kith_hyperedge_column *const *sides = b->pair->sides;
    const bool reflexive = sides[0] == sides[1], shared = sides[0]->entities == sides[1]->entities;
    const int64_t known[] = {sides[0]->entities->names.count,
                             shared ? 0 : sides[1]->entities->names.count};
    uint32_t *numbers;
    if (known[0] + known[1] + 2 * b->all->lines >= UINT32_MAX)
        return kith_fail(KITH_EDATA, "there are too many entities and lines: the limit is 2^31");
    KITH_TRY(KITH_ALLOC(scratch, &numbers, known[0] + known[1]));
    KITH_TRY(KITH_ALLOC(arena, &b->pair->entities, known[0] + known[1]));
    for (int side = 0; side < 2 - reflexive; side++)
        KITH_TRY(KITH_ALLOC(scratch, &b->nodes[side], (int64_t)sides[side]->offset[b->all->lines]));
    if (reflexive) b->nodes[1] = b->nodes[0];
    for (int64_t line = 0; line < b->all->lines; line++) {
        const int64_t sizes[] = {kith_entities_on(sides[0], line),
                                 kith_entities_on(sides[1], line)};
        const double times = (1 + reflexive) * combinations(b->all, line);
        for (int64_t i = 0; sizes[1] && i < sizes[0]; i++) {
            meet(b, numbers, 0, sides[0]->offset[line] + (uint64_t)i, times / (double)sizes[0]);
            for (int64_t j = 0; i == 0 && !reflexive && j < sizes[1]; j++)
                meet(b, numbers + (shared ? 0 : known[0]), 1, sides[1]->offset[line] + (uint64_t)j,
                     times / (double)sizes[1]);
        }
    }
    return KITH_OK;
}

/* The edges into one side's entities. */
static void add_side(builder *b, int64_t line, int side)
{
    const kith_hyperedge_column *own = b->pair->sides[side], *other = b->pair->sides[!side];
    const int64_t takers = kith_entities_on(own, line), givers = kith_entities_on(other, line);
    if (takers == 0 || givers == 0) return;
    const uint32_t *to = b->nodes[side] + own->offset[line],
                   *from = b->nodes[!side] + other->offset[line];
    const float weight = 1 / ((float)takers * (float)givers);
    if (takers * givers > 4 * (takers + givers)) {
        for (int64_t j = 0; j < givers; j++) add(&b->to_sums, (uint32_t)b->sums, from[j], 1);
        for (int64_t i = 0; i < takers; i++) add(&b->from_sums, to[i], (uint32_t)b->sums, weight);
        b->sums++;
        return;
    }
    for (int64_t i = 0; i < takers; i++) {
        for (int64_t j = 0; j < givers; j++) {
            if (to[i] != from[j])
                add(&b->direct, to[i], from[j], weight);
            else if (b->direct.from)
                b->loops[to[i]] += weight;
        }
    }
}

/* A reflexive pair's second side would only double every weight. */
static void add_lines(builder *b)
{
    b->direct.count = b->to_sums.count = b->from_sums.count = b->sums = 0;
    for (int64_t line = 0; line < b->all->lines; line++)
        for (int side = 0; side < 1 + (b->pair->sides[0] != b->pair->sides[1]); side++)
            add_side(b, line, side);
    for (uint32_t node = 0; node < b->pair->count; node++)
        if (!b->direct.from || b->loops[node] > 0)
            add(&b->direct, node, node, (float)b->loops[node]);
}

static kith_status group(kith_arena *arena, const edge_pile *pile, int64_t rows, int64_t cols,
                         kith_step *out)
{
    kith_adjacency grouped;
    KITH_TRY(kith_csr_group(
        arena, &(kith_edge_list){rows, cols, pile->count, pile->from, pile->to, pile->weight, NULL},
        &grouped));
    out->edges = grouped.edges;
    return KITH_OK;
}

kith_status kith_pair_build(kith_arena *arena, const kith_hyperedges *all, kith_pair *pair)
{
    KITH_SCRATCH(scratch);
    builder b = {all, .pair = pair};
    edge_pile *const piles[] = {&b.direct, &b.to_sums, &b.from_sums};
    KITH_TRY(number_entities(arena, &scratch, &b));
    KITH_TRY(KITH_ALLOC(&scratch, &b.loops, pair->count));
    add_lines(&b);
    for (int i = 0; i < KITH_COUNT(piles); i++) {
        KITH_TRY(KITH_ALLOC(&scratch, &piles[i]->from, piles[i]->count));
        KITH_TRY(KITH_ALLOC(&scratch, &piles[i]->to, piles[i]->count));
        KITH_TRY(KITH_ALLOC(&scratch, &piles[i]->weight, piles[i]->count));
    }
    add_lines(&b);
    KITH_TRY(group(arena, &b.direct, pair->count, pair->count,
                   b.sums ? &pair->walk.direct : &pair->walk.step));
    if (b.sums == 0) return KITH_OK;
    KITH_TRY(group(arena, &b.to_sums, b.sums, pair->count, &pair->walk.inner));
    return group(arena, &b.from_sums, pair->count, b.sums, &pair->walk.step);
}
