/* Running a stored model over a graph. */
#include "base/job.h"
#include "base/ranks.h"
#include "models/neighbours.h"
#include "models/packed.h"
#include "models/smooth.h"
#include "nn/calibration.h"

#include <string.h>

/* A page's inputs and probabilities take at most this share of the memory that is left. */
enum { PAGE_SHARE = 3, SMALLEST_PAGE = 1024, BATCH = 512, MARGIN_SHARE = 4 };

#define LEAST_INPUT_BYTES ((int64_t)4 << 30)

kith_status kith_hold_margin(kith_arena *arena)
{
    if (kith_job_shares_memory()) return KITH_OK; /* their parent holds one for all */
    return kith_memory_withhold(arena,
                                kith_clamp(kith_memory_available() / MARGIN_SHARE, 0, 1LL << 32));
}

kith_status kith_collect(void *collector, const uint32_t *nodes, int64_t count,
                         float *probabilities)
{
    kith_collector *to = collector;
    (void)nodes;
    to->next =
        mempcpy(to->next, probabilities, (size_t)(count * to->classes) * sizeof *probabilities);
    return KITH_OK;
}

static kith_status add_member(const kith_model *model, kith_inputs *inputs, kith_net *net,
                              int member, kith_matrix sums)
{
    KITH_SCRATCH(scratch);
    if (inputs->select_member) KITH_TRY(inputs->select_member(inputs, member, NULL, NULL));
    KITH_TRY(kith_model_load_member(model, member, net));
    if (kith_model_is_int8(model)) KITH_TRY(kith_net_make_whole(&scratch, net));
    return kith_infer(net, (kith_examples){.count = sums.rows}, model->decision.multi,
                      kith_model_sharpness(model, member),
                      1 / (float)kith_recipe_members(&model->recipe), sums);
}

static kith_status run_packed(const kith_model *model, const kith_setting *setting,
                              const uint32_t *nodes, int64_t count, float *probabilities)
{
    KITH_SCRATCH(scratch);
    kith_mixed rows;
    KITH_TRY(kith_direct_rows(&scratch, setting, nodes, count, &rows));
    return kith_packed_score(setting->device, model, &rows, probabilities);
}

static kith_status run_nets(const kith_model *model, const kith_setting *setting,
                            const uint32_t *nodes, int64_t count, float *probabilities)
{
    KITH_SCRATCH(scratch);
    const int64_t classes = model->decision.classes;
    const bool whole = model->family->whole_batches;
    kith_inputs *inputs;
    kith_matrix sums;
    kith_net net = {&scratch, setting->device, whole ? count : BATCH, .fixed = whole};
    if (whole && count > SMALLEST_PAGE) KITH_TRY(kith_hold_margin(&scratch));

    KITH_TRY(model->family->open(&scratch, setting, nodes, count, &inputs));
    KITH_TRY(
        kith_net_finish(&net, inputs->build(inputs, &net, (kith_examples){.count = count}), false));
    KITH_TRY(kith_matrix_new(&scratch, setting->device, count, classes, KITH_F32, &sums));
    for (int member = 0; member < kith_recipe_members(&model->recipe); member++)
        KITH_TRY(add_member(model, inputs, &net, member, sums));
    KITH_TRY(kith_ranks_merge(sums.data, kith_matrix_bytes(sums)));
    return kith_matrix_assign(kith_host_matrix(probabilities, KITH_F32, count, classes), sums);
}

/* Each page repeats some of the propagation. So stored inputs, which can go to disk, may take more
 * than their share. */
static kith_status choose_page(const kith_model *model, const kith_setting *setting, int64_t *page)
{
    const json_t *width = json_object_get(model->archive.about, "input_width");
    const int64_t input_bytes =
        model->family->stores_inputs ? 4 * kith_max(json_integer_value(width), 0) : 0;
    const int64_t output_bytes = 2 * model->decision.classes * (int64_t)sizeof(float);
    int64_t room;
    KITH_TRY(kith_ranks_memory(&room));
    room /= PAGE_SHARE;
    const int64_t input_room = setting->packs ? room : kith_max(room, LEAST_INPUT_BYTES);
    *page = kith_max(kith_min(room / output_bytes, input_room / (input_bytes + output_bytes)),
                     SMALLEST_PAGE);
    return KITH_OK;
}

/* For models whose inputs each rank makes by itself. A graph network holds the neighbourhoods of
 * all that it scores at once: so it takes one snapshot at a time, and at most *most nodes, which is
 * halved until they fit. */
static kith_status run_own_part(const kith_model *model, const kith_setting *setting,
                                const uint32_t *nodes, kith_portion own, int64_t *most,
                                float *probabilities)
{
    KITH_SCRATCH(scratch);
    const bool whole = model->family->whole_batches;
    KITH_TRY(kith_ranks_apart(&scratch));
    for (int64_t first = own.first, end = own.first + own.count; first < end;) {
        int64_t size = kith_min(*most, end - first);
        if (whole) size = kith_survey_view_size(setting->survey, nodes + first, size);
        const kith_status status = (setting->packs ? run_packed : run_nets)(
            model, setting, nodes + first, size, probabilities + first * model->decision.classes);
        if (status == KITH_ENOMEM && whole && size > 1) {
            *most = size / 2;
            continue;
        }
        KITH_TRY(status);
        first += size;
    }
    return KITH_OK;
}

kith_status kith_score_members(const kith_model *model, const kith_setting *given,
                               const uint32_t *nodes, int64_t count, kith_scored receive,
                               void *user)
{
    KITH_SCRATCH(of_all_pages);
    kith_setting setting = *given;
    kith_pages pages = {&of_all_pages, nodes, .count = count};
    int64_t page;
    KITH_TRY(choose_page(model, given, &page));
    if (page < count || model->family->whole_batches) setting.pages = &pages;
    for (int64_t first = 0, most = page; first < count; first += page) {
        KITH_SCRATCH(scratch);
        const int64_t size = kith_min(page, count - first), cells = size * model->decision.classes;
        float *probabilities;
        KITH_TRY(KITH_ALLOC(&scratch, &probabilities, cells));
        if (model->family->whole_batches || setting.packs) {
            KITH_TRY(run_own_part(model, &setting, nodes + first, kith_own_part(size, 1), &most,
                                  probabilities));
            KITH_TRY(kith_ranks_merge(probabilities, cells * (int64_t)sizeof *probabilities));
        } else {
            KITH_TRY(run_nets(model, &setting, nodes + first, size, probabilities));
        }
        KITH_TRY(kith_undo_class_weights(&model->decision, probabilities, size));
        KITH_TRY(receive(user, nodes + first, size, probabilities));
    }
    return KITH_OK;
}

typedef struct {
    const kith_model *model;
    kith_scored receive;
    void *user;
} finishing;

static kith_status finish_page(void *user, const uint32_t *nodes, int64_t count,
                               float *probabilities)
{
    const finishing *to = user;
    const kith_model *model = to->model;
    const int64_t classes = model->decision.classes;
    int64_t broken = 0;
#pragma omp parallel for reduction(+ : broken)
    for (int64_t i = 0; i < count; i++)
        broken += !kith_finish_probabilities(&model->decision, model->class_odds,
                                             probabilities + i * classes);
    if (broken)
        return kith_fail(KITH_EDATA, "the model's scores overflow: the features are far larger "
                                     "than those it was trained on");
    return to->receive(to->user, nodes, count, probabilities);
}

kith_status kith_model_score(kith_device *device, kith_model *model, const kith_graph *graph,
                             uint32_t *nodes, int64_t count, kith_scored receive, void *user)
{
    KITH_SCRATCH(scratch);
    kith_survey *survey;
    finishing finish = {model, receive, user};
    if (count == 0) return KITH_OK;
    KITH_TRY(kith_survey_open(&scratch, graph, &model->protocol, &survey));
    KITH_TRY(kith_survey_sort(survey, nodes, count));
    const kith_setting setting = {model->family,
                                  device,
                                  survey,
                                  &model->recipe,
                                  .archive = &model->archive,
                                  .samples = model->samples,
                                  .packs = kith_can_pack(model)};
    if (!kith_model_smooths(model))
        return kith_score_members(model, &setting, nodes, count, finish_page, &finish);

    float *probabilities;
    KITH_TRY(KITH_ALLOC(&scratch, &probabilities, count * model->decision.classes));
    KITH_TRY(kith_smooth(model, &setting, nodes, count, probabilities));
    return finish_page(&finish, nodes, count, probabilities);
}
