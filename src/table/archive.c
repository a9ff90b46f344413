#include "table/archive.h"

#include "base/cold.h"
#include "base/hash.h"
#include "base/ranks.h"
#include "base/strings.h"

#include <string.h>

kith_status kith_archive_new(kith_arena *arena, kith_archive *out)
{
    *out = (kith_archive){.arena = arena, .path = "the model"};
    return kith_json_own(arena, json_object(), &out->about);
}

static kith_status add_entry(kith_archive *archive, const char *name, kith_matrix data)
{
    KITH_TRY(
        KITH_RESERVE(archive->arena, &archive->entries, &archive->capacity, archive->count + 1));
    archive->entries[archive->count++] = (kith_archive_entry){name, data};
    return KITH_OK;
}

kith_status kith_archive_keep(kith_archive *archive, const char *group, const char *name,
                              kith_matrix data)
{
    char *full_name;
    KITH_TRY(kith_format(archive->arena, &full_name, "%s.%s", group, name));
    for (int64_t i = 0; i < archive->count; i++) {
        if (strcmp(archive->entries[i].name, full_name) != 0) continue;
        archive->entries[i].data = data;
        return KITH_OK;
    }
    return add_entry(archive, full_name, data);
}

static kith_status copy_in(kith_archive *archive, kith_device *device, const char *group,
                           const char *name, kith_matrix data, int64_t most)
{
    kith_matrix kept = kith_host_matrix(NULL, data.dtype == KITH_BF16 ? KITH_F32 : data.dtype,
                                        data.rows, data.cols);
    const int64_t bytes = kith_matrix_bytes(kept);
    KITH_TRY(bytes > most ? kith_alloc_cold(archive->arena, (void *)&kept.data, bytes)
                          : kith_alloc(archive->arena, (void *)&kept.data, bytes, 1));
    data.device = device;
    KITH_TRY(kith_matrix_assign(kept, data));
    return kith_archive_keep(archive, group, name, kept);
}

kith_status kith_archive_put(kith_archive *archive, kith_device *device, const char *group,
                             const char *name, kith_matrix data)
{
    return copy_in(archive, device, group, name, data, INT64_MAX);
}

kith_status kith_archive_stow(kith_archive *archive, kith_device *device, const char *group,
                              const char *name, kith_matrix data)
{
    return copy_in(archive, device, group, name, data,
                   kith_max(kith_memory_available() / 4, KITH_WINDOW_BYTES));
}

kith_status kith_archive_get(const kith_archive *archive, const char *group, const char *name,
                             kith_dtype dtype, int64_t rows, int64_t cols, kith_matrix *out)
{
    KITH_SCRATCH(scratch);
    char *full_name;
    KITH_TRY(kith_format(&scratch, &full_name, "%s.%s", group, name));
    for (int64_t i = 0; i < archive->count; i++) {
        *out = archive->entries[i].data;
        if (strcmp(archive->entries[i].name, full_name) == 0 && out->dtype == dtype &&
            (rows < 0 || out->rows == rows) && (cols < 0 || out->cols == cols))
            return KITH_OK;
    }
    return kith_fail(KITH_EDATA, "%s is damaged: it has no array %s of the right shape",
                     archive->path, full_name);
}

kith_status kith_archive_warm(kith_arena *arena, const kith_archive *archive)
{
    for (int64_t i = 0; i < archive->count; i++)
        if (kith_is_cold(archive->entries[i].data.data))
            KITH_TRY(kith_warm(arena, archive->entries[i].data.data));
    return KITH_OK;
}

kith_status kith_archive_nest(kith_archive *outer, const char *key, const kith_archive *inner)
{
    for (const kith_archive_entry *entry = inner->entries; entry < inner->entries + inner->count;
         entry++) {
        char *name;
        KITH_TRY(kith_format(outer->arena, &name, "%s.%s", key, entry->name));
        KITH_TRY(add_entry(outer, name, entry->data));
    }
    return kith_json_set(outer->about, key, json_incref(inner->about));
}

kith_status kith_archive_nested(const kith_archive *outer, const char *key, kith_archive *inner)
{
    const size_t length = strlen(key);
    *inner = (kith_archive){outer->arena, outer->path, .about = json_object_get(outer->about, key)};
    for (const kith_archive_entry *entry = outer->entries; entry < outer->entries + outer->count;
         entry++)
        if (strncmp(entry->name, key, length) == 0 && entry->name[length] == '.')
            KITH_TRY(add_entry(inner, entry->name + length + 1, entry->data));
    return KITH_OK;
}

uint64_t kith_archive_key(const kith_archive *archive, const char *start)
{
    uint64_t key = 0;
    for (const kith_archive_entry *entry = archive->entries;
         entry < archive->entries + archive->count; entry++)
        if (kith_starts_with(entry->name, start))
            key += kith_hash(kith_hash(0, entry->name, strlen(entry->name)), entry->data.data,
                             (size_t)kith_matrix_bytes(entry->data));
    return key;
}

kith_status kith_archive_share(const kith_archive *archive)
{
    for (int64_t i = 0; i < archive->count; i++) {
        const kith_matrix array = archive->entries[i].data;
        KITH_TRY(kith_ranks_share(array.data, kith_matrix_bytes(array), 0));
    }
    return KITH_OK;
}
