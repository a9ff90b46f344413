#include "import/names.h"

#include "base/job.h"
#include "import/bounds.h"

kith_status kith_names_check(const kith_block *block, const kith_cells *cells, bool required)
{
    bool padded = false;
    for (int64_t row = 0; row < block->rows; row++) {
        const kith_text name = kith_string_at(&cells->text, row);
        if (name.length == 0 && required)
            return kith_fail_at(block, row, "the id in column '%s' is empty", cells->name);
        if (name.length > KITH_MOST_ID_BYTES)
            return kith_fail_at(block, row, "'%.*s...' in column '%s' is longer than %d bytes",
                                KITH_SHOW(name), cells->name, KITH_MOST_ID_BYTES);
        padded |= name.length && (name.bytes[0] == ' ' || name.bytes[name.length - 1] == ' ');
    }
    if (padded)
        kith_note("%s: column '%s' has spaces around some values; they are kept, so ' a' and 'a' "
                  "are different",
                  block->source, cells->name);
    return KITH_OK;
}

bool kith_next_item(kith_text *rest, kith_text *item)
{
    for (item->length = 0; item->length == 0 && rest->length > 0;) {
        const char *end = memchr(rest->bytes, KITH_ITEM_SEPARATOR, (size_t)rest->length);
        const int length = end ? (int)(end - rest->bytes) : rest->length;
        const int taken = length + (end != NULL);
        *item = kith_text_trim((kith_text){rest->bytes, length});
        *rest = (kith_text){rest->bytes + taken, rest->length - taken};
    }
    return item->length > 0;
}
