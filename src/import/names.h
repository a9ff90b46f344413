/* The checks on cells that name something: ids and classes. */
#pragma once

#include "table/block.h"

/* Refuses a cell that is too long, or empty where a name is required. Names are kept as typed, so
 * spaces around them, which are seldom meant, get a note. */
KITH_NODISCARD kith_status kith_names_check(const kith_block *block, const kith_cells *cells,
                                            bool required);
