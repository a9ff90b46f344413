#include "embed/output.h"

#include "base/cold.h"
#include "base/sort.h"
#include "base/strings.h"
#include "table/files.h"
#include "table/vectors.h"
#include "table/write.h"

#include <omp.h>

/* What DuckDB takes at the least, for a table of ids and for one of vectors. */
enum {
    IDS_TABLE_BYTES = 112 << 20,
    VECTOR_TABLE_BYTES = 144 << 20,
    TEXT_BYTES_A_THREAD = 10 << 20
};

kith_status kith_vector_format_of(const char *path, kith_vector_format *format)
{
    *format = kith_path_ends_with(path, ".npy") ? KITH_AS_NPY : KITH_AS_TABLE;
    static const char *const texts[] = {".txt", ".vec", ".w2v", ".emb"};
    for (int i = 0; i < KITH_COUNT(texts); i++)
        if (kith_path_ends_with(path, texts[i])) *format = KITH_AS_WORD2VEC;
    if (*format != KITH_AS_TABLE || kith_table_check_name(path) == KITH_OK) return KITH_OK;
    return kith_fail(KITH_EUSAGE, "%s, .npy, or .txt for word2vec", kith_last_error());
}

static bool is_written(int t, int type)
{
    return type < 0 || t == type;
}

static int64_t id_bytes(const kith_node_type *stored)
{
    return (int64_t)stored->ids.offset[stored->count];
}

void kith_embedding_foresee_writing(kith_embedding *e, int type, const char *path,
                                    kith_vector_format format)
{
    const bool text = format == KITH_AS_WORD2VEC ||
                      (format == KITH_AS_TABLE && path && !kith_path_ends_with(path, ".parquet"));
    int64_t rows = 0, names = 0;
    for (int t = 0; t < e->view.type_count; t++) {
        const kith_node_type *stored = e->view.types[t].stored;
        if (!is_written(t, type)) continue;
        rows += stored->count;
        names += 2 * id_bytes(stored) + stored->count * (24 + (int64_t)strlen(stored->name));
    }
    const int64_t fixed[] = {[KITH_AS_TABLE] = VECTOR_TABLE_BYTES,
                             [KITH_AS_NPY] = IDS_TABLE_BYTES,
                             [KITH_AS_WORD2VEC] =
                                 TEXT_BYTES_A_THREAD * (int64_t)omp_get_max_threads()};
    const bool lists = kith_option_given(e->options, "similar");
    const bool floats = path && !lists && !kith_option_flag(e->options, "codes");
    e->writing_memory =
        names + (lists ? 16 * rows : 0) + (path ? fixed[lists ? KITH_AS_NPY : format] : 0);
    e->writing_disk = floats ? rows * (text ? 12 : 4) : 0;
}

static kith_status widen_codes(kith_arena *arena, kith_matrix *codes)
{
    enum { RUN = 4096 };
    kith_spool spool = kith_spool_new(arena, kith_memory_available() / 16);
    const uint8_t *bytes = codes->data;
    KITH_EACH_WINDOW (window, bytes, codes->rows * codes->cols, 1) {
        for (int64_t first = window.first; first < window.end; first += RUN) {
            const int64_t count = kith_min(RUN, window.end - first);
            float values[RUN];
            for (int64_t i = 0; i < count; i++) values[i] = bytes[first + i];
            KITH_TRY(kith_spool_append(&spool, values, count * (int64_t)sizeof *values));
        }
    }
    *codes = kith_host_matrix(NULL, KITH_F32, codes->rows, codes->cols);
    return kith_spool_finish(&spool, (void *)&codes->data);
}

/* The ids of the written nodes and, unless types is NULL, their types. */
static kith_status list_names(kith_arena *arena, const kith_embedding *e, int type,
                              kith_string_list *ids, kith_string_list *types)
{
    int64_t rows = 0, bytes[2] = {0};
    for (int t = 0; t < e->view.type_count; t++) {
        const kith_node_type *stored = e->view.types[t].stored;
        if (!is_written(t, type)) continue;
        rows += stored->count;
        bytes[0] += id_bytes(stored);
        bytes[1] += stored->count * (int64_t)strlen(stored->name);
    }
    KITH_TRY(kith_strings_reserve(arena, ids, rows, bytes[0]));
    if (types) KITH_TRY(kith_strings_reserve(arena, types, rows, bytes[1]));
    for (int t = 0; t < e->view.type_count; t++) {
        KITH_SCRATCH(scratch);
        const kith_node_type *stored = e->view.types[t].stored;
        if (!is_written(t, type)) continue;
        KITH_TRY(kith_warm_strings(&scratch, &stored->ids));
        for (int64_t i = 0; i < stored->count; i++) {
            KITH_TRY(kith_strings_add(arena, ids, kith_string_at(&stored->ids, i)));
            if (types) KITH_TRY(kith_strings_add(arena, types, kith_text_of(stored->name)));
        }
    }
    return KITH_OK;
}

kith_status kith_embedding_write(const kith_embedding *e, kith_matrix rows, int type,
                                 const char *path, const char *ids)
{
    KITH_SCRATCH(scratch);
    const bool codes = rows.dtype == KITH_U8, typed = type < 0 && e->view.type_count > 1;
    kith_string_list lists[2] = {0};
    kith_vector_format format;
    KITH_TRY(kith_vector_format_of(path, &format));
    if (type >= 0) rows = kith_rows(rows, e->first[type], e->view.types[type].count);
    KITH_TRY(list_names(&scratch, e, type, &lists[0], typed ? &lists[1] : NULL));
    kith_strings names = kith_strings_of(&lists[0]), types = kith_strings_of(&lists[1]);
    if (format == KITH_AS_WORD2VEC) return kith_word2vec_write(path, names, NULL, rows);
    if (format == KITH_AS_NPY) KITH_TRY(kith_npy_write(path, rows, false));
    if (codes && format == KITH_AS_TABLE) KITH_TRY(widen_codes(&scratch, &rows));
    const kith_table_column columns[] = {
        {"type", .strings = &types},
        {"id", .strings = &names},
        {codes ? "codes" : "embedding", .floats = rows.data, rows.stride, rows.cols, codes}};
    return kith_table_write(format == KITH_AS_NPY ? ids : path, columns + !typed,
                            typed + 1 + (format == KITH_AS_TABLE), rows.rows);
}

static kith_status find_node(const kith_embedding *e, const char *id, int *type, int64_t *row)
{
    int found = -1;
    for (int t = 0; t < e->view.type_count; t++) {
        const kith_node_type *stored = e->view.types[t].stored;
        const uint64_t key = kith_node_key(stored->name, kith_text_of(id));
        for (int64_t i = 0; is_written(t, *type) && i < stored->count; i++) {
            if (e->view.types[t].keys[i] != key ||
                !kith_text_equal(kith_string_at(&stored->ids, i), kith_text_of(id)))
                continue;
            if (found >= 0)
                return kith_fail(KITH_EUSAGE,
                                 "several types have the id '%s': choose one with --type", id);
            found = t;
            *row = i;
        }
    }
    *type = found;
    return found >= 0 ? KITH_OK
                      : kith_fail(KITH_EDATA, "the graph has no node with the id '%s'", id);
}

kith_status kith_embedding_nearest(const kith_embedding *e, int type, const char *id, int64_t top,
                                   const char *path, json_t *report)
{
    KITH_SCRATCH(scratch);
    kith_string_list ids = {0};
    int64_t own = 0;
    uint64_t *keys;
    uint32_t *order;
    float *cosines, *best;
    kith_matrix wanted;
    KITH_TRY(find_node(e, id, &type, &own));
    const kith_matrix x = kith_rows(e->vectors, e->first[type], e->view.types[type].count);
    KITH_TRY(kith_matrix_clone(&scratch, e->device, kith_rows(x, own, 1), KITH_F32, &wanted));
    const float *query = wanted.data, squares = kith_dot(query, query, x.cols);
    top = kith_min(top, x.rows - 1);
    KITH_TRY(KITH_ALLOC(&scratch, &keys, x.rows));
    KITH_TRY(KITH_ALLOC(&scratch, &order, x.rows));
    KITH_TRY(KITH_ALLOC(&scratch, &cosines, x.rows));
    KITH_TRY(KITH_ALLOC(&scratch, &best, top));
    KITH_EACH_WINDOW (window, x.data, x.rows, (size_t)x.stride * sizeof(float)) {
#pragma omp parallel for
        for (int64_t i = window.first; i < window.end; i++) {
            const float *row = kith_matrix_at(x, i, 0),
                        lengths = sqrtf(squares * kith_dot(row, row, x.cols));
            cosines[i] = lengths > 0 ? kith_dot(query, row, x.cols) / lengths : 0;
            keys[i] = i == own ? UINT64_MAX : (uint64_t)((2 - (double)cosines[i]) * 0x1p30);
            order[i] = (uint32_t)i;
        }
    }
    KITH_TRY(kith_sort_keys(keys, order, x.rows));
    KITH_TRY(kith_warm_strings(&scratch, &e->view.types[type].stored->ids));
    KITH_TRY(kith_json_set(report, "similar", json_array()));
    for (int64_t i = 0; i < top; i++) {
        const kith_text name = kith_string_at(&e->view.types[type].stored->ids, order[i]);
        best[i] = cosines[order[i]];
        KITH_TRY(kith_strings_add(&scratch, &ids, name));
        KITH_TRY(kith_json_append(
            json_object_get(report, "similar"),
            json_pack("{ss# sf}", "id", name.bytes, name.length, "similarity", (double)best[i])));
    }
    const kith_strings names = kith_strings_of(&ids);
    const kith_table_column columns[] = {{"id", .strings = &names},
                                         {"similarity", .floats = best, 1}};
    return path ? kith_table_write(path, columns, KITH_COUNT(columns), top) : KITH_OK;
}
