/* A stored graph: typed nodes with their columns, and relations that can be followed both ways.
 * Nodes are numbered from zero within their type. An open graph is immutable. */
#pragma once

#include "base/array.h"
#include "base/json.h"

/* Separates the tags in one cell of a stored tags column: ASCII's unit separator. */
#define KITH_TAG_SEPARATOR '\x1f'

typedef enum {
    KITH_COLUMN_NUMBER,
    KITH_COLUMN_CATEGORY,
    KITH_COLUMN_TAGS,
    KITH_COLUMN_TEXT,
    KITH_COLUMN_DENSE, /* a vector column, or a .npy matrix */
    KITH_COLUMN_SPARSE /* a .npz matrix */
} kith_column_kind;

/* A file outside the graph's folder, whose bytes from `offset` on are a dense column's cells. */
typedef struct {
    const char *path, *nearby;       /* from the root, and from the folder that holds the graph's */
    int64_t offset, bytes, modified; /* the last in nanoseconds since 1970 */
    uint64_t digest;                 /* of the cells */
} kith_reference;

/* One feature column, with a row for every node. Only its kind's fields are set. */
typedef struct {
    const char *name; /* "matrix" for the type's matrix */
    kith_column_kind kind;
    bool encoded;          /* DENSE, SPARSE: already a network's input, as in a condensed graph */
    const double *numbers; /* NUMBER: finite, or NaN for an empty cell */
    kith_strings strings;  /* CATEGORY, TAGS, TEXT: "" for an empty cell */
    int64_t width;         /* DENSE, SPARSE */
    kith_dtype dtype;      /* DENSE: KITH_F32 or KITH_F16 */
    const void *dense;     /* DENSE: row-major and finite; zeros for an empty cell; may be cold */
    kith_csr sparse;       /* SPARSE: with values; indices rise strictly within a row */
    uint64_t fingerprint;  /* of its stored cells; zero for a column that was not opened */
    const kith_reference *in_place; /* DENSE: the file that has the cells; or NULL */
} kith_column;

typedef enum {
    KITH_SPLIT_NONE,
    KITH_SPLIT_TRAIN,
    KITH_SPLIT_VALID,
    KITH_SPLIT_TEST,
    KITH_SPLIT_UNSEEN,
    KITH_SPLIT_COUNT
} kith_split;

/* What every time in a graph means. NaN stands for an empty cell. */
typedef enum {
    KITH_CLOCK_NONE,
    KITH_CLOCK_NUMBER,  /* the numbers as they were typed: years, steps, Unix times */
    KITH_CLOCK_CALENDAR /* seconds since 1970, UTC */
} kith_clock;

typedef struct {
    const char *name;
    int64_t count;        /* below 2^32 - 1 */
    kith_strings ids;     /* may be cold: see base/cold.h */
    const double *time;   /* or NULL */
    const uint8_t *split; /* kith_split; NULL for none, but always there on the labelled type */
    int column_count;
    kith_column *columns;
} kith_node_type;

/* A type's columns are all encoded, or none is. */
static inline bool kith_type_is_encoded(const kith_node_type *type)
{
    return type->column_count && type->columns[0].encoded;
}

static inline int64_t kith_encoded_width(const kith_node_type *type)
{
    int64_t width = 0;
    for (int c = 0; c < type->column_count; c++) width += type->columns[c].width;
    return width;
}

/* Repeated edges and self-loops are kept. Within a row, indices do not fall. The entries may be
 * cold: see sweep.h. */
typedef struct {
    kith_csr edges;     /* values are the weights: finite and not negative */
    const double *time; /* per entry, or NULL */
} kith_adjacency;

typedef struct {
    const char *name;
    int from, to;    /* node types */
    bool undirected; /* only where from == to: both ways are then one symmetric matrix, which holds
                        a self-loop once */
    int64_t count;   /* edges as imported */
    kith_adjacency forward;  /* a row per from node, listing to nodes */
    kith_adjacency backward; /* a row per to node, listing from nodes */
} kith_relation;

typedef struct {
    int type; /* the labelled node type, or -1 when the graph has no labels */
    bool multi;
    kith_strings classes; /* of every split, in byte order */
    kith_csr of_node;   /* a row per node: its classes, rising; empty when unlabelled. Values, which
                           are never stored, make them soft. */
    const double *time; /* when each label became known; NULL, or NaN, for the node's time */
} kith_labels;

typedef struct {
    const char *path;
    kith_clock clock;
    int type_count, relation_count;
    kith_node_type *types;
    kith_relation *relations;
    kith_labels labels;
    uint64_t fingerprint; /* of the stored graph that this is, or was made from */
} kith_graph;

static inline bool kith_joins_labelled(const kith_graph *graph, const kith_relation *relation)
{
    return relation->from == graph->labels.type && relation->to == relation->from;
}

/* Whether it is a condensed graph, or a real one as that graph's models read it. */
static inline bool kith_graph_is_encoded(const kith_graph *graph)
{
    return graph->labels.type >= 0 && kith_type_is_encoded(&graph->types[graph->labels.type]);
}

/* Maps a graph folder into the arena and checks it: version, sizes, checksums and every offset,
 * index and code, so that no later read can go out of bounds. */
KITH_NODISCARD kith_status kith_graph_open(kith_arena *arena, const char *path, kith_graph *graph);

/* Creates the folder and writes the graph straight into it: pass a draft's path (base/file.h).
 * Offsets must start at zero. Any array may be cold. */
KITH_NODISCARD kith_status kith_graph_save(const kith_graph *graph, const char *folder);

/* Whether a path is a folder with a graph's manifest. */
bool kith_path_is_graph(const char *path);

/* Fails where something other than a graph is at the path. */
KITH_NODISCARD kith_status kith_graph_may_replace(const char *path);

/* Adds the graph's sizes, columns, classes and splits to a report. */
KITH_NODISCARD kith_status kith_graph_describe(const kith_graph *graph, json_t *report);

/* Lookups by name give -1 or NULL when there is none. */
int kith_graph_type(const kith_graph *graph, const char *name);
int kith_graph_relation(const kith_graph *graph, const char *name);
const kith_column *kith_type_column(const kith_node_type *type, const char *name);

const char *kith_column_kind_name(kith_column_kind kind);
const char *kith_split_name(kith_split split);
const char *kith_clock_name(kith_clock clock);

/* Hashes of the type's name and each id, one per node. Folds, starting vectors and every other
 * choice made per node come from them, so that none depends on a row number. */
void kith_node_keys(const kith_node_type *type, uint64_t *keys);
uint64_t kith_node_key(const char *type, kith_text id);
