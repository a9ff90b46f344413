/* What only edge lists have: comments, spaces between columns, and no header.
 *
 * DuckDB's own comments also start in the middle of a line, and it knows no runs of spaces. So it
 * reads such a list by whole lines, and then splits them. */
#pragma once

#include "table/header.h"

/* Sets what the first lines show. Where that is by_line, the columns too. */
KITH_NODISCARD kith_status kith_edge_list_skim(kith_arena *arena, kith_database *database,
                                               kith_header *header);

/* For a header that is by_line. */
void kith_edge_list_add_reader(const kith_header *header, kith_sql *sql);

/* Sets headless where the first row is an edge: where one of its ends is a number or a known id, or
 * is spelled like an id below it. */
KITH_NODISCARD kith_status kith_edge_list_find_header(kith_database *database,
                                                      const kith_consumer *consumer,
                                                      kith_header *header);
