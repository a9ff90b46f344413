/* The generated world in the files of MAG240M's download. */
#include "import/layout.h"

#include "table/npy.h"
#include "table/torch.h"

#include <math.h>
#include <string.h>

#define RELEASE "RELEASE_v1.txt"
#define SPLITS "split_dict.pt"
#define ANSWERS "test_label.npy" /* the labels that OGB keeps to itself */

static const char *const files[] = {KITH_MAG240M_CITES,
                                    KITH_MAG240M_WRITES,
                                    KITH_MAG240M_AFFILIATIONS,
                                    KITH_MAG240M_FEATURES,
                                    KITH_MAG240M_LABELS,
                                    KITH_MAG240M_YEARS,
                                    KITH_MAG240M_META,
                                    RELEASE,
                                    SPLITS,
                                    ANSWERS,
                                    NULL};

static void put_integer(kith_piece *out, int64_t number)
{
    out->end = mempcpy(out->end, &number, sizeof number);
}

static void put_edge(kith_piece *out, int64_t from, int64_t to)
{
    put_integer(out, from);
    *out->late++ = to;
}

static kith_split split_of(const kith_academia *world, int64_t paper)
{
    return kith_paper_label(world, paper) < 0 ? KITH_SPLIT_NONE
                                              : kith_mag240m_split(kith_paper_year(world, paper));
}

static void put_year(const kith_academia *world, int64_t paper, kith_piece *out)
{
    put_integer(out, kith_paper_year(world, paper));
}

static void put_label(const kith_academia *world, int64_t paper, kith_piece *out)
{
    const kith_split split = split_of(world, paper);
    float label = split == KITH_SPLIT_TEST ? -1 : (float)kith_paper_label(world, paper);
    if (split == KITH_SPLIT_NONE) label = NAN;
    out->end = mempcpy(out->end, &label, sizeof label);
    out->labels += split != KITH_SPLIT_NONE;
}

static void put_answer(const kith_academia *world, int64_t paper, kith_piece *out)
{
    if (split_of(world, paper) == KITH_SPLIT_TEST) put_integer(out, kith_paper_label(world, paper));
}

/* Papers are numbered by year, so the three splits follow one another. */
static void put_member(const kith_academia *world, int64_t paper, kith_piece *out)
{
    if (kith_paper_label(world, paper) >= 0) put_integer(out, paper);
}

static kith_status write_column(kith_synth_writer *writer, const char *name, const char *descr,
                                int64_t rows, kith_node_writer put)
{
    const kith_npy_header header = kith_npy_header_of(descr, rows, -1);
    KITH_TRY(kith_synth_begin(writer, name, &header, sizeof header));
    return kith_synth_nodes(writer, writer->world->papers, put);
}

/* The header is written again once the edges are counted. */
static kith_status write_edges(kith_synth_writer *writer, kith_links links)
{
    kith_npy_header header = {{0}};
    KITH_TRY(kith_synth_begin(writer, files[links], &header, sizeof header));
    KITH_TRY(kith_synth_edges(writer, links, put_edge));
    header = kith_npy_header_of("<i8", 2, writer->edges[links]);
    if (fseek(writer->file.stream, 0, SEEK_SET) != 0)
        return kith_fail_errno("cannot write %s", writer->file.path);
    return kith_file_write(&writer->file, &header, sizeof header);
}

static kith_status write_splits(kith_synth_writer *writer)
{
    const kith_academia *world = writer->world;
    int64_t sizes[KITH_SPLIT_COUNT] = {0};
#pragma omp parallel for reduction(+ : sizes[ : KITH_SPLIT_COUNT])
    for (int64_t paper = 0; paper < world->papers; paper++) sizes[split_of(world, paper)]++;
    const kith_torch_entry splits[] = {{"train", sizes[KITH_SPLIT_TRAIN]},
                                       {"valid", sizes[KITH_SPLIT_VALID]},
                                       {"test", sizes[KITH_SPLIT_TEST]}};
    KITH_TRY(kith_synth_begin(writer, SPLITS, "", 0));
    kith_torch_put_vectors(&writer->file, splits, KITH_COUNT(splits));
    KITH_TRY(kith_synth_nodes(writer, world->papers, put_member));
    return write_column(writer, ANSWERS, "<i8", sizes[KITH_SPLIT_TEST], put_answer);
}

static kith_status write_mag240m(kith_synth_writer *writer)
{
    static const char release[] = "A generated graph in the layout of MAG240M, version 1.\n";
    const kith_academia *world = writer->world;
    const kith_torch_entry counts[] = {{"paper", world->papers},
                                       {"author", world->authors},
                                       {"institution", world->institutions},
                                       {"num_classes", KITH_SYNTH_CLASSES}};
    KITH_TRY(kith_synth_begin(writer, RELEASE, release, strlen(release)));
    KITH_TRY(kith_synth_begin(writer, KITH_MAG240M_META, "", 0));
    kith_torch_put_integers(&writer->file, counts, KITH_COUNT(counts));
    KITH_TRY(write_splits(writer));
    KITH_TRY(write_column(writer, KITH_MAG240M_LABELS, "<f4", world->papers, put_label));
    KITH_TRY(write_column(writer, KITH_MAG240M_YEARS, "<i8", world->papers, put_year));
    for (kith_links links = 0; links < KITH_SYNTH_RELATIONS; links++)
        KITH_TRY(write_edges(writer, links));
    return kith_synth_features(writer, KITH_MAG240M_FEATURES);
}

const kith_layout kith_mag240m_layout = {write_mag240m, files, .paper_bytes = 245};
