/* The default sketch model's label blocks: known labels, spread along each path. */
#include "base/random.h"
#include "models/sketch.h"

/* With more classes than the sketch has cells, each class is hashed to one cell per depth row. */
enum { LABEL_DEPTH = 4, LABEL_CELLS = 96 };

int64_t kith_label_block_width(int64_t classes)
{
    return kith_min(classes, (int64_t)LABEL_DEPTH * LABEL_CELLS);
}

typedef struct {
    kith_sketch_inputs *inputs;
    const kith_view *view;
    kith_round round;
} label_signal;

/* A label outside the slice is an entry of zero. */
static kith_status seed(void *user, int64_t column, kith_matrix slice)
{
    KITH_SCRATCH(scratch);
    const label_signal *of = user;
    const kith_csr *labels = &of->round.labels;
    const int64_t *periods = of->view->types[of->view->target].periods;
    const double half_life = kith_option_number(of->inputs->setting->recipe, "half-life");
    const uint64_t depth = of->inputs->labels.width < labels->cols ? LABEL_DEPTH : 1;
    const int64_t entries = (int64_t)depth * kith_csr_entries(labels);

    kith_sparse seeds = {.rows = labels->rows, .cols = slice.cols};
    KITH_TRY(KITH_ALLOC(&scratch, &seeds.begin, labels->rows + 1));
    KITH_TRY(KITH_ALLOC(&scratch, &seeds.index, entries));
    KITH_TRY(KITH_ALLOC(&scratch, &seeds.value, entries));
    seeds.end = seeds.begin + 1;
#pragma omp parallel for
    for (int64_t node = 0; node < labels->rows; node++) {
        seeds.end[node] = depth * labels->offset[node + 1];
        for (uint64_t e = depth * labels->offset[node]; e < seeds.end[node]; e++) {
            const uint64_t label = labels->index[e / depth], d = e % depth;
            const uint64_t cell =
                depth == 1 ? label : d * LABEL_CELLS + kith_below(d, label, LABEL_CELLS);
            if (cell - (uint64_t)column >= (uint64_t)slice.cols) continue;
            seeds.index[e] = (uint32_t)(cell - (uint64_t)column);
            seeds.value[e] =
                (periods ? kith_recency(half_life, periods[node], of->round.newest) : 1) /
                (float)depth;
        }
    }
    return KITH_RUN(slice.device, densify, slice, &seeds, NULL);
}

static kith_status put_labels(void *user, int path, int64_t column, kith_matrix arrived)
{
    const label_signal *of = user;
    const kith_block_run *blocks = &of->inputs->labels;
    return kith_collage_put(&of->inputs->collage, arrived,
                            blocks->column + path * blocks->width + column, 0, of->round.slots);
}

kith_status kith_fill_label_blocks(kith_sketch_inputs *inputs, const kith_spreader *spreader)
{
    const kith_view *view = spreader->view;
    const kith_options *recipe = inputs->setting->recipe;
    const kith_folds folds = {(int)kith_option_integer(recipe, "folds"),
                              .key = kith_recipe_key(recipe, "folds")};
    label_signal of = {inputs, .view = view};
    const kith_signal signal = {&inputs->labels.paths,
                                kith_own_columns(inputs->labels.width),
                                inputs->dense.dtype,
                                seed,
                                put_labels,
                                &of};
    KITH_SCRATCH(scratch);
    kith_spread_space space;
    KITH_TRY(kith_spread_space_new(&scratch, inputs->dense.device, spreader, &signal, &space));
    for (int i = 0; i < kith_view_rounds(view, &folds); i++) {
        KITH_SCRATCH(of_round);
        KITH_TRY(kith_view_round(&of_round, view, &folds, i, &of.round));
        if (of.round.count)
            KITH_TRY(kith_spread(spreader, &signal, &space, of.round.nodes, of.round.count));
    }
    return KITH_OK;
}

/* A block holds the mix of classes that arrived. How much arrived goes to the scalars. */
kith_status kith_finish_label_blocks(const kith_sketch_inputs *inputs, kith_matrix rows)
{
    KITH_SCRATCH(scratch);
    const kith_block_run *run = &inputs->labels;
    const float length = inputs->content_column < 0 ? KITH_STRONG_BLOCK : 1;
    float *masses;
    KITH_TRY(KITH_ALLOC(&scratch, &masses, rows.rows));
    for (int path = 0; path < run->paths.count; path++) {
        const kith_matrix block = kith_columns(rows, run->column + path * run->width, run->width);
        KITH_TRY(KITH_RUN(rows.device, unit_rows,
                          &(kith_unit_rows){block, block, .count = rows.rows, .length = length,
                                            .damp = true, .masses = masses}));
#pragma omp parallel for
        for (int64_t i = 0; i < rows.rows; i++)
            masses[i] = KITH_SCALAR_SCALE * (logf(masses[i] + 1e-4F) + 3) / 2;
        KITH_TRY(kith_matrix_assign(kith_columns(rows, inputs->scalar_column + path, 1),
                                    kith_host_matrix(masses, KITH_F32, rows.rows, 1)));
    }
    return KITH_OK;
}
