/* A table with every kind of column, as a graph and as the raw values that a scorer takes. */
#pragma once

#include "support/run.h"

enum { SHOP_ROWS = 60, SHOP_CLASSES = 3 };

typedef struct {
    double price[SHOP_ROWS];
    float place[SHOP_ROWS][2];
    kith_string title[SHOP_ROWS], tags[SHOP_ROWS], brand[SHOP_ROWS];
    const void *columns[5];
} shop;

/* Imports it as "graph". Ids are "n0", "n1" and so on, and the classes "a", "b" and "c". */
const shop *shop_import(void);

/* A row of probabilities per node, from `predict`. */
const float *shop_predict(const char *model);
