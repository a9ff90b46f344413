#include "support/shop.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static kith_string string_of(const char *text)
{
    return (kith_string){text, strlen(text)};
}

const shop *shop_import(void)
{
    shop *s = test_alloc(1, sizeof *s);
    const char *nodes = "id,label,split,price,place,title,tags,brand\n", *edges = "from,to\n";
    for (int i = 0; i < SHOP_ROWS; i++) {
        const int label = i % SHOP_CLASSES;
        s->price[i] = i % 11 ? (double)(label + i % 5) : NAN;
        s->place[i][0] = (float)(label - i % 2);
        s->place[i][1] = (float)(i % 7) / 4;
        s->title[i] =
            string_of(i % 13 ? test_format("Word%d and word%d WORD%d", label, i % 4, label) : "");
        s->tags[i] = string_of(test_format("t%d ; t%d;;", i % 5, label));
        s->brand[i] = string_of(test_format(" b%d ", i % 6));
        nodes = test_format(
            "%sn%d,%c,%s,%s,\"[%g, %g]\",%s,%s,%s\n", nodes, i, 'a' + label,
            i < 40 ? "train" : "valid", isnan(s->price[i]) ? "" : test_format("%g", s->price[i]),
            s->place[i][0], s->place[i][1], s->title[i].bytes, s->tags[i].bytes, s->brand[i].bytes);
        edges = test_format("%sn%d,n%d\n", edges, i, (i + SHOP_CLASSES) % SHOP_ROWS);
    }
    write_text("nodes.csv", nodes);
    write_text("edges.csv", edges);
    write_text(
        "graph.json",
        "{\"nodes\": {\"item\": {\"file\": \"nodes.csv\", \"id\": \"id\", \"label\": \"label\", "
        "\"split\": \"split\", \"features\": {\"price\": \"number\", \"place\": \"vector\", "
        "\"title\": \"text\", \"tags\": \"tags\", \"brand\": \"category\"}}}, \"edges\": "
        "{\"with\": {\"file\": \"edges.csv\", \"from\": \"item\", \"to\": \"item\"}}}");
    assert_ok(run("import graph.json -o graph"));
    memcpy((void *)s->columns,
           (const void *)(const void *[]){s->price, s->place, s->title, s->tags, s->brand},
           sizeof s->columns);
    return s;
}

const float *shop_predict(const char *model)
{
    float *out = test_alloc((int64_t)SHOP_ROWS * SHOP_CLASSES, sizeof *out), *next = out;
    char *lines;
    assert_ok(run("predict %s graph -o chances.csv --probabilities --precision fp32", model));
    strtok_r(read_text("chances.csv"), "\n", &lines);
    for (char *line; (line = strtok_r(NULL, "\n", &lines));) {
        for (int skipped = 0; skipped < 3; skipped++) strsep(&line, ",");
        for (int c = 0; c < SHOP_CLASSES; c++) *next++ = strtof(strsep(&line, ","), NULL);
    }
    return out;
}
