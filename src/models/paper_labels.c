/* The propagation of one half of the labels: Y = G l2(G Y0), where G joins papers by citations,
 * either way, and papers with their authors. */
#include "models/paper.h"

static kith_class_sum sum_for_papers(const kith_paper_graph *graph, const char *stage,
                                     const kith_class_rows *papers, const kith_class_rows *authors)
{
    return (kith_class_sum){stage,
                            graph->view->types[graph->view->target].count,
                            papers->classes,
                            {{&graph->cites, papers},
                             {graph->mutual ? NULL : &graph->cited_by, papers},
                             {&graph->written_by, authors}},
                            .unit = true};
}

static kith_class_sum sum_for_authors(const kith_paper_graph *graph, const char *stage,
                                      const kith_class_rows *papers)
{
    return (kith_class_sum){stage,
                            graph->authors < 0 ? 0 : graph->writes.rows,
                            papers->classes,
                            {{&graph->writes, papers}},
                            .unit = true};
}

kith_status kith_paper_propagate(kith_arena *arena, const kith_paper_graph *graph,
                                 const kith_paper_reach *reach, const kith_csr *half,
                                 kith_paper_labels *out)
{
    KITH_SCRATCH(scratch);
    kith_class_sum sum = {"seeding papers", half->rows, half->cols, .terms = {{.edges = half}}};
    KITH_TRY(kith_class_rows_of(arena, &sum, &out->known));
    if (graph->left_out & KITH_PROPAGATION) return KITH_OK;

    /* Authors start as the unit histogram of their papers, and the first step leaves them so. */
    kith_class_rows authors, papers;
    sum = sum_for_authors(graph, "seeding authors", &out->known);
    KITH_TRY(kith_class_rows_of(&scratch, &sum, &authors));
    sum = sum_for_papers(graph, "propagating one step", &out->known, &authors);
    sum.wanted = &reach->between;
    KITH_TRY(kith_class_rows_of(&scratch, &sum, &papers));

    sum = sum_for_papers(graph, "propagating to papers", &papers, &authors);
    sum.wanted = &reach->papers;
    sum.rounds = true;
    KITH_TRY(kith_class_rows_of(arena, &sum, &out->papers));
    sum = sum_for_authors(graph, "propagating to authors", &papers);
    sum.wanted = &reach->authors;
    sum.rounds = true;
    return kith_class_rows_of(arena, &sum, &out->authors);
}
