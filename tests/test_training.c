/* Training: how long it runs, ensembles, unusual graphs, and how it fails. */
#include "base/file.h"
#include "support/world.h"

#include <math.h>
#include <string.h>

static const char *const recipes[] = {SMALL, SMALL_PAPER};

/* ---- Length ---- */

static bool count_steps(const kith_event *event, void *steps)
{
    if (event->stage && strcmp(event->stage, "training") == 0) *(int64_t *)steps = event->done;
    return true;
}

static void assert_runs(const char *flags, int expected)
{
    int64_t steps = 0;
    assert_ok(
        run_with_listener(count_steps, &steps, test_format("train graph -o model %s", flags)));
    assert_int_equal(steps, expected);
    assert_near(reported_number("members.0.steps"), expected, 0);
}

TEST(steps_and_epochs_run_exactly)
{
    world_import(world_new(), "graph"); /* with 240 training nodes */
    assert_runs("--width 8 --steps 1", 1);
    assert_runs("--width 8 --steps 37", 37);
    assert_runs("--width 8 --epochs 3 --batch 60", 12);
    assert_runs("--width 8 --epochs 3 --batch 100", 9);
    assert_runs("--width 8 --epochs 3 --batch 5000", 3);
    assert_runs(SMALL_PAPER " --steps 7", 7);
    assert_runs(SMALL_PAPER " --batch 5000 --epochs 3", 3);
    assert_runs(SMALL_PAPER " --batch 5000", 2);
    assert_fails(run("train graph -o model --steps 1 --epochs 1"), KITH_EUSAGE, "not both");
}

TEST(only_a_run_of_unstated_length_stops_early)
{
    const char *flags = "--width 32 --batch 64 --calibrate none";
    world *w = world_new();
    for (int p = FIRST_VALID; p < FIRST_TEST; p++) w->papers[p].label = (p + 1) % TOPICS;
    world_import(w, "graph");
    assert_ok(run("train graph -o model %s", flags));
    assert_true(reported_number("members.0.steps") < 100);
    assert_true(reported_number("members.0.kept_step") < reported_number("members.0.steps"));
    assert_runs(test_format("%s --steps 100", flags), 100);
}

/* ---- Ensembles ---- */

/* The score that train reports is that of the networks in memory; eval's comes from the file. */
static void assert_reloads(const char *model)
{
    const double loss = reported_number("scores.valid.log_loss");
    assert_ok(run("eval %s graph --split valid --precision fp32", model));
    assert_near(reported_number("scores.valid.log_loss"), loss, 1e-4);
}

TEST(an_ensemble_averages_members_that_differ)
{
    world_import(world_new(), "graph");
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        assert_ok(run("train graph -o one --calibrate none %s", recipes[i]));
        assert_ok(run("train graph -o three --calibrate none --ensemble 3 --precision fp32 %s",
                      recipes[i]));
        assert_int_equal(json_array_size(reported("members")), 3);
        assert_reloads("three");
        const chances *three = predict_chances("three", "graph");
        assert_true(largest_change(predict_chances("one", "graph"), three, 0, PAPERS) > 0.01);
        for (int p = 0; p < PAPERS; p++)
            assert_near(three->of[p][0] + three->of[p][1] + three->of[p][2] + three->of[p][3], 1,
                        1e-5);
    }
}

TEST(a_large_ensemble_is_a_folder_of_checked_shards)
{
    world_import(world_new(), "graph");
    assert_ok(run("train graph -o model --ensemble 16 --layers 2 --width 2048 --steps 1 --batch 2 "
                  "--precision fp32"));
    assert_int_equal(count_entries("model"), 17);
    assert_reloads("model");
    assert_fails(run("eval model/index.safetensors graph"), KITH_EDATA, "name its folder");

    assert_int_equal(rename("model/member1.safetensors", "model/member0.safetensors"), 0);
    assert_fails(run("eval model graph"), KITH_EDATA, "member0.safetensors belongs to another");
    assert_int_equal(remove("model/member0.safetensors"), 0);
    assert_fails(run("eval model graph"), KITH_EIO, "member0.safetensors");
    assert_ok(run("train graph -o model " SMALL));
    assert_false(kith_path_is_folder("model"));
}

/* ---- Unusual graphs ---- */

TEST(several_labels_a_node_are_learnt)
{
    world *w = world_new();
    w->multi = true;
    world_import(w, "graph");
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        assert_ok(run("train graph -o model %s --steps 100 --learning-rate 0.02", recipes[i]));
        assert_int_equal(json_array_size(reported("classes")), TOPICS + 2);
        assert_ok(run("eval model graph"));
        assert_true(reported_number("scores.test.micro_f1") > 0.8);
    }
}

/* Each class is a group of nodes that share a hub, and nothing else tells the classes apart. */
TEST(thousands_of_classes_are_learnt_from_sketched_labels)
{
    enum { CLASSES = 2000, MEMBERS = 4 };
    FILE *nodes = fopen("nodes.csv", "we"), *edges = fopen("edges.csv", "we");
    assert_non_null(nodes);
    assert_non_null(edges);
    fputs("id,label,split\n", nodes);
    fputs("item,hub\n", edges);
    for (int i = 0; i < CLASSES * MEMBERS; i++) {
        fprintf(nodes, "n%d,c%d,%s\n", i, i % CLASSES, i < 200 ? "test" : "train");
        fprintf(edges, "n%d,h%d\n", i, i % CLASSES);
    }
    fclose(nodes);
    fclose(edges);
    write_text("graph.json",
               "{\"nodes\": {\"item\": {\"file\": \"nodes.csv\", \"id\": \"id\", \"label\": "
               "\"label\", \"split\": \"split\"}, \"hub\": {}}, \"edges\": {\"in\": {\"file\": "
               "\"edges.csv\", \"from\": \"item\", \"to\": \"hub\"}}}");
    assert_ok(run("import graph.json -o graph"));
    assert_ok(run("train graph -o model --cleora-width 0 --width 128 --layers 1 --epochs 4"));
    assert_int_equal(json_array_size(reported("classes")), CLASSES);
    assert_true(reported_number("inputs.0.width") < CLASSES / 4.0);
    assert_ok(run("eval model graph"));
    assert_true(reported_number("scores.test.accuracy") > 0.9);
}

static void assert_gives_probabilities(const world *w)
{
    world_import(w, "graph");
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        assert_ok(run("train graph -o model %s", recipes[i]));
        const chances *all = predict_chances("model", "graph");
        for (int p = 0; p < PAPERS; p++)
            assert_near(all->of[p][0] + all->of[p][1] + all->of[p][2] + all->of[p][3], 1, 1e-5);
        assert_ok(run("eval model graph"));
        assert_true(reported_number("scores.test.log_loss") < 5);
    }
}

TEST(empty_relations_and_isolated_nodes_are_ordinary)
{
    for (int i = 0; i < 4; i++) {
        world *w = world_new();
        w->timeless = i & 1;
        w->featureless = i & 2;
        w->cites.count = 40;
        w->writes.count = 20;
        w->affiliated.count = 0;
        assert_gives_probabilities(w);
        w->cites.count = w->writes.count = 0;
        assert_gives_probabilities(w);
    }
}

TEST(a_class_with_one_member_and_empty_labels_and_times_are_ordinary)
{
    world *w = world_new();
    for (int p = 2 * TOPICS - 1; p < PAPERS; p += TOPICS) w->papers[p].label = -1;
    for (int p = 0; p < PAPERS; p += 11) w->papers[p].year = 0;
    assert_gives_probabilities(w);
    w->timeless = true;
    assert_gives_probabilities(w);
}

/* A node without a pages value is of class b, and the other columns hold nothing at all. */
TEST(empty_cells_are_ordinary_and_carry_information)
{
    const char *table = "id,label,split,pages,size,title,venue,tags\n";
    for (int i = 0; i < 100; i++)
        table = test_format("%sn%d,%c,%s,%s,,,,\n", table, i, 'a' + i % 2,
                            i < 80 ? "train" : "test", i % 2 ? "" : "3");
    write_text("nodes.csv", table);
    write_text("graph.json",
               "{\"nodes\": {\"item\": {\"file\": \"nodes.csv\", \"id\": \"id\", \"label\": "
               "\"label\", \"split\": \"split\", \"features\": {\"pages\": \"number\", \"size\": "
               "\"number\", \"title\": \"text\", \"venue\": \"category\", \"tags\": \"tags\"}}}}");
    assert_ok(run("import graph.json -o graph"));
    assert_ok(run("train graph -o model " SMALL));
    assert_contains(reported_notes(), "no validation labels");
    assert_ok(run("eval model graph"));
    assert_near(reported_number("scores.test.accuracy"), 1, 0);
    assert_fails(run("train graph -o model --preset paper"), KITH_EDATA, "needs a relation");
}

/* ---- Failures ---- */

/* The folder holds the tables and the graph, and no model or draft. */
static void assert_no_output(void)
{
    assert_int_equal(count_entries("."), 2);
}

static bool count_down(const kith_event *event, void *left)
{
    (void)event;
    return --*(int *)left > 0;
}

TEST(the_listener_can_cancel_at_any_event)
{
    world_import(world_new(), "graph");
    const int64_t available = kith_memory_available();
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        const char *line = test_format("train graph -o model %s --steps 3", recipes[i]);
        int left = 1000;
        assert_ok(run_with_listener(count_down, &left, line));
        assert_int_equal(remove("model"), 0);
        for (int event = 1000 - left; event > 0; event -= 3) {
            left = event;
            assert_fails(run_with_listener(count_down, &left, line), KITH_ECANCELLED, "cancelled");
            assert_no_output();
        }
    }
    assert_true(available - kith_memory_available() < 4096);
}

TEST(a_small_memory_budget_fails_cleanly_or_changes_nothing)
{
    world_import(world_new(), "graph");
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        int kib = 16;
        for (; run("train graph -o model --memory %dK %s", kib, recipes[i]) != KITH_OK;
             kib += kib / 4) {
            assert_contains(kith_last_error(), "--memory");
            assert_no_output();
            assert_true(kib < 1 << 20);
        }
        assert_true(kib > 16);
        assert_ok(run("train graph -o roomy %s", recipes[i]));
        assert_true(files_are_equal("model", "roomy"));
        assert_int_equal(remove("model") + remove("roomy"), 0);
    }
    assert_fails(run("train graph -o model --memory 16K"), KITH_ENOMEM, "out of memory");
}

TEST(a_diverging_loss_leaves_the_earlier_model)
{
    world_import(world_new(), "graph");
    write_text("model", "earlier");
    for (int i = 0; i < KITH_COUNT(recipes); i++) {
        assert_fails(run("train graph -o model --learning-rate 1e30 %s", recipes[i]), KITH_EDATA,
                     "try a lower --learning-rate");
        assert_string_equal(read_text("model"), "earlier");
        assert_int_equal(count_entries("."), 3);
    }
}

TEST(training_needs_labels_of_two_classes)
{
    world *w = world_new();
    for (int p = 0; p < FIRST_VALID; p++) w->papers[p].label = 2;
    world_import(w, "graph");
    assert_fails(run("train graph -o model"), KITH_EDATA, "every training label is 'c2'");
    for (int p = 0; p < FIRST_VALID; p++) w->papers[p].label = -1;
    world_import(w, "graph");
    assert_fails(run("train graph -o model"), KITH_EDATA, "graph has no labels to train on");
    write_text("tables/graph.json", "{\"nodes\": {\"paper\": {\"file\": \"papers.csv\"}}}");
    assert_ok(run("import tables -o graph"));
    assert_fails(run("train graph -o model"), KITH_EDATA, "name a \"label\" column");
    assert_no_output();
}

TEST(the_output_cannot_replace_the_graph_or_a_folder)
{
    world_import(world_new(), "graph");
    assert_fails(run("train graph -o graph/manifest.json"), KITH_EUSAGE, "would overwrite");
    assert_fails(run("train graph -o tables"), KITH_EIO, "it is a folder");
    assert_fails(run("train graph -o missing/model"), KITH_EIO, "missing");
    assert_no_output();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(steps_and_epochs_run_exactly),
        CASE(only_a_run_of_unstated_length_stops_early),
        CASE(an_ensemble_averages_members_that_differ),
        CASE(a_large_ensemble_is_a_folder_of_checked_shards),
        CASE(several_labels_a_node_are_learnt),
        CASE(thousands_of_classes_are_learnt_from_sketched_labels),
        CASE(empty_relations_and_isolated_nodes_are_ordinary),
        CASE(a_class_with_one_member_and_empty_labels_and_times_are_ordinary),
        CASE(empty_cells_are_ordinary_and_carry_information),
        CASE(the_listener_can_cancel_at_any_event),
        CASE(a_small_memory_budget_fails_cleanly_or_changes_nothing),
        CASE(a_diverging_loss_leaves_the_earlier_model),
        CASE(training_needs_labels_of_two_classes),
        CASE(the_output_cannot_replace_the_graph_or_a_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
