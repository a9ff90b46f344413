#include "condense/export.h"

#include "base/cold.h"
#include "base/strings.h"
#include "graph/classes.h"
#include "table/npy.h"
#include "table/npz.h"
#include "table/write.h"

#include <sys/stat.h>

/* Makes a .npy file of zeros, and points *values at its items. descr ends in their size. */
static kith_status new_array(kith_arena *arena, const char *name, const char *descr, int64_t rows,
                             int64_t cols, kith_npz_member *out, void *values)
{
    const kith_npy_header header = kith_npy_header_of(descr, rows, cols);
    const int64_t size = (int64_t)sizeof header + rows * (cols < 0 ? 1 : cols) * (descr[2] - '0');
    char *bytes;
    KITH_TRY(KITH_ALLOC(arena, &bytes, size));
    *(void **)values = mempcpy(bytes, &header, sizeof header);
    *out = (kith_npz_member){name, bytes, (size_t)size};
    return KITH_OK;
}

static kith_status features_of(kith_arena *arena, const kith_node_type *type, kith_npz_member *out)
{
    const kith_column *end = type->columns + type->column_count;
    float *x;
    KITH_TRY(
        new_array(arena, "x.npy", "<f4", type->count, kith_encoded_width(type), out, (void *)&x));
    KITH_TRY(kith_warm(arena, type->columns->dense));
    for (int64_t row = 0; row < type->count; row++) {
        for (const kith_column *column = type->columns; column < end; x += column++->width) {
            const kith_csr *sparse = &column->sparse;
            if (column->kind == KITH_COLUMN_DENSE)
                memcpy(x, (const float *)column->dense + row * column->width,
                       (size_t)column->width * sizeof *x);
            else
                for (uint64_t e = sparse->offset[row]; e < sparse->offset[row + 1]; e++)
                    x[sparse->index[e]] = sparse->value[e];
        }
    }
    return KITH_OK;
}

static kith_status edges_of(kith_arena *arena, const kith_csr *edges, kith_npz_member out[2])
{
    const int64_t count = kith_csr_entries(edges);
    int64_t *ends;
    float *weights;
    KITH_TRY(new_array(arena, "edge_index.npy", "<i8", 2, count, &out[0], (void *)&ends));
    KITH_TRY(new_array(arena, "edge_weight.npy", "<f4", count, -1, &out[1], (void *)&weights));
    for (int64_t row = 0, e = 0; row < edges->rows; row++) {
        for (; e < (int64_t)edges->offset[row + 1]; e++) {
            ends[e] = row;
            ends[count + e] = edges->index[e];
            weights[e] = edges->value ? edges->value[e] : 1;
        }
    }
    return KITH_OK;
}

static kith_status labels_of(kith_arena *arena, const kith_graph *graph, kith_csr labels,
                             kith_npz_member *out)
{
    const int64_t count = graph->types->count;
    const bool multi = graph->labels.multi;
    int64_t *y;

    KITH_TRY(new_array(arena, "y.npy", "<i8", count, multi ? labels.cols : -1, out, (void *)&y));
    for (int64_t row = 0; row < count; row++) {
        if (!multi)
            y[row] = kith_csr_degree(&labels, row) ? (int64_t)labels.index[labels.offset[row]] : -1;
        for (uint64_t e = labels.offset[row]; multi && e < labels.offset[row + 1]; e++)
            y[row * labels.cols + labels.index[e]] = 1;
    }
    return KITH_OK;
}

kith_status kith_export_arrays(const kith_graph *graph, const kith_strings *classes,
                               const char *path)
{
    enum { X = 0, Y = 1, EDGES = 2, MASKS = 4, MEMBERS = 8 };
    static const char *const masks[] = {"train_mask.npy", "val_mask.npy", "test_mask.npy",
                                        "unseen_mask.npy"};
    KITH_SCRATCH(scratch);
    const kith_node_type *type = graph->types;
    kith_npz_member members[MEMBERS];
    KITH_TRY(features_of(&scratch, type, &members[X]));
    kith_csr labels;
    KITH_TRY(kith_labels_of(&scratch, graph, classes,
                            (kith_label_request){NULL, type->count, ~0U, .known_only = true},
                            &labels));
    KITH_TRY(labels_of(&scratch, graph, labels, &members[Y]));
    KITH_TRY(edges_of(&scratch, &graph->relations->forward.edges, &members[EDGES]));
    for (int i = 0; i < KITH_COUNT(masks); i++) {
        bool *mask;
        KITH_TRY(new_array(&scratch, masks[i], "|b1", type->count, -1, &members[MASKS + i],
                           (void *)&mask));
        for (int64_t row = 0; row < type->count; row++)
            mask[row] = type->split[row] == KITH_SPLIT_TRAIN + i &&
                        (kith_csr_degree(&labels, row) || type->split[row] == KITH_SPLIT_UNSEEN);
    }
    return kith_npz_write(path, members, MEMBERS);
}

static kith_status write_nodes(const kith_graph *graph, const char *path)
{
    KITH_SCRATCH(scratch);
    const kith_node_type *type = graph->types;
    const kith_csr *labels = &graph->labels.of_node;
    kith_string_list names = {0}, splits = {0};
    for (int64_t row = 0; row < type->count; row++) {
        KITH_TRY(kith_strings_add(
            &scratch, &splits,
            kith_text_of(type->split[row] ? kith_split_name(type->split[row]) : "")));
        KITH_TRY(kith_strings_add(&scratch, &names, kith_text_of("")));
        for (uint64_t e = labels->offset[row]; e < labels->offset[row + 1]; e++) {
            if (e > labels->offset[row])
                KITH_TRY(kith_strings_extend(&scratch, &names, kith_text_of(";")));
            KITH_TRY(kith_strings_extend(&scratch, &names,
                                         kith_string_at(&graph->labels.classes, labels->index[e])));
        }
    }
    const kith_strings texts[] = {kith_strings_of(&names), kith_strings_of(&splits)};
    const kith_table_column columns[] = {{"id", .strings = &type->ids},
                                         {"label", .strings = &texts[0]},
                                         {"split", .strings = &texts[1]}};
    return kith_table_write(path, columns, KITH_COUNT(columns), type->count);
}

static kith_status write_edges(const kith_graph *graph, const char *path)
{
    KITH_SCRATCH(scratch);
    const kith_csr *edges = &graph->relations->forward.edges;
    kith_string_list from = {0}, to = {0};
    float *weights;
    KITH_TRY(KITH_ALLOC(&scratch, &weights, kith_csr_entries(edges)));
    for (int64_t row = 0; row < edges->rows; row++) {
        for (uint64_t e = edges->offset[row]; e < edges->offset[row + 1]; e++) {
            if (edges->index[e] < row) continue;
            weights[from.count] = edges->value ? edges->value[e] : 1;
            KITH_TRY(kith_strings_add(&scratch, &from, kith_string_at(&graph->types->ids, row)));
            KITH_TRY(kith_strings_add(&scratch, &to,
                                      kith_string_at(&graph->types->ids, edges->index[e])));
        }
    }
    const kith_strings texts[] = {kith_strings_of(&from), kith_strings_of(&to)};
    const kith_table_column columns[] = {{"from", .strings = &texts[0]},
                                         {"to", .strings = &texts[1]},
                                         {"weight", .floats = weights, .stride = 1}};
    return kith_table_write(path, columns, KITH_COUNT(columns), from.count);
}

kith_status kith_export_tables(const kith_graph *graph, const char *folder)
{
    enum { NODES, EDGES, MATRIX, LAYOUT };
    static const char *const names[] = {"nodes.csv", "edges.csv", "x.npy", "graph.json"};
    KITH_SCRATCH(scratch);
    const char *type = graph->types->name;
    char *paths[KITH_COUNT(names)], *text;
    kith_npz_member x;
    json_t *layout;
    if (mkdir(folder, ACCESSPERMS) != 0) return kith_fail_errno("cannot create %s", folder);
    for (int i = 0; i < KITH_COUNT(names); i++)
        KITH_TRY(kith_format(&scratch, &paths[i], "%s/%s", folder, names[i]));
    KITH_TRY(write_nodes(graph, paths[NODES]));
    KITH_TRY(write_edges(graph, paths[EDGES]));
    KITH_TRY(features_of(&scratch, graph->types, &x));
    KITH_TRY(kith_file_save(paths[MATRIX], x.bytes, x.size));
    KITH_TRY(kith_json_own(
        &scratch,
        json_pack("{s{s{ss ss ss ss ss}} s{s{ss ss ss ss sb}}}", "nodes", type, "file",
                  names[NODES], "id", "id", graph->labels.multi ? "labels" : "label", "label",
                  "split", "split", "matrix", names[MATRIX], "edges", "edges", "file", names[EDGES],
                  "from", type, "to", type, "weight", "weight", "undirected", true),
        &layout));
    KITH_TRY(kith_json_text(&scratch, layout, JSON_INDENT(2), &text));
    return kith_file_save(paths[LAYOUT], text, strlen(text));
}
