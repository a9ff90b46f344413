#include "embed/output.h"

#include "base/sort.h"
#include "base/strings.h"
#include "table/files.h"
#include "table/vectors.h"
#include "table/write.h"

kith_status kith_vector_format_of(const char *path, kith_vector_format *format)
{
    *format = kith_path_ends_with(path, ".npy") ? KITH_AS_NPY : KITH_AS_TABLE;
    static const char *const texts[] = {".txt", ".vec", ".w2v", ".emb"};
    for (int i = 0; i < KITH_COUNT(texts); i++)
        if (kith_path_ends_with(path, texts[i])) *format = KITH_AS_WORD2VEC;
    if (*format != KITH_AS_TABLE || kith_table_check_name(path) == KITH_OK) return KITH_OK;
    return kith_fail(KITH_EUSAGE, "%s, .npy, or .txt for word2vec", kith_last_error());
}

static kith_status widen_codes(kith_arena *arena, kith_matrix *codes)
{
    float *values;
    KITH_TRY(KITH_ALLOC(arena, &values, codes->rows * codes->cols));
    for (int64_t i = 0; i < codes->rows * codes->cols; i++)
        values[i] = ((const uint8_t *)codes->data)[i];
    *codes = kith_host_matrix(values, KITH_F32, codes->rows, codes->cols);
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
    if (type >= 0) rows = kith_rows(rows, e->merged.first[type], e->view.types[type].count);
    for (int t = 0; t < e->view.type_count; t++) {
        const kith_node_type *stored = e->view.types[t].stored;
        for (int64_t i = 0; (type < 0 || t == type) && i < stored->count; i++) {
            KITH_TRY(kith_strings_add(&scratch, &lists[0], kith_string_at(&stored->ids, i)));
            if (typed) KITH_TRY(kith_strings_add(&scratch, &lists[1], kith_text_of(stored->name)));
        }
    }
    kith_strings names = kith_strings_of(&lists[0]), types = kith_strings_of(&lists[1]);
    if (format == KITH_AS_WORD2VEC) return kith_word2vec_write(path, names, NULL, rows);
    if (format == KITH_AS_NPY) KITH_TRY(kith_npy_write(path, rows, false));
    if (codes) KITH_TRY(widen_codes(&scratch, &rows));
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
        for (int64_t i = 0; (*type < 0 || t == *type) && i < stored->count; i++) {
            if (!kith_text_equal(kith_string_at(&stored->ids, i), kith_text_of(id))) continue;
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
    KITH_TRY(find_node(e, id, &type, &own));
    const kith_matrix x = kith_rows(e->vectors, e->merged.first[type], e->view.types[type].count);
    const float *query = kith_matrix_at(x, own, 0), squares = kith_dot(query, query, x.cols);
    top = kith_min(top, x.rows - 1);
    KITH_TRY(KITH_ALLOC(&scratch, &keys, x.rows));
    KITH_TRY(KITH_ALLOC(&scratch, &order, x.rows));
    KITH_TRY(KITH_ALLOC(&scratch, &cosines, x.rows));
    KITH_TRY(KITH_ALLOC(&scratch, &best, top));
#pragma omp parallel for
    for (int64_t i = 0; i < x.rows; i++) {
        const float *row = kith_matrix_at(x, i, 0),
                    lengths = sqrtf(squares * kith_dot(row, row, x.cols));
        cosines[i] = lengths > 0 ? kith_dot(query, row, x.cols) / lengths : 0;
        keys[i] = i == own ? UINT64_MAX : (uint64_t)((2 - (double)cosines[i]) * 0x1p30);
        order[i] = (uint32_t)i;
    }
    KITH_TRY(kith_sort_keys(keys, order, x.rows));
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
