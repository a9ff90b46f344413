/* The folders of the Open Graph Benchmark's node data sets. Ids and classes are their numbers. */
#pragma once

#include "import/importer.h"

typedef struct kith_ogb {
    bool typed;
    const char *split;  /* the folder of one */
    const char *arrays; /* raw/data.npz in the binary layout; or NULL */
    bool mag240m;
} kith_ogb;

/* Whether its edges are arrays of numbers, which need no dictionary. Accepts NULL. */
static inline bool kith_ogb_is_binary(const kith_ogb *ogb)
{
    return ogb && (ogb->arrays || ogb->mag240m);
}

/* The path itself, or the downloaded folder within it; NULL where neither is MAG240M's. */
KITH_NODISCARD kith_status kith_mag240m_find(kith_arena *arena, const char *path,
                                             const char **folder);
KITH_NODISCARD kith_status kith_mag240m_schema(kith_arena *arena, const char *folder,
                                               const char *split, kith_schema *schema);

bool kith_path_is_ogb(const char *path);

/* split names one of the folders under split/, or is NULL for the first. */
KITH_NODISCARD kith_status kith_ogb_schema(kith_arena *arena, kith_database *database,
                                           const char *folder, const char *split,
                                           kith_schema *schema);

/* A file of the folder, by its name without .csv.gz; none where it is missing. */
KITH_NODISCARD kith_status kith_ogb_file(kith_arena *arena, const char *folder, const char *name,
                                         kith_files *files);

/* In place of kith_import_nodes; and of kith_import_edges in the binary layouts. */
KITH_NODISCARD kith_status kith_ogb_nodes(kith_importer *importer, int type);
KITH_NODISCARD kith_status kith_ogb_edges(kith_importer *importer, int relation,
                                          kith_edge_buffer *edges);
