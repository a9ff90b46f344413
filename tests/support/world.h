/* A small academic graph that a test can change in one place, import, and compare with what it
 * was. Features, citations and authors each carry some of a paper's topic. */
#pragma once

#include "graph/graph.h"
#include "support/run.h"

/* Each year has the same number of papers. The last two years are valid and test. */
enum { PAPERS = 360, AUTHORS = 120, TOPICS = 4, FIRST_YEAR = 2010, YEARS = 6, YEARLY = 60 };
enum { FIRST_VALID = 4 * YEARLY, FIRST_TEST = 5 * YEARLY };

typedef struct {
    int label; /* or -1 */
    kith_split split;
    int year, confirmed; /* zero for an empty cell */
    int topic;           /* which, with noise, gives the features */
    uint64_t noise;
    bool absent; /* with its edges */
} world_paper;

typedef struct {
    int from, to;
    int year; /* zero for an empty cell */
} world_edge;

typedef struct {
    world_edge edges[8 * PAPERS];
    int count;
} world_edges;

typedef struct {
    world_paper papers[PAPERS];
    double seniority[AUTHORS + 1]; /* the last author has no edges */
    world_edges cites, writes, affiliated;

    bool timeless, featureless;
    bool multi;    /* the label's parity is a second label */
    bool reversed; /* rows, columns, types and relations are listed backwards */
} world;

world *world_new(void);
void world_link(world_edges *edges, int from, int to, int year);

/* Writes the tables into the folder "tables", and imports them. */
void world_import(const world *w, const char *graph);

/* Probabilities by paper and class, from `predict`. An absent paper has zeros. */
typedef struct {
    double of[PAPERS][TOPICS];
} chances;

const chances *predict_chances(const char *model, const char *graph);

/* The largest difference among the papers from first up to end. */
double largest_change(const chances *a, const chances *b, int first, int end);

/* Changes a feature of each paper from this one on, and gives it a further citation. */
void world_disturb_from(world *w, int first);
