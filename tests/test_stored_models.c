/* Models that a release wrote must give the same answers in every later one. Never rewrite them. */
#include "support/run.h"

TEST(version_1_models_give_their_recorded_losses)
{
    static const struct {
        const char *name;
        double log_loss;
    } models[] = {
        {"sketch", 0.08950},
        {"paper", 0.72296},
        {"gcn", 0.00891},
        {"rgat", 1.07937},
        {"cleora-sign", 0.64435},
        {"lp", 0.01579},
        {"neighbours-int8", 0.85302},
    };
    for (int i = 0; i < KITH_COUNT(models); i++) {
        assert_ok(run("eval %s/%s.safetensors %s/graph.kith --precision fp32", FIXTURE("models-v1"),
                      models[i].name, FIXTURE("models-v1")));
        assert_near(reported_number("scores.test.log_loss"), models[i].log_loss, 2e-4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(version_1_models_give_their_recorded_losses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
