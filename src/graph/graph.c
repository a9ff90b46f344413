#include "graph/graph.h"

#include "base/hash.h"
#include "base/spill.h"

#include <string.h>

int kith_graph_type(const kith_graph *graph, const char *name)
{
    for (int t = 0; t < graph->type_count; t++)
        if (strcmp(graph->types[t].name, name) == 0) return t;
    return -1;
}

int kith_graph_relation(const kith_graph *graph, const char *name)
{
    for (int r = 0; r < graph->relation_count; r++)
        if (strcmp(graph->relations[r].name, name) == 0) return r;
    return -1;
}

const kith_column *kith_type_column(const kith_node_type *type, const char *name)
{
    for (int c = 0; c < type->column_count; c++)
        if (strcmp(type->columns[c].name, name) == 0) return &type->columns[c];
    return NULL;
}

const char *kith_column_kind_name(kith_column_kind kind)
{
    static const char *const names[] = {"number", "category", "tags", "text", "dense", "sparse"};
    return names[kind];
}

const char *kith_split_name(kith_split split)
{
    static const char *const names[] = {"none", "train", "valid", "test", "unseen"};
    return names[split];
}

const char *kith_clock_name(kith_clock clock)
{
    static const char *const names[] = {"none", "number", "calendar"};
    return names[clock];
}

static uint64_t hash_of(kith_text text, uint64_t seed)
{
    return kith_hash(seed, text.bytes, (size_t)text.length);
}

uint64_t kith_node_key(const char *type, kith_text id)
{
    return hash_of(id, hash_of(kith_text_of(type), 0));
}

void kith_node_keys(const kith_node_type *type, uint64_t *keys)
{
    const uint64_t seed = hash_of(kith_text_of(type->name), 0);
    const kith_strings *ids = &type->ids;
    enum { RUN = 1 << 16 };
    for (int64_t first = 0; first < type->count; first += RUN) {
        const int64_t end = kith_min(first + RUN, type->count);
#pragma omp parallel for
        for (int64_t node = first; node < end; node++)
            keys[node] = hash_of(kith_string_at(ids, node), seed);
        kith_forget_strings(ids, first, end);
    }
}
