/* Reading CSV, TSV, Parquet and JSON Lines. */
#pragma once

#include "table/block.h"
#include "table/database.h"
#include "table/files.h"

/* Reads the files in order, as one table. Each has its own header and format. */
KITH_NODISCARD kith_status kith_table_read(kith_database *database, const kith_files *files,
                                           const kith_consumer *consumer);

/* Gives SQL the macros by which text becomes numbers, times, items and vectors: see read.c. */
KITH_NODISCARD kith_status kith_table_define_casts(kith_database *database);
