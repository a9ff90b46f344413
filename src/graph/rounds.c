/* Rounds: which labels each of a view's nodes may read. */
#include "base/random.h"
#include "graph/survey.h"

static int64_t stored_row(const kith_view *view, int64_t node)
{
    const uint32_t *rows = view->types[view->target].rows;
    return rows ? rows[node] : node;
}

int kith_view_rounds(const kith_view *view, const kith_folds *folds)
{
    return view->survey->protocol.arrival ? 1 : folds->count + 1;
}

/* The last round is for the nodes that are in no fold. */
int kith_survey_round(const kith_survey *survey, const kith_folds *folds, uint32_t row)
{
    if (survey->protocol.arrival) return 0;
    if (!kith_survey_trains_on(survey, row)) return folds->others_join_first ? 0 : folds->count;
    const uint64_t key = survey->keys[survey->graph->labels.type][row];
    return (int)kith_below(folds->key, key, (uint64_t)folds->count);
}

static kith_status readable_labels(kith_arena *arena, const kith_view *view,
                                   const kith_folds *folds, int round, kith_csr *out)
{
    const kith_survey *survey = view->survey;
    const kith_csr *labels = &survey->labels;
    const int64_t nodes = view->types[view->target].count;
    uint64_t *offset, filled = 0;
    uint32_t *index;
    KITH_TRY(KITH_ALLOC(arena, &offset, nodes + 1));
    KITH_TRY(KITH_ALLOC(arena, &index, kith_csr_entries(labels)));
    for (int64_t node = 0; node < nodes; offset[++node] = filled) {
        const int64_t row = stored_row(view, node);
        if (kith_csr_degree(labels, row) == 0) continue;
        if (survey->protocol.arrival ? survey->label_periods[row] >= view->period
                                     : kith_survey_round(survey, folds, (uint32_t)row) == round)
            continue;
        for (uint64_t e = labels->offset[row]; e < labels->offset[row + 1]; e++)
            index[filled++] = labels->index[e];
    }
    *out = (kith_csr){.rows = nodes, .cols = labels->cols, .offset = offset, .index = index};
    return KITH_OK;
}

kith_status kith_view_round(kith_arena *arena, const kith_view *view, const kith_folds *folds,
                            int index, kith_round *round)
{
    *round = (kith_round){0};
    KITH_TRY(KITH_ALLOC(arena, &round->nodes, view->count));
    KITH_TRY(KITH_ALLOC(arena, &round->slots, view->count));
    for (int64_t i = 0; i < view->count; i++) {
        const uint32_t row = (uint32_t)stored_row(view, view->nodes[i]);
        if (kith_survey_round(view->survey, folds, row) != index) continue;
        round->nodes[round->count] = view->nodes[i];
        round->slots[round->count++] = (uint32_t)(view->first + i);
    }
    return readable_labels(arena, view, folds, index, &round->labels);
}

int64_t kith_view_earlier_label(const kith_view *view, uint32_t node, uint32_t reader,
                                const uint32_t **classes)
{
    const kith_survey *survey = view->survey;
    const int64_t row = stored_row(view, node);
    *classes = survey->labels.index + survey->labels.offset[row];
    return survey->label_periods[row] < view->types[view->target].periods[reader]
               ? kith_csr_degree(&survey->labels, row)
               : 0;
}
