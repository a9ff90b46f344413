/* Training a model of any family: its inputs, each member, calibration, and the file. */
#include "base/file.h"
#include "base/job.h"
#include "base/random.h"
#include "graph/classes.h"
#include "models/decisions.h"
#include "models/protocol.h"
#include "models/scores.h"
#include "models/smooth.h"
#include "nn/calibration.h"
#include "nn/validator.h"

#include <string.h>
#include <sys/stat.h>

/* An ensemble with more bytes of weights than this is stored as shards. */
#define LARGEST_SINGLE_FILE (256 << 20)

/* Examples are the training nodes, and then the validation nodes. */
typedef struct {
    kith_arena *arena;
    kith_model model;
    kith_setting setting;
    kith_rival rival;
    const kith_graph *graph;
    const char *path;

    uint32_t *nodes;
    kith_training_nodes training;
    kith_examples valid;
    kith_examples judged; /* those of valid with a class that was trained on, and so a loss */
    kith_csr targets, valid_truth;
    kith_inputs *inputs;
    kith_matrix valid_sums; /* the ensemble's probabilities, where they come with training */
    double prepared;        /* when the inputs were ready */
    double step_seconds;
} run;

static kith_status list_split(run *r, unsigned splits, uint32_t *out, int64_t *count)
{
    KITH_SCRATCH(scratch);
    uint32_t *nodes;
    KITH_TRY(kith_nodes_in(&scratch, r->graph, splits, true, &nodes, count));
    memcpy(out, nodes, (size_t)*count * sizeof *out);
    return kith_survey_sort(r->setting.survey, out, *count);
}

static kith_status list_examples(run *r)
{
    const kith_protocol *protocol = &r->model.protocol;
    const int64_t *periods = kith_survey_periods(r->setting.survey);
    KITH_TRY(KITH_ALLOC(r->arena, &r->nodes, r->graph->labels.of_node.rows));
    KITH_TRY(list_split(r, protocol->label_splits, r->nodes, &r->training.count));
    uint32_t *valid = r->nodes + r->training.count, *ids;
    KITH_TRY(
        list_split(r, 1U << KITH_SPLIT_VALID & ~protocol->label_splits, valid, &r->valid.count));

    const int64_t count = r->training.count + r->valid.count;
    KITH_TRY(kith_labels_of(r->arena, r->graph, &protocol->classes,
                            (kith_label_request){r->nodes, count, ~0U, .known_only = true},
                            &r->targets));
    KITH_TRY(kith_labels_of(r->arena, r->graph, &protocol->classes,
                            (kith_label_request){valid, r->valid.count, .splits = ~0U},
                            &r->valid_truth));
    KITH_TRY(KITH_ALLOC(r->arena, &ids, r->valid.count));
    for (int64_t i = 0; i < r->valid.count; i++) ids[i] = (uint32_t)(r->training.count + i);
    r->valid.ids = ids;
    KITH_TRY(KITH_ALLOC(r->arena, &ids, r->valid.count));
    for (int64_t i = r->training.count; i < count; i++)
        if (kith_csr_degree(&r->targets, i)) ids[r->judged.count++] = (uint32_t)i;
    r->judged.ids = ids;
    if (!periods) return KITH_OK;

    int64_t *own;
    KITH_TRY(KITH_ALLOC(r->arena, &own, r->training.count));
    for (int64_t i = 0; i < r->training.count; i++) own[i] = periods[r->nodes[i]];
    r->training.periods = own;
    return KITH_OK;
}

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
    kith_model *model = &r->model;
    kith_csr labels = r->targets;
    kith_view view;
    labels.rows = r->training.count;
    KITH_TRY(kith_progress("fitting encoders", 0, 0));
    if (r->valid.count == 0) KITH_TRY(do_without_validation(&model->recipe));
    KITH_TRY(kith_decisions_begin(r->arena, model, &labels));
    KITH_TRY(kith_view_for_fitting(&scratch, r->setting.survey, &view));
    KITH_TRY(model->family->fit(&r->setting, &view, r->training));
    KITH_TRY(
        kith_json_set(model->archive.about, "training_nodes", json_integer(r->training.count)));
    KITH_TRY(kith_json_set(model->archive.about, "members", json_array()));
    const bool shifts = r->training.periods || model->class_weights;
    return kith_option_choose_text(&model->recipe, "calibrate", shifts ? "drift" : "temperature");
}

static kith_lesson lesson_of(const run *r)
{
    return (kith_lesson){.targets = r->targets,
                         .criterion = kith_criterion_of(&r->model),
                         .valid = r->judged,
                         .schedule.calibrate =
                             !kith_option_is(&r->model.recipe, "calibrate", "none")};
}

static kith_status choose_examples(kith_arena *arena, const run *r, int member, kith_examples *out)
{
    uint32_t *train;
    KITH_TRY(KITH_ALLOC(arena, &train, r->training.count));
    *out = (kith_examples){train, r->training.count};
    for (int64_t i = 0; i < r->training.count; i++) train[i] = (uint32_t)i;
    return r->inputs->select_member
               ? r->inputs->select_member(r->inputs, member, train, &out->count)
               : KITH_OK;
}

static kith_status keep_member(run *r, int member, const kith_net *net,
                               const kith_fit_result *result)
{
    kith_model *model = &r->model;
    const int64_t members = kith_recipe_members(&model->recipe);
    const int64_t size = kith_net_size(net);
    if (member == 0 && members > 1 &&
        members * size * (int64_t)sizeof(float) > LARGEST_SINGLE_FILE) {
        model->folder = r->path;
        if (mkdir(r->path, ACCESSPERMS) != 0) return kith_fail_errno("cannot create %s", r->path);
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
    return r->model.family->whole_batches && !kith_option_given(&r->model.recipe, "batch");
}

/* A net that is fixed to the training nodes needs a twin for the validation nodes. */
static kith_status build_nets(const run *r, kith_lesson *lesson, kith_net *twin)
{
    kith_net *net = lesson->judge = lesson->net;
    kith_examples judged;
    net->fixed = takes_whole_batches(r);
    net->batch =
        net->fixed ? lesson->train.count
                   : kith_min(kith_option_integer(&r->model.recipe, "batch"), lesson->train.count);
    if (net->batch == 1 && kith_recipe_norm(&r->model.recipe) == KITH_NORM_BATCH)
        return kith_fail(KITH_EUSAGE, "--norm batch needs a batch of two nodes or more");
    KITH_TRY(kith_net_finish(net, r->inputs->build(r->inputs, net, lesson->train), true));
    if (!net->fixed || lesson->valid.count == 0) return KITH_OK;

    KITH_TRY(kith_judged_examples(net->arena, lesson, &judged));
    *twin = (kith_net){net->arena, net->device, judged.count, net, .fixed = true};
    lesson->judge = twin;
    return kith_net_finish(twin, r->inputs->build(r->inputs, twin, judged), false);
}

static kith_status fit_afresh(const run *r, kith_lesson lesson, kith_fit_result *result)
{
    kith_net *net = lesson.net;
    const bool calibrates = lesson.schedule.calibrate;
    KITH_TRY(r->model.family->schedule(net->arena, &r->model.recipe, r->training,
                                       kith_ceil_div(lesson.train.count, net->batch),
                                       &lesson.schedule));
    lesson.schedule.calibrate = calibrates;
    KITH_TRY(kith_net_initialise(net, kith_stream(lesson.key, "weights")));
    return kith_fit(net->arena, &lesson, result);
}

/* Trains again with the rival setting, and leaves the winner in the net and the recipe. */
static kith_status try_rival(run *r, kith_lesson lesson, kith_fit_result *result)
{
    kith_net *net = lesson.net;
    kith_options *recipe = &r->model.recipe;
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
    const kith_options *recipe = &r->model.recipe;
    const int members = kith_recipe_members(recipe);
    kith_net net = {.arena = &scratch, .device = r->setting.device}, twin;
    kith_lesson lesson = lesson_of(r);
    lesson.net = &net;
    lesson.class_weights = r->model.class_weights;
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
        KITH_TRY(kith_infer(&net, r->valid, r->model.decision.multi, result.verdict.sharpness,
                            1 / (float)members, r->valid_sums));
    return keep_member(r, member, &net, &result);
}

static kith_status train_members(run *r)
{
    KITH_SCRATCH(scratch);
    kith_model *model = &r->model;
    KITH_TRY(model->family->open(&scratch, &r->setting, r->nodes, r->targets.rows, &r->inputs));
    r->prepared = kith_now();

    json_t *blocks = r->inputs->blocks;
    json_int_t width = 0;
    for (size_t i = 0; i < json_array_size(blocks); i++)
        width += json_integer_value(json_object_get(json_array_get(blocks, i), "width"));
    KITH_TRY(kith_json_set(model->archive.about, "input_width", json_integer(width)));
    KITH_TRY(kith_json_set(model->archive.about, "inputs", json_incref(blocks)));
    /* A graph network's validation nodes are scored afterwards, with all of their neighbours. */
    if (!model->family->whole_batches && !kith_model_smooths(model))
        KITH_TRY(kith_matrix_new(r->arena, r->setting.device, r->valid.count, r->targets.cols,
                                 KITH_F32, &r->valid_sums));

    kith_status status = train_member(r, 0);
    if (status == KITH_ENOMEM && takes_whole_batches(r)) {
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

typedef struct {
    float *next;
    int64_t classes;
} collector;

static kith_status collect(void *user, const uint32_t *nodes, int64_t count, float *probabilities)
{
    collector *to = user;
    (void)nodes;
    to->next =
        mempcpy(to->next, probabilities, (size_t)(count * to->classes) * sizeof *probabilities);
    return KITH_OK;
}

static kith_status score_validation(const run *r, float *probabilities)
{
    const kith_model *model = &r->model;
    const uint32_t *nodes = r->nodes + r->training.count;
    const int64_t count = r->valid.count, classes = model->decision.classes;
    if (kith_model_smooths(model))
        return kith_smooth(model, &r->setting, nodes, count, probabilities);
    if (!r->valid_sums.data)
        return kith_score_members(model, &r->setting, nodes, count, collect,
                                  &(collector){probabilities, classes});
    KITH_TRY(kith_matrix_assign(kith_host_matrix(probabilities, KITH_F32, count, classes),
                                r->valid_sums));
    return kith_undo_class_weights(&model->decision, probabilities, count);
}

static kith_status calibrate_and_report(run *r, json_t *report)
{
    kith_model *model = &r->model;
    const int64_t count = r->valid.count, classes = model->decision.classes;
    float *probabilities;
    kith_tally tally;
    KITH_TRY(KITH_ALLOC(r->arena, &probabilities, count * classes));
    KITH_TRY(score_validation(r, probabilities));
    KITH_TRY(
        kith_decisions_fit(r->arena, r->setting.device, model, probabilities, &r->valid_truth));
    KITH_TRY(kith_tally_new(r->arena, &model->decision, r->valid_truth.cols, &tally));
    for (int64_t i = 0; i < count; i++)
        kith_tally_add(&tally, probabilities + i * classes, &r->valid_truth, i);

    const bool ranks =
        kith_is_binary(&model->decision) || kith_criterion_of(model).metric >= KITH_BY_ROC_AUC;
    const kith_ranked ranked = {probabilities, count, &r->valid_truth, NULL,
                                kith_model_min_precision(model)};
    return kith_scores_report(model, &tally, ranks ? &ranked : NULL, "valid", NULL, report);
}

kith_status kith_model_train(kith_device *device, const kith_graph *graph, json_t *given,
                             const char *path, json_t *report)
{
    KITH_SCRATCH(scratch);
    const double started = kith_now();
    run r = {.arena = &scratch, .graph = graph, .path = path};
    kith_model *model = &r.model;
    kith_survey *survey;
    KITH_TRY(kith_model_begin(&scratch, graph, given, model));
    KITH_TRY(kith_survey_open(&scratch, graph, &model->protocol, &survey));
    r.setting =
        (kith_setting){model->family, device, survey, &model->recipe, &model->archive, &r.rival};
    KITH_TRY(list_examples(&r));
    KITH_TRY(prepare(&r));

    r.prepared = kith_now();
    if (model->family->open) KITH_TRY(train_members(&r));
    const double trained = kith_now();
    const kith_lesson lesson = lesson_of(&r);
    if (kith_model_smooths(model))
        KITH_TRY(kith_smoothing_fit(model, &r.setting, &lesson, r.nodes));
    if (r.valid.count) KITH_TRY(calibrate_and_report(&r, report));
    KITH_TRY(kith_json_set(report, "timings",
                           json_pack("{sf sf sf}", "inputs", r.prepared - started, "training",
                                     trained - r.prepared, "step", r.step_seconds)));
    KITH_TRY(kith_model_save(device, model, path));
    return kith_model_describe(model, report);
}
