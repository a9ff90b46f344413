/* Shrinking a graph to a few nodes that train a model nearly as well. */
#pragma once

#include "models/model.h"

extern const kith_option kith_condense_options[];

/* Writes the result straight into a new folder, and adds its figures to the report. */
KITH_NODISCARD kith_status kith_condense_graph(kith_device *device, const kith_graph *source,
                                               const kith_options *options, const char *folder,
                                               json_t *report);
