/* The processes that share a job under mpirun. Without it there is one, and these cost nothing.
 *
 * All ranks make the same calls in the same order. So what leads up to a call may not hang on the
 * clock or on a rank's own memory, unless the ranks have agreed on it. */
#pragma once

#include "base/memory.h"

/* Zero and one outside a job that ranks share. */
int kith_own_rank(void);
int kith_rank_count(void);

/* How many of the launcher's processes are on this machine. */
int kith_ranks_here(void);

/* Until the arena is cleared, this thread works with the other ranks, or without them. */
KITH_NODISCARD kith_status kith_ranks_together(kith_arena *arena);
KITH_NODISCARD kith_status kith_ranks_apart(kith_arena *arena);

typedef struct {
    int64_t first, count;
} kith_portion;

/* This rank's part of some items, in multiples of unit. It may be empty. */
kith_portion kith_own_part(int64_t count, int64_t unit);

/* Every rank ends up with the result. Merging is for any type, where each item is zero on all ranks
 * but one. */
KITH_NODISCARD kith_status kith_ranks_sum(float *values, int64_t count);
KITH_NODISCARD kith_status kith_ranks_merge(void *data, int64_t bytes);
KITH_NODISCARD kith_status kith_ranks_least(int64_t *value);
KITH_NODISCARD kith_status kith_ranks_share(void *data, int64_t bytes, int from);

/* Sets a value, which is not negative, to zero unless all ranks have the same. */
KITH_NODISCARD kith_status kith_ranks_agree(int64_t *value);

/* Returns when every rank has called it. */
KITH_NODISCARD kith_status kith_ranks_meet(void);

/* From one rank to rank 0. Only those two call it. */
KITH_NODISCARD kith_status kith_ranks_hand_in(void *data, int64_t bytes, int from);

/* The least that any rank has left of its budget. */
KITH_NODISCARD kith_status kith_ranks_memory(int64_t *available);

/* ---- What the MPI module (src/mpi) provides ---- */

typedef enum { KITH_SUM_FLOATS, KITH_MERGE_BYTES, KITH_LEAST_INTEGERS } kith_reduction;

/* Each gives NULL, or MPI's message. */
typedef struct {
    const char *(*join)(int *rank, int *count, int *here);
    const char *(*reduce)(kith_reduction how, void *data, int count);
    const char *(*share)(void *data, int bytes, int from);
    const char *(*pass)(void *data, int bytes, int other, bool sends);
    const char *(*leave)(void);
} kith_transport;

KITH_API extern const kith_transport kith_mpi;
