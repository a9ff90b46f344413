/* Starting vectors: random, from the nodes' features, or from a file. */
#include "base/job.h"
#include "embed/embedding.h"
#include "features/uniform.h"
#include "table/npy.h"
#include "table/read.h"

enum { USUAL_WIDTH = 256 };

/* Each type's principal components lie over the others'. */
static kith_status start_from_features(kith_embedding *e, uint64_t key, kith_matrix x)
{
    KITH_SCRATCH(scratch);
    kith_archive fitted;
    kith_matrix all;
    kith_uniform_rows rows = {{e->device, &fitted, .key = key}, KITH_ALL_COMPONENTS, .length = 1};
    if (!kith_view_has_features(&e->view))
        return kith_fail(KITH_EDATA, "--start features needs a graph that has some");
    KITH_TRY(kith_archive_new(&scratch, &fitted));
    KITH_TRY(kith_uniform_fit(&rows, &e->view, x.cols));
    KITH_TRY(kith_uniform_load(&scratch, &rows, &e->view));
    KITH_TRY(kith_matrix_new(&scratch, e->device, x.rows, rows.dense_width, KITH_F32, &all));
    KITH_TRY(kith_uniform_fill(&rows, &e->view, NULL, all));
    for (int t = 0; t < e->view.type_count; t++) {
        const kith_matrix own =
            kith_columns(all, rows.columns[t], rows.columns[t + 1] - rows.columns[t]);
        KITH_TRY(KITH_RUN(e->device, copy,
                          &(kith_copy){kith_columns(x, 0, own.cols), own, .count = x.rows,
                                       .scale = 1, .accumulate = true}));
    }
    return KITH_OK;
}

typedef struct {
    kith_arena *arena;
    const char *type; /* of every row, or NULL where a column has it */
    kith_dense read;
    uint64_t *keys;
    int64_t room[2];
} start_table;

static kith_status take_rows(void *state, const kith_block *block)
{
    start_table *t = state;
    const kith_csr *vectors = &block->cells[1].vector;
    for (int64_t row = 0; row < block->rows; row++) {
        KITH_SCRATCH(scratch);
        const int64_t width = kith_csr_degree(vectors, row);
        char *type = (char *)t->type;
        if (width == 0 || (t->read.rows && width != t->read.cols))
            return kith_fail_at(block, row,
                                "the vector is empty, or not as long as the earlier ones");
        if (!type)
            KITH_TRY(kith_format(&scratch, &type, "%.*s",
                                 kith_string_at(&block->cells[2].text, row).length,
                                 kith_string_at(&block->cells[2].text, row).bytes));
        KITH_TRY(KITH_RESERVE(t->arena, &t->keys, &t->room[0], t->read.rows + 1));
        KITH_TRY(KITH_RESERVE(t->arena, (float **)&t->read.data, &t->room[1],
                              (t->read.rows + 1) * width));
        memcpy((float *)t->read.data + t->read.rows * width, vectors->value + vectors->offset[row],
               (size_t)width * sizeof(float));
        t->keys[t->read.rows++] = kith_node_key(type, kith_string_at(&block->cells[0].text, row));
        t->read.cols = width;
    }
    return KITH_OK;
}

static kith_status read_table(const kith_embedding *e, const char *path, start_table *t)
{
    static const kith_field fields[] = {
        {"id", KITH_FIELD_TEXT}, {"embedding", KITH_FIELD_VECTOR}, {"type", KITH_FIELD_TEXT}};
    kith_files files = {0};
    kith_database *database;
    if (e->view.type_count == 1) t->type = e->view.types->stored->name;
    KITH_TRY(kith_files_add(t->arena, &files, ".", path));
    KITH_TRY(kith_database_open(t->arena, e->beside, &database));
    return kith_table_read(database, &files,
                           &(kith_consumer){fields, t->type ? 2 : 3, take_rows, .state = t});
}

/* A node that a table lacks starts at zero, and so takes after its neighbours. */
static kith_status start_from_file(kith_embedding *e, const char *path, kith_matrix *x)
{
    KITH_SCRATCH(scratch);
    const int64_t nodes = e->merged.edges.rows, asked = kith_option_integer(e->options, "dim");
    const bool by_row = kith_path_ends_with(path, ".npy");
    start_table t = {.arena = &scratch};
    uint32_t *places;
    int64_t count;
    KITH_TRY(by_row ? kith_npy_read(&scratch, path, &t.read) : read_table(e, path, &t));
    if (by_row && t.read.rows != nodes)
        return kith_fail(KITH_EDATA, "%s has %lld rows, and the graph %lld nodes", path,
                         (long long)t.read.rows, (long long)nodes);
    if (asked && asked != t.read.cols)
        return kith_fail(KITH_EUSAGE, "--dim is %lld, but the vectors of %s have %lld",
                         (long long)asked, path, (long long)t.read.cols);
    const kith_matrix read = kith_host_matrix(t.read.data, t.read.dtype, t.read.rows, t.read.cols);
    KITH_TRY(kith_matrix_new(e->arena, e->device, nodes, read.cols, KITH_F32, x));
    if (by_row) return kith_matrix_assign(*x, read);

    KITH_TRY(kith_match_keys(&scratch, e->keys, nodes, t.keys, read.rows, &places));
    KITH_TRY(kith_copy_matched(*x, read, places, &count));
    if (count == 0) return kith_fail(KITH_EDATA, "%s has none of the graph's ids", path);
    if (count < nodes)
        kith_note("%s lacks %lld of the nodes, which start at zero", path,
                  (long long)(nodes - count));
    return KITH_OK;
}

kith_status kith_embedding_start(kith_embedding *e, kith_matrix *x)
{
    const char *start = kith_option_text(e->options, "start");
    const int64_t asked = kith_option_integer(e->options, "dim");
    const uint64_t key = kith_embedding_key(e, "start");
    if (start && strcmp(start, "features") != 0) return start_from_file(e, start, x);
    KITH_TRY(kith_matrix_new(e->arena, e->device, e->merged.edges.rows, asked ? asked : USUAL_WIDTH,
                             KITH_F32, x));
    return start ? start_from_features(e, key, *x)
                 : KITH_RUN(e->device, randomise, *x, key, e->keys, 1);
}
