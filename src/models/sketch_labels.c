/* The default sketch model's label blocks: known labels, spread along each path. */
#include "base/random.h"
#include "models/sketch.h"

/* With more classes than the sketch has cells, each class is hashed to one cell per depth row. */
enum { LABEL_DEPTH = 4, LABEL_CELLS = 96 };

int64_t kith_label_block_width(int64_t classes)
{
    return kith_min(classes, (int64_t)LABEL_DEPTH * LABEL_CELLS);
}

static int64_t newest_labelled(const int64_t *periods, const kith_csr *labels)
{
    int64_t newest = KITH_ALWAYS;
    for (int64_t node = 0; periods && node < labels->rows; node++)
        if (kith_csr_degree(labels, node) && periods[node] != KITH_UNDATED)
            newest = kith_max(newest, periods[node]);
    return newest;
}

static kith_status seed(const kith_sketch_inputs *inputs, const kith_view *view,
                        const kith_csr *labels, kith_matrix signal)
{
    KITH_SCRATCH(scratch);
    const int64_t *periods = view->types[view->target].periods;
    const int64_t newest = newest_labelled(periods, labels);
    const double half_life = kith_option_number(inputs->setting->recipe, "half-life");
    const uint64_t depth = signal.cols < labels->cols ? LABEL_DEPTH : 1;
    const int64_t entries = (int64_t)depth * kith_csr_entries(labels);
    kith_sparse seeds = {.rows = labels->rows, .cols = signal.cols};
    KITH_TRY(KITH_ALLOC(&scratch, &seeds.begin, labels->rows + 1));
    KITH_TRY(KITH_ALLOC(&scratch, &seeds.index, entries));
    KITH_TRY(KITH_ALLOC(&scratch, &seeds.value, entries));
    seeds.end = seeds.begin + 1;

#pragma omp parallel for
    for (int64_t node = 0; node < labels->rows; node++) {
        seeds.end[node] = depth * labels->offset[node + 1];
        for (uint64_t e = depth * labels->offset[node]; e < seeds.end[node]; e++) {
            const uint64_t label = labels->index[e / depth], d = e % depth;
            seeds.index[e] =
                (uint32_t)(depth == 1 ? label
                                      : d * LABEL_CELLS + kith_below(d, label, LABEL_CELLS));
            seeds.value[e] =
                (periods ? kith_recency(half_life, periods[node], newest) : 1) / (float)depth;
        }
    }
    return KITH_RUN(signal.device, densify, signal, &seeds, NULL);
}

typedef struct {
    const kith_sketch_inputs *inputs;
    const kith_round *round;
    float length;
    float *masses;
} receiver;

/* A block holds the mix of classes that arrived. How much arrived goes to the scalars. */
static kith_status store_labels(void *user, int path, kith_matrix arrived)
{
    const receiver *to = user;
    const kith_sketch_inputs *inputs = to->inputs;
    const int64_t column = inputs->labels.column + path * arrived.cols;
    KITH_TRY(KITH_RUN(arrived.device, unit_rows,
                      &(kith_unit_rows){kith_columns(inputs->dense, column, arrived.cols), arrived,
                                        .to_rows = to->round->slots, .count = arrived.rows,
                                        .length = to->length, .damp = true, .masses = to->masses}));
#pragma omp parallel for
    for (int64_t i = 0; i < arrived.rows; i++)
        inputs->scalars[to->round->slots[i] * inputs->scalar_count + path] =
            KITH_SCALAR_SCALE * (logf(to->masses[i] + 1e-4F) + 3) / 2;
    return KITH_OK;
}

kith_status kith_fill_label_blocks(kith_sketch_inputs *inputs, const kith_spreader *spreader)
{
    KITH_SCRATCH(scratch);
    const kith_view *view = spreader->view;
    const kith_options *recipe = inputs->setting->recipe;
    const kith_folds folds = {(int)kith_option_integer(recipe, "folds"),
                              .key = kith_recipe_key(recipe, "folds")};
    const bool featureless = view->types[view->target].stored->column_count == 0;
    kith_round round;
    kith_spread_space space;
    receiver to = {inputs, &round, .length = featureless ? KITH_STRONG_BLOCK : 1};
    KITH_TRY(KITH_ALLOC(&scratch, &to.masses, view->count));
    KITH_TRY(kith_spread_space_new(&scratch, inputs->setting->device, spreader, view->target,
                                   inputs->labels.width, &space));

    for (int i = 0; i < kith_view_rounds(view, &folds); i++) {
        KITH_SCRATCH(of_round);
        KITH_TRY(kith_view_round(&of_round, view, &folds, i, &round));
        if (round.count == 0) continue;
        KITH_TRY(seed(inputs, view, &round.labels, space.signal));
        KITH_TRY(kith_spread(spreader, &inputs->labels.paths, &space, round.nodes, round.count,
                             store_labels, &to));
    }
    return KITH_OK;
}
