/* From the options to a method, its settings and its result. */
#pragma once

#include "condense/miniature.h"

/* Fills in the method's settings, and refuses at once what it cannot do with this graph. The
 * material is not open yet. */
KITH_NODISCARD kith_status kith_method_prepare(const kith_material *material,
                                               const kith_graph *source, int64_t labels);

/* The default method adds its candidates and their validation scores to the report. */
KITH_NODISCARD kith_status kith_method_run(kith_material *material, kith_miniature *out,
                                           json_t *report);
