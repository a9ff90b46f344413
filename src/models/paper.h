/* Synerise's KDD Cup 2021 system (Daniluk et al.), as `--preset paper`. It is written for papers
 * that cite papers, authors who write them, and institutions that authors belong to. The letters
 * are those of docs/sketch-models.md. */
#pragma once

#include "models/family.h"

/* The relations that play each part, found by their shape. One that is missing has no edges. */
typedef struct {
    const kith_view *view;
    int authors, institutions; /* node types, or -1 */
    int citation_relation, authorship_relation;
    kith_csr cites, cited_by, written_by, writes, affiliated;
} kith_paper_graph;

KITH_NODISCARD kith_status kith_paper_graph_of(kith_arena *arena, const kith_view *view,
                                               kith_paper_graph *out);

/* ---- Precomputation ---- */

KITH_NODISCARD kith_status kith_paper_fit_codes(const kith_setting *setting,
                                                const kith_paper_graph *graph);

typedef struct {
    kith_matrix vectors; /* a row per stored paper: its embedding, or what stands in for one */
    const uint32_t *vector_rows;      /* of each visible paper; NULL when they are the same */
    kith_matrix papers, institutions; /* codes; the second is left out with no institutions */
} kith_paper_codes;

enum { KITH_INSTITUTION_DEPTH = 40, KITH_INSTITUTION_BITS = 7 };

KITH_NODISCARD kith_status kith_paper_codes_of(kith_arena *arena, const kith_setting *setting,
                                               const kith_paper_graph *graph,
                                               kith_paper_codes *out);

/* Y = G l2(G Y0), from one half of the labels. On the host, with a row per node of any type. */
typedef struct {
    kith_csr labels;      /* the half */
    const uint16_t *unit; /* l2(Y), in bf16 */
    const float *lengths; /* |Y| */
    const int64_t *first; /* each type's first row */
} kith_paper_labels;

KITH_NODISCARD kith_status kith_paper_propagate(kith_arena *arena, kith_device *device,
                                                const kith_paper_graph *graph, const kith_csr *half,
                                                kith_paper_labels *out);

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
    int64_t count;
} kith_list;

/* One thread's. It is large enough for any of the papers that it was made for. */
typedef struct {
    kith_list list[KITH_LIST_COUNT];
    float *ca_weights; /* how often each member of CA came up */

    kith_list pool, frequent;
    float *counts, *spare;
    uint32_t *table;
} kith_paper_lists;

/* The most members that the first four lists, which are sketched, can have. */
int64_t kith_paper_list_bound(const kith_paper_graph *graph, kith_list_name name, uint32_t paper);

KITH_NODISCARD kith_status kith_paper_lists_new(kith_arena *arena, const kith_paper_graph *graph,
                                                int threads, kith_paper_lists **out);
void kith_paper_lists_fill(const kith_paper_graph *graph, uint32_t paper, kith_paper_lists *lists);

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

kith_tensor *kith_paper_network(kith_net *net, const kith_options *recipe,
                                kith_tensor *const *parts, int count, int64_t classes);

KITH_NODISCARD kith_status kith_paper_open(kith_arena *arena, const kith_setting *setting,
                                           const uint32_t *nodes, int64_t count, kith_inputs **out);
