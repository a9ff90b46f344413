/* Running a stored model over a graph. */
#include "models/model.h"
#include "nn/calibration.h"

/* A page's inputs and probabilities take at most this share of the memory that is left. */
enum { PAGE_SHARE = 3, SMALLEST_PAGE = 1024 };

static kith_status add_member(const kith_model *model, kith_inputs *inputs, kith_net *net,
                              int member, kith_matrix sums)
{
    const json_t *members = json_object_get(model->archive.about, "members");
    const double sharpness =
        json_number_value(json_object_get(json_array_get(members, (size_t)member), "sharpness"));
    if (inputs->select_member) KITH_TRY(inputs->select_member(inputs, member, NULL, NULL));
    KITH_TRY(kith_model_load_member(model, member, net));
    return kith_infer(net, &inputs->feeder, (kith_examples){.count = sums.rows},
                      model->decision.multi, (float)sharpness, 1 / (float)json_array_size(members),
                      sums);
}

static kith_status score_page(const kith_model *model, const kith_setting *setting,
                              const uint32_t *nodes, int64_t count, kith_scored receive, void *user)
{
    enum { BATCH = 512 };
    KITH_SCRATCH(scratch);
    const int64_t classes = model->decision.classes;
    kith_inputs *inputs;
    kith_matrix sums;
    kith_net net = {.arena = &scratch, .device = setting->device};
    KITH_TRY(model->family->open(&scratch, setting, nodes, count, &inputs));
    KITH_TRY(kith_net_finish(&net, inputs->build(inputs, &net, BATCH), false));
    KITH_TRY(kith_matrix_new(&scratch, setting->device, count, classes, KITH_F32, &sums));
    for (int member = 0; member < kith_option_integer(&model->recipe, "ensemble"); member++)
        KITH_TRY(add_member(model, inputs, &net, member, sums));

    float *probabilities;
    KITH_TRY(KITH_ALLOC(&scratch, &probabilities, count * classes));
    KITH_TRY(kith_matrix_assign(kith_host_matrix(probabilities, KITH_F32, count, classes), sums));
    int64_t broken = 0;
#pragma omp parallel for reduction(+ : broken)
    for (int64_t i = 0; i < count; i++) {
        float *row = probabilities + i * classes;
        if (model->class_odds) kith_apply_class_odds(&model->decision, model->class_odds, row, row);
        for (int64_t c = 0; c < classes; c++) {
            broken += isnan(row[c]) != 0;
            row[c] = row[c] > 1 ? 1 : row[c];
        }
    }
    if (broken)
        return kith_fail(KITH_EDATA, "the model's scores overflow: the features are far larger "
                                     "than those it was trained on");
    return receive(user, nodes, count, probabilities);
}

kith_status kith_model_score(kith_device *device, kith_model *model, const kith_graph *graph,
                             uint32_t *nodes, int64_t count, kith_scored receive, void *user)
{
    KITH_SCRATCH(scratch);
    kith_survey *survey;
    KITH_TRY(kith_survey_open(&scratch, graph, &model->protocol, &survey));
    KITH_TRY(kith_survey_sort(survey, nodes, count));
    const kith_setting setting = {device, survey, &model->recipe, &model->archive};

    const int64_t width =
        model->family->stores_inputs
            ? json_integer_value(json_object_get(model->archive.about, "input_width"))
            : 0;
    const int64_t row_bytes = kith_max(width, 0) * (int64_t)kith_dtype_bytes(device->precision) +
                              2 * model->decision.classes * (int64_t)sizeof(float);
    const int64_t page = kith_max(kith_memory_available() / PAGE_SHARE / row_bytes, SMALLEST_PAGE);
    for (int64_t first = 0; first < count; first += page)
        KITH_TRY(score_page(model, &setting, nodes + first, kith_min(page, count - first), receive,
                            user));
    return KITH_OK;
}
