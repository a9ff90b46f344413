/* Importing tables that have no graph.json, and the layouts of other tools. */
#include "graph/graph.h"
#include "support/run.h"
#include "table/npz.h"

#include <string.h>
#include <sys/stat.h>

static kith_graph graph;

static void import(const char *flags)
{
    assert_ok(run("import %s -o g.kith", flags));
    assert_ok(kith_graph_open(&test_arena, "g.kith", &graph));
}

static const char *kinds_of(const kith_node_type *type)
{
    const char *text = "";
    for (int c = 0; c < type->column_count; c++)
        text = test_format("%s%s%s=%s", text, c ? " " : "", type->columns[c].name,
                           kith_column_kind_name(type->columns[c].kind));
    return text;
}

static const char *relations(void)
{
    const char *text = "";
    for (const kith_relation *r = graph.relations; r < graph.relations + graph.relation_count; r++)
        text = test_format("%s%s>%s>%s %s; ", text, graph.types[r->from].name, r->name,
                           graph.types[r->to].name, spell_csr(&r->forward.edges));
    return text;
}

static void write_people(void)
{
    const char *rows = ",Person "
                       "ID,uuid,row,Topic,topic_code,Fold,train_mask,other,created,seen,age,zip,"
                       "city,bio,likes,place,device_id,blank\n";
    for (int i = 0; i < 40; i++)
        rows = test_format("%s%d,p%d,x%x,%d,%c,%d,%s,%d,%s,2020-01-%02d,2021-01-01,%d.5,0%d,New "
                           "York,likes number %d a lot,\"%s\",\"[%d, 0.5]\",%d,\n",
                           rows, i, i, i * 7919, i + 100, 'a' + i % 2, i % 2,
                           i < 30 ? "Train" : "val", i < 30, i % 3 ? "train" : "test", 1 + i / 2,
                           20 + i % 7, 100 + i % 3, i, i % 2 ? "1;2" : "3;4;5", i % 5, i % 4);
    write_text("people.csv", rows);
}

TEST(kinds_are_inferred_and_no_id_label_or_split_is_a_feature)
{
    write_people();
    write_text("knows.csv", "source,target,note,Weight\np0,p1,hi,2\n");
    import("--nodes people.csv --edges knows.csv --label topic");
    assert_string_equal(
        kinds_of(graph.types),
        "age=number zip=category city=category bio=text likes=tags place=dense device_id=category");
    assert_contains(reported_notes(), "left out 'topic_code', which looks like a label");
    assert_contains(reported_notes(), "took 'Person ID' as \"id\"");
    assert_near(reported_number("nodes.node.splits.valid"), 10, 0);
    assert_int_equal(graph.clock, KITH_CLOCK_CALENDAR);
    assert_near(graph.relations->forward.edges.value[0], 2, 0);
    assert_ok(run("import graph.json -o again.kith"));
    assert_true(files_are_equal("g.kith/manifest.json", "again.kith/manifest.json"));
    assert_fails(run("import --nodes people.csv --label subject -o g.kith"), KITH_EDATA,
                 "no column 'subject'");
    assert_fails(run("import graph.json --label topic -o g.kith"), KITH_EUSAGE, "go with those");
}

TEST(a_saved_description_is_never_overwritten_and_works_from_its_own_folder)
{
    write_text("e.csv", "1,2\n");
    write_text("graph.json", "mine");
    for (int i = 0; i < 2; i++) {
        import("--edges e.csv");
        assert_string_equal(reported_text("graph_json"), "./g-1.graph.json");
    }
    assert_string_equal(read_text("graph.json"), "mine");
    assert_int_equal(mkdir("out", S_IRWXU), 0);
    assert_ok(run("import --edges e.csv -o out/g.kith"));
    import("out/graph.json");
    assert_string_equal(relations(), "node>edge>node 1|; ");
}

TEST(each_end_finds_its_type)
{
    write_text("accounts.csv", "id,y\n1,a\n2,b\n");
    write_text("cards.csv", "card_id,limit\n1,5\n2,7\n");
    write_text("holds.csv", "card,account_id\n1,2\n");
    write_text("uses.csv", "account,device_id\n2,d\n");
    import("--nodes accounts.csv --nodes cards.csv --edges holds.csv --edges uses.csv --label y");
    assert_string_equal(relations(), "cards>holds>accounts 1|; accounts>uses>device |0; ");
    write_text("e.csv", "a,b\n1,2\n");
    assert_fails(run("import --nodes accounts.csv --nodes cards.csv --edges e.csv -o g.kith"),
                 KITH_EDATA, "fit several node types");
    write_text("e.csv", "userId,movieId\n1,1\n");
    import("--edges e.csv");
    assert_string_equal(relations(), "user>edge>movie 0; ");
    write_text("e.csv", "payer,payee\n1.0,2.0\n");
    assert_fails(run("import --nodes accounts.csv --edges e.csv -o g.kith"), KITH_EDATA,
                 "e.csv, row 2: unknown node id '1.0' in column 'payer' (ids are text");
    write_text("e.csv", "source,target\n1,9\n");
    assert_fails(run("import --nodes accounts.csv --edges e.csv -o g.kith"), KITH_EDATA,
                 "unknown node id '9'");
}

TEST(ends_are_found_by_name_and_numbered_types_stay_apart)
{
    static const char *const tables[] = {"id,source,target\n2,1,2\n", "target,source\n2,1\n",
                                         ",a,b\n0,1,2\n", "edge_id,a,b\n2,1,2\n"};
    write_text("users.csv", "user_id\n1\n2\n");
    for (int i = 0; i < KITH_COUNT(tables); i++) {
        write_text("e.csv", tables[i]);
        import("--nodes users.csv --edges e.csv");
        assert_string_equal(relations(), "node>edge>node 1|; ");
    }
    write_text("e.csv", "user_id,item_id\n1,2\n");
    import("--nodes person=users.csv --edges buys=e.csv");
    assert_string_equal(relations(), "person>buys>item 0|; ");
    write_text("e.csv", "user_id,friend_id\n1,2.0\n2,1\n");
    import("--edges e.csv");
    assert_int_equal(graph.type_count, 1);
    assert_contains(reported_notes(), "'2.0' and '2' are two nodes");
    write_text("a.csv", ":START_ID,:END_ID\n1,2\n");
    write_text("b.csv", ":START_ID,:END_ID\n2,1\n");
    import("--edges a.csv,b.csv");
    assert_string_equal(relations(), "node>edge>node 1|0; ");
}

TEST(every_shard_and_row_is_looked_at)
{
    write_text("n-0.jsonl", "");
    write_text(
        "n-1.jsonl",
        "{\"id\": 1, \"y\": \"a\"}\n{\"id\": 2, \"y\": \"b\", \"f\": 2, \"split\": \"test\"}\n");
    import("--nodes n-*.jsonl --label y");
    assert_string_equal(kinds_of(graph.types), "f=number");
    assert_int_equal(graph.types->split[1], KITH_SPLIT_TEST);
    write_text("n-0.csv", "id,f\n");
    write_text("n-1.csv", "f,id\n1,a\n");
    import("--nodes n-*.csv");
    assert_string_equal(kinds_of(graph.types), "f=number");
}

TEST(tables_from_r_pandas_and_spark_read_as_meant)
{
    const char *rows = "\"\",age,fraud,y_true,fraud_type,odd,split\n";
    for (int i = 0; i < 60; i++)
        rows = test_format("%s%d,%s,%s,%d,%s,%d,%s\n", rows, i,
                           i % 3 ? "NA" : test_format("%d", 90 - i),
                           i > 50 ? "" : test_format("%d", i % 2), i % 2, i % 2 ? "card" : "",
                           5 + i % 2, i % 4 ? "NA" : "train");
    write_text("n.csv", rows);
    import("--nodes n.csv --label fraud");
    assert_string_equal(kinds_of(graph.types), "age=number odd=number");
    assert_contains(reported_notes(), "'odd' settles the label");
    assert_contains(spell_strings(&graph.types->ids), "0|1|2|");
    assert_doubles(graph.types->columns->numbers, 2, "90 nan");
    assert_near(reported_number("nodes.node.splits.train"), 15, 0);

    write_text("n.csv", "id,title,y\n1,\"he said \\\"hi\\\", ok\",NA\n");
    import("--nodes n.csv --label y");
    assert_strings(&graph.types->columns->strings, "he said \"hi\", ok");
    assert_contains(reported_notes(), "'NA' is taken for a class");
    write_text("n.csv", "id,date\n1,1/13/24\n");
    assert_fails(run("import --nodes n.csv -o g.kith"), KITH_EDATA, "is not a time");
    write_text("n.csv", "id,amount\n1,\"12,345.67\"\n");
    assert_fails(run("import --nodes n.csv -o g.kith"), KITH_EDATA, "thousands separators");
}

TEST(neo4j_headers_give_types_and_relations)
{
    write_text("n.csv", "name:ID,age:int,fraud,langs:string[],:LABEL,x:IGNORE\nann,30,yes,en,"
                        "Person;Admin,1\nd1,,,,Device,2\nbob,41,no,pl,Person,3\n");
    write_text("head.csv", ":TYPE,:END_ID,weight:float,:START_ID\n");
    write_text("e.csv", "USES,d1,2,bob\nKNOWS,bob,3,ann\nUSES,d1,4,ann\n");
    import("--nodes n.csv --edges head.csv,e.csv --label fraud");
    assert_string_equal(relations(), "Person>KNOWS>Person 1:3|; Person>USES>Device 0:4|0:2; ");
    assert_string_equal(kinds_of(&graph.types[graph.labels.type]),
                        "age:int=number langs:string[]=tags");

    write_text("a.csv", "id:ID(Account),age:int\n1,5\n2,6\n");
    write_text("d.csv", ":ID(Device)\n1\n");
    write_text("e.csv", ":START_ID(Account),:END_ID(Device),:TYPE\n2,1,USES\n");
    import("--nodes a.csv --nodes d.csv --edges e.csv");
    assert_string_equal(relations(), "Account>USES>Device |0; ");
    write_text("own.json",
               "{\"nodes\": {\"a\": {\"file\": \"a.csv\", \"features\": {\"age\": \"number\"}}}}");
    import("own.json");
    assert_doubles(graph.types->columns->numbers, 2, "5 6");
}

/* Makes its folders too. */
static void write_at(const char *path, const char *text)
{
    char *folder = test_format("%s", path);
    for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(folder, S_IRWXU);
    }
    write_text(path, text);
}

static void write_split(const char *folder)
{
    write_at(test_format("%s/train.csv", folder), "2\n");
    write_at(test_format("%s/valid.csv", folder), "0\n");
    write_at(test_format("%s/test.csv", folder), "1\n");
}

TEST(a_typed_ogb_folder_has_its_features_years_labels_and_split)
{
    write_at("o/raw/num-node-dict.csv", "author,paper\n2,3\n");
    write_at("o/raw/triplet-type-list.csv", "author,writes,paper\npaper,cites,paper\n");
    write_at("o/raw/relations/author___writes___paper/edge.csv", "0,1\n1,2\n");
    write_at("o/raw/relations/paper___cites___paper/edge.csv", "2,0\n");
    write_at("o/raw/node-feat/paper/node-feat.csv", "0.5,1\n2,3\n4,-5\n");
    write_at("o/raw/node-feat/paper/node_year.csv", "2018\n2019\n2017\n");
    write_at("o/raw/node-label/paper/node-label.csv", "10\nnan\n2\n");
    write_split("o/split/time/paper");
    import("o");
    const kith_node_type *papers = &graph.types[1];
    assert_string_equal(relations(), "author>writes>paper 1|2; paper>cites>paper ||0; ");
    assert_string_equal(spell_floats(papers->columns->dense, 6), "0.5 1 2 3 4 -5");
    assert_doubles(papers->time, 3, "2018 2019 2017");
    assert_strings(&graph.labels.classes, "10|2");
    assert_csr(&graph.labels.of_node, "0||1");
    assert_int_equal(papers->split[2], KITH_SPLIT_TRAIN);

    write_at("o/raw/node-label/paper/node-label.csv", "1,0\n1,1\n0,0\n");
    import("o");
    assert_csr(&graph.labels.of_node, "0|0 1|");
    write_at("o/split/time/paper/test.csv", "3\n");
    assert_fails(run("import o -o g.kith"), KITH_EDATA,
                 "test.csv, row 1: 3 is not the number of a node");
    write_at("o/raw/node-feat/paper/node_year.csv", "2018\n");
    assert_fails(run("import o -o g.kith"), KITH_EDATA, "has 1 rows, for 3 nodes");
}

static kith_npz_member member(const char *name, const char *type, int64_t rows, int64_t cols,
                              const void *values)
{
    const kith_npy_header header = kith_npy_header_of(type, rows, cols);
    const size_t size = (size_t)(4 * rows * cols);
    char *bytes = test_alloc(1, sizeof header + size);
    memcpy(mempcpy(bytes, &header, sizeof header), values, size);
    return (kith_npz_member){name, bytes, sizeof header + size};
}

TEST(so_has_a_binary_one)
{
    const kith_npz_member data[] = {member("edge_index.npy", "<i4", 2, 2, (int32_t[]){0, 2, 1, 1}),
                                    member("num_nodes_list.npy", "<i4", 1, 1, (int32_t[]){3}),
                                    member("node_feat.npy", "<f4", 3, 1, (float[]){1, 2, 3}),
                                    member("node_year.npy", "<i4", 3, 1, (int32_t[]){7, 8, 9})},
                          labels = member("node_label.npy", "<f4", 3, 1,
                                          (float[]){1, __builtin_nanf(""), 0});
    write_at("o/raw/README", "");
    write_split("o/split/time");
    assert_ok(kith_npz_write("o/raw/data.npz", data, KITH_COUNT(data)));
    assert_ok(kith_npz_write("o/raw/node-label.npz", &labels, 1));
    import("o");
    assert_string_equal(relations(), "node>edge>node 1||1; ");
    assert_string_equal(spell_floats(graph.types->columns->dense, 3), "1 2 3");
    assert_doubles(graph.types->time, 3, "7 8 9");
    assert_csr(&graph.labels.of_node, "1||0");
}

TEST(arxiv_from_ogb_has_its_published_sizes)
{
    import(real_data("arxiv_ogb"));
    assert_int_equal(graph.relations->count, 1166243);
    assert_near(reported_number("nodes.node.splits.train"), 90941, 0);
    assert_near(reported_number("nodes.node.splits.test"), 48603, 0);
    assert_int_equal(graph.labels.classes.count, 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(kinds_are_inferred_and_no_id_label_or_split_is_a_feature),
        CASE(a_saved_description_is_never_overwritten_and_works_from_its_own_folder),
        CASE(each_end_finds_its_type),
        CASE(ends_are_found_by_name_and_numbered_types_stay_apart),
        CASE(every_shard_and_row_is_looked_at),
        CASE(tables_from_r_pandas_and_spark_read_as_meant),
        CASE(neo4j_headers_give_types_and_relations),
        CASE(a_typed_ogb_folder_has_its_features_years_labels_and_split),
        CASE(so_has_a_binary_one),
        CASE(arxiv_from_ogb_has_its_published_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
