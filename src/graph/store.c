/* A graph's arrays on disk, one to a file. Saving and opening take the same walk over them, so the
 * layout is stated once. docs/graph-format.md describes it. */
#include "graph/graph.h"

#include "base/cold.h"
#include "base/file.h"
#include "base/hash.h"
#include "graph/manifest.h"
#include "graph/reference.h"
#include "graph/sweep.h"
#include "table/npy.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    kith_arena *arena; /* holds the mappings; NULL when saving */
    const char *folder;
    json_t *checksums;
    char part[64];        /* how the names of the current arrays start */
    char name[96];        /* the current array's file */
    bool light;           /* the current arrays may stay cold */
    uint64_t fingerprint; /* of the arrays since `enter` */
} walk;

typedef enum { REQUIRED, OPTIONAL } presence;

/* What a row's indices and values must be. */
typedef enum { CLASSES, FEATURES, EDGES } csr_role;

static void KITH_PRINTF(2) enter(walk *w, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(w->part, sizeof w->part, format, arguments);
    va_end(arguments);
    w->light = false;
    w->fingerprint = 0;
}

static kith_status damaged(const walk *w, const char *cause)
{
    return kith_fail_damaged(w->folder, "%s %s", w->name, cause);
}

/* ---- One array ---- */

static kith_status save_array(walk *w, const char *path, const void *data, size_t bytes)
{
    if (!kith_cold_link(data, (int64_t)bytes, path)) KITH_TRY(kith_file_save(path, data, bytes));
    return kith_json_set(w->checksums, w->name, json_string(kith_checksum_of(data, bytes).digits));
}

static kith_status map_array(walk *w, const char *path, const void **data, size_t bytes)
{
    const char *checksum = json_string_value(json_object_get(w->checksums, w->name));
    size_t found;
    if (!checksum || !kith_path_exists(path)) return damaged(w, "is missing");
    KITH_TRY((w->light ? kith_map_lightly : kith_map_file)(w->arena, path, data, &found));
    w->fingerprint = kith_hash(w->fingerprint, checksum, strlen(checksum));
    if (found != bytes) return damaged(w, "has the wrong size");
    if (strcmp(checksum, kith_checksum_of(*data, bytes).digits) != 0)
        return damaged(w, "does not match its checksum");
    return KITH_OK;
}

static kith_status visit_array(walk *w, const char *suffix, presence need, void *pointer_inout,
                               uint64_t count, size_t item_bytes)
{
    KITH_SCRATCH(scratch);
    const void *data;
    size_t bytes;
    char *path;
    memcpy((void *)&data, pointer_inout, sizeof data);
    snprintf(w->name, sizeof w->name, "%s.%s", w->part, suffix);
    if (need == OPTIONAL && !data && !json_object_get(w->checksums, w->name)) return KITH_OK;
    if (__builtin_mul_overflow(count, item_bytes, &bytes)) return damaged(w, "is too large");
    KITH_TRY(kith_format(&scratch, &path, "%s/%s", w->folder, w->name));
    if (!w->arena) return save_array(w, path, data, bytes);

    KITH_TRY(map_array(w, path, &data, bytes));
    memcpy(pointer_inout, (const void *)&data, sizeof data);
    return KITH_OK;
}

/* Its checksum is listed like that of a stored array. Import saw that the cells are finite. */
static kith_status visit_in_place(walk *w, kith_column *column, int64_t rows)
{
    kith_reference *file = (kith_reference *)column->in_place;
    snprintf(w->name, sizeof w->name, "%s.value", w->part);
    if (!w->arena)
        return kith_json_set(w->checksums, w->name,
                             json_string(kith_checksum_from(file->digest).digits));
    const char *checksum = json_string_value(json_object_get(w->checksums, w->name));
    int64_t bytes;
    if (!checksum) return damaged(w, "is missing");
    if (__builtin_mul_overflow(rows * column->width, kith_dtype_bytes(column->dtype), &bytes) ||
        bytes != file->bytes - file->offset)
        return damaged(w, "has the wrong size");
    file->digest = strtoull(checksum, NULL, 16);
    w->fingerprint = kith_hash(w->fingerprint, checksum, strlen(checksum));
    return kith_reference_open(w->arena, file, w->folder, checksum, &column->dense);
}

#define VISIT(w, suffix, need, array, count) \
    visit_array(w, suffix, need, (void *)(array), (uint64_t)(count), sizeof **(array))

/* ---- What the values must be. A checksum finds accidents, but anyone can compute one. ---- */

/* Evaluates the condition only when opening. */
#define REQUIRE(w, condition, cause) ((w)->arena && !(condition) ? damaged(w, cause) : KITH_OK)

static bool offsets_rise(const uint64_t *offset, int64_t rows, uint64_t longest)
{
    bool valid = offset[0] == 0;
    KITH_EACH_WINDOW (window, offset, rows, sizeof *offset) {
#pragma omp parallel for reduction(& : valid)
        for (int64_t row = window.first; row < window.end; row++)
            valid &= offset[row] <= offset[row + 1] && offset[row + 1] - offset[row] <= longest;
    }
    return valid;
}

static bool indices_rise(const kith_csr *csr, bool strictly)
{
    bool valid = true;
    const kith_adjacency rows = {.edges = *csr};
    KITH_SWEEP (run, &rows, NULL, csr->rows) {
#pragma omp parallel for reduction(& : valid) schedule(dynamic, 4096)
        for (int64_t row = run.first; row < run.end; row++) {
            int64_t least = 0;
            for (uint64_t e = csr->offset[row]; e < csr->offset[row + 1]; e++) {
                valid &= (csr->index[e] >= least) & (csr->index[e] < csr->cols);
                least = (int64_t)csr->index[e] + strictly;
            }
        }
    }
    return valid;
}

static bool none_negative(const float *values, int64_t count)
{
    bool valid = true;
    KITH_EACH_WINDOW (window, values, count, sizeof *values) {
#pragma omp parallel for reduction(& : valid)
        for (int64_t i = window.first; i < window.end; i++) valid &= values[i] >= 0;
    }
    return valid;
}

static bool none_infinite(const double *values, int64_t count)
{
    bool valid = true;
    KITH_EACH_WINDOW (window, values, count, sizeof *values) {
#pragma omp parallel for reduction(& : valid)
        for (int64_t i = window.first; i < window.end; i++) valid &= !isinf(values[i]);
    }
    return valid;
}

static bool are_splits(const uint8_t *split, int64_t count)
{
    bool valid = true;
    for (int64_t i = 0; i < count; i++) valid &= split[i] < KITH_SPLIT_COUNT;
    return valid;
}

/* ---- The walk ---- */

static int64_t last_offset(const uint64_t *offset, int64_t rows)
{
    const uint64_t last = offset[rows];
    kith_forget(offset + rows, sizeof last);
    return (int64_t)last;
}

static kith_status visit_offsets(walk *w, const uint64_t **offset, int64_t rows, uint64_t longest)
{
    KITH_TRY(VISIT(w, "offset", REQUIRED, offset, rows + 1));
    return REQUIRE(w, offsets_rise(*offset, rows, longest), "has a bad offset");
}

static kith_status visit_doubles(walk *w, const char *suffix, presence need, const double **values,
                                 int64_t count)
{
    KITH_TRY(VISIT(w, suffix, need, values, count));
    return REQUIRE(w, !*values || none_infinite(*values, count), "has an infinite value");
}

static kith_status require_finite(walk *w, const void *values, kith_dtype dtype, int64_t count)
{
    return REQUIRE(w, kith_first_not_finite(values, dtype, count) < 0,
                   "has a value that is not finite");
}

static kith_status visit_strings(walk *w, kith_strings *strings, int64_t count)
{
    strings->count = count;
    KITH_TRY(visit_offsets(w, &strings->offset, count, INT32_MAX));
    return VISIT(w, "bytes", REQUIRED, &strings->bytes, last_offset(strings->offset, count));
}

static kith_status visit_csr(walk *w, kith_csr *csr, csr_role role, uint64_t longest)
{
    KITH_TRY(visit_offsets(w, &csr->offset, csr->rows, longest));
    const int64_t entries = last_offset(csr->offset, csr->rows);
    w->light = role == EDGES;
    KITH_TRY(VISIT(w, "index", REQUIRED, &csr->index, entries));
    KITH_TRY(REQUIRE(w, indices_rise(csr, role != EDGES), "has a bad index"));
    if (role == CLASSES) return KITH_OK;

    KITH_TRY(VISIT(w, "value", role == EDGES ? OPTIONAL : REQUIRED, &csr->value, entries));
    if (!csr->value) return KITH_OK;
    KITH_TRY(require_finite(w, csr->value, KITH_F32, entries));
    return REQUIRE(w, role != EDGES || none_negative(csr->value, entries), "has a negative weight");
}

static kith_status visit_column(walk *w, kith_column *column, int64_t rows)
{
    switch (column->kind) {
    case KITH_COLUMN_NUMBER: return visit_doubles(w, "value", REQUIRED, &column->numbers, rows);
    case KITH_COLUMN_DENSE:
        if (column->in_place) return visit_in_place(w, column, rows);
        w->light = true;
        KITH_TRY(visit_array(w, "value", REQUIRED, (void *)&column->dense,
                             (uint64_t)(rows * column->width), kith_dtype_bytes(column->dtype)));
        return require_finite(w, column->dense, column->dtype, rows * column->width);
    case KITH_COLUMN_SPARSE:
        column->sparse.rows = rows;
        column->sparse.cols = column->width;
        return visit_csr(w, &column->sparse, FEATURES, UINT64_MAX);
    default: return visit_strings(w, &column->strings, rows);
    }
}

static kith_status visit_type(walk *w, kith_graph *graph, int t)
{
    kith_node_type *type = &graph->types[t];
    enter(w, "type%d", t);
    KITH_TRY(visit_doubles(w, "time", OPTIONAL, &type->time, type->count));
    KITH_TRY(VISIT(w, "split", t == graph->labels.type ? REQUIRED : OPTIONAL, &type->split,
                   type->count));
    KITH_TRY(REQUIRE(w, !type->split || are_splits(type->split, type->count), "has a bad code"));
    enter(w, "type%d.ids", t);
    w->light = true;
    KITH_TRY(visit_strings(w, &type->ids, type->count));
    for (int c = 0; c < type->column_count; c++) {
        enter(w, "type%d.column%d", t, c);
        KITH_TRY(visit_column(w, &type->columns[c], type->count));
        type->columns[c].fingerprint = w->fingerprint;
    }
    return KITH_OK;
}

static kith_status visit_adjacency(walk *w, kith_adjacency *adjacency, int64_t rows, int64_t cols)
{
    adjacency->edges.rows = rows;
    adjacency->edges.cols = cols;
    KITH_TRY(visit_csr(w, &adjacency->edges, EDGES, UINT64_MAX));
    return visit_doubles(w, "time", OPTIONAL, &adjacency->time,
                         last_offset(adjacency->edges.offset, rows));
}

static bool ways_agree(const kith_relation *relation)
{
    const kith_adjacency *forward = &relation->forward, *backward = &relation->backward;
    return kith_csr_entries(&forward->edges) == relation->count &&
           kith_csr_entries(&backward->edges) == relation->count &&
           !forward->edges.value == !backward->edges.value && !forward->time == !backward->time;
}

static kith_status visit_relation(walk *w, kith_graph *graph, int r)
{
    kith_relation *relation = &graph->relations[r];
    const int64_t sources = graph->types[relation->from].count;
    const int64_t targets = graph->types[relation->to].count;
    enter(w, "relation%d.forward", r);
    KITH_TRY(visit_adjacency(w, &relation->forward, sources, targets));
    if (relation->undirected) {
        relation->backward = relation->forward;
        return KITH_OK;
    }
    enter(w, "relation%d.backward", r);
    KITH_TRY(visit_adjacency(w, &relation->backward, targets, sources));
    if (!w->arena || ways_agree(relation)) return KITH_OK;
    return kith_fail_damaged(w->folder, "the two ways of relation '%s' differ", relation->name);
}

static kith_status visit_labels(walk *w, kith_labels *labels, int64_t nodes)
{
    enter(w, "classes");
    KITH_TRY(visit_strings(w, &labels->classes, labels->classes.count));
    enter(w, "labels");
    labels->of_node.rows = nodes;
    labels->of_node.cols = labels->classes.count;
    KITH_TRY(visit_csr(w, &labels->of_node, CLASSES, labels->multi ? UINT64_MAX : 1));
    return visit_doubles(w, "time", OPTIONAL, &labels->time, nodes);
}

static kith_status visit_graph(walk *w, kith_graph *graph)
{
    for (int t = 0; t < graph->type_count; t++) KITH_TRY(visit_type(w, graph, t));
    for (int r = 0; r < graph->relation_count; r++) KITH_TRY(visit_relation(w, graph, r));
    if (graph->labels.type < 0) return KITH_OK;
    return visit_labels(w, &graph->labels, graph->types[graph->labels.type].count);
}

kith_status kith_graph_open(kith_arena *arena, const char *path, kith_graph *graph)
{
    walk w = {.arena = arena, .folder = path};
    KITH_TRY(kith_manifest_read(arena, path, graph, &w.checksums));
    return visit_graph(&w, graph);
}

static kith_status copy_array(kith_arena *arena, void *pointer_inout, int count, size_t item_bytes)
{
    const void *original;
    void *copy;
    memcpy((void *)&original, pointer_inout, sizeof original);
    KITH_TRY(kith_alloc(arena, (void *)&copy, count, item_bytes));
    if (count) memcpy(copy, original, (size_t)count * item_bytes);
    memcpy(pointer_inout, (const void *)&copy, sizeof copy);
    return KITH_OK;
}

/* The walk fills in sizes as it goes, which it may not do to the caller's graph. */
static kith_status copy_shape(kith_arena *arena, kith_graph *graph)
{
    KITH_TRY(copy_array(arena, (void *)&graph->types, graph->type_count, sizeof(kith_node_type)));
    for (int t = 0; t < graph->type_count; t++)
        KITH_TRY(copy_array(arena, (void *)&graph->types[t].columns, graph->types[t].column_count,
                            sizeof(kith_column)));
    return copy_array(arena, (void *)&graph->relations, graph->relation_count,
                      sizeof(kith_relation));
}

kith_status kith_graph_save(const kith_graph *graph, const char *folder)
{
    KITH_SCRATCH(scratch);
    kith_graph copy = *graph;
    walk w = {.folder = folder};
    KITH_TRY(copy_shape(&scratch, &copy));
    KITH_TRY(kith_json_own(&scratch, json_object(), &w.checksums));
    if (mkdir(folder, ACCESSPERMS) != 0) return kith_fail_errno("cannot create %s", folder);
    KITH_TRY(visit_graph(&w, &copy));
    return kith_manifest_write(graph, w.checksums, folder);
}
