/* Packed strings that grow, and the few things done to a run of text. */
#pragma once

#include "base/array.h"
#include "base/memory.h"

#include <string.h>

/* Zero is an empty list. Every call on one list takes the same arena. */
typedef struct {
    int64_t count;
    uint64_t *offset;
    char *bytes;
    int64_t offset_capacity, byte_capacity;
} kith_string_list;

/* Makes room for more strings, of this many bytes in all. */
KITH_NODISCARD kith_status kith_strings_reserve(kith_arena *arena, kith_string_list *list,
                                                int64_t count, int64_t bytes);
KITH_NODISCARD kith_status kith_strings_add(kith_arena *arena, kith_string_list *list,
                                            kith_text text);

/* Lengthens the last string. */
KITH_NODISCARD kith_status kith_strings_extend(kith_arena *arena, kith_string_list *list,
                                               kith_text text);

/* Valid until the list grows. */
kith_strings kith_strings_of(const kith_string_list *list);

static inline kith_text kith_text_of(const char *string)
{
    return (kith_text){string, (int)strlen(string)};
}

static inline kith_text kith_text_from(kith_string given)
{
    return (kith_text){given.length ? given.bytes : "",
                       given.length < INT32_MAX ? (int)given.length : INT32_MAX};
}

static inline bool kith_text_equal(kith_text a, kith_text b)
{
    return a.length == b.length && memcmp(a.bytes, b.bytes, (size_t)a.length) == 0;
}

static inline bool kith_text_has(kith_text text, char byte)
{
    return memchr(text.bytes, byte, (size_t)text.length) != NULL;
}

static inline bool kith_starts_with(const char *string, const char *start)
{
    return strncmp(string, start, strlen(start)) == 0;
}

/* Byte order. */
int kith_text_compare(kith_text a, kith_text b);

/* Without ASCII white space at either end. */
kith_text kith_text_trim(kith_text text);

/* How R, spreadsheets and databases write an empty cell, in any case. */
#define KITH_MISSING_WORDS "na;n/a;#n/a;nan;null;none"
bool kith_text_is_missing(kith_text text);

/* Takes the next item that is not blank off a list cell, trimmed. False when none is left. */
bool kith_next_item(kith_text *rest, char separator, kith_text *item);

/* The start of a text, short enough for a message and cut between characters. */
kith_text kith_text_excerpt(kith_text text);

/* The two arguments that "%.*s" takes to show a user's text in a message. */
#define KITH_SHOW(text) kith_text_excerpt(text).length, (text).bytes
