/* Synerise's KDD Cup 2021 system (Daniluk et al.), as `--preset paper`. It is written for papers
 * that cite papers, authors who write them, and institutions that authors belong to. The letters
 * are those of docs/sketch-models.md. */
#pragma once

#include "features/class_rows.h"
#include "models/family.h"

/* The groups of inputs that --leave-out names. */
enum {
    KITH_SKETCHES = 1,
    KITH_OWN_VECTOR = 2,
    KITH_INSTITUTION_SKETCH = 4,
    KITH_KNOWN_LABELS = 8,
    KITH_PROPAGATION = 16,
    KITH_SCALARS = 32
};

/* The relations that play each part, found by their shape. One that is missing has no edges. */
typedef struct {
    const kith_view *view;
    int authors, institutions; /* node types, or -1 */
    int citation_relation, authorship_relation;
    kith_csr cites, cited_by, written_by, writes, affiliated;
    bool mutual;       /* citations are undirected, so cited_by is cites */
    unsigned left_out; /* groups of inputs */
} kith_paper_graph;

KITH_NODISCARD kith_status kith_paper_graph_of(kith_arena *arena, const kith_view *view,
                                               const kith_options *recipe, kith_paper_graph *out);

/* No sketch or propagated label of a later paper is read. */
static inline bool kith_paper_is_later(const kith_paper_graph *graph, uint32_t other,
                                       uint32_t paper)
{
    const int64_t *periods = graph->view->types[graph->view->target].periods;
    return periods && periods[other] > periods[paper];
}

/* Vectors from columns have a row per stored paper, and Cleora's have one per visible paper. */
static inline uint32_t kith_paper_vector_row(const kith_paper_graph *graph, uint32_t paper)
{
    const kith_view_type *papers = &graph->view->types[graph->view->target];
    return papers->rows && papers->stored->column_count ? papers->rows[paper] : paper;
}

/* ---- One paper's neighbour lists ---- */

typedef enum {
    KITH_LIST_C,
    KITH_LIST_B,
    KITH_LIST_A,
    KITH_LIST_INSTITUTIONS,
    KITH_LIST_CC,
    KITH_LIST_CA,
    KITH_LIST_AA,
    KITH_LIST_AC,
    KITH_LIST_DISTINCT_C,
    KITH_LIST_DISTINCT_A,
    KITH_LIST_COUNT
} kith_list_name;

typedef struct {
    uint32_t *nodes;
    int64_t count, room;
    bool cramped; /* it has run out of room */
} kith_list;

/* One thread's. After the named lists comes a pool of candidates for them. */
typedef struct {
    kith_list list[KITH_LIST_COUNT + 1];
    float *ca_weights; /* how often each member of CA came up */

    float *counts, *spare;
    uint32_t *table;
    int64_t tally_room[3];
} kith_paper_lists;

/* The most members that the first four lists, which are sketched, can have. */
int64_t kith_paper_list_bound(const kith_paper_graph *graph, kith_list_name name, uint32_t paper);

/* Gives every thread's lists their first room, or more for those that were cramped in any. */
KITH_NODISCARD kith_status kith_paper_lists_grow(kith_arena *arena, kith_paper_lists *lists,
                                                 int threads);

/* False where a list ran out of room. */
bool kith_paper_lists_fill(const kith_paper_graph *graph, uint32_t paper, kith_paper_lists *lists);

/* ---- Precomputation ---- */

/* What the view's requested papers read, whichever member of an ensemble they go to. */
typedef struct {
    kith_subset sketched;        /* vector rows: for their codes */
    kith_subset papers, authors; /* for their rows of Y */
    kith_subset between;         /* the papers next to those */
    kith_paper_lists *lists;     /* per thread, with room for any requested paper */
} kith_paper_reach;

KITH_NODISCARD kith_status kith_paper_reach_of(kith_arena *arena, const kith_paper_graph *graph,
                                               kith_paper_reach *out);

/* Both call kith_job_foresee. */
KITH_NODISCARD kith_status kith_paper_foresee_training(const kith_setting *setting,
                                                       const kith_paper_graph *graph,
                                                       int64_t labelled);
KITH_NODISCARD kith_status kith_paper_foresee_scoring(const kith_setting *setting,
                                                      const kith_paper_graph *graph,
                                                      const kith_paper_reach *reach);

/* A lone vector column plays the part of RoBERTa as it is. NULL where there is no such column. */
const kith_column *kith_paper_embedding(const kith_view *view);

KITH_NODISCARD kith_status kith_paper_fit_codes(const kith_setting *setting,
                                                const kith_paper_graph *graph);

typedef struct {
    kith_matrix vectors;      /* each paper's embedding, or what stands in for one; may be cold */
    kith_matrix papers;       /* the codes of the sketched papers, by their places */
    kith_matrix institutions; /* left out where there are none */
} kith_paper_codes;

enum { KITH_INSTITUTION_DEPTH = 40, KITH_INSTITUTION_BITS = 7, KITH_INSTITUTION_WIDTH = 512 };

/* The items that planes are fitted to. */
enum { KITH_FITTED_ITEMS = 1 << 16 };

KITH_NODISCARD kith_status kith_paper_codes_of(kith_arena *arena, const kith_setting *setting,
                                               const kith_paper_graph *graph,
                                               const kith_subset *sketched, kith_paper_codes *out);

/* All ranks call it together. Vectors whose fingerprint is zero are not cached. */
KITH_NODISCARD kith_status kith_paper_encode(kith_arena *arena, const kith_setting *setting,
                                             kith_matrix vectors, uint64_t fingerprint,
                                             const kith_subset *wanted, kith_matrix *codes);

/* One half of the labels, and the rows of their propagation Y that are within reach. */
typedef struct {
    kith_class_rows known;
    kith_class_rows papers, authors; /* at length one */
} kith_paper_labels;

KITH_NODISCARD kith_status kith_paper_propagate(kith_arena *arena, const kith_paper_graph *graph,
                                                const kith_paper_reach *reach, const kith_csr *half,
                                                kith_paper_labels *out);

/* ---- One paper's class blocks and scalars ---- */

/* Two class blocks, the encoded scalars, and then the other class blocks. */
enum {
    KITH_PAPER_EARLY_BLOCKS = 2,
    KITH_PAPER_LATE_BLOCKS = 27,
    KITH_PAPER_SCALAR_WIDTH = 21 * 16
};

const char *kith_paper_block_name(int block);
void kith_paper_row(const kith_paper_graph *graph, const kith_paper_labels *labels,
                    const kith_paper_lists *lists, uint32_t paper, float *row);

/* ---- The network ---- */

/* Scoring multiplies whole numbers in layers of this many weights, where that is faster. */
enum { KITH_LARGE_LAYER = 1 << 20 };

static inline bool kith_scores_whole(const kith_device *device)
{
    return device->scoring == KITH_I16 && device->precision == KITH_F32;
}

kith_tensor *kith_paper_network(kith_net *net, const kith_options *recipe,
                                kith_tensor *const *parts, int count, int64_t classes);

KITH_NODISCARD kith_status kith_paper_open(kith_arena *arena, const kith_setting *setting,
                                           const uint32_t *nodes, int64_t count, kith_inputs **out);
