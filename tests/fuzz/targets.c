#include "fuzz/targets.h"

#include "base/file.h"
#include "graph/manifest.h"
#include "serve/serve.h"
#include "table/archive.h"
#include "table/npz.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STORED KITH_FIXTURES "/models-v1"
#define GRAPH STORED "/graph.kith"
#define STUDENT STORED "/neighbours-int8.safetensors"

static kith_status load(kith_arena *arena, const char *folder, const char *name, kith_string *out)
{
    char *path;
    KITH_TRY(kith_format(arena, &path, "%s/%s", folder, name));
    return kith_map_file(arena, path, (const void **)&out->bytes, &out->length);
}

static kith_status save(const char *path, kith_string content)
{
    unlink(path);
    return kith_file_save(path, content.bytes, content.length);
}

/* A first byte makes a choice, and the rest is the content. */
static kith_status with_choice(kith_arena *arena, int choice, kith_string *content)
{
    char *bytes;
    KITH_TRY(KITH_ALLOC(arena, &bytes, (int64_t)content->length + 1));
    *bytes = (char)choice;
    memcpy(bytes + 1, content->bytes, content->length);
    *content = (kith_string){bytes, content->length + 1};
    return KITH_OK;
}

static unsigned take_choice(kith_string *input)
{
    if (input->length == 0) return 0;
    input->length--;
    return (unsigned char)*input->bytes++;
}

static void free_options(void *options)
{
    kith_options_free(options);
}

/* settings are names and values in turn, and end in NULL. */
static kith_status options_for(kith_arena *arena, const char *operation,
                               const char *const *settings, kith_options **out)
{
    KITH_TRY(kith_options_create(operation, out));
    KITH_TRY(kith_defer(arena, free_options, *out));
    for (; settings && *settings; settings += 2)
        KITH_TRY(kith_options_set(*out, settings[0], settings[1]));
    KITH_TRY(kith_options_set(*out, "memory", "256M"));
    return kith_options_set(*out, "threads", "1");
}

/* ---- Graph folders: the choice is the file to replace, and zero the manifest ---- */

static const char *array_name(json_t *manifest, unsigned choice)
{
    json_t *arrays = json_object_get(manifest, "arrays");
    void *at = json_object_iter(arrays);
    while (at && --choice) at = json_object_iter_next(arrays, at);
    return at ? json_object_iter_key(at) : NULL;
}

static kith_status seed_graph(kith_arena *arena, int index, kith_string *out)
{
    json_t *manifest;
    KITH_TRY(kith_json_read(arena, GRAPH "/manifest.json", &manifest));
    const char *name = index ? array_name(manifest, (unsigned)index) : "manifest.json";
    if (!name) return KITH_OK;
    KITH_TRY(load(arena, GRAPH, name, out));
    return with_choice(arena, index, out);
}

static kith_status write_graph(unsigned choice, kith_string input)
{
    KITH_SCRATCH(scratch);
    json_t *manifest;
    char *text;
    const char *name;
    mkdir("graph", S_IRWXU);
    KITH_TRY(kith_json_read(&scratch, GRAPH "/manifest.json", &manifest));
    for (unsigned i = 1; (name = array_name(manifest, i)); i++) {
        kith_string content = input;
        if (i != choice) KITH_TRY(load(&scratch, GRAPH, name, &content));
        KITH_TRY(kith_format(&scratch, &text, "graph/%s", name));
        KITH_TRY(save(text, content));
        KITH_TRY(
            kith_json_set(json_object_get(manifest, "arrays"), name,
                          json_string(kith_checksum_of(content.bytes, content.length).digits)));
    }
    if (choice == 0)
        KITH_TRY(
            kith_json_own(&scratch, json_loadb(input.bytes, input.length, 0, NULL), &manifest));
    json_object_del(manifest, "checksum");
    KITH_TRY(kith_json_text(&scratch, manifest, JSON_COMPACT | JSON_SORT_KEYS, &text));
    KITH_TRY(kith_json_set(manifest, "checksum",
                           json_string(kith_checksum_of(text, strlen(text)).digits)));
    KITH_TRY(kith_json_text(&scratch, manifest, 0, &text));
    return save("graph/manifest.json", (kith_string){text, strlen(text)});
}

static kith_status run_graph(kith_string input)
{
    KITH_SCRATCH(scratch);
    kith_options *options;
    const unsigned choice = take_choice(&input);
    KITH_TRY(write_graph(choice, input));
    KITH_TRY(kith_info("graph", NULL, NULL));
    KITH_TRY(options_for(&scratch, "train",
                         (const char *[]){"steps", "1", "width", "4", "content-width", "4",
                                          "cleora-width", "4", NULL},
                         &options));
    KITH_TRY(kith_train("graph", "model", options, NULL));
    KITH_TRY(options_for(&scratch, "eval", NULL, &options));
    return kith_eval(STUDENT, "graph", options, NULL);
}

/* ---- Models ---- */

static kith_status seed_model(kith_arena *arena, int index, kith_string *out)
{
    static const char *const names[] = {"neighbours-int8", "gcn", "sketch", "rgat",
                                        "cleora-sign",     "lp"};
    char *name;
    if (index >= KITH_COUNT(names)) return KITH_OK;
    KITH_TRY(kith_format(arena, &name, "%s.safetensors", names[index]));
    return load(arena, STORED, name, out);
}

static kith_status run_model(kith_string input)
{
    static const char key[] = "\"checksum\":\"";
    KITH_SCRATCH(scratch);
    kith_archive archive;
    kith_options *options;
    kith_scorer *scorer;
    kith_session *session = NULL;
    char *bytes;
    KITH_TRY(KITH_ALLOC(&scratch, &bytes, (int64_t)(input.length + sizeof archive.checksum)));
    input.bytes = memcpy(bytes, input.bytes, input.length);
    KITH_TRY(save("model", input));
    char *sum = memmem(bytes, input.length, key, strlen(key));
    if (kith_archive_open(&scratch, "model", &archive) != KITH_OK && sum && *archive.checksum) {
        memcpy(sum + strlen(key), archive.checksum, sizeof archive.checksum - 1);
        KITH_TRY(save("model", input));
    }
    KITH_TRY(options_for(&scratch, "serve", NULL, &options));
    if (kith_scorer_open("model", options, &scorer) == KITH_OK &&
        kith_session_open(scorer, &session) == KITH_OK)
        kith_session_free(session);
    kith_scorer_free(scorer);
    KITH_TRY(kith_info("model", NULL, NULL));
    KITH_TRY(options_for(&scratch, "eval", NULL, &options));
    return kith_eval("model", GRAPH, options, NULL);
}

/* ---- NumPy files: the choice is the array of a sparse matrix to replace, and zero a dense one
 * ---- */

enum { SPARSE_PARTS = 5 };

static kith_status sparse_part(kith_arena *arena, int index, kith_npz_member *out)
{
    static const struct {
        const char *name, *type;
        int64_t count;
        int32_t values[3];
    } parts[SPARSE_PARTS] = {{"format.npy", "<U3", 1, {'c', 's', 'r'}},
                             {"shape.npy", "<i4", 2, {2, 4}},
                             {"indptr.npy", "<i4", 3, {0, 1, 3}},
                             {"indices.npy", "<i4", 3, {2, 3, 0}},
                             {"data.npy", "<f4", 3, {1 << 30, 1 << 29, 1 << 28}}};
    const kith_npy_header header = kith_npy_header_of(parts[index].type, parts[index].count, -1);
    const size_t size = sizeof(int32_t) * (size_t)(index ? parts[index].count : 3);
    char *bytes;
    KITH_TRY(KITH_ALLOC(arena, &bytes, (int64_t)(sizeof header + size)));
    memcpy(mempcpy(bytes, &header, sizeof header), parts[index].values, size);
    *out = (kith_npz_member){parts[index].name, bytes, sizeof header + size};
    return KITH_OK;
}

static kith_status seed_numpy(kith_arena *arena, int index, kith_string *out)
{
    kith_npz_member part;
    if (index > SPARSE_PARTS) return KITH_OK;
    KITH_TRY(sparse_part(arena, (index + SPARSE_PARTS - 1) % SPARSE_PARTS, &part));
    *out = (kith_string){part.bytes, part.size};
    return with_choice(arena, index, out);
}

static kith_status run_numpy(kith_string input)
{
    KITH_SCRATCH(scratch);
    const unsigned choice = take_choice(&input) % (SPARSE_PARTS + 1);
    kith_npz_member parts[SPARSE_PARTS];
    if (choice == 0) {
        KITH_TRY(save("dense.npy", input));
        return kith_npy_read(&scratch, "dense.npy", &(kith_dense){0});
    }
    for (int i = 0; i < SPARSE_PARTS; i++) KITH_TRY(sparse_part(&scratch, i, &parts[i]));
    parts[choice - 1].bytes = input.bytes;
    parts[choice - 1].size = input.length;
    unlink("sparse.npz");
    KITH_TRY(kith_npz_write("sparse.npz", parts, SPARSE_PARTS));
    return kith_npz_read(&scratch, "sparse.npz", &(kith_csr){0});
}

/* ---- Hyperedges: the choice has a bit for each format ---- */

static kith_status seed_hyperedges(kith_arena *arena, int index, kith_string *out)
{
    const char *text = index % 2 ? "{\"a\": [\"x\", 2], \"b\": \"y\", \"c\": null}\n"
                                 : "x y\tu\tp q\r\n1 2 3 4 5 6 7 8 9 x\tv\tq\n";
    if (index >= 4) return KITH_OK;
    *out = (kith_string){text, strlen(text)};
    return with_choice(arena, index, out);
}

static kith_status run_hyperedges(kith_string input)
{
    KITH_SCRATCH(scratch);
    const unsigned choice = take_choice(&input);
    kith_options *options;
    KITH_TRY(save("lines", input));
    KITH_TRY(options_for(&scratch, "cleora",
                         (const char *[]){"input", "lines", "columns",
                                          "complex::reflexive::a transient::b complex::c",
                                          "dimension", "3", "type", choice & 1 ? "json" : "tsv",
                                          "output-format", choice & 2 ? "numpy" : "textfile", NULL},
                         &options));
    return kith_cleora(options, NULL);
}

/* ---- Request bodies: the choice is how many bytes at the end are binary ---- */

#define IDS "{'name':'id','datatype':'BYTES','shape':[2],'data':['p1','p2']}"
#define COLUMNS                                                          \
    "{'name':'title','datatype':'BYTES','shape':[1],'data':['a b']},"    \
    "{'name':'venue','datatype':'BYTES','shape':[1,1],'data':[[null]]}," \
    "{'name':'pages','datatype':'FP64','shape':[1],'data':[7]},"         \
    "{'name':'cites','datatype':'BYTES','shape':[1],'data':['p1;p2']},"

static kith_status seed_request(kith_arena *arena, int index, kith_string *out)
{
    static const char *const bodies[] = {
        "{'id':'1','inputs':[" COLUMNS
        "{'name':'writes','datatype':'BYTES','shape':[1,2],'data':['a1','']}]}",
        "{'parameters':{'binary_data_output':true},'inputs':[" COLUMNS
        "{'name':'writes','datatype':'BYTES','shape':[1],'parameters':{'binary_data_size':6}}]}\2~~"
        "~a1",
        "{'outputs':[{'name':'label'}],'inputs':[" IDS "]}"};
    char *text;
    if (index >= KITH_COUNT(bodies)) return KITH_OK;
    KITH_TRY(kith_format(arena, &text, "%s", bodies[index]));
    *out = (kith_string){text, strlen(text)};
    for (; *text; text++)
        if (strchr("'~", *text)) *text = *text == '~' ? '\0' : '"';
    return with_choice(arena, index == 1 ? 6 : 0, out);
}

static kith_status run_request(kith_string input)
{
    static bool loaded;
    KITH_SCRATCH(scratch);
    const size_t binary = take_choice(&input);
    kith_options *options;
    KITH_TRY(options_for(&scratch, "serve", (const char *[]){"graph", GRAPH, NULL}, &options));
    if (!loaded) KITH_TRY(serve_load(STUDENT, options));
    loaded = true;
    const serve_loan loan = serve_borrow();
    const serve_answer answer = serve_infer(
        loan, "m", input, input.length - (size_t)kith_min((int64_t)binary, (int64_t)input.length));
    serve_return(loan);
    const char *error = json_string_value(json_object_get(answer.json, "error"));
    const kith_status status =
        answer.status == 200 ? KITH_OK : kith_fail(KITH_EDATA, "%s", error ? error : "");
    json_decref(answer.json);
    free(answer.binary);
    return status;
}

const fuzz_target fuzz_targets[] = {
    {"graph", seed_graph, run_graph},       {"model", seed_model, run_model},
    {"numpy", seed_numpy, run_numpy},       {"hyperedges", seed_hyperedges, run_hyperedges},
    {"request", seed_request, run_request},
};
