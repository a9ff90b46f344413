#include "base/strings.h"

enum { EXCERPT_BYTES = 80 };

static int64_t used_bytes(const kith_string_list *list)
{
    return list->count ? (int64_t)list->offset[list->count] : 0;
}

kith_status kith_strings_reserve(kith_arena *arena, kith_string_list *list, int64_t count,
                                 int64_t bytes)
{
    KITH_TRY(KITH_RESERVE(arena, &list->offset, &list->offset_capacity, list->count + count + 1));
    return KITH_RESERVE(arena, &list->bytes, &list->byte_capacity, used_bytes(list) + bytes);
}

kith_status kith_strings_add(kith_arena *arena, kith_string_list *list, kith_text text)
{
    KITH_TRY(kith_strings_reserve(arena, list, 1, text.length));
    const uint64_t start = list->offset[list->count];
    memcpy(list->bytes + start, text.bytes, (size_t)text.length);
    list->offset[++list->count] = start + (uint64_t)text.length;
    return KITH_OK;
}

kith_status kith_strings_extend(kith_arena *arena, kith_string_list *list, kith_text text)
{
    KITH_TRY(kith_strings_add(arena, list, text));
    list->count--;
    list->offset[list->count] = list->offset[list->count + 1];
    return KITH_OK;
}

kith_strings kith_strings_of(const kith_string_list *list)
{
    static const uint64_t start = 0;
    if (list->count == 0) return (kith_strings){.offset = &start, .bytes = ""};
    return (kith_strings){.count = list->count, .offset = list->offset, .bytes = list->bytes};
}

int kith_text_compare(kith_text a, kith_text b)
{
    const int order = memcmp(a.bytes, b.bytes, (size_t)kith_min(a.length, b.length));
    return order ? order : a.length - b.length;
}

static bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

kith_text kith_text_trim(kith_text text)
{
    while (text.length && is_space(text.bytes[text.length - 1])) text.length--;
    while (text.length && is_space(*text.bytes)) text.bytes++, text.length--;
    return text;
}

kith_text kith_text_excerpt(kith_text text)
{
    if (text.length <= EXCERPT_BYTES) return text;
    text.length = EXCERPT_BYTES;
    while (text.length && (text.bytes[text.length] & 0xc0) == 0x80) text.length--;
    return text;
}

bool kith_next_item(kith_text *rest, char separator, kith_text *item)
{
    for (item->length = 0; item->length == 0 && rest->length > 0;) {
        const char *end = memchr(rest->bytes, separator, (size_t)rest->length);
        const int length = end ? (int)(end - rest->bytes) : rest->length;
        const int taken = length + (end != NULL);
        *item = kith_text_trim((kith_text){rest->bytes, length});
        *rest = (kith_text){rest->bytes + taken, rest->length - taken};
    }
    return item->length > 0;
}

bool kith_text_is_missing(kith_text text)
{
    for (kith_text rest = kith_text_of(KITH_MISSING_WORDS), word;
         kith_next_item(&rest, ';', &word);)
        if (word.length == text.length &&
            strncasecmp(word.bytes, text.bytes, (size_t)text.length) == 0)
            return true;
    return false;
}
