#include "import/import.h"

#include "base/file.h"
#include "base/job.h"
#include "graph/csr.h"
#include "import/infer.h"
#include "import/ogb.h"
#include "import/split.h"

static kith_status check_apart_from_all(const char *destination, const kith_files *files)
{
    for (int64_t i = 0; i < files->count; i++)
        KITH_TRY(kith_check_apart(destination, files->paths[i]));
    return kith_check_apart(destination, files->header_file);
}

static kith_status check_destination(const kith_schema *schema, const char *destination)
{
    if (!kith_path_exists(destination)) return KITH_OK;

    for (int t = 0; t < schema->type_count; t++) {
        KITH_TRY(check_apart_from_all(destination, &schema->types[t].files));
        KITH_TRY(kith_check_apart(destination, schema->types[t].matrix));
    }
    for (int r = 0; r < schema->relation_count; r++)
        KITH_TRY(check_apart_from_all(destination, &schema->relations[r].files));
    return schema->ogb ? KITH_OK : kith_check_apart(destination, schema->path);
}

static kith_status choose_split_column(kith_schema *schema, const char *column)
{
    if (!column) return KITH_OK;
    if (schema->labelled_type < 0)
        return kith_fail(KITH_EUSAGE, "--split needs a node type with labels, and %s has none",
                         schema->path);
    schema->types[schema->labelled_type].split = column;
    return KITH_OK;
}

static void clear_arena(void *arena)
{
    kith_arena_clear(arena);
}

static kith_status read_tables(kith_importer *importer, kith_arena *reading,
                               kith_edge_buffer *edges)
{
    const kith_schema *schema = importer->schema;
    KITH_TRY(KITH_ALLOC(reading, &importer->ids, schema->type_count));
    for (int t = 0; t < schema->type_count; t++) {
        importer->graph.types[t].name = schema->types[t].name;
        importer->ids[t] = (kith_dictionary){.name_arena = importer->arena, .slot_arena = reading};
        if (schema->ogb) KITH_TRY(kith_ogb_nodes(importer, t));
        if (schema->types[t].files.count) KITH_TRY(kith_import_nodes(importer, t));
    }
    for (int r = 0; r < schema->relation_count; r++) {
        const kith_spool empty = kith_spool_new(&edges[r].arena, kith_spill_limit() / 2);
        edges[r] = (kith_edge_buffer){.ends = {empty, empty}, empty, empty};
        KITH_TRY(kith_defer(importer->arena, clear_arena, &edges[r].arena));
        KITH_TRY((kith_ogb_is_binary(schema->ogb) ? kith_ogb_edges : kith_import_edges)(importer, r,
                                                                                        &edges[r]));
    }
    for (int t = 0; t < schema->type_count && !kith_ogb_is_binary(schema->ogb); t++) {
        importer->graph.types[t].ids = kith_strings_of(&importer->ids[t].names);
        importer->graph.types[t].count = importer->ids[t].names.count;
    }
    importer->graph.clock = importer->times.clock;
    return KITH_OK;
}

static kith_status build_relation(kith_importer *importer, int r, kith_edge_buffer *edges)
{
    const kith_relation_schema *schema = &importer->schema->relations[r];
    kith_graph *graph = &importer->graph;
    graph->relations[r] = (kith_relation){.name = schema->name,
                                          .from = schema->from,
                                          .to = schema->to,
                                          .undirected = schema->undirected};
    kith_edge_list list = {graph->types[schema->from].count, graph->types[schema->to].count,
                           .count = edges->count};
    KITH_TRY(kith_progress("indexing edges", r, graph->relation_count));
    KITH_TRY(kith_spool_finish(&edges->ends[0], (void *)&list.from));
    KITH_TRY(kith_spool_finish(&edges->ends[1], (void *)&list.to));
    if (schema->weight) KITH_TRY(kith_spool_finish(&edges->weight, (void *)&list.weight));
    if (schema->time) KITH_TRY(kith_spool_finish(&edges->time, (void *)&list.time));
    KITH_TRY(kith_times_settle(&importer->times, list.time, edges->undated));
    KITH_TRY(kith_relation_build_anywhere(importer->arena, &list, &graph->relations[r]));
    kith_arena_clear(&edges->arena);
    return kith_progress("indexing edges", r + 1, graph->relation_count);
}

/* `reading` holds the database and the id tables, which go before the rows are built. */
static kith_status build_graph(kith_importer *importer, kith_arena *reading)
{
    const kith_schema *schema = importer->schema;
    kith_graph *graph = &importer->graph;
    kith_edge_buffer *edges;
    *graph = (kith_graph){.type_count = schema->type_count,
                          .relation_count = schema->relation_count,
                          .labels.type = schema->labelled_type};
    KITH_TRY(KITH_ALLOC(importer->arena, &graph->types, graph->type_count));
    KITH_TRY(KITH_ALLOC(importer->arena, &graph->relations, graph->relation_count));
    KITH_TRY(KITH_ALLOC(importer->arena, &edges, graph->relation_count));
    KITH_TRY(read_tables(importer, reading, edges));
    kith_arena_clear(reading);
    if (importer->database)
        KITH_TRY(kith_memory_withhold(importer->arena, KITH_DATABASE_CODE_BYTES));
    for (int r = 0; r < graph->relation_count; r++)
        KITH_TRY(build_relation(importer, r, &edges[r]));
    if (graph->labels.type < 0 || graph->types[graph->labels.type].split) return KITH_OK;
    return kith_split_make(importer->arena, graph, importer->settings->seed);
}

static kith_status find_schema(kith_importer *importer, kith_arena *reading, const char *source,
                               const kith_draft *draft, kith_schema *schema)
{
    const kith_import_settings *s = importer->settings;
    const char *mag240m = NULL;
    if (source) KITH_TRY(kith_mag240m_find(importer->arena, source, &mag240m));
    if (mag240m) return kith_mag240m_schema(importer->arena, mag240m, s->split_column, schema);
    KITH_TRY(kith_database_open(reading, draft->path, &importer->database));
    if (source && kith_path_is_ogb(source))
        return kith_ogb_schema(importer->arena, importer->database, source, s->split_column,
                               schema);
    if (!source) {
        const kith_loose_tables tables = {s->nodes, s->edges, s->id, s->label, s->split_column};
        KITH_TRY(kith_infer_schema(importer->arena, importer->database, &tables,
                                   importer->destination, (char **)&source));
        KITH_TRY(kith_json_set(s->report, "graph_json", json_string(source)));
    }
    KITH_TRY(kith_schema_read(importer->arena, source, schema));
    return choose_split_column(schema, s->split_column);
}

kith_status kith_import_graph(const char *source, const char *destination,
                              const kith_import_settings *settings)
{
    KITH_SCRATCH(arena);
    KITH_SCRATCH(reading);
    kith_schema schema;
    kith_draft draft;
    kith_importer importer = {.arena = &arena,
                              .destination = destination,
                              .schema = &schema,
                              .settings = settings,
                              .times.arena = &arena};
    KITH_TRY(kith_graph_may_replace(destination));
    KITH_TRY(kith_draft_begin(&arena, destination, &draft));
    KITH_TRY(find_schema(&importer, &reading, source, &draft, &schema));
    KITH_TRY(check_destination(&schema, destination));
    KITH_TRY(kith_import_foresee(&schema));
    KITH_TRY(build_graph(&importer, &reading));
    KITH_TRY(kith_progress("saving the graph", 0, 1));
    KITH_TRY(kith_graph_save(&importer.graph, draft.path));
    if (settings->report) KITH_TRY(kith_graph_describe(&importer.graph, settings->report));
    KITH_TRY(kith_progress("saving the graph", 1, 1));
    return kith_draft_publish(&draft);
}
