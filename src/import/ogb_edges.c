/* Edges that come as an array: a row of sources above a row of targets. */
#include "base/job.h"
#include "import/ogb.h"
#include "table/npz.h"

enum { RUN = 1 << 15 };

static kith_status take_run(const kith_npy *ends, int64_t first,
                            const kith_node_type *const types[2], kith_edge_buffer *edges)
{
    KITH_SCRATCH(scratch);
    const int64_t count = kith_min(RUN, ends->cols - first);
    kith_npy part;
    uint32_t *nodes;
    KITH_TRY(kith_npy_part(&scratch, ends, (int64_t[]){0, first}, (int64_t[]){2, count}, &part));
    KITH_TRY(KITH_ALLOC(&scratch, &nodes, count));
    for (int end = 0; end < 2; end++) {
        for (int64_t e = 0; e < count; e++) {
            const double node = kith_npy_number(&part, kith_npy_place(&part, end, e));
            if (node < 0 || node >= (double)types[end]->count)
                return kith_fail(KITH_EDATA, "%s, edge %lld: there is no %s %.0f", ends->source,
                                 (long long)first + e, types[end]->name, node);
            nodes[e] = (uint32_t)node;
        }
        KITH_TRY(kith_spool_append(&edges->ends[end], nodes, count * (int64_t)sizeof *nodes));
    }
    return KITH_OK;
}

kith_status kith_ogb_edges(kith_importer *importer, int relation, kith_edge_buffer *edges)
{
    KITH_SCRATCH(scratch);
    const kith_relation_schema *schema = &importer->schema->relations[relation];
    const kith_node_type *const types[] = {&importer->graph.types[schema->from],
                                           &importer->graph.types[schema->to]};
    const char *path = schema->array ? schema->array : importer->schema->ogb->arrays;
    kith_npy ends;
    char *stage;
    KITH_TRY(kith_format(&scratch, &stage, "reading %s", schema->name));
    KITH_TRY(schema->array ? kith_npy_open(&scratch, path, &ends)
                           : kith_npz_array(&scratch, path, "edge_index.npy", &ends));
    if (ends.rows != 2 || !strchr("iu", ends.kind))
        return kith_fail(KITH_EDATA, "%s has no edge_index of two rows of integers", path);
    edges->count = ends.cols;
    for (int64_t first = 0; first < ends.cols; first += RUN) {
        KITH_TRY(take_run(&ends, first, types, edges));
        KITH_TRY(kith_progress(stage, kith_min(first + RUN, ends.cols), ends.cols));
    }
    return KITH_OK;
}
