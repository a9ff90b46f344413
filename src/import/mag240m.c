/* What a MAG240M folder holds. */
#include "import/mag240m.h"

#include "import/bounds.h"
#include "import/ogb.h"
#include "table/npy.h"
#include "table/torch.h"

enum { PAPER, AUTHOR, INSTITUTION, TYPES };

kith_status kith_mag240m_find(kith_arena *arena, const char *path, const char **folder)
{
    char *within, *described;
    KITH_TRY(kith_format(arena, &within, "%s/mag240m_kddcup2021", path));
    KITH_TRY(kith_format(arena, &described, "%s/graph.json", path));
    const char *const places[] = {path, within};
    *folder = NULL;
    for (int i = 0; i < KITH_COUNT(places) && !*folder && !kith_path_exists(described); i++) {
        char *papers;
        KITH_TRY(kith_format(arena, &papers, "%s/processed/paper", places[i]));
        if (kith_path_is_folder(papers)) *folder = places[i];
    }
    return KITH_OK;
}

/* Only meta.pt knows of the last nodes of a type where they have no edges. */
static kith_status count_nodes(kith_arena *arena, kith_schema *schema)
{
    kith_torch_entry counts[TYPES] = {
        {.name = "paper"}, {.name = "author"}, {.name = "institution"}};
    char *path;
    KITH_TRY(kith_format(arena, &path, "%s/" KITH_MAG240M_META, schema->path));
    KITH_TRY(kith_torch_find_integers(path, counts, TYPES));
    for (int t = 0; t < TYPES; t++) {
        schema->types[t] = (kith_type_schema){counts[t].name, .numbered = counts[t].number};
        if (counts[t].number < 1 || counts[t].number > KITH_MOST_NODES)
            return kith_fail(KITH_EDATA,
                             "%s does not give the number of '%s' nodes as a plain integer from 1 "
                             "to %lld: download it again, or save that dictionary with torch.save",
                             path, counts[t].name, (long long)KITH_MOST_NODES);
    }
    return KITH_OK;
}

kith_status kith_mag240m_schema(kith_arena *arena, const char *folder, const char *split,
                                kith_schema *schema)
{
    static const kith_ogb ogb = {.mag240m = true};
    static const kith_relation_schema relations[] = {
        {"cites", .from = PAPER, PAPER, .array = KITH_MAG240M_CITES},
        {"writes", .from = AUTHOR, PAPER, .array = KITH_MAG240M_WRITES},
        {"affiliated_with", .from = AUTHOR, INSTITUTION, .array = KITH_MAG240M_AFFILIATIONS},
    };
    if (split) return kith_fail(KITH_EUSAGE, "--split does not apply to MAG240M, which has one");
    *schema = (kith_schema){folder, &ogb, TYPES, KITH_COUNT(relations), .labelled_type = -1};
    KITH_TRY(KITH_ALLOC(arena, &schema->types, TYPES));
    KITH_TRY(KITH_ALLOC(arena, &schema->relations, schema->relation_count));
    KITH_TRY(count_nodes(arena, schema));
    KITH_TRY(kith_format(arena, (char **)&schema->types[PAPER].matrix, "%s/" KITH_MAG240M_FEATURES,
                         folder));
    /* A download that was cut short shows now, and not after the features are read. */
    for (int r = 0; r < schema->relation_count; r++) {
        KITH_SCRATCH(scratch);
        schema->relations[r] = relations[r];
        KITH_TRY(kith_format(arena, (char **)&schema->relations[r].array, "%s/%s", folder,
                             relations[r].array));
        KITH_TRY(kith_npy_open(&scratch, schema->relations[r].array, &(kith_npy){0}));
    }
    return KITH_OK;
}
