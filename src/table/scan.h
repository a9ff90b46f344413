/* Running SQL straight over an Arrow stream. */
#pragma once

#include "table/database.h"

/* The statement reads the stream once, with all of its columns in order, as the view `stream`. An
 * error names the source. */
KITH_NODISCARD kith_status kith_scan(const kith_database_settings *settings,
                                     struct ArrowArrayStream *stream, kith_sql *sql,
                                     const char *source);
