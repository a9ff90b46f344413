/* The closed forms of gradient matching against finite differences. */
#include "condense/linker.h"
#include "condense/matcher.h"
#include "support/check.h"

enum { NODES = 7, WIDTH = 5, HIDDEN = 12, CLASSES = 3 };
static const int64_t first[CLASSES + 1] = {0, 3, 4, NODES};

typedef struct {
    kith_matcher matcher;
    kith_linker linker;
    kith_probe weights, real[CLASSES];
} rig;

static rig *set_up(kith_matching kind, bool linked)
{
    static const uint32_t classes[NODES] = {0, 0, 0, 1, 2, 2, 2};
    rig *r = test_alloc(1, sizeof *r);
    kith_device *device;
    kith_matrix x;
    assert_ok(kith_device_open(&test_arena, "cpu", "fp32", &device));
    assert_ok(kith_matrix_new(&test_arena, device, NODES, WIDTH, KITH_F32, &x));
    assert_ok(KITH_RUN(device, randomise, x, 1, NULL, 2));
    if (linked) assert_ok(kith_linker_open(&test_arena, x, 6, 2, &r->linker));
    r->matcher = (kith_matcher){kind, x, .s = r->linker.s};
    assert_ok(kith_matcher_open(&test_arena, &r->matcher, classes));
    for (int c = -1; c < CLASSES; c++) {
        kith_probe *probe = c < 0 ? &r->weights : &r->real[c];
        assert_ok(kith_probe_new(&test_arena, device, kind.shape, probe));
        assert_ok(kith_probe_draw(probe, (uint64_t)c + 9));
    }
    return r;
}

static double distance(rig *r)
{
    if (r->linker.s.data) assert_ok(kith_linker_forward(&r->linker));
    assert_ok(kith_matcher_refresh(&r->matcher));
    assert_ok(kith_matcher_begin(&r->matcher, &r->weights));
    for (int c = 0; c < CLASSES; c++)
        assert_ok(kith_matcher_add(&r->matcher, &r->weights, first[c], first[c + 1] - first[c],
                                   1 / (float)(c + 1), &r->real[c]));
    assert_ok(kith_matcher_finish(&r->matcher, &r->weights));
    return r->matcher.distance;
}

/* A step across a ReLU's corner makes the distance jump, so the best of three steps counts. */
static void assert_gradient(rig *r, kith_matrix values, kith_matrix found, const char *what)
{
    static const float steps[] = {1e-2F, 3e-3F, 1e-3F};
    kith_matrix gradient;
    double error = 0, length = 0;
    assert_ok(kith_matrix_clone(&test_arena, found.device, found, KITH_F32, &gradient));
    for (int64_t i = 0; i < values.rows * values.cols; i++) {
        float *value = kith_matrix_at(values, i / values.cols, i % values.cols), kept = *value;
        const double expected =
            *(float *)kith_matrix_at(gradient, i / values.cols, i % values.cols);
        double least = INFINITY;
        for (int s = 0; s < KITH_COUNT(steps); s++) {
            *value = kept + steps[s];
            const double above = distance(r);
            *value = kept - steps[s];
            least = fmin(least, fabs((above - distance(r)) / (2 * steps[s]) - expected));
        }
        *value = kept;
        error += least * least;
        length += expected * expected;
    }
    if (!(sqrt(error) < 0.05 * sqrt(length) + 1e-4 && length > 0))
        fail_msg("%s: off by %g of %g", what, sqrt(error), sqrt(length));
}

static kith_matching kind_of(int network, bool squared)
{
    static const int before[] = {2, 0, 1};
    return (kith_matching){
        {WIDTH, network ? HIDDEN : 0, CLASSES}, before[network], 2 - before[network], squared};
}

TEST(the_features_gradient_holds_for_each_network_and_distance)
{
    for (int i = 0; i < 12; i++) {
        rig *r = set_up(kind_of(i % 3, i / 3 % 2), i / 6);
        distance(r);
        if (i / 6) assert_ok(kith_linker_backward(&r->linker, r->matcher.ds, r->matcher.dx));
        assert_gradient(r, r->matcher.x, r->matcher.dx, test_format("case %d", i));
    }
}

TEST(the_edge_networks_gradients_hold)
{
    for (int i = 0; i < 6; i++) {
        rig *r = set_up(kind_of(i % 3, i / 3), true);
        distance(r);
        assert_ok(kith_linker_backward(&r->linker, r->matcher.ds, (kith_matrix){0}));
        for (const kith_parameter *p = r->linker.net.parameters; p; p = p->next)
            if (p->role != KITH_STATISTIC)
                assert_gradient(r, p->value, p->gradient, test_format("case %d, %s", i, p->name));
    }
}

static double loss_of(rig *r)
{
    double sum = 0;
    assert_ok(kith_sweep_forward(&r->matcher.sweep, &r->weights));
    for (int64_t i = 0; i < first[1]; i++) sum += r->matcher.sweep.row_losses[i] / NODES;
    return sum;
}

TEST(the_gradient_of_a_class_is_that_of_its_loss)
{
    for (int i = 0; i < 6; i++) {
        rig *r = set_up(kind_of(i % 3, false), i / 3);
        distance(r);
        assert_ok(kith_sweep_gradient(&r->matcher.sweep, &r->weights, 0, first[1], &r->real[0]));
        const kith_matrix layers[][2] = {{r->weights.last, r->real[0].last},
                                         {r->weights.first, r->real[0].first}};
        for (int l = 0; l < 2; l++) {
            const kith_matrix w = layers[l][0];
            for (int64_t at = 0; at < w.rows * w.cols; at++) {
                float *value = kith_matrix_at(w, at / w.cols, at % w.cols);
                *value += 1e-3F;
                const double above = loss_of(r);
                *value -= 2e-3F;
                assert_near(*(float *)kith_matrix_at(layers[l][1], at / w.cols, at % w.cols),
                            (above - loss_of(r)) / 2e-3, 5e-4);
                *value += 1e-3F;
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_features_gradient_holds_for_each_network_and_distance),
        CASE(the_edge_networks_gradients_hold),
        CASE(the_gradient_of_a_class_is_that_of_its_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
