/* What lets --preset paper run on large graphs must not change its results. */
#include "base/cache.h"
#include "base/cold.h"
#include "base/random.h"
#include "models/paper.h"
#include "support/run.h"

#include <math.h>
#include <string.h>

/* ---- Sparse rows over the classes ---- */

enum { ROWS = 1500, CLASSES = 153 };

/* Most rows have fewer than `usual` entries, and a few have many. */
static kith_csr random_rows(uint64_t key, int64_t cols, uint64_t usual)
{
    enum { MANY = 200 };
    uint64_t *offset = test_alloc(ROWS + 1, sizeof *offset);
    uint32_t *index = test_alloc((size_t)ROWS * MANY, sizeof *index);
    for (uint64_t r = 0; r < ROWS; r++) {
        offset[r + 1] = offset[r] + kith_below(key, r, r % 50 ? usual : MANY);
        for (uint64_t e = offset[r]; e < offset[r + 1]; e++)
            index[e] = (uint32_t)kith_below(key + 1, e, (uint64_t)cols);
    }
    return (kith_csr){ROWS, cols, offset, index, NULL};
}

static void add_histograms(const kith_csr *edges, const kith_csr *labels, int row, double *sums)
{
    for (uint64_t e = edges->offset[row]; e < edges->offset[row + 1]; e++) {
        const uint64_t *offset = labels->offset + edges->index[e];
        for (uint64_t l = offset[0]; l < offset[1]; l++) sums[labels->index[l]]++;
    }
}

TEST(sparse_sums_match_dense_ones)
{
    const kith_csr labels = random_rows(1, CLASSES, 2), first = random_rows(3, ROWS, 4),
                   second = random_rows(5, ROWS, 2);
    kith_class_rows seeds, spread;
    kith_subset wanted;
    begin_job(3);
    assert_ok(kith_subset_new(&test_arena, ROWS, &wanted));
    for (uint32_t r = 0; r < ROWS; r++)
        if (r % 7 && (r < 500 || r > 800)) kith_subset_add(&wanted, r);
    kith_class_sum sum = {NULL, ROWS, CLASSES, .terms = {{.edges = &labels}}};
    assert_ok(kith_class_rows_of(&test_arena, &sum, &seeds));
    sum = (kith_class_sum){NULL,    ROWS, CLASSES, {{&first, &seeds}, {&second, &seeds}},
                           &wanted, true, true};
    assert_ok(kith_class_rows_of(&test_arena, &sum, &spread));

    int kinds[3] = {0}; /* empty, sparse and dense rows */
    for (uint32_t r = 0; r < ROWS; r++) {
        double expected[CLASSES] = {0}, length = 0;
        float row[CLASSES] = {0};
        int entries = 0;
        if (kith_subset_has(&wanted, r)) {
            add_histograms(&first, &labels, (int)r, expected);
            add_histograms(&second, &labels, (int)r, expected);
        }
        for (int c = 0; c < CLASSES; c++) {
            length = hypot(length, expected[c]);
            entries += expected[c] > 0;
        }
        const bool dense = entries > CLASSES / 2;
        kinds[(entries > 0) + dense]++;
        assert_int_equal(kith_class_rows_add(&spread, &r, 1, (float)length, row), entries > 0);
        assert_near(kith_class_row_length(&spread, r), length, 1e-6 * length);
        for (int c = 0; c < CLASSES; c++)
            assert_near(row[c], expected[c], expected[c] * (dense ? 4e-3 : 2e-5));
    }
    assert_true(kinds[0] && kinds[1] && kinds[2]);
}

/* ---- Codes ---- */

enum { ITEMS = 5000, WIDTH = 8 };

static kith_setting setting;

static void fit_planes(kith_matrix vectors, uint64_t key)
{
    assert_ok(kith_emde_fit(setting.device, vectors, NULL, ITEMS, kith_sketch_of(setting.recipe),
                            key, setting.archive, "papers"));
}

static kith_matrix random_vectors(uint64_t key)
{
    float *values = test_alloc((size_t)ITEMS * WIDTH, sizeof *values);
    for (int i = 0; i < ITEMS * WIDTH; i++) values[i] = kith_normal(key, (uint64_t)i);
    return kith_host_matrix(values, KITH_F32, ITEMS, WIDTH);
}

/* Codes every step-th row, and counts the codes that are those of the same row of `source`. */
static int count_codes_of(kith_matrix source, kith_matrix vectors, uint64_t fingerprint,
                          uint32_t step)
{
    kith_subset wanted;
    kith_matrix all, codes;
    int same = 0;
    assert_ok(kith_subset_new(&test_arena, ITEMS, &wanted));
    for (uint32_t r = 0; r < ITEMS; r += step) kith_subset_add(&wanted, r);
    kith_subset_number(&wanted);
    assert_ok(kith_paper_encode(&test_arena, &setting, vectors, fingerprint, &wanted, &codes));
    assert_ok(kith_emde_encode(&test_arena, setting.device, setting.archive, "papers",
                               kith_sketch_of(setting.recipe), source, NULL, ITEMS, &all));
    for (int64_t i = 0; i < codes.rows; i++)
        same += !memcmp(kith_matrix_at(codes, i, 0), kith_matrix_at(all, i * step, 0),
                        (size_t)codes.cols);
    return same;
}

/* Other vectors under the same fingerprint show which codes came from the cache. */
TEST(the_cache_gives_the_codes_that_it_has_and_gains_the_others)
{
    const kith_matrix first = random_vectors(1), second = random_vectors(2);
    kith_options recipe;
    kith_archive archive;
    begin_job(2);
    setting = (kith_setting){.recipe = &recipe, .archive = &archive};
    assert_ok(kith_device_open(&test_arena, "cpu", NULL, &setting.device));
    assert_ok(kith_archive_new(&test_arena, &archive));
    assert_ok(kith_recipe_from(&test_arena, NULL, &recipe));
    assert_ok(
        kith_recipe_settle(&recipe, "sketch-depth=9 sketch-bits=8", kith_paper_family.options));
    fit_planes(first, 1);
    assert_int_equal(count_codes_of(first, first, 7, 2), ITEMS / 2);

    assert_ok(kith_cache_begin(&test_arena, (kith_cache_settings){.lasting = "cache"}));
    assert_int_equal(count_codes_of(first, first, 7, 2), ITEMS / 2);
    assert_int_equal(count_codes_of(first, second, 7, 4), ITEMS / 4);
    assert_int_equal(count_codes_of(second, second, 7, 5), ITEMS / 10);
    assert_int_equal(count_codes_of(second, first, 7, 5), ITEMS / 10);

    assert_int_equal(count_codes_of(second, second, 8, 2), ITEMS / 2);
    assert_int_equal(count_codes_of(first, first, 0, 2), ITEMS / 2);
    assert_int_equal(count_codes_of(second, second, 0, 2), ITEMS / 2);
    fit_planes(first, 2);
    assert_int_equal(count_codes_of(second, second, 7, 2), ITEMS / 2);
}

/* ---- Whole commands ---- */

static void generate(void)
{
    assert_ok(run("synth -o tables --scale 0.00007 --labelled 0.5"));
    assert_ok(run("import tables -o graph"));
}

static double test_loss(const char *model, const char *flags)
{
    assert_ok(run("eval %s graph --split test %s", model, flags));
    return reported_number("scores.test.log_loss");
}

TEST(cold_vectors_and_cached_codes_give_the_same_model_and_scores)
{
    generate();
    assert_ok(run("train graph -o warm " SMALL_PAPER " --steps 6"));
    assert_ok(run("train graph -o cold " SMALL_PAPER " --steps 6 --memory 190M --cache cache"));
    assert_ok(run("train graph -o cached " SMALL_PAPER " --steps 6 --cache cache"));
    assert_contains(reported_notes(), "were in the cache");
    assert_true(files_are_equal("warm", "cold") && files_are_equal("warm", "cached"));
    assert_near(test_loss("warm", "--memory 190M"), test_loss("warm", ""), 0);

    kith_graph graph;
    begin_job(1);
    kith_memory_set_budget(190 << 20);
    assert_ok(kith_graph_open(&test_arena, "graph", &graph));
    assert_true(kith_is_cold(graph.types[graph.labels.type].columns[0].dense));
}

TEST(a_network_that_cannot_fit_is_refused_before_any_work)
{
    generate();
    assert_fails(run("train graph -o model --preset paper --memory 2G"), KITH_ENOMEM,
                 "this needs at least");
}

/* Its class blocks make a large layer. */
TEST(whole_numbers_score_each_member_as_fp32_does)
{
    generate();
    assert_ok(run("train graph -o model " SMALL_PAPER " --width 288 --layers 1 --ensemble 2 "
                  "--steps 10 --learning-rate 0.01 --precision fp32"));
    kith_device *device;
    const double exact = test_loss("model", "--precision fp32"), usual = test_loss("model", "");
    assert_ok(kith_device_open(&test_arena, "cpu", NULL, &device));
    if (!kith_scores_whole(device)) skip();
    assert_true(usual != exact);
    assert_near(usual, exact, 1e-4 * exact);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(sparse_sums_match_dense_ones),
        CASE(the_cache_gives_the_codes_that_it_has_and_gains_the_others),
        CASE(cold_vectors_and_cached_codes_give_the_same_model_and_scores),
        CASE(a_network_that_cannot_fit_is_refused_before_any_work),
        CASE(whole_numbers_score_each_member_as_fp32_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
