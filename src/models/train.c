/* Training a model of any family: its inputs, each member, calibration, and the file. */
#include "base/hash.h"
#include "base/job.h"
#include "base/ranks.h"
#include "models/decisions.h"
#include "models/lens.h"
#include "models/members.h"
#include "models/neighbours.h"
#include "models/protocol.h"
#include "models/scores.h"
#include "models/smooth.h"
#include "nn/calibration.h"

static kith_status do_without_validation(kith_options *recipe)
{
    static const char *const needs[] = {"calibrate", "select", "min-precision"};
    for (int i = 0; i < KITH_COUNT(needs); i++)
        if (kith_option_given(recipe, needs[i]) && !kith_option_is(recipe, needs[i], "none"))
            return kith_fail(KITH_EUSAGE, "--%s needs validation labels that are not trained on",
                             needs[i]);
    if (!kith_option_is(recipe, "train-on", "train,valid"))
        kith_note("there are no validation labels, so training cannot stop early or be calibrated");
    return kith_options_set(recipe, "calibrate", "none");
}

static uint64_t hash_rows(uint64_t key, const kith_csr *rows)
{
    const size_t entries = (size_t)kith_csr_entries(rows);
    key = kith_hash(key, rows->index, entries * sizeof *rows->index);
    return kith_hash(key, rows->value, rows->value ? entries * sizeof *rows->value : 0);
}

/* Targets and weights may come from a teacher. The recipe is added to this later. */
static uint64_t identity_of(const kith_run *r)
{
    const kith_cast *cast = &r->cast;
    const size_t count = (size_t)cast->training.count;
    const uint64_t parts[] = {
        kith_survey_key(r->setting.survey),
        kith_survey_key(r->valid_setting.survey),
        kith_archive_key(&r->model->archive, ""),
        r->setting.device->precision,
        hash_rows(0, &cast->targets),
        kith_hash(0, cast->nodes, count * sizeof *cast->nodes),
        kith_hash(0, cast->weights, cast->weights ? count * sizeof *cast->weights : 0)};
    return parts[0] && parts[1] ? kith_hash(0, parts, sizeof parts) : 0;
}

/* Completes the recipe, and fits the encoders. */
static kith_status prepare(kith_run *r)
{
    KITH_SCRATCH(scratch);
    kith_model *model = r->model;
    kith_csr labels = r->cast.targets;
    kith_view view;
    labels.rows = r->cast.training.count;
    KITH_TRY(kith_progress("fitting encoders", 0, 0));
    if (r->cast.valid.count == 0 && !r->course->encoders_only)
        KITH_TRY(do_without_validation(&model->recipe));
    KITH_TRY(kith_decisions_begin(model->archive.arena, model, &labels));
    KITH_TRY((model->family->fits_on_outline ? kith_view_outline : kith_view_for_fitting)(
        &scratch, r->setting.survey, &view));
    KITH_TRY(model->family->fit(&r->setting, &view, r->cast.training));
    KITH_TRY(kith_archive_share(&model->archive));
    r->identity = identity_of(r);
    KITH_TRY(kith_json_set(model->archive.about, "training_nodes",
                           json_integer(r->cast.training.count)));
    KITH_TRY(kith_json_set(model->archive.about, "members", json_array()));
    const bool shifts = r->cast.training.periods || model->class_weights;
    return kith_option_choose_text(&model->recipe, "calibrate", shifts ? "drift" : "temperature");
}

static kith_status train_members(kith_run *r)
{
    KITH_SCRATCH(scratch);
    kith_model *model = r->model;
    KITH_TRY(model->family->open(&scratch, &r->setting, r->cast.nodes, r->cast.targets.rows,
                                 &r->inputs));
    r->valid_inputs = r->inputs;
    if (r->course->valid)
        KITH_TRY(model->family->open(&scratch, &r->valid_setting, r->cast.valid_list,
                                     r->cast.valid.count, &r->valid_inputs));
    r->prepared = kith_now();

    json_t *blocks = r->inputs->blocks;
    json_int_t width = 0;
    for (size_t i = 0; i < json_array_size(blocks); i++)
        width += json_integer_value(json_object_get(json_array_get(blocks, i), "width"));
    KITH_TRY(kith_json_set(model->archive.about, "input_width", json_integer(width)));
    KITH_TRY(kith_json_set(model->archive.about, "inputs", json_incref(blocks)));
    /* A graph network's validation nodes are scored afterwards, with all of their neighbours. */
    if (!model->family->whole_batches && !kith_model_smooths(model))
        KITH_TRY(kith_matrix_new(r->arena, r->setting.device, r->cast.valid.count,
                                 r->cast.targets.cols, KITH_F32, &r->valid_sums));

    return kith_train_members(r);
}

static kith_status score_validation(const kith_run *r, float *probabilities)
{
    const kith_model *model = r->model;
    const uint32_t *nodes = r->cast.valid_list + r->cast.valid.ids[0];
    const int64_t count = r->cast.valid.count, classes = model->decision.classes;
    if (kith_model_smooths(model))
        return kith_smooth(model, &r->valid_setting, nodes, count, probabilities);
    if (!r->valid_sums.data)
        return kith_score_members(model, &r->valid_setting, nodes, count, kith_collect,
                                  &(kith_collector){probabilities, classes});
    KITH_TRY(kith_matrix_assign(kith_host_matrix(probabilities, KITH_F32, count, classes),
                                r->valid_sums));
    return kith_undo_class_weights(&model->decision, probabilities, count);
}

static kith_status calibrate_and_report(kith_run *r, json_t *report)
{
    kith_model *model = r->model;
    const int64_t count = r->cast.valid.count, classes = model->decision.classes;
    float *probabilities;
    kith_tally tally;
    KITH_TRY(KITH_ALLOC(r->arena, &probabilities, count * classes));
    KITH_TRY(score_validation(r, probabilities));
    KITH_TRY(kith_decisions_fit(model->archive.arena, r->setting.device, model, probabilities,
                                &r->cast.valid_truth));
    KITH_TRY(kith_tally_new(r->arena, &model->decision, r->cast.valid_truth.cols, &tally));
    for (int64_t i = 0; i < count; i++)
        kith_tally_add(&tally, probabilities + i * classes, &r->cast.valid_truth, i);

    const bool ranks =
        kith_is_binary(&model->decision) || kith_criterion_of(model).metric >= KITH_BY_ROC_AUC;
    const kith_ranked ranked = {probabilities, count, &r->cast.valid_truth, NULL,
                                kith_model_min_precision(model)};
    return kith_scores_report(model, &tally, ranks ? &ranked : NULL, "valid", NULL, report);
}

static kith_status check_lens(const kith_course *course, const kith_model *model)
{
    if (course->lens->protocol.arrival &&
        json_is_true(json_object_get(course->given, "whole-graph")))
        return kith_fail(
            KITH_EUSAGE,
            "%s was condensed under the arrival rule: give --whole-graph to kith condense",
            course->graph->path);
    if (kith_model_smooths(model) && !kith_lens_keeps_edges(course->lens))
        return kith_fail(
            KITH_EUSAGE,
            "models of %s read no edges, so labels cannot spread: its features stand for them",
            course->graph->path);
    return KITH_OK;
}

/* A model of a condensed graph is scored under the protocol of that graph's source. */
static kith_status open_surveys(kith_run *r)
{
    const kith_course *course = r->course;
    kith_model *model = r->model;
    kith_survey *survey;
    KITH_TRY(kith_survey_open(r->arena, course->graph, &model->protocol, &survey));
    r->setting = (kith_setting){model->family,
                                course->device,
                                survey,
                                &model->recipe,
                                &model->archive,
                                .rival = &r->rival,
                                .encoders_only = course->encoders_only};
    if (course->lens) {
        KITH_TRY(check_lens(course, model));
        model->lens = course->lens;
        model->timed = course->lens->timed;
        model->protocol.periods = course->lens->protocol.periods;
        model->protocol.arrival = course->lens->protocol.arrival;
    }
    if (course->valid)
        KITH_TRY(kith_survey_open(r->arena, course->valid, &model->protocol, &survey));
    r->valid_setting = r->setting;
    r->valid_setting.survey = survey;
    return kith_cast_open(r->arena, course, r->setting.survey, survey, &r->cast);
}

kith_status kith_model_fit(kith_arena *arena, const kith_course *course, kith_model *model,
                           json_t *report)
{
    KITH_SCRATCH(scratch);
    const double started = kith_now();
    kith_run r = {&scratch, course, .model = model};
    KITH_TRY(kith_model_begin(arena, course, model));
    if (course->teacher)
        KITH_TRY(kith_json_set(model->archive.about, "teacher", json_incref(course->teacher)));
    KITH_TRY(open_surveys(&r));
    KITH_TRY(prepare(&r));
    if (course->encoders_only) {
        json_object_del(model->recipe.given, "ensemble");
        return kith_options_set(&model->recipe, "calibrate", "none");
    }

    const double fitted = r.prepared = kith_now();
    if (model->family->open) KITH_TRY(train_members(&r));
    const double trained = kith_now();
    if (kith_own_rank() > 0) return KITH_OK;
    KITH_TRY(kith_ranks_apart(&scratch));
    const kith_lesson lesson = kith_lesson_of(&r);
    if (kith_model_smooths(model))
        KITH_TRY(kith_smoothing_fit(model, &r.valid_setting, &lesson, r.cast.valid_list));
    if (r.cast.valid.count) KITH_TRY(calibrate_and_report(&r, report));
    if (model->family == &kith_neighbours_family)
        KITH_TRY(kith_store_summaries(course->device, model, course->graph));
    return kith_json_set(report, "timings",
                         json_pack("{sf sf sf sf}", "fitting", fitted - started, "inputs",
                                   r.prepared - started, "training", trained - r.prepared, "step",
                                   r.step_seconds));
}
