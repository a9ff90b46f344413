/* The fuzz targets, on seeded damage: any input works or gets a message. */

#include "base/random.h"
#include "fuzz/targets.h"
#include "support/expect.h"
#include "table/archive.h"

#include <ctype.h>
#include <string.h>

enum { TRIALS = 120 };

/* Digits most often leave a file that still parses. */
static kith_string damaged(kith_string seed, uint64_t key)
{
    char *bytes = memcpy(test_alloc((int64_t)seed.length, 1), seed.bytes, seed.length);
    const uint64_t kind = kith_below(key, 0, 8), draw = kith_random(key, 1);
    size_t at = kith_below(key, 2, seed.length);
    for (uint64_t i = 3; kind > 3 && i < 1000 && !isdigit((unsigned char)bytes[at]); i++)
        at = kith_below(key, i, seed.length);
    bytes[at] = (char)(kind > 3 ? '0' + draw % 10 : draw);
    if (kind == 3) bytes[at] = '\xff';
    return (kith_string){bytes, kind ? seed.length : at};
}

static void try_target(const fuzz_target *target)
{
    kith_string seeds[128] = {0};
    int count = 0, refused = 0;
    for (;; count++) {
        assert_ok(target->seed(&test_arena, count, &seeds[count]));
        if (!seeds[count].bytes) break;
        assert_ok(target->run(seeds[count]));
    }
    for (int trial = 0; count && trial < TRIALS; trial++) {
        const kith_string input =
            damaged(seeds[trial % count], kith_stream((uint64_t)trial, target->name));
        const int64_t available = kith_memory_available();
        kith_error_set("%s", "");
        const kith_status status = target->run(input);
        assert_true(status == KITH_OK || *kith_last_error());
        assert_int_equal(kith_memory_available(), available);
        refused += status != KITH_OK;
    }
    assert_int_in_range(refused, 1, TRIALS - 1);
}

/* Bytes at random seldom leave a model whose description parses but does not hold together. */
TEST(a_model_that_contradicts_itself_is_refused)
{
    static const char *const changes[][4] = {{"gcn", "layers", NULL, "not whole"},
                                             {"rgat", "heads", NULL, "not whole"},
                                             {"gcn", "model", "sgc", "not whole"},
                                             {"gcn", "tokens", "sparse", "does not fit"},
                                             {"lp", NULL, NULL, "needs a time"}};
    for (int i = 0; i < KITH_COUNT(changes); i++) {
        kith_archive model;
        assert_ok(kith_archive_open(
            &test_arena, test_format(FIXTURE("models-v1/%s.safetensors"), changes[i][0]), &model));
        json_t *recipe = json_object_get(model.about, "recipe"),
               *types = json_object_get(json_object_get(model.about, "schema"), "nodes");
        if (!changes[i][1])
            json_object_set_new(json_array_get(types, 0), "time", json_false());
        else if (changes[i][2])
            json_object_set_new(recipe, changes[i][1], json_string(changes[i][2]));
        else
            json_object_del(recipe, changes[i][1]);
        assert_ok(kith_archive_save(&model, "model"));
        assert_fails(kith_eval("model", FIXTURE("models-v1/graph.kith"), NULL, NULL), KITH_EDATA,
                     changes[i][3]);
    }
}

TEST(every_parser_survives_damage)
{
    for (int i = 0; i < KITH_COUNT(fuzz_targets); i++) try_target(&fuzz_targets[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_model_that_contradicts_itself_is_refused),
        CASE(every_parser_survives_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
