/* The nodes within some hops of a batch, with the edges between them: all of those, or a sample. */
#pragma once

#include "base/array.h"
#include "base/memory.h"

enum { KITH_MOST_HOPS = 256, KITH_LARGEST_FANOUT = 1024 };

/* One rectangle of a graph's matrix: row r and column c are the nodes first_row + r and
 * first_column + c. A row lists the nodes that send to it. */
typedef struct {
    kith_csr edges;
    int64_t first_row, first_column;
    uint16_t kind;         /* of every entry, */
    const uint16_t *kinds; /* unless each has its own */
} kith_sheet;

typedef struct {
    int64_t nodes; /* below 2^32 - 1 */
    int sheet_count;
    const kith_sheet *sheets;
    const float
        *loops; /* or NULL: each row also gets an edge from itself, which is never left out */
    bool with_kinds;
} kith_web;

/* Nodes are listed by the hop that first reached them, the batch first. So each layer of a network
 * works on a prefix: the first within[h] nodes receive from the first within[h + 1]. */
typedef struct {
    uint32_t *nodes;
    int64_t within[KITH_MOST_HOPS + 1];

    /* A row for each node that is short of the last hop; columns are places in nodes. */
    uint64_t *offset;
    uint32_t *index;
    float *value;
    uint16_t *kinds;

    kith_arena *arena;
    const kith_web *web;
    int64_t room[5];
    uint32_t *place;  /* per node of the web: one more than its place in nodes, or zero */
    uint64_t *joined; /* a bit per node of the web: reached in this hop */
    int64_t count;
} kith_reach;

KITH_NODISCARD kith_status kith_reach_new(kith_arena *arena, const kith_web *web, kith_reach *out);

/* A row keeps at most fanouts[h] of its edges at hop h, drawn without replacement, and their values
 * grow to keep its expected sum. NULL or zero keeps all. */
typedef struct {
    int hops;
    const int *fanouts;
    uint64_t key;
} kith_sampling;

/* Replaces the last batch. Nodes may repeat. The result does not depend on the number of threads.
 */
KITH_NODISCARD kith_status kith_reach_from(kith_reach *reach, const uint32_t *batch, int64_t count,
                                           kith_sampling sampling);
