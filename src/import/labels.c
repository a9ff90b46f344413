#include "import/labels.h"

#include "base/job.h"
#include "graph/csr.h"
#include "import/bounds.h"
#include "import/names.h"

#include <ctype.h>
#include <stdlib.h>

kith_label_builder kith_labels_begin(kith_arena *scratch, bool multi)
{
    return (kith_label_builder){.scratch = scratch,
                                .multi = multi,
                                .classes = {.name_arena = scratch, .slot_arena = scratch}};
}

static kith_status add_label(kith_label_builder *builder, kith_arena *arena,
                             kith_string_list *names, int64_t row, kith_text name)
{
    const int64_t at = builder->count + names->count;
    KITH_TRY(KITH_RESERVE(builder->scratch, &builder->node, &builder->node_capacity, at + 1));
    builder->node[at] = (uint32_t)(builder->rows + row);
    return kith_strings_add(arena, names, name);
}

/* Lists the block's labels, and records the node of each. */
static kith_status list_labels(kith_label_builder *builder, kith_arena *arena,
                               const kith_strings *cells, kith_string_list *names)
{
    for (int64_t row = 0; row < cells->count; row++) {
        kith_text cell = kith_string_at(cells, row), item;
        if (builder->multi)
            while (kith_next_item(&cell, KITH_ITEM_SEPARATOR, &item))
                KITH_TRY(add_label(builder, arena, names, row, item));
        else if (kith_text_trim(cell).length)
            KITH_TRY(add_label(builder, arena, names, row, cell));
    }
    return KITH_OK;
}

kith_status kith_labels_append(kith_label_builder *builder, const kith_block *block,
                               const kith_cells *cells)
{
    KITH_SCRATCH(scratch);
    kith_string_list list = {0};
    if (!builder->multi) KITH_TRY(kith_names_check(block, cells, false));
    KITH_TRY(list_labels(builder, &scratch, &cells->text, &list));

    const kith_strings names = kith_strings_of(&list);
    KITH_TRY(KITH_RESERVE(builder->scratch, &builder->code, &builder->code_capacity,
                          builder->count + names.count));
    KITH_TRY(kith_dictionary_add(&builder->classes, &names, builder->code + builder->count));
    for (int64_t i = builder->count; i < builder->count + names.count; i++)
        if (builder->code[i] >= KITH_MOST_CLASSES)
            return kith_fail_at(block, builder->node[i] - builder->rows,
                                "column '%s' has more than %d classes", cells->name,
                                KITH_MOST_CLASSES);
    builder->count += names.count;
    builder->rows += block->rows;
    return KITH_OK;
}

static int by_name(const void *a, const void *b, void *names)
{
    return kith_text_compare(kith_string_at(names, *(const uint32_t *)a),
                             kith_string_at(names, *(const uint32_t *)b));
}

/* Puts the classes in byte order, so that their numbers do not depend on the order of the rows. */
static kith_status sort_classes(kith_arena *arena, kith_label_builder *builder,
                                kith_strings *classes)
{
    kith_strings names = kith_strings_of(&builder->classes.names);
    uint32_t *order, *rank;
    KITH_TRY(KITH_ALLOC(builder->scratch, &order, names.count));
    KITH_TRY(KITH_ALLOC(builder->scratch, &rank, names.count));
    for (uint32_t c = 0; c < names.count; c++) order[c] = c;
    qsort_r(order, (size_t)names.count, sizeof *order, by_name, &names);

    kith_string_list sorted = {0};
    for (uint32_t c = 0; c < names.count; c++) {
        rank[order[c]] = c;
        KITH_TRY(kith_strings_add(arena, &sorted, kith_string_at(&names, order[c])));
    }
    for (int64_t i = 0; i < builder->count; i++) builder->code[i] = rank[builder->code[i]];
    *classes = kith_strings_of(&sorted);
    return KITH_OK;
}

/* What is left of a name without its case, the spaces around it and a final full stop. */
static kith_status add_plain_form(kith_arena *arena, kith_string_list *forms, kith_text name)
{
    name = kith_text_trim(name);
    if (name.length > 1 && name.bytes[name.length - 1] == '.') name.length--;
    KITH_TRY(kith_strings_add(arena, forms, name));
    for (uint64_t i = forms->offset[forms->count - 1]; i < forms->offset[forms->count]; i++)
        forms->bytes[i] = (char)tolower((unsigned char)forms->bytes[i]);
    return KITH_OK;
}

static kith_status note_likely_typo(const kith_strings *classes)
{
    KITH_SCRATCH(scratch);
    kith_dictionary seen = {.name_arena = &scratch, .slot_arena = &scratch};
    kith_string_list list = {0};
    uint32_t *first; /* the first class of the same form, up to the first repeat */
    KITH_TRY(KITH_ALLOC(&scratch, &first, classes->count));
    for (int64_t c = 0; c < classes->count; c++)
        KITH_TRY(add_plain_form(&scratch, &list, kith_string_at(classes, c)));
    const kith_strings forms = kith_strings_of(&list);
    KITH_TRY(kith_dictionary_add(&seen, &forms, first));

    int64_t c = 0;
    while (c < classes->count && first[c] == c) c++;
    if (c < classes->count)
        kith_note("'%.*s' and '%.*s' look alike, but are two classes",
                  KITH_SHOW(kith_string_at(classes, first[c])),
                  KITH_SHOW(kith_string_at(classes, c)));
    return KITH_OK;
}

/* A class that a cell names twice counts once. */
static kith_status drop_repeats(kith_label_builder *builder)
{
    uint32_t *after_last_node;
    KITH_TRY(KITH_ALLOC(builder->scratch, &after_last_node, builder->classes.names.count));
    int64_t kept = 0;
    for (int64_t i = 0; i < builder->count; i++) {
        const uint32_t node = builder->node[i], code = builder->code[i];
        if (after_last_node[code] == node + 1) continue;
        after_last_node[code] = node + 1;
        builder->node[kept] = node;
        builder->code[kept++] = code;
    }
    builder->count = kept;
    return KITH_OK;
}

kith_status kith_labels_finish(kith_arena *arena, kith_label_builder *builder, kith_labels *labels)
{
    KITH_TRY(sort_classes(arena, builder, &labels->classes));
    KITH_TRY(note_likely_typo(&labels->classes));
    for (int64_t c = 0; c < labels->classes.count; c++)
        if (kith_text_is_missing(kith_string_at(&labels->classes, c)))
            kith_warn("'%.*s' is taken for a class: if it means no label, leave those cells empty",
                      KITH_SHOW(kith_string_at(&labels->classes, c)));
    KITH_TRY(drop_repeats(builder));
    const kith_edge_list pairs = {.rows = labels->classes.count,
                                  .cols = builder->rows,
                                  .count = builder->count,
                                  .from = builder->code,
                                  .to = builder->node};
    kith_adjacency of_class, of_node;
    KITH_TRY(kith_csr_group(builder->scratch, &pairs, &of_class));
    KITH_TRY(kith_csr_transpose(arena, &of_class, &of_node));
    labels->multi = builder->multi;
    labels->of_node = of_node.edges;
    return KITH_OK;
}
