#include "runtime/known.h"

#include "base/cold.h"
#include "base/sort.h"
#include "base/strings.h"
#include "graph/classes.h"
#include "models/lens.h"

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is kith_scored. */
static kith_status keep_page(void *user, const uint32_t *nodes, int64_t count, float *rows)
{
    const kith_known *known = user;
    for (int64_t i = 0; i < count; i++)
        memcpy(known->probabilities + nodes[i] * known->classes, rows + i * known->classes,
               (size_t)known->classes * sizeof *rows);
    return KITH_OK;
}

kith_status kith_known_open(kith_arena *arena, kith_device *device, kith_model *model,
                            const char *graph, kith_known *out)
{
    KITH_SCRATCH(scratch);
    kith_graph stored, bound;
    kith_string_list ids = {0};
    int64_t count;
    KITH_TRY(kith_graph_open(&scratch, graph, &stored));
    KITH_TRY(kith_model_bind(&scratch, device, model, &stored, &bound));
    const kith_node_type *type = &bound.types[bound.labels.type];
    *out = (kith_known){.classes = model->decision.classes};
    KITH_TRY(kith_format(arena, (char **)&out->type, "%s", type->name));
    KITH_TRY(kith_nodes_in(arena, &bound, ~0U, false, &out->nodes, &count));
    KITH_TRY(KITH_ALLOC(arena, &out->probabilities, count * out->classes));
    KITH_TRY(kith_model_score(device, model, &bound, out->nodes, count, keep_page, out));

    KITH_TRY(kith_warm_strings(&scratch, &type->ids));
    for (uint32_t node = 0; node < count; node++)
        KITH_TRY(
            kith_strings_add(arena, &ids, kith_string_at(&type->ids, out->nodes[node] = node)));
    out->ids = kith_strings_of(&ids);
    KITH_TRY(KITH_ALLOC(arena, &out->keys, count));
    kith_node_keys(type, out->keys);
    return kith_sort_keys(out->keys, out->nodes, count);
}

const float *kith_known_find(const kith_known *known, kith_text id)
{
    const uint64_t key = kith_node_key(known->type, id);
    for (int64_t at = kith_lower_bound(known->keys, known->ids.count, key);
         at < known->ids.count && known->keys[at] == key; at++)
        if (kith_text_equal(kith_string_at(&known->ids, known->nodes[at]), id))
            return known->probabilities + known->nodes[at] * known->classes;
    return NULL;
}
