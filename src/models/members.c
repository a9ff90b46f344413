#include "models/members.h"

#include "base/hash.h"
#include "base/job.h"
#include "base/random.h"
#include "base/ranks.h"
#include "models/decisions.h"
#include "nn/validator.h"

#include <string.h>
#include <sys/stat.h>

/* An ensemble with more bytes of weights than this is stored as shards. */
#define LARGEST_SINGLE_FILE (256 << 20)

kith_lesson kith_lesson_of(const kith_run *r)
{
    return (kith_lesson){.targets = r->cast.targets,
                         .valid_targets = r->cast.valid_targets,
                         .criterion = kith_criterion_of(r->model),
                         .valid = r->cast.judged,
                         .schedule.calibrate =
                             !kith_option_is(&r->model->recipe, "calibrate", "none")};
}

static kith_status choose_examples(kith_arena *arena, const kith_run *r, int member,
                                   kith_examples *out)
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

static kith_status keep_member(kith_run *r, int member, const kith_net *net,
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

static bool takes_whole_batches(const kith_run *r)
{
    return r->model->family->whole_batches && !kith_option_given(&r->model->recipe, "batch");
}

static bool has_rival(const kith_run *r)
{
    return r->rival.option && r->cast.judged.count;
}

/* The validation nodes need a twin where the net is fixed to the training nodes, or to their graph.
 */
static kith_status build_nets(const kith_run *r, kith_lesson *lesson, kith_net *twin)
{
    kith_net *net = lesson->judge = lesson->net;
    kith_examples judged;
    net->fixed = takes_whole_batches(r);
    lesson->batch =
        net->fixed ? lesson->train.count
                   : kith_min(kith_option_integer(&r->model->recipe, "batch"), lesson->train.count);
    net->batch = kith_ceil_div(lesson->batch, kith_rank_count());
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

static kith_status fit_afresh(const kith_run *r, kith_lesson lesson, kith_fit_result *result)
{
    kith_net *net = lesson.net;
    const bool calibrates = lesson.schedule.calibrate;
    KITH_TRY(r->model->family->schedule(net->arena, &r->model->recipe, r->cast.training,
                                        kith_ceil_div(lesson.train.count, lesson.batch),
                                        &lesson.schedule));
    lesson.schedule.calibrate = calibrates;
    if (r->cast.weights) lesson.schedule.weights = r->cast.weights;
    char *recipe;
    KITH_TRY(kith_json_text(net->arena, r->model->recipe.given, JSON_COMPACT, &recipe));
    if (r->identity)
        lesson.identity = kith_hash(r->identity + lesson.key + (uint64_t)kith_rank_count(), recipe,
                                    strlen(recipe));
    KITH_TRY(kith_net_initialise(net, kith_stream(lesson.key, "weights")));
    return kith_fit(net->arena, &lesson, result);
}

/* Trains again with the rival setting, and leaves the winner in the net and the recipe. */
static kith_status try_rival(kith_run *r, kith_lesson lesson, kith_fit_result *result)
{
    kith_net *net = lesson.net;
    kith_options *recipe = &r->model->recipe;
    const double own = kith_option_number(recipe, r->rival.option);
    kith_matrix values;
    kith_fit_result second;
    lesson.stage = "training with a second setting";
    KITH_TRY(kith_matrix_clone(net->arena, net->device, net->values, KITH_F32, &values));
    KITH_TRY(kith_json_set(recipe->given, r->rival.option, json_real(r->rival.value)));
    const kith_status status = fit_afresh(r, lesson, &second);
    if (status == KITH_OK && kith_is_better(second.verdict, result->verdict)) {
        *result = second;
        return KITH_OK;
    }
    KITH_TRY(kith_json_set(recipe->given, r->rival.option, json_real(own)));
    KITH_TRY(status);
    KITH_TRY(kith_matrix_assign(net->values, values));
    return kith_net_refresh(net);
}

/* A member that has been trained. */
typedef struct {
    kith_net net, twin;
    kith_fit_result result;
    kith_matrix valid; /* its share of valid_sums */
} graduate;

static kith_status train_member(kith_arena *arena, kith_run *r, int member, graduate *out)
{
    const kith_options *recipe = &r->model->recipe;
    const int members = kith_recipe_members(recipe);
    kith_lesson lesson = kith_lesson_of(r);
    *out = (graduate){.net = {.arena = arena, .device = r->setting.device}};
    lesson.net = &out->net;
    lesson.class_weights = r->model->class_weights;
    lesson.key = kith_random(kith_recipe_key(recipe, "members"), (uint64_t)member);
    lesson.began = r->prepared;
    lesson.stage = "training";
    if (members > 1)
        KITH_TRY(kith_format(r->arena, (char **)&lesson.stage, "training %d of %d", member + 1,
                             members));
    if (!r->batch_is_settled && takes_whole_batches(r)) KITH_TRY(kith_hold_margin(arena));
    KITH_TRY(choose_examples(arena, r, member, &lesson.train));
    KITH_TRY(build_nets(r, &lesson, &out->twin));
    KITH_TRY(fit_afresh(r, lesson, &out->result));
    if (member == 0 && has_rival(r)) KITH_TRY(try_rival(r, lesson, &out->result));
    if (!r->valid_sums.data) return KITH_OK;
    KITH_TRY(kith_matrix_new(arena, r->setting.device, r->valid_sums.rows, r->valid_sums.cols,
                             KITH_F32, &out->valid));
    KITH_TRY(kith_infer(lesson.judge, r->cast.valid, r->model->decision.multi,
                        out->result.verdict.sharpness, 1 / (float)members, out->valid));
    return kith_ranks_merge(out->valid.data, kith_matrix_bytes(out->valid));
}

static kith_status train_alone(kith_arena *arena, kith_run *r, int member, graduate *out)
{
    KITH_SCRATCH(scratch);
    KITH_TRY(kith_ranks_apart(&scratch));
    return train_member(arena, r, member, out);
}

/* Whole batches give way, on every rank, where they do not fit on one. A rank with no member has
 * none to train, but takes part. */
static kith_status train_what_fits(kith_arena *arena, kith_run *r, int member, graduate *out)
{
    const kith_status status = member < 0 ? KITH_OK : train_alone(arena, r, member, out);
    if (r->batch_is_settled || !takes_whole_batches(r) || kith_job_shares_memory()) return status;
    int64_t fits = status != KITH_ENOMEM;
    r->batch_is_settled = true;
    if (fits) KITH_TRY(status);
    KITH_TRY(kith_ranks_least(&fits));
    if (fits) return KITH_OK;
    kith_note(
        "a batch of all the training nodes does not fit the memory budget, so each has %d of them",
        KITH_USUAL_BATCH);
    kith_arena_clear(arena);
    KITH_TRY(kith_option_choose(&r->model->recipe, "batch", KITH_USUAL_BATCH));
    return member < 0 ? KITH_OK : train_alone(arena, r, member, out);
}

/* Rank 0 receives another's graduate in place of its own, which has the same shapes. */
static kith_status hand_in(graduate *g, int from)
{
    KITH_SCRATCH(scratch);
    char *curve;
    KITH_TRY(kith_json_text(&scratch, g->result.curve, JSON_COMPACT, &curve));
    size_t length = strlen(curve);
    KITH_TRY(kith_ranks_hand_in(&length, sizeof length, from));
    if (kith_own_rank() == 0) KITH_TRY(KITH_ALLOC(&scratch, &curve, (int64_t)length));
    KITH_TRY(kith_ranks_hand_in(curve, (int64_t)length, from));
    KITH_TRY(kith_ranks_hand_in(&g->result, sizeof g->result, from));
    KITH_TRY(kith_ranks_hand_in(g->net.values.data, kith_matrix_bytes(g->net.values), from));
    KITH_TRY(kith_ranks_hand_in(g->valid.data, kith_matrix_bytes(g->valid), from));
    return kith_json_parse(g->net.arena, (kith_string){curve, length}, 0, 1, &g->result.curve);
}

static kith_status admit(kith_run *r, int member, const graduate *g)
{
    if (g->valid.data)
        KITH_TRY(kith_matrix_copy((kith_copy){r->valid_sums, g->valid, .count = g->valid.rows,
                                              .scale = 1, .accumulate = true}));
    return keep_member(r, member, &g->net, &g->result);
}

/* Rank i trains member first + i. */
static kith_status train_wave(kith_run *r, int first, int count)
{
    KITH_SCRATCH(scratch);
    const int rank = kith_own_rank();
    graduate g = {0};
    KITH_TRY(train_what_fits(&scratch, r, rank < count ? first + rank : -1, &g));
    if (rank >= count) return KITH_OK;
    if (rank > 0) return hand_in(&g, rank);
    for (int from = 0; from < count; from++) {
        if (from) KITH_TRY(hand_in(&g, from));
        KITH_TRY(admit(r, first + from, &g));
    }
    return KITH_OK;
}

/* Each rank needs two rows of a batch, for batch norm. */
static bool shares_batches(const kith_run *r)
{
    const kith_options *recipe = &r->model->recipe;
    const int64_t batch = kith_option_integer(recipe, "batch"), ranks = kith_rank_count();
    if (ranks == 1 || kith_recipe_members(recipe) > 1) return false;
    if (batch >= 2 * ranks && batch < r->cast.training.count) return true;
    kith_note("one rank trains the network: to share it, --batch must be at least %lld and below "
              "the %lld training nodes",
              2 * (long long)ranks, (long long)r->cast.training.count);
    return false;
}

kith_status kith_train_members(kith_run *r)
{
    KITH_SCRATCH(scratch);
    kith_options *recipe = &r->model->recipe;
    const int members = kith_recipe_members(recipe);
    int first = 0;
    if (shares_batches(r)) {
        graduate g;
        KITH_TRY(train_member(&scratch, r, 0, &g));
        return kith_own_rank() == 0 ? admit(r, 0, &g) : KITH_OK;
    }
    /* The first member's verdict on a rival setting binds the others. */
    if (has_rival(r)) {
        KITH_TRY(train_wave(r, first++, 1));
        double chosen = kith_option_number(recipe, r->rival.option);
        KITH_TRY(kith_ranks_share(&chosen, sizeof chosen, 0));
        KITH_TRY(kith_json_set(recipe->given, r->rival.option, json_real(chosen)));
    }
    for (; first < members; first += kith_rank_count())
        KITH_TRY(train_wave(r, first, (int)kith_min(kith_rank_count(), members - first)));
    return KITH_OK;
}
