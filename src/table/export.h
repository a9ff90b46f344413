/* Columns in memory as an Arrow stream. */
#pragma once

#include "table/arrow.h"
#include "table/write.h"

/* The stream's columns are called c0, c1 and so on. It borrows the strings, and the arena must
 * outlive it and its batches. */
KITH_NODISCARD kith_status kith_stream_of_columns(kith_arena *arena,
                                                  const kith_table_column *columns,
                                                  int column_count, int64_t rows,
                                                  struct ArrowArrayStream *stream);
