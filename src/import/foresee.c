/* What an import will need. Arrays give their sizes, and a table's rows are guessed from its bytes.
 * A guess may be far off, so little of it goes into the least memory, which can refuse the job. */
#include "import/ogb.h"

#include "base/job.h"
#include "graph/csr.h"
#include "table/npy.h"

#include <math.h>

enum {
    NODE_ROW_BYTES = 32,
    EDGE_ROW_BYTES = 15,
    EDGE_CELL_BYTES = 8, /* in a table */
    ID_BYTES = 16,
    SLOT_BYTES = 48,     /* for a node's id, and for its place in the dictionary */
    LABELLED_BYTES = 17, /* for a node's time, split and offset of labels */
    WORKING_SHARE = 2    /* buffers and small spools take as much again as what must stay */
};

static double table_bytes(const kith_files *files)
{
    double bytes = 0;
    for (int64_t i = 0; i < files->count; i++) bytes += kith_unpacked_bytes(files->paths[i]);
    return bytes;
}

static double count_nodes(const kith_type_schema *type)
{
    if (type->numbered) return (double)type->numbered;
    return table_bytes(&type->files) / NODE_ROW_BYTES / (1 + type->feature_count);
}

static kith_status guess_edges(const kith_schema *schema, const kith_relation_schema *relation,
                               kith_edge_list *edges)
{
    static const double some;
    KITH_SCRATCH(scratch);
    const int cells = !!relation->weight + !!relation->time;
    kith_npy array = {.cols = (int64_t)(table_bytes(&relation->files) /
                                        (EDGE_ROW_BYTES + cells * EDGE_CELL_BYTES))};
    if (relation->array) KITH_TRY(kith_npy_open(&scratch, relation->array, &array));
    *edges = (kith_edge_list){(int64_t)count_nodes(&schema->types[relation->from]),
                              (int64_t)count_nodes(&schema->types[relation->to]),
                              array.rows == 0 && relation->array ? 0 : array.cols,
                              .weight = relation->weight ? (const float *)&some : NULL,
                              .time = relation->time ? &some : NULL};
    return KITH_OK;
}

kith_status kith_import_foresee(const kith_schema *schema)
{
    const kith_ogb *ogb = schema->ogb;
    double least = 0, stored = ogb ? kith_unpacked_bytes(ogb->arrays) : 0, slots = 0, building = 0,
           spilled = 0;
    for (int t = 0; t < schema->type_count; t++) {
        const kith_type_schema *type = &schema->types[t];
        const double nodes = count_nodes(type);
        stored += nodes * (ID_BYTES + LABELLED_BYTES * (t == kith_max(schema->labelled_type, 0)));
        if (type->feature_count) stored += table_bytes(&type->files);
        if (!ogb) stored += kith_unpacked_bytes(type->matrix);
        if (!kith_ogb_is_binary(ogb)) slots += nodes * SLOT_BYTES;
        if (ogb && !kith_ogb_is_binary(ogb)) least += nodes * ID_BYTES;
        if (ogb && type->matrix) least += nodes * LABELLED_BYTES;
    }
    for (int r = 0; r < schema->relation_count; r++) {
        const kith_relation_schema *relation = &schema->relations[r];
        kith_edge_list edges;
        KITH_TRY(guess_edges(schema, relation, &edges));
        const double entries = (double)edges.count * (4 + 4 * !!edges.weight + 8 * !!edges.time);
        const double kept = 2 * entries + 8 * (double)(edges.rows + edges.cols);
        const double peak = kith_relation_build_bytes(&edges, relation->undirected);
        stored += kept;
        building = fmax(building, peak - kept);
        if (peak > (double)kith_memory_available()) spilled = fmax(spilled, peak - kept);
    }
    return kith_job_foresee(
        (kith_needs){WORKING_SHARE * least, stored + fmax(slots, building), stored + spilled});
}
