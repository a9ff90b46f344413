/* One paper's neighbour lists, as the authors' code makes them. None holds the paper itself. */
#include "base/sort.h"
#include "models/paper.h"

#include <string.h>

enum {
    CLOSEST_PAPERS = 10,
    MOST_CA = 100,
    MOST_AA = 300,
    FIRST_ROOM = MOST_AA,
    POOL = KITH_LIST_COUNT
};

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

kith_status kith_paper_lists_grow(kith_arena *arena, kith_paper_lists *lists, int threads)
{
    static const int tallied[] = {KITH_LIST_INSTITUTIONS, KITH_LIST_DISTINCT_C,
                                  KITH_LIST_DISTINCT_A, POOL};
    for (int name = 0; name <= POOL; name++) {
        int64_t room = FIRST_ROOM;
        for (int t = 0; t < threads; t++)
            room = kith_max(room, lists[t].list[name].room << lists[t].list[name].cramped);
        for (int t = 0; t < threads; t++) {
            kith_list *list = &lists[t].list[name];
            list->cramped = false;
            KITH_TRY(KITH_RESERVE(arena, &list->nodes, &list->room, room));
        }
    }
    int64_t room = 0;
    for (int i = 0; i < KITH_COUNT(tallied); i++)
        room = kith_max(room, lists->list[tallied[i]].room);
    for (kith_paper_lists *own = lists; own < lists + threads; own++) {
        if (!own->ca_weights) KITH_TRY(KITH_ALLOC(arena, &own->ca_weights, MOST_CA));
        KITH_TRY(KITH_RESERVE(arena, &own->counts, &own->tally_room[0], room));
        KITH_TRY(KITH_RESERVE(arena, &own->spare, &own->tally_room[1], room));
        KITH_TRY(KITH_RESERVE(arena, &own->table, &own->tally_room[2], 4 * room));
    }
    return KITH_OK;
}

static bool has_room(kith_list *list, int64_t more)
{
    list->cramped |= list->count + more > list->room;
    return !list->cramped;
}

#define NOBODY UINT32_MAX

static void append_row(kith_list *list, const kith_csr *edges, uint32_t row, uint32_t except)
{
    if (!has_room(list, kith_csr_degree(edges, row))) return;
    int64_t count = list->count;
    for (uint64_t e = edges->offset[row], end = edges->offset[row + 1]; e < end; e++)
        if (edges->index[e] != except) list->nodes[count++] = edges->index[e];
    list->count = count;
}

static void append_two_hops(kith_list *list, const kith_csr *first, const kith_csr *second,
                            uint32_t node, uint32_t except)
{
    for (uint64_t e = first->offset[node]; e < first->offset[node + 1]; e++)
        append_row(list, second, first->index[e], except);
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

/* A tally lists the distinct nodes in the order first seen, with lists->counts beside them. Its set
 * lasts until the next one begins. */
static node_set begin_tally(kith_paper_lists *lists, int64_t most, kith_list *out)
{
    uint64_t slots = 2;
    while (slots < 2 * (uint64_t)kith_min(most, out->room)) slots *= 2;
    out->count = 0;
    return (node_set){memset(lists->table, 0, slots * sizeof *lists->table), slots - 1, out->nodes};
}

static inline void count_node(kith_paper_lists *lists, node_set set, uint32_t node, kith_list *out)
{
    uint32_t *place = place_of(set, node);
    if (!*place) {
        if (!has_room(out, 1)) return;
        out->nodes[out->count] = node;
        lists->counts[out->count] = 0;
        *place = (uint32_t)++out->count;
    }
    lists->counts[*place - 1]++;
}

/* out may be from. */
static node_set tally(kith_paper_lists *lists, const kith_list *from, kith_list *out)
{
    const int64_t count = from->count;
    const node_set set = begin_tally(lists, count, out);
    for (int64_t i = 0; i < count; i++) count_node(lists, set, from->nodes[i], out);
    return set;
}

/* Tallies the A lists of some papers in the pool, without laying them out: among papers with
 * thousands of authors, they repeat a few members very many times. */
static void pool_author_lists(const kith_paper_graph *graph, const kith_list *papers,
                              uint32_t except, kith_paper_lists *lists)
{
    const kith_csr *authors = &graph->written_by, *writes = &graph->writes;
    int64_t most = 0;
    for (int64_t i = 0; i < papers->count; i++)
        if (has_author_list(graph, papers->nodes[i]))
            most += two_hop_size(authors, writes, papers->nodes[i]);
    const node_set set = begin_tally(lists, most, &lists->list[POOL]);
    for (int64_t i = 0; most && i < papers->count; i++) {
        const uint32_t paper = papers->nodes[i];
        if (!has_author_list(graph, paper)) continue;
        for (uint64_t a = authors->offset[paper]; a < authors->offset[paper + 1]; a++) {
            const uint64_t *offset = writes->offset + authors->index[a];
            for (uint64_t e = offset[0]; e < offset[1]; e++)
                if (writes->index[e] != paper && writes->index[e] != except)
                    count_node(lists, set, writes->index[e], &lists->list[POOL]);
        }
    }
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
    kith_list *list = lists->list, *distinct = &list[KITH_LIST_DISTINCT_C], *pool = &list[POOL];
    const node_set cited = tally(lists, &list[KITH_LIST_C], distinct);
    for (int64_t i = 0; i < distinct->count; i++)
        append_row(&list[KITH_LIST_CC], &graph->cites, distinct->nodes[i], paper);
    remove_members(&list[KITH_LIST_CC], cited);

    pool_author_lists(graph, &list[KITH_LIST_C], paper, lists);
    int64_t older = 0;
    for (int64_t i = 0; i < pool->count; i++) {
        pool->nodes[older] = pool->nodes[i];
        lists->counts[older] = lists->counts[i];
        older += !periods || periods[pool->nodes[i]] < periods[paper];
    }
    pool->count = older;
    most_frequent(lists, pool, MOST_CA, &list[KITH_LIST_CA], lists->ca_weights);
}

static void fill_through_authors(const kith_paper_graph *graph, uint32_t paper,
                                 kith_paper_lists *lists)
{
    kith_list *list = lists->list, *distinct = &list[KITH_LIST_DISTINCT_A], *pool = &list[POOL];
    uint32_t nodes[CLOSEST_PAPERS];
    kith_list closest = {.nodes = nodes};
    tally(lists, &list[KITH_LIST_A], distinct);
    most_frequent(lists, distinct, CLOSEST_PAPERS, &closest, lists->spare);
    for (int64_t i = 0; i < closest.count; i++)
        append_row(&list[KITH_LIST_AC], &graph->cites, closest.nodes[i], paper);

    pool_author_lists(graph, &closest, paper, lists);
    most_frequent(lists, pool, MOST_AA, &list[KITH_LIST_AA], lists->spare);
    remove_members(&list[KITH_LIST_AA], tally(lists, distinct, distinct));
}

bool kith_paper_lists_fill(const kith_paper_graph *graph, uint32_t paper, kith_paper_lists *lists)
{
    kith_list *list = lists->list, *institutions = &list[KITH_LIST_INSTITUTIONS];
    for (int name = 0; name < KITH_LIST_COUNT; name++) list[name].count = 0;
    append_row(&list[KITH_LIST_C], &graph->cites, paper, paper);
    append_row(&list[KITH_LIST_B], &graph->cited_by, paper, paper);
    append_two_hops(&list[KITH_LIST_A], &graph->written_by, &graph->writes, paper, paper);
    append_two_hops(institutions, &graph->written_by, &graph->affiliated, paper, NOBODY);
    tally(lists, institutions, institutions);
    fill_through_citations(graph, paper, lists);
    fill_through_authors(graph, paper, lists);
    for (int name = 0; name <= POOL; name++)
        if (list[name].cramped) return false;
    return true;
}
