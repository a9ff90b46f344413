/* The folder of MAG240M, which kith reads and generates. */
#pragma once

#include "graph/graph.h"

#define KITH_MAG240M_META "meta.pt"
#define KITH_MAG240M_FEATURES "processed/paper/node_feat.npy"
#define KITH_MAG240M_LABELS "processed/paper/node_label.npy"
#define KITH_MAG240M_YEARS "processed/paper/node_year.npy"
#define KITH_MAG240M_CITES "processed/paper___cites___paper/edge_index.npy"
#define KITH_MAG240M_WRITES "processed/author___writes___paper/edge_index.npy"
#define KITH_MAG240M_AFFILIATIONS "processed/author___affiliated_with___institution/edge_index.npy"

/* Of a paper with a label. */
static inline kith_split kith_mag240m_split(double year)
{
    enum { VALID_YEAR = 2019 };
    return (kith_split)(KITH_SPLIT_TRAIN + (year >= VALID_YEAR) + (year > VALID_YEAR));
}
