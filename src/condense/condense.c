#include "condense/condense.h"

#include "base/file.h"
#include "base/job.h"
#include "condense/methods.h"
#include "graph/classes.h"
#include "graph/sweep.h"
#include "models/lens.h"

const kith_option kith_condense_options[] = {
    KITH_INTEGER("nodes", 1, 1e9, "the size of the result"),
    KITH_NUMBER("ratio", 0, 1, "the same, as a share of all nodes of the labelled type"),
    KITH_CHOICE("method", "auto",
                "random|herding|kcenter|coarsen|cluster|auto|gcond|gcond-x|dc-graph|doscond",
                "auto picks among the cheap ones on validation, and refines the winner"),
    KITH_CHOICE("preset", NULL, "paper", "the method's published settings, in place of kith's"),
    KITH_PROTOCOL_OPTIONS,
    KITH_ENCODING_OPTIONS,
    KITH_CHOICE("teacher", NULL, "none|mlp|gcn|sage|gat|appnp",
                "the model that labels all other nodes; by default appnp, where labels are few"),
    KITH_INTEGER("hops", 0, 256, "cluster: steps over which features spread"),
    KITH_NUMBER("alpha", 0, 1, "cluster: the share that restarts at each step"),
    KITH_CHOICE("network", NULL, "linear|two-layer|gcn",
                "matching: the network whose gradients are matched"),
    KITH_INTEGER("epochs", 1, 1e6, "matching: times that the network is drawn afresh"),
    KITH_INTEGER("outer", 1, 1e4, "matching: steps of the synthetic graph in an epoch"),
    KITH_INTEGER("inner", 0, 1e4, "matching: steps of the network between those"),
    KITH_NUMBER("learning-rate", 0, 1e30, "matching: of the features and the edge network"),
    KITH_INTEGER("edge-width", 1, 4096, "gcond, doscond: units in the edge network's layers"),
    KITH_NUMBER("least-edge", 0, 1, "gcond, doscond: lighter edges are left out"),
    {0},
};

static kith_status choose_size(kith_material *material, const kith_graph *source)
{
    KITH_SCRATCH(scratch);
    const kith_options *options = material->options;
    if (kith_option_given(options, "nodes") == kith_option_given(options, "ratio"))
        return kith_fail(KITH_EUSAGE, "give the result's size with one of --nodes and --ratio");
    if (source->labels.type < 0)
        return kith_fail(KITH_EDATA, "%s has no labels, which condensation needs", source->path);
    if (kith_graph_is_encoded(source))
        return kith_fail(KITH_EDATA, "%s is condensed already: condense its source instead",
                         source->path);

    const int64_t all = source->types[source->labels.type].count;
    const int64_t size = material->size =
        kith_option_integer(options, "nodes") +
        llround(kith_option_number(options, "ratio") * (double)all);
    kith_strings classes;
    uint32_t *nodes;
    int64_t labels;
    KITH_TRY(kith_classes_in(&scratch, source, 1U << KITH_SPLIT_TRAIN, &classes));
    KITH_TRY(kith_nodes_in(&scratch, source, 1U << KITH_SPLIT_TRAIN, true, &nodes, &labels));
    if (size < classes.count)
        return kith_fail(KITH_EUSAGE,
                         "%lld nodes are too few for %lld classes, which need one each",
                         (long long)size, (long long)classes.count);
    if (size > all)
        return kith_fail(KITH_EUSAGE, "%lld nodes are more than the %lld '%s' nodes of %s",
                         (long long)size, (long long)all, source->types[source->labels.type].name,
                         source->path);
    return kith_method_prepare(material, source, labels);
}

/* Of the weight of the edges between two training nodes, the share within one group; or NULL. */
static json_t *homophily(const kith_graph *graph, const uint32_t *groups)
{
    double all = 0, alike = 0;
    for (const kith_relation *r = graph->relations; r < graph->relations + graph->relation_count;
         r++) {
        const kith_csr *edges = &r->forward.edges;
        if (!kith_joins_labelled(graph, r)) continue;
        KITH_SWEEP (run, &r->forward, NULL, edges->rows) {
            for (uint64_t i = (uint64_t)run.first, e = edges->offset[i]; e < edges->offset[run.end];
                 e++) {
                while (edges->offset[i + 1] == e) i++;
                const uint32_t j = edges->index[e];
                if (i == j || (r->undirected && j < i) || groups[i] == KITH_NO_GROUP ||
                    groups[j] == KITH_NO_GROUP)
                    continue;
                const double weight = edges->value ? edges->value[e] : 1;
                all += weight;
                alike += groups[j] == groups[i] ? weight : 0;
            }
        }
    }
    return all > 0 ? json_real(alike / all) : NULL;
}

/* Loops that were added do not count. */
static json_t *measure(const kith_graph *graph, const char *folder, int64_t loops,
                       const uint32_t *groups)
{
    json_int_t nodes = 0, edges = -loops;
    for (int t = 0; t < graph->type_count; t++) nodes += graph->types[t].count;
    for (int r = 0; r < graph->relation_count; r++) edges += graph->relations[r].count;
    return json_pack("{sI sI sI so?}", "nodes", nodes, "edges", edges, "bytes",
                     (json_int_t)kith_folder_bytes(folder), "homophily", homophily(graph, groups));
}

/* Coarsening can outvote a class everywhere. */
static kith_status check_classes(const kith_graph *graph)
{
    KITH_SCRATCH(scratch);
    kith_strings kept;
    KITH_TRY(kith_classes_in(&scratch, graph, 1U << KITH_SPLIT_TRAIN, &kept));
    if (kept.count < 2)
        return kith_fail(
            KITH_EDATA,
            "only one class is left at this size: ask for more nodes, or for another --method");
    if (kept.count < graph->labels.classes.count)
        kith_warn("only %lld of the %lld classes are left at this size", (long long)kept.count,
                  (long long)graph->labels.classes.count);
    return KITH_OK;
}

kith_status kith_condense_graph(kith_device *device, const kith_graph *source,
                                const kith_options *options, const char *folder, json_t *report)
{
    KITH_SCRATCH(scratch);
    kith_options settings = *options;
    kith_material material = {&scratch, device, &settings,
                              .key = kith_recipe_key(options, "condense")};
    kith_miniature miniature;
    kith_graph graph;
    KITH_TRY(kith_json_own(&scratch, json_copy(options->given), &settings.given));
    KITH_TRY(choose_size(&material, source));
    KITH_TRY(kith_material_open(&material, source));
    KITH_TRY(kith_method_run(&material, &miniature, report));
    if (miniature.x.rows < material.size)
        kith_note("the method found only %lld nodes to draw on", (long long)miniature.x.rows);
    KITH_TRY(kith_miniature_graph(&scratch, &material, &miniature, &graph));
    KITH_TRY(check_classes(&graph));
    KITH_TRY(kith_graph_save(&graph, folder));
    KITH_TRY(kith_lens_save(device, &material.lens, folder));

    KITH_TRY(kith_json_set(report, "method", json_string(kith_option_text(options, "method"))));
    KITH_TRY(kith_json_set(report, "settings", json_incref(settings.given)));
    KITH_TRY(kith_json_set(report, "protocol", json_string(kith_model_protocol(&material.lens))));
    KITH_TRY(kith_json_set(report, "before", measure(source, source->path, 0, material.group_of)));
    return kith_json_set(report, "after",
                         measure(&graph, folder, miniature.x.rows, miniature.groups));
}
