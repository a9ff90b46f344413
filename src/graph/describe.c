#include "graph/graph.h"

#include "base/cold.h"

#include <math.h>
#include <time.h>

enum { CLASSES_SHOWN = 1000 };

/* Adds a new object under the key, and lends it. */
static kith_status add_object(json_t *parent, const char *key, json_t **child)
{
    *child = json_object();
    return kith_json_set(parent, key, *child);
}

static json_t *describe_time(kith_clock clock, double time)
{
    const bool whole = fabs(time) < 0x1p53 && time == floor(time);
    if (clock != KITH_CLOCK_CALENDAR || !(fabs(time) < 0x1p53))
        return whole ? json_integer((json_int_t)time) : json_real(time);
    const time_t seconds = (time_t)floor(time);
    struct tm date;
    char text[64] = "";
    if (gmtime_r(&seconds, &date))
        strftime(text, sizeof text, date.tm_hour || date.tm_min || date.tm_sec ? "%F %T" : "%F",
                 &date);
    return json_string(text);
}

static kith_status add_times(kith_clock clock, const double *times, int64_t count, json_t *entry)
{
    double first = INFINITY, last = -INFINITY;
    KITH_EACH_WINDOW (w, times, times ? count : 0, sizeof *times) {
        for (int64_t i = w.first; i < w.end; i++) {
            if (times[i] < first) first = times[i];
            if (times[i] > last) last = times[i];
        }
    }
    if (first > last) return KITH_OK;
    return kith_json_set(entry, "time",
                         json_pack("{so so}", "first", describe_time(clock, first), "last",
                                   describe_time(clock, last)));
}

static kith_status add_columns(const kith_node_type *type, json_t *entry)
{
    json_t *columns;
    KITH_TRY(add_object(entry, "columns", &columns));
    for (int c = 0; c < type->column_count; c++) {
        const kith_column *column = &type->columns[c];
        json_t *about = json_pack("{ss}", "kind", kith_column_kind_name(column->kind));
        KITH_TRY(kith_json_set(columns, column->name, about));
        if (column->width) KITH_TRY(kith_json_set(about, "width", json_integer(column->width)));
    }
    return KITH_OK;
}

static kith_status add_splits(const kith_node_type *type, json_t *entry)
{
    int64_t counts[KITH_SPLIT_COUNT] = {0};
    for (int64_t node = 0; node < type->count; node++) counts[type->split[node]]++;
    json_t *splits;
    KITH_TRY(add_object(entry, "splits", &splits));
    for (kith_split split = 0; split < KITH_SPLIT_COUNT; split++)
        if (counts[split])
            KITH_TRY(kith_json_set(splits, kith_split_name(split), json_integer(counts[split])));
    return KITH_OK;
}

static kith_status add_type(const kith_graph *graph, const kith_node_type *type, json_t *types)
{
    json_t *entry = json_pack("{sI}", "count", (json_int_t)type->count);
    KITH_TRY(kith_json_set(types, type->name, entry));
    KITH_TRY(add_times(graph->clock, type->time, type->count, entry));
    if (type->column_count) KITH_TRY(add_columns(type, entry));
    return type->split ? add_splits(type, entry) : KITH_OK;
}

static kith_status add_relation(const kith_graph *graph, const kith_relation *relation,
                                json_t *relations)
{
    const kith_adjacency *forward = &relation->forward;
    json_t *entry =
        json_pack("{sI ss ss sb sb}", "count", (json_int_t)relation->count, "from",
                  graph->types[relation->from].name, "to", graph->types[relation->to].name,
                  "undirected", relation->undirected, "weighted", forward->edges.value != NULL);
    KITH_TRY(kith_json_set(relations, relation->name, entry));
    if (!forward->time) return KITH_OK;
    return add_times(graph->clock, forward->time, kith_csr_entries(&forward->edges), entry);
}

static kith_status add_class_sizes(const kith_labels *labels, json_t *entry)
{
    KITH_SCRATCH(scratch);
    int64_t *members;
    json_t *sizes;
    KITH_TRY(KITH_ALLOC(&scratch, &members, labels->classes.count));
    for (int64_t e = 0; e < kith_csr_entries(&labels->of_node); e++)
        members[labels->of_node.index[e]]++;
    KITH_TRY(add_object(entry, "class_sizes", &sizes));
    for (int64_t c = 0; c < labels->classes.count; c++) {
        const kith_text name = kith_string_at(&labels->classes, c);
        char *key;
        KITH_TRY(kith_format(&scratch, &key, "%.*s", name.length, name.bytes));
        KITH_TRY(kith_json_set(sizes, key, json_integer(members[c])));
    }
    return KITH_OK;
}

static kith_status add_labels(const kith_graph *graph, json_t *report)
{
    const kith_labels *labels = &graph->labels;
    json_int_t labelled = 0;
    for (int64_t node = 0; node < labels->of_node.rows; node++)
        labelled += kith_csr_degree(&labels->of_node, node) > 0;
    json_t *entry =
        json_pack("{ss sb sI sI}", "type", graph->types[labels->type].name, "multi", labels->multi,
                  "labelled", labelled, "classes", (json_int_t)labels->classes.count);
    KITH_TRY(kith_json_set(report, "labels", entry));
    KITH_TRY(add_times(graph->clock, labels->time, labels->of_node.rows, entry));
    return labels->classes.count <= CLASSES_SHOWN ? add_class_sizes(labels, entry) : KITH_OK;
}

kith_status kith_graph_describe(const kith_graph *graph, json_t *report)
{
    json_t *types, *relations;
    KITH_TRY(add_object(report, "nodes", &types));
    for (int t = 0; t < graph->type_count; t++) KITH_TRY(add_type(graph, &graph->types[t], types));
    KITH_TRY(add_object(report, "edges", &relations));
    for (int r = 0; r < graph->relation_count; r++)
        KITH_TRY(add_relation(graph, &graph->relations[r], relations));
    return graph->labels.type < 0 ? KITH_OK : add_labels(graph, report);
}
