/* Generated academic graphs with MAG240M's schema and proportions. */
#pragma once

#include "base/json.h"

typedef struct {
    double scale;    /* of MAG240M's node and edge counts */
    double labelled; /* the share of papers with a label; 0 to let the generator choose */
    uint64_t seed;
    bool mag240m; /* MAG240M's own files, in place of a graph.json and its tables */
} kith_synth_settings;

/* Writes a graph into a folder, and its sizes into the report. */
KITH_NODISCARD kith_status kith_synth_folder(const char *folder,
                                             const kith_synth_settings *settings, json_t *report);
