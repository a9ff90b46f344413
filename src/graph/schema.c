#include "graph/schema.h"

#include "base/strings.h"

static kith_status describe_type(const kith_node_type *type, json_t *types)
{
    json_t *entry =
        json_pack("{ss sb s[]}", "name", type->name, "time", type->time != NULL, "columns");
    KITH_TRY(kith_json_append(types, entry));
    for (const kith_column *column = type->columns; column < type->columns + type->column_count;
         column++)
        KITH_TRY(kith_json_append(json_object_get(entry, "columns"),
                                  json_pack("{ss ss sI}", "name", column->name, "kind",
                                            kith_column_kind_name(column->kind), "width",
                                            (json_int_t)column->width)));
    return KITH_OK;
}

kith_status kith_schema_of(kith_arena *arena, const kith_graph *graph, json_t **out)
{
    KITH_TRY(kith_json_own(
        arena,
        json_pack("{ss sb ss s[] s[]}", "labelled", graph->types[graph->labels.type].name, "multi",
                  graph->labels.multi, "clock", kith_clock_name(graph->clock), "nodes", "edges"),
        out));
    for (int t = 0; t < graph->type_count; t++)
        KITH_TRY(describe_type(&graph->types[t], json_object_get(*out, "nodes")));
    for (int r = 0; r < graph->relation_count; r++) {
        const kith_relation *relation = &graph->relations[r];
        KITH_TRY(kith_json_append(json_object_get(*out, "edges"),
                                  json_pack("{ss ss ss sb}", "name", relation->name, "from",
                                            graph->types[relation->from].name, "to",
                                            graph->types[relation->to].name, "undirected",
                                            relation->undirected)));
    }
    return KITH_OK;
}

static kith_status damaged(void)
{
    return kith_fail(KITH_EDATA, "the model is damaged: its schema cannot be read");
}

static kith_status bind_column(json_t *wanted, const kith_graph *graph, const kith_node_type *type,
                               kith_column *out)
{
    const char *name, *kind;
    json_int_t width;
    if (json_unpack(wanted, "{ss ss sI}", "name", &name, "kind", &kind, "width", &width))
        return damaged();
    const kith_column *column = kith_type_column(type, name);
    if (!column)
        return kith_fail(KITH_EDATA,
                         "%s: node type '%s' has no feature '%s', which the model needs",
                         graph->path, type->name, name);
    if (strcmp(kith_column_kind_name(column->kind), kind) != 0)
        return kith_fail(KITH_EDATA,
                         "%s: feature '%s' of '%s' is %s, but the model was trained on %s",
                         graph->path, name, type->name, kith_column_kind_name(column->kind), kind);
    if (column->width != width)
        return kith_fail(KITH_EDATA,
                         "%s: feature '%s' of '%s' is %lld wide, but the model was trained on %lld",
                         graph->path, name, type->name, (long long)column->width, width);
    *out = *column;
    return KITH_OK;
}

static kith_status bind_type(kith_arena *arena, json_t *wanted, const kith_graph *graph,
                             kith_node_type *out)
{
    const char *name;
    json_t *columns;
    int timed;
    if (json_unpack(wanted, "{ss sb so}", "name", &name, "time", &timed, "columns", &columns))
        return damaged();
    const int t = kith_graph_type(graph, name);
    if (t < 0)
        return kith_fail(KITH_EDATA, "%s has no node type '%s', which the model needs", graph->path,
                         name);
    *out = graph->types[t];
    if (timed && !out->time)
        return kith_fail(KITH_EDATA, "%s: node type '%s' has no time, which the model needs",
                         graph->path, name);
    if (!timed) out->time = NULL;
    out->column_count = (int)json_array_size(columns);
    KITH_TRY(KITH_ALLOC(arena, &out->columns, out->column_count));
    for (int c = 0; c < out->column_count; c++)
        KITH_TRY(bind_column(json_array_get(columns, (size_t)c), graph, &graph->types[t],
                             &out->columns[c]));
    return KITH_OK;
}

static kith_status bind_relation(json_t *wanted, const kith_graph *graph, const kith_graph *bound,
                                 kith_relation *out)
{
    const char *name, *from, *to;
    int undirected;
    if (json_unpack(wanted, "{ss ss ss sb}", "name", &name, "from", &from, "to", &to, "undirected",
                    &undirected))
        return damaged();
    const int r = kith_graph_relation(graph, name);
    if (r < 0)
        return kith_fail(KITH_EDATA, "%s has no relation '%s', which the model needs", graph->path,
                         name);
    *out = graph->relations[r];
    if (out->from != kith_graph_type(graph, from) || out->to != kith_graph_type(graph, to) ||
        out->undirected != undirected)
        return kith_fail(KITH_EDATA,
                         "%s: the model needs relation '%s' to run from '%s' to '%s', %s",
                         graph->path, name, from, to, undirected ? "undirected" : "directed");
    out->from = kith_graph_type(bound, from);
    out->to = kith_graph_type(bound, to);
    return out->from < 0 || out->to < 0 ? damaged() : KITH_OK;
}

static kith_status bind_labels(kith_arena *arena, const char *labelled, bool multi,
                               const kith_graph *graph, kith_graph *out)
{
    const int type = kith_graph_type(out, labelled);
    if (type < 0) return damaged();
    if (graph->labels.type < 0) {
        uint64_t *offset;
        KITH_TRY(KITH_ALLOC(arena, &offset, out->types[type].count + 1));
        out->labels = (kith_labels){.multi = multi,
                                    .classes = kith_strings_of(&(kith_string_list){0}),
                                    .of_node = {.rows = out->types[type].count, .offset = offset}};
    } else if (strcmp(graph->types[graph->labels.type].name, labelled) != 0) {
        return kith_fail(KITH_EDATA, "%s has labels on '%s', but the model labels '%s'",
                         graph->path, graph->types[graph->labels.type].name, labelled);
    } else if (graph->labels.multi && !multi) {
        return kith_fail(KITH_EDATA, "%s has several labels a node, but the model gives one",
                         graph->path);
    }
    out->labels.type = type;
    return KITH_OK;
}

kith_status kith_schema_bind(kith_arena *arena, json_t *schema, const kith_graph *graph,
                             kith_graph *out)
{
    const char *labelled, *clock;
    json_t *types, *relations;
    int multi;
    if (json_unpack(schema, "{ss sb ss so so}", "labelled", &labelled, "multi", &multi, "clock",
                    &clock, "nodes", &types, "edges", &relations))
        return damaged();
    *out = *graph;
    out->type_count = (int)json_array_size(types);
    out->relation_count = (int)json_array_size(relations);
    KITH_TRY(KITH_ALLOC(arena, &out->types, out->type_count));
    KITH_TRY(KITH_ALLOC(arena, &out->relations, out->relation_count));
    for (int t = 0; t < out->type_count; t++)
        KITH_TRY(bind_type(arena, json_array_get(types, (size_t)t), graph, &out->types[t]));
    for (int r = 0; r < out->relation_count; r++)
        KITH_TRY(
            bind_relation(json_array_get(relations, (size_t)r), graph, out, &out->relations[r]));
    KITH_TRY(bind_labels(arena, labelled, multi, graph, out));
    if (out->types[out->labels.type].time && strcmp(clock, kith_clock_name(graph->clock)) != 0)
        return kith_fail(KITH_EDATA, "%s has %s times, but the model was trained on %s times",
                         graph->path, kith_clock_name(graph->clock), clock);
    return KITH_OK;
}
