#include "models/smooth.h"

#include "base/job.h"
#include "features/propagate.h"

#include <string.h>

enum { MOST_STEPS = 50, CANDIDATES = 6 };

/* This share of each answer is the classes' sizes, so that none is ever impossible. */
#define DOUBT 1e-3F

bool kith_model_smooths(const kith_model *model)
{
    return !model->family->open || kith_option_flag(&model->recipe, "correct-and-smooth");
}

/* One view's work. Its rows are the labelled type's, on the host, and have a last column for their
 * mass: how much of any label has arrived. */
typedef struct {
    const kith_setting *setting;
    const kith_view *view;
    bool multi;
    kith_csr labels;
    kith_step step;
    int64_t first, width; /* the labelled type's first row in the step */
    float *values, *errors;
} smoothing;

/* x ← alpha step(x) + (1 - alpha) x₀, within ±1. */
static kith_status spread(const smoothing *s, float *values, double alpha, int64_t steps)
{
    KITH_SCRATCH(scratch);
    kith_device *device = s->setting->device;
    const kith_matrix host = kith_host_matrix(values, KITH_F32, s->labels.rows, s->width);
    kith_matrix start, x, y;
    KITH_TRY(kith_matrix_new(&scratch, device, s->step.edges.rows, s->width, KITH_F32, &start));
    KITH_TRY(kith_matrix_assign(kith_rows(start, s->first, host.rows), host));
    KITH_TRY(kith_matrix_clone(&scratch, device, start, KITH_F32, &x));
    KITH_TRY(kith_matrix_new(&scratch, device, x.rows, x.cols, KITH_F32, &y));
    const kith_hop hop = {.restart = start,
                          .restart_scale = (float)(1 - alpha),
                          .fade = (float)(1 - alpha),
                          .limit = 1};
    for (int64_t i = 0; i < steps; i++) {
        KITH_TRY(kith_propagate(&s->step, hop, x, y));
        kith_matrix_swap(&x, &y);
        KITH_TRY(kith_progress("spreading labels", i + 1, steps));
    }
    return kith_matrix_assign(host, kith_rows(x, s->first, host.rows));
}

/* Enough for what is left of the start to fall to a thousandth. */
static int64_t steps_for(double alpha)
{
    return alpha > 0.85 ? MOST_STEPS : (int64_t)ceil(log(1e-3) / log(alpha));
}

/* Overwrites the labelled rows. */
static void write_labels(const smoothing *s, float *values)
{
    for (int64_t node = 0; node < s->labels.rows; node++) {
        if (!kith_csr_degree(&s->labels, node)) continue;
        float *row = memset(values + node * s->width, 0, (size_t)s->width * sizeof *row);
        for (uint64_t e = s->labels.offset[node]; e < s->labels.offset[node + 1]; e++)
            row[s->labels.index[e]] = 1;
        row[s->width - 1] = 1;
    }
}

static float mass_of(const float *row, int64_t count)
{
    float mass = 0;
    for (int64_t c = 0; c < count; c++) mass += fabsf(row[c]);
    return mass;
}

/* Spreads the errors on the known labels, and adds them at their mean size there. */
static kith_status correct(const smoothing *s, double alpha)
{
    const int64_t cells = s->labels.rows * s->width;
    double total = 0, known = 0;
    write_labels(s, memcpy(s->errors, s->values, (size_t)cells * sizeof *s->errors));
    for (int64_t i = 0; i < cells; i++) total += fabsf(s->errors[i] -= s->values[i]);
    for (int64_t node = 0; node < s->labels.rows; node++)
        known += kith_csr_degree(&s->labels, node) > 0;
    const float usual = (float)(total / fmax(known, 1));
    KITH_TRY(spread(s, s->errors, alpha, steps_for(alpha)));
#pragma omp parallel for
    for (int64_t first = 0; first < cells; first += s->width) {
        const float mass = mass_of(s->errors + first, s->width),
                    scale = 1000 * mass > usual ? usual / mass : 1;
        for (int64_t i = first; i < first + s->width; i++)
            s->values[i] = fmaxf(s->values[i] + scale * s->errors[i], 0);
    }
    return KITH_OK;
}

static kith_status write_logits(const smoothing *s, float *logits)
{
    KITH_SCRATCH(scratch);
    const int64_t classes = s->width - 1, entries = kith_csr_entries(&s->labels);
    float *sizes;
    KITH_TRY(KITH_ALLOC(&scratch, &sizes, classes));
    for (int64_t e = 0; e < entries; e++) sizes[s->labels.index[e]]++;
#pragma omp parallel for
    for (int64_t i = 0; i < s->view->count; i++) {
        const float *row = s->values + s->view->nodes[i] * s->width;
        const float mass = s->multi ? row[classes] : mass_of(row, classes),
                    doubt = mass > 1e-30F ? DOUBT : 1;
        for (int64_t c = 0; c < classes; c++) {
            const float found = doubt < 1 ? fminf(row[c] / mass, 1) : 0;
            const float p =
                (1 - doubt) * found + doubt * (sizes[c] + 1) / (float)(entries + classes + 1);
            logits[(s->view->first + i) * classes + c] =
                logf(s->multi ? p / fmaxf(1 - p, 1e-7F) : p);
        }
    }
    return KITH_OK;
}

static kith_status prepare(kith_arena *arena, smoothing *s)
{
    const kith_options *recipe = s->setting->recipe;
    const kith_folds none = {.count = 1};
    KITH_TRY(kith_foresee_spreading(s->view, s->view->classes));
    kith_round round;
    kith_merged merged;
    KITH_TRY(kith_view_round(arena, s->view, &none, kith_view_rounds(s->view, &none) - 1, &round));
    KITH_TRY(kith_merge(arena, s->view, NULL, &merged));
    if (kith_option_is(recipe, "edge-weights", "ignore")) merged.edges.value = NULL;
    KITH_TRY(kith_step_symmetric(arena, &merged.edges, &merged.edges, &s->step));
    s->labels = round.labels;
    s->first = merged.first[s->view->target];
    s->width = s->labels.cols + 1;
    KITH_TRY(KITH_ALLOC(arena, &s->values, s->labels.rows * s->width));
    KITH_TRY(KITH_ALLOC(arena, &s->errors, s->labels.rows * s->width));
    if (!kith_option_is(recipe, "normalise", "column")) return KITH_OK;

    float *inverses;
    KITH_TRY(KITH_ALLOC(arena, &inverses, merged.edges.rows));
    for (int64_t i = 0; i < merged.edges.rows; i++)
        inverses[i] = fminf(s->step.col_scale[i] * s->step.col_scale[i], 1e30F);
    s->step = (kith_step){merged.edges, .col_scale = inverses};
    return KITH_OK;
}

/* base has the networks' probabilities by stored row; it is NULL for label propagation. */
static kith_status smooth_view(smoothing *s, const float *base, float *logits)
{
    KITH_SCRATCH(scratch);
    const kith_options *recipe = s->setting->recipe;
    const double first = kith_option_number(recipe, "correct-alpha");
    const double second = kith_option_number(recipe, base ? "smooth-alpha" : "alpha");
    KITH_TRY(prepare(&scratch, s));
    for (int64_t node = 0, classes = s->width - 1; base && node < s->labels.rows; node++) {
        const int64_t row = kith_row_at(s->view->types[s->view->target].rows, node);
        memcpy(s->values + node * s->width, base + row * classes, (size_t)classes * sizeof *base);
        s->values[node * s->width + classes] = 1;
    }
    if (first > 0) KITH_TRY(correct(s, first));
    write_labels(s, s->values);
    if (second > 0)
        KITH_TRY(spread(s, s->values, second,
                        base ? steps_for(second) : kith_option_integer(recipe, "hops")));
    return write_logits(s, logits);
}

static kith_status find_logits(const kith_model *model, const kith_setting *setting,
                               const float *base, const uint32_t *nodes, int64_t count,
                               float *logits)
{
    kith_view view = {0};
    for (int64_t first = 0; first < count; first += view.count) {
        KITH_SCRATCH(scratch);
        KITH_TRY(kith_view_open(&scratch, setting->survey, nodes, first, count, &view));
        KITH_TRY(smooth_view(&(smoothing){setting, &view, .multi = model->decision.multi}, base,
                             logits));
    }
    return KITH_OK;
}

typedef struct {
    float *rows;
    int64_t classes;
} by_row;

static kith_status keep_by_row(void *user, const uint32_t *nodes, int64_t count,
                               float *probabilities)
{
    const by_row *table = user;
    for (int64_t i = 0; i < count; i++)
        memcpy(table->rows + nodes[i] * table->classes, probabilities + i * table->classes,
               (size_t)table->classes * sizeof *table->rows);
    return KITH_OK;
}

/* Scores every node that the last of these can see. Each is scored as of its own period. */
static kith_status find_base(kith_arena *arena, const kith_model *model,
                             const kith_setting *setting, const uint32_t *nodes, int64_t count,
                             float **base)
{
    KITH_SCRATCH(scratch);
    kith_view view;
    uint32_t *visible;
    *base = NULL;
    if (!model->family->open) return KITH_OK;
    KITH_TRY(kith_view_open(&scratch, setting->survey, nodes, count - 1, count, &view));
    const kith_view_type *type = &view.types[view.target];
    KITH_TRY(KITH_ALLOC(&scratch, &visible, type->count));
    KITH_TRY(KITH_ALLOC(arena, base, type->stored->count * view.classes));
    for (int64_t i = 0; i < type->count; i++) visible[i] = (uint32_t)kith_row_at(type->rows, i);
    KITH_TRY(kith_survey_sort(setting->survey, visible, type->count));
    return kith_score_members(model, setting, visible, type->count, keep_by_row,
                              &(by_row){*base, view.classes});
}

kith_status kith_smooth(const kith_model *model, const kith_setting *setting, const uint32_t *nodes,
                        int64_t count, float *probabilities)
{
    KITH_SCRATCH(scratch);
    const kith_matrix host =
        kith_host_matrix(probabilities, KITH_F32, count, model->decision.classes);
    kith_matrix logits, sums;
    float *base;
    KITH_TRY(find_base(&scratch, model, setting, nodes, count, &base));
    KITH_TRY(find_logits(model, setting, base, nodes, count, probabilities));
    KITH_TRY(kith_matrix_clone(&scratch, setting->device, host, KITH_F32, &logits));
    KITH_TRY(kith_matrix_new(&scratch, setting->device, count, host.cols, KITH_F32, &sums));
    KITH_TRY(KITH_RUN(setting->device, add_probabilities, sums, logits, model->decision.multi,
                      model->smoothing_sharpness, 1));
    return kith_matrix_assign(host, sums);
}

/* The first of each list is the usual one. The last for Correct&Smooth changes nothing, so it never
 * makes a model worse on validation. */
static const char *const propagations[CANDIDATES] = {
    "alpha=0.9 normalise=column", "alpha=0.9 normalise=symmetric",
    "alpha=0.5 normalise=column", "alpha=0.5 normalise=symmetric",
    "alpha=0.7 normalise=column", "alpha=0.7 normalise=symmetric",
};
static const char *const corrections[CANDIDATES] = {
    "correct-alpha=0.8 smooth-alpha=0.5", "correct-alpha=0.8 smooth-alpha=0.8",
    "correct-alpha=0.8 smooth-alpha=0",   "correct-alpha=0 smooth-alpha=0.5",
    "correct-alpha=0 smooth-alpha=0.8",   "correct-alpha=0 smooth-alpha=0",
};

static kith_status choose_best(kith_model *model, const kith_setting *setting,
                               const kith_validator *validator, const uint32_t *nodes,
                               const char **best)
{
    KITH_SCRATCH(scratch);
    const char *const *candidates = model->family->open ? corrections : propagations;
    const int64_t count = validator->examples.count;
    kith_options tried[CANDIDATES];
    kith_verdict leader = {.loss = INFINITY};
    float *base, *logits;
    KITH_TRY(find_base(&scratch, model, setting, nodes, count, &base));
    KITH_TRY(KITH_ALLOC(&scratch, &logits, count * model->decision.classes));
    for (int i = 0; i < CANDIDATES; i++) {
        kith_setting trial = *setting;
        kith_verdict verdict;
        bool repeated = false;
        trial.recipe = &tried[i];
        KITH_TRY(kith_recipe_from(&scratch, model->recipe.given, &tried[i]));
        KITH_TRY(kith_recipe_settle(&tried[i], candidates[i], model->family->options));
        for (int j = 0; j < i; j++) repeated |= json_equal(tried[j].given, tried[i].given);
        if (repeated) continue;

        KITH_TRY(find_logits(model, &trial, base, nodes, count, logits));
        KITH_TRY(kith_matrix_assign(
            validator->logits, kith_host_matrix(logits, KITH_F32, count, model->decision.classes)));
        KITH_TRY(kith_judge_logits(validator, &verdict));
        if (!kith_is_better(verdict, leader)) continue;
        leader = verdict;
        *best = candidates[i];
        model->smoothing_sharpness = verdict.sharpness;
    }
    return KITH_OK;
}

kith_status kith_smoothing_fit(kith_model *model, const kith_setting *setting,
                               const kith_lesson *lesson, const uint32_t *nodes)
{
    KITH_SCRATCH(scratch);
    const char *best = model->family->open ? corrections[0] : propagations[0];
    model->smoothing_sharpness = 1;
    if (lesson->valid.count) {
        kith_validator validator;
        uint32_t *judged;
        KITH_TRY(kith_validator_new(&scratch, setting->device, lesson, &validator));
        KITH_TRY(KITH_ALLOC(&scratch, &judged, validator.examples.count));
        for (int64_t i = 0; i < validator.examples.count; i++)
            judged[i] = nodes[validator.examples.ids[i]];
        KITH_TRY(choose_best(model, setting, &validator, judged, &best));
    }
    return kith_recipe_settle(&model->recipe, best, model->family->options);
}

static kith_status fit(const kith_setting *setting, const kith_view *view,
                       kith_training_nodes training)
{
    (void)training;
    if (view->relation_count == 0)
        return kith_fail(KITH_EDATA,
                         "there is nothing to learn from: label propagation needs a relation");
    kith_note_merging(setting, view);
    KITH_TRY(kith_foresee_spreading(view, view->classes));
    const bool paper = kith_option_given(setting->recipe, "preset");
    return kith_recipe_settle(
        setting->recipe, paper ? "hops=3 alpha=0.9 normalise=symmetric" : "hops=50 select=accuracy",
        setting->family->options);
}

const kith_family kith_propagation_family = {"lp", "none paper",
                                             "hops alpha normalise edge-weights", .fit = fit};
