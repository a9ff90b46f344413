/* One paper's neighbour lists, as the authors' code makes them. None holds the paper itself. */
#include "base/sort.h"
#include "models/paper.h"

#include <string.h>

enum { CLOSEST_PAPERS = 10, MOST_CA = 100, MOST_AA = 300 };

/* The sum of second's degrees over a node's neighbours in first. */
static int64_t two_hop_size(const kith_csr *first, const kith_csr *second, uint32_t node)
{
    int64_t size = 0;
    for (uint64_t e = first->offset[node]; e < first->offset[node + 1]; e++)
        size += kith_csr_degree(second, first->index[e]);
    return size;
}

int64_t kith_paper_list_bound(const kith_paper_graph *graph, kith_list_name name, uint32_t paper)
{
    if (name == KITH_LIST_C) return kith_csr_degree(&graph->cites, paper);
    if (name == KITH_LIST_B) return kith_csr_degree(&graph->cited_by, paper);
    return two_hop_size(&graph->written_by,
                        name == KITH_LIST_A ? &graph->writes : &graph->affiliated, paper);
}

/* The authors' code has A lists only for the papers of its three splits. A paper that is being
 * scored has its own all the same, since new papers are in no split. */
static bool has_author_list(const kith_paper_graph *graph, uint32_t paper)
{
    const kith_view_type *papers = &graph->view->types[graph->view->target];
    const uint8_t *split = papers->stored->split;
    return !split || split[kith_row_at(papers->rows, paper)] != KITH_SPLIT_NONE;
}

static int64_t longest_list(const kith_paper_graph *graph)
{
    const kith_view *view = graph->view;
    int64_t longest = 1;
#pragma omp parallel for reduction(max : longest)
    for (int64_t paper = 0; paper < view->types[view->target].count; paper++) {
        const int64_t by_authors = kith_paper_list_bound(graph, KITH_LIST_A, (uint32_t)paper);
        longest = kith_max(
            longest, CLOSEST_PAPERS * kith_max(by_authors, kith_csr_degree(&graph->cites, paper)));
    }
#pragma omp parallel for reduction(max : longest)
    for (int64_t i = 0; i < view->count; i++) {
        const uint32_t paper = view->nodes[i];
        int64_t pooled = 0;
        for (uint64_t e = graph->cites.offset[paper]; e < graph->cites.offset[paper + 1]; e++)
            pooled += kith_paper_list_bound(graph, KITH_LIST_A, graph->cites.index[e]);
        longest =
            kith_max(longest, kith_max(pooled, two_hop_size(&graph->cites, &graph->cites, paper)));
        longest = kith_max(longest, kith_paper_list_bound(graph, KITH_LIST_B, paper));
        longest = kith_max(longest, kith_paper_list_bound(graph, KITH_LIST_INSTITUTIONS, paper));
    }
    return longest;
}

kith_status kith_paper_lists_new(kith_arena *arena, const kith_paper_graph *graph, int threads,
                                 kith_paper_lists **out)
{
    const int64_t room = longest_list(graph);
    KITH_TRY(KITH_ALLOC(arena, out, threads));
    for (kith_paper_lists *lists = *out; lists < *out + threads; lists++) {
        for (int name = 0; name < KITH_LIST_COUNT; name++)
            KITH_TRY(KITH_ALLOC(arena, &lists->list[name].nodes, room));
        KITH_TRY(KITH_ALLOC(arena, &lists->ca_weights, MOST_CA));
        KITH_TRY(KITH_ALLOC(arena, &lists->pool.nodes, room));
        KITH_TRY(KITH_ALLOC(arena, &lists->frequent.nodes, CLOSEST_PAPERS));
        KITH_TRY(KITH_ALLOC(arena, &lists->counts, room));
        KITH_TRY(KITH_ALLOC(arena, &lists->spare, kith_max(room, MOST_AA)));
        KITH_TRY(KITH_ALLOC(arena, &lists->table, 4 * room));
    }
    return KITH_OK;
}

#define NOBODY UINT32_MAX

static void append_row(kith_list *list, const kith_csr *edges, uint32_t row, uint32_t except,
                       uint32_t nor)
{
    int64_t count = list->count;
    for (uint64_t e = edges->offset[row], end = edges->offset[row + 1]; e < end; e++)
        if (edges->index[e] != except && edges->index[e] != nor)
            list->nodes[count++] = edges->index[e];
    list->count = count;
}

static void append_two_hops(kith_list *list, const kith_csr *first, const kith_csr *second,
                            uint32_t node, uint32_t except, uint32_t nor)
{
    for (uint64_t e = first->offset[node]; e < first->offset[node + 1]; e++)
        append_row(list, second, first->index[e], except, nor);
}

/* The A lists of some papers, one after another. */
static void pool_author_lists(const kith_paper_graph *graph, const kith_list *papers,
                              uint32_t except, kith_list *pool)
{
    pool->count = 0;
    for (int64_t i = 0; i < papers->count; i++)
        if (has_author_list(graph, papers->nodes[i]))
            append_two_hops(pool, &graph->written_by, &graph->writes, papers->nodes[i],
                            papers->nodes[i], except);
}

/* A set of nodes, as an open hash table of their places in a list, plus one. */
typedef struct {
    uint32_t *table;
    uint64_t mask;
    const uint32_t *nodes;
} node_set;

static uint32_t *place_of(node_set set, uint32_t node)
{
    uint64_t slot = (node * 0x9e3779b97f4a7c15U) >> 32 & set.mask;
    while (set.table[slot] && set.nodes[set.table[slot] - 1] != node) slot = (slot + 1) & set.mask;
    return &set.table[slot];
}

/* Lists the distinct nodes in the order first seen, with lists->counts beside them. out may be
 * from. The set lasts until the next tally. */
static node_set tally(kith_paper_lists *lists, const kith_list *from, kith_list *out)
{
    uint64_t slots = 2;
    while (slots < 2 * (uint64_t)from->count) slots *= 2;
    const node_set set = {memset(lists->table, 0, slots * sizeof *lists->table), slots - 1,
                          out->nodes};
    uint32_t distinct = 0;
    for (int64_t i = 0; i < from->count; i++) {
        uint32_t *place = place_of(set, from->nodes[i]);
        if (!*place) {
            out->nodes[distinct] = from->nodes[i];
            lists->counts[distinct] = 0;
            *place = ++distinct;
        }
        lists->counts[*place - 1]++;
    }
    out->count = distinct;
    return set;
}

/* The most frequent of the latest tally, most frequent first; ties go to the first seen. */
static void most_frequent(kith_paper_lists *lists, const kith_list *tallied, int64_t most,
                          kith_list *out, float *counts)
{
    float cut = 0;
    int64_t ties = most;
    if (tallied->count > most) {
        memcpy(lists->spare, lists->counts, (size_t)tallied->count * sizeof *lists->spare);
        cut = kith_select(lists->spare, tallied->count, tallied->count - most);
        for (int64_t i = 0; i < tallied->count; i++) ties -= lists->counts[i] > cut;
    }
    out->count = 0;
    for (int64_t i = 0; i < tallied->count; i++) {
        const float count = lists->counts[i];
        if (count < cut || (count == cut && ties-- <= 0)) continue;
        int64_t place = out->count++;
        for (; place > 0 && counts[place - 1] < count; place--) {
            counts[place] = counts[place - 1];
            out->nodes[place] = out->nodes[place - 1];
        }
        counts[place] = count;
        out->nodes[place] = tallied->nodes[i];
    }
}

static void remove_members(kith_list *list, node_set set)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < list->count; i++)
        if (!*place_of(set, list->nodes[i])) list->nodes[kept++] = list->nodes[i];
    list->count = kept;
}

static void fill_through_citations(const kith_paper_graph *graph, uint32_t paper,
                                   kith_paper_lists *lists)
{
    const int64_t *periods = graph->view->types[graph->view->target].periods;
    kith_list *list = lists->list, *distinct = &list[KITH_LIST_DISTINCT_C], *pool = &lists->pool;
    const node_set cited = tally(lists, &list[KITH_LIST_C], distinct);
    for (int64_t i = 0; i < distinct->count; i++)
        append_row(&list[KITH_LIST_CC], &graph->cites, distinct->nodes[i], paper, NOBODY);
    remove_members(&list[KITH_LIST_CC], cited);

    pool_author_lists(graph, &list[KITH_LIST_C], paper, pool);
    int64_t older = 0;
    for (int64_t i = 0; i < pool->count; i++) {
        pool->nodes[older] = pool->nodes[i];
        older += !periods || periods[pool->nodes[i]] < periods[paper];
    }
    pool->count = older;
    tally(lists, pool, pool);
    most_frequent(lists, pool, MOST_CA, &list[KITH_LIST_CA], lists->ca_weights);
}

static void fill_through_authors(const kith_paper_graph *graph, uint32_t paper,
                                 kith_paper_lists *lists)
{
    kith_list *list = lists->list, *distinct = &list[KITH_LIST_DISTINCT_A], *pool = &lists->pool;
    tally(lists, &list[KITH_LIST_A], distinct);
    most_frequent(lists, distinct, CLOSEST_PAPERS, &lists->frequent, lists->spare);
    for (int64_t i = 0; i < lists->frequent.count; i++)
        append_row(&list[KITH_LIST_AC], &graph->cites, lists->frequent.nodes[i], paper, NOBODY);

    pool_author_lists(graph, &lists->frequent, paper, pool);
    tally(lists, pool, pool);
    most_frequent(lists, pool, MOST_AA, &list[KITH_LIST_AA], lists->spare);
    remove_members(&list[KITH_LIST_AA], tally(lists, distinct, distinct));
}

void kith_paper_lists_fill(const kith_paper_graph *graph, uint32_t paper, kith_paper_lists *lists)
{
    kith_list *list = lists->list, *institutions = &list[KITH_LIST_INSTITUTIONS];
    for (int name = 0; name < KITH_LIST_COUNT; name++) list[name].count = 0;
    append_row(&list[KITH_LIST_C], &graph->cites, paper, paper, NOBODY);
    append_row(&list[KITH_LIST_B], &graph->cited_by, paper, paper, NOBODY);
    append_two_hops(&list[KITH_LIST_A], &graph->written_by, &graph->writes, paper, paper, NOBODY);
    append_two_hops(institutions, &graph->written_by, &graph->affiliated, paper, NOBODY, NOBODY);
    tally(lists, institutions, institutions);
    fill_through_citations(graph, paper, lists);
    fill_through_authors(graph, paper, lists);
}
