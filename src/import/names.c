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
