/* Import, tables and training under a cap on memory: the same bytes, and a resident size that keeps
 * to it. */
#include "base/file.h"
#include "base/job.h"
#include "base/random.h"
#include "base/spill.h"
#include "graph/csr.h"
#include "import/import.h"
#include "support/program.h"
#include "support/run.h"
#include "table/write.h"

static int64_t peak_mib(const char *line)
{
    return peak_of(test_format("%s --threads 1", line)) >> 20;
}

/* This comes first, since a child's peak starts at its parent's. */
TEST(the_resident_size_stays_under_the_cap)
{
#ifdef __SANITIZE_ADDRESS__
    skip();
#endif
    assert_int_in_range(peak_mib("synth -o data --layout mag240m --scale 0.001 --memory 60M"), 1,
                        59);
    assert_int_in_range(peak_mib("import data -o capped --memory 60M"), 1, 59);
    assert_int_in_range(peak_mib("import data -o free"), 61, 1000);
    /* The features take 178 MiB, and the inputs 150. */
    assert_int_in_range(peak_mib("train capped -o model --hops 2 --whole-graph --content-width 32 "
                                 "--width 16 --steps 2 --calibrate none --memory 96M"),
                        1, 95);
    assert_int_in_range(peak_mib("predict model capped -o y_pred.npz --memory 96M"), 1, 95);
    assert_true(files_are_equal("capped/manifest.json", "free/manifest.json"));
    assert_fails(run("import data -o none --memory 44M"), KITH_ENOMEM, "this needs at least");
}

static void assert_same_array(const void *actual, const void *expected, int64_t bytes)
{
    assert_true(!actual == !expected && (!actual || memcmp(actual, expected, bytes) == 0));
}

static void assert_same_rows(const kith_adjacency *actual, const kith_adjacency *expected)
{
    const kith_csr *a = &actual->edges, *b = &expected->edges;
    const int64_t entries = kith_csr_entries(b);
    assert_true(a->rows == b->rows && a->cols == b->cols);
    assert_same_array(a->offset, b->offset, 8 * (b->rows + 1));
    assert_same_array(a->index, b->index, 4 * entries);
    assert_same_array(a->value, b->value, 4 * entries);
    assert_same_array(actual->time, expected->time, 8 * entries);
}

/* A third of the edges leave one node, which is more than fits. Most rows are empty. */
TEST(edges_sorted_on_disk_are_those_sorted_in_memory)
{
    enum { NODES = 300000, EDGES = 40000, HUB = 70001 };
    uint32_t *from = test_alloc(EDGES, sizeof *from), *to = test_alloc(EDGES, sizeof *to);
    float *weight = test_alloc(EDGES, sizeof *weight);
    double *time = test_alloc(EDGES, sizeof *time);
    for (int e = 0; e < EDGES; e++) {
        from[e] = e % 3 ? (uint32_t)kith_below(1, e, NODES) : HUB;
        to[e] = e % 7 ? (uint32_t)kith_below(2, e, 40) : from[e];
        weight[e] = (float)e;
        time[e] = -e;
    }
    const kith_edge_list lists[] = {{NODES, NODES, EDGES, from, to, weight, time},
                                    {NODES, NODES, EDGES, from, .to = to},
                                    {NODES, NODES, 0, from, .to = to}};
    for (int i = 0; i < 2 * KITH_COUNT(lists); i++) {
        KITH_SCRATCH(job);
        kith_relation free = {.undirected = i % 2}, capped = free;
        assert_ok(kith_relation_build(&job, &lists[i / 2], &free));
        const int64_t held = kith_memory_budget() - kith_memory_available();
        assert_ok(
            kith_job_begin(&job, &(kith_job_settings){1 + i % 2, held + 600000, .folder = "."}));
        assert_ok(kith_relation_build_anywhere(&job, &lists[i / 2], &capped));
        assert_true(kith_is_cold(capped.forward.edges.offset) && capped.count == free.count);
        assert_same_rows(&capped.forward, &free.forward);
        assert_same_rows(&capped.backward, &free.backward);
    }
}

/* Takes away the room that the database leaves, so that the edges are sorted on disk. */
static bool squeeze(const kith_event *event, void *arena)
{
    enum { LEFT = 4 << 20 };
    if (event->stage && strcmp(event->stage, "indexing edges") == 0)
        assert_ok(kith_memory_withhold(arena, kith_memory_available() - LEFT));
    return true;
}

TEST(tables_give_the_same_graph_under_a_cap)
{
    enum { NODES = 3000, EDGES = 120000, WIDTH = 150 };
    kith_file files[2];
    assert_ok(kith_file_create(&test_arena, "nodes.csv", &files[0]));
    assert_ok(kith_file_create(&test_arena, "edges.csv", &files[1]));
    FILE *nodes = files[0].stream, *edges = files[1].stream;
    fputs("id,v\n", nodes);
    for (int n = 0; n < NODES; n++) {
        fprintf(nodes, "%d,", n);
        for (int j = 0; n % 5 && j < WIDTH; j++) fprintf(nodes, "%d ", (n + j) % 10);
        fputs("\n", nodes);
    }
    fputs("a,b,w,t\n", edges);
    for (int e = 0; e < EDGES; e++) /* Some dangle, and only the last has a date. */
        fprintf(edges, "%d,%d,%d,%s\n", (int)kith_below(1, e, NODES),
                (int)kith_below(2, e, NODES + 9), e % 9, e + 1 < EDGES ? "1971" : "2001-02-03");
    for (int i = 0; i < KITH_COUNT(files); i++) assert_ok(kith_file_finish(&files[i]));
    write_text("graph.json",
               "{\"nodes\": {\"n\": {\"file\": \"nodes.csv\", \"features\": {\"v\": \"vector\"}}},"
               " \"edges\": {\"e\": {\"file\": \"edges.csv\", \"from\": \"n\", \"to\": \"n\","
               " \"weight\": \"w\", \"time\": \"t\"}}}");
    assert_ok(run("import graph.json -o free --skip-dangling"));
    assert_string_equal(reported_text("edges.e.time.first"), "1971-01-01");
    assert_ok(kith_job_begin(
        &test_arena, &(kith_job_settings){1, 64 << 20, squeeze, &test_arena, .folder = "."}));
    assert_ok(
        kith_import_graph("graph.json", "capped", &(kith_import_settings){.skip_dangling = true}));
    assert_true(files_are_equal("capped/manifest.json", "free/manifest.json"));
}

/* A copy of these rows would not fit DuckDB's share. */
TEST(a_wide_table_of_cold_strings_is_written_whole)
{
    enum { ROWS = 8200, COLUMNS = 154 };
    kith_table_column columns[COLUMNS];
    kith_string_list list = {0};
    kith_strings ids;
    const float *zeros = test_alloc(ROWS, sizeof *zeros);
    assert_ok(kith_job_begin(&test_arena, &(kith_job_settings){1, 100 << 20, .folder = "."}));
    kith_string_spool spool = {kith_spool_new(&test_arena, 0), kith_spool_new(&test_arena, 0)};
    for (int half = 0; half < 2; half++, list = (kith_string_list){0}) {
        for (int row = 0; row < ROWS / 2; row++)
            assert_ok(kith_strings_add(&test_arena, &list, kith_text_of(half ? "=late" : "early")));
        assert_ok(kith_string_spool_drain(&spool, &list));
    }
    assert_ok(kith_string_spool_finish(&spool, &ids));
    columns[0] = (kith_table_column){"id", .strings = &ids};
    for (int c = 1; c < COLUMNS; c++)
        columns[c] = (kith_table_column){test_format("p%d", c), .floats = zeros, .stride = 1};
    assert_ok(kith_table_write("wide.csv", columns, COLUMNS, ROWS));
    int row = 0;
    for (const char *line = read_text("wide.csv"); (line = strchr(line, '\n') + 1), *line; row++)
        assert_memory_equal(line, row < ROWS / 2 ? "early," : "'=late", 6);
    assert_int_equal(row, ROWS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_resident_size_stays_under_the_cap),
        CASE(edges_sorted_on_disk_are_those_sorted_in_memory),
        CASE(tables_give_the_same_graph_under_a_cap),
        CASE(a_wide_table_of_cold_strings_is_written_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
