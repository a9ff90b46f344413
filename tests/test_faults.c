/* Every writing command when memory runs out, the disk fills, or the process is killed. The library
 * is linked here with its allocations wrapped. */
#include "base/file.h"
#include "support/program.h"
#include "support/shop.h"
#include "tasks/task.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* Each writes into the folder "out". The second path is a file of its output. */
static const char *const commands[][2] = {
    {"import graph.json -o out/g", "out/g/manifest.json"},
    {"import --nodes nodes.csv --edges edges.csv --label label -o out/g", "out/g/manifest.json"},
    {"synth -o out/tables --scale 0.000001", "out/tables/graph.json"},
    {"synth -o out/mag --layout mag240m --scale 0.000001", "out/mag/split_dict.pt"},
    {"import out/mag -o out/g", "out/g/manifest.json"},
    {"train graph -o out/m --steps 2 --width 8 --content-width 4 --cleora-width 8", "out/m"},
    {"train graph -o out/m --model gat --batch 16 --steps 2 --width 8", "out/m"},
    {"predict model graph -o out/p.csv --probabilities", "out/p.csv"},
    {"predict model graph -o out/p.parquet --int8 --prune 0.5", "out/p.parquet"},
    {"distill model graph -o out/m --student neighbours --steps 2 --width 8 --content-width 4 "
     "--folds 2 --int8",
     "out/m"},
    {"condense graph -o out/g --nodes 6 --method random", "out/g/manifest.json"},
    {"export small -o out/small.npz", "out/small.npz"},
    {"embed graph -o out/v.npy --dim 8 --whiten --save out/state", "out/v.npy"},
    {"embed graph -o out/v.txt --dim 8", "out/v.txt"},
    {"cleora --input lines.tsv --columns complex::reflexive::a --output-dir out",
     "out/emb__a__a.out"},
};

static _Atomic int64_t made, failing; /* allocations */
static _Thread_local bool armed;

static bool fails(void)
{
    if (!armed || ++made != failing) return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN: the linker chooses these names. */
#define WRAP(type, name, refusal, parameters, arguments)    \
    type __real_##name parameters;                          \
    type __wrap_##name parameters;                          \
    type __wrap_##name parameters                           \
    {                                                       \
        return fails() ? refusal : __real_##name arguments; \
    }
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(int, posix_memalign, ENOMEM, (void **out, size_t unit, size_t size), (out, unit, size))
WRAP(int, vasprintf, -1, (char **out, const char *format, va_list list), (out, format, list))
WRAP(FILE *, open_memstream, NULL, (char **text, size_t *size), (text, size))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int use, int flags, int file, off_t offset),
     (at, size, use, flags, file, offset))

/* Jansson's parser overruns its buffer when that cannot grow, so a parse fails as a whole. */
__typeof__(json_loadb) __real_json_loadb, __wrap_json_loadb;
json_t *__wrap_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error)
{
    const bool was_armed = armed;
    if (error && fails()) return *error = (json_error_t){0}, NULL;
    armed = false;
    json_t *value = __real_json_loadb(text, size, flags, error);
    armed = was_armed;
    return value;
}

/* So that the test's own allocations are spared. */
__typeof__(kith_task_run) __real_kith_task_run, __wrap_kith_task_run;
kith_status __wrap_kith_task_run(const kith_operation *operation, kith_task given,
                                 kith_status (*work)(const kith_task *), char **report)
{
    made = 0;
    armed = true;
    const kith_status status = __real_kith_task_run(operation, given, work, report);
    armed = false;
    return status;
}
/* NOLINTEND */

static void prepare(void)
{
    failing = 0;
    shop_import();
    write_text("lines.tsv", "a b c\nc d\n");
    assert_ok(run("train graph -o model --model sage --steps 2 --width 8"));
    assert_ok(run("condense graph -o small --nodes 6 --method random"));
    assert_ok(run("cleora --input lines.tsv --columns complex::reflexive::a --output-dir out"));
}

typedef struct {
    const char *path, *bytes;
    size_t size;
    int entries;
} output;

static output first_output(int command)
{
    output first = {.path = commands[command][1]};
    failing = 0;
    assert_ok(run("%s", commands[command][0]));
    first.bytes = read_bytes(first.path, &first.size);
    first.entries = count_entries("out");
    return first;
}

static void assert_unchanged(const output *first)
{
    size_t size;
    const char *bytes = read_bytes(first->path, &size);
    if (size != first->size || memcmp(bytes, first->bytes, size) != 0)
        fail_msg("%s changed, with allocation %lld failing", first->path, (long long)failing);
    assert_int_equal(count_entries("out"), first->entries);
}

/* KITH_FAULTS=N tries that many allocations of each command. One that is done without may succeed,
 * but then with the same output. */
TEST(when_an_allocation_fails)
{
    const char *asked = getenv("KITH_FAULTS");
    const int64_t tries = asked ? strtol(asked, NULL, 10) : 12;
    if (tries < 1 || tries > INT32_MAX) {
        fail_msg("KITH_FAULTS must be a positive number");
        return;
    }
    prepare();
    for (int c = 0; c < KITH_COUNT(commands); c++) {
        const output first = first_output(c);
        const int64_t all = made;
        int64_t lead = 0; /* of failures, which count double since scoring retries in halves */
        for (failing = 1; failing <= all; failing += 1 + all / tries) {
            lead += run("%s", commands[c][0]) == KITH_OK ? -1 : 2;
            assert_unchanged(&first);
        }
        assert_true(lead > 0);
    }
    failing = 0;
}

TEST(when_the_disk_is_full)
{
    struct rlimit usual;
    prepare();
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    for (int c = 0; c < KITH_COUNT(commands); c++) {
        const output first = first_output(c);
        const rlim_t limits[] = {0, first.size / 2, first.size - 1};
        for (int i = 0; i < KITH_COUNT(limits); i++) {
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){limits[i], usual.rlim_max});
            const kith_status status = run("%s", commands[c][0]);
            setrlimit(RLIMIT_FSIZE, &usual);
            assert_fails(status, KITH_EIO, "too large");
            assert_unchanged(&first);
        }
    }
}

static bool has_draft(void)
{
    glob_t found;
    const bool any = glob("out/.kith-draft-*/.kith-lock", 0, NULL, &found) == 0;
    globfree(&found);
    return any;
}

TEST(when_the_process_is_killed)
{
    int killed = 0;
    prepare();
    for (int c = 0; c < KITH_COUNT(commands); c++) {
        const output first = first_output(c);
        pid_t child;
        const char *err;
        FILE *errors = start_program(test_format("%s --threads 1", commands[c][0]), "said", &child);
        for (int waits = 0; waits < 5000 && !has_draft(); waits++) usleep(100);
        kill(child, SIGKILL);
        killed += finish_program(errors, child, &err) == -SIGKILL && has_draft();
        {
            KITH_SCRATCH(scratch);
            kith_draft next;
            assert_ok(kith_draft_begin(&scratch, "out/next", &next));
        }
        assert_false(has_draft());
        size_t size;
        assert_memory_equal(read_bytes(first.path, &size), first.bytes, first.size);
    }
    assert_true(killed > 0);
}

TEST(a_live_draft_is_left_alone)
{
    kith_draft first, second;
    assert_ok(kith_draft_begin(&test_arena, "a", &first));
    assert_ok(kith_file_save(first.path, "a", 1));
    assert_ok(kith_draft_begin(&test_arena, "b", &second));
    assert_ok(kith_draft_publish(&first));
    assert_string_equal(read_text("a"), "a");
}

TEST(no_output_replaces_an_input_or_a_folder_of_other_things)
{
    static const char *const lines[] = {
        "import graph.json -o out",
        "import --edges edges.csv -o edges.csv",
        "train graph -o graph/manifest.json",
        "train graph -o out",
        "distill model graph -o model",
        "distill model graph -o out",
        "condense graph -o out --nodes 6",
        "condense graph -o graph --nodes 6",
        "export small -o out",
        "export small -o small",
        "synth -o out",
        "embed graph --save out",
        "embed graph --save graph/manifest.json",
        "cleora --input out/emb__a__a.out --columns complex::reflexive::a --output-dir out"};
    prepare();
    const output first = {"out/emb__a__a.out", read_text("out/emb__a__a.out"),
                          strlen(read_text("out/emb__a__a.out")), 1};
    for (int i = 0; i < KITH_COUNT(lines); i++)
        if (run("%s", lines[i]) == KITH_OK) fail_msg("%s", lines[i]);
    assert_unchanged(&first);
    assert_ok(run("eval model graph"));
    assert_ok(run("import graph.json -o graph"));
}

int main(void)
{
    json_set_alloc_funcs(__wrap_malloc, free);
    const struct CMUnitTest tests[] = {
        CASE(when_an_allocation_fails),
        CASE(when_the_disk_is_full),
        CASE(when_the_process_is_killed),
        CASE(a_live_draft_is_left_alone),
        CASE(no_output_replaces_an_input_or_a_folder_of_other_things),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
