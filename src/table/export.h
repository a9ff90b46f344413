/* Columns in memory as an Arrow stream. */
#pragma once

#include "table/arrow.h"
#include "table/write.h"

/* DuckDB works on this many rows at a time. */
enum { KITH_BATCH_UNIT = 2048 };

/* About what a row takes, and how many rows make a batch of the stream. */
int64_t kith_row_bytes(const kith_table_column *columns, int column_count);
int64_t kith_batch_rows(const kith_table_column *columns, int column_count);

/* The stream's columns are called c0, c1 and so on. It borrows the strings, and the arena must
 * outlive it and its batches. */
KITH_NODISCARD kith_status kith_stream_of_columns(kith_arena *arena,
                                                  const kith_table_column *columns,
                                                  int column_count, int64_t rows,
                                                  struct ArrowArrayStream *stream);
