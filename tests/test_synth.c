#include "graph/graph.h"
#include "import/academia.h"
#include "import/import.h"
#include "kernels/elements.h"
#include "support/expect.h"

#include <omp.h>
#include <stdio.h>
#include <sys/stat.h>

enum { CLASSES = KITH_SYNTH_CLASSES, WIDTH = KITH_SYNTH_WIDTH, PAPER = 0 };
enum { CITES, WRITES, AFFILIATED_WITH };

static kith_graph graph;
static json_t *report;

static kith_status synth(const char *folder, kith_synth_settings settings)
{
    assert_ok(kith_json_own(&test_arena, json_object(), &report));
    return kith_synth_folder(folder, &settings, report);
}

static void import_demo(void)
{
    assert_ok(synth("demo", (kith_synth_settings){.scale = 0.0002}));
    assert_ok(kith_import_graph("demo", "demo.kith", &(kith_import_settings){0}));
    assert_ok(kith_graph_open(&test_arena, "demo.kith", &graph));
}

static double reported(const char *key)
{
    return json_number_value(json_object_get(report, key));
}

static int class_of(int64_t paper)
{
    const kith_csr *labels = &graph.labels.of_node;
    return kith_csr_degree(labels, paper) ? (int)labels->index[labels->offset[paper]] : -1;
}

TEST(the_demo_has_the_proportions_of_mag240m)
{
    import_demo();
    const kith_node_type *papers = &graph.types[PAPER];
    assert_true(papers->count == 24350 && reported("papers") == 24350);
    assert_true(graph.types[1].count == 24477 && reported("institutions") == 306);
    assert_true(reported("cites") == (double)graph.relations[CITES].count);
    assert_near(reported("cites") / 24350, 10.66, 0.4);
    assert_near(reported("writes") / 24350, 3.17, 0.1);
    assert_near(reported("affiliated_with") / 24477, 0.364, 0.03);
    assert_near(reported("labelled"), 20400, 400);
    assert_int_equal(graph.labels.classes.count, CLASSES);
    assert_true(papers->columns[0].width == WIDTH && papers->columns[0].dtype == KITH_F16);

    const kith_csr *citers = &graph.relations[CITES].backward.edges;
    int64_t most_cited = 0;
    for (int64_t paper = 0; paper < papers->count; paper++) {
        const double year = papers->time[paper];
        const int by_year = KITH_SPLIT_TRAIN + (year >= 2019) + (year >= 2020);
        assert_int_equal(papers->split[paper], class_of(paper) < 0 ? KITH_SPLIT_NONE : by_year);
        for (uint64_t e = citers->offset[paper]; e < citers->offset[paper + 1]; e++)
            assert_true(papers->time[citers->index[e]] > year);
        most_cited = kith_max(most_cited, kith_csr_degree(citers, paper));
    }
    assert_true(most_cited > 100);
}

/* A paper at the end of a walk from another along one entry of each row, or -1. */
static int64_t walk(int64_t node, const kith_adjacency *const *steps)
{
    for (; *steps && node >= 0; steps++) {
        const kith_csr *edges = &(*steps)->edges;
        const int64_t degree = kith_csr_degree(edges, node);
        node = degree ? (int64_t)edges->index[edges->offset[node] + node % degree] : -1;
    }
    return node;
}

/* How often a walk ends at another paper of the class that it started from. */
static double agreement(const kith_adjacency *const *steps)
{
    double pairs = 0, same = 0;
    for (int64_t paper = 0; paper < graph.types[PAPER].count; paper++) {
        const int64_t other = walk(paper, steps);
        if (other < 0 || other == paper || class_of(paper) < 0 || class_of(other) < 0) continue;
        pairs++;
        same += class_of(paper) == class_of(other);
    }
    return same / pairs;
}

static float feature(int64_t paper, int i)
{
    return kith_from_f16(
        ((const uint16_t *)graph.types[PAPER].columns[0].dense)[paper * WIDTH + i]);
}

static int nearest_class(const float (*centre)[WIDTH], int64_t paper)
{
    int best = 0;
    float least = INFINITY;
    for (int c = 0; c < CLASSES; c++) {
        float distance = 0;
        for (int i = 0; i < WIDTH; i++)
            distance += centre[c][i] * (centre[c][i] - 2 * feature(paper, i));
        if (distance < least) least = distance, best = c;
    }
    return best;
}

/* Of the nearest shrunken class mean, on a fifth of the test papers. */
static double accuracy_of_features(void)
{
    const kith_node_type *papers = &graph.types[PAPER];
    float (*centre)[WIDTH] = test_alloc(CLASSES, sizeof *centre);
    float *members = test_alloc(CLASSES, sizeof *members);
    for (int64_t paper = 0; paper < papers->count; paper++)
        if (papers->split[paper] == KITH_SPLIT_TRAIN) members[class_of(paper)]++;
    for (int64_t paper = 0; paper < papers->count; paper++)
        for (int i = 0; i < WIDTH && papers->split[paper] == KITH_SPLIT_TRAIN; i++)
            centre[class_of(paper)][i] += feature(paper, i) / (members[class_of(paper)] + 100);
    double tried = 0, right = 0;
    for (int64_t paper = 0; paper < papers->count; paper += 5) {
        if (papers->split[paper] != KITH_SPLIT_TEST) continue;
        tried++;
        right += nearest_class((const float (*)[WIDTH])centre, paper) == class_of(paper);
    }
    return right / tried;
}

/* Two papers at random share a class about one time in fifty. */
TEST(features_and_every_relation_carry_some_of_the_signal)
{
    import_demo();
    const kith_relation *writes = &graph.relations[WRITES];
    const kith_relation *employs = &graph.relations[AFFILIATED_WITH];
    const kith_adjacency *const cited[] = {&graph.relations[CITES].forward, NULL};
    const kith_adjacency *const by_author[] = {&writes->backward, &writes->forward, NULL};
    const kith_adjacency *const by_institution[] = {&writes->backward, &employs->forward,
                                                    &employs->backward, &writes->forward, NULL};
    assert_near(agreement(cited), 0.25, 0.1);
    assert_near(agreement(by_author), 0.25, 0.1);
    assert_near(agreement(by_institution), 0.1, 0.05);
    assert_near(accuracy_of_features(), 0.38, 0.1);
}

TEST(classes_drift_over_the_years)
{
    const kith_academia *world;
    assert_ok(kith_academia_make(&test_arena, &(kith_synth_settings){.scale = 1}, &world));
    assert_near(world->labelled, 0.0115, 0.0001);
    assert_int_equal(kith_paper_year(world, 0), 1981);
    assert_int_equal(kith_paper_year(world, 121751665), 2020);

    const int64_t *early = world->first_paper + (ptrdiff_t)29 * CLASSES;
    const int64_t *late = world->first_paper + (ptrdiff_t)39 * CLASSES;
    double moved = 0;
    for (int c = 0; c < CLASSES; c++)
        moved += fabs((double)(early[c + 1] - early[c]) / (double)(early[CLASSES] - early[0]) -
                      (double)(late[c + 1] - late[c]) / (double)(late[CLASSES] - late[0]));
    assert_near(moved / 2, 0.35, 0.15);
}

TEST(bytes_depend_on_the_seed_and_not_on_threads)
{
    static const char *const files[] = {"paper.csv", "paper.npy", "cites.csv", "writes.csv",
                                        "affiliated_with.csv"};
    begin_job(1);
    assert_ok(synth("one", (kith_synth_settings){.scale = 0.00002, .labelled = 0.5}));
    assert_near(reported("labelled") / reported("papers"), 0.5, 0.05);
    omp_set_num_threads(3);
    assert_ok(synth("three", (kith_synth_settings){.scale = 0.00002, .labelled = 0.5}));
    assert_ok(synth("other", (kith_synth_settings){.scale = 0.00002, .labelled = 0.5, .seed = 1}));
    for (int i = 0; i < KITH_COUNT(files); i++) {
        const char *one = test_format("one/%s", files[i]);
        assert_true(files_are_equal(one, test_format("three/%s", files[i])));
        assert_false(files_are_equal(one, test_format("other/%s", files[i])));
    }
}

TEST(only_an_empty_or_generated_folder_is_replaced)
{
    const kith_synth_settings tiny = {.scale = 1e-9};
    assert_int_equal(mkdir("out", S_IRWXU), 0);
    assert_ok(synth("out", tiny));
    assert_ok(synth("out", tiny));
    assert_ok(kith_import_graph("out", "tiny.kith", &(kith_import_settings){0}));
    write_text("out/notes.txt", "mine");
    assert_fails(synth("out", tiny), KITH_EIO, "is not replaced");
    assert_int_equal(remove("out/notes.txt"), 0);
    write_text("out/graph.json", "{}");
    assert_fails(synth("out", tiny), KITH_EIO, "is not replaced");
    assert_fails(synth("new", (kith_synth_settings){0}), KITH_EUSAGE, "--scale");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_demo_has_the_proportions_of_mag240m),
        CASE(features_and_every_relation_carry_some_of_the_signal),
        CASE(classes_drift_over_the_years),
        CASE(bytes_depend_on_the_seed_and_not_on_threads),
        CASE(only_an_empty_or_generated_folder_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
