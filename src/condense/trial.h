/* Training a model only to learn its validation score. */
#pragma once

#include "models/model.h"

typedef struct {
    kith_verdict verdict; /* by the recipe's --select, with micro F1 in place of the loss */
    int64_t parameters;
    const char *protocol; /* NULL where training failed */
} kith_outcome;

/* The course has validation labels. */
KITH_NODISCARD kith_status kith_try_course(const kith_course *course, kith_outcome *out);

/* One course for each of an array of recipes, shared among the job's threads. Where only some are
 * refused or diverge, it warns and goes on. */
KITH_NODISCARD kith_status kith_try_recipes(const kith_course *course, const json_t *recipes,
                                            kith_outcome *out);
