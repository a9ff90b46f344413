/* What a model may see. Models never get the graph: they get views, which leave out what the
 * protocol hides, and labels come only in rounds, together with the nodes that may read them.
 *
 *   1. A view holds training labels alone.
 *   2. No round holds the label of one of its own nodes.
 *   3. Under the arrival rule, a view holds nothing from after its nodes' period, and its round
 *      holds only labels that were known before it. */
#pragma once

#include "graph/period.h"

typedef struct {
    bool arrival; /* the arrival rule; otherwise the whole graph is visible */
    kith_periods periods;
    unsigned label_splits; /* the splits whose labels train: a bit per kith_split */
    kith_strings classes;  /* the model's, in byte order; other labels are left out */
    bool hide_unseen;      /* set by everything that trains */
} kith_protocol;

/* A graph under a protocol: the source of views. */
typedef struct kith_survey kith_survey;

KITH_NODISCARD kith_status kith_survey_open(kith_arena *arena, const kith_graph *graph,
                                            const kith_protocol *protocol, kith_survey **out);

const kith_protocol *kith_survey_protocol(const kith_survey *survey);

/* A hash of the graph and the protocol, for the cache. Zero where the graph is not a stored one. */
uint64_t kith_survey_key(const kith_survey *survey);

/* Keeps the stored edges in memory until the arena is cleared; and what that would add. */
KITH_NODISCARD kith_status kith_survey_hold(kith_arena *arena, const kith_survey *survey);
int64_t kith_survey_cold_bytes(const kith_survey *survey);

/* The stored graph's entries, counting both ways of each relation. Only for planning memory. */
int64_t kith_survey_entries(const kith_survey *survey);

/* The periods of the labelled type's rows, or NULL where it has no time. */
const int64_t *kith_survey_periods(const kith_survey *survey);

/* Orders labelled-type rows by period, and then by key: never by row number. */
KITH_NODISCARD kith_status kith_survey_sort(const kith_survey *survey, uint32_t *nodes,
                                            int64_t count);

/* How many of some sorted nodes, from the first on, share a view. There is at least one. */
int64_t kith_survey_view_size(const kith_survey *survey, const uint32_t *nodes, int64_t count);

/* The visible nodes of one type, numbered from zero in the graph's order. */
typedef struct {
    const kith_node_type *stored; /* for its name, its columns and its split */
    int64_t count;
    const uint32_t *rows; /* each node's row in stored; NULL when every node is visible */
    const uint64_t *keys;
    const int64_t *periods; /* NULL for a type without time */
} kith_view_type;

typedef struct {
    const char *name;
    int from, to;
    bool undirected;
    kith_csr forward, backward;
    /* Only in a view that leaves rows out: the weighted degrees that the nodes at the two ends have
     * in the whole snapshot. */
    const float *degrees[2];
} kith_view_relation;

typedef struct {
    int type_count, relation_count;
    kith_view_type *types;
    kith_view_relation *relations;
    int target; /* the labelled type */
    int64_t classes;

    /* The nodes that this view was opened for: `count` of the request, from `first`. */
    int64_t first, count;
    const uint32_t *nodes; /* in the view's numbering */

    const kith_survey *survey;
    int64_t period;  /* the latest that is visible */
    int64_t entries; /* only where relations have degrees: the edges that those count */
} kith_view;

/* The view for as many of the request's nodes, from first on, as share one. The request is rows of
 * the labelled type; kith_survey_sort makes the views few. */
KITH_NODISCARD kith_status kith_view_open(kith_arena *arena, const kith_survey *survey,
                                          const uint32_t *request, int64_t first, int64_t count,
                                          kith_view *view);

/* The same for paths of at most `hops` relations that end at the labelled type or one with columns.
 * It has just the nodes on such paths, nearest first and without keys, and just the rows that the
 * paths follow. */
KITH_NODISCARD kith_status kith_view_near(kith_arena *arena, const kith_survey *survey,
                                          const uint32_t *request, int64_t first, int64_t count,
                                          int hops, kith_view *view);

/* A type's stored rows, rising, that any near view of the request may have. */
KITH_NODISCARD kith_status kith_survey_near_rows(kith_arena *arena, const kith_survey *survey,
                                                 const uint32_t *request, int64_t count, int hops,
                                                 int type, uint32_t **rows, int64_t *row_count);

/* Just the types and relations, with no nodes. */
KITH_NODISCARD kith_status kith_view_of_schema(kith_arena *arena, const kith_survey *survey,
                                               kith_view *view);

/* All of a graph's nodes and edges, for work that reads no label. It has no rounds. */
KITH_NODISCARD kith_status kith_view_of_all(kith_arena *arena, const kith_graph *graph,
                                            kith_view *view);

/* What vocabularies, scalers and the like are fitted on: the graph as of the last training node. */
KITH_NODISCARD kith_status kith_view_for_fitting(kith_arena *arena, const kith_survey *survey,
                                                 kith_view *view);

/* Its nodes and their degrees, with no rows of edges. */
KITH_NODISCARD kith_status kith_view_outline(kith_arena *arena, const kith_survey *survey,
                                             kith_view *view);

/* That view's rows of the labelled type and any undated training nodes, in the order of
 * kith_survey_sort. */
KITH_NODISCARD kith_status kith_survey_fitting_rows(kith_arena *arena, const kith_survey *survey,
                                                    uint32_t **rows, int64_t *count);

/* Where the whole graph is visible, training nodes fall into folds by their keys, and each fold
 * reads the labels of the others. Other nodes read all labels, or those that the first fold does.
 */
typedef struct {
    int count;
    uint64_t key;
    bool others_join_first;
    bool others_too; /* every node is in a fold */
} kith_folds;

typedef struct {
    kith_csr labels; /* a row per visible node of the labelled type */
    int64_t count;
    uint32_t *nodes; /* in the view's numbering */
    uint32_t *slots; /* their places in the request */
    int64_t newest;  /* the last period of a dated node whose label it may read, near or not */
} kith_round;

int kith_view_rounds(const kith_view *view, const kith_folds *folds);

/* A round may have no nodes. */
KITH_NODISCARD kith_status kith_view_round(kith_arena *arena, const kith_view *view,
                                           const kith_folds *folds, int index, kith_round *round);

/* The same, with the graph that the round's nodes would meet if they were new: `past` lacks unseen
 * nodes, and the round's whole period or fold. The labels are of past's nodes. Neither is set for a
 * round without nodes. */
KITH_NODISCARD kith_status kith_view_before(kith_arena *arena, const kith_view *view,
                                            const kith_folds *folds, int index, kith_view *past,
                                            kith_round *round);

/* What a node would meet that came after the whole graph, with all of the training labels. */
KITH_NODISCARD kith_status kith_view_so_far(kith_arena *arena, const kith_survey *survey,
                                            kith_view *past, kith_csr *labels);

/* The round of a labelled-type row. */
int kith_survey_round(const kith_survey *survey, const kith_folds *folds, uint32_t row);

/* The classes of node, if they became known in a period before reader's; reader's own never did.
 * Returns how many there are. Both nodes are of the labelled type, which has a time. */
int64_t kith_view_earlier_label(const kith_view *view, uint32_t node, uint32_t reader,
                                const uint32_t **classes);
