#include "graph/classes.h"

#include "base/strings.h"

static bool is_in(const kith_graph *graph, unsigned splits, int64_t row)
{
    const uint8_t *split = graph->types[graph->labels.type].split;
    return splits >> (split ? split[row] : KITH_SPLIT_NONE) & 1;
}

kith_status kith_nodes_in(kith_arena *arena, const kith_graph *graph, unsigned splits,
                          bool labelled, uint32_t **nodes, int64_t *count)
{
    const kith_csr *labels = &graph->labels.of_node;
    *count = 0;
    KITH_TRY(KITH_ALLOC(arena, nodes, labels->rows));
    for (int64_t row = 0; row < labels->rows; row++)
        if (is_in(graph, splits, row) && (!labelled || kith_csr_degree(labels, row)))
            (*nodes)[(*count)++] = (uint32_t)row;
    return KITH_OK;
}

bool kith_has_labels_in(const kith_graph *graph, unsigned splits)
{
    for (int64_t row = 0; graph->labels.type >= 0 && row < graph->labels.of_node.rows; row++)
        if (is_in(graph, splits, row) && kith_csr_degree(&graph->labels.of_node, row)) return true;
    return false;
}

kith_status kith_classes_in(kith_arena *arena, const kith_graph *graph, unsigned splits,
                            kith_strings *classes)
{
    KITH_SCRATCH(scratch);
    const kith_labels *labels = &graph->labels;
    bool *occurs;
    KITH_TRY(KITH_ALLOC(&scratch, &occurs, labels->classes.count));
    for (int64_t row = 0; row < labels->of_node.rows; row++)
        for (uint64_t e = labels->of_node.offset[row]; e < labels->of_node.offset[row + 1]; e++)
            occurs[labels->of_node.index[e]] |= is_in(graph, splits, row);

    kith_string_list list = {0};
    for (int64_t c = 0; c < labels->classes.count; c++)
        if (occurs[c])
            KITH_TRY(kith_strings_add(arena, &list, kith_string_at(&labels->classes, c)));
    *classes = kith_strings_of(&list);
    return KITH_OK;
}

kith_status kith_classes_match(kith_arena *arena, const kith_graph *graph,
                               const kith_strings *classes, uint32_t **numbers, int64_t *total)
{
    const kith_strings *own = &graph->labels.classes;
    KITH_TRY(KITH_ALLOC(arena, numbers, own->count));
    *total = classes->count;
    int64_t next = 0;
    for (int64_t c = 0; c < own->count; c++) {
        int order = 1;
        while (next < classes->count && (order = kith_text_compare(kith_string_at(classes, next),
                                                                   kith_string_at(own, c))) < 0)
            next++;
        (*numbers)[c] = (uint32_t)(order == 0 ? next : (*total)++);
    }
    return KITH_OK;
}

kith_status kith_labels_of(kith_arena *arena, const kith_graph *graph, const kith_strings *classes,
                           kith_label_request request, kith_csr *labels)
{
    const uint32_t *nodes = request.nodes;
    const int64_t count = request.count;
    KITH_SCRATCH(scratch);
    const kith_csr *stored = &graph->labels.of_node;
    uint32_t *numbers, *index;
    float *value = NULL;
    uint64_t *offset, filled = 0;
    int64_t total, room = 0;
    for (int64_t i = 0; i < count; i++) room += kith_csr_degree(stored, nodes ? nodes[i] : i);
    KITH_TRY(kith_classes_match(&scratch, graph, classes, &numbers, &total));
    KITH_TRY(KITH_ALLOC(arena, &offset, count + 1));
    KITH_TRY(KITH_ALLOC(arena, &index, room));
    if (stored->value) KITH_TRY(KITH_ALLOC(arena, &value, room));
    const int64_t limit = request.known_only ? classes->count : total;

    for (int64_t i = 0; i < count; offset[++i] = filled) {
        const int64_t row = nodes ? nodes[i] : i;
        if (!is_in(graph, request.splits, row)) continue;
        for (uint64_t e = stored->offset[row]; e < stored->offset[row + 1]; e++) {
            if (numbers[stored->index[e]] >= limit) continue;
            if (value) value[filled] = stored->value[e];
            index[filled++] = numbers[stored->index[e]];
        }
    }
    *labels = (kith_csr){count, limit, offset, index, value};
    return KITH_OK;
}
