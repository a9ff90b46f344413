#include "base/json.h"

#include <stdlib.h>
#include <string.h>

static kith_status not_built(void)
{
    return kith_fail(KITH_ENOMEM, "cannot build a JSON value: out of memory, or text that is not "
                                  "UTF-8");
}

static void release(void *value)
{
    json_decref(value);
}

kith_status kith_json_own(kith_arena *arena, json_t *value, json_t **out)
{
    *out = value;
    return value ? kith_defer(arena, release, value) : not_built();
}

kith_status kith_json_set(json_t *object, const char *key, json_t *value)
{
    return json_object_set_new(object, key, value) == 0 ? KITH_OK : not_built();
}

kith_status kith_json_append(json_t *array, json_t *value)
{
    return json_array_append_new(array, value) == 0 ? KITH_OK : not_built();
}

kith_status kith_json_read(kith_arena *arena, const char *path, json_t **out)
{
    KITH_SCRATCH(scratch);
    const void *text;
    size_t bytes;
    KITH_TRY(kith_map_file(&scratch, path, &text, &bytes));

    /* Windows editors start a file with a byte order mark, which Jansson refuses. */
    const size_t skip = bytes >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *value =
        json_loadb((const char *)text + skip, bytes - skip, JSON_REJECT_DUPLICATES, &error);
    if (!value) return kith_fail(KITH_EDATA, "%s, line %d: %s", path, error.line, error.text);
    return kith_json_own(arena, value, out);
}

kith_status kith_json_text(kith_arena *arena, const json_t *value, size_t flags, char **out)
{
    *out = json_dumps(value, flags);
    return *out ? kith_defer(arena, free, *out) : not_built();
}
