/* kith embed. */
#include "base/random.h"
#include "support/world.h"
#include "table/decimal.h"
#include "table/npy.h"

#include <stdlib.h>
#include <string.h>

static const float *rows_of(const char *path)
{
    kith_dense matrix;
    size_t size;
    kith_npy array;
    const char *bytes = read_bytes(path, &size);
    assert_ok(kith_npy_parse(path, bytes, size, &array));
    assert_ok(kith_npy_matrix(&test_arena, &array, &matrix));
    return matrix.data;
}

static void import_edges(const char *text)
{
    write_text("e.csv", test_format("source,target,weight\n%s", text));
    assert_ok(run("import --edges e.csv -o g"));
}

static void assert_along(const float *row, double x, double y)
{
    assert_near(row[0], x / hypot(x, y), 1e-6);
    assert_near(row[1], y / hypot(x, y), 1e-6);
}

/* The path a - b - c has weights 1 and 3. */
TEST(a_step_is_a_node_plus_its_scaled_neighbours)
{
    import_edges("a,b,1\nb,c,3\n");
    write_text("start.csv", "id,embedding\nc,0;1\na,1;0\nother,5;5\n");
    assert_ok(run("embed g -o v.npy --start start.csv --iterations 1"));
    assert_along(rows_of("v.npy") + 2, 1, 3);
    assert_string_equal(read_text("v.ids.csv"), "id\na\nb\nc\n");
    assert_ok(run("embed g -o w.npy --start v.npy --iterations 1"));
    assert_along(rows_of("w.npy"), 1 + 1 / sqrt(10), 3 / sqrt(10));
    assert_ok(run("embed g -o v.npy --start start.csv --iterations 1 --edge-weights ignore"));
    assert_along(rows_of("v.npy") + 2, 1, 1);
    assert_ok(run("embed g -o v.npy --start start.csv --iterations 1 --normalise symmetric"));
    assert_along(rows_of("v.npy") + 2, 1 / sqrt(4), 3 / sqrt(12));
    assert_fails(run("embed g -o v.npy --start v.npy"), KITH_EUSAGE, "would overwrite the input");
    assert_fails(run("embed g -o v.csv --save ./v.csv"), KITH_EUSAGE, "both be written");
    assert_fails(run("embed g -o v.bin"), KITH_EUSAGE, "word2vec");
}

TEST(new_nodes_take_the_next_to_last_vectors_and_move_no_old_one)
{
    import_edges("a,b,1\nb,c,3\n");
    assert_ok(run("embed g -o before.npy --dim 2 --iterations 2"));
    assert_ok(run("embed g -o old.npy --dim 2 --iterations 3 --save state"));
    import_edges("a,b,1\nb,c,3\nnew,a,1\nc,new,2\nfar,new,1\nx,y,1\n");
    assert_ok(run("embed g -o all.npy --extend state"));
    const float *before = rows_of("before.npy"), *all = rows_of("all.npy");
    assert_memory_equal(all, rows_of("old.npy"), 6 * sizeof *all);
    assert_along(all + 6, before[0] + 2 * before[4], before[1] + 2 * before[5]);
    assert_along(all + 8, all[6], all[7]);
    assert_string_equal(spell_floats(all + 10, 4), "0 0 0 0");
    assert_contains(reported_notes(), "2 new nodes");
    assert_fails(run("embed g -o all.npy --extend state --dim 4"), KITH_EUSAGE,
                 "--dim does not apply");
}

TEST(whitened_vectors_have_unit_covariance_and_codes_halve_the_nodes)
{
    enum { WIDTH = 8 };
    world *w = world_new();
    world_import(w, "g");
    assert_ok(run("embed g -o v.npy --dim 8 --whiten --start features --save state"));
    const int64_t nodes = (int64_t)reported_number("vectors");
    const float *x = rows_of("v.npy");
    for (int pair = 0; pair < WIDTH * WIDTH; pair++) {
        double sum = 0;
        for (int64_t i = 0; i < nodes; i++)
            sum += x[i * WIDTH + pair / WIDTH] * x[i * WIDTH + pair % WIDTH];
        assert_near(sum / (double)nodes, pair / WIDTH == pair % WIDTH, 1e-3);
    }
    assert_ok(run("embed g -o codes.npy --extend state --codes"));
    int64_t high = 0;
    x = rows_of("codes.npy");
    for (int64_t i = 0; i < nodes; i++) high += x[i * 16] >= 128;
    assert_near((double)high, (double)nodes / 2, 1);
}

TEST(every_format_has_the_same_vectors_under_the_original_ids)
{
    import_edges("New York,50%,1\n50%,007,1\n");
    assert_ok(run("embed g -o v.npy --dim 3"));
    assert_ok(run("embed g -o v.txt --dim 3"));
    assert_ok(run("embed g -o v.parquet --dim 3"));
    assert_ok(run("import --nodes v.parquet -o back"));
    const float *x = rows_of("v.npy");
    kith_graph back;
    assert_ok(kith_graph_open(&test_arena, "back", &back));
    assert_strings(&back.types->ids, "New York|50%|007");
    assert_memory_equal(back.types->columns->dense, x, 9 * sizeof *x);
    char *text = read_text("v.txt"), *at = text + strlen("3 3\nNew%20York");
    assert_memory_equal(text, "3 3\nNew%20York ", (size_t)(at - text) + 1);
    for (int j = 0; j < 3; j++) assert_true(strtof(at, &at) == x[j]);
    assert_memory_equal(at, "\n50%25 ", 7);
    assert_ok(run("embed g -o codes.jsonl --codes --sketch-depth 2 --sketch-bits 1"));
    assert_contains(read_text("codes.jsonl"), "\"id\":\"007\",\"codes\":[");
}

TEST(the_nearest_nodes_are_those_of_the_same_group)
{
    import_edges("a,b,1\nb,c,1\nc,a,1\nx,y,1\ny,z,1\nz,x,1\nc,x,0.01\n");
    assert_ok(run("embed g --similar a --top 3 -o near.csv"));
    assert_string_equal(reported_text("similar.0.id"), "b");
    assert_string_equal(reported_text("similar.1.id"), "c");
    assert_true(reported_number("similar.1.similarity") > 0.99 &&
                reported_number("similar.2.similarity") < 0.5);
    assert_contains(read_text("near.csv"), "id,similarity\nb,");
    assert_fails(run("embed g --similar q"), KITH_EDATA, "no node with the id 'q'");
}

static const char *decimal(float value)
{
    char *text = test_alloc(KITH_DECIMAL_BYTES, 1);
    kith_put_decimal(text, value);
    return text;
}

TEST(decimals_are_the_shortest_that_read_back)
{
    static const char *const texts[] = {"0.0",    "1.0",   "-0.5",       "0.16511385",
                                        "0.1",    "255.0", "1200.0",     "0.0000012",
                                        "1.2e-7", "1e-20", "999999900.0"};
    for (int i = 0; i < KITH_COUNT(texts); i++)
        assert_string_equal(decimal(strtof(texts[i], NULL)), texts[i]);
    for (int i = 0; i < 50000; i++) {
        char text[KITH_DECIMAL_BYTES] = {0}, shorter[32];
        const float value =
            ldexpf(i % 8 ? 1 + (float)kith_uniform(1, i) : 1, (int)kith_below(2, i, 120) - 98);
        kith_put_decimal(text, value);
        assert_true(strtof(text, NULL) == value);
        int digits = 0;
        for (const char *c = text + strspn(text, "0."); *c && *c != 'e'; c++) digits += *c != '.';
        snprintf(shorter, sizeof shorter, "%.*e", (digits + 14) % 16, value);
        assert_true(digits < 2 || value >= 1 || strtof(shorter, NULL) != value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_step_is_a_node_plus_its_scaled_neighbours),
        CASE(new_nodes_take_the_next_to_last_vectors_and_move_no_old_one),
        CASE(whitened_vectors_have_unit_covariance_and_codes_halve_the_nodes),
        CASE(every_format_has_the_same_vectors_under_the_original_ids),
        CASE(the_nearest_nodes_are_those_of_the_same_group),
        CASE(decimals_are_the_shortest_that_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
