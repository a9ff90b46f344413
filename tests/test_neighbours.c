/* The student that reads its neighbours' summaries. */
#include "base/strings.h"
#include "features/summaries.h"
#include "support/scorers.h"
#include "support/world.h"

#include <string.h>

#define STUDENT "--student neighbours --width 32 --epochs 20 --precision fp32"

static world *world_with_unseen(void)
{
    world *w = world_new();
    w->timeless = w->featureless = true;
    for (int p = FIRST_TEST; p < PAPERS; p++) w->papers[p].split = KITH_SPLIT_UNSEEN;
    return w;
}

static kith_id_list neighbours_of(const kith_graph *graph, const char *name, int paper)
{
    const kith_relation *relation = &graph->relations[kith_graph_relation(graph, name)];
    const kith_node_type *papers = &graph->types[graph->labels.type];
    kith_string *ids = test_alloc(PAPERS, sizeof *ids);
    size_t count = 0;
    int64_t row = 0;
    while (!kith_text_equal(kith_string_at(&papers->ids, row),
                            kith_text_of(test_format("p%d", paper))))
        row++;
    for (int backward = 1; backward >= 0; backward--) {
        const kith_csr *edges = backward ? &relation->backward.edges : &relation->forward.edges;
        if ((backward ? relation->to : relation->from) != graph->labels.type) continue;
        for (uint64_t e = edges->offset[row]; e < edges->offset[row + 1]; e++) {
            const kith_text id = kith_string_at(
                &graph->types[backward ? relation->from : relation->to].ids, edges->index[e]);
            ids[count++] = (kith_string){id.bytes, (size_t)id.length};
        }
    }
    return (kith_id_list){ids, count};
}

/* How far the scorer is from `predict` on the last year's papers, given their edges in the graph.
 */
static double scorer_gap(const char *model, const char *path)
{
    const chances *expected = predict_chances(model, path);
    kith_graph graph;
    kith_scorer *scorer;
    double gap = 0;
    assert_ok(kith_graph_open(&test_arena, path, &graph));
    assert_ok(try_scorer(model, NULL, "fp32", &scorer));
    const kith_signature *signature = kith_scorer_signature(scorer);
    kith_session *session = session_of(scorer);
    assert_int_equal(signature->input_count, 2);
    for (int p = FIRST_TEST; p < PAPERS; p++) {
        const kith_id_list lists[] = {neighbours_of(&graph, signature->inputs[0].name, p),
                                      neighbours_of(&graph, signature->inputs[1].name, p)};
        float found[TOPICS];
        assert_ok(kith_score(session, (const void *[]){lists, lists + 1}, 1, found, NULL));
        for (int c = 0; c < TOPICS; c++) gap = fmax(gap, fabs(found[c] - expected->of[p][c]));
    }
    return gap;
}

TEST(it_nears_its_teacher_on_new_nodes_and_scores_them_as_predict_does)
{
    world_import(world_with_unseen(), "graph");
    assert_ok(run("train graph -o teacher " SMALL));
    assert_ok(run("eval teacher graph"));
    const double teacher = reported_number("scores.unseen.accuracy");
    assert_true(teacher > 0.6);
    for (int int8 = 0; int8 < 2; int8++) {
        assert_ok(run("distill teacher graph -o student " STUDENT "%s", int8 ? " --int8" : ""));
        assert_ok(run("eval student graph"));
        assert_true(reported_number("scores.unseen.accuracy") > teacher - 0.1);
        assert_near(scorer_gap("student", "graph"), 0, 1e-6);
    }
}

TEST(unseen_nodes_and_other_labels_do_not_reach_it)
{
    world *w = world_with_unseen();
    w->featureless = false;
    w->papers[5].split = KITH_SPLIT_TEST;
    world_import(w, "graph");
    assert_ok(run("train graph -o teacher " SMALL));
    assert_ok(run("distill teacher graph -o first " STUDENT));
    w->papers[5].label = (w->papers[5].label + 1) % TOPICS;
    world_disturb_from(w, FIRST_TEST);
    world_import(w, "changed");
    assert_ok(run("distill teacher changed -o second " STUDENT));
    assert_true(files_are_equal("first", "second"));
}

/* With time, `predict` gives a node the summaries from the end of the period before its own. */
TEST(refreshed_summaries_are_those_of_the_later_graph)
{
    world *w = world_new();
    w->featureless = true;
    for (int p = FIRST_VALID; p < FIRST_TEST; p++) w->papers[p].split = KITH_SPLIT_TRAIN;
    world_import(w, "last");
    for (int p = FIRST_TEST; p < PAPERS; p++) w->papers[p].absent = true;
    world_import(w, "later");
    for (int p = FIRST_VALID; p < FIRST_TEST; p++) w->papers[p].absent = true;
    world_import(w, "early");
    assert_ok(run("train early -o teacher " SMALL));
    assert_ok(run("distill teacher early -o student --int8 " STUDENT));
    assert_true(scorer_gap("student", "last") > 0.01);
    assert_ok(run("distill student later -o fresh --refresh"));
    assert_near(scorer_gap("fresh", "last"), 0, 1e-6);
    assert_near(largest_change(predict_chances("student", "last"), predict_chances("fresh", "last"),
                               0, PAPERS),
                0, 1e-6);
    assert_fails(run("distill teacher later -o fresh --refresh"), KITH_EUSAGE,
                 "needs a neighbours student");
    assert_fails(run("distill student later -o fresh --refresh --width 8"), KITH_EUSAGE,
                 "--width does not apply");
}

TEST(nothing_from_a_later_period_is_felt)
{
    world *w = world_new();
    world_import(w, "graph");
    assert_ok(run("train graph -o teacher " SMALL));
    assert_ok(run("distill teacher graph -o student " STUDENT));
    const chances *before = predict_chances("student", "graph");
    for (int p = 2 * YEARLY; p < 3 * YEARLY; p++) w->papers[p].label = 0;
    for (int p = 3 * YEARLY; p < PAPERS; p++) world_link(&w->cites, p, p % YEARLY, 0);
    world_import(w, "changed");
    const chances *after = predict_chances("student", "changed");
    assert_near(largest_change(before, after, 0, 3 * YEARLY), 0, 0);
    assert_true(largest_change(before, after, 3 * YEARLY, 4 * YEARLY) > 1e-3);
}

TEST(a_long_list_costs_a_bounded_number_of_summaries)
{
    enum { LISTED = 100000 };
    uint16_t row[3] = {0};
    double sums[3];
    kith_summaries summaries = {1, (uint64_t[]){1}, kith_host_matrix(row, KITH_BF16, 1, 3),
                                (uint32_t[]){0, 1, 1}, 1};
    kith_pool pool = {&summaries, .sums = sums};
    kith_pool_begin(&pool, LISTED);
    for (int i = 0; i < LISTED; i++)
        kith_pool_add(&pool, kith_node_key("n", kith_text_of(test_format("%d", i))));
    assert_int_in_range(pool.read, 200, 320);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(it_nears_its_teacher_on_new_nodes_and_scores_them_as_predict_does),
        CASE(unseen_nodes_and_other_labels_do_not_reach_it),
        CASE(refreshed_summaries_are_those_of_the_later_graph),
        CASE(nothing_from_a_later_period_is_felt),
        CASE(a_long_list_costs_a_bounded_number_of_summaries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
