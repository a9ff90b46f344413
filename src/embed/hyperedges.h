/* The input of Cleora 1.x: a line is a hyperedge, with some entities in each of its columns. */
#pragma once

#include "import/dictionary.h"

enum { KITH_MOST_CLEORA_COLUMNS = 12, KITH_LONGEST_HYPEREDGE = 1 << 24 };

typedef struct {
    const char *name;
    bool complex, reflexive, transient, ignored;
    kith_dictionary *entities; /* columns of one name share theirs */
    uint64_t *offset;          /* per line */
    uint32_t *codes;
    int64_t room[2];
} kith_hyperedge_column;

typedef struct {
    kith_arena *arena;
    int column_count;
    kith_hyperedge_column columns[KITH_MOST_CLEORA_COLUMNS];
    int64_t lines;
} kith_hyperedges;

/* columns is as "transient::user complex::reflexive::product". */
KITH_NODISCARD kith_status kith_hyperedges_begin(kith_arena *arena, const char *columns,
                                                 kith_hyperedges *out);

/* Adds a file's lines: of tab-separated columns, or JSON objects. It may be a pipe, or gzipped. */
KITH_NODISCARD kith_status kith_hyperedges_read(kith_hyperedges *all, const char *path, bool json);

static inline int64_t kith_entities_on(const kith_hyperedge_column *column, int64_t line)
{
    return (int64_t)(column->offset[line + 1] - column->offset[line]);
}
