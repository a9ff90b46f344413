/* An archive on disk: an eight-byte length, a JSON header of that length, then the arrays with no
 * gaps. docs/model-format.md has the details. */
#include "base/cold.h"
#include "base/file.h"
#include "base/strings.h"
#include "table/archive.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define FORMAT_NAME "kith-model"
#define FORMAT_VERSION "1"

enum { LENGTH_BYTES = 8, MOST_HEADER_BYTES = 100000000 /* the format's own limit */ };

enum { SMALL_ARRAY_BYTES = 1 << 20 };

static const char *const dtype_names[] = {"F32", "BF16", "F16", "F64", "U8", "U32", "U64", "I8"};

static size_t bytes_of(kith_matrix m)
{
    return (size_t)(m.rows * m.cols) * kith_dtype_bytes(m.dtype);
}

typedef kith_status run_reader(void *state, const void *bytes, size_t count);

/* Padding is skipped. */
static kith_status read_runs(kith_matrix m, run_reader *read, void *state)
{
    const size_t item = kith_dtype_bytes(m.dtype), row = (size_t)m.cols * item;
    if (bytes_of(m) == 0) return KITH_OK;
    KITH_EACH_WINDOW (w, m.data, m.rows, (size_t)m.stride * item) {
        const int64_t run = m.stride == m.cols ? w.end - w.first : 1;
        for (int64_t r = w.first; r < w.end; r += run)
            KITH_TRY(read(state, kith_matrix_at(m, r, 0), (size_t)run * row));
    }
    return KITH_OK;
}

static kith_status hash_run(void *state, const void *bytes, size_t count)
{
    XXH3_64bits_update(state, bytes, count);
    return KITH_OK;
}

/* The caller's windows look after cold pages. */
static kith_status write_run(void *state, const void *bytes, size_t count)
{
    const kith_file *file = state;
    if (fwrite(bytes, 1, count, file->stream) == count) return KITH_OK;
    return kith_fail_errno("cannot write %s", file->path);
}

static void free_hasher(void *state)
{
    XXH3_freeState(state);
}

/* A sum, so that the order of the arrays does not matter. */
static kith_status set_checksum(kith_archive *archive, const char *about)
{
    KITH_SCRATCH(scratch);
    uint64_t sum = XXH3_64bits(about, strlen(about));
    XXH3_state_t *state = XXH3_createState();
    if (!state) return kith_fail(KITH_ENOMEM, "out of memory");
    KITH_TRY(kith_defer(&scratch, free_hasher, state));
    for (int64_t i = 0; i < archive->count; i++) {
        const kith_archive_entry *entry = &archive->entries[i];
        const uint64_t shape = (uint64_t)entry->data.cols * 8 + entry->data.dtype;
        XXH3_64bits_reset_withSeed(state,
                                   XXH3_64bits_withSeed(entry->name, strlen(entry->name), shape));
        KITH_TRY(read_runs(entry->data, hash_run, state));
        sum += XXH3_64bits_digest(state);
    }
    snprintf(archive->checksum, sizeof archive->checksum, "%016llx", (unsigned long long)sum);
    return KITH_OK;
}

/* Wider types go first, so that every array is aligned. */
static kith_status order_entries(kith_arena *arena, const kith_archive *archive,
                                 kith_archive_entry **out)
{
    int64_t placed = 0;
    KITH_TRY(KITH_ALLOC(arena, out, archive->count));
    for (size_t width = 8; width > 0; width /= 2)
        for (int64_t i = 0; i < archive->count; i++)
            if (kith_dtype_bytes(archive->entries[i].data.dtype) == width)
                (*out)[placed++] = archive->entries[i];
    return KITH_OK;
}

static kith_status make_header(kith_arena *arena, kith_archive *archive,
                               const kith_archive_entry *entries, char **text)
{
    char *about;
    json_t *header;
    KITH_TRY(kith_json_text(arena, archive->about, JSON_COMPACT, &about));
    KITH_TRY(set_checksum(archive, about));
    KITH_TRY(kith_json_own(arena,
                           json_pack("{s{ss ss ss ss}}", "__metadata__", "format", FORMAT_NAME,
                                     "version", FORMAT_VERSION, "checksum", archive->checksum,
                                     "kith", about),
                           &header));
    json_int_t end = 0;
    for (const kith_archive_entry *entry = entries; entry < entries + archive->count; entry++) {
        const json_int_t begin = end;
        end += (json_int_t)bytes_of(entry->data);
        KITH_TRY(
            kith_json_set(header, entry->name,
                          json_pack("{ss s[II] s[II]}", "dtype", dtype_names[entry->data.dtype],
                                    "shape", (json_int_t)entry->data.rows,
                                    (json_int_t)entry->data.cols, "data_offsets", begin, end)));
    }
    return kith_json_text(arena, header, JSON_COMPACT, text);
}

kith_status kith_archive_save(kith_archive *archive, const char *path)
{
    KITH_SCRATCH(scratch);
    kith_archive_entry *entries;
    char *header;
    kith_file file;
    KITH_TRY(order_entries(&scratch, archive, &entries));
    KITH_TRY(make_header(&scratch, archive, entries, &header));
    const size_t length = strlen(header);
    const uint64_t padded = (uint64_t)kith_round_up((int64_t)length, 8);

    KITH_TRY(kith_file_create(&scratch, path, &file));
    KITH_TRY(kith_file_write(&file, &padded, LENGTH_BYTES));
    KITH_TRY(kith_file_write(&file, header, length));
    KITH_TRY(kith_file_write(&file, "       ", padded - length));
    for (int64_t i = 0; i < archive->count; i++)
        KITH_TRY(read_runs(entries[i].data, write_run, &file));
    return kith_file_finish(&file);
}

/* On success, moves *end past the entry's data, if that reaches further. */
static bool read_entry(json_t *value, const char *data, size_t data_bytes, size_t *end,
                       kith_matrix *out)
{
    const char *dtype_name;
    json_int_t rows, cols, first, last, count;
    if (json_unpack(value, "{ss s[II!] s[II!]}", "dtype", &dtype_name, "shape", &rows, &cols,
                    "data_offsets", &first, &last) != 0)
        return false;
    int dtype = 0;
    while (dtype < KITH_COUNT(dtype_names) && strcmp(dtype_names[dtype], dtype_name) != 0) dtype++;
    if (dtype == KITH_COUNT(dtype_names) || rows < 0 || cols < 0 || first < 0 || last < first ||
        (size_t)last > data_bytes || __builtin_mul_overflow(rows, cols, &count) || count > last)
        return false;
    *out = kith_host_matrix(data + first, (kith_dtype)dtype, rows, cols);
    *end = (size_t)kith_max((int64_t)*end, last);
    return bytes_of(*out) == (size_t)(last - first) &&
           (uintptr_t)out->data % kith_dtype_bytes(out->dtype) == 0;
}

static kith_status read_entries(kith_archive *archive, json_t *header, const char *data,
                                size_t data_bytes)
{
    const char *name;
    json_t *value;
    size_t end = 0;
    archive->capacity = (int64_t)json_object_size(header);
    KITH_TRY(KITH_ALLOC(archive->arena, &archive->entries, archive->capacity));
    json_object_foreach (header, name, value) {
        if (strcmp(name, "__metadata__") == 0) continue;
        kith_archive_entry *entry = &archive->entries[archive->count++];
        entry->name = name;
        if (!read_entry(value, data, data_bytes, &end, &entry->data))
            return kith_fail(KITH_EDATA, "%s is damaged: the array %s is cut short or misdescribed",
                             archive->path, name);
    }
    return end == data_bytes ? KITH_OK : kith_archive_damaged(archive, "it has bytes past its end");
}

static kith_status copy_out(kith_arena *arena, kith_matrix *array)
{
    const kith_row_list whole = {array->data, (int64_t)bytes_of(*array), .count = 1};
    KITH_TRY(kith_alloc(arena, (void *)&array->data, whole.bytes, 1));
    return kith_fetch_rows(array->data, whole);
}

kith_status kith_archive_detach(kith_archive *archive)
{
    for (int64_t i = 0; i < archive->count; i++)
        KITH_TRY(copy_out(archive->arena, &archive->entries[i].data));
    return KITH_OK;
}

static kith_status not_a_model(const char *path)
{
    return kith_fail(KITH_EDATA, "%s is not a kith model, or its header is damaged", path);
}

static kith_status parse(const kith_archive *archive, kith_string text, size_t flags, json_t **out)
{
    const kith_status status = kith_json_parse(archive->arena, text, flags, 1, out);
    return status == KITH_EDATA ? not_a_model(archive->path) : status;
}

static kith_status open_file(kith_arena *arena, const char *path, bool light, kith_archive *out)
{
    const char *file;
    size_t bytes;
    uint64_t length = 0;
    *out = (kith_archive){.arena = arena, .path = path};
    KITH_TRY((light ? kith_map_lightly : kith_map_file)(arena, path, (const void **)&file, &bytes));
    if (bytes >= LENGTH_BYTES) memcpy(&length, file, LENGTH_BYTES);
    if (length == 0 || length > bytes - LENGTH_BYTES || length > MOST_HEADER_BYTES)
        return not_a_model(path);

    json_t *header;
    KITH_TRY(
        parse(out, (kith_string){file + LENGTH_BYTES, length}, JSON_REJECT_DUPLICATES, &header));
    const char *format, *version, *stored_sum = "", *about = "";
    if (json_unpack(header, "{s{ss ss s?s s?s}}", "__metadata__", "format", &format, "version",
                    &version, "checksum", &stored_sum, "kith", &about) != 0 ||
        strcmp(format, FORMAT_NAME) != 0)
        return not_a_model(path);
    if (strcmp(version, FORMAT_VERSION) != 0)
        return kith_fail(KITH_EDATA,
                         "%s has model format %s, and this kith reads format %s: "
                         "upgrade kith",
                         path, version, FORMAT_VERSION);

    KITH_TRY(
        read_entries(out, header, file + LENGTH_BYTES + length, bytes - LENGTH_BYTES - length));
    KITH_TRY(set_checksum(out, about));
    if (strcmp(out->checksum, stored_sum) != 0)
        return kith_archive_damaged(out, "its checksum is wrong");
    return parse(out, (kith_string){about, strlen(about)}, JSON_ALLOW_NUL, &out->about);
}

kith_status kith_archive_open(kith_arena *arena, const char *path, kith_archive *out)
{
    return open_file(arena, path, false, out);
}

kith_status kith_archive_open_lightly(kith_arena *arena, const char *path, const char *start,
                                      kith_archive *out)
{
    KITH_TRY(open_file(arena, path, true, out));
    for (kith_archive_entry *entry = out->entries; entry < out->entries + out->count; entry++)
        if (kith_is_cold(entry->data.data) &&
            (bytes_of(entry->data) < SMALL_ARRAY_BYTES || !kith_starts_with(entry->name, start)))
            KITH_TRY(copy_out(arena, &entry->data));
    return KITH_OK;
}
