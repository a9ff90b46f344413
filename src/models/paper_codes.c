/* The codes of the papers that some sketch holds.
 *
 * The cache has them as a chain of entries, each of some rows' numbers and then their codes. A
 * command reads the whole chain, and adds to it the rows that it was the first to need. */
#include "base/cache.h"
#include "base/cold.h"
#include "base/hash.h"
#include "base/job.h"
#include "base/ranks.h"
#include "models/paper.h"

#include <string.h>

/* Rows that are coded before the ranks meet and an entry may be kept; rows that are read at once.
 */
enum { RUN_ROWS = 1 << 20, READ_ROWS = 1 << 14 };

typedef struct {
    const kith_setting *setting;
    const kith_subset *wanted;
    kith_matrix vectors, codes;
    kith_subset found;
    kith_entry entry; /* the first that the chain lacks */
} coder;

static kith_status first_entry(const kith_setting *setting, uint64_t fingerprint, kith_entry *out)
{
    static const char *const arrays[] = {"planes", "thresholds"};
    const kith_sketch_shape shape = kith_sketch_of(setting->recipe);
    *out = (kith_entry){.name = "codes"};
    if (!fingerprint || kith_own_rank() != 0) return KITH_OK;
    out->key = kith_hash(fingerprint, &shape, sizeof shape);
    for (int i = 0; i < KITH_COUNT(arrays); i++) {
        kith_matrix array;
        KITH_TRY(kith_archive_get(setting->archive, "papers", arrays[i], KITH_F32, -1, -1, &array));
        out->key = kith_hash(out->key, array.data, (size_t)kith_matrix_bytes(array));
    }
    return KITH_OK;
}

static void next_entry(kith_entry *entry)
{
    if (entry->key) entry->key = kith_hash(entry->key, entry->name, strlen(entry->name));
}

static void set_code(const coder *c, uint32_t row, const uint8_t *code)
{
    memcpy(kith_matrix_at(c->codes, kith_subset_place(c->wanted, row), 0), code,
           (size_t)c->codes.cols);
}

static kith_status take_entry(coder *c, const uint32_t *data, int64_t bytes)
{
    KITH_SCRATCH(scratch);
    const int64_t depth = c->codes.cols, total = bytes / (depth + (int64_t)sizeof *data);
    uint32_t *rows;
    uint8_t *codes;
    KITH_TRY(KITH_ALLOC(&scratch, &rows, READ_ROWS));
    KITH_TRY(KITH_ALLOC(&scratch, &codes, READ_ROWS * depth));
    for (int64_t first = 0; first < total; first += READ_ROWS) {
        const int64_t count = kith_min(READ_ROWS, total - first);
        const uint8_t *from = (const uint8_t *)(data + total) + first * depth;
        KITH_TRY(kith_fetch(rows, data + first, count * (int64_t)sizeof *rows));
        KITH_TRY(kith_fetch(codes, from, count * depth));
        for (int64_t i = 0; i < count; i++) {
            if (rows[i] >= c->vectors.rows || !kith_subset_has(c->wanted, rows[i])) continue;
            kith_subset_add(&c->found, rows[i]);
            set_code(c, rows[i], codes + i * depth);
        }
    }
    return KITH_OK;
}

/* Only the first rank has a key, and it tells the others what it found. */
static kith_status read_chain(coder *c)
{
    for (;; next_entry(&c->entry)) {
        KITH_SCRATCH(scratch);
        const void *data;
        int64_t bytes;
        KITH_TRY(kith_cache_find(&scratch, c->entry, &data, &bytes));
        if (!data) break;
        KITH_TRY(take_entry(c, data, bytes));
    }
    KITH_TRY(kith_ranks_share(c->found.groups,
                              c->found.group_count * (int64_t)sizeof *c->found.groups, 0));
    kith_subset_number(&c->found);
    if (c->found.count == 0) return KITH_OK;
    kith_note("the codes of %lld papers out of %lld were in the cache", (long long)c->found.count,
              (long long)c->wanted->count);
    return kith_ranks_share(c->codes.data, kith_matrix_bytes(c->codes), 0);
}

static kith_status code_run(coder *c, const uint32_t *rows, int64_t count, int64_t done)
{
    KITH_SCRATCH(scratch);
    const kith_setting *setting = c->setting;
    const kith_portion own = kith_own_part(count, 1);
    const double started = kith_now();
    const kith_coding job = {c->vectors, rows + own.first, "coding papers",
                             done / kith_rank_count(),
                             (c->wanted->count - c->found.count) / kith_rank_count()};
    kith_matrix codes;
    KITH_TRY(kith_matrix_new(&scratch, setting->device, count, c->codes.cols, KITH_U8, &codes));
    KITH_TRY(kith_emde_encode_into(setting->device, setting->archive, "papers",
                                   kith_sketch_of(setting->recipe), &job,
                                   kith_rows(codes, own.first, own.count)));
    KITH_TRY(kith_ranks_merge(codes.data, kith_matrix_bytes(codes)));
    for (int64_t i = 0; i < count; i++) set_code(c, rows[i], kith_matrix_at(codes, i, 0));

    const kith_part parts[] = {{rows, count * (int64_t)sizeof *rows},
                               {codes.data, kith_matrix_bytes(codes)}};
    if (!kith_cache_wants(kith_now() - started, parts[0].bytes + parts[1].bytes)) return KITH_OK;
    KITH_TRY(kith_cache_keep(c->entry, parts, KITH_COUNT(parts)));
    next_entry(&c->entry);
    return KITH_OK;
}

kith_status kith_paper_encode(kith_arena *arena, const kith_setting *setting, kith_matrix vectors,
                              uint64_t fingerprint, const kith_subset *wanted, kith_matrix *codes)
{
    KITH_SCRATCH(scratch);
    KITH_TRY(kith_matrix_new(arena, setting->device, wanted->count,
                             kith_sketch_of(setting->recipe).depth, KITH_U8, codes));
    coder c = {setting, wanted, vectors, .codes = *codes};
    KITH_TRY(kith_subset_new(&scratch, vectors.rows, &c.found));
    KITH_TRY(first_entry(setting, fingerprint, &c.entry));
    KITH_TRY(read_chain(&c));

    const int64_t missing = wanted->count - c.found.count;
    uint32_t *rows, row = 0;
    KITH_TRY(KITH_ALLOC(&scratch, &rows, kith_min(RUN_ROWS, missing)));
    for (int64_t done = 0; done < missing; done += RUN_ROWS) {
        const int64_t count = kith_min(RUN_ROWS, missing - done);
        for (int64_t listed = 0; listed < count; row++)
            if (kith_subset_has(wanted, row) && !kith_subset_has(&c.found, row))
                rows[listed++] = row;
        KITH_TRY(code_run(&c, rows, count, done));
    }
    return KITH_OK;
}
