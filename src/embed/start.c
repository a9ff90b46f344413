/* Starting vectors: random, from the nodes' features, or from a file. */
#include "base/cold.h"
#include "base/hash.h"
#include "base/job.h"
#include "embed/embedding.h"
#include "features/uniform.h"
#include "table/npy.h"
#include "table/read.h"

enum { USUAL_WIDTH = 256 };

typedef struct {
    const kith_embedding *e;
    kith_archive fitted;
    kith_uniform_rows features;
    kith_matrix read;
    uint32_t *places; /* of the nodes in what was read; NULL for the same row */
} source;

static kith_status make_random(const void *state, int64_t first, kith_matrix rows)
{
    const kith_embedding *e = ((const source *)state)->e;
    return KITH_RUN(e->device, randomise, rows, kith_embedding_key(e, "start"), e->keys + first, 1);
}

/* Each type's principal components lie over the others'. */
static kith_status make_from_features(const void *state, int64_t first, kith_matrix rows)
{
    const source *s = state;
    const kith_embedding *e = s->e;
    const int64_t *columns = s->features.columns, width = s->features.dense_width;
    const int64_t step = kith_max(kith_memory_available() / 3 / (4 * (width + KITH_SLICE_UNIT)), 1);
    for (int64_t done = 0; done < rows.rows; done += step) {
        KITH_SCRATCH(scratch);
        const kith_matrix x = kith_rows(rows, done, kith_min(step, rows.rows - done));
        kith_matrix all;
        uint32_t *nodes;
        KITH_TRY(KITH_ALLOC(&scratch, &nodes, x.rows));
        for (int64_t i = 0; i < x.rows; i++) nodes[i] = (uint32_t)(first + done + i);
        KITH_TRY(kith_matrix_new(&scratch, e->device, x.rows, width, KITH_F32, &all));
        KITH_TRY(kith_uniform_fill(&s->features, &e->view, nodes, all));
        for (int t = 0; t < e->view.type_count; t++) {
            const kith_matrix own = kith_columns(all, columns[t], columns[t + 1] - columns[t]);
            KITH_TRY(
                kith_matrix_copy((kith_copy){kith_columns(x, 0, own.cols), own, .count = x.rows,
                                             .scale = 1, .accumulate = true}));
        }
    }
    return KITH_OK;
}

static kith_status open_features(kith_arena *arena, source *s, kith_start *out)
{
    const kith_embedding *e = s->e;
    if (!kith_view_has_features(&e->view))
        return kith_fail(KITH_EDATA, "--start features needs a graph that has some");
    s->features =
        (kith_uniform_rows){{e->device, &s->fitted, .key = kith_embedding_key(e, "start")},
                            KITH_ALL_COMPONENTS,
                            .length = 1};
    out->make = make_from_features;
    out->shares_work = true;
    KITH_TRY(kith_archive_new(arena, &s->fitted));
    KITH_TRY(kith_uniform_fit(&s->features, &e->view, out->width));
    KITH_TRY(kith_archive_share(&s->fitted));
    return kith_uniform_load(arena, &s->features, &e->view);
}

typedef struct {
    kith_arena *arena;
    const char *type; /* of every row, or NULL where a column has it */
    kith_dense read;
    kith_spool values;
    uint64_t *keys;
    int64_t room;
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
        KITH_TRY(KITH_RESERVE(t->arena, &t->keys, &t->room, t->read.rows + 1));
        t->keys[t->read.rows++] = kith_node_key(type, kith_string_at(&block->cells[0].text, row));
        t->read.cols = width;
    }
    return kith_spool_append(&t->values, vectors->value + vectors->offset[0],
                             block->rows * t->read.cols * (int64_t)sizeof(float));
}

static kith_status read_table(const kith_embedding *e, const char *path, start_table *t)
{
    static const kith_field fields[] = {
        {"id", KITH_FIELD_TEXT}, {"embedding", KITH_FIELD_VECTOR}, {"type", KITH_FIELD_TEXT}};
    KITH_SCRATCH(scratch);
    kith_files files = {0};
    kith_database *database;
    if (e->view.type_count == 1) t->type = e->view.types->stored->name;
    KITH_TRY(kith_files_add(&scratch, &files, ".", path));
    KITH_TRY(kith_database_open(&scratch, e->beside, &database));
    KITH_TRY(kith_table_read(database, &files,
                             &(kith_consumer){fields, t->type ? 2 : 3, take_rows, .state = t}));
    return kith_spool_finish(&t->values, (void *)&t->read.data);
}

static kith_status read_array(kith_arena *arena, const char *path, kith_dense *out)
{
    kith_npy array;
    KITH_TRY(kith_npy_open(arena, path, &array));
    return kith_npy_matrix(arena, &array, out);
}

static kith_status make_from_file(const void *state, int64_t first, kith_matrix rows)
{
    const source *s = state;
    if (!s->places) return kith_matrix_assign(rows, kith_rows(s->read, first, rows.rows));
    return kith_copy_matched(rows, s->read, s->places + first, &(int64_t){0});
}

/* A node that a table lacks starts at zero, and so takes after its neighbours. */
static kith_status open_file(kith_arena *arena, const char *path, source *s, kith_start *out)
{
    KITH_SCRATCH(scratch);
    const kith_embedding *e = s->e;
    const int64_t asked = kith_option_integer(e->options, "dim");
    const bool by_row = kith_path_ends_with(path, ".npy");
    start_table t = {&scratch, .values = kith_spool_new(arena, kith_memory_available() / 16)};
    int64_t count = 0;
    KITH_TRY(by_row ? read_array(arena, path, &t.read) : read_table(e, path, &t));
    if (by_row && t.read.rows != e->nodes)
        return kith_fail(KITH_EDATA, "%s has %lld rows, and the graph %lld nodes", path,
                         (long long)t.read.rows, (long long)e->nodes);
    if (asked && asked != t.read.cols)
        return kith_fail(KITH_EUSAGE, "--dim is %lld, but the vectors of %s have %lld",
                         (long long)asked, path, (long long)t.read.cols);
    s->read = kith_host_matrix(t.read.data, t.read.dtype, t.read.rows, t.read.cols);
    *out = (kith_start){t.read.cols, kith_digest(t.read.data, kith_matrix_bytes(s->read), 0),
                        make_from_file, .state = s};
    if (by_row) return KITH_OK;

    KITH_TRY(kith_match_keys(arena, e->keys, e->nodes, t.keys, t.read.rows, &s->places));
    out->key = kith_hash(out->key, s->places, (size_t)e->nodes * sizeof *s->places);
    for (int64_t node = 0; node < e->nodes; node++) count += s->places[node] > 0;
    if (count == 0) return kith_fail(KITH_EDATA, "%s has none of the graph's ids", path);
    if (count < e->nodes)
        kith_note("%s lacks %lld of the nodes, which start at zero", path,
                  (long long)(e->nodes - count));
    return KITH_OK;
}

kith_status kith_start_open(kith_arena *arena, const kith_embedding *e, kith_start *out)
{
    const char *start = kith_option_text(e->options, "start");
    const int64_t asked = kith_option_integer(e->options, "dim");
    source *s;
    KITH_TRY(KITH_ALLOC(arena, &s, 1));
    s->e = e;
    *out = (kith_start){asked ? asked : USUAL_WIDTH, .make = make_random, s};
    if (!start) return KITH_OK;
    return strcmp(start, "features") == 0 ? open_features(arena, s, out)
                                          : open_file(arena, start, s, out);
}
