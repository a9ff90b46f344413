/* Training a model of any family: its inputs, each member, calibration, and the file. */
#include "base/file.h"
#include "base/job.h"
#include "base/random.h"
#include "graph/classes.h"
#include "models/protocol.h"
#include "models/scores.h"
#include "nn/calibration.h"

#include <string.h>
#include <sys/stat.h>

/* An ensemble with more bytes of weights than this is stored as shards. */
#define LARGEST_SINGLE_FILE (256 << 20)

/* Examples are the training nodes, and then the validation nodes. */
typedef struct {
    kith_arena *arena;
    kith_model model;
    kith_setting setting;
    const kith_graph *graph;
    const char *path;

    uint32_t *nodes;
    kith_training_nodes training;
    kith_examples valid;
    kith_csr targets, valid_truth;
    kith_inputs *inputs;
    kith_matrix valid_sums; /* the ensemble's probabilities */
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
    if (!periods) return KITH_OK;

    int64_t *own;
    KITH_TRY(KITH_ALLOC(r->arena, &own, r->training.count));
    for (int64_t i = 0; i < r->training.count; i++) own[i] = periods[r->nodes[i]];
    r->training.periods = own;
    return KITH_OK;
}

static kith_status do_without_validation(kith_options *recipe)
{
    if (kith_option_given(recipe, "calibrate") && !kith_option_is(recipe, "calibrate", "none"))
        return kith_fail(KITH_EUSAGE,
                         "--calibrate needs validation labels that are not trained on");
    if (!kith_option_is(recipe, "train-on", "train,valid"))
        kith_note("there are no validation labels, so training cannot stop early or be calibrated");
    return kith_options_set(recipe, "calibrate", "none");
}

static kith_status prepare_inputs(run *r)
{
    KITH_SCRATCH(scratch);
    const kith_family *family = r->model.family;
    kith_view view;
    KITH_TRY(kith_progress("fitting encoders", 0, 0));
    if (r->valid.count == 0) KITH_TRY(do_without_validation(&r->model.recipe));
    KITH_TRY(kith_view_for_fitting(&scratch, r->setting.survey, &view));
    KITH_TRY(family->fit(&r->setting, &view, r->training));
    kith_arena_clear(&scratch);
    KITH_TRY(family->open(r->arena, &r->setting, r->nodes, r->targets.rows, &r->inputs));

    json_t *about = r->model.archive.about, *blocks = r->inputs->blocks;
    json_int_t width = 0;
    for (size_t i = 0; i < json_array_size(blocks); i++)
        width += json_integer_value(json_object_get(json_array_get(blocks, i), "width"));
    KITH_TRY(kith_json_set(about, "training_nodes", json_integer(r->training.count)));
    KITH_TRY(kith_json_set(about, "input_width", json_integer(width)));
    KITH_TRY(kith_json_set(about, "inputs", json_incref(blocks)));
    KITH_TRY(kith_json_set(about, "members", json_array()));
    return kith_matrix_new(r->arena, r->setting.device, r->valid.count, r->targets.cols, KITH_F32,
                           &r->valid_sums);
}

/* A validation node whose classes were never trained on has no loss to judge by. */
static kith_status choose_examples(kith_arena *arena, run *r, int member, kith_lesson *lesson)
{
    uint32_t *train, *valid;
    KITH_TRY(KITH_ALLOC(arena, &train, r->training.count));
    KITH_TRY(KITH_ALLOC(arena, &valid, r->valid.count));
    lesson->train = (kith_examples){train, r->training.count};
    lesson->valid = (kith_examples){valid, 0};
    for (int64_t i = 0; i < r->training.count; i++) train[i] = (uint32_t)i;
    for (int64_t i = 0; i < r->valid.count; i++)
        if (kith_csr_degree(&r->targets, r->valid.ids[i]))
            valid[lesson->valid.count++] = r->valid.ids[i];
    return r->inputs->select_member
               ? r->inputs->select_member(r->inputs, member, train, &lesson->train.count)
               : KITH_OK;
}

static kith_status keep_member(run *r, int member, const kith_net *net,
                               const kith_fit_result *result)
{
    kith_model *model = &r->model;
    const int64_t members = kith_option_integer(&model->recipe, "ensemble");
    const int64_t size = kith_net_size(net);
    if (member == 0 && members > 1 &&
        members * size * (int64_t)sizeof(float) > LARGEST_SINGLE_FILE) {
        model->folder = r->path;
        if (mkdir(r->path, ACCESSPERMS) != 0) return kith_fail_errno("cannot create %s", r->path);
    }
    KITH_TRY(kith_json_set(model->archive.about, "parameters", json_integer(size)));
    KITH_TRY(kith_json_append(json_object_get(model->archive.about, "members"),
                              json_pack("{sI sI sf sO}", "steps", (json_int_t)result->steps,
                                        "kept_step", (json_int_t)result->kept_step, "sharpness",
                                        (double)result->sharpness, "curve", result->curve)));
    r->step_seconds = result->step_seconds;
    return kith_model_save_member(model, member, net);
}

static kith_status train_member(run *r, int member)
{
    KITH_SCRATCH(scratch);
    const kith_options *recipe = &r->model.recipe;
    const int64_t members = kith_option_integer(recipe, "ensemble");
    kith_net net = {.arena = &scratch, .device = r->setting.device};
    kith_lesson lesson = {.net = &net,
                          .feeder = &r->inputs->feeder,
                          .targets = r->targets,
                          .multi = r->model.decision.multi,
                          .key = kith_random(kith_recipe_key(recipe, "members"), (uint64_t)member),
                          .stage = "training"};
    if (members > 1)
        KITH_TRY(kith_format(r->arena, (char **)&lesson.stage, "training %d of %lld", member + 1,
                             (long long)members));
    KITH_TRY(choose_examples(&scratch, r, member, &lesson));

    const int64_t batch = kith_min(kith_option_integer(recipe, "batch"), lesson.train.count);
    kith_fit_result result;
    if (batch == 1 && kith_recipe_norm(recipe) == KITH_NORM_BATCH)
        return kith_fail(KITH_EUSAGE, "--norm batch needs a batch of two nodes or more");
    KITH_TRY(r->model.family->schedule(&scratch, recipe, r->training,
                                       kith_ceil_div(lesson.train.count, batch), &lesson.schedule));
    lesson.schedule.calibrate = !kith_option_is(recipe, "calibrate", "none");
    KITH_TRY(kith_net_finish(&net, r->inputs->build(r->inputs, &net, batch), true));
    KITH_TRY(kith_net_initialise(&net, kith_stream(lesson.key, "weights")));
    KITH_TRY(kith_fit(&scratch, &lesson, &result));
    KITH_TRY(kith_infer(&net, lesson.feeder, r->valid, lesson.multi, result.sharpness,
                        1 / (float)members, r->valid_sums));
    return keep_member(r, member, &net, &result);
}

static kith_status fit_class_odds(run *r, float *probabilities)
{
    const kith_decision *decision = &r->model.decision;
    float *odds;
    KITH_TRY(KITH_ALLOC(r->arena, &odds, decision->classes));
    KITH_TRY(kith_fit_class_odds(decision, probabilities, &r->valid_truth, odds));
    for (float *row = probabilities; row < probabilities + r->valid.count * decision->classes;
         row += decision->classes)
        kith_apply_class_odds(decision, odds, row, row);
    return kith_archive_put(&r->model.archive, r->setting.device, "classes", "odds",
                            kith_host_matrix(odds, KITH_F32, 1, decision->classes));
}

static kith_status calibrate_and_score(run *r, json_t *report)
{
    kith_model *model = &r->model;
    const int64_t count = r->valid.count, classes = model->decision.classes;
    float *probabilities;
    kith_tally tally;
    KITH_TRY(KITH_ALLOC(r->arena, &probabilities, count * classes));
    KITH_TRY(kith_matrix_assign(kith_host_matrix(probabilities, KITH_F32, count, classes),
                                r->valid_sums));
    KITH_TRY(kith_tally_new(r->arena, &model->decision, r->valid_truth.cols, &tally));
    if (kith_option_is(&model->recipe, "calibrate", "drift"))
        KITH_TRY(fit_class_odds(r, probabilities));
    if (model->decision.multi) kith_fit_threshold(&tally, probabilities, &r->valid_truth);
    model->decision = tally.decision;

    for (int64_t i = 0; i < count; i++)
        kith_tally_add(&tally, probabilities + i * classes, &r->valid_truth, i);
    return kith_scores_report(model, &tally, "valid", NULL, report);
}

kith_status kith_model_train(kith_device *device, const kith_graph *graph, json_t *given,
                             const char *path, json_t *report)
{
    KITH_SCRATCH(scratch);
    const double started = kith_now();
    run r = {.arena = &scratch, .graph = graph, .path = path};
    kith_survey *survey;
    KITH_TRY(kith_model_begin(&scratch, graph, given, &r.model));
    KITH_TRY(kith_survey_open(&scratch, graph, &r.model.protocol, &survey));
    r.setting = (kith_setting){device, survey, &r.model.recipe, &r.model.archive};
    KITH_TRY(list_examples(&r));
    KITH_TRY(prepare_inputs(&r));

    const double prepared = kith_now();
    for (int member = 0; member < kith_option_integer(&r.model.recipe, "ensemble"); member++)
        KITH_TRY(train_member(&r, member));
    if (r.valid.count) KITH_TRY(calibrate_and_score(&r, report));
    KITH_TRY(kith_json_set(report, "timings",
                           json_pack("{sf sf sf}", "inputs", prepared - started, "training",
                                     kith_now() - prepared, "step", r.step_seconds)));
    KITH_TRY(kith_model_save(&r.model, path));
    return kith_model_describe(&r.model, report);
}
