#include "support/world.h"

#include "base/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { INSTITUTIONS = 12 };

void world_link(world_edges *edges, int from, int to, int year)
{
    assert_true(edges->count < KITH_COUNT(edges->edges));
    edges->edges[edges->count++] = (world_edge){from, to, year};
}

/* One of `count` items, which four times in five is of the topic. */
static int draw(uint64_t key, int topic, int count)
{
    const int item = (int)kith_below(key, 0, (uint64_t)count);
    return kith_uniform(key, 1) < 0.8 ? item - item % TOPICS + topic : item;
}

world *world_new(void)
{
    world *w = test_alloc(1, sizeof *w);
    uint64_t draws = 0;
    for (int p = 0; p < PAPERS; p++) {
        const int topic = p % TOPICS;
        const int split = KITH_SPLIT_TRAIN + (p >= FIRST_VALID) + (p >= FIRST_TEST);
        w->papers[p] = (world_paper){topic, (kith_split)split, FIRST_YEAR + p / YEARLY,
                                     .topic = topic, .noise = (uint64_t)p};
        for (int i = 0; i < 4; i++) {
            const int other = draw(++draws, topic, PAPERS);
            if (other != p) world_link(&w->cites, p, other, 0);
        }
        for (int i = 0; i < 2; i++) world_link(&w->writes, draw(++draws, topic, AUTHORS), p, 0);
    }
    for (int a = 0; a < AUTHORS; a++) {
        w->seniority[a] = a % TOPICS + 3 * kith_uniform(++draws, 0);
        for (int i = 0; i < a % 3; i++)
            world_link(&w->affiliated, a, draw(++draws, a % TOPICS, INSTITUTIONS), 0);
    }
    return w;
}

static FILE *begin_file(const char *name, const char *start)
{
    FILE *file = fopen(test_format("tables/%s", name), "we");
    assert_non_null(file);
    fputs(start, file);
    return file;
}

static void put_year(FILE *file, int year)
{
    fputc(',', file);
    if (year) fprintf(file, "%d", year);
}

static void write_paper(FILE *file, const world *w, int p)
{
    const world_paper *paper = &w->papers[p];
    const uint64_t key = kith_random(7, paper->noise);
    fprintf(file, "p%d,", p);
    if (paper->label >= 0) fprintf(file, "c%d", paper->label);
    if (paper->label >= 0 && w->multi) fputs(paper->label % 2 ? ";odd" : ";even", file);
    fprintf(file, ",%s", paper->split ? kith_split_name(paper->split) : "");
    put_year(file, paper->year);
    put_year(file, paper->confirmed);
    fprintf(file, ",w%d w%d,v%d,%.3f\n", draw(key, paper->topic, 40), (int)kith_below(key, 2, 40),
            (int)kith_below(key, 3, 5), (float)paper->topic + 2 * kith_normal(key, 4));
}

static int place(const world *w, int i, int count)
{
    return w->reversed ? count - 1 - i : i;
}

static void write_edges(const world *w, const world_edges *edges, const char *name, char from,
                        char to)
{
    FILE *file = begin_file(name, "from,to,year\n");
    for (int i = 0; i < edges->count; i++) {
        const world_edge edge = edges->edges[place(w, i, edges->count)];
        if ((from == 'p' && w->papers[edge.from].absent) ||
            (to == 'p' && w->papers[edge.to].absent))
            continue;
        fprintf(file, "%c%d,%c%d", from, edge.from, to, edge.to);
        put_year(file, edge.year);
        fputc('\n', file);
    }
    fclose(file);
}

static const char *join(const world *w, const char *a, const char *b, const char *c)
{
    return test_format("{%s, %s, %s}", w->reversed ? c : a, b, w->reversed ? a : c);
}

static const char *relation(const char *name, const char *from, const char *to, bool timed)
{
    return test_format("'%s': {'file': '%s.csv', 'from': '%s', 'to': '%s'%s}", name, name, from, to,
                       timed ? ", 'time': 'year'" : "");
}

static void write_schema(const world *w)
{
    const char *features = join(w, "'title': 'text'", "'venue': 'category'", "'pages': 'number'");
    const char *paper = test_format(
        "'paper': {'file': 'papers.csv', 'id': 'id', '%s': 'subject', 'split': 'split', %s"
        "'features': %s}",
        w->multi ? "labels" : "label",
        w->timeless ? "" : "'time': 'year', 'label_time': 'confirmed', ",
        w->featureless ? "{}" : features);
    const char *author = test_format("'author': {'file': 'authors.csv', 'features': {%s}}",
                                     w->featureless ? "" : "'seniority': 'number'");
    char *text =
        test_format("{'nodes': %s, 'edges': %s}", join(w, paper, author, "'institution': {}"),
                    join(w, relation("cites", "paper", "paper", !w->timeless),
                         relation("writes", "author", "paper", !w->timeless),
                         relation("affiliated", "author", "institution", !w->timeless)));
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\'')) *quote = '"';
    fclose(begin_file("graph.json", text));
}

void world_import(const world *w, const char *graph)
{
    mkdir("tables", S_IRWXU);
    FILE *file = begin_file("papers.csv", "id,subject,split,year,confirmed,title,venue,pages\n");
    for (int i = 0; i < PAPERS; i++)
        if (!w->papers[place(w, i, PAPERS)].absent) write_paper(file, w, place(w, i, PAPERS));
    fclose(file);
    file = begin_file("authors.csv", "id,seniority\n");
    for (int i = 0; i <= AUTHORS; i++)
        fprintf(file, "a%d,%.3f\n", place(w, i, AUTHORS + 1),
                w->seniority[place(w, i, AUTHORS + 1)]);
    fclose(file);
    write_edges(w, &w->cites, "cites.csv", 'p', 'p');
    write_edges(w, &w->writes, "writes.csv", 'a', 'p');
    write_edges(w, &w->affiliated, "affiliated.csv", 'a', 'i');
    write_schema(w);
    assert_ok(run("import tables -o %s", graph));
}

const chances *predict_chances(const char *model, const char *graph)
{
    chances *out = test_alloc(1, sizeof *out);
    assert_ok(run("predict %s %s -o chances.csv --probabilities --precision fp32", model, graph));
    char *lines;
    assert_string_equal(strtok_r(read_text("chances.csv"), "\n", &lines),
                        "id,label,probability,p_c0,p_c1,p_c2,p_c3");
    for (char *line = strtok_r(NULL, "\n", &lines); line; line = strtok_r(NULL, "\n", &lines)) {
        double *row = out->of[strtol(strsep(&line, ",") + 1, NULL, 10)];
        strsep(&line, ",");
        strsep(&line, ",");
        for (int c = 0; c < TOPICS; c++) row[c] = strtod(strsep(&line, ","), NULL);
    }
    return out;
}

double largest_change(const chances *a, const chances *b, int first, int end)
{
    double largest = 0;
    for (int p = first; p < end; p++)
        for (int c = 0; c < TOPICS; c++) largest = fmax(largest, fabs(a->of[p][c] - b->of[p][c]));
    return largest;
}

void world_disturb_from(world *w, int first)
{
    for (int p = first; p < PAPERS; p++) {
        w->papers[p].noise++;
        world_link(&w->cites, p, p - first, 0);
    }
}
