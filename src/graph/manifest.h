/* A graph's manifest.json: its shape, and a checksum for each of its arrays. */
#pragma once

#include "graph/graph.h"

/* arrays maps each array's file name to its checksum. */
KITH_NODISCARD kith_status kith_manifest_write(const kith_graph *graph, json_t *arrays,
                                               const char *folder);

/* Sets the graph's names, kinds and sizes, and leaves its arrays NULL. */
KITH_NODISCARD kith_status kith_manifest_read(kith_arena *arena, const char *folder,
                                              kith_graph *graph, json_t **arrays);

/* Sixteen hexadecimal digits. */
typedef struct {
    char digits[17];
} kith_checksum;

kith_checksum kith_checksum_of(const void *data, size_t bytes);
kith_checksum kith_checksum_from(uint64_t sum); /* of kith_digest */

/* Fails with KITH_EDATA, and a message that says what to do. */
#define kith_fail_damaged(folder, format, ...) \
    kith_fail(KITH_EDATA, "%s is damaged (" format "): import it again", folder, __VA_ARGS__)
