#include "support/nets.h"

#include "base/random.h"

#include <string.h>

kith_net *net_new(const char *precision, int64_t batch)
{
    kith_net *net = test_alloc(1, sizeof *net);
    net->arena = &test_arena;
    net->batch = batch;
    assert_ok(kith_device_open(&test_arena, "cpu", precision, &net->device));
    return net;
}

void fill_input(kith_net *net, kith_tensor *input, uint64_t key)
{
    assert_ok(KITH_RUN(net->device, randomise, input->value, key, NULL, 1));
}

void sweep_net(kith_net *net, kith_matrix weights)
{
    assert_ok(kith_net_forward(net, true, 1));
    assert_ok(kith_matrix_assign(net->output->gradient, weights));
    assert_ok(kith_net_backward(net));
}

static float *cell(kith_matrix m, int64_t i)
{
    return kith_matrix_at(m, i / m.cols, i % m.cols);
}

static double loss_with(kith_net *net, kith_matrix weights, float *parameter, float value)
{
    const float before = *parameter;
    double loss = 0;
    *parameter = value;
    assert_ok(kith_net_forward(net, true, 1));
    for (int64_t i = 0; i < weights.rows * weights.cols; i++)
        loss += (double)*cell(weights, i) * *cell(net->output->value, i);
    *parameter = before;
    return loss;
}

/* A step may cross a kink of ReLU, and a short one drowns in rounding: one of three must agree. */
static double error_at(kith_net *net, kith_matrix weights, float *parameter, double gradient)
{
    static const float steps[] = {1e-2F, 2e-3F, 4e-4F};
    double least = INFINITY;
    for (int i = 0; i < KITH_COUNT(steps); i++) {
        const double slope = (loss_with(net, weights, parameter, *parameter + steps[i]) -
                              loss_with(net, weights, parameter, *parameter - steps[i])) /
                             (2 * steps[i]);
        least = fmin(least, fabs(slope - gradient) / (1 + fabs(gradient)));
    }
    return least;
}

void assert_gradients_by_differences(kith_net *net)
{
    kith_matrix weights;
    assert_ok(KITH_RUN(net->device, randomise, net->values, 2, NULL, 0.7F));
    assert_ok(kith_net_forward(net, true, 1));
    assert_ok(kith_matrix_clone(&test_arena, net->device, net->output->value, KITH_F32, &weights));
    assert_ok(KITH_RUN(net->device, randomise, weights, 3, NULL, 1));
    sweep_net(net, weights);
    double total = 0;
    for (const kith_parameter *p = net->parameters; p; p = p->next) {
        for (int64_t i = 0; p->role != KITH_STATISTIC && i < p->value.rows * p->value.cols; i++) {
            const double gradient = *cell(p->gradient, i);
            const double error = error_at(net, weights, cell(p->value, i), gradient);
            if (!(error < 5e-3)) fail_msg("%s[%lld] is off by %g", p->name, (long long)i, error);
            total += fabs(gradient);
        }
    }
    assert_true(total > 1);
}

json_t *read_fixture(const char *path)
{
    json_t *content;
    assert_ok(kith_json_read(&test_arena, path, &content));
    return content;
}

kith_matrix matrix_of(const json_t *rows)
{
    const int64_t count = (int64_t)json_array_size(rows);
    const int64_t cols = (int64_t)json_array_size(json_array_get(rows, 0));
    float *values = test_alloc(count * cols, sizeof *values);
    for (int64_t i = 0; i < count * cols; i++)
        values[i] = (float)json_number_value(
            json_array_get(json_array_get(rows, (size_t)(i / cols)), (size_t)(i % cols)));
    return kith_host_matrix(values, KITH_F32, count, cols);
}

void set_parameters(kith_net *net, json_t *values)
{
    size_t found = 0;
    assert_ok(kith_net_initialise(net, 0));
    for (const kith_parameter *p = net->parameters; p; p = p->next) {
        const kith_matrix value = matrix_of(json_object_get(values, p->name));
        if (value.rows == 0) continue;
        assert_int_equal(value.rows, p->value.rows);
        assert_int_equal(value.cols, p->value.cols);
        assert_ok(kith_matrix_assign(p->value, value));
        found++;
    }
    assert_int_equal(found, json_object_size(values));
    assert_ok(kith_net_refresh(net));
}

void assert_matrix_near(kith_matrix actual, const json_t *rows, double tolerance, const char *what)
{
    const kith_matrix expected = matrix_of(rows);
    assert_int_equal(actual.rows, expected.rows);
    assert_int_equal(actual.cols, expected.cols);
    for (int64_t i = 0; i < actual.rows * actual.cols; i++) {
        const double ours = *cell(actual, i), theirs = *cell(expected, i);
        if (!(fabs(ours - theirs) <= tolerance * (1 + fabs(theirs))))
            fail_msg("%s[%lld] is %g, and should be %g", what, (long long)i, ours, theirs);
    }
}
