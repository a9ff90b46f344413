/* Vectors, features and weights that are not all in memory: under a cap, over ranks, and after an
 * interruption. */
#include "base/cold.h"
#include "features/uniform.h"
#include "support/program.h"
#include "support/world.h"
#include "table/npy.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void write_ring(int nodes)
{
    FILE *file = fopen("e.csv", "w");
    assert_non_null(file);
    fputs("source,target,weight\n", file);
    for (int i = 0; i < nodes; i++)
        fprintf(file, "%d,%d,1\n%d,%d,%d\n", i, (i + 1) % nodes, i, i / 3, 1 + i % 4);
    fclose(file);
}

static void assert_same_rows(const char *first, const char *second, double tolerance)
{
    KITH_SCRATCH(scratch);
    kith_dense a, b;
    float largest = 0;
    assert_ok(kith_npy_read(&scratch, first, &a));
    assert_ok(kith_npy_read(&scratch, second, &b));
    assert_true(a.rows == b.rows && a.cols == b.cols);
    for (int64_t i = 0; i < a.rows * a.cols; i++)
        largest = fmaxf(largest, fabsf(((const float *)a.data)[i] - ((const float *)b.data)[i]));
    assert_near(largest, 0, tolerance);
}

/* It comes first, while this process is small. Each copy of the vectors takes 114 MiB. */
TEST(resident_memory_stays_under_a_cap_that_the_vectors_exceed)
{
#ifdef __SANITIZE_ADDRESS__
    skip();
#endif
    write_ring(60000);
    peak_of("import --edges e.csv -o g");
    assert_int_in_range(
        peak_of("embed --threads 1 g --dim 500 --iterations 1 --similar 7 --memory 96M"), 0,
        96 << 20);
    assert_int_in_range(
        peak_of("embed --threads 1 g -o v.npy --dim 500 --iterations 1 --memory 170M"), 0,
        170 << 20);
    assert_int_in_range(
        peak_of("embed --threads 1 g --start v.npy --iterations 1 --similar 7 --memory 96M"), 0,
        96 << 20);
}

/* Runs embed freely, and then with the least memory that it asks for. */
static void embed_twice(const char *options, const char *ending)
{
    assert_ok(run("embed g -o free%s %s", ending, options));
    const double disk = reported_number("estimate.disk");
    const long long least = (long long)reported_number("estimate.least_memory");
    assert_ok(run("embed g -o capped%s %s --memory %lld", ending, options, least + (1 << 20)));
    assert_true(reported_number("estimate.disk") > disk); /* so there were cold slices */
}

TEST(a_cap_changes_the_vectors_only_by_rounding)
{
    write_ring(4000);
    assert_ok(run("import --edges e.csv -o g"));
    embed_twice("--dim 200 --normalise symmetric", ".npy");
    assert_same_rows("free.npy", "capped.npy", 1e-6);
    assert_true(reported_number("timings.propagation") > 0);
    assert_fails(run("embed g -o v.npy --memory 100M"), KITH_ENOMEM, "this needs at least");

    embed_twice("--dim 200 --similar 7 --top 3", ".csv");
    assert_ok(run("embed g --dim 200 --similar 7"));
    assert_contains(read_text("capped.csv"),
                    test_format("similarity\n%s,", reported_text("similar.0.id")));
    embed_twice("--dim 200", ".txt");
    const char *texts[] = {strrchr(read_text("free.txt"), ' '),
                           strrchr(read_text("capped.txt"), ' ')};
    assert_near(strtod(texts[0], NULL), strtod(texts[1], NULL), 1e-6);
}

TEST(cold_vectors_are_saved_and_coded)
{
    write_ring(4000);
    assert_ok(run("import --edges e.csv -o g"));
    embed_twice("--dim 200 --codes --save state", ".npy");
    assert_same_rows("free.npy", "capped.npy", 0);
    assert_ok(run("embed g -o free.npy --dim 200 --save free"));
    write_text("new.csv", "source,target\n0,1\n1,new\n");
    assert_ok(run("import --edges new.csv -o later"));
    assert_ok(run("embed later -o free.npy --extend free"));
    assert_ok(run("embed later -o capped.npy --extend state"));
    assert_same_rows("free.npy", "capped.npy", 1e-6);
}

static bool stop_at_the_last_step(const kith_event *event, void *unused)
{
    (void)unused;
    return !event->stage || strcmp(event->stage, "embedding") != 0 || event->done < 3;
}

TEST(an_interrupted_run_resumes_to_the_same_bytes)
{
    write_ring(4000);
    assert_ok(run("import --edges e.csv -o g"));
    embed_twice("--dim 200", ".npy");
    const long long caps[] = {(long long)reported_number("estimate.memory"), 1LL << 32};
    for (int i = 0; i < 2; i++) {
        const char *line =
            test_format("embed g -o v.npy --dim 200 --checkpoint 0 --memory %lld", caps[i]);
        assert_fails(run_with_listener(stop_at_the_last_step, NULL, line), KITH_ECANCELLED, "");
        assert_int_equal(count_entries("v.npy.resume"), 1);
        assert_ok(run("%s", line));
        assert_contains(reported_notes(), "resuming after iteration 3");
        assert_true(files_are_equal("v.npy", i ? "free.npy" : "capped.npy"));
        assert_false(kith_path_exists("v.npy.resume"));
    }
    assert_fails(run_with_listener(stop_at_the_last_step, NULL, "embed g -o v.npy --checkpoint 0"),
                 KITH_ECANCELLED, "");
    assert_ok(run("embed g -o v.npy --seed 5"));
    assert_null(strstr(reported_notes(), "resuming"));
}

/* With 40 columns, the fourth rank has none. */
TEST(ranks_give_the_vectors_of_one_process)
{
    static const char *const options[] = {"--start features", "--whiten --iterations 1",
                                          "--start start.csv --checkpoint 0 --save state"};
    world_import(world_new(), "g");
    assert_ok(run("embed g -o start.csv --dim 40 --iterations 1"));
    for (int i = 0; i < KITH_COUNT(options); i++) {
        assert_ok(run("embed g -o one.npy --dim 40 %s", options[i]));
        peak_of(
            test_format("-n %d embed --threads 1 g -o many.npy --dim 40 %s", 2 + i, options[i]));
        assert_same_rows("one.npy", "many.npy", i == 1 ? 1e-2 : 1e-5);
        assert_true(files_are_equal("one.ids.csv", "many.ids.csv"));
    }
}

/* Institutions take the mean of authors, who take that of papers; or else all have positions. */
static void check_cold_rows(bool featureless)
{
    KITH_SCRATCH(tight);
    kith_graph graph;
    kith_view view;
    kith_archive archive;
    kith_matrix all, cold, some;
    kith_uniform_rows rows = {{.archive = &archive, 40, 20}, KITH_ALL_COMPONENTS, .length = 1};
    assert_ok(kith_device_open(&test_arena, "cpu", "fp32", &rows.positions.device));
    assert_ok(kith_graph_open(&test_arena, "g", &graph));
    for (int t = 0; t < graph.type_count; t++)
        if (featureless || t != graph.labels.type) graph.types[t].column_count = 0;
    assert_ok(kith_view_of_all(&test_arena, &graph, &view));
    assert_ok(kith_archive_new(&test_arena, &archive));
    assert_ok(kith_uniform_fit(&rows, &view, 1024));
    assert_ok(kith_uniform_load(&test_arena, &rows, &view));
    int64_t count = 0;
    for (int t = 0; t < graph.type_count; t++) count += graph.types[t].count;
    uint32_t *nodes = test_alloc(count, sizeof *nodes);
    for (int64_t i = 0; i < count; i++) nodes[i] = (uint32_t)(count - 1 - i);
    kith_device *device = rows.positions.device;
    assert_ok(kith_matrix_new(&test_arena, device, count, rows.dense_width, KITH_F32, &all));
    assert_ok(kith_matrix_anywhere(&test_arena, device, count, all.cols, KITH_F32, 0, &cold));
    assert_ok(kith_uniform_fill(&rows, &view, NULL, all));

    assert_ok(
        kith_memory_withhold(&tight, kith_memory_available() - (featureless ? 8 << 20 : 7 << 19)));
    assert_ok(kith_uniform_fill(&rows, &view, nodes, cold));
    kith_arena_clear(&tight);
    assert_ok(kith_matrix_clone(&test_arena, device, cold, KITH_F32, &some));
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < all.cols; j++)
            assert_near(*(float *)kith_matrix_at(some, i, j),
                        *(float *)kith_matrix_at(all, nodes[i], j), 1e-3);
}

TEST(feature_rows_are_the_same_in_little_memory)
{
    world_import(world_new(), "g");
    check_cold_rows(false);
    check_cold_rows(true);
}

static double loss_of(const char *memory)
{
    assert_ok(
        run("train g -o m --model gcn --batch 32 --fanout 3,3 --steps 3 --width 8 --precision "
            "fp32 --memory %s",
            memory));
    return reported_number("scores.valid.log_loss");
}

TEST(a_graph_network_trains_alike_on_a_stage_that_spills)
{
    assert_ok(run("synth -o tables --scale 0.00001"));
    assert_ok(run("import tables -o g"));
    const double loss = loss_of("2G");
    assert_near(reported_number("estimate.disk"), 0, 0);
    assert_near(loss_of("100M"), loss, 1e-5);
    assert_true(reported_number("estimate.disk") > 0);
}

/* The weights take 9 MiB, of which there is no room for a copy. */
TEST(large_weights_are_saved_and_read_through_cold_memory)
{
    KITH_SCRATCH(tight);
    kith_device *device;
    kith_archive archive, opened;
    kith_matrix weights, found, small;
    assert_ok(kith_device_open(&test_arena, "cpu", "fp32", &device));
    assert_ok(kith_matrix_new(&test_arena, device, 2400, 1000, KITH_F32, &weights));
    assert_ok(KITH_RUN(device, randomise, weights, 1, NULL, 1));
    const kith_matrix last = kith_rows(weights, weights.rows - 1, 1);
    assert_ok(kith_archive_new(&test_arena, &archive));
    assert_ok(kith_memory_withhold(&tight, kith_memory_available() - (6 << 20)));
    assert_ok(kith_archive_stow(&archive, device, "member0", "weight", weights));
    assert_ok(kith_archive_put(&archive, device, "other", "row", last));
    assert_ok(kith_archive_save(&archive, "m"));
    assert_fails(kith_archive_open(&test_arena, "m", &opened), KITH_ENOMEM, "out of memory");
    assert_ok(kith_archive_open_lightly(&test_arena, "m", "member", &opened));
    assert_ok(kith_archive_get(&opened, "other", "row", KITH_F32, 1, 1000, &small));
    assert_false(kith_is_cold(small.data));
    assert_ok(kith_archive_get(&opened, "member0", "weight", KITH_F32, 2400, 1000, &found));
    assert_memory_equal(kith_matrix_at(found, 2399, 0), last.data, 1000 * sizeof(float));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(resident_memory_stays_under_a_cap_that_the_vectors_exceed),
        CASE(a_cap_changes_the_vectors_only_by_rounding),
        CASE(cold_vectors_are_saved_and_coded),
        CASE(an_interrupted_run_resumes_to_the_same_bytes),
        CASE(ranks_give_the_vectors_of_one_process),
        CASE(feature_rows_are_the_same_in_little_memory),
        CASE(a_graph_network_trains_alike_on_a_stage_that_spills),
        CASE(large_weights_are_saved_and_read_through_cold_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
