/* Generated academic graphs with MAG240M's schema and proportions. */
#pragma once

#include "base/json.h"

typedef struct {
    double scale;    /* of MAG240M's node and edge counts */
    double labelled; /* the share of papers with a label; 0 to let the generator choose */
    uint64_t seed;
} kith_synth_settings;

/* Writes a graph.json and its tables into a folder, and their sizes into the report. */
KITH_NODISCARD kith_status kith_synth_tables(const char *folder,
                                             const kith_synth_settings *settings, json_t *report);
