/* What each column of a node table is. */
#include "base/job.h"
#include "import/infer.h"
#include "table/match.h"

#define ID_NAMES "id *_id id_* uuid guid key index idx node unnamed* __index_level_*"
#define SPLIT_NAMES                                                                              \
    "split* *_split set subset fold fold[_0-9]* *_fold *_mask is_train* is_val* is_test* train " \
    "val valid validation "                                                                      \
    "test"
#define LABEL_NAMES "label labels label_* *_label target y class"

/* With fewer rows, a column can be unique by chance. */
enum { TELLING_ROWS = 20, TELLING_NUMBERS = 5000 };

typedef struct {
    const kith_header *header;
    kith_profile *profiles;
    int id, label, split, time, label_time;
} node_table;

static const char *name_of(const node_table *t, int c)
{
    return t->header->columns[c].name;
}

static bool is_unique(const kith_profile *p)
{
    return p->filled > 0 && p->distinct == p->filled;
}

/* pandas writes its index under no name. */
static bool is_index(const node_table *t, int c)
{
    return !strchr(name_of(t, c), ':') &&
           (!*kith_plain(name_of(t, c)).text ||
            kith_is_called(name_of(t, c), "unnamed* __index_level_*"));
}

static int likeness_to_id(const node_table *t, int c)
{
    const kith_profile *p = &t->profiles[c];
    const bool named = kith_is_called(name_of(t, c), "*id id_* node"),
               unique = is_unique(p) && p->numbers == p->wholes;
    if (named && unique) return 5;
    if (named && c == 0) return 4; /* import will name the repeat */
    if (is_index(t, c) || (unique && c == 0)) return 3;
    return unique ? 1 + (p->numbers == 0) : 0;
}

static int find_id(const node_table *t)
{
    int best = kith_find_column(t->header, "id");
    if (best >= 0) return best;
    for (int c = 0; c < t->header->count; c++)
        if (c != t->label && (best < 0 || likeness_to_id(t, c) > likeness_to_id(t, best))) best = c;
    return best;
}

static bool holds_splits(const kith_profile *p)
{
    return p->filled > 0 && p->splits > p->filled / 2;
}

static int find_split(const node_table *t)
{
    const int named = kith_find_column(t->header, "split");
    if (named >= 0 && t->profiles[named].splits > 0) return named;
    for (int c = 0; c < t->header->count; c++)
        if (c != t->label && c != t->id && holds_splits(&t->profiles[c])) return c;
    return KITH_NO_COLUMN;
}

static int find_time(const node_table *t, const char *names)
{
    for (int c = 0; c < t->header->count; c++)
        if (c != t->label && c != t->id && kith_is_called(name_of(t, c), names) &&
            kith_holds_times(&t->profiles[c]))
            return c;
    return KITH_NO_COLUMN;
}

/* Whether one of the two names has the other as some of its words. */
static bool is_named_after_label(const node_table *t, int c)
{
    char names[2][sizeof(kith_plain_name) + 2];
    for (int i = 0; i < 2; i++)
        snprintf(names[i], sizeof names[i], "_%s_", kith_plain(name_of(t, i ? c : t->label)).text);
    return strstr(names[0], names[1]) || strstr(names[1], names[0]);
}

/* Whether each of its values, the empty one too, comes with one class alone. */
static bool gives_label(const node_table *t, int c)
{
    const kith_profile *p = &t->profiles[c];
    return t->label >= 0 && p->groups > 1 && p->pairs == p->groups &&
           2 * p->groups <= t->profiles[t->label].filled;
}

static bool is_label(const node_table *t, int c)
{
    const double labelled = t->profiles[t->label].filled;
    return kith_is_called(name_of(t, c), LABEL_NAMES) ||
           (labelled >= TELLING_ROWS && t->profiles[c].copies == labelled) ||
           (is_named_after_label(t, c) &&
            (gives_label(t, c) || t->profiles[c].groups <= t->profiles[t->label].groups));
}

/* NULL for a feature. */
static const char *why_left_out(const node_table *t, int c)
{
    const kith_profile *p = &t->profiles[c];
    const char *name = name_of(t, c);
    const bool counts_up = p->wholes == p->filled &&
                           (p->most - p->least + 1 == p->filled || p->filled >= TELLING_NUMBERS);
    const bool is_code = p->numbers + p->amounts < p->filled / 2 && p->words == p->filled &&
                         p->lists + p->vectors == 0;
    if (p->filled == 0) return "is empty";
    if (is_index(t, c) || !*kith_plain(name).text || c == kith_find_role(t->header, "IGNORE") ||
        c == kith_find_role(t->header, "LABEL"))
        return "is not a property";
    if (kith_find_column(t->header, name) != c) return "shares its name";
    if (holds_splits(p) || kith_is_called(name, SPLIT_NAMES)) return "looks like a split";
    if (t->label >= 0 && is_label(t, c)) return "looks like a label";
    if (p->dates > p->filled / 2) return "holds dates, which only \"time\" and \"label_time\" read";
    if (kith_is_called(name, ID_NAMES)
            ? p->distinct > 0.9 * p->filled
            : is_unique(p) && p->filled >= TELLING_ROWS && (counts_up || is_code))
        return "looks like an id";
    return NULL;
}

static const char *kind_of(const node_table *t, int c)
{
    const kith_profile *p = &t->profiles[c];
    const char *name = name_of(t, c), *type = strchr(name, ':');
    const bool codes = p->padded > 0 ||
                       kith_is_called(name, ID_NAMES " zip* postcode postal_code *_code") ||
                       (type && strcasecmp(type, ":string") == 0);
    if (p->numbers + p->amounts > 0.6 * p->filled && !codes) return "number";
    if (p->vectors == p->filled && p->lengths == 1) return "vector";
    if (p->words >= 6 * p->filled && p->lists < p->filled / 2) return "text";
    if (p->lists > p->filled / 20 || strstr(name, "[]")) return "tags";
    return p->words >= 1.5 * p->filled && p->distinct > p->filled / 4 ? "text" : "category";
}

static kith_status add_features(const node_table *t, const kith_loose_table *table)
{
    json_t *features = json_object();
    KITH_TRY(kith_json_set(table->entry, "features", features));
    for (int c = 0; c < t->header->count; c++) {
        if (c == t->id || c == t->label || c == t->split || c == t->time || c == t->label_time)
            continue;
        const char *why = why_left_out(t, c);
        if (why && *kith_plain(name_of(t, c)).text)
            kith_note("%s: left out '%s', which %s", table->name, name_of(t, c), why);
        if (why) continue;
        KITH_TRY(kith_json_set(features, name_of(t, c), json_string(kind_of(t, c))));
        if (gives_label(t, c) &&
            t->profiles[t->label].filled >= TELLING_ROWS * t->profiles[c].groups / 2)
            kith_warn("%s: the feature '%s' settles the label: take it out if it is only known "
                      "afterwards",
                      table->name, name_of(t, c));
    }
    return KITH_OK;
}

static kith_status set_role(const node_table *t, const kith_loose_table *table, const char *key,
                            int c)
{
    if (c < 0) return KITH_OK;
    kith_note("%s: took '%s' as \"%s\"", table->name, name_of(t, c), key);
    return kith_json_set(table->entry, key,
                         *name_of(t, c) ? json_string(name_of(t, c)) : json_sprintf("%d", c + 1));
}

static int find_given(const kith_header *header, const char *name)
{
    return name ? kith_find_column(header, name) : KITH_NO_COLUMN;
}

kith_status kith_infer_type(kith_inference *in, kith_loose_table *table)
{
    const kith_header *header = &table->header;
    node_table t = {header, .id = find_given(header, in->given->id),
                    find_given(header, in->given->label), KITH_NO_COLUMN};
    KITH_TRY(kith_profile_columns(in->arena, in->database, &table->files, header,
                                  (int)kith_max(t.label, 0), &t.profiles));
    if (t.label >= 0 && header->where_column >= 0 && t.profiles[t.label].filled == 0)
        t.label = KITH_NO_COLUMN;
    if (in->given->id && t.id < 0)
        return kith_fail(KITH_EDATA, "%s has no column '%s'", header->path, in->given->id);
    if (t.id < 0) t.id = find_id(&t);
    if (t.id < 0 || t.id == t.label)
        return kith_fail(KITH_EDATA, "%s needs a column of ids beside the labels", header->path);
    if (t.label >= 0)
        t.split = in->given->split ? find_given(header, in->given->split) : find_split(&t);
    t.time = find_time(&t, KITH_TIME_NAMES);
    t.label_time = t.label < 0 || t.time < 0
                       ? KITH_NO_COLUMN
                       : find_time(&t, "label_time label_date labelled_at labeled_at confirmed_at");

    const bool multi = t.label >= 0 && t.profiles[t.label].lists > t.profiles[t.label].filled / 50;
    KITH_TRY(set_role(&t, table, "id", t.id));
    table->id = json_string_value(json_object_get(table->entry, "id"));
    KITH_TRY(set_role(&t, table, multi ? "labels" : "label", t.label));
    KITH_TRY(set_role(&t, table, "split", t.split));
    KITH_TRY(set_role(&t, table, "time", t.time));
    KITH_TRY(set_role(&t, table, "label_time", t.label_time));
    return add_features(&t, table);
}
