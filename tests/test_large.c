/* Indices past 2^31 cells and 2^32 edges. The arrays are vast, but only a few pages are touched. */
#include "base/cold.h"
#include "features/cleora.h"
#include "features/scalers.h"
#include "graph/csr.h"
#include "graph/reach.h"
#include "nn/passing.h"
#include "support/expect.h"

#include <string.h>
#include <sys/mman.h>

#define PAST ((1LL << 32) + 5)
#define VAST_BYTES ((size_t)64 << 30)

/* Row NEAR starts past 2^31 cells, and FAR past 2^32. Cut to 32 bits, FAR would be row one. */
enum { COLS = 32, NEAR = (1 << 26) + 2, FAR = (1 << 27) + 1, ROWS = FAR + 1 };
static const uint32_t used[] = {NEAR, FAR};

static void unmap(void *start)
{
    munmap(start, VAST_BYTES);
}

static void *vast(void)
{
    void *start = mmap(NULL, VAST_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) skip(); /* the system does not overcommit */
    madvise(start, VAST_BYTES, MADV_NOHUGEPAGE);
    assert_ok(kith_defer(&test_arena, unmap, start));
    return start;
}

static kith_device *open_device(const kith_kernels *kernels)
{
    kith_device *device;
    assert_ok(kith_device_open(&test_arena, "cpu", "fp32", &device));
    device->run = kernels;
    return device;
}

static kith_matrix vast_matrix(kith_device *device, kith_dtype dtype)
{
    return (kith_matrix){device, vast(), dtype, ROWS, COLS, COLS};
}

/* Two rows, which start with these pairs of numbers. */
static kith_matrix pair_of(kith_device *device, float a, float b, float c, float d)
{
    kith_matrix m;
    assert_ok(kith_matrix_new(&test_arena, device, 2, COLS, KITH_F32, &m));
    memcpy(kith_matrix_at(m, 0, 0), (float[]){a, b}, 2 * sizeof a);
    memcpy(kith_matrix_at(m, 1, 0), (float[]){c, d}, 2 * sizeof a);
    return m;
}

static const char *spell_pair(kith_matrix m)
{
    return test_format("%s|%s", spell_floats(kith_matrix_at(m, 0, 0), 2),
                       spell_floats(kith_matrix_at(m, 1, 0), 2));
}

/* The rows "first:2 second:1|second:3", whose entries lie past 2^32. */
static kith_csr late_edges(int64_t cols, uint32_t first, uint32_t second)
{
    static const uint64_t offset[] = {PAST, PAST + 2, PAST + 3};
    uint32_t *index = vast();
    float *value = vast();
    memcpy(index + PAST, (uint32_t[]){first, second, second}, 3 * sizeof *index);
    memcpy(value + PAST, (float[]){2, 1, 3}, 3 * sizeof *value);
    return (kith_csr){2, cols, offset, index, value};
}

/* Two empty rows, with room past 2^32. */
static kith_sparse late_room(void)
{
    uint64_t *places = test_alloc(4, sizeof *places);
    places[0] = places[2] = PAST;
    places[1] = places[3] = PAST + 1000;
    return (kith_sparse){2, 1000, places, places + 2, vast(), vast()};
}

static void check_dense_kernels(kith_device *device, kith_dtype dtype)
{
    const kith_matrix x = vast_matrix(device, dtype), y = pair_of(device, 0, 0, 0, 0);
    const kith_csr edges = late_edges(ROWS, NEAR, FAR);
    assert_ok(kith_matrix_scatter(x, pair_of(device, 4, 0, 0, 8), used));
    const void *cell = (char *)x.data + (FAR * (size_t)COLS + 1) * kith_dtype_bytes(dtype);
    assert_true(8 == (dtype == KITH_F32 ? *(float *)cell : kith_from_bf16(*(uint16_t *)cell)));

    assert_ok(kith_propagate(&(kith_step){.edges = edges}, (kith_hop){0}, x, y));
    assert_string_equal(spell_pair(y), "8 8|0 24");
    assert_ok(
        KITH_RUN(device, unit_rows, &(kith_unit_rows){x, x, used, used, .count = 2, .length = 2}));
    assert_ok(kith_matrix_gather(y, x, used));
    assert_string_equal(spell_pair(y), "2 0|0 2");

    const kith_sparse a = kith_sparse_of(&edges);
    assert_ok(KITH_RUN(device, combine, y, &a, x));
    assert_string_equal(spell_pair(y), "6 2|0 8");
}

static void check_sparse_kernels(kith_device *device)
{
    const kith_csr edges = late_edges(2, 0, 1);
    const kith_sparse a = kith_sparse_of(&edges), out = late_room();
    const kith_matrix y = pair_of(device, 0, 0, 0, 0);
    assert_ok(KITH_RUN(device, append, &out, 0, &a, (uint32_t[]){1, 0}));
    assert_int_equal(out.end[1], PAST + 1002);
    assert_ok(KITH_RUN(device, densify, y, &out, NULL));
    assert_string_equal(spell_pair(y), "0 3|2 1");

    kith_sparse_store turned = {0};
    assert_ok(kith_sparse_reserve(&test_arena, &turned, 2, 3));
    assert_ok(KITH_RUN(device, transpose, &turned.a, &a, NULL));
    assert_ok(KITH_RUN(device, densify, y, &turned.a, NULL));
    assert_string_equal(spell_pair(y), "2 0|1 3");
}

static void check_sketches(kith_device *device)
{
    const kith_csr members = late_edges(ROWS, NEAR, FAR);
    const kith_matrix codes = kith_columns(vast_matrix(device, KITH_U8), 0, 1);
    const kith_sparse out = late_room();
    const kith_matrix y = pair_of(device, 0, 0, 0, 0);
    ((uint8_t *)codes.data)[NEAR * (size_t)COLS] = ((uint8_t *)codes.data)[FAR * (size_t)COLS] = 1;
    assert_ok(KITH_RUN(
        device, sketch,
        &(kith_sketch){out, 0, kith_sparse_of(&members), .codes = codes, .bits = 1, .scale = 1}));
    assert_ok(KITH_RUN(device, densify, y, &out, NULL));
    assert_string_equal(spell_pair(y), "0 1|0 1");
}

TEST(kernels_reach_far_rows_through_late_entries)
{
    const kith_kernels *kernels;
    for (int i = 0; (kernels = kith_cpu_kernels(i)); i++) {
        kith_device *device = open_device(kernels);
        check_dense_kernels(device, KITH_F32);
        check_dense_kernels(device, KITH_BF16);
        check_sparse_kernels(device);
        check_sketches(device);
    }
}

TEST(late_entries_are_transposed_and_merged)
{
    kith_view_type types[] = {{.count = 2}, {.count = 3}};
    kith_view_relation relation = {.to = 1, .forward = late_edges(3, 0, 2)};
    const kith_view view = {2, 1, types, .relations = &relation};
    kith_adjacency turned;
    kith_merged merged;
    assert_ok(
        kith_csr_transpose(&test_arena, &(kith_adjacency){.edges = relation.forward}, &turned));
    assert_csr(&turned.edges, "0:2||0:1 1:3");
    relation.backward = turned.edges;
    assert_ok(kith_merge(&test_arena, &view, NULL, &merged));
    assert_csr(&merged.edges, "2:2 4:1|4:3|0:2||0:1 1:3");

    types[0].count = types[1].count = 1LL << 31;
    assert_fails(kith_merge(&test_arena, &view, NULL, &merged), KITH_EDATA, "the limit is 2^32");
    relation.forward.cols = UINT32_MAX - 1;
    assert_fails(kith_walk_stars(&test_arena, &relation.forward, &(kith_walk){0}), KITH_EDATA,
                 "the limit is 2^32");
}

/* Node zero has PAST edges from node one, and as many from node two. */
TEST(a_reach_follows_late_entries_and_samples_among_billions)
{
    enum { FANOUT = 64 };
    const kith_csr hub = {1, 1, (uint64_t[]){0, PAST}, .index = vast()};
    const kith_sheet late = {.edges = late_edges(3, 1, 2)};
    const kith_sheet sheets[] = {{hub, .first_column = 1}, {hub, .first_column = 2}};
    const kith_web webs[] = {{3, 1, .sheets = &late}, {3, 2, .sheets = sheets}};
    kith_reach reach;
    assert_ok(kith_reach_new(&test_arena, &webs[0], &reach));
    assert_ok(kith_reach_from(&reach, (uint32_t[]){0}, 1, (kith_sampling){.hops = 2}));
    assert_csr(&((kith_csr){3, 3, reach.offset, reach.index, reach.value}), "1:2 2:1|2:3|");

    assert_ok(kith_reach_new(&test_arena, &webs[1], &reach));
    assert_ok(kith_reach_from(&reach, (uint32_t[]){0}, 1, (kith_sampling){1, (int[]){FANOUT}, 1}));
    assert_int_equal(reach.count, 3);
    assert_near(reach.value[0] * FANOUT / (2.0 * PAST), 1, 1e-6);
}

TEST(attention_refuses_more_edges_than_it_can_number)
{
    kith_edges edges = {.a = {1, 1, .begin = (uint64_t[]){0, PAST}}, .needs_places = true};
    const kith_passing passing = {.edges = &edges, .x = test_alloc(1, sizeof(kith_tensor))};
    assert_fails(kith_passing_turn(&(kith_net){0}, &passing), KITH_ENOMEM, "over 2^32 edges");
}

static void check_scaler(kith_device *device, kith_matrix x, bool cold)
{
    const kith_column column = {.kind = KITH_COLUMN_DENSE, .width = COLS, .dense = x.data};
    const kith_matrix y = pair_of(device, 0, 0, 0, 0);
    kith_archive archive;
    kith_scaler scaler;
    assert_ok(kith_matrix_scatter(x, pair_of(device, 3, 7, 5, 7), used));
    assert_true(kith_is_cold(x.data) == cold);
    assert_ok(kith_archive_new(&test_arena, &archive));
    assert_ok(kith_scaler_fit(device, &column, used, 2, &archive, "x"));
    assert_ok(kith_scaler_load(&archive, "x", &column, &scaler));
    for (int i = 0; i < 2; i++) kith_scaler_encode(&scaler, used[i], kith_matrix_at(y, i, 0));
    assert_string_equal(spell_pair(y), "-1 0|1 0");
    assert_ok(kith_matrix_assign(y, kith_rows(x, FAR - 1, 2)));
    assert_string_equal(spell_pair(y), "0 0|5 7");
}

TEST(far_rows_are_scaled_from_memory_and_from_a_sparse_file)
{
    kith_device *device = open_device(kith_cpu_kernels(0));
    kith_matrix cold;
    check_scaler(device, vast_matrix(device, KITH_F32), false);
    assert_ok(kith_matrix_anywhere(&test_arena, device, ROWS, COLS, KITH_F32, 0, &cold));
    check_scaler(device, cold, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(kernels_reach_far_rows_through_late_entries),
        CASE(late_entries_are_transposed_and_merged),
        CASE(a_reach_follows_late_entries_and_samples_among_billions),
        CASE(attention_refuses_more_edges_than_it_can_number),
        CASE(far_rows_are_scaled_from_memory_and_from_a_sparse_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
