#include "table/npz.h"

#include "base/job.h"
#include "base/spill.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

typedef struct {
    kith_npy format, shape, indptr, indices, data;
} members;

typedef struct {
    uint32_t index;
    float value;
} entry;

static void close_archive(void *archive)
{
    zip_discard(archive);
}

static void close_member(void *member)
{
    zip_fclose(member);
}

static kith_status open_archive(kith_arena *arena, const char *path, zip_t **archive)
{
    int code;
    *archive = zip_open(path, ZIP_RDONLY, &code);
    if (*archive) return kith_defer(arena, close_archive, *archive);
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    kith_error_set("cannot read %s: %s", path, zip_error_strerror(&error));
    zip_error_fini(&error);
    return KITH_EDATA;
}

/* The bytes may be cold. */
static kith_status inflate(kith_arena *arena, zip_t *archive, const char *path, int64_t index,
                           const void **bytes, size_t *size)
{
    KITH_SCRATCH(scratch);
    zip_stat_t about;
    zip_file_t *member = zip_stat_index(archive, (zip_uint64_t)index, 0, &about) == 0
                             ? zip_fopen_index(archive, (zip_uint64_t)index, 0)
                             : NULL;
    if (!member) return kith_fail(KITH_EDATA, "cannot read %s: %s", path, zip_strerror(archive));
    KITH_TRY(kith_defer(&scratch, close_member, member));

    kith_spool spool = kith_spool_new(arena, kith_spill_limit());
    const int64_t room = kith_clamp((int64_t)about.size, 1, KITH_WINDOW_BYTES / 8);
    char *buffer;
    KITH_TRY(KITH_ALLOC(&scratch, &buffer, room));
    /* Only a read at the end makes libzip compare the checksum. */
    for (int64_t got; (got = zip_fread(member, buffer, (zip_uint64_t)room));) {
        if (got < 0 || (zip_uint64_t)(spool.size + got) > about.size)
            return kith_fail(KITH_EDATA, "%s is damaged: %s", path,
                             got < 0 ? zip_file_strerror(member) : "a part is too long");
        KITH_TRY(kith_spool_append(&spool, buffer, got));
        KITH_TRY(kith_progress(NULL, 0, 0));
    }
    *size = (size_t)spool.size;
    return kith_spool_finish(&spool, (void *)bytes);
}

kith_status kith_zip_member(kith_arena *arena, const char *path, const char *name,
                            const void **bytes, size_t *size)
{
    KITH_SCRATCH(scratch);
    zip_t *archive;
    KITH_TRY(open_archive(&scratch, path, &archive));
    const int64_t index = zip_name_locate(archive, name, ZIP_FL_NODIR);
    *bytes = "";
    *size = 0;
    return index < 0 ? KITH_OK : inflate(arena, archive, path, index, bytes, size);
}

kith_status kith_npz_array(kith_arena *arena, const char *path, const char *name, kith_npy *array)
{
    const void *bytes;
    size_t size;
    *array = (kith_npy){0};
    KITH_TRY(kith_zip_member(arena, path, name, &bytes, &size));
    return size ? kith_npy_parse(path, bytes, size, array) : KITH_OK;
}

static kith_status read_member(kith_arena *arena, const char *path, const char *name,
                               kith_npy *array)
{
    KITH_TRY(kith_npz_array(arena, path, name, array));
    if (array->data) return kith_warm(arena, array->data);
    return kith_fail(KITH_EDATA,
                     "%s has no %s: save a sparse matrix with scipy.sparse.save_npz, or a "
                     "dense one with numpy.save",
                     path, name);
}

static int64_t length_of(const kith_npy *array)
{
    return array->rows * array->cols;
}

static bool says_csr(const kith_npy *format)
{
    if (length_of(format) != 1) return false;
    if (format->kind == 'U')
        return format->item_bytes == 12 && memcmp(format->data, U"csr", 12) == 0;
    return format->item_bytes == 3 && memcmp(format->data, "csr", 3) == 0;
}

static kith_status read_members(kith_arena *arena, const char *path, members *parts)
{
    KITH_TRY(read_member(arena, path, "format.npy", &parts->format));
    if (!says_csr(&parts->format))
        return kith_fail(KITH_EDATA, "%s is not in CSR form: save matrix.tocsr() instead", path);
    KITH_TRY(read_member(arena, path, "shape.npy", &parts->shape));
    KITH_TRY(read_member(arena, path, "indptr.npy", &parts->indptr));
    KITH_TRY(read_member(arena, path, "indices.npy", &parts->indices));
    return read_member(arena, path, "data.npy", &parts->data);
}

/* Item i if it is an integer from 0 to most, otherwise -1. */
static int64_t index_at(const kith_npy *array, int64_t i, int64_t most)
{
    if (array->kind != 'i' && array->kind != 'u') return -1;
    const double value = kith_npy_number(array, i);
    return value >= 0 && value <= (double)most ? (int64_t)value : -1;
}

static kith_status damaged(const members *parts, const char *cause)
{
    return kith_fail(KITH_EDATA, "%s is damaged: %s", parts->data.source, cause);
}

static int by_index(const void *first, const void *second)
{
    const entry *a = first, *b = second;
    return (a->index > b->index) - (a->index < b->index);
}

/* Reads items begin .. end as one row, in rising order. */
static kith_status read_row(const members *parts, int64_t begin, int64_t end, int64_t cols,
                            entry *row)
{
    bool sorted = true;
    for (int64_t i = 0; i < end - begin; i++) {
        const int64_t index = index_at(&parts->indices, begin + i, cols - 1);
        if (index < 0) return damaged(parts, "a column index is out of range");
        row[i] = (entry){(uint32_t)index, (float)kith_npy_number(&parts->data, begin + i)};
        sorted &= i == 0 || row[i - 1].index <= row[i].index;
    }
    if (!sorted) qsort(row, (size_t)(end - begin), sizeof *row, by_index);
    return KITH_OK;
}

static kith_status read_rows(kith_arena *arena, const members *parts, kith_csr *matrix)
{
    KITH_SCRATCH(scratch);
    const int64_t stored = length_of(&parts->data);
    uint64_t *offset;
    uint32_t *index;
    float *value;
    KITH_TRY(KITH_ALLOC(arena, &offset, matrix->rows + 1));
    KITH_TRY(KITH_ALLOC(arena, &index, stored));
    KITH_TRY(KITH_ALLOC(arena, &value, stored));
    *matrix = (kith_csr){matrix->rows, matrix->cols, offset, index, value};

    entry *row = NULL;
    for (int64_t r = 0, begin = 0, capacity = 0; r < matrix->rows; r++) {
        const int64_t end = index_at(&parts->indptr, r + 1, stored);
        if (end < begin) return damaged(parts, "its row offsets are out of order");
        KITH_TRY(KITH_RESERVE(&scratch, &row, &capacity, end - begin));
        KITH_TRY(read_row(parts, begin, end, matrix->cols, row));
        uint64_t kept = offset[r];
        for (int64_t i = 0; i < end - begin; i++) {
            if (i == 0 || row[i].index != row[i - 1].index) index[kept++] = row[i].index;
            value[kept - 1] += row[i].value;
            if (!isfinite(value[kept - 1]))
                return kith_npy_fail_not_finite(parts->data.source, r, row[i].index);
        }
        offset[r + 1] = kept;
        begin = end;
    }
    return KITH_OK;
}

kith_status kith_npz_read(kith_arena *arena, const char *path, kith_csr *matrix)
{
    KITH_SCRATCH(scratch);
    members parts;
    KITH_TRY(read_members(&scratch, path, &parts));
    if (length_of(&parts.shape) != 2)
        return kith_fail(KITH_EDATA, "%s must have two dimensions", path);
    *matrix = (kith_csr){.rows = index_at(&parts.shape, 0, UINT32_MAX),
                         .cols = index_at(&parts.shape, 1, UINT32_MAX)};
    const int64_t stored = length_of(&parts.data);
    if (matrix->rows < 0 || matrix->cols < 1 || length_of(&parts.indptr) != matrix->rows + 1 ||
        length_of(&parts.indices) != stored || index_at(&parts.indptr, 0, 0) != 0 ||
        index_at(&parts.indptr, matrix->rows, stored) != stored || strchr("SU", parts.data.kind))
        return damaged(&parts, "its arrays do not agree with its shape");
    return read_rows(arena, &parts, matrix);
}

kith_status kith_npz_write(const char *path, const kith_npz_member *list, int count)
{
    zip_t *archive = zip_open(path, ZIP_CREATE | ZIP_EXCL, NULL);
    if (!archive) return kith_fail(KITH_EIO, "cannot create %s", path);
    bool added = true;
    for (int i = 0; added && i < count; i++) {
        zip_source_t *source = zip_source_buffer(archive, list[i].bytes, list[i].size, 0);
        added = source && zip_file_add(archive, list[i].name, source, 0) == i;
        if (!added) zip_source_free(source);
        /* A fixed date keeps the bytes the same. */
        added = added &&
                zip_set_file_compression(archive, (zip_uint64_t)i, ZIP_CM_DEFLATE, 1) == 0 &&
                zip_file_set_dostime(archive, (zip_uint64_t)i, 0, 0x21, 0) == 0;
    }
    if (added && zip_close(archive) == 0) return KITH_OK;
    kith_error_set("cannot write %s: %s", path, zip_strerror(archive));
    zip_discard(archive);
    return KITH_EIO;
}
