/* Neighbourhoods and the sampler. */
#include "graph/reach.h"
#include "support/expect.h"

#include <omp.h>
#include <string.h>

/* Nodes 0 to 2 hear a chain among themselves, and from 3 to 5, which hear nothing. */
static kith_web small_web(void)
{
    static const uint64_t chain_offset[] = {0, 1, 2, 2}, across_offset[] = {0, 1, 1, 3};
    static const uint32_t chain_index[] = {1, 2}, across_index[] = {2, 0, 1};
    static const float across_value[] = {0.5F, 2, 3}, loops[] = {7, 8, 9, 0, 0, 4};
    static const kith_sheet sheets[] = {
        {{3, 3, chain_offset, chain_index, NULL}, 0, 0, .kind = 0},
        {{3, 3, across_offset, across_index, across_value}, 0, 3, .kind = 1},
    };
    return (kith_web){6, 2, sheets, loops, true};
}

TEST(nodes_are_listed_by_hop_and_only_as_far_as_asked)
{
    const kith_web web = small_web();
    kith_reach reach;
    assert_ok(kith_reach_new(&test_arena, &web, &reach));
    assert_ok(kith_reach_from(&reach, (uint32_t[]){2, 2}, 2, (kith_sampling){.hops = 1}));
    assert_memory_equal(reach.nodes, ((uint32_t[]){2, 2, 3, 4}), 4 * sizeof(uint32_t));
    assert_csr((&(kith_csr){2, 4, reach.offset, reach.index, reach.value}),
               "2:2 3:3 0:9|2:2 3:3 0:9");

    assert_ok(kith_reach_from(&reach, (uint32_t[]){0}, 1, (kith_sampling){.hops = 2}));
    assert_memory_equal(reach.within, ((int64_t[]){1, 3, 4}), 3 * sizeof(int64_t));
    assert_memory_equal(reach.nodes, ((uint32_t[]){0, 1, 5, 2}), 4 * sizeof(uint32_t));
    assert_csr((&(kith_csr){3, 4, reach.offset, reach.index, reach.value}),
               "1:1 2:0.5 0:7|3:1 1:8|2:4");
    assert_memory_equal(reach.kinds, ((uint16_t[]){0, 1}), 2 * sizeof(uint16_t));
}

enum { NODES = 4000, DEGREE = 20, FANOUT = 5 };

/* Node i hears i + 1 to i + DEGREE, half through each sheet. */
static kith_web ring(void)
{
    static kith_sheet sheets[2];
    for (int s = 0; s < 2; s++) {
        uint64_t *offset = test_alloc(NODES + 1, sizeof *offset);
        uint32_t *index = test_alloc(NODES * DEGREE / 2, sizeof *index);
        for (uint32_t e = 0; e < NODES * DEGREE / 2; e++) {
            const uint32_t row = e / (DEGREE / 2);
            index[e] = (row + 1 + (uint32_t)s * DEGREE / 2 + e % (DEGREE / 2)) % NODES;
            offset[row + 1] = e + 1;
        }
        sheets[s] = (kith_sheet){.edges = {NODES, NODES, offset, index, NULL}};
    }
    return (kith_web){NODES, 2, .sheets = sheets};
}

static kith_reach sampled(const kith_web *web, uint64_t key)
{
    uint32_t *batch = test_alloc(NODES / 2, sizeof *batch);
    kith_reach reach;
    for (uint32_t i = 0; i < NODES / 2; i++) batch[i] = 2 * i;
    assert_ok(kith_reach_new(&test_arena, web, &reach));
    assert_ok(kith_reach_from(&reach, batch, NODES / 2,
                              (kith_sampling){2, (int[]){FANOUT, FANOUT}, key}));
    return reach;
}

TEST(a_sample_is_even_has_no_repeats_and_keeps_the_sum)
{
    const kith_web web = ring();
    const kith_reach reach = sampled(&web, 1);
    int *hits = test_alloc(NODES, sizeof *hits);
    for (int64_t row = 0; row < reach.within[1]; row++) {
        uint32_t last = 0;
        assert_int_equal(reach.offset[row + 1], FANOUT * (row + 1));
        for (uint64_t e = reach.offset[row]; e < reach.offset[row + 1]; e++) {
            const uint32_t step = (reach.nodes[reach.index[e]] + NODES - reach.nodes[row]) % NODES;
            assert_true(step > last && step <= DEGREE);
            assert_near(reach.value[e], (double)DEGREE / FANOUT, 0);
            hits[last = step]++;
        }
    }
    const double expected = (double)reach.within[1] * FANOUT / DEGREE;
    for (int step = 1; step <= DEGREE; step++) assert_near(hits[step], expected, 0.12 * expected);
}

TEST(a_sample_hangs_on_its_key_and_not_on_the_threads)
{
    const kith_web web = ring();
    const size_t bytes = sizeof(uint32_t) * FANOUT * NODES / 2;
    omp_set_num_threads(1);
    const kith_reach alone = sampled(&web, 1);
    omp_set_num_threads(3);
    const kith_reach shared = sampled(&web, 1);
    assert_int_equal(alone.count, shared.count);
    assert_memory_equal(alone.nodes, shared.nodes, (size_t)alone.count * sizeof *alone.nodes);
    assert_memory_equal(alone.index, shared.index, bytes);
    assert_memory_not_equal(alone.index, sampled(&web, 2).index, bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(nodes_are_listed_by_hop_and_only_as_far_as_asked),
        CASE(a_sample_is_even_has_no_repeats_and_keeps_the_sum),
        CASE(a_sample_hangs_on_its_key_and_not_on_the_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
