/* The fuzz targets, on seeded damage: any input works or gets a message. */
#include "base/array.h"
#include "base/random.h"
#include "fuzz/targets.h"
#include "support/check.h"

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
    bytes[at] = (char)(kind > 3 ? '0' + draw % 10 : kind == 3 ? 0xff : draw);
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

TEST(every_parser_survives_damage)
{
    for (int i = 0; i < KITH_COUNT(fuzz_targets); i++) try_target(&fuzz_targets[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_parser_survives_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
