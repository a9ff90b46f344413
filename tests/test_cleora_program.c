/* kith cleora, against the Cleora 1.x program's own results. */
#include "support/program.h"
#include "support/run.h"

#include <stdlib.h>
#include <string.h>

#define COLUMNS "--columns complex::reflexive::a~b~complex::c"
#define LINES "a ba bac\tabb\tr rrr rr\na ab bca\tbcc\trr r\nba ab a aa\tabb\tr rrr"

/* Word by word, with numbers to within rounding. */
static void assert_alike(char *found, char *expected)
{
    while (expected) {
        assert_non_null(found);
        char *end, *word = strsep(&found, " \n"), *other = strsep(&expected, " \n");
        const double number = strtod(other, &end);
        if (*end || end == other)
            assert_string_equal(word, other);
        else
            assert_near(strtod(word, NULL), number, 1e-6);
    }
}

TEST(the_default_has_the_test_vector_of_1_2)
{
    write_text("in.tsv", LINES);
    assert_ok(run("cleora --input in.tsv " COLUMNS));
    assert_alike(read_text("emb__a__a.out"),
                 test_format("6 128\na 46 -0.050919276 0.06825098 -0.036936156"));
    assert_ok(run("cleora --input in.tsv --like 1.1 " COLUMNS));
    assert_alike(read_text("emb__a__a.out"),
                 test_format("6 128\na 46 0.16511385 0.07558022 -0.11375986"));
}

TEST(like_1_1_gives_its_recorded_vectors)
{
    assert_ok(run("cleora --input %s --like 1.1 " COLUMNS, real_data("cleora/edgelist_1.tsv")));
    for (const char *pair = "aaabacbc"; *pair; pair += 2)
        assert_alike(
            read_text(test_format("emb__%c__%c.out", pair[0], pair[1])),
            read_text(real_data(test_format("cleora/expected_%c_%c.txt", pair[0], pair[1]))));
}

/* One line of 10 × 10 goes through sums. Ten lines of 1 × 10 are listed, and weigh ten times as
 * much, as does the line of one pair when it is repeated. */
TEST(large_lines_give_what_their_pairs_would)
{
    const char *tens = "0 1 2 3 4 5 6 7 8 9", *singly = "";
    for (int i = 0; i < 10; i++) singly = test_format("%s%d\t%s\n", singly, i, tens);
    for (int i = 0; i < 10; i++) singly = test_format("%s0\t3 x\n", singly);
    write_text("large.tsv", test_format("%s\t%s\n0\t3 x\n", tens, tens));
    write_text("small.tsv", singly);
    assert_ok(run("cleora --input large.tsv --columns complex::a~complex::b --output-format numpy "
                  "--relation-name large"));
    assert_ok(run("cleora --input small.tsv --columns complex::a~complex::b --output-format numpy "
                  "--relation-name small"));
    size_t sizes[2];
    const float *large = (float *)read_bytes("large__a__b.out.npy", &sizes[0]),
                *small = (float *)read_bytes("small__a__b.out.npy", &sizes[1]);
    assert_int_equal(sizes[0], sizes[1]);
    for (size_t i = 128 / sizeof *large; i < sizes[0] / sizeof *large; i++)
        assert_near(large[i], small[i], 1e-5);
}

TEST(json_and_untidy_lines_read_like_clean_ones)
{
    write_text("clean.tsv", "u1\tp1 p2\tx\nu2\tp2 3\ty\n");
    write_text("untidy.tsv", "\xef\xbb\xbfu1 extra\tp1  p2 \tx\r\n\r\nshort\r\nu2\tp2 3\ty");
    write_text("in.json",
               "{\"u\": \"u1\", \"p\": [\"p1\", \"p2\"]}\n{\"p\": [\"p2\", 3], \"u\": [\"u2\"]}\n");
    static const char *const inputs[] = {"clean.tsv", "in.json --type json", "untidy.tsv"};
    for (int i = 0; i < KITH_COUNT(inputs); i++) {
        assert_ok(run("cleora --input %s --columns transient::u~complex::p~ignore::z "
                      "--prepend-field-name 1 --dimension 2 --relation-name r%d",
                      inputs[i], i));
        assert_true(files_are_equal("r0__u__p.out", test_format("r%d__u__p.out", i)));
    }
    assert_contains(reported_notes(),
                    "skipped 1 lines that do not have 3 columns; the first is line 3");
    assert_alike(read_text("r0__u__p.out"), test_format("3 2\np__p1 1"));
    assert_fails(run("cleora --input clean.tsv --columns a~b"), KITH_EDATA, "no line of 2 columns");
    assert_fails(run("cleora --input in.json --type json --columns u~q"), KITH_EDATA,
                 "line 1: \"q\" must be there");
    assert_fails(run("cleora --input clean.tsv --columns reflexive::a"), KITH_EUSAGE,
                 "must be complex");
    assert_fails(run("cleora --input clean.tsv --columns a~../b"), KITH_EUSAGE, "part of a file's");
}

TEST(the_old_flags_work)
{
    pid_t child;
    const char *err;
    write_text("a.tsv", "x y\n");
    write_text("b.tsv", "y z\n");
    FILE *errors = start_program("cleora -c complex::reflexive::n -d2 -n 1 -s -5 -o deep/out -r "
                                 "rel -f numpy -p 0 -l 10 -e 0 -t tsv -i a.tsv b.tsv",
                                 "said", &child);
    assert_int_equal(finish_program(errors, child, &err), 0);
    assert_string_equal(read_text("deep/out/rel__n__n.out.entities"),
                        "[\n  \"x\",\n  \"y\",\n  \"z\"\n]");
    size_t size;
    assert_memory_equal(read_bytes("deep/out/rel__n__n.out.occurences", &size) + 128,
                        ((uint32_t[]){4, 8, 4}), 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_default_has_the_test_vector_of_1_2),
        CASE(like_1_1_gives_its_recorded_vectors),
        CASE(large_lines_give_what_their_pairs_would),
        CASE(json_and_untidy_lines_read_like_clean_ones),
        CASE(the_old_flags_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
