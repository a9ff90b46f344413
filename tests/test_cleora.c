/* Cleora against a dense reference, and against the vectors that Cleora 1.1.0 gives. */
#include "features/cleora.h"
#include "graph/csr.h"
#include "support/expect.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MOST = 16, WIDTH = 128, ITERATIONS = 4 };

typedef struct {
    float of[MOST][WIDTH];
} vectors;

static void iterate(const kith_walk *walk, vectors *v)
{
    kith_device *device;
    kith_matrix x, spare;
    const kith_matrix host = kith_host_matrix(v->of, KITH_F32, walk->step.edges.rows, WIDTH);
    assert_ok(kith_device_open(&test_arena, "cpu", "fp32", &device));
    assert_ok(kith_matrix_clone(&test_arena, device, host, KITH_F32, &x));
    assert_ok(kith_matrix_new(&test_arena, device, host.rows, WIDTH, KITH_F32, &spare));
    assert_ok(kith_cleora_iterate(walk, ITERATIONS, &x, &spare));
    assert_ok(kith_matrix_assign(host, x));
}

/* ---- A dense reference ---- */

/* One line is empty, one has a single member, one repeats a member, and node 6 is on none. */
enum { MEMBERS = 7, LINES = 6 };
static const uint64_t offset[] = {0, 3, 5, 5, 6, 10, 13};
static const uint32_t member[] = {0, 1, 2, 2, 3, 4, 5, 0, 3, 4, 1, 5, 1};
static const kith_csr lines = {LINES, MEMBERS, offset, member, NULL};

static void dense_iteration(double m[MOST][MOST], double x[MOST][WIDTH])
{
    double y[MOST][WIDTH] = {0};
    for (int i = 0; i < MOST; i++) {
        double squares = 0;
        for (int j = 0; j < WIDTH; j++) {
            for (int k = 0; k < MOST; k++) y[i][j] += m[i][k] * x[k][j];
            squares += y[i][j] * y[i][j];
        }
        for (int j = 0; j < WIDTH && squares > 0; j++) y[i][j] /= sqrt(squares);
    }
    memcpy(x, y, sizeof y);
}

static void check_against_dense(bool stars, float stay)
{
    const int nodes = stars ? MEMBERS + LINES : MEMBERS;
    double m[MOST][MOST] = {0}, x[MOST][WIDTH] = {0};
    vectors v;
    for (int line = 0; line < LINES; line++) {
        const double size = (double)kith_csr_degree(&lines, line);
        for (uint64_t a = offset[line]; a < offset[line + 1]; a++) {
            if (stars) m[MEMBERS + line][member[a]] = m[member[a]][MEMBERS + line] += 1 / size;
            for (uint64_t b = offset[line]; !stars && b < offset[line + 1]; b++)
                m[member[a]][member[b]] += 1 / (size * size);
        }
    }
    for (int i = 0; i < nodes; i++) {
        m[i][i] += stay;
        for (int j = 0; j < WIDTH; j++) x[i][j] = v.of[i][j] = sinf((float)((i + 1) * (j + 1)));
    }
    for (int i = 0; i < ITERATIONS; i++) dense_iteration(m, x);

    kith_walk walk;
    assert_ok((stars ? kith_walk_stars : kith_walk_cliques)(&test_arena, &lines, &walk));
    assert_int_equal(walk.step.edges.rows, nodes);
    walk.stay = stay;
    iterate(&walk, &v);
    for (int i = 0; i < nodes; i++)
        for (int j = 0; j < WIDTH; j++) assert_near(v.of[i][j], x[i][j], 1e-6);
}

TEST(cliques_match_the_dense_product)
{
    check_against_dense(false, 0);
}

TEST(stars_match_the_dense_product)
{
    check_against_dense(true, 0);
}

TEST(a_clique_walk_that_stays_adds_the_identity)
{
    check_against_dense(false, 0.25F);
}

TEST(a_star_walk_that_stays_adds_the_identity)
{
    check_against_dense(true, 0.25F);
}

/* ---- Cleora 1.1.0, with the columns "complex::reflexive::a b complex::c" ---- */

enum { SAMPLE_LINES = 3 };

typedef struct {
    int count;
    const char *names[MOST];
    vectors vectors;
} entities;

static void start_vector(const char *name, char column, float *out)
{
    const uint64_t hash = XXH64(name, strlen(name), 0) ^ XXH64(&column, 1, 0);
    for (uint64_t j = 0; j < WIDTH; j++)
        out[j] = (float)((int64_t)((hash + j) * 0x517cc1b727220a95U) % (1 << 23)) / (1 << 23);
}

/* The sample's columns share no token. */
static int find(const entities *known, const char *name)
{
    int i = 0;
    while (i < known->count && strcmp(known->names[i], name) != 0) i++;
    return i;
}

static kith_csr read_column(char column, entities *known)
{
    char *text = read_text(real_data("cleora/edgelist_1.tsv"));
    uint64_t *ends = test_alloc(SAMPLE_LINES + 1, sizeof *ends), filled = 0;
    uint32_t *index = test_alloc(MOST, sizeof *index);
    for (int line = 0; line < SAMPLE_LINES; line++) {
        char *cells = strsep(&text, "\n"), *cell = NULL;
        for (char c = 'a'; c <= column; c++) cell = strsep(&cells, "\t");
        for (const char *name = strsep(&cell, " "); name; name = strsep(&cell, " ")) {
            const int i = find(known, name);
            if (i == known->count) known->names[known->count++] = name;
            start_vector(name, column, known->vectors.of[i]);
            index[filled++] = (uint32_t)i;
        }
        ends[line + 1] = filled;
    }
    return (kith_csr){SAMPLE_LINES, known->count, ends, index, NULL};
}

static void check_against_file(const entities *known, char first, char second)
{
    char *text = read_text(real_data(test_format("cleora/expected_%c_%c.txt", first, second)));
    assert_string_equal(strsep(&text, "\n"), test_format("%d %d", known->count, WIDTH));
    for (int row = 0; row < known->count; row++) {
        char *line = strsep(&text, "\n");
        const int i = find(known, strsep(&line, " "));
        assert_true(i < known->count);
        strsep(&line, " "); /* the number of occurrences */
        for (int j = 0; j < WIDTH; j++)
            assert_near(known->vectors.of[i][j], strtod(line, &line), 1e-6);
    }
}

TEST(a_reflexive_column_gives_the_published_vectors)
{
    entities known = {0};
    kith_walk walk;
    const kith_csr cliques = read_column('a', &known);
    assert_ok(kith_walk_cliques(&test_arena, &cliques, &walk));
    iterate(&walk, &known.vectors);
    check_against_file(&known, 'a', 'a');
}

static void check_pair(char first, char second)
{
    enum { MOST_EDGES = 64 };
    entities known = {0};
    const kith_csr a = read_column(first, &known), b = read_column(second, &known);
    uint32_t from[MOST_EDGES], to[MOST_EDGES];
    float weight[MOST_EDGES];
    kith_edge_list edges = {known.count, known.count, 0, from, to, weight, NULL};
    for (int line = 0; line < SAMPLE_LINES; line++) {
        const int64_t pairs = kith_csr_degree(&a, line) * kith_csr_degree(&b, line);
        for (uint64_t i = a.offset[line]; i < a.offset[line + 1]; i++) {
            for (uint64_t j = b.offset[line]; j < b.offset[line + 1]; j++) {
                from[edges.count] = a.index[i];
                to[edges.count] = b.index[j];
                weight[edges.count++] = 1 / (float)pairs;
            }
        }
    }
    kith_relation relation = {.undirected = true};
    assert_ok(kith_relation_build(&test_arena, &edges, &relation));
    iterate(&(kith_walk){.step.edges = relation.forward.edges}, &known.vectors);
    check_against_file(&known, first, second);
}

TEST(pairs_of_columns_give_the_published_vectors)
{
    check_pair('a', 'b');
    check_pair('a', 'c');
    check_pair('b', 'c');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(cliques_match_the_dense_product),
        CASE(stars_match_the_dense_product),
        CASE(a_clique_walk_that_stays_adds_the_identity),
        CASE(a_star_walk_that_stays_adds_the_identity),
        CASE(a_reflexive_column_gives_the_published_vectors),
        CASE(pairs_of_columns_give_the_published_vectors),
    };
    omp_set_num_threads(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
