#include "base/file.h"
#include "support/expect.h"
#include "table/read.h"
#include "table/write.h"

#include <math.h>
#include <omp.h>
#include <sys/stat.h>

/* What a read gave for its one field, spelled out. Large tables keep only their count. */
static struct {
    kith_field_kind kind;
    const char *cells;
    int64_t rows;
} seen;

static const char *spell_cell(const kith_cells *cells, int64_t row)
{
    if (seen.kind == KITH_FIELD_VECTOR)
        return spell_floats(cells->vector.value + cells->vector.offset[row],
                            kith_csr_degree(&cells->vector, row));
    if (cells->date && !isnan(cells->date[row])) return test_format("@%.12g", cells->date[row]);
    if (cells->number) return spell_doubles(&cells->number[row], 1);
    const kith_text text = kith_string_at(&cells->text, row);
    return test_format("%.*s", text.length, text.bytes);
}

static kith_status take(void *state, const kith_block *block)
{
    (void)state;
    for (int64_t row = 0; row < block->rows; row++, seen.rows++)
        if (seen.rows < 20)
            seen.cells = test_format("%s%s%s", seen.cells, seen.rows ? "|" : "",
                                     spell_cell(block->cells, row));
    return KITH_OK;
}

static kith_status read_in(const char *folder, const char *name, const char *column,
                           kith_field_kind kind)
{
    KITH_SCRATCH(scratch);
    kith_files files = {0};
    kith_database *database;
    seen.kind = kind;
    seen.cells = "";
    seen.rows = 0;
    KITH_TRY(kith_files_add(&scratch, &files, folder, name));
    KITH_TRY(kith_database_open(&scratch, "spill", &database));
    return kith_table_read(database, &files,
                           &(kith_consumer){&(kith_field){column, kind}, 1, .take = take});
}

static const char *column_of(const char *path, const char *column, kith_field_kind kind)
{
    assert_ok(read_in(".", path, column, kind));
    return seen.cells;
}

static kith_status read_x(const char *csv, kith_field_kind kind)
{
    write_text("t.csv", csv);
    return read_in(".", "t.csv", "x", kind);
}

static const char *x_of(const char *csv, kith_field_kind kind)
{
    assert_ok(read_x(csv, kind));
    return seen.cells;
}

#define assert_x(csv, kind, expected) assert_string_equal(x_of(csv, kind), expected)

static const kith_strings *strings_of(const char *const *items, int64_t count)
{
    kith_string_list list = {0};
    for (int64_t i = 0; i < count; i++)
        assert_ok(kith_strings_add(&test_arena, &list, kith_text_of(items[i])));
    kith_strings *strings = test_alloc(1, sizeof *strings);
    *strings = kith_strings_of(&list);
    return strings;
}

static void write_counting(const char *path, int64_t rows)
{
    float *numbers = test_alloc(rows, sizeof *numbers);
    for (int64_t i = 0; i < rows; i++) numbers[i] = (float)i;
    const kith_table_column columns[] = {{"x", .floats = numbers, 1}, {"y", .floats = numbers, 1}};
    assert_ok(kith_table_write(path, columns, 2, rows));
}

TEST(text_comes_back_as_typed)
{
    assert_x("x,y\n007,1\n7,1\nNA,1\nnull,1\n123456789012345678901,1\n\"a,b\",1\n'q',1\n#c,1\n",
             KITH_FIELD_TEXT, "007|7|NA|null|123456789012345678901|a,b|'q'|#c");
    assert_ok(read_x(test_format("x,y\n%01000000d,1\n", 7), KITH_FIELD_TEXT));
    assert_int_equal(strlen(seen.cells), 1000000);
    write_text("t.jsonl", "{\"x\":123456789012345678901}\n{\"x\":\"007\"}\n{\"x\":7}\n{}\n");
    assert_string_equal(column_of("t.jsonl", "x", KITH_FIELD_TEXT), "123456789012345678901|007|7|");
}

TEST(files_as_people_save_them_read_like_clean_ones)
{
    static const char *const forms[] = {
        "id;x\na;1,5\nb;2\n",
        "id\tx\na\t1.5\nb\t2",
        "\xef\xbb\xbfx,id\r\n1.5,a\r\n2,b\r\n",
        "Export of today\n\nid,x\na,1.5\nb,2\n",
        "Export,\n,\nid,x\na,1.5\n,\n\nb,2\n,\n",
        "\"id\";\"x\"\n\"a,b\";1,5\n\"c\";2\n",
        "id (a, b);x\na;1.5\nb;2\n",
        "sep=;\nid;x\na;1,5\nb;2\n",
        "\n\nID, X \na,\"1,5\"\nb, 2 \n",
    };
    begin_job(2);
    for (int i = 0; i < KITH_COUNT(forms); i++) assert_x(forms[i], KITH_FIELD_NUMBER, "1.5|2");
    assert_contains(job_notes(), "t.csv: skipped 2 empty rows");
    assert_contains(job_notes(), "t.csv: took row 3 for the header");
}

TEST(ragged_rows_are_errors_and_never_a_title)
{
    assert_fails(read_x("id,x\n1,2\n3,4,5\n6,7,8\n9,10,11\n", KITH_FIELD_TEXT), KITH_EDATA,
                 "Line: 3");
    assert_fails(read_x("id,x\r\n1,2\n3,4\r\n", KITH_FIELD_TEXT), KITH_EDATA, "mixed line endings");
    assert_fails(read_x("id,x\n1,\"open\n2,3\n", KITH_FIELD_TEXT), KITH_EDATA, "t.csv");
    assert_fails(read_x("id,x,y\n1,2\n3,4\n5,6\n", KITH_FIELD_TEXT), KITH_EDATA, "Line: 2");
    assert_fails(read_x("id,x\n1,2\n3\n", KITH_FIELD_TEXT), KITH_EDATA, "t.csv");
    assert_fails(read_x("id,x\n1,2\n3,\xff\n", KITH_FIELD_TEXT), KITH_EDATA, "nicode");
}

TEST(a_fault_deep_in_a_file_is_not_taken_for_its_end)
{
    write_counting("t.csv", 1500000);
    const char *rows = read_text("t.csv");
    assert_ok(read_x(test_format("%s\"a,b\",c\n", rows), KITH_FIELD_TEXT));
    assert_int_equal(seen.rows, 1500001);
    assert_fails(read_x(test_format("%s1,2,3\n", rows), KITH_FIELD_TEXT), KITH_EDATA, "1500002");
    assert_fails(read_x(test_format("%sa,2\n", rows), KITH_FIELD_NUMBER), KITH_EDATA,
                 "row 1500002: 'a'");
}

TEST(missing_and_repeated_columns_are_named)
{
    assert_fails(read_x("a,b\n1,2\n", KITH_FIELD_TEXT), KITH_EDATA,
                 "t.csv has no column 'x'; its columns are 'a', 'b'");
    assert_fails(read_x("x,x\n1,2\n", KITH_FIELD_TEXT), KITH_EDATA, "more than one column 'x'");
    assert_x("X,x\n1,2\n", KITH_FIELD_TEXT, "2");
    assert_fails(read_x("", KITH_FIELD_TEXT), KITH_EDATA, "t.csv is empty");
    assert_x("x,y\n", KITH_FIELD_TEXT, "");
}

TEST(doubtful_numbers_are_errors)
{
    assert_x("x,y\n1,a\nNaN,b\nNA,c\n", KITH_FIELD_NUMBER, "1|nan|nan");
    assert_fails(read_x("x,y\n1,a\nInf,b\n", KITH_FIELD_NUMBER), KITH_EDATA,
                 "t.csv, row 3: 'Inf' in column 'x' is not a finite number");
    assert_fails(read_x("x,y\n1e999,a\n", KITH_FIELD_NUMBER), KITH_EDATA, "row 2: '1e999'");
    assert_fails(read_x("x,y\n\"1,234\",a\n", KITH_FIELD_NUMBER), KITH_EDATA, "thousands");
    assert_fails(read_x("x;y\n1,5;a\n1.234;b\n", KITH_FIELD_NUMBER), KITH_EDATA,
                 "row 3: with '1.234', column 'x' has both commas and points");
    assert_x("x;y\n1,234;a\n;b\n", KITH_FIELD_NUMBER, "1.234|nan");
}

TEST(times_are_numbers_or_dates)
{
    assert_x("x,y\n2020,a\n1970-01-02,a\n1970-01-01T03:00:00+02:00,a\n1970/1/1 00:00:01.5,a\n,a\n",
             KITH_FIELD_TIME, "2020|@86400|@3600|@1.5|nan");
    assert_x("x;y\n02.01.1970;a\n2 Jan 1970;a\n02-Jan-1970;a\nJanuary 2, "
             "1970;a\n1970.01.02;a\n1970-02;a\n",
             KITH_FIELD_TIME, "@86400|@86400|@86400|@86400|@86400|@2678400");
    assert_x("x\n2/1/1970\n13/01/1970 00:00\n", KITH_FIELD_TIME, "@86400|@1036800");
    assert_x("x\n1/2/1970 1:00 AM\n01-13-1970\n", KITH_FIELD_TIME, "@90000|@1036800");
    assert_fails(read_x("x\n01/02/2024\n", KITH_FIELD_TIME), KITH_EDATA,
                 "not clear about day and month");
    assert_fails(read_x("x\n13/01/2024\n01/13/2024\n", KITH_FIELD_TIME), KITH_EDATA, "row 3");
    assert_fails(read_x("x\n1/2/20\n", KITH_FIELD_TIME), KITH_EDATA, "'1/2/20' in column 'x'");
    assert_fails(read_x("x\n2021-02-30\n", KITH_FIELD_TIME), KITH_EDATA, "is not a time");
}

TEST(lists_and_vectors_have_several_spellings)
{
    assert_x("id,x\n1,a;b\n2,\"['c', 'd;e']\"\n3,[f]\n4,[]\n", KITH_FIELD_LIST,
             "a\037b|c\037d;e|[f]|");
    assert_x("id,x\n1,1;2\n2,\"[3, 4]\"\n3,[ 5.  6.]\n4,\n5,\"0,5;1\"\n", KITH_FIELD_VECTOR,
             "1 2|3 4|5 6||0.5 1");
    assert_fails(read_x("id,x\n1,1;2\n2,3;b\n", KITH_FIELD_VECTOR), KITH_EDATA,
                 "row 3: item 2 of the vector in column 'x'");
}

TEST(json_lines_may_leave_keys_out)
{
    write_text("t.jsonl", "{\"id\":1}\n{\"id\":2,\"x\":[\"\\u00e9\",\"b\"],\"v\":[1,2e0]}\n");
    assert_string_equal(column_of("t.jsonl", "x", KITH_FIELD_LIST), "|é\037b");
    assert_string_equal(column_of("t.jsonl", "v", KITH_FIELD_VECTOR), "|1 2");
    assert_fails(read_in(".", "t.jsonl", "y", KITH_FIELD_TEXT), KITH_EDATA, "no column 'y'");
    write_text("t.jsonl", "{\"x\":1}\n{\"x\":\n");
    assert_fails(read_in(".", "t.jsonl", "x", KITH_FIELD_TEXT), KITH_EDATA, "Malformed JSON");
    write_text("t.jsonl", "");
    assert_string_equal(column_of("t.jsonl", "x", KITH_FIELD_TEXT), "");
}

TEST(parquet_types_convert)
{
    const char *path = FIXTURE("typed.parquet");
    assert_string_equal(column_of(path, "id", KITH_FIELD_TEXT),
                        "4611686018427387904|4611686018427387905");
    assert_string_equal(column_of(path, "label", KITH_FIELD_TEXT), "1.0|");
    assert_string_equal(column_of(path, "amount", KITH_FIELD_NUMBER), "nan|7");
    assert_string_equal(column_of(path, "amount", KITH_FIELD_TIME), "nan|7");
    assert_string_equal(column_of(path, "day", KITH_FIELD_TIME), "@1577923200|nan");
    assert_string_equal(column_of(path, "instant", KITH_FIELD_TIME), "nan|@1577966400");
    assert_string_equal(column_of(path, "tags", KITH_FIELD_LIST), "a;b\037c|");
    assert_string_equal(column_of(path, "vector", KITH_FIELD_VECTOR), "|0.5 -1");
    assert_contains(column_of(path, "label", KITH_FIELD_NUMBER), "|nan");
    assert_fails(read_in(".", path, "tags", KITH_FIELD_NUMBER), KITH_EDATA, "row 1");
}

TEST(names_stay_text)
{
    assert_int_equal(mkdir("it's [a]*=1", S_IRWXU) | mkdir("it's a=1", S_IRWXU), 0);
    write_text("it's a=1/p-2.csv", "x\nwrong\n");
    write_text("it's [a]*=1/p-2.csv", "\"'); \"\"x\",y\nfirst,1\n");
    write_text("it's [a]*=1/p-10.csv", "y;\"'); \"\"x\"\n1;second\n");
    assert_ok(read_in("it's [a]*=1", "p-*.csv", "'); \"x", KITH_FIELD_TEXT));
    assert_string_equal(seen.cells, "first|second");
    assert_fails(read_in(".", "q-*.csv", "x", KITH_FIELD_TEXT), KITH_EIO,
                 "no file matches q-*.csv");
    assert_fails(read_in(".", "q.csv", "x", KITH_FIELD_TEXT), KITH_EIO, "cannot open q.csv");
}

TEST(a_compressed_file_that_is_cut_short_is_an_error)
{
    static const char *const names[] = {"t.csv.gz", "t.csv.zst"};
    for (int i = 0; i < KITH_COUNT(names); i++) {
        size_t size;
        write_counting(names[i], 100000);
        assert_ok(read_in(".", names[i], "x", KITH_FIELD_NUMBER));
        assert_int_equal(seen.rows, 100000);
        const char *bytes = read_bytes(names[i], &size);
        for (size_t kept = size / 2; kept < size / 2 + 4; kept++) {
            assert_ok(kith_file_save(names[i], bytes, kept));
            assert_fails(read_in(".", names[i], "x", KITH_FIELD_NUMBER), KITH_EDATA, "cut short");
        }
    }
}

TEST(every_format_reads_back)
{
    static const char *const names[] = {"o.csv",     "o.tsv",   "o.CSV.gz",   "o.tsv.gz",
                                        "o.parquet", "o.jsonl", "o'.jsonl.gz"};
    static const char *const ids[] = {"007", "a,\"b\"\t", "", "NA"};
    static const float numbers[] = {0.5F, 9, NAN, 9, -2, 9, 1024, 9};
    const kith_table_column columns[] = {{"i\"d", .strings = strings_of(ids, 4)},
                                         {"p", .floats = numbers, 2}};
    for (int i = 0; i < KITH_COUNT(names); i++) {
        assert_ok(kith_table_write(names[i], columns, 2, 4));
        assert_string_equal(column_of(names[i], "i\"d", KITH_FIELD_TEXT), "007|a,\"b\"\t||NA");
        assert_string_equal(column_of(names[i], "p", KITH_FIELD_NUMBER), "0.5|nan|-2|1024");
    }
    assert_int_equal(count_entries("."), KITH_COUNT(names));
    assert_ok(kith_table_write("none.csv", columns + 1, 1, 0));
    assert_string_equal(read_text("none.csv"), "p\n");
    assert_fails(kith_table_check_name("o.xlsx"), KITH_EUSAGE, ".parquet");
    assert_fails(kith_table_write("no/o.csv", columns, 2, 4), KITH_EIO, "no/o.csv");
}

TEST(formulas_are_defused_only_for_spreadsheets)
{
    static const char *const ids[] = {"=1+1", "-5", "@name", "-2+3", "@SUM(A1)", " =a", "a=b"};
    const kith_table_column column = {"=x", .strings = strings_of(ids, 7)};
    begin_job(1);
    assert_ok(kith_table_write("o.jsonl", &column, 1, 1));
    assert_string_equal(read_text("o.jsonl"), "{\"=x\":\"=1+1\"}\n");
    assert_string_equal(job_notes(), "");
    assert_ok(kith_table_write("o.csv", &column, 1, 7));
    assert_string_equal(read_text("o.csv"), "'=x\n'=1+1\n-5\n@name\n'-2+3\n'@SUM(A1)\n' =a\na=b\n");
    assert_contains(job_notes(), "apostrophe before 5 cells");
}

TEST(written_bytes_do_not_depend_on_threads)
{
    static const char *const endings[] = {"csv", "parquet"};
    begin_job(1);
    for (int i = 0; i < KITH_COUNT(endings); i++) {
        const char *one = test_format("1.%s", endings[i]), *three = test_format("3.%s", endings[i]);
        omp_set_num_threads(1);
        write_counting(one, 400000);
        omp_set_num_threads(3);
        write_counting(three, 400000);
        assert_true(files_are_equal(one, three));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(text_comes_back_as_typed),
        CASE(files_as_people_save_them_read_like_clean_ones),
        CASE(ragged_rows_are_errors_and_never_a_title),
        CASE(a_fault_deep_in_a_file_is_not_taken_for_its_end),
        CASE(missing_and_repeated_columns_are_named),
        CASE(doubtful_numbers_are_errors),
        CASE(times_are_numbers_or_dates),
        CASE(lists_and_vectors_have_several_spellings),
        CASE(json_lines_may_leave_keys_out),
        CASE(parquet_types_convert),
        CASE(names_stay_text),
        CASE(a_compressed_file_that_is_cut_short_is_an_error),
        CASE(every_format_reads_back),
        CASE(formulas_are_defused_only_for_spreadsheets),
        CASE(written_bytes_do_not_depend_on_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
