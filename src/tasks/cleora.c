/* The Cleora 1.x program: its options and its files. */
#include "base/job.h"
#include "embed/pair.h"
#include "table/vectors.h"
#include "tasks/task.h"

#include <errno.h>
#include <sys/stat.h>

static const kith_option cleora_options[] = {
    KITH_LIST("input", "FILE",
              "-i: hyperedges, one on each line; further files may follow the options"),
    KITH_CHOICE("type", "tsv", "tsv|json", "-t: the input's format"),
    KITH_TEXT("columns", "'A B ...'",
              "-c: names, each after any of complex::, reflexive::, transient:: and ignore::"),
    {"output-dir", KITH_OPTION_TEXT, ".", "FOLDER",
     .help = "-o: it gets a file for each pair of columns"},
    {"relation-name", KITH_OPTION_TEXT, "emb", "NAME", .help = "-r: how the files' names start"},
    KITH_CHOICE("output-format", "textfile", "textfile|numpy", "-f: the output's format"),
    KITH_CHOICE("prepend-field-name", "0", "0|1",
                "-p: 1 puts the column's name before each entity's"),
    {"dimension", KITH_OPTION_INTEGER, "128", "N", 1, 65535, "-d: numbers in a vector"},
    {"number-of-iterations", KITH_OPTION_INTEGER, "4", "N", 0, 255, "-n: steps of propagation"},
    KITH_INTEGER("seed", -0x1p63, 0x1p63, "-s: shifts the starting vectors"),
    KITH_CHOICE("like", "1.2", "1.1|1.2", "the version whose starting vectors to use"),
    KITH_INTEGER("log-every-n", 0, 0x1p63, "-l: has no effect"),
    KITH_CHOICE("in-memory-embedding-calculation", NULL, "0|1", "-e: has no effect"),
    {0},
};

const kith_operation kith_cleora_operation = {
    "cleora",
    "embed hyperedges, with the flags and files of Cleora 1.x",
    {0},
    NULL,
    {cleora_options, kith_job_options},
};

enum { MOST_PAIRS = KITH_MOST_CLEORA_COLUMNS * (KITH_MOST_CLEORA_COLUMNS + 1) / 2 };
enum { VECTORS, ENTITIES, OCCURRENCES, FILES };

typedef struct {
    const kith_task *task;
    kith_device *device;
    kith_hyperedges input;
    int count;
    kith_pair pairs[MOST_PAIRS];
    kith_draft drafts[MOST_PAIRS * FILES];
} run;

static kith_status make_folders(kith_arena *arena, const char *folder)
{
    char *path;
    KITH_TRY(kith_format(arena, &path, "%s/", folder));
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, ACCESSPERMS) != 0 && errno != EEXIST)
            return kith_fail_errno("cannot create %s", path);
    }
    return KITH_OK;
}

/* Cleora spells the last ending so. */
static kith_status add_pair(run *r, const kith_hyperedge_column *first,
                            const kith_hyperedge_column *second)
{
    static const char *const endings[] = {".npy", ".entities", ".occurences"};
    const kith_options *options = r->task->options;
    const json_t *inputs = kith_option_list(options, "input");
    const bool numpy = kith_option_is(options, "output-format", "numpy");
    for (int file = 0; file < (numpy ? FILES : 1); file++) {
        char *path;
        KITH_TRY(kith_format(r->task->arena, &path, "%s/%s__%s__%s.out%s",
                             kith_option_text(options, "output-dir"),
                             kith_option_text(options, "relation-name"), first->name, second->name,
                             numpy ? endings[file] : ""));
        for (size_t i = 0; i < json_array_size(inputs); i++)
            KITH_TRY(kith_check_apart(path, json_string_value(json_array_get(inputs, i))));
        KITH_TRY(kith_draft_begin_file(r->task->arena, path, &r->drafts[r->count * FILES + file]));
        KITH_TRY(kith_json_append(json_object_get(r->task->report, "files"), json_string(path)));
    }
    r->pairs[r->count++] = (kith_pair){.sides = {first, second}};
    return KITH_OK;
}

static kith_status list_pairs(run *r)
{
    const kith_hyperedge_column *end = r->input.columns + r->input.column_count;
    KITH_TRY(kith_json_set(r->task->report, "files", json_array()));
    KITH_TRY(make_folders(r->task->arena, kith_option_text(r->task->options, "output-dir")));
    for (const kith_hyperedge_column *a = r->input.columns; a < end; a++)
        for (const kith_hyperedge_column *b = a; b < end; b++)
            if (!a->ignored && !b->ignored &&
                (a == b ? a->reflexive : !(a->transient && b->transient)))
                KITH_TRY(add_pair(r, a, b));
    return r->count ? kith_drafts_check_apart(r->drafts, r->count * FILES)
                    : kith_fail(KITH_EUSAGE, "--columns has no pair to embed: give two columns, or "
                                             "a complex::reflexive one");
}

static kith_status write_entities(const char *path, const kith_strings *names)
{
    KITH_SCRATCH(scratch);
    kith_file file;
    KITH_TRY(kith_file_create(&scratch, path, &file));
    fputc('[', file.stream);
    for (int64_t i = 0; i < names->count; i++) {
        const kith_text name = kith_string_at(names, i);
        json_t *text = json_stringn(name.bytes, (size_t)name.length);
        if (!text)
            return kith_fail(KITH_EDATA, "entity %lld is not UTF-8 text, which its JSON needs",
                             (long long)i + 1);
        fputs(i ? ",\n  " : "\n  ", file.stream);
        const int failed = json_dumpf(text, file.stream, JSON_ENCODE_ANY);
        json_decref(text);
        if (failed) return kith_fail_errno("cannot write %s", path);
    }
    fputs("\n]", file.stream);
    return kith_file_finish(&file);
}

/* Closes the gaps that transient entities leave in x. */
static kith_status write_pair(const run *r, const kith_pair *pair, kith_matrix x,
                              const kith_draft *drafts)
{
    KITH_SCRATCH(scratch);
    const bool prefixed = kith_option_is(r->task->options, "prepend-field-name", "1");
    kith_string_list list = {0};
    uint32_t *counts;
    KITH_TRY(KITH_ALLOC(&scratch, &counts, pair->count));
    for (int64_t node = 0; node < pair->count; node++) {
        const struct kith_entity *entity = &pair->entities[node];
        if (!entity->written) continue;
        if (list.count < node)
            memcpy(kith_matrix_at(x, list.count, 0), kith_matrix_at(x, node, 0),
                   (size_t)x.cols * sizeof(float));
        counts[list.count] = (uint32_t)fmin(entity->occurrences, UINT32_MAX);
        KITH_TRY(kith_strings_add(&scratch, &list,
                                  kith_text_of(prefixed ? pair->sides[entity->side]->name : "")));
        if (prefixed) KITH_TRY(kith_strings_extend(&scratch, &list, kith_text_of("__")));
        KITH_TRY(kith_strings_extend(&scratch, &list, kith_entity_name(pair, node)));
    }
    const kith_strings names = kith_strings_of(&list);
    x.rows = names.count;
    if (!drafts[ENTITIES].path) return kith_word2vec_write(drafts[VECTORS].path, names, counts, x);
    KITH_TRY(kith_npy_write(drafts[VECTORS].path, x, false));
    KITH_TRY(kith_npy_write(drafts[OCCURRENCES].path,
                            kith_host_matrix(counts, KITH_U32, names.count, 1), true));
    return write_entities(drafts[ENTITIES].path, &names);
}

static kith_status embed_pair(const run *r, kith_pair *pair, const kith_draft *drafts)
{
    KITH_SCRATCH(scratch);
    const kith_options *options = r->task->options;
    const int64_t width = kith_option_integer(options, "dimension"),
                  seed = kith_option_integer(options, "seed");
    kith_matrix x, spare;
    KITH_TRY(kith_pair_build(&scratch, &r->input, pair));
    KITH_TRY(kith_matrix_new(&scratch, r->device, pair->count, width, KITH_F32, &x));
    KITH_TRY(kith_matrix_new(&scratch, r->device, pair->count, width, KITH_F32, &spare));
    kith_pair_start(pair, kith_option_is(options, "like", "1.1"),
                    kith_option_given(options, "seed") ? &seed : NULL, x);
    KITH_TRY(kith_cleora_iterate(
        &pair->walk, (int)kith_option_integer(options, "number-of-iterations"), &x, &spare));
    kith_release(&scratch, spare.data);
    return write_pair(r, pair, x, drafts);
}

static kith_status cleora(const kith_task *task)
{
    const json_t *inputs = kith_option_list(task->options, "input");
    run *r;
    if (!inputs || !kith_option_given(task->options, "columns"))
        return kith_fail(KITH_EUSAGE, "cleora needs an input file and --columns");
    KITH_TRY(KITH_ALLOC(task->arena, &r, 1));
    r->task = task;
    KITH_TRY(kith_device_open(task->arena, "cpu", "fp32", &r->device));
    KITH_TRY(
        kith_hyperedges_begin(task->arena, kith_option_text(task->options, "columns"), &r->input));
    KITH_TRY(list_pairs(r));
    for (size_t i = 0; i < json_array_size(inputs); i++)
        KITH_TRY(kith_hyperedges_read(&r->input, json_string_value(json_array_get(inputs, i)),
                                      kith_option_is(task->options, "type", "json")));
    if (r->input.lines == 0) return kith_fail(KITH_EDATA, "the input has no lines");
    for (int i = 0; i < r->count; i++) {
        KITH_TRY(kith_progress("embedding", i, r->count));
        KITH_TRY(embed_pair(r, &r->pairs[i], r->drafts + (int64_t)i * FILES));
    }
    KITH_TRY(kith_json_set(task->report, "lines", json_integer(r->input.lines)));
    return kith_drafts_publish(r->drafts, r->count * FILES);
}

kith_status kith_cleora(const kith_options *options, char **report)
{
    return kith_task_run(&kith_cleora_operation, (kith_task){.options = options}, cleora, report);
}
