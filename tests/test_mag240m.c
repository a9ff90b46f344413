/* MAG240M's folder: generating it, importing it with its features in place, and submitting. */
#include "base/cold.h"
#include "base/job.h"
#include "graph/reference.h"
#include "import/academia.h"
#include "import/mag240m.h"
#include "support/world.h"
#include "table/npz.h"
#include "table/torch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DATA "root/mag240m_kddcup2021"
#define SCALE "--scale 0.00001 --labelled 0.8"

static kith_graph graph;

static void generate(void)
{
    assert_int_equal(mkdir("root", S_IRWXU), 0);
    assert_ok(run("synth -o " DATA " --layout mag240m " SCALE));
}

static kith_npy array_at(const char *path)
{
    size_t size;
    const char *bytes = read_bytes(path, &size);
    kith_npy array;
    assert_ok(kith_npy_parse(path, bytes, size, &array));
    return array;
}

static void save_array(const char *path, const char *descr, int64_t rows, int64_t cols,
                       bool by_column, const void *items, size_t bytes)
{
    KITH_SCRATCH(scratch);
    kith_npy_header header = kith_npy_header_of(descr, rows, cols);
    kith_file file;
    if (by_column) memcpy(strstr(header.bytes + 10, "False"), (char[]){'T', 'r', 'u', 'e', ' '}, 5);
    assert_ok(kith_file_create(&scratch, path, &file));
    assert_ok(kith_file_write(&file, &header, sizeof header));
    assert_ok(kith_file_write(&file, items, bytes));
}

/* Arrays have the same checksums, unless their names start with one of these words. */
static void assert_same_arrays(const char *first, const char *second, const char *except)
{
    json_t *a, *b, *checksum;
    const char *name;
    assert_ok(kith_json_read(&test_arena, test_format("%s/manifest.json", first), &a));
    assert_ok(kith_json_read(&test_arena, test_format("%s/manifest.json", second), &b));
    assert_true(json_object_size(json_object_get(a, "arrays")) > 20);
    json_object_foreach (json_object_get(a, "arrays"), name, checksum)
        if (!strstr(except, test_format("%.*s", (int)strcspn(name, "."), name)) &&
            !json_equal(checksum, json_object_get(json_object_get(b, "arrays"), name)))
            fail_msg("%s differs", name);
}

static const char *class_of(const kith_graph *of, int64_t paper)
{
    const kith_csr *labels = &of->labels.of_node;
    if (!kith_csr_degree(labels, paper)) return "";
    const kith_text name =
        kith_string_at(&of->labels.classes, labels->index[labels->offset[paper]]);
    return test_format("%.*s", name.length, name.bytes);
}

TEST(both_layouts_give_one_graph_but_for_the_hidden_labels)
{
    kith_graph tables;
    generate();
    assert_ok(run("synth -o tables " SCALE));
    assert_ok(run("import tables -o tables.kith"));
    assert_ok(run("import root -o g.kith"));
    assert_int_equal(reported_number("nodes.author.count"), 1224);
    assert_false(kith_path_exists("g.kith/type0.column0.value"));
    assert_same_arrays("tables.kith", "g.kith", "labels classes");
    assert_ok(kith_graph_open(&test_arena, "tables.kith", &tables));
    assert_ok(kith_graph_open(&test_arena, "g.kith", &graph));
    const kith_column *own = graph.types->columns, *copied = tables.types->columns;
    assert_true(own->fingerprint && own->fingerprint == copied->fingerprint);
    assert_memory_equal(own->dense, copied->dense, graph.types->count * KITH_SYNTH_WIDTH * 2);

    const kith_npy answers = array_at(DATA "/test_label.npy");
    int64_t tests = 0;
    for (int64_t paper = 0; paper < graph.types->count; paper++) {
        const bool hidden = graph.types->split[paper] == KITH_SPLIT_TEST;
        assert_string_equal(class_of(&graph, paper), hidden ? "" : class_of(&tables, paper));
        if (hidden)
            assert_string_equal(test_format("%.0f", kith_npy_number(&answers, tests++)),
                                class_of(&tables, paper));
    }
    assert_true(tests > 50 && tests == answers.rows);
}

TEST(only_a_folder_of_generated_files_is_replaced)
{
    generate();
    assert_ok(run("synth -o " DATA " " SCALE));
    assert_ok(run("synth -o " DATA " --layout mag240m " SCALE));
    write_text(DATA "/processed/paper/mine.npy", "mine");
    assert_fails(run("synth -o " DATA), KITH_EIO, "is not replaced");
    assert_int_equal(remove(DATA "/processed/paper/mine.npy"), 0);
    assert_int_equal(remove(DATA "/README.txt"), 0); /* as in a real download */
    assert_fails(run("synth -o " DATA " --layout mag240m"), KITH_EIO, "is not replaced");
}

TEST(counts_are_read_from_what_torch_saves)
{
    kith_torch_entry counts[] = {{.name = "paper"},
                                 {.name = "author"},
                                 {.name = "institution"},
                                 {.name = "num_classes"},
                                 {.name = "venue"}};
    assert_ok(kith_torch_find_integers(FIXTURE("meta.pt"), counts, KITH_COUNT(counts)));
    assert_true(counts[0].number == 121751666 && counts[1].number == 122383112);
    assert_true(counts[2].number == 25721 && counts[3].number == 153 && counts[4].number == -1);
}

TEST(arrays_may_have_other_types_and_fortran_order)
{
    generate();
    assert_ok(run("import " DATA " -o plain.kith"));
    const kith_npy cites = array_at(DATA "/" KITH_MAG240M_CITES);
    const kith_npy features = array_at(DATA "/" KITH_MAG240M_FEATURES);
    const int64_t cells = features.rows * features.cols;
    int32_t *pairs = test_alloc(2 * cites.cols, sizeof *pairs);
    uint16_t *turned = test_alloc(cells, sizeof *turned);
    for (int64_t i = 0; i < 2 * cites.cols; i++)
        pairs[i] = (int32_t)kith_npy_number(&cites, kith_npy_place(&cites, i % 2, i / 2));
    for (int64_t i = 0; i < cells; i++)
        turned[i % features.cols * features.rows + i / features.cols] =
            ((const uint16_t *)features.data)[i];
    save_array(cites.source, "<i4", 2, cites.cols, true, pairs, 8 * cites.cols);
    save_array(features.source, "<f2", features.rows, features.cols, true, turned, 2 * cells);
    assert_ok(run("import " DATA " -o other.kith"));
    assert_contains(reported_notes(), "is copied into the graph");
    assert_same_arrays("plain.kith", "other.kith", "");
}

static void overwrite(const char *path, off_t at, const void *bytes, size_t size)
{
    const int file = open(path, O_WRONLY);
    assert_int_equal(pwrite(file, bytes, size, at), size);
    close(file);
}

static void set_time(const char *path, time_t seconds)
{
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{seconds, 0}, {seconds, 0}}, 0),
                     0);
}

TEST(damage_is_named)
{
    static const char *const files[] = {KITH_MAG240M_META, KITH_MAG240M_FEATURES,
                                        KITH_MAG240M_LABELS, KITH_MAG240M_YEARS,
                                        KITH_MAG240M_WRITES};
    generate();
    assert_fails(run("import root -o g --split time"), KITH_EUSAGE, "--split does not apply");
    for (int i = 0; i < KITH_COUNT(files); i++) {
        const char *path = test_format(DATA "/%s", files[i]);
        size_t size;
        const char *whole = read_bytes(path, &size);
        assert_int_equal(truncate(path, (off_t)size / 2), 0);
        assert_fails(run("import root -o g"), KITH_EDATA, files[i]);
        assert_int_equal(remove(path), 0);
        assert_fails(run("import root -o g"), KITH_EIO, files[i]);
        assert_ok(kith_file_save(path, whole, size));
    }
    overwrite(DATA "/" KITH_MAG240M_WRITES, 128 + 8 * 5, &(int64_t){1224}, 8);
    assert_fails(run("import root -o g"), KITH_EDATA, "edge 5: there is no author 1224");
    overwrite(DATA "/" KITH_MAG240M_FEATURES, 128 + 2 * (768 * 9 + 4), &(uint16_t){0x7c00}, 2);
    assert_fails(run("import root -o g"), KITH_EDATA, "row 9, column 4");
    assert_int_equal(count_entries("."), 1);
}

TEST(features_in_place_follow_a_move_and_show_a_change)
{
    const char *features = "moved/mag240m_kddcup2021/" KITH_MAG240M_FEATURES;
    generate();
    set_time(DATA "/" KITH_MAG240M_FEATURES, 1000);
    assert_int_equal(mkdir("root/graphs", S_IRWXU), 0);
    assert_ok(run("import root -o root/graphs/g.kith"));
    assert_int_equal(rename("root/graphs/g.kith", "alone.kith"), 0);
    assert_ok(run("info alone.kith"));
    assert_int_equal(rename("root", "moved"), 0);
    assert_fails(run("info alone.kith"), KITH_EIO, "node_feat.npy, which is missing");
    assert_int_equal(rename("alone.kith", "moved/graphs/g.kith"), 0);
    assert_ok(run("info moved/graphs/g.kith"));
    assert_string_equal(reported_notes(), "");

    set_time(features, 2000);
    assert_ok(run("info moved/graphs/g.kith"));
    assert_contains(reported_notes(), "new modification time");
    overwrite(features, 5000, "\x01\x02", 2);
    assert_fails(run("info moved/graphs/g.kith"), KITH_EDATA, "which has changed");
    set_time(features, 1000); /* which shows that the cells are not read again */
    assert_ok(run("info moved/graphs/g.kith"));
    assert_int_equal(truncate(features, 5000), 0);
    set_time(features, 1000);
    assert_fails(run("info moved/graphs/g.kith"), KITH_EDATA, "which has changed");
}

/* Import would read all the holes, which takes seconds. So this refers to them by hand. */
TEST(features_in_place_are_read_past_two_to_the_31_cells)
{
    enum { ROWS = 2100, WIDTH = 1 << 20, ROW = 2099, HEADER = 128 };
    const int64_t cell = (int64_t)ROW * WIDTH + 7;
    kith_reference file = {.offset = HEADER};
    kith_npy array, part;
    uint16_t found[8];
    save_array("wide.npy", "<f2", ROWS, WIDTH, false, "", 0);
    assert_int_equal(truncate("wide.npy", HEADER + 2LL * ROWS * WIDTH), 0);
    overwrite("wide.npy", HEADER + 2 * cell, &(uint16_t){0x4000}, 2);
    assert_ok(kith_job_begin(&test_arena, &(kith_job_settings){.memory = 64 << 20}));
    assert_ok(kith_npy_open(&test_arena, "wide.npy", &array));
    assert_ok(
        kith_npy_part(&test_arena, &array, (int64_t[]){ROW - 1, 7}, (int64_t[]){2, 1}, &part));
    assert_true(kith_npy_number(&part, 0) == 0 && kith_npy_number(&part, 1) == 2);

    assert_ok(kith_reference_make(&test_arena, "wide.npy", "g.kith", &file));
    kith_column column = {"matrix", KITH_COLUMN_DENSE, .width = WIDTH, KITH_F16, .in_place = &file};
    kith_node_type type = {
        "paper", ROWS, {ROWS, test_alloc(ROWS + 1, 8), ""}, .column_count = 1, &column};
    assert_ok(kith_graph_save(&(kith_graph){.type_count = 1, .types = &type, .labels.type = -1},
                              "g.kith"));
    assert_ok(kith_graph_open(&test_arena, "g.kith", &graph));
    assert_ok(kith_fetch_rows(found, (kith_row_list){graph.types->columns->dense, sizeof found,
                                                     2LL * WIDTH, (uint32_t[]){ROW}, 1}));
    assert_true(found[6] == 0 && found[7] == 0x4000);
}

TEST(a_submission_has_the_test_nodes_classes_in_order)
{
    static const char *const names[] = {"y_pred_mag240m.npz", "y_pred_mag240m_test-dev.npz",
                                        "y_pred_mag240m_test-challenge.npz"};
    kith_npy parts[3];
    generate();
    assert_ok(run("import root -o g"));
    assert_ok(run("train g -o model --model mlp " SMALL));
    assert_ok(run("predict model g -o table.csv --split test"));
    for (int i = 0; i < KITH_COUNT(names); i++) {
        assert_ok(run("predict model g -o %s", names[i]));
        assert_ok(kith_npz_array(&test_arena, names[i], "y_pred.npy", &parts[i]));
        assert_true(parts[i].kind == 'i' && parts[i].item_bytes == 2 && parts[i].cols == 1);
        assert_true(reported_number("rows") == (double)parts[i].rows);
    }
    int64_t taken[3] = {0};
    for (const char *line = read_text("table.csv"); (line = strchr(line, '\n') + 1), *line;) {
        const double label = strtod(strchr(line, ',') + 1, NULL);
        const int part = taken[0] % 5 < 3 ? 1 : 2;
        assert_true(kith_npy_number(&parts[0], taken[0]++) == label);
        assert_true(kith_npy_number(&parts[part], taken[part]++) == label);
    }
    for (int i = 0; i < KITH_COUNT(names); i++)
        assert_true(taken[i] > 9 && taken[i] == parts[i].rows);
    assert_ok(run("predict model g -o y.npz --split test"));
    assert_fails(run("predict model g -o y.npz --split valid"), KITH_EUSAGE, "--split does not");
    assert_fails(run("predict model g -o y.npz --top 2"), KITH_EUSAGE, "--top does not apply");
}

TEST(a_submission_needs_classes_that_are_numbers)
{
    world_import(world_new(), "g");
    assert_ok(run("train g -o model --model mlp " SMALL));
    assert_fails(run("predict model g -o y.npz"), KITH_EDATA, "has the class 'c0'");
    assert_false(kith_path_exists("y.npz"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(both_layouts_give_one_graph_but_for_the_hidden_labels),
        CASE(only_a_folder_of_generated_files_is_replaced),
        CASE(counts_are_read_from_what_torch_saves),
        CASE(arrays_may_have_other_types_and_fortran_order),
        CASE(damage_is_named),
        CASE(features_in_place_follow_a_move_and_show_a_change),
        CASE(features_in_place_are_read_past_two_to_the_31_cells),
        CASE(a_submission_has_the_test_nodes_classes_in_order),
        CASE(a_submission_needs_classes_that_are_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
