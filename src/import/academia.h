/* The generated world behind kith synth. Everything about a node is a pure function of the seed and
 * its number, so any part can be written at any time, by any thread, in constant memory. */
#pragma once

#include "import/synth.h"

enum {
    KITH_SYNTH_CLASSES = 153,
    KITH_SYNTH_WIDTH = 768,
    KITH_SYNTH_FIRST_YEAR = 1981,
    KITH_SYNTH_YEARS = 40,
    KITH_SYNTH_MOST_LINKS = 400 /* that one paper or author starts, in one relation */
};

/* Papers are numbered by year, and within a year by topic. */
typedef struct {
    int64_t papers, authors, institutions;
    double labelled;
    struct {
        uint64_t label, feature, cite, write, affiliate;
    } stream;
    int64_t first_paper[KITH_SYNTH_YEARS * KITH_SYNTH_CLASSES + 1]; /* per year and topic */
    int64_t first_author[KITH_SYNTH_CLASSES + 1];                   /* per topic */
    float centre[KITH_SYNTH_CLASSES][KITH_SYNTH_WIDTH];
} kith_academia;

KITH_NODISCARD kith_status kith_academia_make(kith_arena *arena,
                                              const kith_synth_settings *settings,
                                              const kith_academia **world);

int kith_paper_year(const kith_academia *world, int64_t paper);

/* The class, or -1 for a paper without a label. */
int kith_paper_label(const kith_academia *world, int64_t paper);

/* As float16. */
void kith_paper_features(const kith_academia *world, int64_t paper,
                         uint16_t features[KITH_SYNTH_WIDTH]);

/* Each gives distinct nodes, at most KITH_SYNTH_MOST_LINKS, and returns how many. */
int kith_paper_references(const kith_academia *world, int64_t paper, int64_t *papers);
int kith_paper_authors(const kith_academia *world, int64_t paper, int64_t *authors);
int kith_author_institutions(const kith_academia *world, int64_t author, int64_t *institutions);
