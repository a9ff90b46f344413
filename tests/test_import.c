#include "base/job.h"
#include "graph/graph.h"
#include "import/dictionary.h"
#include "import/import.h"
#include "support/expect.h"

#include <stdio.h>

static kith_graph graph;
static kith_import_settings settings;

/* Imports a graph.json that is written with ' for ". */
static kith_status import_json(const char *json)
{
    char *text = test_format("%s", json);
    for (char *quote = text; (quote = strchr(quote, '\''));) *quote = '"';
    write_text("graph.json", text);
    const kith_import_settings once = settings;
    settings = (kith_import_settings){0};
    KITH_TRY(kith_import_graph("graph.json", "g.kith", &once));
    return kith_graph_open(&test_arena, "g.kith", &graph);
}

static kith_status import_nodes(const char *keys, const char *csv)
{
    write_text("n.csv", csv);
    return import_json(test_format("{'nodes': {'n': {'file': 'n.csv'%s}}}", keys));
}

/* Between the nodes 1, 2 and 3, which have a time. */
static kith_status import_edges(const char *keys, const char *csv)
{
    write_text("n.csv", "id,year\n1,2000\n2,\n3,1970\n");
    write_text("e.csv", csv);
    return import_json(test_format("{'nodes': {'n': {'file': 'n.csv', 'time': 'year'}},"
                                   " 'edges': {'e': {'file': 'e.csv', 'from': 'n', 'to': 'n'%s}}}",
                                   keys));
}

static kith_status import_edges_alone(const char *keys, const char *csv)
{
    write_text("e.csv", csv);
    return import_json(test_format(
        "{'nodes': {'n': {}}, 'edges': {'e': {'file': 'e.csv', 'from': 'n', 'to': 'n'%s}}}", keys));
}

static const char *split_sizes(void)
{
    const kith_node_type *type = &graph.types[graph.labels.type];
    double sizes[KITH_SPLIT_COUNT] = {0};
    for (int64_t node = 0; node < type->count; node++) sizes[type->split[node]]++;
    return spell_doubles(sizes + KITH_SPLIT_TRAIN, 3);
}

/* test_store.c checks every value of the stored copy, and a manifest has every array's checksum. */
TEST(every_key_of_graph_json_is_read)
{
    assert_ok(kith_import_graph(FIXTURE("shop"), "g.kith", &settings));
    assert_true(files_are_equal("g.kith/manifest.json", FIXTURE("shop-v1.kith/manifest.json")));
    assert_int_equal(count_entries("."), 1);
}

TEST(mistakes_in_graph_json_name_the_key)
{
    static const char *const nodes[][2] = {
        {", 'lable': 'y'", "graph.json, nodes.n: unknown key \"lable\""},
        {", 'label': 3", "\"label\" must be a string"},
        {", 'label': 'y', 'labels': 'y'", "not both"},
        {", 'label_time': 'y'", "\"label_time\" needs a label"},
        {", 'features': ['y']", "\"features\" must be an object"},
        {", 'features': {'y': 'float'}", "the feature \"y\" must be one of"},
        {", 'label': 'y', 'features': {'y': 'category'}", "would give the labels away"},
        {", 'label': 'z'", "n.csv has no column 'z'"},
        {"}, 'm': {'label': 'y'", "\"label\" needs a \"file\""},
        {", 'label': 'y'}, 'm': {'file': 'n.csv', 'label': 'y'", "only one node type"},
    };
    for (int i = 0; i < KITH_COUNT(nodes); i++)
        assert_fails(import_nodes(nodes[i][0], "id,y\n"), KITH_EDATA, nodes[i][1]);
    assert_fails(import_edges(", 'undirected': 1", ""), KITH_EDATA, "edges.e: \"undirected\"");
    assert_fails(import_edges(", 'columns': ['a']", ""), KITH_EDATA, "\"columns\" must be a list");
    assert_fails(import_json("{'nodes': {'n': {}}, 'edges': {'e': {'from': 'n', 'to': 'm'}}}"),
                 KITH_EDATA, "\"to\" is \"m\", which is not a type");
    assert_fails(import_json("{}"), KITH_EDATA, "\"nodes\" must name a node type");
    assert_fails(import_nodes(", 'matrix': 'x.npy'", "id\n"), KITH_EIO, "cannot open x.npy");
}

TEST(ids_are_opaque)
{
    const char *ids = "007|7|NA|null|4611686018427387904|4611686018427387905|"
                      "123456789012345678901|a,b";
    assert_ok(import_edges_alone("", "from,to\n007,7\nNA,null\n"
                                     "4611686018427387904,4611686018427387905\n"
                                     "123456789012345678901,\"a,b\"\n7,007\n"));
    assert_strings(&graph.types[0].ids, ids);
    assert_csr(&graph.relations[0].forward.edges, "1|0|3||5||7|");
    assert_int_equal(graph.labels.type, -1);
}

TEST(the_dictionary_tells_strings_of_every_length_apart)
{
    /* Runs of one letter with one position changed, and enough numbers to make it grow. */
    kith_string_list list = {0};
    for (int length = 1; length < 20; length++)
        for (int changed = 0; changed <= length; changed++) {
            char text[] = "aaaaaaaaaaaaaaaaaaaaa";
            text[changed] = 'b';
            assert_ok(kith_strings_add(&test_arena, &list, (kith_text){text, length}));
        }
    for (int i = 0; i < 20000; i++)
        assert_ok(
            kith_strings_add(&test_arena, &list, kith_text_of(test_format("%0*d", i % 23, i))));

    kith_strings strings = kith_strings_of(&list), half = strings;
    half.count /= 2;
    kith_dictionary dictionary = {.name_arena = &test_arena, .slot_arena = &test_arena};
    uint32_t *codes = test_alloc(strings.count, sizeof *codes);
    assert_ok(kith_dictionary_add(&dictionary, &half, codes));
    kith_dictionary_find(&dictionary, &strings, codes);
    for (int64_t i = 0; i < strings.count; i++)
        assert_int_equal(codes[i], i < half.count ? i : KITH_ABSENT);
    assert_ok(kith_dictionary_add(&dictionary, &strings, codes));
    for (int64_t i = 0; i < strings.count; i++) assert_int_equal(codes[i], i);
}

TEST(bad_nodes_name_file_row_and_cause)
{
    assert_fails(import_nodes("", "id\na\nb\na\n"), KITH_EDATA,
                 "n.csv, row 4: the id 'a' is repeated");
    assert_fails(import_nodes("", "id,name\na,x\n,y\n"), KITH_EDATA,
                 "n.csv, row 3: the id in column 'id' is empty");
    assert_fails(import_nodes("", test_format("id\n%05000d\n", 1)), KITH_EDATA, "longer than 4096");
    assert_fails(import_nodes(", 'split': 's'", "id,s\na,tran\n"), KITH_EDATA,
                 "row 2: 'tran' in column 's' is not a split");
    assert_fails(import_nodes(", 'features': {'v': 'vector'}", "id,v\na,1;2\nb,\nc,1;2;3\n"),
                 KITH_EDATA,
                 "row 4: the vector in column 'v' has 3 items, but earlier ones have 2");
    assert_fails(import_nodes(", 'matrix': '" FIXTURE("matrices/int8.npy") "'", "id\na\n"),
                 KITH_EDATA, "int8.npy has 2 rows, but the table of 'n' has 1");
}

TEST(bad_edges_name_file_row_and_cause)
{
    assert_fails(import_edges("", "a,b\n1,2\n2,9\n"), KITH_EDATA,
                 "e.csv, row 3: unknown n id '9' in column 'b'");
    assert_fails(import_edges("", "a,b\n1.0,2.0\n"), KITH_EDATA, "written as a decimal number");
    assert_fails(import_edges("", "a,b\n1, 2\n"), KITH_EDATA, "spaces around it");
    assert_fails(import_edges("", "a,b\n1,\n"), KITH_EDATA, "row 2: the id in column 'b' is empty");
    assert_fails(import_edges(", 'weight': 'w'", "a,b,w\n1,2,-1\n"), KITH_EDATA,
                 "row 2: the weight -1 in column 'w' is negative");
    assert_fails(import_edges("", ",a,b\n1,2,3\n"), KITH_EDATA, "no name for column 1");
    assert_fails(import_edges_alone(", 'weight': 'w'", "w,a,b\n1,2,3\n"), KITH_EDATA,
                 "has 'w' as column 1");
}

TEST(a_first_edge_is_not_lost_as_a_header)
{
    static const char *const lists[] = {
        "1,2\n2,3\n",
        "x,y\ny,z\n",
        "u1;v1\nv1;w1",
        "1 2\r\n2 3\r\n",
        "from to\n1 2\n2 3\n",
        "#a,#b\n#b,#c\n",
        "#from,to\n1,2\n2,3\n",
        "# A graph, with\tmarks\n\n#\n# From\tTo\n1\tC#\n#in\tthe\tmiddle\n# short\nC#\t3\n",
        "\xef\xbb\xbf# x y\n1 2\n2 3\n",
        "Edges of May\n1,2\n2,3\n",
        "% sym\n1 2\n% \"a\n  2    3 \n",
        "  1   2\n  2   3\n",
        "from, to\n1, 2\n2,3\n",
        "a, b\nb, c\n",
        "# x\n\"a\",\"b\"\nb,c\n"};
    for (int i = 0; i < KITH_COUNT(lists); i++) {
        assert_ok(import_edges_alone("", lists[i]));
        assert_csr(&graph.relations[0].forward.edges, "1|2|");
    }
    assert_fails(import_edges_alone("", "# x\n1 2\n2 3 4\n"), KITH_EDATA,
                 "[2 3 4] does not have the 2 columns");
    begin_job(1);
    assert_ok(import_edges_alone("", "a,b\nc,d\n"));
    assert_contains(job_notes(), "took 'a' and 'b' for a header");
    assert_ok(import_edges_alone(", 'header': false, 'weight': '3'", "a,b,2\nc,d,3\n"));
    assert_csr(&graph.relations[0].forward.edges, "1:2||3:3|");
    assert_ok(import_edges_alone(", 'header': true", "0,1\n5,6\n"));
    assert_strings(&graph.types[0].ids, "5|6");
    assert_fails(import_edges("", "9,8\n1,2\n"), KITH_EDATA, "e.csv, row 1: unknown n id '9'");
    assert_ok(import_edges(", 'columns': ['1', '2']", "1,2\n3,1\n"));
    assert_csr(&graph.relations[0].forward.edges, "||0");
}

TEST(dangling_edges_are_skipped_and_counted_on_request)
{
    begin_job(2);
    settings.skip_dangling = true;
    assert_ok(import_edges(", 'weight': 'w', 'time': 't'",
                           "a,b,w,t\n9,1,1,10\n1,2,2,20\n2,,3,30\n3,1,4,40\n"));
    assert_csr(&graph.relations[0].forward.edges, "1:2||0:4");
    assert_doubles(graph.relations[0].forward.time, 2, "20 40");
    assert_contains(job_notes(), "e: skipped 2 of 4 edges for an unknown id; the first is at "
                                 "e.csv, row 2");
}

TEST(globs_and_lists_make_one_table)
{
    write_text("a-1.csv", "id,y\np,1\n");
    write_text("a-2.csv", "y;id\n2;q\n");
    write_text("b.jsonl", "{\"id\": \"r\", \"y\": 1}\n");
    assert_ok(import_json("{'nodes': {'n': {'file': ['a-*.csv', 'b.jsonl'], 'label': 'y'}}}"));
    assert_strings(&graph.types[0].ids, "p|q|r");
    assert_csr(&graph.labels.of_node, "0|1|0");
    assert_fails(import_json("{'nodes': {'n': {'file': ['a-*.csv', 'a-2.csv']}}}"), KITH_EDATA,
                 "a-2.csv is listed twice");
}

TEST(a_graph_has_one_clock)
{
    assert_ok(import_edges(", 'time': 't'", "a,b,t\n1,2,0.5\n"));
    assert_int_equal(graph.clock, KITH_CLOCK_NUMBER);
    assert_doubles(graph.types[0].time, 3, "2000 nan 1970");
    assert_ok(import_edges(", 'time': 't'", "a,b,t\n1,2,1970-01-02\n1,3,1969\n"));
    assert_int_equal(graph.clock, KITH_CLOCK_CALENDAR);
    assert_doubles(graph.types[0].time, 3, "946684800 nan 0");
    assert_doubles(graph.relations[0].forward.time, 2, "86400 -31536000");
    assert_fails(import_edges(", 'time': 't'", "a,b,t\n1,2,1970-01-02\n1,3,12\n"), KITH_EDATA,
                 "e.csv, row 3, column 't' is a number that is not a year");
}

TEST(labels_may_be_several_or_none)
{
    begin_job(1);
    assert_ok(import_nodes(", 'labels': 'y'", "id,y\na,z; b;z\nb,\nc,B;\n"));
    assert_true(graph.labels.multi);
    assert_strings(&graph.labels.classes, "B|b|z");
    assert_csr(&graph.labels.of_node, "1 2||0");
    assert_contains(job_notes(), "'B' and 'b' look alike, but are two classes");

    assert_ok(import_nodes(", 'label': 'y'", "id,y\na,\nb, \n"));
    assert_true(graph.labels.type == 0 && graph.labels.classes.count == 0);
    assert_string_equal(split_sizes(), "0 0 0");
    assert_ok(import_nodes(", 'label': 'y', 'time': 't', 'features': {'x': 'tags'}", "id,y,t,x\n"));
    assert_int_equal(graph.types[0].count, 0);
}

TEST(split_words_are_lenient_and_the_column_can_be_chosen)
{
    const char *csv = "id,y,s,other\na,1,Training,test\nb,1, VAL ,test\nc,1,validation,\n";
    assert_ok(import_nodes(", 'label': 'y', 'split': 's'", csv));
    assert_memory_equal(graph.types[0].split, "\1\2\2", 3);
    settings.split_column = "other";
    assert_ok(import_nodes(", 'label': 'y', 'split': 's'", csv));
    assert_memory_equal(graph.types[0].split, "\3\3\0", 3);
    settings.split_column = "other";
    assert_fails(import_nodes("", csv), KITH_EUSAGE, "--split needs a node type with labels");
}

/* 200 nodes in two classes, then one in a class of its own and one without a label. */
static const char *two_classes(bool reversed)
{
    const char *csv = "id,y,t\n";
    for (int i = 0; i < 200; i++) {
        const int node = reversed ? 199 - i : i;
        csv = test_format("%sn%d,%d,%d\n", csv, node, node % 5 == 0, node % 2);
    }
    return test_format("%salone,9,0\nunlabelled,,0\n", csv);
}

TEST(without_time_the_split_is_stratified_by_id)
{
    begin_job(2);
    assert_ok(import_nodes(", 'label': 'y'", two_classes(false)));
    const uint8_t *split = graph.types[0].split;
    assert_string_equal(split_sizes(), "141 30 30");
    assert_memory_equal(split + 200, "\1\0", 2);
    int rare_in_test = 0;
    for (int node = 0; node < 200; node += 5) rare_in_test += split[node] == KITH_SPLIT_TEST;
    assert_int_equal(rare_in_test, 6);

    assert_ok(import_nodes(", 'label': 'y', 'time': 't'", two_classes(true)));
    assert_contains(job_notes(), "too few distinct times");
    for (int node = 0; node < 200; node++)
        assert_int_equal(graph.types[0].split[199 - node], split[node]);
    settings.seed = 1;
    assert_ok(import_nodes(", 'label': 'y'", two_classes(false)));
    assert_memory_not_equal(graph.types[0].split, split, 200);
}

TEST(with_time_the_split_cuts_between_whole_units)
{
    const char *days = "id,y,t\ntimeless,1,\n", *steps = "id,y,t\n";
    for (int i = 0; i < 12 * 9; i++)
        days = test_format("%s%d,1,2024-%02d-%02d\n", days, i, 1 + i % 12, 1 + i / 12);
    for (int i = 0; i < 100; i++) steps = test_format("%s%d,1,%d\n", steps, i, i % 20);
    begin_job(1);
    assert_ok(import_nodes(", 'label': 'y', 'time': 't'", days));
    assert_memory_equal(graph.types[0].split, "\1\1\1\1\1\1\1\1\1\2\2\3\3", 13);
    assert_contains(job_notes(), "made one by time: 73 train, 18 valid, 18 test");
    assert_ok(import_nodes(", 'label': 'y', 'time': 't'", steps));
    assert_memory_equal(graph.types[0].split + 13, "\1\2\2\2\3", 5);
    assert_string_equal(split_sizes(), "70 15 15");
}

TEST(a_failure_leaves_the_earlier_graph_and_nothing_else)
{
    assert_fails(import_nodes("", "id\na\na\n"), KITH_EDATA, "repeated");
    assert_int_equal(count_entries("."), 2);
    assert_ok(import_nodes("", "id\nold\n"));
    assert_fails(import_nodes("", "id\na\na\n"), KITH_EDATA, "repeated");
    assert_ok(kith_graph_open(&test_arena, "g.kith", &graph));
    assert_strings(&graph.types[0].ids, "old");
    assert_int_equal(count_entries("."), 3);
}

TEST(only_a_graph_that_holds_no_input_is_replaced)
{
    assert_ok(import_nodes("", "id\na\n"));
    write_text("g.kith/n.csv", "id\nb\n");
    assert_fails(import_json("{'nodes': {'n': {'file': 'g.kith/n.csv'}}}"), KITH_EUSAGE,
                 "would overwrite the input g.kith/n.csv");
    assert_int_equal(remove("g.kith/manifest.json"), 0);
    assert_fails(import_nodes("", "id\na\n"), KITH_EIO, "is not a kith graph");
    assert_string_equal(read_text("g.kith/n.csv"), "id\nb\n");
}

static bool refuse_after(const kith_event *event, void *countdown)
{
    (void)event;
    return --*(int *)countdown >= 0;
}

TEST(cancelling_at_any_report_leaves_nothing)
{
    kith_status status = KITH_ECANCELLED;
    int reports = 0;
    for (; status == KITH_ECANCELLED; reports += 3) {
        KITH_SCRATCH(job);
        int countdown = reports;
        assert_int_equal(count_entries("."), 0);
        assert_ok(kith_job_begin(
            &job, &(kith_job_settings){.listener = refuse_after, .user = &countdown}));
        status = kith_import_graph(FIXTURE("shop"), "g.kith", &settings);
    }
    assert_ok(status);
    assert_true(reports > 9);
}

TEST(running_out_of_memory_leaves_nothing)
{
    kith_status status = KITH_ENOMEM;
    int tries = 0;
    for (int64_t budget = 1024; status == KITH_ENOMEM; budget += budget / 2, tries++) {
        KITH_SCRATCH(job);
        assert_int_equal(count_entries("."), 0);
        assert_ok(kith_job_begin(&job, &(kith_job_settings){.memory = budget}));
        status = kith_import_graph(FIXTURE("shop"), "g.kith", &settings);
    }
    assert_ok(status);
    assert_true(tries > 5);
}

TEST(real_graphs_have_their_published_sizes)
{
    static const struct {
        const char *name;
        int64_t nodes, edges, classes;
        const char *splits;
    } graphs[] = {
        {"arxiv", 169343, 1166243, 40, "90941 29799 48603"},
        {"cora", 2708, 5278, 7, "140 500 1000"},
        {"facebook", 22470, 170823, 4, "13482 4494 4494"},
        {"imdb", 4932, 4932, 5, "1097 274 3202"},
    };
    for (int i = 0; i < KITH_COUNT(graphs); i++) {
        assert_ok(kith_import_graph(real_data(graphs[i].name), "g.kith", &settings));
        assert_ok(kith_graph_open(&test_arena, "g.kith", &graph));
        assert_int_equal(graph.types[0].count, graphs[i].nodes);
        assert_int_equal(graph.relations[0].count, graphs[i].edges);
        assert_int_equal(graph.labels.classes.count, graphs[i].classes);
        assert_string_equal(split_sizes(), graphs[i].splits);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_key_of_graph_json_is_read),
        CASE(mistakes_in_graph_json_name_the_key),
        CASE(ids_are_opaque),
        CASE(the_dictionary_tells_strings_of_every_length_apart),
        CASE(bad_nodes_name_file_row_and_cause),
        CASE(bad_edges_name_file_row_and_cause),
        CASE(a_first_edge_is_not_lost_as_a_header),
        CASE(dangling_edges_are_skipped_and_counted_on_request),
        CASE(globs_and_lists_make_one_table),
        CASE(a_graph_has_one_clock),
        CASE(labels_may_be_several_or_none),
        CASE(split_words_are_lenient_and_the_column_can_be_chosen),
        CASE(without_time_the_split_is_stratified_by_id),
        CASE(with_time_the_split_cuts_between_whole_units),
        CASE(a_failure_leaves_the_earlier_graph_and_nothing_else),
        CASE(only_a_graph_that_holds_no_input_is_replaced),
        CASE(cancelling_at_any_report_leaves_nothing),
        CASE(running_out_of_memory_leaves_nothing),
        CASE(real_graphs_have_their_published_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
