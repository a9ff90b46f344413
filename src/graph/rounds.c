/* Rounds: which labels each of a view's nodes may read. */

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
    if (kith_survey_trains_on(survey, row) || folds->others_too)
        return kith_fold_of(survey, folds, row);
    return folds->others_join_first ? 0 : folds->count;
}

static bool is_readable(const kith_survey *survey, int64_t row, int64_t period,
                        const kith_folds *folds, int round)
{
    if (kith_csr_degree(&survey->labels, row) == 0) return false;
    return !folds ||
           (survey->protocol.arrival ? survey->label_periods[row] < period
                                     : kith_survey_round(survey, folds, (uint32_t)row) != round);
}

static int64_t newest_readable(const kith_view *view, const kith_folds *folds, int round)
{
    const kith_survey *survey = view->survey;
    const int64_t *periods = kith_survey_periods(survey), rows = periods ? survey->labels.rows : 0;
    int64_t newest = KITH_ALWAYS;
#pragma omp parallel for reduction(max : newest) if (rows > 65536)
    for (int64_t row = 0; row < rows; row++)
        if (is_readable(survey, row, view->period, folds, round) && periods[row] != KITH_UNDATED &&
            kith_is_visible(view, view->target, row))
            newest = kith_max(newest, periods[row]);
    return newest;
}

/* The labels that the view's nodes hold, for readers of a period and round. With no folds, all. */
static kith_status readable_labels(kith_arena *arena, const kith_view *view, int64_t period,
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
        if (!is_readable(survey, row, period, folds, round)) continue;
        for (uint64_t e = labels->offset[row]; e < labels->offset[row + 1]; e++)
            index[filled++] = labels->index[e];
    }
    *out = (kith_csr){.rows = nodes, .cols = labels->cols, .offset = offset, .index = index};
    return KITH_OK;
}

static kith_status list_readers(kith_arena *arena, const kith_view *view, const kith_folds *folds,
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
    return KITH_OK;
}

kith_status kith_view_round(kith_arena *arena, const kith_view *view, const kith_folds *folds,
                            int index, kith_round *round)
{
    KITH_TRY(list_readers(arena, view, folds, index, round));
    round->newest = newest_readable(view, folds, index);
    return readable_labels(arena, view, view->period, folds, index, &round->labels);
}

/* The survey has the unseen nodes hidden. */
static kith_status begin_past(kith_arena *arena, const kith_survey *survey, kith_survey **own,
                              kith_view *past)
{
    KITH_TRY(KITH_ALLOC(arena, own, 1));
    **own = *survey;
    (*own)->protocol.hide_unseen = true;
    *past = (kith_view){.survey = *own, .period = KITH_UNDATED};
    return KITH_OK;
}

kith_status kith_view_before(kith_arena *arena, const kith_view *view, const kith_folds *folds,
                             int index, kith_view *past, kith_round *round)
{
    kith_survey *survey;
    KITH_TRY(list_readers(arena, view, folds, index, round));
    if (round->count == 0) return KITH_OK;
    KITH_TRY(begin_past(arena, view->survey, &survey, past));
    if (survey->protocol.arrival) {
        past->period = view->period - 1;
    } else {
        survey->folds = *folds;
        survey->hidden_fold = index;
    }
    KITH_TRY(kith_view_show(arena, NULL, past));
    return readable_labels(arena, past, view->period, folds, index, &round->labels);
}

kith_status kith_view_so_far(kith_arena *arena, const kith_survey *survey, kith_view *past,
                             kith_csr *labels)
{
    kith_survey *own;
    KITH_TRY(begin_past(arena, survey, &own, past));
    KITH_TRY(kith_view_show(arena, NULL, past));
    return readable_labels(arena, past, KITH_UNDATED, NULL, 0, labels);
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
