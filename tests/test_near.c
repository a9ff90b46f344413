/* The sketch model where the graph is large: near views, slices, and inputs on disk. */
#include "base/random.h"
#include "features/collage.h"
#include "features/spread.h"
#include "support/expect.h"
#include "support/world.h"

enum { WIDTH = 40, MOST_PATHS = 16 };

typedef struct {
    const kith_view *view;
    float arrived[MOST_PATHS][PAPERS][WIDTH];
    int source, slices;
} catcher;

/* A node's signal hangs on its stored row, so that it is the same in every view. */
static kith_status fill(void *user, int64_t column, kith_matrix slice)
{
    catcher *c = user;
    c->slices++;
    for (int64_t node = 0; node < slice.rows; node++)
        for (int64_t j = 0; j < slice.cols; j++)
            *(float *)kith_matrix_at(slice, node, j) =
                (float)kith_uniform((uint64_t)kith_row_at(c->view->types[c->source].rows, node),
                                    (uint64_t)(column + j));
    return KITH_OK;
}

static kith_status receive(void *user, int path, int64_t column, kith_matrix arrived)
{
    catcher *c = user;
    const kith_matrix all = kith_host_matrix(c->arrived[path], KITH_F32, arrived.rows, WIDTH);
    return kith_matrix_assign(kith_columns(all, column, arrived.cols), arrived);
}

/* With `room` bytes of the budget left, or all of it for zero. */
static catcher *spread(const kith_view *view, int source, int hops, int64_t room)
{
    KITH_SCRATCH(scratch);
    catcher *c = test_alloc(1, sizeof *c);
    kith_device *device;
    kith_paths paths;
    kith_spreader spreader;
    kith_spread_space space;
    const kith_signal signal = {&paths, {0, WIDTH}, KITH_F32, fill, receive, c};
    c->view = view;
    c->source = source;
    assert_ok(kith_device_open(&scratch, "cpu", "fp32", &device));
    assert_ok(kith_paths_to(&scratch, view, source, hops, &paths));
    assert_int_in_range(paths.count, 1, MOST_PATHS);
    assert_ok(kith_spreader_new(&scratch, view, false, &spreader));
    if (room) assert_ok(kith_memory_withhold(&scratch, kith_memory_available() - room));
    assert_ok(kith_spread_space_new(&scratch, device, &spreader, &signal, &space));
    assert_ok(kith_spread(&spreader, &signal, &space, view->nodes, view->count));
    return c;
}

static const kith_survey *survey_of_world(bool arrival)
{
    world *w = world_new();
    kith_graph *graph = test_alloc(1, sizeof *graph);
    kith_survey *survey;
    for (int p = 0; p < PAPERS; p += 7) w->papers[p].split = KITH_SPLIT_UNSEEN;
    for (int e = 0; e < w->cites.count; e += 3) w->cites.edges[e].year = FIRST_YEAR + e % YEARS;
    world_import(w, "graph");
    assert_ok(kith_graph_open(&test_arena, "graph", graph));
    const kith_protocol protocol = {arrival,
                                    {KITH_PERIOD_SPAN, 1},
                                    1U << KITH_SPLIT_TRAIN,
                                    graph->labels.classes,
                                    .hide_unseen = true};
    assert_ok(kith_survey_open(&test_arena, graph, &protocol, &survey));
    return survey;
}

TEST(a_near_view_in_slices_spreads_exactly_as_its_whole_snapshot)
{
    static const uint32_t request[] = {122, 130, 125, 171};
    begin_job(2);
    for (int i = 0; i < 4; i++) {
        const int arrival = i % 2, hops = 1 + i / 2;
        const kith_survey *survey = survey_of_world(arrival);
        const kith_folds folds = {2, .key = 1};
        kith_view whole, near;
        kith_round rounds[2];
        assert_ok(kith_view_open(&test_arena, survey, request, 0, KITH_COUNT(request), &whole));
        assert_ok(
            kith_view_near(&test_arena, survey, request, 0, KITH_COUNT(request), hops, &near));
        for (kith_way way = 0; way < 2 * near.relation_count; way++) {
            const kith_route route = kith_route_of(&near, way);
            for (int j = 0; route.from == near.target && j < KITH_COUNT(request); j++) {
                assert_true(near.nodes[j] < route.edges->rows);
                assert_int_equal(kith_csr_degree(route.edges, near.nodes[j]),
                                 kith_csr_degree(kith_route_of(&whole, way).edges, whole.nodes[j]));
            }
        }
        assert_true(near.types[near.target].count < whole.types[whole.target].count);
        for (int source = 0; source < whole.type_count; source++) {
            if (!whole.types[source].stored->column_count) continue;
            const catcher *all = spread(&whole, source, hops, 0),
                          *few = spread(&near, source, hops, 1 << 20);
            assert_int_equal(all->slices, 1);
            assert_int_equal(few->slices, 3);
            assert_true(all->arrived[0][0][WIDTH - 1] + all->arrived[1][0][WIDTH - 1] > 0);
            assert_memory_equal(all->arrived, few->arrived, sizeof all->arrived);
        }
        assert_ok(kith_view_round(&test_arena, &whole, &folds, 0, &rounds[0]));
        assert_ok(kith_view_round(&test_arena, &near, &folds, 0, &rounds[1]));
        assert_int_equal(rounds[1].newest, FIRST_YEAR + (arrival ? 1 : 3));
        assert_int_equal(rounds[0].newest, rounds[1].newest);
    }
}

static kith_status double_rows(void *user, int64_t first, kith_matrix rows)
{
    assert_int_equal(first, *(int64_t *)user);
    *(int64_t *)user += rows.rows;
    return kith_matrix_scale(rows, rows, 2);
}

TEST(a_collage_on_disk_puts_its_pieces_in_their_places)
{
    enum { ROWS = 5000, COLS = 500 };
    kith_device *device;
    kith_collage collage;
    kith_matrix source, result;
    uint32_t *odd = test_alloc(ROWS / 2, sizeof *odd);
    int64_t finished = 0;
    for (uint32_t i = 0; i < ROWS / 2; i++) odd[i] = 2 * i + 1;
    assert_ok(kith_device_open(&test_arena, "cpu", "fp32", &device));
    assert_ok(kith_matrix_new(&test_arena, device, ROWS, COLS, KITH_F32, &source));
    assert_ok(KITH_RUN(device, randomise, source, 1, NULL, 1));
    assert_ok(kith_collage_new(&test_arena, source, 0, &collage));
    assert_true(kith_is_cold(collage.matrix.data));
    assert_ok(
        kith_collage_put(&collage, kith_columns(kith_rows(source, 0, ROWS / 2), 0, 7), 3, 0, odd));
    assert_ok(
        kith_collage_put(&collage, kith_columns(kith_rows(source, 0, 9), 0, 5), 10, 2000, NULL));
    assert_ok(kith_collage_put(&collage, kith_columns(kith_rows(source, 2000, 3000), 10, COLS - 10),
                               10, 2000, NULL));
    assert_ok(kith_collage_finish(&collage, double_rows, &finished));
    assert_int_equal(finished, ROWS);
    assert_ok(kith_matrix_clone(&test_arena, device, collage.matrix, KITH_F32, &result));
    for (int64_t r = 0; r < ROWS; r++) {
        for (int64_t c = 0; c < COLS; c++) {
            float expected = 0;
            if (r % 2 && c >= 3 && c < 10)
                expected = *(float *)kith_matrix_at(source, r / 2, c - 3);
            if (r >= 2000 && c >= 10) expected = *(float *)kith_matrix_at(source, r, c);
            if (*(float *)kith_matrix_at(result, r, c) != 2 * expected)
                fail_msg("at %d, %d", (int)r, (int)c);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_near_view_in_slices_spreads_exactly_as_its_whole_snapshot),
        CASE(a_collage_on_disk_puts_its_pieces_in_their_places),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
