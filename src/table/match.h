/* Which of a file's columns a name or a field stands for. */
#pragma once

#include "table/header.h"

enum { KITH_NO_COLUMN = -1, KITH_SEVERAL_COLUMNS = -2 };

/* A name that is not there as given may differ in case, in spaces around it, and between space,
 * hyphen and underscore. Failing that, it may lack Neo4j's ":type". A column without a name goes by
 * its number, from 1. */
int kith_find_column(const kith_header *header, const char *name);

/* The first column with one of Neo4j's roles, such as "ID", "LABEL" or "START_ID". */
int kith_find_role(const kith_header *header, const char *role);

int kith_count_named(const kith_header *header);
int kith_count_found(const kith_header *header, const kith_consumer *consumer);

/* Sets column_of_field. Fails, listing the columns, when a field has none. */
KITH_NODISCARD kith_status kith_match_fields(kith_arena *arena, kith_header *header,
                                             const kith_consumer *consumer);
