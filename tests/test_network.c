/* The tape's gradients, and the training loop against PyTorch's. */
#include "base/job.h"
#include "models/paper.h"
#include "support/nets.h"

enum { ROWS = 64, SPARSE = 20, DENSE = 6, CLASSES = 5, STEPS = 10 };

TEST(every_transform_has_the_right_gradients)
{
    static const uint32_t ends[] = {2, 5, 7};
    for (kith_norm norm = KITH_NORM_NONE; norm <= KITH_NORM_LAYER; norm++) {
        for (kith_activation activation = KITH_IDENTITY; activation <= KITH_ELU; activation++) {
            kith_net *net = net_new("fp32", 9);
            kith_tensor *x = kith_dense_input(net, &net->batch, 4),
                        *h = kith_linear(net, "a", x, 7);
            const kith_transform_steps steps = {norm, activation, .dropout = 0.2F,
                                                .groups = {0.2F, 3, ends}, .residual = h};
            kith_tensor *parts[] = {kith_transform(net, "norm", kith_linear(net, "b", h, 7), steps),
                                    h, x};
            assert_ok(kith_net_finish(
                net, kith_linear_parts(net, "c", parts, 3, 3, (kith_linear_options){0}), true));
            fill_input(net, x, 1);
            assert_gradients_by_differences(net);
        }
    }
}

static kith_tensor *small_paper_network(kith_net *net, kith_tensor **parts)
{
    json_t *values;
    kith_options recipe;
    assert_ok(kith_json_own(
        &test_arena, json_pack("{si si ss}", "layers", 4, "width", 8, "norm", "batch"), &values));
    assert_ok(kith_recipe_from(&test_arena, values, &recipe));
    return kith_paper_network(net, &recipe, parts, 2, CLASSES);
}

TEST(the_papers_network_has_the_right_gradients)
{
    kith_net *net = net_new("fp32", 12);
    kith_tensor *parts[] = {kith_dense_input(net, &net->batch, 3),
                            kith_dense_input(net, &net->batch, 4)};
    assert_ok(kith_net_finish(net, small_paper_network(net, parts), true));
    fill_input(net, parts[0], 1);
    fill_input(net, parts[1], 2);
    assert_gradients_by_differences(net);
}

/* Feeds the first columns of x as a sparse input, and notes each step's loss and memory. */
typedef struct {
    kith_feeder feeder;
    kith_lesson lesson;
    kith_matrix x;
    kith_tensor *parts[2];
    uint32_t batch[ROWS];
    double losses[2 * STEPS];
    int64_t memory[2 * STEPS];
} course;

static kith_status feed(kith_feeder *feeder, const uint32_t *examples, uint64_t key)
{
    course *self = (course *)feeder;
    kith_sparse *sparse = &self->parts[0]->sparse;
    (void)key;
    for (int64_t i = 0; i < ROWS; i++) {
        const float *row = kith_matrix_at(self->x, self->batch[i] = examples[i], 0);
        sparse->end[i] = sparse->begin[i];
        for (uint32_t j = 0; j < SPARSE; j++) {
            sparse->index[sparse->end[i]] = j;
            sparse->value[sparse->end[i]] = row[j];
            sparse->end[i] += row[j] != 0;
        }
    }
    return kith_matrix_gather(self->parts[1]->value, kith_columns(self->x, SPARSE, DENSE),
                              examples);
}

static bool note_step(const kith_event *event, void *user)
{
    course *self = user;
    self->memory[event->done - 1] = kith_memory_available();
    for (int64_t i = 0; i < ROWS; i++) {
        const float *logits = kith_matrix_at(self->lesson.net->output->value, i, 0);
        double odds = 0;
        for (int c = 0; c < CLASSES; c++) odds += exp((double)logits[c]);
        self->losses[event->done - 1] +=
            (log(odds) - logits[self->lesson.targets.index[self->batch[i]]]) / ROWS;
    }
    return true;
}

static course *take_course(const json_t *fixture, const char *precision)
{
    static uint64_t offset[ROWS + 1];
    static uint32_t labels[ROWS];
    for (size_t i = 0; i < ROWS; i++) {
        offset[i + 1] = i + 1;
        labels[i] =
            (uint32_t)json_integer_value(json_array_get(json_object_get(fixture, "labels"), i));
    }
    course *self = test_alloc(1, sizeof *self);
    kith_net *net = net_new(precision, ROWS);
    *self = (course){
        .feeder.feed = feed,
        .lesson = {net, .targets = {ROWS, CLASSES, offset, labels, NULL}, .train.count = ROWS,
                   .stage = "training"},
        .x = matrix_of(json_object_get(fixture, "x")),
    };
    net->feeder = &self->feeder;
    self->parts[0] = kith_sparse_input(net, SPARSE, SPARSE);
    self->parts[1] = kith_dense_input(net, &net->batch, DENSE);
    assert_ok(kith_net_finish(net, small_paper_network(net, self->parts), true));
    set_parameters(net, json_object_get(fixture, "parameters"));

    json_t *values;
    kith_options recipe;
    kith_schedule *schedule = &self->lesson.schedule;
    assert_ok(kith_json_own(
        &test_arena, json_pack("{sf sf}", "learning-rate", 0.01, "weight-decay", 0.01), &values));
    assert_ok(kith_recipe_from(&test_arena, values, &recipe));
    assert_ok(kith_paper_family.schedule(&test_arena, &recipe, (kith_training_nodes){0}, STEPS,
                                         schedule));
    schedule->cycles[0].planned = schedule->cycles[1].planned = 2; /* PyTorch counts whole steps */

    kith_fit_result result;
    assert_ok(kith_job_begin(
        &test_arena, &(kith_job_settings){.threads = 1, .listener = note_step, .user = self}));
    assert_ok(kith_fit(&test_arena, &self->lesson, &result));
    return self;
}

static void assert_losses(const course *taken, const json_t *fixture, double tolerance)
{
    for (size_t step = 0; step < KITH_COUNT(taken->losses); step++)
        assert_near(taken->losses[step],
                    json_number_value(json_array_get(json_object_get(fixture, "losses"), step)),
                    tolerance);
}

TEST(twenty_steps_follow_pytorch)
{
    const json_t *fixture = read_fixture(FIXTURE("paper-network.json"));
    const course *taken = take_course(fixture, "fp32");
    assert_losses(taken, fixture, 1e-4);
    assert_matrix_near(taken->lesson.net->output->value, json_object_get(fixture, "logits"), 1e-2,
                       "logits");
}

TEST(twenty_steps_in_bf16_stay_near)
{
    if (net_new(NULL, 0)->device->precision != KITH_BF16) skip();
    const json_t *fixture = read_fixture(FIXTURE("paper-network.json"));
    assert_losses(take_course(fixture, "bf16"), fixture, 0.05);
}

TEST(steps_allocate_nothing_after_the_first_of_a_cycle)
{
    const course *taken = take_course(read_fixture(FIXTURE("paper-network.json")), "fp32");
    for (int step = 0; step < 2 * STEPS; step++)
        assert_int_equal(taken->memory[step], taken->memory[step - step % STEPS]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_transform_has_the_right_gradients),
        CASE(the_papers_network_has_the_right_gradients),
        CASE(twenty_steps_follow_pytorch),
        CASE(twenty_steps_in_bf16_stay_near),
        CASE(steps_allocate_nothing_after_the_first_of_a_cycle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
