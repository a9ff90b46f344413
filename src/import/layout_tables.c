/* The generated world as CSV tables, a .npy matrix and a graph.json. */
#include "import/layout.h"

#include "table/decimal.h"

#include <string.h>

static const char graph_json[] =
    "{\n"
    "  \"nodes\": {\n"
    "    \"paper\": {\n"
    "      \"file\": \"paper.csv\", \"id\": \"id\", \"label\": \"label\", \"split\": \"split\",\n"
    "      \"time\": \"year\", \"matrix\": \"paper.npy\"\n"
    "    },\n"
    "    \"author\": {\"file\": \"author.csv\", \"id\": \"id\"},\n"
    "    \"institution\": {\"file\": \"institution.csv\", \"id\": \"id\"}\n"
    "  },\n"
    "  \"edges\": {\n"
    "    \"cites\": {\"file\": \"cites.csv\", \"from\": \"paper\", \"to\": \"paper\"},\n"
    "    \"writes\": {\"file\": \"writes.csv\", \"from\": \"author\", \"to\": \"paper\"},\n"
    "    \"affiliated_with\": {\n"
    "      \"file\": \"affiliated_with.csv\", \"from\": \"author\", \"to\": \"institution\"\n"
    "    }\n"
    "  }\n"
    "}\n";

static const char *const files[] = {"cites.csv", "writes.csv", "affiliated_with.csv",
                                    "paper.csv", "author.csv", "institution.csv",
                                    "paper.npy", "graph.json", NULL};

static void put_number(kith_piece *out, int64_t number, char after)
{
    out->end = kith_put_whole(out->end, number);
    *out->end++ = after;
}

static void put_edge(kith_piece *out, int64_t from, int64_t to)
{
    put_number(out, from, ',');
    put_number(out, to, '\n');
}

static void put_id(const kith_academia *world, int64_t node, kith_piece *out)
{
    (void)world;
    put_number(out, node, '\n');
}

static void put_paper(const kith_academia *world, int64_t paper, kith_piece *out)
{
    const int year = kith_paper_year(world, paper), label = kith_paper_label(world, paper);
    put_number(out, paper, ',');
    if (label < 0) {
        *out->end++ = ',';
    } else {
        put_number(out, label, ',');
        out->end = stpcpy(out->end, kith_split_name(kith_mag240m_split(year)));
        out->labels++;
    }
    *out->end++ = ',';
    put_number(out, year, '\n');
}

static kith_status begin_text(kith_synth_writer *writer, const char *name, const char *text)
{
    return kith_synth_begin(writer, name, text, strlen(text));
}

static kith_status write_tables(kith_synth_writer *writer)
{
    static const char *const headers[] = {"citing,cited\n", "author,paper\n",
                                          "author,institution\n"};
    const kith_academia *world = writer->world;
    KITH_TRY(begin_text(writer, "paper.csv", "id,label,split,year\n"));
    KITH_TRY(kith_synth_nodes(writer, world->papers, put_paper));
    KITH_TRY(begin_text(writer, "author.csv", "id\n"));
    KITH_TRY(kith_synth_nodes(writer, world->authors, put_id));
    KITH_TRY(begin_text(writer, "institution.csv", "id\n"));
    KITH_TRY(kith_synth_nodes(writer, world->institutions, put_id));
    for (kith_links links = 0; links < KITH_SYNTH_RELATIONS; links++) {
        KITH_TRY(begin_text(writer, files[links], headers[links]));
        KITH_TRY(kith_synth_edges(writer, links, put_edge));
    }
    KITH_TRY(kith_synth_features(writer, "paper.npy"));
    return begin_text(writer, "graph.json", graph_json);
}

const kith_layout kith_tables_layout = {write_tables, files, graph_json, .paper_bytes = 280};
