/* One paper's class blocks and scalars, in the order of the authors' code. */
#include "features/fourier.h"
#include "models/paper.h"

#include <string.h>

typedef enum {
    KNOWN,     /* L: labels of older members */
    LAST_ONE,  /* L1: of those at most one year older */
    LAST_TWO,  /* L2 */
    WEIGHTED,  /* W: L weighted by frequency */
    OLDER,     /* P<: propagated labels of older members */
    SAME_YEAR, /* P= */
    OWN,       /* Y[v] */
    OWN_L1,
    AUTHORS /* U */
} block_kind;

/* Three counts, then fifteen lengths, then three more numbers. */
enum { SCALARS = 21, NO_SCALAR = 0, SCALES = 8, FIRST_SCALE = -1, CHOSEN_TOGETHER = 128 };

static const struct {
    const char *name;
    block_kind kind;
    kith_list_name list;
    int scalar; /* where its length goes */
} blocks[KITH_PAPER_EARLY_BLOCKS + KITH_PAPER_LATE_BLOCKS] = {
    {"L(C)", KNOWN, KITH_LIST_C, 3},
    {"L(A)", KNOWN, KITH_LIST_A, 4},
    {"L(B)", KNOWN, KITH_LIST_B, 5},
    {"L2(C)", LAST_TWO, KITH_LIST_C, 6},
    {"L1(C)", LAST_ONE, KITH_LIST_C, 7},
    {"L2(A)", LAST_TWO, KITH_LIST_A, 8},
    {"L1(A)", LAST_ONE, KITH_LIST_A, 9},
    {"L(distinct C)", KNOWN, KITH_LIST_DISTINCT_C, 10},
    {"L(distinct A)", KNOWN, KITH_LIST_DISTINCT_A, 11},
    {"L(CC)", KNOWN, KITH_LIST_CC, 14},
    {"L(AA)", KNOWN, KITH_LIST_AA, 16},
    {"W(CA)", WEIGHTED, KITH_LIST_CA, 15},
    {"P=(B)", SAME_YEAR, KITH_LIST_B, NO_SCALAR},
    {"Y", OWN, .scalar = 13},
    {"U", AUTHORS, .scalar = 12},
    {"P<(A)", OLDER, KITH_LIST_A, NO_SCALAR},
    {"P<(C)", OLDER, KITH_LIST_C, NO_SCALAR},
    {"P<(CC)", OLDER, KITH_LIST_CC, NO_SCALAR},
    {"P<(CA)", OLDER, KITH_LIST_CA, NO_SCALAR},
    {"P<(AA)", OLDER, KITH_LIST_AA, NO_SCALAR},
    {"P=(C)", SAME_YEAR, KITH_LIST_C, NO_SCALAR},
    {"P=(CC)", SAME_YEAR, KITH_LIST_CC, NO_SCALAR},
    {"P=(CA)", SAME_YEAR, KITH_LIST_CA, NO_SCALAR},
    {"P=(A)", SAME_YEAR, KITH_LIST_A, NO_SCALAR},
    {"L(AC)", KNOWN, KITH_LIST_AC, 17},
    {"P<(AC)", OLDER, KITH_LIST_AC, NO_SCALAR},
    {"P=(AC)", SAME_YEAR, KITH_LIST_AC, NO_SCALAR},
    {"P=(AA)", SAME_YEAR, KITH_LIST_AA, NO_SCALAR},
    {"Y, L1-normalised", OWN_L1, .scalar = NO_SCALAR},
};

const char *kith_paper_block_name(int block)
{
    return blocks[block].name;
}

typedef struct {
    const kith_paper_graph *graph;
    const kith_paper_labels *labels;
    const int64_t *periods;
    uint32_t paper;
} reader;

/* In periods. Without time, every other paper counts as one older. */
static double age_of(const reader *r, uint32_t other)
{
    return r->periods ? (double)r->periods[r->paper] - (double)r->periods[other] : 1;
}

/* With time, both halves' labels are known; without, only the propagated half's. */
static void add_known(const reader *r, const kith_list *list, const float *weights, double oldest,
                      float *block)
{
    for (int64_t i = 0; i < list->count; i++) {
        const uint32_t other = list->nodes[i], *classes;
        const float weight = weights ? weights[i] : 1;
        if (!r->periods) {
            kith_class_rows_add(&r->labels->known, &other, 1, weight, block);
            continue;
        }
        const int64_t count = kith_view_earlier_label(r->graph->view, other, r->paper, &classes);
        for (int64_t j = 0; j < count && age_of(r, other) <= oldest; j++)
            block[classes[j]] += weight;
    }
}

static void add_propagated(const reader *r, const kith_list *list, bool same_year, float *block)
{
    for (int64_t i = 0; i < list->count;) {
        uint32_t chosen[CHOSEN_TOGETHER];
        int count = 0;
        for (; i < list->count && count < CHOSEN_TOGETHER; i++) {
            const double age = age_of(r, list->nodes[i]);
            chosen[count] = list->nodes[i];
            count += same_year ? age == 0 : age > 0;
        }
        kith_class_rows_add(&r->labels->papers, chosen, count, 1, block);
    }
}

static void sum_block(const reader *r, const kith_paper_lists *lists, int index, float *block)
{
    const kith_list *list = &lists->list[blocks[index].list];
    const kith_csr *written_by = &r->graph->written_by;
    const kith_class_rows *papers = &r->labels->papers;
    const block_kind kind = blocks[index].kind;
    if (r->graph->left_out & (kind <= WEIGHTED ? KITH_KNOWN_LABELS : KITH_PROPAGATION)) return;
    switch (kind) {
    case KNOWN: add_known(r, list, NULL, INFINITY, block); break;
    case LAST_ONE: add_known(r, list, NULL, 1, block); break;
    case LAST_TWO: add_known(r, list, NULL, 2, block); break;
    case WEIGHTED: add_known(r, list, lists->ca_weights, INFINITY, block); break;
    case OLDER: add_propagated(r, list, false, block); break;
    case SAME_YEAR: add_propagated(r, list, true, block); break;
    case OWN:
    case OWN_L1:
        kith_class_rows_add(papers, &r->paper, 1, kith_class_row_length(papers, r->paper), block);
        break;
    case AUTHORS:
        kith_class_rows_add(&r->labels->authors, written_by->index + written_by->offset[r->paper],
                            kith_csr_degree(written_by, r->paper), 1, block);
        break;
    }
}

/* Returns the length that the block had. */
static float normalise(float *block, int64_t classes, bool l1)
{
    float sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares)
    for (int64_t c = 0; c < classes; c++) {
        sum += block[c];
        squares += block[c] * block[c];
    }
    const float length = l1 ? sum : sqrtf(squares), scale = length > 0 ? 1 / length : 0;
    for (int64_t c = 0; c < classes; c++) block[c] *= scale;
    return length;
}

void kith_paper_row(const kith_paper_graph *graph, const kith_paper_labels *labels,
                    const kith_paper_lists *lists, uint32_t paper, float *row)
{
    const reader r = {graph, labels, graph->view->types[graph->view->target].periods, paper};
    const int64_t classes = graph->view->classes;
    const bool dated = r.periods && r.periods[paper] != KITH_UNDATED;
    double scalars[SCALARS] = {
        (double)lists->list[KITH_LIST_A].count,
        (double)lists->list[KITH_LIST_C].count,
        (double)lists->list[KITH_LIST_B].count,
        [18] = (double)lists->list[KITH_LIST_INSTITUTIONS].count,
        (double)kith_csr_degree(&graph->written_by, paper),
        dated ? (double)r.periods[paper] : 0,
    };
    for (int i = 0; i < KITH_COUNT(blocks); i++) {
        float *block =
            row + i * classes + (i < KITH_PAPER_EARLY_BLOCKS ? 0 : KITH_PAPER_SCALAR_WIDTH);
        sum_block(&r, lists, i, memset(block, 0, (size_t)classes * sizeof *block));
        const float length = normalise(block, classes, blocks[i].kind == OWN_L1);
        if (blocks[i].scalar != NO_SCALAR) scalars[blocks[i].scalar] = length;
    }
    float *encoded = row + KITH_PAPER_EARLY_BLOCKS * classes;
    if (graph->left_out & KITH_SCALARS)
        memset(encoded, 0, KITH_PAPER_SCALAR_WIDTH * sizeof *encoded);
    else
        for (int64_t i = 0; i < SCALARS; i++)
            kith_fourier(scalars[i], FIRST_SCALE, SCALES, encoded + i * 2 * SCALES);
}
