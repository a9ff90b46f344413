/* EMDE, eigenvectors, principal components, and the encoders of columns. */
#include "base/random.h"
#include "base/strings.h"
#include "features/eigen.h"
#include "features/emde.h"
#include "features/encoder.h"
#include "features/fourier.h"
#include "support/expect.h"

static kith_device *device;
static kith_archive archive;

static void begin(void)
{
    begin_job(1);
    assert_ok(kith_device_open(&test_arena, "cpu", "fp32", &device));
    assert_ok(kith_archive_new(&test_arena, &archive));
}

static const uint32_t *first_rows(int count)
{
    uint32_t *rows = test_alloc(count, sizeof *rows);
    for (int i = 0; i < count; i++) rows[i] = (uint32_t)i;
    return rows;
}

static void *on_host(kith_matrix m)
{
    void *data = test_alloc(m.rows * m.cols, kith_dtype_bytes(m.dtype));
    assert_ok(kith_matrix_assign(kith_host_matrix(data, m.dtype, m.rows, m.cols), m));
    return data;
}

/* ---- EMDE ---- */

/* More points than are encoded at a time. */
enum { POINTS = 3000, AXES = 12, DEPTH = 10, BITS = 6 };
static const kith_sketch_shape shape = {DEPTH, BITS};

/* Far from the origin, with one axis in far larger units and one that is constant. */
static kith_matrix cloud(float jitter)
{
    float *x = test_alloc((int64_t)POINTS * AXES, sizeof *x);
    for (uint64_t i = 0; i < (uint64_t)POINTS * AXES; i++) {
        const float unit = i % AXES == 0 ? 1000 : (float)(i % AXES != 1);
        x[i] = unit * (50 + kith_normal(1, i) + jitter * kith_normal(2, i));
    }
    return kith_host_matrix(x, KITH_F32, POINTS, AXES);
}

static const uint8_t *codes_of(kith_matrix x, const uint32_t *rows, int64_t count)
{
    kith_matrix codes;
    assert_ok(kith_emde_encode(&test_arena, device, &archive, "e", shape, x, rows, count, &codes));
    return on_host(codes);
}

static const uint8_t *fitted_codes(int sample)
{
    begin();
    assert_ok(kith_emde_fit(device, cloud(0), first_rows(sample), sample, shape, 3, &archive, "e"));
    return codes_of(cloud(0), NULL, POINTS);
}

static double share_equal(const uint8_t *a, const uint8_t *b, int count)
{
    double equal = 0;
    for (int i = 0; i < count; i++) equal += a[i] == b[i];
    return equal / count;
}

TEST(every_plane_halves_the_sample)
{
    const uint8_t *codes = fitted_codes(POINTS);
    for (int plane = 0; plane < DEPTH * 8; plane++) {
        int above = 0;
        for (int i = 0; i < POINTS; i++) above += codes[i * DEPTH + plane / 8] >> plane % 8 & 1;
        assert_near(above, plane % 8 < BITS ? POINTS / 2.0 : 0, plane % 8 < BITS ? 2 : 0);
    }
}

/* Without standardising, the large axis would decide every bit, and half of all pairs would agree.
 */
TEST(near_points_share_codes_and_others_do_not)
{
    const uint8_t *codes = fitted_codes(1000);
    assert_true(share_equal(codes, codes_of(cloud(0.02F), NULL, POINTS), POINTS * DEPTH) > 0.93);
    assert_true(share_equal(codes, codes + DEPTH, (POINTS - 1) * DEPTH) < 0.04);
    assert_true(share_equal(codes, codes + 1, POINTS * DEPTH - 1) < 0.04); /* across depth rows */
}

TEST(listed_rows_get_their_own_codes)
{
    const uint8_t *codes = fitted_codes(1000);
    uint32_t rows[POINTS];
    for (int i = 0; i < POINTS; i++) rows[i] = (uint32_t)(POINTS - 1 - i);
    const uint8_t *listed = codes_of(cloud(0), rows, POINTS);
    for (int64_t i = 0; i < POINTS; i++)
        assert_memory_equal(listed + i * DEPTH, codes + (POINTS - 1 - i) * DEPTH, DEPTH);
}

TEST(an_empty_sample_gives_every_point_the_same_code)
{
    const uint8_t *codes = fitted_codes(0);
    for (int i = 0; i < POINTS * DEPTH; i++) assert_int_equal(codes[i], 0);
}

/* ---- Eigenvectors ---- */

static const double *checked_eigenvalues(const double *a, int64_t n)
{
    double *v = memcpy(test_alloc(n * n, sizeof *v), a, (size_t)(n * n) * sizeof *v);
    double *values = test_alloc(n, sizeof *values);
    assert_ok(kith_eigen(v, n, values));
    for (int64_t i = 0; i < n; i++) {
        assert_true(i == 0 || values[i] <= values[i - 1]);
        for (int64_t j = 0; j < n; j++) {
            double product = 0, dot = 0;
            for (int64_t k = 0; k < n; k++) {
                product += a[j * n + k] * v[i * n + k];
                dot += v[i * n + k] * v[j * n + k];
            }
            assert_near(product, values[i] * v[i * n + j], 1e-10);
            assert_near(dot, i == j, 1e-12);
        }
    }
    return values;
}

TEST(known_matrices_have_their_eigenvalues)
{
    assert_doubles(checked_eigenvalues((double[]){-3}, 1), 1, "-3");
    assert_doubles(checked_eigenvalues((double[]){0, 2, 2, 0}, 2), 2, "2 -2");
    assert_doubles(checked_eigenvalues((double[]){1, 0, 0, 0, 5, 0, 0, 0, 3}, 3), 3, "5 3 1");
    assert_doubles(checked_eigenvalues((double[]){2, 1, 1, 1, 2, 1, 1, 1, 2}, 3), 3, "4 1 1");
    assert_doubles(checked_eigenvalues((double[9]){0}, 3), 3, "0 0 0");
}

TEST(large_matrices_of_any_rank_are_diagonalised)
{
    enum { N = 70 };
    for (uint64_t rank = 1; rank <= N; rank += 23) {
        double *a = test_alloc((int64_t)N * N, sizeof *a);
        for (uint64_t i = 0; i < (uint64_t)N * N; i++)
            for (uint64_t k = 0; k < rank; k++)
                a[i] += (double)kith_normal(k, i / N) * kith_normal(k, i % N);
        const double *values = checked_eigenvalues(a, N);
        assert_true(values[rank - 1] > 1e-8);
        if (rank < N) assert_near(values[rank], 0, 1e-10);
    }
}

/* ---- Principal components ---- */

enum { ROWS = 64, COLUMNS = 40, RANK = 3, COMPONENTS = 5 };
static const double spreads[COMPONENTS] = {4, 2, 1, 0, 0};

/* Walsh functions: centred, orthogonal, and of size one everywhere. */
static double sign(int wave, int i)
{
    return i >> wave & 1 ? 1 : -1;
}

/* Three such factors in orthogonal directions, around a mean of two. */
static kith_mixed factors(int dense)
{
    float *x = test_alloc((int64_t)ROWS * COLUMNS, sizeof *x);
    float *value = test_alloc((int64_t)ROWS * COLUMNS, sizeof *value);
    uint32_t *index = test_alloc((int64_t)ROWS * COLUMNS, sizeof *index);
    uint64_t *offset = test_alloc(ROWS + 1, sizeof *offset), filled = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        const int row = i / COLUMNS, column = i % COLUMNS;
        x[i] = 2;
        for (int k = 0; k < RANK; k++)
            x[i] += (float)(spreads[k] * sign(k, row) * sign(k, column) / sqrt(COLUMNS));
        if (column < dense) continue;
        index[filled] = (uint32_t)(column - dense);
        value[filled] = x[i];
        offset[row + 1] = ++filled;
    }
    kith_mixed out = {.sparse = {ROWS, COLUMNS - dense, offset, index, value}};
    const kith_matrix host = kith_host_matrix(x, KITH_F32, ROWS, COLUMNS);
    assert_ok(
        kith_matrix_clone(&test_arena, device, kith_columns(host, 0, dense), KITH_F32, &out.dense));
    return out;
}

static void check_components(int dense, bool whiten)
{
    const kith_mixed sample = factors(dense);
    const char *group = test_format("c%d.%d", dense, whiten);
    kith_components components;
    kith_matrix y;
    assert_ok(kith_components_fit(device, &sample, (kith_components_request){COMPONENTS, whiten, 1},
                                  &archive, group));
    assert_ok(kith_components_load(&test_arena, device, &archive, group, COLUMNS, &components));
    assert_ok(kith_matrix_new(&test_arena, device, ROWS, COMPONENTS, KITH_F32, &y));
    assert_ok(kith_components_apply(&components, &sample, y));
    const float *scores = on_host(y);
    for (int k = 0; k < COMPONENTS; k++) {
        const double size = whiten ? k < RANK : spreads[k], way = scores[k] < 0 ? 1 : -1;
        for (int row = 0; row < ROWS; row++)
            assert_near(scores[row * COMPONENTS + k], way * size * sign(k, row), 1e-3);
    }
}

TEST(components_recover_the_factors_of_dense_and_sparse_columns)
{
    begin();
    for (int dense = 0; dense <= COLUMNS; dense += COLUMNS / 2) check_components(dense, false);
}

TEST(whitening_gives_variance_one_and_nothing_beyond_the_rank)
{
    begin();
    for (int dense = 0; dense <= COLUMNS; dense += COLUMNS / 2) check_components(dense, true);
}

/* ---- Numbers and vectors ---- */

static void assert_floats(const float *actual, const double *expected, int count)
{
    for (int i = 0; i < count; i++) assert_near(actual[i], expected[i], 1e-6);
}

static const float *scaled(const kith_column *column, int sample, int row)
{
    kith_scaler scaler;
    assert_ok(kith_archive_new(&test_arena, &archive));
    assert_ok(kith_scaler_fit(device, column, first_rows(sample), sample, &archive, "s"));
    assert_ok(kith_scaler_load(&archive, "s", column, &scaler));
    float *out = test_alloc(scaler.width, sizeof *out);
    kith_scaler_encode(&scaler, row, out);
    return out;
}

TEST(fourier_gives_sines_and_then_cosines)
{
    float out[6];
    kith_fourier(3, -1, 3, out);
    assert_floats(out, (double[]){sin(6), sin(3), sin(1.5), cos(6), cos(3), cos(1.5)}, 6);
}

TEST(a_number_becomes_its_rank_and_an_empty_cell_a_flag)
{
    enum { EMPTY = 129, HUGE_ROW, TINY_ROW, BETWEEN, COUNT };
    enum { SAMPLE = EMPTY + 1 };
    double numbers[COUNT] = {[EMPTY] = NAN, 1e308, -1e308, 1.5};
    for (int i = 0; i < EMPTY; i++) numbers[i] = ldexp(1, i - 64);
    const kith_column column = {.kind = KITH_COLUMN_NUMBER, .numbers = numbers};
    begin();
    assert_floats(scaled(&column, SAMPLE, 64), (double[]){0, 0, 0, 0, 0, 0.5, 0.5, 0.5}, 8);
    assert_floats(scaled(&column, SAMPLE, 96),
                  (double[]){0, 0.5, 0, 0.5, M_SQRT1_2 / 2, -0.5, 0, M_SQRT1_2 / 2}, 8);
    assert_floats(scaled(&column, SAMPLE, EMPTY), (double[8]){1}, 8);
    assert_near(scaled(&column, SAMPLE, HUGE_ROW)[1], 1, 0);
    assert_near(scaled(&column, SAMPLE, TINY_ROW)[1], -1, 0);
    assert_near(scaled(&column, SAMPLE, BETWEEN)[1], 1 / 128.0, 1e-7);
}

TEST(constant_and_empty_columns_are_ordinary)
{
    const kith_column constant = {.kind = KITH_COLUMN_NUMBER, .numbers = (double[]){7, 7, 7, 8}};
    const kith_column empty = {.kind = KITH_COLUMN_NUMBER, .numbers = (double[]){NAN, NAN, 5}};
    begin();
    assert_floats(scaled(&constant, 3, 0), (double[]){0, 0}, 2);
    assert_floats(scaled(&constant, 3, 3), (double[]){0, 1}, 2);
    assert_floats(scaled(&empty, 2, 0), (double[8]){1}, 8);
    assert_floats(scaled(&empty, 2, 2), (double[]){0, 1}, 2);
}

TEST(a_vector_is_centred_scaled_as_a_whole_and_clipped)
{
    const float cells[] = {13, 24, 7, 16, 3e38F, -3e38F};
    const kith_column column = {.kind = KITH_COLUMN_DENSE, .width = 2, .dense = cells};
    begin();
    assert_floats(scaled(&column, 2, 0), (double[]){0.6, 0.8}, 2);
    assert_floats(scaled(&column, 2, 2), (double[]){10, -10}, 2);
    assert_floats(scaled(&column, 1, 1), (double[]){0, 0}, 2);
}

/* ---- Tokens ---- */

/* cells are separated by '|'. */
static kith_column column_of(kith_column_kind kind, const char *cells)
{
    kith_string_list list = {0};
    for (char *rest = test_format("%s", cells); rest;)
        assert_ok(kith_strings_add(&test_arena, &list, kith_text_of(strsep(&rest, "|"))));
    return (kith_column){.kind = kind, .strings = kith_strings_of(&list)};
}

/* A letter per token, the same for equal tokens, with '|' between cells. */
static const char *spell_tokens(kith_column_kind kind, const char *cells)
{
    const kith_column column = column_of(kind, cells);
    uint64_t seen[26];
    int distinct = 0, length = 0;
    char *text = test_alloc(64, 1);
    for (int64_t row = 0; row < column.strings.count; row++) {
        kith_tokens tokens = kith_tokens_of(&column, row);
        if (row) text[length++] = '|';
        for (float amount; kith_tokens_next(&tokens, &seen[distinct], &amount);) {
            int i = 0;
            while (seen[i] != seen[distinct]) i++;
            distinct += i == distinct;
            text[length++] = (char)('a' + i);
        }
    }
    return text;
}

TEST(cells_split_into_tokens_by_their_kind)
{
    assert_string_equal(spell_tokens(KITH_COLUMN_CATEGORY, "x y||x|x y|X"), "a||b|a|c");
    assert_string_equal(spell_tokens(KITH_COLUMN_TAGS, "x y\x1fz||z"), "ab||b");
    assert_string_equal(spell_tokens(KITH_COLUMN_TEXT, "Deep nets, deep!|| - |NETS2 nets"),
                        "aba|||cb");
    assert_string_equal(spell_tokens(KITH_COLUMN_TEXT, "naïve—naïve «x»|图表。图x"), "aab|cdcb");
}

TEST(capitals_outside_ascii_and_wide_punctuation_are_understood)
{
    assert_string_equal(spell_tokens(KITH_COLUMN_TEXT, "École école|Граф граф"), "aa|bb");
    assert_string_equal(spell_tokens(KITH_COLUMN_TEXT, "图，表！"), "ab");
}

/* The values of a row's known tokens, largest first. */
static void assert_weights(const kith_column *column, int sample, int row, const double *expected,
                           int count)
{
    kith_vocabulary vocabulary;
    uint32_t index[8];
    float value[8];
    assert_ok(kith_archive_new(&test_arena, &archive));
    assert_ok(kith_vocabulary_fit(device, column, first_rows(sample), sample, &archive, "v"));
    assert_ok(kith_vocabulary_load(&archive, "v", &vocabulary));
    assert_int_equal(
        kith_vocabulary_encode(&vocabulary, kith_tokens_of(column, row), 100, index, value), count);
    for (int i = 0; i < count; i++) {
        int place = 0;
        for (int j = 0; j < count; j++) place += value[j] > value[i];
        assert_near(value[i], expected[place], 1e-6);
        assert_true(index[i] >= (i ? index[i - 1] + 1 : 100) && index[i] < 100 + vocabulary.size);
    }
}

TEST(text_is_weighted_by_tf_idf_without_rare_or_unknown_words)
{
    const kith_column column =
        column_of(KITH_COLUMN_TEXT, "the cat the the|the cat|the once once|the|new the|new|");
    const double the = log(1 + 3), cat = log(1 + 1) * (1 + log(5 / 3.0));
    begin();
    assert_weights(&column, 4, 0, (double[]){the / hypot(the, cat), cat / hypot(the, cat)}, 2);
    assert_weights(&column, 4, 2, (double[]){1}, 1);
    assert_weights(&column, 4, 4, (double[]){1}, 1);
    assert_weights(&column, 4, 5, (double[]){0}, 0);
    assert_weights(&column, 4, 6, (double[]){0}, 0);
}

TEST(a_row_joins_its_columns_at_equal_weight)
{
    enum { NODES = 4 };
    kith_column columns[] = {
        column_of(KITH_COLUMN_CATEGORY, "u|u|rare|"),
        {.kind = KITH_COLUMN_NUMBER, .numbers = (double[]){1, 2, 3, NAN}},
        column_of(KITH_COLUMN_TAGS, "x\x1fy|y\x1fx\x1frare|other|"),
        {.kind = KITH_COLUMN_DENSE, .width = 1, .dense = (float[]){8, 2, 8, 2}},
    };
    const kith_node_type stored = {"node", NODES, .column_count = 4, .columns = columns};
    kith_view_type type = {&stored, NODES, .keys = (uint64_t[]){4, 3, 2, 1}};
    const kith_view view = {.type_count = 1, .types = &type};
    kith_encoder encoder;
    kith_matrix dense, content;
    kith_csr sparse;
    begin();
    assert_ok(kith_encoder_fit(device, &view, 0, 2, 1, &archive));
    assert_ok(kith_encoder_load(&test_arena, device, &archive, &stored, 0, &encoder));
    assert_ok(kith_encode_sparse(&test_arena, &encoder, (uint32_t[]){2, 1, 3, 0}, 4, 6, &sparse));
    assert_csr(&sparse, "|0:3 1:2.12132 2:2.12132||0:3 1:2.12132 2:2.12132");
    assert_ok(kith_encode_dense(&test_arena, device, &encoder, (uint32_t[]){3}, 1, 6, &dense));
    assert_string_equal(spell_floats(on_host(dense), dense.cols), "3 0 0 0 0 0 0 0 -3");

    assert_ok(kith_encode_content(&test_arena, device, &encoder, &content));
    assert_int_equal(content.cols, 2);
    const float *scores = on_host(content);
    assert_near(scores[0] + scores[2] + scores[4] + scores[6], 0, 1e-5);
    assert_true(fabsf(scores[0]) + fabsf(scores[2]) > 0.1F);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_plane_halves_the_sample),
        CASE(near_points_share_codes_and_others_do_not),
        CASE(listed_rows_get_their_own_codes),
        CASE(an_empty_sample_gives_every_point_the_same_code),
        CASE(known_matrices_have_their_eigenvalues),
        CASE(large_matrices_of_any_rank_are_diagonalised),
        CASE(components_recover_the_factors_of_dense_and_sparse_columns),
        CASE(whitening_gives_variance_one_and_nothing_beyond_the_rank),
        CASE(fourier_gives_sines_and_then_cosines),
        CASE(a_number_becomes_its_rank_and_an_empty_cell_a_flag),
        CASE(constant_and_empty_columns_are_ordinary),
        CASE(a_vector_is_centred_scaled_as_a_whole_and_clipped),
        CASE(cells_split_into_tokens_by_their_kind),
        CASE(capitals_outside_ascii_and_wide_punctuation_are_understood),
        CASE(text_is_weighted_by_tf_idf_without_rare_or_unknown_words),
        CASE(a_row_joins_its_columns_at_equal_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
