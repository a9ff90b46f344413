#include "distill/targets.h"

#include "base/job.h"
#include "graph/classes.h"
#include "graph/csr.h"
#include "models/lens.h"

/* Smaller probabilities are dropped, so that thousands of classes do not cost a dense matrix. */
#define FAINTEST 1e-4F

typedef struct {
    kith_arena *arena;
    const kith_decision *decision;
    kith_csr labels;            /* that trained the teacher, per node */
    float of_teacher, of_label; /* a node's weights in the two terms of the loss */
    float *weights;

    uint32_t *nodes, *classes;
    float *values;
    int64_t count, room[3];
} notebook;

/* The two terms of a node's loss add up to one, against their weighted mean. */
static kith_status note_node(notebook *n, uint32_t node, float *row)
{
    const int64_t classes = n->decision->classes;
    const float total = n->of_teacher + (kith_csr_degree(&n->labels, node) ? n->of_label : 0);
    const int64_t first = n->count;
    float kept = 0;
    n->weights[node] = total;
    if (total == 0) return KITH_OK;
    KITH_TRY(KITH_RESERVE(n->arena, &n->nodes, &n->room[0], first + classes));
    KITH_TRY(KITH_RESERVE(n->arena, &n->classes, &n->room[1], first + classes));
    KITH_TRY(KITH_RESERVE(n->arena, &n->values, &n->room[2], first + classes));
    for (int64_t c = 0; c < classes; c++) row[c] *= n->of_teacher / total;
    /* A node's own class always stays, so that the student has all of the teacher's. */
    for (uint64_t e = n->labels.offset[node]; e < n->labels.offset[node + 1]; e++)
        row[n->labels.index[e]] = fmaxf(row[n->labels.index[e]] + n->of_label / total, FAINTEST);
    for (uint32_t c = 0; c < classes; c++) {
        if (row[c] < fminf(FAINTEST, 0.5F / (float)classes)) continue;
        n->nodes[n->count] = node;
        n->classes[n->count] = c;
        kept += n->values[n->count++] = row[c];
    }
    for (int64_t e = first; !n->decision->multi && e < n->count; e++) n->values[e] /= kept;
    return KITH_OK;
}

static kith_status note_page(void *user, const uint32_t *nodes, int64_t count, float *probabilities)
{
    notebook *n = user;
    for (int64_t i = 0; i < count; i++)
        KITH_TRY(note_node(n, nodes[i], probabilities + i * n->decision->classes));
    return KITH_OK;
}

static kith_status list_nodes(kith_arena *arena, const kith_model *teacher, const kith_graph *graph,
                              bool withhold_valid, uint32_t **nodes, int64_t *count)
{
    KITH_SCRATCH(scratch);
    const uint8_t *split = graph->types[graph->labels.type].split;
    kith_survey *survey;
    int64_t visible;
    withhold_valid &= !(teacher->protocol.label_splits & 1U << KITH_SPLIT_VALID);
    KITH_TRY(kith_survey_open(&scratch, graph, &teacher->protocol, &survey));
    KITH_TRY(kith_survey_fitting_rows(arena, survey, nodes, &visible));
    *count = 0;
    for (int64_t i = 0; i < visible; i++)
        if (!withhold_valid || split[(*nodes)[i]] != KITH_SPLIT_VALID)
            (*nodes)[(*count)++] = (*nodes)[i];
    return KITH_OK;
}

/* With enough memory, the teacher scores all rows at once: a graph network, with every node. A
 * target's entry is held three times over while they are grouped, and a row has from one entry to
 * one for each class. */
static kith_status foresee(const kith_schooling *s, int64_t count)
{
    enum { ENTRY_BYTES = 32 };
    const kith_model *teacher = s->teacher;
    const double rows = (double)count, item = (double)kith_dtype_bytes(s->device->precision);
    const double inputs = json_number_value(json_object_get(teacher->archive.about, "input_width"));
    const double hidden = 2 * kith_option_number(&teacher->recipe, "layers") *
                          kith_option_number(&teacher->recipe, "width");
    double scoring = rows * inputs;
    if (teacher->family->whole_batches) {
        scoring = 0;
        for (int t = 0; t < s->graph->type_count; t++)
            scoring += (double)s->graph->types[t].count * (2 * inputs + hidden);
    }
    return kith_job_foresee((kith_needs){
        .least_memory = rows * ENTRY_BYTES,
        .ample_memory = scoring * item + rows * ENTRY_BYTES * (double)teacher->decision.classes});
}

kith_status kith_soft_targets_of(kith_arena *arena, const kith_schooling *s, bool withhold_valid,
                                 kith_soft_targets *out)
{
    KITH_SCRATCH(scratch);
    kith_model *teacher = s->teacher;
    const float lambda = (float)kith_option_number(s->options, "lambda");
    notebook n = {&scratch, &teacher->decision, .of_teacher = 1 - lambda};
    kith_graph graph;
    uint32_t *nodes;
    int64_t labelled = 0;
    teacher->protocol.hide_unseen = true;
    KITH_TRY(kith_model_bind(&scratch, s->device, teacher, s->graph, &graph));
    const kith_node_type *type = &graph.types[graph.labels.type];
    KITH_TRY(list_nodes(&scratch, teacher, &graph, withhold_valid, &nodes, &out->count));
    KITH_TRY(foresee(s, out->count));
    KITH_TRY(kith_labels_of(
        &scratch, &graph, &teacher->protocol.classes,
        (kith_label_request){NULL, type->count, teacher->protocol.label_splits, .known_only = true},
        &n.labels));
    for (int64_t i = 0; i < out->count; i++) labelled += kith_csr_degree(&n.labels, nodes[i]) > 0;
    n.of_label = lambda * (float)out->count / (float)kith_max(labelled, 1);
    KITH_TRY(KITH_ALLOC(arena, &n.weights, type->count));
    KITH_TRY(kith_model_score(s->device, teacher, &graph, nodes, out->count, note_page, &n));

    kith_adjacency targets;
    KITH_TRY(KITH_ALLOC(arena, &out->split, type->count));
    for (int64_t node = 0; node < type->count; node++)
        out->split[node] = n.weights[node] > 0 ? type->split[node] : KITH_SPLIT_UNSEEN;
    KITH_TRY(kith_csr_group(arena,
                            &(kith_edge_list){type->count, teacher->decision.classes, n.count,
                                              n.nodes, n.classes, n.values, NULL},
                            &targets));
    out->labels =
        (kith_labels){.multi = teacher->decision.multi, teacher->protocol.classes, targets.edges};
    out->weights = lambda > 0 ? n.weights : NULL;
    return KITH_OK;
}
