/* Training a model of any family: its inputs, each member, calibration, and the file. */
#include "base/file.h"
#include "base/job.h"
#include "base/random.h"
#include "models/cast.h"
#include "models/decisions.h"
#include "models/lens.h"
#include "models/neighbours.h"
#include "models/protocol.h"
#include "models/scores.h"
#include "models/smooth.h"
#include "nn/calibration.h"
#include "nn/validator.h"

#include <string.h>
#include <sys/stat.h>

/* An ensemble with more bytes of weights than this is stored as shards. */
#define LARGEST_SINGLE_FILE (256 << 20)

typedef struct {
    kith_arena *arena;
    const kith_course *course;
    kith_model *model;
    kith_rival rival;
    kith_cast cast;

    /* Each second one serves the validation nodes. It differs only where they are in a graph of
     * their own. */
    kith_setting setting, valid_setting;
    kith_inputs *inputs, *valid_inputs;

    kith_matrix valid_sums; /* the ensemble's probabilities, where they come with training */
    double prepared;        /* when the inputs were ready */
    double step_seconds;
} run;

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

/* Completes the recipe, and fits the encoders. */
static kith_status prepare(run *r)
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
    KITH_TRY(kith_view_for_fitting(&scratch, r->setting.survey, &view));
    KITH_TRY(model->family->fit(&r->setting, &view, r->cast.training));
    KITH_TRY(kith_json_set(model->archive.about, "training_nodes",
                           json_integer(r->cast.training.count)));
    KITH_TRY(kith_json_set(model->archive.about, "members", json_array()));
    const bool shifts = r->cast.training.periods || model->class_weights;
    return kith_option_choose_text(&model->recipe, "calibrate", shifts ? "drift" : "temperature");
}

static kith_lesson lesson_of(const run *r)
{
    return (kith_lesson){.targets = r->cast.targets,
                         .valid_targets = r->cast.valid_targets,
                         .criterion = kith_criterion_of(r->model),
                         .valid = r->cast.judged,
                         .schedule.calibrate =
                             !kith_option_is(&r->model->recipe, "calibrate", "none")};
}

static kith_status choose_examples(kith_arena *arena, const run *r, int member, kith_examples *out)
{
    uint32_t *train;
    KITH_TRY(KITH_ALLOC(arena, &train, r->cast.training.count));
    *out = (kith_examples){train, r->cast.training.count};
    for (int64_t i = 0; i < r->cast.training.count; i++) train[i] = (uint32_t)i;
    if (!r->inputs->select_member) return KITH_OK;
    if (r->course->valid)
        KITH_TRY(r->valid_inputs->select_member(r->valid_inputs, member, NULL, NULL));
    return r->inputs->select_member(r->inputs, member, train, &out->count);
}

static kith_status keep_member(run *r, int member, const kith_net *net,
                               const kith_fit_result *result)
{
    kith_model *model = r->model;
    const int64_t members = kith_recipe_members(&model->recipe);
    const int64_t size = kith_net_size(net);
    if (member == 0 && members > 1 && r->course->folder &&
        members * size * (int64_t)sizeof(float) > LARGEST_SINGLE_FILE) {
        model->folder = r->course->folder;
        if (mkdir(model->folder, ACCESSPERMS) != 0)
            return kith_fail_errno("cannot create %s", model->folder);
    }
    KITH_TRY(kith_json_set(model->archive.about, "parameters", json_integer(size)));
    KITH_TRY(
        kith_json_append(json_object_get(model->archive.about, "members"),
                         json_pack("{sI sI sf sO}", "steps", (json_int_t)result->steps, "kept_step",
                                   (json_int_t)result->kept_step, "sharpness",
                                   (double)result->verdict.sharpness, "curve", result->curve)));
    r->step_seconds = result->step_seconds;
    return kith_model_save_member(model, member, net);
}

static bool takes_whole_batches(const run *r)
{
    return r->model->family->whole_batches && !kith_option_given(&r->model->recipe, "batch");
}

/* The validation nodes need a twin where the net is fixed to the training nodes, or to their graph.
 */
static kith_status build_nets(const run *r, kith_lesson *lesson, kith_net *twin)
{
    kith_net *net = lesson->judge = lesson->net;
    kith_examples judged;
    net->fixed = takes_whole_batches(r);
    net->batch =
        net->fixed ? lesson->train.count
                   : kith_min(kith_option_integer(&r->model->recipe, "batch"), lesson->train.count);
    if (net->batch == 1 && kith_recipe_norm(&r->model->recipe) == KITH_NORM_BATCH)
        return kith_fail(KITH_EUSAGE, "--norm batch needs a batch of two nodes or more");
    KITH_TRY(kith_net_finish(net, r->inputs->build(r->inputs, net, lesson->train), true));
    if ((!net->fixed && !r->course->valid) || lesson->valid.count == 0) return KITH_OK;

    KITH_TRY(kith_judged_examples(net->arena, lesson, &judged));
    *twin = (kith_net){net->arena, net->device, net->fixed ? judged.count : net->batch, net,
                       .fixed = net->fixed};
    lesson->judge = twin;
    return kith_net_finish(twin, r->valid_inputs->build(r->valid_inputs, twin, judged), false);
}

static kith_status fit_afresh(const run *r, kith_lesson lesson, kith_fit_result *result)
{
    kith_net *net = lesson.net;
    const bool calibrates = lesson.schedule.calibrate;
    KITH_TRY(r->model->family->schedule(net->arena, &r->model->recipe, r->cast.training,
                                        kith_ceil_div(lesson.train.count, net->batch),
                                        &lesson.schedule));
    lesson.schedule.calibrate = calibrates;
    if (r->cast.weights) lesson.schedule.weights = r->cast.weights;
    KITH_TRY(kith_net_initialise(net, kith_stream(lesson.key, "weights")));
    return kith_fit(net->arena, &lesson, result);
}

/* Trains again with the rival setting, and leaves the winner in the net and the recipe. */
static kith_status try_rival(run *r, kith_lesson lesson, kith_fit_result *result)
{
    kith_net *net = lesson.net;
    kith_options *recipe = &r->model->recipe;
    const double own = kith_option_number(recipe, r->rival.option);
    kith_matrix values;
    kith_fit_result second;
    lesson.stage = "training with a second setting";
    KITH_TRY(kith_matrix_clone(net->arena, net->device, net->values, KITH_F32, &values));
    KITH_TRY(kith_json_set(recipe->given, r->rival.option, json_real(r->rival.value)));
    KITH_TRY(fit_afresh(r, lesson, &second));
    if (kith_is_better(second.verdict, result->verdict)) {
        *result = second;
        return KITH_OK;
    }
    KITH_TRY(kith_json_set(recipe->given, r->rival.option, json_real(own)));
    KITH_TRY(kith_matrix_assign(net->values, values));
    return kith_net_refresh(net);
}

static kith_status train_member(run *r, int member)
{
    KITH_SCRATCH(scratch);
    const kith_options *recipe = &r->model->recipe;
    const int members = kith_recipe_members(recipe);
    kith_net net = {.arena = &scratch, .device = r->setting.device}, twin;
    kith_lesson lesson = lesson_of(r);
    lesson.net = &net;
    lesson.class_weights = r->model->class_weights;
    lesson.key = kith_random(kith_recipe_key(recipe, "members"), (uint64_t)member);
    lesson.stage = "training";
    if (members > 1)
        KITH_TRY(kith_format(r->arena, (char **)&lesson.stage, "training %d of %d", member + 1,
                             members));
    if (member == 0 && takes_whole_batches(r)) KITH_TRY(kith_hold_margin(&scratch));
    KITH_TRY(choose_examples(&scratch, r, member, &lesson.train));
    KITH_TRY(build_nets(r, &lesson, &twin));

    kith_fit_result result;
    KITH_TRY(fit_afresh(r, lesson, &result));
    if (member == 0 && r->rival.option && lesson.valid.count)
        KITH_TRY(try_rival(r, lesson, &result));
    if (r->valid_sums.data)
        KITH_TRY(kith_infer(lesson.judge, r->cast.valid, r->model->decision.multi,
                            result.verdict.sharpness, 1 / (float)members, r->valid_sums));
    return keep_member(r, member, &net, &result);
}

static kith_status train_members(run *r)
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

    kith_status status = train_member(r, 0);
    if (status == KITH_ENOMEM && takes_whole_batches(r) && !kith_job_shares_memory()) {
        kith_note("a batch of all the training nodes does not fit the memory budget, so each has "
                  "%d of them",
                  KITH_USUAL_BATCH);
        json_array_clear(json_object_get(model->archive.about, "members"));
        KITH_TRY(kith_option_choose(&model->recipe, "batch", KITH_USUAL_BATCH));
        status = train_member(r, 0);
    }
    for (int member = 1; status == KITH_OK && member < kith_recipe_members(&model->recipe);
         member++)
        status = train_member(r, member);
    return status;
}

static kith_status score_validation(const run *r, float *probabilities)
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

static kith_status calibrate_and_report(run *r, json_t *report)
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
static kith_status open_surveys(run *r)
{
    const kith_course *course = r->course;
    kith_model *model = r->model;
    kith_survey *survey;
    KITH_TRY(kith_survey_open(r->arena, course->graph, &model->protocol, &survey));
    r->setting = (kith_setting){model->family,  course->device,  survey,
                                &model->recipe, &model->archive, .rival = &r->rival};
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
    run r = {&scratch, course, .model = model};
    KITH_TRY(kith_model_begin(arena, course, model));
    if (course->teacher)
        KITH_TRY(kith_json_set(model->archive.about, "teacher", json_incref(course->teacher)));
    KITH_TRY(open_surveys(&r));
    KITH_TRY(prepare(&r));
    if (course->encoders_only) {
        json_object_del(model->recipe.given, "ensemble");
        return kith_options_set(&model->recipe, "calibrate", "none");
    }

    r.prepared = kith_now();
    if (model->family->open) KITH_TRY(train_members(&r));
    const double trained = kith_now();
    const kith_lesson lesson = lesson_of(&r);
    if (kith_model_smooths(model))
        KITH_TRY(kith_smoothing_fit(model, &r.valid_setting, &lesson, r.cast.valid_list));
    if (r.cast.valid.count) KITH_TRY(calibrate_and_report(&r, report));
    if (model->family == &kith_neighbours_family)
        KITH_TRY(kith_store_summaries(course->device, model, course->graph));
    return kith_json_set(report, "timings",
                         json_pack("{sf sf sf}", "inputs", r.prepared - started, "training",
                                   trained - r.prepared, "step", r.step_seconds));
}
