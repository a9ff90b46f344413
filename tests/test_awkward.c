/* Inputs that have broken other tools, through whole commands. */
#include "support/run.h"

#include <stdlib.h>
#include <string.h>

#define IDS \
    "007\n7\nNA\nnull\n4611686018427387904\n4611686018427387905\n123456789012345678901\n\"a,b\"\n"

/* A line for each of a table's rows, with its first cell as it is written. */
static const char *first_cells(const char *path)
{
    const char *cells = "";
    char *rest = strchr(read_text(path), '\n') + 1;
    for (const char *line; *(line = strsep(&rest, "\n"));)
        cells = test_format("%s%.*s\n", cells,
                            (int)(strchr(*line == '"' ? strchr(line + 1, '"') : line, ',') - line),
                            line);
    return cells;
}

TEST(ids_stay_distinct_and_come_back_as_typed)
{
    const char *nodes = "id,y,x\n", *edges = "from,to\n";
    char *rest = test_format(IDS);
    int i = 0;
    for (const char *id; *(id = strsep(&rest, "\n")); i++) {
        nodes = test_format("%s%s,%c,%d\n", nodes, id, 'a' + i % 2, i % 2);
        edges = test_format("%s%s,NA\n", edges, id);
    }
    write_text("n.csv", nodes);
    write_text("e.csv", edges);
    assert_ok(run("import --nodes n.csv --edges e.csv --label y -o g"));
    assert_ok(run("train g -o m --model gcn --steps 2"));
    assert_ok(run("predict m g -o p.csv"));
    assert_string_equal(first_cells("p.csv"), IDS);
    assert_ok(run("embed g -o v.csv --dim 2"));
    assert_string_equal(first_cells("v.csv"), IDS);
}

/* Node 0 is isolated, node 1 has only zeros, and node 2 is the one member of its class. */
static void write_odd_graph(const char *columns)
{
    const char *nodes = test_format("id,y,split,%s\n", columns), *edges = "from,to\n";
    for (int i = 0; i < 24; i++) {
        const int n = i == 1 ? 0 : i;
        const char *cells[] = {test_format("\"[%d, %d]\"", n % 2, n % 5), test_format("%d", n % 3)};
        nodes = test_format("%s%d,%c,%s", nodes, i, i == 2 ? 'c' : 'a' + i % 2,
                            i < 16 ? "train" : "valid");
        for (size_t c = 0; c < strlen(columns); c += 2)
            nodes = test_format("%s,%s", nodes, cells[columns[c] - 'a']);
        nodes = test_format("%s\n", nodes);
        if (i > 2) edges = test_format("%s%d,%d\n", edges, i, i - 2);
    }
    write_text("n.csv", nodes);
    write_text("e.csv", edges);
    assert_ok(run("import --nodes n.csv --edges e.csv --label y -o g"));
}

static void assert_rows_sum_to_one(const char *model)
{
    assert_ok(run("predict %s g -o p.csv --probabilities", model));
    char *rest = strchr(read_text("p.csv"), '\n') + 1;
    for (int row = 0; row < 24; row++) {
        char *line = strsep(&rest, "\n");
        double sum = 0;
        for (int c = 0; c < 6; c++) sum += (c > 2) * strtod(strsep(&line, ","), NULL);
        assert_near(sum, 1, 1e-4);
    }
}

TEST(an_isolated_node_a_zero_row_and_a_class_of_one_score_finitely_in_every_model)
{
    size_t at = 0;
    while (strcmp(kith_operation_at(at)->name, "train") != 0) at++;
    char *models = test_format("%s|sketch --preset paper --width 16 --sketch-depth 2",
                               kith_operation_option(kith_operation_at(at), "model")->values);
    write_odd_graph("a,b");
    for (const char *model; (model = strsep(&models, "|"));) {
        assert_ok(
            run("train g -o m --model %s%s", model, strcmp(model, "lp") == 0 ? "" : " --steps 5"));
        assert_rows_sum_to_one("m");
    }
    assert_ok(run("distill m g -o student --int8 --steps 5"));
    assert_rows_sum_to_one("student");
    assert_ok(run("condense g -o small --nodes 6 --method cluster"));
    assert_ok(run("train small -o m --epochs 5"));
    assert_rows_sum_to_one("m");
}

TEST(columns_in_another_order_score_the_same_and_a_missing_one_is_named)
{
    write_odd_graph("a,b");
    assert_ok(run("train g -o m --steps 5"));
    assert_ok(run("predict m g -o first.csv --probabilities"));
    write_odd_graph("b,a");
    assert_ok(run("predict m g -o second.csv --probabilities"));
    assert_true(files_are_equal("first.csv", "second.csv"));
    write_odd_graph("a");
    assert_fails(run("predict m g -o second.csv"), KITH_EDATA, "has no feature 'b'");
}

TEST(names_stay_text_through_inference_and_output)
{
    write_text("n');--.csv",
               "\"i\"\"d\",y'%s,\"x');DROP\",:LABEL\n=1+1,a,1,T')\nb,b,2,T')\nc,,3,U\n");
    write_text("e[1]*.csv", "=1+1,b\n");
    assert_ok(
        run("import --nodes %s --edges %s --label %s -o g", "n');--.csv", "e[1]*.csv", "y'%s"));
    assert_string_equal(reported_text("labels.type"), "T')");
    assert_ok(run("embed g -o v'.csv --dim 1"));
    assert_contains(read_text("v'.csv"), "\nT'),'=1+1,");
}

TEST(deep_nesting_is_refused)
{
    enum { DEPTH = 100000 };
    char *text = memset(test_alloc(DEPTH + 1, 1), '[', DEPTH);
    write_text("graph.json", text);
    assert_fails(run("import graph.json -o g"), KITH_EDATA, "maximum parsing depth");
    assert_fails(run("cleora --input graph.json --type json --columns a~b"), KITH_EDATA,
                 "maximum parsing depth");
    write_text("n.csv", test_format("id,x\n1,%s\n", text));
    write_text("graph.json",
               "{\"nodes\": {\"n\": {\"file\": \"n.csv\", \"features\": {\"x\": \"vector\"}}}}");
    assert_ok(run("import graph.json -o g"));
    write_text("n.jsonl", test_format("{\"id\": 1, \"x\": %s%s}\n", text,
                                      (char *)memset(test_alloc(DEPTH + 1, 1), ']', DEPTH)));
    const kith_status status = run("import --nodes n.jsonl -o g");
    assert_true(status == KITH_OK || status == KITH_EDATA);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(ids_stay_distinct_and_come_back_as_typed),
        CASE(an_isolated_node_a_zero_row_and_a_class_of_one_score_finitely_in_every_model),
        CASE(columns_in_another_order_score_the_same_and_a_missing_one_is_named),
        CASE(names_stay_text_through_inference_and_output),
        CASE(deep_nesting_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
