/* Jansson values in arenas. */
#pragma once

#include "base/memory.h"

#include <jansson.h>

/* Hands a new reference to the arena and stores it at out. A NULL value, which is how Jansson's
 * constructors fail, is an error. */
KITH_NODISCARD kith_status kith_json_own(kith_arena *arena, json_t *value, json_t **out);

/* These take over the reference to value, and fail when it is NULL. */
KITH_NODISCARD kith_status kith_json_set(json_t *object, const char *key, json_t *value);
KITH_NODISCARD kith_status kith_json_append(json_t *array, json_t *value);

/* A syntax error is KITH_EDATA, with a message that starts with its line's number. */
KITH_NODISCARD kith_status kith_json_parse(kith_arena *arena, kith_string text, size_t flags,
                                           int64_t first_line, json_t **out);

/* Parses a file. A syntax error or a repeated key names the file and line. */
KITH_NODISCARD kith_status kith_json_read(kith_arena *arena, const char *path, json_t **out);

/* Serialises to a string that the arena owns. */
KITH_NODISCARD kith_status kith_json_text(kith_arena *arena, const json_t *value, size_t flags,
                                          char **out);
