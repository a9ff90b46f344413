/* Scoring raw values through the public API. */
#include "support/scorers.h"
#include "support/shop.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum { CELLS = SHOP_ROWS * SHOP_CLASSES };

TEST(scores_are_those_of_predict_for_every_shape_of_network)
{
    static const char *const students[] = {
        "",
        "--preset paper",
        "--int8 --layers 3 --norm batch",
        "--int8 --activation elu",
        "--layers 1",
        "--layers 3 --width 200 --norm batch --activation elu --ensemble 2",
        "--norm layer --tokens dense --calibrate drift --activation tanh"};
    const shop *s = shop_import();
    assert_ok(run("train graph -o teacher --model gcn " SMALL_GNN));
    for (int i = 0; i <= KITH_COUNT(students); i++) {
        kith_scorer *scorer;
        float found[CELLS];
        bool chosen[CELLS];
        if (i < KITH_COUNT(students))
            assert_ok(run("distill teacher graph -o model --epochs 20 %s", students[i]));
        else
            assert_ok(run("train graph -o model --model mlp --class-weights a=3 --steps 20"));
        const float *expected = shop_predict("model");
        assert_ok(try_scorer("model", NULL, "fp32", &scorer));
        write_text("model", "overwritten in place");
        assert_string_equal(kith_scorer_signature(scorer)->inputs[1].name, "place");
        assert_ok(kith_score(session_of(scorer), s->columns, SHOP_ROWS, found, chosen));
        for (int cell = 0; cell < CELLS; cell++) {
            assert_near(found[cell], expected[cell], 1e-6);
            if (i == 0) assert_true(chosen[cell] || found[cell] < 0.5F);
        }
    }
}

/* Training scores its validation nodes with the net itself. */
TEST(packing_keeps_the_loss_of_the_net)
{
    static const char *const shapes[] = {"--layers 1",
                                         "--layers 3 --width 1100 --norm batch --ensemble 2",
                                         "--norm layer --tokens dense --activation tanh"};
    shop_import();
    for (int i = 0; i < KITH_COUNT(shapes); i++) {
        assert_ok(run("train graph -o model --model mlp --steps 3 --learning-rate 0.001 "
                      "--calibrate none --precision fp32 %s",
                      shapes[i]));
        const double loss = reported_number("scores.valid.log_loss");
        assert_ok(run("eval model graph --precision fp32"));
        assert_near(reported_number("scores.valid.log_loss"), loss, 1e-5);
        assert_ok(run("eval model graph"));
        assert_near(reported_number("scores.valid.log_loss"), loss, 1e-3);
    }
}

typedef struct {
    const shop *s;
    kith_session *session;
    float found[CELLS];
    kith_status status;
} singly;

static void *score_singly(void *argument)
{
    singly *job = argument;
    const shop *s = job->s;
    for (int64_t i = 0; i < SHOP_ROWS && job->status == KITH_OK; i++)
        job->status = kith_score(
            job->session,
            (const void *[]){s->price + i, s->place + i, s->title + i, s->tags + i, s->brand + i},
            1, job->found + i * SHOP_CLASSES, NULL);
    return NULL;
}

TEST(a_row_scores_the_same_bits_in_any_batch_and_on_any_thread)
{
    const shop *s = shop_import();
    kith_scorer *scorer;
    float together[CELLS];
    singly jobs[4];
    pthread_t threads[KITH_COUNT(jobs)];
    assert_ok(run("train graph -o model --model mlp --steps 5 --layers 3 --width 300"));
    assert_ok(try_scorer("model", NULL, NULL, &scorer));
    for (int i = 0; i < KITH_COUNT(jobs); i++) jobs[i] = (singly){s, .session = session_of(scorer)};
    const int64_t available = kith_memory_available();
    assert_ok(kith_score(jobs->session, s->columns, SHOP_ROWS, together, NULL));
    assert_int_equal(kith_memory_available(), available);
    for (int i = 0; i < KITH_COUNT(jobs); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, score_singly, &jobs[i]), 0);
    for (int i = 0; i < KITH_COUNT(jobs); i++) {
        pthread_join(threads[i], NULL);
        assert_ok(jobs[i].status);
        assert_memory_equal(jobs[i].found, together, sizeof together);
    }
}

TEST(bad_values_are_named_and_the_longest_cell_fits)
{
    shop *s = (shop *)shop_import();
    kith_scorer *scorer;
    float found[CELLS];
    char *words = test_alloc(KITH_LONGEST_CELL + 2, 1);
    for (int i = 0; i < KITH_LONGEST_CELL; i++) words[i] = "t1;"[i % 3];
    assert_ok(run("train graph -o model --model mlp --steps 5"));
    assert_ok(try_scorer("model", NULL, NULL, &scorer));
    kith_session *session = session_of(scorer);
    for (int i = 0; i < SHOP_ROWS; i++)
        s->tags[i] = s->title[i] = (kith_string){words, KITH_LONGEST_CELL};
    assert_ok(kith_score(session, s->columns, SHOP_ROWS, found, NULL));
    s->title[30].length++;
    assert_fails(kith_score(session, s->columns, SHOP_ROWS, found, NULL), KITH_EDATA,
                 "'title' has over 65536 bytes in row 30");
    s->place[2][1] = NAN;
    assert_fails(kith_score(session, s->columns, SHOP_ROWS, found, NULL), KITH_EDATA,
                 "'place' is not finite in row 2");
    s->price[1] = INFINITY;
    assert_fails(kith_score(session, s->columns, SHOP_ROWS, found, NULL), KITH_EDATA,
                 "'price' is not finite in row 1");
    assert_fails(kith_score_ids(session, s->title, 1, found, NULL), KITH_EUSAGE,
                 "opened with a graph");
}

TEST(with_a_graph_any_model_scores_known_ids)
{
    const shop *s = shop_import();
    kith_scorer *scorer;
    float found[2 * SHOP_CLASSES];
    assert_ok(run("train graph -o model --model gat " SMALL_GNN));
    assert_fails(try_scorer("model", NULL, NULL, &scorer), KITH_EDATA, "kith distill");
    assert_ok(try_scorer("model", "graph", "fp32", &scorer));
    kith_session *session = session_of(scorer);
    const float *expected = shop_predict("model");
    assert_ok(kith_score_ids(session, (kith_string[]){{"n59", 3}, {"n0", 2}}, 2, found, NULL));
    for (int c = 0; c < SHOP_CLASSES; c++) {
        assert_near(found[c], expected[59 * SHOP_CLASSES + c], 1e-6);
        assert_near(found[SHOP_CLASSES + c], expected[c], 1e-6);
    }
    assert_fails(kith_score_ids(session, &(kith_string){"n60", 3}, 1, found, NULL), KITH_EDATA,
                 "no 'item' with the id 'n60'");
    assert_fails(kith_score(session, s->columns, 1, found, NULL), KITH_EUSAGE, "only known ids");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(scores_are_those_of_predict_for_every_shape_of_network),
        CASE(a_row_scores_the_same_bits_in_any_batch_and_on_any_thread),
        CASE(packing_keeps_the_loss_of_the_net),
        CASE(bad_values_are_named_and_the_longest_cell_fits),
        CASE(with_a_graph_any_model_scores_known_ids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
