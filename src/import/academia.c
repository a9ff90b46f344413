/* Every paper and author has a topic, and topics come in fields of nine. A paper's features, its
 * references and its authors each lean to its topic and then to its field, as an author's
 * institutions do. A label is usually the topic, and otherwise another in the same field. */
#include "import/academia.h"

#include "base/array.h"
#include "base/random.h"
#include "kernels/elements.h"

enum {
    CLASSES = KITH_SYNTH_CLASSES,
    WIDTH = KITH_SYNTH_WIDTH,
    YEARS = KITH_SYNTH_YEARS,
    FIELD_SIZE = 9,
    LEAST_LABELS = 20000,
    LEAST_INSTITUTIONS = 2 * CLASSES,
    MOST_TRIES = 4
};

/* MAG240M's counts. */
static const double all_papers = 121751666, all_authors = 122383112, all_institutions = 25721;
static const double all_citations = 1297748926, all_authorships = 386022720;
static const double all_affiliations = 44592586, all_labels = 1398159;

/* As in MAG240M, the last two years then hold about a tenth of the labels each. */
static const double yearly_growth = 1.11;

static const double label_noise = 0.12;
static const float topic_signal = 0.09F, field_signal = 0.06F; /* against noise of one */

/* The chances that a link stays within the topic, and failing that within the field. */
typedef struct {
    double topic, field;
} loyalty;

static const loyalty citing = {0.3, 0.35}, writing = {0.45, 0.35}, employing = {0.5, 0.4};

/* Successive draws for one node. */
typedef struct {
    uint64_t key, counter;
} dice;

static dice dice_for(uint64_t stream, int64_t node)
{
    return (dice){kith_random(stream, (uint64_t)node), 0};
}

static double roll(dice *d)
{
    return kith_uniform(d->key, d->counter++);
}

static int64_t roll_below(dice *d, int64_t bound)
{
    return (int64_t)kith_below(d->key, d->counter++, (uint64_t)bound);
}

/* ---- Laying out the world ---- */

/* Zipf's law in a scrambled order, times a slow wave with a phase of the topic's own. */
static double topic_weight(uint64_t stream, int topic, int year)
{
    const double rank = topic * 55 % CLASSES;
    const double phase = 2 * M_PI * kith_uniform(stream, (uint64_t)topic);
    return exp(0.8 * sin(year / 5.0 + phase)) / (rank + 5);
}

/* Shares out the nodes from first[0] to end among the topics. */
static void share_out(uint64_t stream, int year, int64_t end, int64_t *first)
{
    double total = 0, sum = 0;
    for (int topic = 0; topic < CLASSES; topic++) total += topic_weight(stream, topic, year);
    const double rounding = kith_uniform(stream, (uint64_t)CLASSES + year);
    for (int topic = 1; topic < CLASSES; topic++) {
        sum += topic_weight(stream, topic - 1, year);
        first[topic] = first[0] + (int64_t)(sum / total * (double)(end - first[0]) + rounding);
    }
    first[CLASSES] = end;
}

static void lay_out(kith_academia *world, uint64_t stream)
{
    for (int year = 0; year < YEARS; year++) {
        const double share = (pow(yearly_growth, year + 1) - 1) / (pow(yearly_growth, YEARS) - 1);
        share_out(stream, year, llround(share * (double)world->papers),
                  world->first_paper + (ptrdiff_t)year * CLASSES);
    }
    share_out(stream, YEARS - 8, world->authors, world->first_author);
}

static void place_centres(kith_academia *world, uint64_t stream)
{
    for (int topic = 0; topic < CLASSES; topic++) {
        const uint64_t own = kith_random(stream, (uint64_t)topic);
        const uint64_t field = kith_random(stream, (uint64_t)CLASSES + topic / FIELD_SIZE);
        for (int i = 0; i < WIDTH; i++)
            world->centre[topic][i] =
                topic_signal * kith_normal(own, i) + field_signal * kith_normal(field, i);
    }
}

kith_status kith_academia_make(kith_arena *arena, const kith_synth_settings *settings,
                               const kith_academia **world)
{
    const uint64_t seed = settings->seed;
    kith_academia *made;
    KITH_TRY(KITH_ALLOC(arena, &made, 1));
    made->papers = kith_max(llround(settings->scale * all_papers), 1);
    made->authors = kith_max(llround(settings->scale * all_authors), 1);
    made->institutions = kith_max(llround(settings->scale * all_institutions), LEAST_INSTITUTIONS);
    made->labelled = settings->labelled > 0 ? settings->labelled
                                            : fmax(all_labels / all_papers,
                                                   1.02 * LEAST_LABELS / (double)made->papers);
    made->stream.label = kith_stream(seed, "labels");
    made->stream.feature = kith_stream(seed, "features");
    made->stream.cite = kith_stream(seed, "cites");
    made->stream.write = kith_stream(seed, "writes");
    made->stream.affiliate = kith_stream(seed, "affiliated_with");
    lay_out(made, kith_stream(seed, "topics"));
    place_centres(made, kith_stream(seed, "centres"));
    *world = made;
    return KITH_OK;
}

/* ---- Nodes ---- */

/* The group that holds a node, where group g starts at first[g]. */
static int group_of(const int64_t *first, int groups, int64_t node)
{
    int low = 0;
    for (int size = groups; size > 1; size -= size / 2)
        if (first[low + size / 2] <= node) low += size / 2;
    return low;
}

/* Its year, from zero, times the number of classes, plus its topic. */
static int cohort_of(const kith_academia *world, int64_t paper)
{
    return group_of(world->first_paper, YEARS * CLASSES, paper);
}

static int topic_in_field(dice *d, int topic)
{
    return topic - topic % FIELD_SIZE + (int)roll_below(d, FIELD_SIZE);
}

int kith_paper_year(const kith_academia *world, int64_t paper)
{
    return KITH_SYNTH_FIRST_YEAR + cohort_of(world, paper) / CLASSES;
}

int kith_paper_label(const kith_academia *world, int64_t paper)
{
    dice d = dice_for(world->stream.label, paper);
    if (roll(&d) >= world->labelled) return -1;
    const int topic = cohort_of(world, paper) % CLASSES;
    return roll(&d) < label_noise ? topic_in_field(&d, topic) : topic;
}

/* Rounds a value well within float16's range. The exponent moves to float16's bias, and
 * what is then too small for a normal number is taken as zero. */
static inline uint16_t to_half(float value)
{
    const uint32_t bits = kith_bits_of(value);
    const int32_t size = ((int32_t)(bits & 0x7fffffff) - (112 << 23) + 0x1000) >> 13;
    return (uint16_t)((bits >> 16 & 0x8000) | (uint32_t)(size < 0x400 ? 0 : size));
}

/* The noise is a sum of two random bytes: bell-shaped enough, and four values to a draw. */
void kith_paper_features(const kith_academia *world, int64_t paper,
                         uint16_t features[KITH_SYNTH_WIDTH])
{
    const float *centre = world->centre[cohort_of(world, paper) % CLASSES];
    const uint64_t key = kith_random(world->stream.feature, (uint64_t)paper);
    const float unit = 1 / 104.5F; /* the sum's standard deviation */
    uint64_t draws[WIDTH / 4];
    for (int i = 0; i < WIDTH / 4; i++) draws[i] = kith_random(key, i);
    const uint8_t *bytes = (const uint8_t *)draws;
    for (int i = 0; i < WIDTH; i++)
        features[i] = to_half(centre[i] + unit * (float)(bytes[i] + bytes[WIDTH + i] - 255));
}

/* ---- Links ---- */

/* Lomax's distribution with a tail of degree^-3, rounded so as to keep the mean. */
static int roll_degree(dice *d, double mean)
{
    const double degree = 2 * mean * (pow(1 - roll(d), -1.0 / 3) - 1);
    return (int)fmin(degree + roll(d), KITH_SYNTH_MOST_LINKS - 1);
}

/* One of the nodes from first to end, or -1. The chance of rank r falls as r^(1/skew - 1), which
 * gives those that are picked a power law too. */
static int64_t pick(dice *d, int64_t first, int64_t end, double skew)
{
    return first < end ? first + (int64_t)(pow(roll(d), skew) * (double)(end - first)) : -1;
}

/* The topic, another of its field, or that of a random member of all the topics' groups. */
static int stray(dice *d, int topic, loyalty chances, const int64_t *first)
{
    if (roll(d) < chances.topic) return topic;
    if (roll(d) < chances.field) return topic_in_field(d, topic);
    return group_of(first, CLASSES, first[0] + roll_below(d, first[CLASSES] - first[0]));
}

/* Gives a node for one link of a node in this cohort, or -1. */
typedef int64_t (*link_picker)(const kith_academia *world, dice *d, int cohort);

/* Small groups run out of distinct members, so a link that finds none in a few tries is dropped. */
static int pick_distinct(const kith_academia *world, dice *d, int cohort, int wanted,
                         link_picker picker, int64_t *nodes)
{
    int count = 0;
    for (int tries = MOST_TRIES * wanted; tries > 0 && count < wanted; tries--) {
        nodes[count] = picker(world, d, cohort);
        int same = 0;
        while (nodes[same] != nodes[count]) same++;
        if (nodes[count] >= 0 && same == count) count++;
    }
    return count;
}

static int64_t pick_reference(const kith_academia *world, dice *d, int cohort)
{
    const double mean_age = 5;
    const int year = cohort / CLASSES - 1 + (int)(mean_age * log(1 - roll(d)));
    if (year < 0) return -1;
    const int64_t *first = world->first_paper + (ptrdiff_t)year * CLASSES;
    const int topic = stray(d, cohort % CLASSES, citing, first);
    return pick(d, first[topic], first[topic + 1], 2.5);
}

static int64_t pick_author(const kith_academia *world, dice *d, int cohort)
{
    const int topic = stray(d, cohort % CLASSES, writing, world->first_author);
    return pick(d, world->first_author[topic], world->first_author[topic + 1], 2);
}

/* Institution i is strong in topic i modulo the number of classes. */
static int64_t pick_institution(const kith_academia *world, dice *d, int own_topic)
{
    const int topic = stray(d, own_topic, employing, world->first_author);
    return topic + CLASSES * pick(d, 0, kith_ceil_div(world->institutions - topic, CLASSES), 2.5);
}

int kith_paper_references(const kith_academia *world, int64_t paper, int64_t *papers)
{
    dice d = dice_for(world->stream.cite, paper);
    const int wanted = roll_degree(&d, all_citations / all_papers);
    return pick_distinct(world, &d, cohort_of(world, paper), wanted, pick_reference, papers);
}

int kith_paper_authors(const kith_academia *world, int64_t paper, int64_t *authors)
{
    dice d = dice_for(world->stream.write, paper);
    const int wanted = 1 + roll_degree(&d, all_authorships / all_papers - 1);
    return pick_distinct(world, &d, cohort_of(world, paper), wanted, pick_author, authors);
}

int kith_author_institutions(const kith_academia *world, int64_t author, int64_t *institutions)
{
    dice d = dice_for(world->stream.affiliate, author);
    const int wanted = roll_degree(&d, all_affiliations / all_authors);
    const int topic = group_of(world->first_author, CLASSES, author);
    return pick_distinct(world, &d, topic, wanted, pick_institution, institutions);
}
