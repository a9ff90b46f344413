/* One pass over the lists of the requested papers finds whose codes and labels they read, and how
 * long the lists get. */
#include "base/job.h"
#include "models/paper.h"

#include <omp.h>

enum { WAVE_PAPERS = 2048 };

static void add_neighbours(kith_subset *set, const kith_csr *edges, uint32_t node)
{
    for (uint64_t e = edges->offset[node]; e < edges->offset[node + 1]; e++)
        kith_subset_add(set, edges->index[e]);
}

static void mark(const kith_paper_graph *graph, const kith_paper_lists *lists, uint32_t paper,
                 kith_paper_reach *out)
{
    kith_subset_add(&out->papers, paper);
    add_neighbours(&out->authors, &graph->written_by, paper);
    for (kith_list_name name = 0; name < KITH_LIST_DISTINCT_C; name++) {
        const kith_list *list = &lists->list[name];
        for (int64_t i = 0; name != KITH_LIST_INSTITUTIONS && i < list->count; i++) {
            if (kith_paper_is_later(graph, list->nodes[i], paper)) continue;
            kith_subset_add(&out->papers, list->nodes[i]);
            if (name < KITH_LIST_INSTITUTIONS)
                kith_subset_add(&out->sketched, kith_paper_vector_row(graph, list->nodes[i]));
        }
    }
}

/* A wave in which some list ran out of room is run again with more. */
static kith_status follow_lists(kith_arena *arena, const kith_paper_graph *graph,
                                kith_paper_reach *out)
{
    const kith_view *view = graph->view;
    const int threads = omp_get_max_threads();
    KITH_TRY(KITH_ALLOC(arena, &out->lists, threads));
    KITH_TRY(kith_paper_lists_grow(arena, out->lists, threads));
    for (int64_t first = 0; first < view->count;) {
        const int64_t end = kith_min(first + WAVE_PAPERS, view->count);
        bool fit = true;
#pragma omp parallel for schedule(dynamic, 16) reduction(&& : fit)
        for (int64_t i = first; i < end; i++) {
            kith_paper_lists *lists = &out->lists[omp_get_thread_num()];
            fit = fit && kith_paper_lists_fill(graph, view->nodes[i], lists);
            if (fit) mark(graph, lists, view->nodes[i], out);
        }
        if (fit)
            first = end;
        else
            KITH_TRY(kith_paper_lists_grow(arena, out->lists, threads));
        KITH_TRY(kith_progress("listing neighbours", first, view->count));
    }
    return KITH_OK;
}

static void step_back(const kith_subset *from, const kith_csr *edges, kith_subset *to)
{
#pragma omp parallel for schedule(dynamic, 256)
    for (int64_t g = 0; g < from->group_count; g++)
        for (uint32_t left = from->groups[g].members; left; left &= left - 1)
            add_neighbours(to, edges, (uint32_t)(g * KITH_GROUP_SIZE + __builtin_ctz(left)));
}

kith_status kith_paper_reach_of(kith_arena *arena, const kith_paper_graph *graph,
                                kith_paper_reach *out)
{
    const kith_view_type *papers = &graph->view->types[graph->view->target];
    KITH_TRY(kith_subset_new(arena, papers->stored->count, &out->sketched));
    KITH_TRY(kith_subset_new(arena, papers->count, &out->papers));
    KITH_TRY(kith_subset_new(arena, papers->count, &out->between));
    KITH_TRY(kith_subset_new(arena, graph->authors < 0 ? 0 : graph->writes.rows, &out->authors));
    KITH_TRY(follow_lists(arena, graph, out));
    step_back(&out->papers, &graph->cites, &out->between);
    step_back(&out->papers, &graph->cited_by, &out->between);
    step_back(&out->authors, &graph->writes, &out->between);
    kith_subset_number(&out->sketched);
    kith_subset_number(&out->papers);
    kith_subset_number(&out->between);
    kith_subset_number(&out->authors);
    return KITH_OK;
}
