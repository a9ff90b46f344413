#include "base/file.h"
#include "base/random.h"
#include "graph/csr.h"
#include "support/expect.h"

#include <dirent.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#define VERSION_1 FIXTURE("shop-v1.kith")

static kith_graph graph;

static kith_status open_graph(const char *path)
{
    return kith_graph_open(&test_arena, path, &graph);
}

/* Opens a graph that the test goes on to damage, and so does not keep it mapped. */
static kith_status try_open(const char *path)
{
    KITH_SCRATCH(scratch);
    kith_graph opened;
    return kith_graph_open(&scratch, path, &opened);
}

static void save_copy(const char *folder)
{
    assert_ok(open_graph(VERSION_1));
    assert_ok(kith_graph_save(&graph, folder));
}

TEST(version_1_opens)
{
    assert_ok(open_graph(VERSION_1));
    assert_int_equal(graph.clock, KITH_CLOCK_CALENDAR);
    const kith_node_type *account = &graph.types[kith_graph_type(&graph, "account")];
    assert_strings(&account->ids, "ann|bob|cy|dee");
    assert_doubles(account->time, 4, "86400 172800 nan 31536000");
    assert_memory_equal(account->split, "\1\2\3\4", 4);
    assert_doubles(kith_type_column(account, "age")->numbers, 4, "31 nan 2.5 -1");
    assert_strings(&kith_type_column(account, "country")->strings, "PL|DE||PL");
    assert_strings(&kith_type_column(account, "tags")->strings, "new\037vip||vip|");
    assert_strings(&kith_type_column(account, "bio")->strings, "Likes tea, a lot||Hi|");
    assert_string_equal(spell_floats(kith_type_column(account, "place")->dense, 8),
                        "1 2 0 0 3 4 5 6");
    assert_csr(&kith_type_column(&graph.types[1], "matrix")->sparse, "0:1 2:-2|1:5 2:3");
    assert_int_equal(kith_type_column(&graph.types[2], "matrix")->dtype, KITH_F16);
    assert_strings(&graph.types[3].ids, "phone|laptop");

    assert_strings(&graph.labels.classes, "fraud|ok");
    assert_csr(&graph.labels.of_node, "1|0||1");
    assert_doubles(graph.labels.time, 4, "172800 nan nan nan");

    const kith_relation *buys = &graph.relations[kith_graph_relation(&graph, "buys")];
    assert_csr(&buys->forward.edges, "0:1 1:2.5||1:0|");
    assert_doubles(buys->forward.time, 3, "345600 259200 nan");
    assert_csr(&buys->backward.edges, "0:1|0:2.5 2:0");
    assert_csr(&graph.relations[1].backward.edges, "1 2|0|0 2|");
    assert_csr(&graph.relations[3].forward.edges, "|");

    assert_int_equal(kith_graph_type(&graph, "buys"), -1);
    assert_int_equal(kith_graph_relation(&graph, "account"), -1);
    assert_null(kith_type_column(account, "matrix"));
}

TEST(saving_an_open_graph_gives_the_same_graph)
{
    save_copy("copy");
    assert_true(files_are_equal("copy/manifest.json", VERSION_1 "/manifest.json"));
    assert_ok(open_graph("copy"));
}

TEST(a_description_has_sizes_columns_classes_and_splits)
{
    json_t *report;
    char *text;
    assert_ok(open_graph(VERSION_1));
    assert_ok(kith_json_own(&test_arena, json_object(), &report));
    assert_ok(kith_graph_describe(&graph, report));
    assert_ok(kith_json_text(&test_arena, report, JSON_COMPACT, &text));
    for (char *quote = text; (quote = strchr(quote, '"'));) *quote = '\'';
    assert_contains(text, "'account':{'count':4,'time':{'first':'1970-01-02','last':'1971-01-01'}");
    assert_contains(text, "'place':{'kind':'dense','width':2}");
    assert_contains(text, "'splits':{'train':1,'valid':1,'test':1,'unseen':1}");
    assert_contains(text, "'knows':{'count':3,'from':'account','to':'account','undirected':true");
    assert_contains(text, "'labelled':3,'classes':2");
    assert_contains(text, "'class_sizes':{'fraud':1,'ok':2}");
}

static void damage_in_every_way(const char *path)
{
    size_t size;
    char *bytes = read_bytes(path, &size);
    assert_int_equal(remove(path), 0);
    assert_fails(try_open("copy"), KITH_EDATA, "copy");
    if (size) {
        assert_ok(kith_file_save(path, bytes, size / 2));
        assert_fails(try_open("copy"), KITH_EDATA, "copy is damaged");
        assert_true(kith_path_is_graph("copy"));
        bytes[size / 2] ^= 1;
        assert_ok(kith_file_save(path, bytes, size));
        assert_fails(try_open("copy"), KITH_EDATA, "copy is damaged");
        bytes[size / 2] ^= 1;
    }
    assert_ok(kith_file_save(path, bytes, size));
}

TEST(damage_to_any_file_is_found)
{
    save_copy("copy");
    struct dirent **entries;
    const int count = scandir(VERSION_1, &entries, NULL, alphasort);
    assert_true(count > 40);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            damage_in_every_way(test_format("copy/%s", entries[i]->d_name));
        free(entries[i]);
    }
    free((void *)entries);
    assert_ok(try_open("copy"));
}

/* Saves the open graph as the test has changed it, with right checksums, and opens the original. */
static kith_status save_and_open(const char *folder)
{
    assert_ok(kith_graph_save(&graph, folder));
    assert_ok(open_graph(VERSION_1));
    return try_open(folder);
}

TEST(bad_values_are_found_behind_right_checksums)
{
    assert_ok(open_graph(VERSION_1));
    graph.relations[0].forward.edges.index = (const uint32_t[]){0, 2, 1};
    assert_fails(save_and_open("a"), KITH_EDATA, "relation0.forward.index has a bad index");
    graph.relations[0].backward.edges.offset = (const uint64_t[]){0, 9, 3};
    assert_fails(save_and_open("b"), KITH_EDATA, "relation0.backward.offset has a bad offset");
    graph.relations[0].forward.edges.value = (const float[]){1, -1, 1};
    assert_fails(save_and_open("c"), KITH_EDATA, "negative weight");
    graph.types[0].split = (const uint8_t[]){1, 1, KITH_SPLIT_COUNT, 1};
    assert_fails(save_and_open("d"), KITH_EDATA, "type0.split has a bad code");
    graph.labels.of_node.index = (const uint32_t[]){0, 1, 2};
    assert_fails(save_and_open("e"), KITH_EDATA, "labels.index has a bad index");
    graph.types[2].columns[0].dense = (const uint16_t[]){0, 0, 0, 0x7c00, 0, 0};
    assert_fails(save_and_open("f"), KITH_EDATA, "not finite");
}

TEST(a_newer_version_says_so)
{
    save_copy("copy");
    char *manifest = read_text("copy/manifest.json");
    strstr(manifest, "\"version\": 1")[strlen("\"version\": ")] = '2';
    write_text("copy/manifest.json", manifest);
    assert_fails(try_open("copy"), KITH_EDATA, "format version 2, but this kith reads up to");
    assert_true(kith_path_is_graph("copy"));
}

TEST(other_paths_are_not_graphs)
{
    assert_fails(try_open("absent"), KITH_EIO, "cannot open absent");
    assert_fails(try_open("."), KITH_EDATA, "is not a kith graph");
    write_text("manifest.json", "{\"name\": \"a web app\"}");
    assert_false(kith_path_is_graph("."));
}

/* Models hold what was chosen by these keys, so they may never change. */
TEST(node_keys_come_from_type_and_id)
{
    const kith_strings ids = {3, (const uint64_t[]){0, 1, 2, 3}, "aba"};
    uint64_t keys[3], others[3];
    kith_node_keys(&(kith_node_type){.name = "paper", .count = 3, .ids = ids}, keys);
    kith_node_keys(&(kith_node_type){.name = "author", .count = 3, .ids = ids}, others);
    assert_true(keys[0] == keys[2] && keys[0] != keys[1] && keys[0] != others[0]);
    assert_int_equal(keys[0], 0x96c49950f6abd2b8U);
}

/* Each weight is its edge's number, so every entry can be traced to the list. */
static void assert_holds_edges(const kith_adjacency *way, const uint32_t *rows,
                               const uint32_t *cols, int64_t count)
{
    const kith_csr *csr = &way->edges;
    assert_int_equal(kith_csr_entries(csr), count);
    for (int64_t row = 0; row < csr->rows; row++)
        for (uint64_t e = csr->offset[row]; e < csr->offset[row + 1]; e++) {
            const int64_t edge = (int64_t)csr->value[e];
            assert_true(rows[edge] == row && cols[edge] == csr->index[e]);
            assert_true(way->time[e] == (double)-edge);
            if (e == csr->offset[row]) continue;
            assert_true(csr->index[e - 1] < csr->index[e] ||
                        (csr->index[e - 1] == csr->index[e] && csr->value[e - 1] < csr->value[e]));
        }
}

TEST(rows_are_sorted_and_stable_at_any_thread_count)
{
    enum { ROWS = 5000, COLS = 37, EDGES = 50001 };
    uint32_t *from = test_alloc(EDGES, sizeof *from), *to = test_alloc(EDGES, sizeof *to);
    float *weight = test_alloc(EDGES, sizeof *weight);
    double *time = test_alloc(EDGES, sizeof *time);
    for (int e = 0; e < EDGES; e++) {
        from[e] = (uint32_t)kith_below(1, e, 1 + kith_below(2, e, ROWS));
        to[e] = (uint32_t)kith_below(3, e, COLS);
        weight[e] = (float)e;
        time[e] = -e;
    }
    begin_job(1);
    for (int threads = 1; threads <= 3; threads++) {
        kith_relation relation = {0};
        omp_set_num_threads(threads);
        assert_ok(kith_relation_build(
            &test_arena, &(kith_edge_list){ROWS, COLS, EDGES, from, to, weight, time}, &relation));
        assert_holds_edges(&relation.forward, from, to, EDGES);
        assert_holds_edges(&relation.backward, to, from, EDGES);
    }
}

TEST(undirected_edges_go_both_ways_and_a_loop_once)
{
    const kith_edge_list edges = {.rows = 4,
                                  .cols = 4,
                                  .count = 3,
                                  .from = (const uint32_t[]){2, 1, 0},
                                  .to = (const uint32_t[]){0, 1, 2},
                                  .weight = (const float[]){5, 6, 7}};
    kith_relation relation = {.undirected = true};
    assert_ok(kith_relation_build(&test_arena, &edges, &relation));
    assert_int_equal(relation.count, 3);
    assert_csr(&relation.forward.edges, "2:5 2:7|1:6|0:5 0:7|");
    assert_ptr_equal(relation.forward.edges.index, relation.backward.edges.index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(version_1_opens),
        CASE(saving_an_open_graph_gives_the_same_graph),
        CASE(a_description_has_sizes_columns_classes_and_splits),
        CASE(damage_to_any_file_is_found),
        CASE(bad_values_are_found_behind_right_checksums),
        CASE(a_newer_version_says_so),
        CASE(other_paths_are_not_graphs),
        CASE(node_keys_come_from_type_and_id),
        CASE(rows_are_sorted_and_stable_at_any_thread_count),
        CASE(undirected_edges_go_both_ways_and_a_loop_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
