/* What import refuses. All lie far above real use; docs/importing.md lists them. */
#pragma once

#include <stdint.h>

enum {
    KITH_MOST_ID_BYTES = 4096, /* also of a class's name */
    KITH_MOST_CLASSES = 1000000,
    KITH_MOST_DENSE_WIDTH = 1 << 20,
    KITH_MOST_SPARSE_WIDTH = 1 << 28,
    KITH_MOST_FEATURES = 4096, /* columns of one node type */
    KITH_MOST_TABLES = 1024    /* node types, and likewise relations */
};

#define KITH_MOST_NODES ((int64_t)UINT32_MAX - 1) /* of one type */
