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

kith_status kith_json_parse(kith_arena *arena, kith_string text, size_t flags, int64_t first_line,
                            json_t **out)
{
    json_error_t error;
    json_t *value = json_loadb(text.bytes, text.length, flags, &error);
    if (value) return kith_json_own(arena, value, out);
    if (json_error_code(&error) == json_error_out_of_memory || !*error.text) return not_built();
    return kith_fail(KITH_EDATA, "line %lld: %s", (long long)first_line + error.line - 1,
                     error.text);
}

kith_status kith_json_read(kith_arena *arena, const char *path, json_t **out)
{
    KITH_SCRATCH(scratch);
    const void *text;
    size_t bytes;
    KITH_TRY(kith_map_file(&scratch, path, &text, &bytes));

    /* Windows editors start a file with a byte order mark, which Jansson refuses. */
    const size_t skip = bytes >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    const kith_status status =
        kith_json_parse(arena, (kith_string){(const char *)text + skip, bytes - skip},
                        JSON_REJECT_DUPLICATES, 1, out);
    return status == KITH_EDATA ? kith_fail(status, "%s, %s", path, kith_last_error()) : status;
}

kith_status kith_json_text(kith_arena *arena, const json_t *value, size_t flags, char **out)
{
    /* json_dumps can leave out a key when its buffer cannot grow. */
    const size_t size = json_dumpb(value, NULL, 0, flags);
    KITH_TRY(KITH_ALLOC(arena, out, (int64_t)size + 1));
    return size && json_dumpb(value, *out, size, flags) == size ? KITH_OK : not_built();
}
