#include "import/split.h"

#include "base/job.h"
#include "base/random.h"

#include <stdlib.h>
#include <time.h>

/* The shares of labelled nodes that come before the validation and the test nodes. */
static const double cut_shares[2] = {0.70, 0.85};

/* ---- Reading a split ---- */

static bool parse_split(kith_text text, uint8_t *split)
{
    static const struct {
        const char *word;
        kith_split split;
    } words[] = {
        {"", KITH_SPLIT_NONE},     {"train", KITH_SPLIT_TRAIN},      {"valid", KITH_SPLIT_VALID},
        {"test", KITH_SPLIT_TEST}, {"unseen", KITH_SPLIT_UNSEEN},    {"training", KITH_SPLIT_TRAIN},
        {"val", KITH_SPLIT_VALID}, {"validation", KITH_SPLIT_VALID}, {"testing", KITH_SPLIT_TEST},
    };
    for (int i = 0; i < KITH_COUNT(words); i++)
        if (strlen(words[i].word) == (size_t)text.length &&
            strncasecmp(words[i].word, text.bytes, (size_t)text.length) == 0) {
            *split = words[i].split;
            return true;
        }
    return false;
}

kith_status kith_split_parse(const kith_block *block, const kith_cells *cells, uint8_t *split)
{
    for (int64_t row = 0; row < block->rows; row++) {
        const kith_text text = kith_text_trim(kith_string_at(&cells->text, row));
        if (!parse_split(kith_text_is_missing(text) ? kith_text_of("") : text, &split[row]))
            return kith_fail_at(block, row,
                                "'%.*s' in column '%s' is not a split: write train, valid, test, "
                                "unseen or nothing",
                                KITH_SHOW(text), cells->name);
    }
    return KITH_OK;
}

/* ---- Making one ---- */

/* A labelled node, and what it is sorted by: its time, or its class and then its draw. */
typedef struct {
    double group;
    uint64_t draw;
    uint32_t node;
} member;

typedef struct {
    member *members;
    int64_t count;
    uint8_t *split;
} cohort;

static int by_group_and_draw(const void *first, const void *second)
{
    const member *a = first, *b = second;
    if (a->group != b->group) return a->group < b->group ? -1 : 1;
    return (a->draw > b->draw) - (a->draw < b->draw);
}

static void sort_members(const cohort *labelled)
{
    qsort(labelled->members, (size_t)labelled->count, sizeof(member), by_group_and_draw);
}

typedef enum { YEAR, MONTH, DAY, INSTANT } calendar_unit;

/* A value that two times share when they lie in the same unit. */
static double unit_of(double time, calendar_unit unit)
{
    if (unit == INSTANT) return time;
    const time_t seconds = (time_t)floor(time);
    struct tm date = {0};
    gmtime_r(&seconds, &date);
    return date.tm_year * 512.0 + (unit >= MONTH) * date.tm_mon * 32 + (unit >= DAY) * date.tm_mday;
}

/* Finds the two boundaries between units that lie nearest to the wanted shares, and tells whether
 * they give each part a useful size. */
static bool find_cuts(const cohort *timed, calendar_unit unit, int64_t cuts[2])
{
    const double count = (double)timed->count;
    int64_t best_first = 0; /* of the boundaries so far */
    double least_error = INFINITY;
    for (int64_t i = 1; i < timed->count; i++) {
        const double before = timed->members[i - 1].group, after = timed->members[i].group;
        if (before == after || unit_of(before, unit) == unit_of(after, unit)) continue;
        const double first_error = fabs((double)best_first / count - cut_shares[0]);
        const double error = first_error + fabs((double)i / count - cut_shares[1]);
        if (best_first && error < least_error) {
            least_error = error;
            cuts[0] = best_first;
            cuts[1] = i;
        }
        if (!best_first || fabs((double)i / count - cut_shares[0]) < first_error) best_first = i;
    }
    if (isinf(least_error)) return false;

    /* A coarse unit must come close, because a finer one is still to be tried. */
    const double least_train = unit == INSTANT ? 0.3 : 0.6;
    const double least_other = unit == INSTANT ? 0.02 : 0.08;
    return (double)cuts[0] >= least_train * count &&
           (double)kith_min(cuts[1] - cuts[0], timed->count - cuts[1]) >= least_other * count;
}

/* A node without a time has always been there, and trains. */
static bool split_by_time(const kith_graph *graph, const cohort *labelled)
{
    const double *time = graph->types[graph->labels.type].time;
    if (!time) return false;
    int64_t timeless = 0;
    for (int64_t i = 0; i < labelled->count; i++) {
        member *m = &labelled->members[i];
        m->group = isnan(time[m->node]) ? -INFINITY : time[m->node];
        timeless += isnan(time[m->node]) != 0;
    }
    sort_members(labelled);

    const cohort timed = {labelled->members + timeless, labelled->count - timeless, NULL};
    int64_t cuts[2] = {0};
    calendar_unit unit = graph->clock == KITH_CLOCK_CALENDAR ? YEAR : INSTANT;
    while (!find_cuts(&timed, unit, cuts))
        if (unit++ == INSTANT) return false;
    for (int64_t i = 0; i < labelled->count; i++)
        labelled->split[labelled->members[i].node] =
            KITH_SPLIT_TRAIN + (i - timeless >= cuts[0]) + (i - timeless >= cuts[1]);
    return true;
}

/* Each class rounds its shares its own way, so that many small classes add up to the right sizes.
 * Its first member always trains. */
static void split_class(const member *members, int64_t count, uint8_t *split)
{
    const double rounding = kith_uniform(members[0].draw, 0);
    for (int64_t i = 0; i < count; i++) {
        const double place = i ? ((double)i + rounding) / (double)count : 0;
        split[members[i].node] =
            KITH_SPLIT_TRAIN + (place >= cut_shares[0]) + (place >= cut_shares[1]);
    }
}

/* A node with several labels goes with its rarest. */
static kith_status group_by_class(const kith_labels *labels, const cohort *labelled)
{
    KITH_SCRATCH(scratch);
    const kith_csr *of_node = &labels->of_node;
    int64_t *size;
    KITH_TRY(KITH_ALLOC(&scratch, &size, labels->classes.count));
    for (int64_t e = 0; e < kith_csr_entries(of_node); e++) size[of_node->index[e]]++;
    for (int64_t i = 0; i < labelled->count; i++) {
        member *m = &labelled->members[i];
        uint32_t rarest = of_node->index[of_node->offset[m->node]];
        for (uint64_t e = of_node->offset[m->node]; e < of_node->offset[m->node + 1]; e++)
            if (size[of_node->index[e]] < size[rarest]) rarest = of_node->index[e];
        m->group = rarest;
    }
    sort_members(labelled);
    return KITH_OK;
}

static kith_status split_by_class(const kith_labels *labels, const cohort *labelled)
{
    const member *members = labelled->members;
    KITH_TRY(group_by_class(labels, labelled));
    for (int64_t begin = 0, end = 0; begin < labelled->count; begin = end) {
        while (end < labelled->count && members[end].group == members[begin].group) end++;
        split_class(members + begin, end - begin, labelled->split);
    }
    return KITH_OK;
}

static kith_status list_labelled(kith_arena *arena, const kith_graph *graph, uint64_t seed,
                                 cohort *labelled)
{
    const kith_node_type *type = &graph->types[graph->labels.type];
    const uint64_t stream = kith_stream(seed, "split");
    uint64_t *keys;
    KITH_TRY(KITH_ALLOC(arena, &keys, type->count));
    KITH_TRY(KITH_ALLOC(arena, &labelled->members,
                        kith_min(type->count, kith_csr_entries(&graph->labels.of_node))));
    kith_node_keys(type, keys);
    for (uint32_t node = 0; node < type->count; node++)
        if (kith_csr_degree(&graph->labels.of_node, node))
            labelled->members[labelled->count++] =
                (member){.draw = kith_random(stream, keys[node]), .node = node};
    return KITH_OK;
}

static void announce(const kith_node_type *type, bool by_time)
{
    long long sizes[KITH_SPLIT_COUNT] = {0};
    for (int64_t node = 0; node < type->count; node++) sizes[type->split[node]]++;
    kith_note("%s has no split, so kith made one %s%s: %lld train, %lld valid, %lld test",
              type->name, by_time ? "by time" : "at random within each class",
              type->time && !by_time ? " (there are too few distinct times)" : "",
              sizes[KITH_SPLIT_TRAIN], sizes[KITH_SPLIT_VALID], sizes[KITH_SPLIT_TEST]);
}

kith_status kith_split_make(kith_arena *arena, kith_graph *graph, uint64_t seed)
{
    KITH_SCRATCH(scratch);
    kith_node_type *type = &graph->types[graph->labels.type];
    cohort labelled = {0};
    KITH_TRY(KITH_ALLOC(arena, &labelled.split, type->count));
    type->split = labelled.split;
    KITH_TRY(list_labelled(&scratch, graph, seed, &labelled));
    if (labelled.count == 0) return KITH_OK;

    const bool by_time = split_by_time(graph, &labelled);
    if (!by_time) KITH_TRY(split_by_class(&graph->labels, &labelled));
    announce(type, by_time);
    return KITH_OK;
}
