/* An entry is the milestone, the matrices, and then the curve as JSON. */
#include "nn/checkpoint.h"

#include "base/cache.h"
#include "base/cold.h"
#include "base/ranks.h"

#include <string.h>

static kith_entry entry_of(const kith_checkpoint *checkpoint)
{
    return (kith_entry){"training", checkpoint->identity, true};
}

static int matrices_kept(const kith_milestone *at)
{
    return at->finished ? 1 : KITH_CHECKPOINT_MATRICES;
}

static int64_t size_of(const kith_checkpoint *checkpoint, const kith_milestone *at)
{
    int64_t bytes = sizeof *at;
    for (int i = 0; i < matrices_kept(at); i++) bytes += kith_matrix_bytes(checkpoint->matrices[i]);
    return bytes;
}

int64_t kith_checkpoint_bytes(const kith_checkpoint *checkpoint)
{
    return size_of(checkpoint, checkpoint->at);
}

kith_status kith_checkpoint_save(const kith_checkpoint *checkpoint)
{
    KITH_SCRATCH(scratch);
    kith_part parts[KITH_CHECKPOINT_MATRICES + 2] = {{checkpoint->at, sizeof *checkpoint->at}};
    int count = 1;
    char *curve;
    for (int i = 0; i < matrices_kept(checkpoint->at); i++)
        parts[count++] =
            (kith_part){checkpoint->matrices[i].data, kith_matrix_bytes(checkpoint->matrices[i])};
    KITH_TRY(kith_json_text(&scratch, checkpoint->curve, JSON_COMPACT, &curve));
    parts[count++] = (kith_part){curve, (int64_t)strlen(curve)};
    return kith_cache_keep(entry_of(checkpoint), parts, count);
}

kith_status kith_checkpoint_load(const kith_checkpoint *checkpoint)
{
    KITH_SCRATCH(scratch);
    kith_milestone at = {0};
    const char *data;
    int64_t bytes = 0;
    KITH_TRY(kith_cache_find(&scratch, entry_of(checkpoint), (const void **)&data, &bytes));
    if (data && bytes > (int64_t)sizeof at) KITH_TRY(kith_fetch(&at, data, sizeof at));
    const int64_t curve_bytes = bytes - size_of(checkpoint, &at);
    int64_t steps = curve_bytes > 0 ? at.steps : 0;
    KITH_TRY(kith_ranks_agree(&steps));
    if (!data || steps == 0) return KITH_OK;

    data += sizeof at;
    for (int i = 0; i < matrices_kept(&at); data += kith_matrix_bytes(checkpoint->matrices[i++])) {
        kith_matrix stored = checkpoint->matrices[i];
        stored.device = NULL;
        stored.data = (void *)data;
        if (stored.rows) KITH_TRY(kith_matrix_assign(checkpoint->matrices[i], stored));
    }
    char *text;
    json_t *curve;
    KITH_TRY(KITH_ALLOC(&scratch, &text, curve_bytes));
    KITH_TRY(kith_fetch(text, data, curve_bytes));
    KITH_TRY(kith_json_parse(&scratch, (kith_string){text, (size_t)curve_bytes}, 0, 1, &curve));
    *checkpoint->at = at;
    return json_array_extend(checkpoint->curve, curve) ? kith_fail(KITH_ENOMEM, "out of memory")
                                                       : KITH_OK;
}
