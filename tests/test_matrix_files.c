#include "support/expect.h"
#include "table/npy.h"
#include "table/npz.h"

static kith_dense dense;
static kith_csr sparse;

static kith_status read_npy(const char *name)
{
    return kith_npy_read(&test_arena, test_format(FIXTURE("matrices/%s.npy"), name), &dense);
}

static kith_status read_npz(const char *name)
{
    return kith_npz_read(&test_arena, test_format(FIXTURE("matrices/%s.npz"), name), &sparse);
}

TEST(every_type_and_order_gives_the_same_rows)
{
    static const char *const names[] = {"float32", "float64", "int8", "int64", "float32-fortran"};
    for (int i = 0; i < KITH_COUNT(names); i++) {
        assert_ok(read_npy(names[i]));
        assert_true(dense.rows == 2 && dense.cols == 3 && dense.dtype == KITH_F32);
        assert_string_equal(spell_floats(dense.data, 6), "1 0 -2 0 5 3");
    }
    assert_ok(read_npy("bool"));
    assert_string_equal(spell_floats(dense.data, 6), "1 0 0 0 1 1");
    assert_ok(read_npy("uint8-flat"));
    assert_true(dense.rows == 2 && dense.cols == 1);
    assert_string_equal(spell_floats(dense.data, 2), "200 7");
}

TEST(float16_stays_float16)
{
    static const uint16_t expected[] = {0x3c00, 0, 0xc000, 0, 0x4500, 0x4200};
    static const char *const names[] = {"float16", "float16-fortran"};
    for (int i = 0; i < KITH_COUNT(names); i++) {
        assert_ok(read_npy(names[i]));
        assert_int_equal(dense.dtype, KITH_F16);
        assert_memory_equal(dense.data, expected, sizeof expected);
    }
}

TEST(bad_arrays_name_their_fault)
{
    assert_fails(read_npy("nan"), KITH_EDATA, "nan.npy, row 1, column 2 (counting from 0)");
    assert_fails(read_npy("huge"), KITH_EDATA, "row 0, column 1");
    assert_fails(read_npy("big-endian"), KITH_EDATA, "the type '>f4'");
    assert_fails(read_npy("cube"), KITH_EDATA, "one or two dimensions");
    assert_fails(kith_npy_read(&test_arena, FIXTURE("typed.parquet"), &dense), KITH_EDATA,
                 "not a NumPy .npy file");
}

TEST(every_cut_of_an_array_is_refused)
{
    size_t size;
    kith_npy array;
    const char *bytes = read_bytes(FIXTURE("matrices/float32.npy"), &size);
    for (size_t kept = 0; kept < size; kept++)
        assert_fails(kith_npy_parse("cut.npy", bytes, kept, &array), KITH_EDATA, "cut.npy");
}

TEST(a_changed_header_never_describes_more_than_the_file)
{
    size_t size;
    char *bytes = read_bytes(FIXTURE("matrices/float32.npy"), &size);
    for (size_t at = 0; at < size; at++) {
        const char original = bytes[at];
        for (int value = 0; value < 256; value++) {
            kith_npy array;
            bytes[at] = (char)value;
            if (kith_npy_parse("x", bytes, size, &array) == KITH_OK)
                assert_ptr_equal(array.data + array.rows * array.cols * array.item_bytes,
                                 bytes + size);
        }
        bytes[at] = original;
    }
}

TEST(sparse_rows_come_sorted_and_summed)
{
    assert_ok(read_npz("csr"));
    assert_int_equal(sparse.cols, 3);
    assert_csr(&sparse, "0:1 2:-2|1:5 2:3");
    assert_ok(read_npz("unsorted"));
    assert_csr(&sparse, "0:1 2:-2|1:5 2:3");
}

TEST(bad_sparse_matrices_name_their_fault)
{
    assert_fails(read_npz("inf"), KITH_EDATA, "inf.npz, row 1, column 1");
    assert_fails(read_npz("out-of-range"), KITH_EDATA, "a column index is out of range");
    assert_fails(read_npz("csc"), KITH_EDATA, "tocsr()");
    assert_fails(read_npz("dense"), KITH_EDATA, "scipy.sparse.save_npz");
    write_text("text.npz", "not an archive");
    assert_fails(kith_npz_read(&test_arena, "text.npz", &sparse), KITH_EDATA, "text.npz");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_type_and_order_gives_the_same_rows),
        CASE(float16_stays_float16),
        CASE(bad_arrays_name_their_fault),
        CASE(every_cut_of_an_array_is_refused),
        CASE(a_changed_header_never_describes_more_than_the_file),
        CASE(sparse_rows_come_sorted_and_summed),
        CASE(bad_sparse_matrices_name_their_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
