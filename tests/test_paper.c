/* --preset paper against a naive reading of the method, and the layout of its input. */
#include "models/paper.h"
#include "support/world.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Authors are numbered after papers. */
enum { NODES = PAPERS + AUTHORS + 1, MOST_INSTITUTIONS = 12, LONGEST = 8192 };

typedef struct {
    int count, of[LONGEST];
} list;

/* The graph as dense counts of edges. */
static struct {
    const world *w;
    uint8_t cites[PAPERS][PAPERS], writes[AUTHORS + 1][PAPERS];
    uint8_t affiliated[AUTHORS + 1][MOST_INSTITUTIONS];
    double y[NODES][TOPICS];
    list lists[KITH_LIST_COUNT];
    int ca_counts[PAPERS];
    int longest_ca, longest_aa; /* before their caps */
} naive;

static int year(int paper)
{
    return naive.w->papers[paper].year;
}

static bool is_seed(int paper)
{
    return naive.w->papers[paper].split == KITH_SPLIT_TRAIN && paper % 3 == 0;
}

/* ---- Lists ---- */

static void add(list *to, int node, int times)
{
    assert_true(to->count + times <= LONGEST);
    for (int i = 0; i < times && to->count < LONGEST; i++) to->of[to->count++] = node;
}

static int occurrences(const list *in, int node)
{
    int count = 0;
    for (int i = 0; i < in->count; i++) count += in->of[i] == node;
    return count;
}

static void add_references(list *to, int paper, int except)
{
    for (int p = 0; p < PAPERS; p++) add(to, p, p == except ? 0 : naive.cites[paper][p]);
}

static void add_author_list(list *to, int paper, int except)
{
    for (int a = 0; a <= AUTHORS && naive.w->papers[paper].split; a++)
        for (int again = 0; again < naive.writes[a][paper]; again++)
            for (int p = 0; p < PAPERS; p++)
                add(to, p, p == paper || p == except ? 0 : naive.writes[a][p]);
}

static list distinct(const list *from)
{
    list out = {0};
    for (int i = 0; i < from->count; i++) add(&out, from->of[i], !occurrences(&out, from->of[i]));
    return out;
}

static list without(const list *from, const list *members)
{
    list out = {0};
    for (int i = 0; i < from->count; i++)
        add(&out, from->of[i], !occurrences(members, from->of[i]));
    return out;
}

static list most_frequent(const list *from, int most)
{
    const list candidates = distinct(from);
    int counts[PAPERS] = {0};
    list out = {0};
    for (int i = 0; i < from->count; i++) counts[from->of[i]]++;
    while (out.count < most && out.count < candidates.count) {
        int best = candidates.of[0];
        for (int i = 0; i < candidates.count; i++)
            if (counts[candidates.of[i]] > counts[best]) best = candidates.of[i];
        add(&out, best, 1);
        counts[best] = 0;
    }
    return out;
}

static void make_near_lists(int v)
{
    list *lists = memset(naive.lists, 0, sizeof naive.lists), all = {0};
    add_references(&lists[KITH_LIST_C], v, v);
    for (int p = 0; p < PAPERS; p++) add(&lists[KITH_LIST_B], p, p == v ? 0 : naive.cites[p][v]);
    add_author_list(&lists[KITH_LIST_A], v, v);
    for (int a = 0; a <= AUTHORS; a++)
        for (int i = 0; i < MOST_INSTITUTIONS; i++)
            add(&all, i, naive.writes[a][v] && naive.affiliated[a][i]);
    lists[KITH_LIST_INSTITUTIONS] = distinct(&all);
    lists[KITH_LIST_DISTINCT_C] = distinct(&lists[KITH_LIST_C]);
    lists[KITH_LIST_DISTINCT_A] = distinct(&lists[KITH_LIST_A]);
}

static void make_lists(int v)
{
    make_near_lists(v);
    list *lists = naive.lists, cc = {0}, ca = {0}, older = {0}, aa = {0};
    const list *c = &lists[KITH_LIST_C], *once = &lists[KITH_LIST_DISTINCT_C];
    for (int i = 0; i < once->count; i++) add_references(&cc, once->of[i], v);
    lists[KITH_LIST_CC] = without(&cc, c);

    for (int i = 0; i < c->count; i++) add_author_list(&ca, c->of[i], v);
    for (int i = 0; i < ca.count; i++) add(&older, ca.of[i], year(ca.of[i]) < year(v));
    for (int p = 0; p < PAPERS; p++) naive.ca_counts[p] = occurrences(&older, p);
    lists[KITH_LIST_CA] = most_frequent(&older, 100);

    const list closest = most_frequent(&lists[KITH_LIST_A], 10);
    for (int i = 0; i < closest.count; i++) {
        add_author_list(&aa, closest.of[i], v);
        add_references(&lists[KITH_LIST_AC], closest.of[i], v);
    }
    const list capped = most_frequent(&aa, 300);
    lists[KITH_LIST_AA] = without(&capped, &lists[KITH_LIST_DISTINCT_A]);
    naive.longest_ca = (int)kith_max(naive.longest_ca, distinct(&older).count);
    naive.longest_aa = (int)kith_max(naive.longest_aa, distinct(&aa).count);
}

/* ---- Propagation and class blocks ---- */

/* Returns the length that it had. */
static double normalise(double *block)
{
    double squares = 0;
    for (int c = 0; c < TOPICS; c++) squares += block[c] * block[c];
    for (int c = 0; c < TOPICS && squares > 0; c++) block[c] /= sqrt(squares);
    return sqrt(squares);
}

static void multiply_by_adjacency(void)
{
    double out[NODES][TOPICS] = {0};
    for (int p = 0; p < PAPERS; p++) {
        for (int c = 0; c < TOPICS; c++) {
            for (int q = 0; q < PAPERS; q++)
                out[p][c] += (naive.cites[p][q] + naive.cites[q][p]) * naive.y[q][c];
            for (int a = 0; a <= AUTHORS; a++) {
                out[p][c] += naive.writes[a][p] * naive.y[PAPERS + a][c];
                out[PAPERS + a][c] += naive.writes[a][p] * naive.y[p][c];
            }
        }
    }
    memcpy(naive.y, out, sizeof out);
}

static void propagate(void)
{
    for (int p = 0; p < PAPERS; p++) {
        if (!is_seed(p)) continue;
        const int label = naive.w->papers[p].label;
        naive.y[p][label] = 1;
        for (int a = 0; a <= AUTHORS; a++) naive.y[PAPERS + a][label] += naive.writes[a][p];
    }
    for (int i = PAPERS; i < NODES; i++) normalise(naive.y[i]);
    multiply_by_adjacency();
    for (int i = 0; i < NODES; i++) normalise(naive.y[i]);
    multiply_by_adjacency();
}

static void add_unit(double *block, int node, int times)
{
    double unit[TOPICS];
    normalise(memcpy(unit, naive.y[node], sizeof unit));
    for (int c = 0; c < TOPICS; c++) block[c] += times * unit[c];
}

static void add_member(double *block, const char *kind, int v, int u)
{
    const int age = year(v) - year(u),
              window = kind[1] == '1' || kind[1] == '2' ? kind[1] - '0' : 99;
    if (kind[0] == 'P')
        add_unit(block, u, kind[1] == '<' ? age > 0 : age == 0);
    else if (naive.w->papers[u].split == KITH_SPLIT_TRAIN && age > 0 && age <= window)
        block[naive.w->papers[u].label] += kind[0] == 'W' ? naive.ca_counts[u] : 1;
}

/* Computes a block from its name, and returns its length before normalising. */
static double block_named(const char *name, int v, double *block)
{
    static const char *const list_names[] = {
        "(C)", "(B)", "(A)", "(I)", "(CC)", "(CA)", "(AA)", "(AC)", "(distinct C)", "(distinct A)"};
    memset(block, 0, TOPICS * sizeof *block);
    if (name[0] == 'Y') memcpy(block, naive.y[v], TOPICS * sizeof *block);
    for (int a = 0; a <= AUTHORS && name[0] == 'U'; a++)
        add_unit(block, PAPERS + a, naive.writes[a][v]);
    for (int l = 0; l < KITH_LIST_COUNT; l++)
        for (int i = 0; i < naive.lists[l].count && strstr(name, list_names[l]); i++)
            add_member(block, name, v, naive.lists[l].of[i]);
    const double length = normalise(block), sum = block[0] + block[1] + block[2] + block[3];
    for (int c = 0; c < TOPICS && sum > 0 && strstr(name, "L1-"); c++) block[c] /= sum;
    return length;
}

/* clang-format off */
static const char *const block_names[] = {
    "L(C)", "L(A)", "L(B)", "L2(C)", "L1(C)", "L2(A)", "L1(A)", "L(distinct C)", "L(distinct A)",
    "L(CC)", "L(AA)", "W(CA)", "P=(B)", "Y", "U", "P<(A)", "P<(C)", "P<(CC)", "P<(CA)", "P<(AA)",
    "P=(C)", "P=(CC)", "P=(CA)", "P=(A)", "L(AC)", "P<(AC)", "P=(AC)", "P=(AA)", "Y, L1-normalised"};
static const char *const length_names[] = {
    "L(C)", "L(A)", "L(B)", "L2(C)", "L1(C)", "L2(A)", "L1(A)", "L(distinct C)", "L(distinct A)",
    "U", "Y", "L(CC)", "W(CA)", "L(AA)", "L(AC)"};
/* clang-format on */

static void assert_scalar(const float **encoded, double x, double tolerance)
{
    for (int k = -1; k <= 6; k++) {
        assert_near((*encoded)[k + 1], sin(ldexp(x, -k)), 1e-6 + ldexp(tolerance, -k));
        assert_near((*encoded)[k + 9], cos(ldexp(x, -k)), 1e-6 + ldexp(tolerance, -k));
    }
    *encoded += 16;
}

/* Propagated labels are stored in bf16, which has eight bits. */
static void assert_row(const float *row, int v)
{
    const float *scalars = row + (ptrdiff_t)2 * TOPICS;
    double block[TOPICS];
    int authors = 0;
    for (int i = 0; i < KITH_COUNT(block_names); i++) {
        block_named(block_names[i], v, block);
        for (int c = 0; c < TOPICS; c++)
            assert_near(row[i * TOPICS + (i < 2 ? 0 : 336) + c], block[c],
                        strchr("LW", block_names[i][0]) ? 1e-6 : 4e-3);
    }
    assert_scalar(&scalars, naive.lists[KITH_LIST_A].count, 0);
    assert_scalar(&scalars, naive.lists[KITH_LIST_C].count, 0);
    assert_scalar(&scalars, naive.lists[KITH_LIST_B].count, 0);
    for (int i = 0; i < KITH_COUNT(length_names); i++) {
        const double length = block_named(length_names[i], v, block);
        assert_scalar(&scalars, length, length * (strchr("LW", length_names[i][0]) ? 1e-6 : 4e-3));
    }
    for (int a = 0; a <= AUTHORS; a++) authors += naive.writes[a][v];
    assert_scalar(&scalars, naive.lists[KITH_LIST_INSTITUTIONS].count, 0);
    assert_scalar(&scalars, authors, 0);
    assert_scalar(&scalars, year(v), 0);
}

/* ---- kith's side ---- */

static kith_graph stored;
static kith_view view;
static kith_paper_graph graph;
static kith_paper_reach reach;
static kith_paper_lists *lists;

/* One prolific author brings the caps into play, and some papers are in no split. */
static world *crowded_world(void)
{
    world *w = world_new();
    for (int p = 0; p < PAPERS; p++) {
        if (p % 12) world_link(&w->writes, 0, p, 0);
        if (p % 17 == 5) w->papers[p].split = KITH_SPLIT_NONE;
    }
    return w;
}

/* For every step-th paper. */
static void open_world(const world *w, uint32_t step)
{
    memset(&naive, 0, sizeof naive);
    naive.w = w;
    for (const world_edge *e = w->cites.edges; e < w->cites.edges + w->cites.count; e++)
        naive.cites[e->from][e->to]++;
    for (const world_edge *e = w->writes.edges; e < w->writes.edges + w->writes.count; e++)
        naive.writes[e->from][e->to]++;
    for (int i = 0; i < w->affiliated.count; i++)
        naive.affiliated[w->affiliated.edges[i].from][w->affiliated.edges[i].to]++;

    world_import(w, "graph");
    begin_job(1);
    assert_ok(kith_graph_open(&test_arena, "graph", &stored));
    const kith_protocol protocol = {.periods = {KITH_PERIOD_SPAN, 1},
                                    .label_splits = 1U << KITH_SPLIT_TRAIN,
                                    .classes = stored.labels.classes};
    kith_survey *survey;
    uint32_t *all = test_alloc(PAPERS, sizeof *all);
    for (uint32_t p = 0; p < PAPERS; p += step) all[p / step] = p;
    assert_ok(kith_survey_open(&test_arena, &stored, &protocol, &survey));
    assert_ok(kith_view_open(&test_arena, survey, all, 0, PAPERS / step, &view));
    kith_options recipe;
    assert_ok(kith_recipe_from(&test_arena, NULL, &recipe));
    assert_ok(kith_paper_graph_of(&test_arena, &view, &recipe, &graph));
    assert_ok(kith_paper_reach_of(&test_arena, &graph, &reach));
    lists = reach.lists;
}

/* Whatever its order. Institutions are told by their ids, as the import numbers them. */
static void assert_list(kith_list_name name)
{
    int surplus[PAPERS] = {0};
    for (int i = 0; i < naive.lists[name].count; i++) surplus[naive.lists[name].of[i]]--;
    for (int64_t i = 0; i < lists->list[name].count; i++) {
        const uint32_t node = lists->list[name].nodes[i];
        const int type = name == KITH_LIST_INSTITUTIONS ? graph.institutions : view.target;
        const kith_text id = kith_string_at(&stored.types[type].ids, node);
        char digits[8] = {0};
        surplus[strtol(memcpy(digits, id.bytes + 1, (size_t)id.length - 1), NULL, 10)]++;
        if (name == KITH_LIST_CA) assert_near(lists->ca_weights[i], naive.ca_counts[node], 0);
    }
    for (int node = 0; node < PAPERS; node++)
        if (surplus[node]) fail_msg("list %d has node %d %+d times", name, node, surplus[node]);
}

TEST(neighbour_lists_match_the_method)
{
    world *w = crowded_world();
    for (int p = 0; p < PAPERS; p += 7) world_link(&w->cites, p, p, 0);
    open_world(w, 1);
    for (int v = 0; v < PAPERS; v++) {
        if (!w->papers[v].split) continue;
        make_lists(v);
        assert_true(kith_paper_lists_fill(&graph, (uint32_t)v, lists));
        for (kith_list_name name = 0; name < KITH_LIST_COUNT; name++) assert_list(name);
    }
    assert_true(naive.longest_ca > 100 && naive.longest_aa > 300);
}

static void assert_rows(const world *w, int step)
{
    uint64_t offset[PAPERS + 1] = {0};
    uint32_t index[PAPERS];
    open_world(w, (uint32_t)step);
    for (int p = 0; p < PAPERS; p++) {
        index[offset[p]] = (uint32_t)w->papers[p].label;
        offset[p + 1] = offset[p] + is_seed(p);
    }
    kith_paper_labels labels;
    assert_ok(kith_paper_propagate(&test_arena, &graph, &reach,
                                   &(kith_csr){PAPERS, TOPICS, offset, index, NULL}, &labels));
    propagate();
    for (int v = 0; v < PAPERS; v += step) {
        float row[29 * TOPICS + 336];
        if (!w->papers[v].split) continue;
        make_lists(v);
        kith_paper_lists_fill(&graph, (uint32_t)v, lists);
        kith_paper_row(&graph, &labels, lists, (uint32_t)v, row);
        assert_row(row, v);
    }
}

TEST(class_blocks_and_scalars_match_the_method)
{
    assert_rows(crowded_world(), 1);
}

TEST(a_few_papers_need_only_the_rows_that_they_reach)
{
    assert_rows(world_new(), 90);
    assert_true(reach.papers.count < PAPERS * 3 / 4 && reach.authors.count < AUTHORS / 4);
    assert_true(reach.sketched.count < reach.papers.count);
}

/* ---- The whole preset ---- */

static double offset_of(const char *name)
{
    double offset = 0;
    for (int i = 0; strcmp(reported_text(test_format("inputs.%d.name", i)), name) != 0; i++)
        offset += reported_number(test_format("inputs.%d.width", i));
    return offset;
}

TEST(the_input_has_the_published_layout)
{
    enum { INPUTS = 41381, WIDTH = 4, CLASSES = 153 };
    assert_ok(run("synth -o tables --scale 0.00005 --labelled 1"));
    assert_ok(run("import tables -o graph"));
    assert_ok(run("train graph -o model --preset paper --width %d --steps 1", WIDTH));
    assert_int_equal(json_array_size(reported("classes")), CLASSES);
    assert_near(reported_number("input_width"), INPUTS, 0);
    assert_near(offset_of("sketch of B"), 10240, 0);
    assert_near(offset_of("sketch of A"), 20480, 0);
    assert_near(offset_of("own vector"), 30720, 0);
    assert_near(offset_of("scalars"), 31794, 0);
    assert_near(offset_of("sketch of institutions"), 32130, 0);
    for (int i = 0; i < KITH_COUNT(block_names); i++)
        assert_near(offset_of(block_names[i]),
                    i < 2 ? 31488 + i * CLASSES : 37250 + (i - 2) * CLASSES, 0);

    /* P and W1; W2 to W4; four norms; W5. At a width of 3500, that is 326,998,153. */
    assert_near(reported_number("parameters"),
                2 * (INPUTS + 1) * WIDTH + 3 * (WIDTH + 1) * WIDTH + 4 * 2 * WIDTH +
                    (WIDTH + 1) * CLASSES,
                0);
}

TEST(the_preset_learns_under_its_own_protocol)
{
    world_import(world_new(), "graph");
    assert_ok(run("train graph -o model " SMALL_PAPER " --steps 80 --learning-rate 0.01"));
    assert_ok(run("eval model graph"));
    assert_contains(reported_text("scores.test.protocol"), "paper");
    assert_true(reported_number("scores.test.accuracy") > 0.8);
}

TEST(sketches_leave_out_later_papers_and_keep_those_of_the_same_year)
{
    world *w = world_new();
    world_import(w, "graph");
    assert_ok(run("train graph -o model " SMALL_PAPER));
    const chances *before = predict_chances("model", "graph");
    for (int p = FIRST_TEST + YEARLY / 2; p < PAPERS; p++) w->papers[p].noise += PAPERS;
    world_import(w, "graph");
    const chances *after = predict_chances("model", "graph");
    assert_near(largest_change(before, after, 0, FIRST_TEST), 0, 0);
    assert_true(largest_change(before, after, FIRST_TEST, FIRST_TEST + YEARLY / 2) > 1e-4);
}

/* The new affiliation changes neither the cliques nor any paper's count of institutions. */
TEST(the_institution_sketch_is_live)
{
    world *w = world_new();
    for (int p = 0; p < PAPERS; p++) w->writes.edges[p] = (world_edge){p % AUTHORS, p, 0};
    w->writes.count = PAPERS;
    world_import(w, "graph");
    assert_ok(run("train graph -o model " SMALL_PAPER));
    const chances *before = predict_chances("model", "graph");
    assert_int_equal(w->affiliated.edges[0].from, 1);
    w->affiliated.edges[0].to = (w->affiliated.edges[0].to + 1) % MOST_INSTITUTIONS;
    world_import(w, "graph");
    assert_true(largest_change(before, predict_chances("model", "graph"), 1, 2) > 1e-4);
}

TEST(star_expansion_is_recorded_and_changes_the_model)
{
    world_import(world_new(), "graph");
    assert_ok(run("train graph -o cliques " SMALL_PAPER));
    assert_string_equal(reported_text("recipe.expansion"), "clique");
    assert_ok(run("train graph -o stars --expansion star " SMALL_PAPER));
    assert_string_equal(reported_text("recipe.expansion"), "star");
    assert_true(largest_change(predict_chances("cliques", "graph"),
                               predict_chances("stars", "graph"), 0, PAPERS) > 1e-4);
    assert_fails(run("train graph -o model --expansion star"), KITH_EUSAGE, "--expansion");
}

TEST(each_group_can_be_left_out)
{
    static const char *const groups[] = {"sketches", "vector",      "institutions",
                                         "labels",   "propagation", "scalars"};
    const chances *seen[KITH_COUNT(groups) + 1];
    world_import(world_new(), "graph");
    assert_ok(run("train graph -o model " SMALL_PAPER));
    seen[0] = predict_chances("model", "graph");
    for (int g = 0; g < KITH_COUNT(groups); g++) {
        assert_ok(run("train graph -o model --leave-out %s " SMALL_PAPER, groups[g]));
        assert_string_equal(reported_text("recipe.leave-out"), groups[g]);
        seen[g + 1] = predict_chances("model", "graph");
        for (int other = 0; other <= g; other++)
            assert_true(largest_change(seen[other], seen[g + 1], 0, PAPERS) > 1e-4);
    }
    assert_fails(run("train graph -o model --leave-out vector,label " SMALL_PAPER), KITH_EUSAGE,
                 "not 'label'");
    assert_fails(run("train graph -o model --leave-out vector"), KITH_EUSAGE, "--leave-out");
}

TEST(what_is_left_out_has_no_say)
{
    world *w = world_new();
    world_import(w, "graph");
    assert_ok(run("train graph -o blind --leave-out sketches,vector " SMALL_PAPER));
    assert_ok(run("train graph -o unlabelled --leave-out labels,propagation " SMALL_PAPER));
    const chances *blind = predict_chances("blind", "graph");
    for (int p = 0; p < PAPERS; p++) w->papers[p].noise += PAPERS;
    world_import(w, "graph");
    assert_near(largest_change(blind, predict_chances("blind", "graph"), 0, PAPERS), 0, 0);

    const chances *unlabelled = predict_chances("unlabelled", "graph");
    for (int p = 0; p < PAPERS; p++) w->papers[p].label = (w->papers[p].label + 1) % TOPICS;
    world_import(w, "graph");
    assert_near(largest_change(unlabelled, predict_chances("unlabelled", "graph"), 0, PAPERS), 0,
                0);
}

TEST(random_order_is_recorded_and_changes_the_model)
{
    world_import(world_new(), "graph");
    assert_ok(run("train graph -o dated " SMALL_PAPER));
    assert_string_equal(reported_text("recipe.order"), "date");
    assert_ok(run("train graph -o shuffled --order random " SMALL_PAPER));
    assert_string_equal(reported_text("recipe.order"), "random");
    assert_true(largest_change(predict_chances("dated", "graph"),
                               predict_chances("shuffled", "graph"), 0, PAPERS) > 1e-4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(neighbour_lists_match_the_method),
        CASE(class_blocks_and_scalars_match_the_method),
        CASE(a_few_papers_need_only_the_rows_that_they_reach),
        CASE(the_input_has_the_published_layout),
        CASE(the_preset_learns_under_its_own_protocol),
        CASE(sketches_leave_out_later_papers_and_keep_those_of_the_same_year),
        CASE(the_institution_sketch_is_live),
        CASE(star_expansion_is_recorded_and_changes_the_model),
        CASE(each_group_can_be_left_out),
        CASE(what_is_left_out_has_no_say),
        CASE(random_order_is_recorded_and_changes_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
