#include "cli.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static kith_status run(const cli_command *command, char **report)
{
    const char *name = command->operation->name, *const *inputs = command->inputs;
    const char *output = command->output;
    const kith_options *options = command->options;
    if (strcmp(name, "import") == 0) return kith_import(inputs[0], output, options, report);
    if (strcmp(name, "info") == 0) return kith_info(inputs[0], options, report);
    if (strcmp(name, "synth") == 0) return kith_synth(output, options, report);
    if (strcmp(name, "train") == 0) return kith_train(inputs[0], output, options, report);
    if (strcmp(name, "predict") == 0)
        return kith_predict(inputs[0], inputs[1], output, options, report);
    if (strcmp(name, "eval") == 0) return kith_eval(inputs[0], inputs[1], options, report);
    if (strcmp(name, "condense") == 0) return kith_condense(inputs[0], output, options, report);
    if (strcmp(name, "search") == 0) return kith_search(inputs[0], output, options, report);
    if (strcmp(name, "export") == 0) return kith_export(inputs[0], output, options, report);
    if (strcmp(name, "distill") == 0)
        return kith_distill(inputs[0], inputs[1], output, options, report);
    if (strcmp(name, "embed") == 0) return kith_embed(inputs[0], output, options, report);
    if (strcmp(name, "cleora") == 0) return kith_cleora(options, report);
    return kith_selftest(options, report);
}

/* Under mpirun, only rank 0 shows progress and the report. */
static int run_and_show(const cli_command *command, char **arguments)
{
    if (strcmp(command->operation->name, "serve") == 0) return cli_serve(command);
    char *text = NULL;
    int rank;
    kith_status status = kith_ranks_join((const char *const *)arguments, &rank);
    if (rank == 0) cli_progress_start(command);
    if (status == KITH_OK) status = run(command, &text);
    if (status == KITH_OK) status = kith_ranks_leave();
    json_t *report = text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    kith_report_free(text);
    cli_progress_finish();
    if (status != KITH_OK) {
        cli_print(stderr, "kith: %s\n", kith_last_error());
        /* Dying of the signal, now that the drafts are gone, lets a calling shell stop too. */
        if (cli_caught_signal()) raise(cli_caught_signal());
        return status == KITH_EUSAGE ? EXIT_BAD_USAGE : EXIT_BAD_DATA;
    }
    if (rank == 0 && command->json) {
        json_dumpf(report, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else if (rank == 0) {
        cli_show(command, report);
    }
    json_decref(report);
    return EXIT_SUCCESS;
}

static int dispatch(int count, char **arguments)
{
    const char *name = count ? arguments[0] : "";
    const bool help = !strcmp(name, "help") || !strcmp(name, "--help") || !strcmp(name, "-h");
    if (count == 0 || (help && count == 1)) {
        cli_help(help ? stdout : stderr);
        return help ? EXIT_SUCCESS : EXIT_BAD_USAGE;
    }
    if (strcmp(name, "--version") == 0) {
        puts("kith " KITH_VERSION);
        return EXIT_SUCCESS;
    }

    cli_command command = {.help = help};
    name = arguments[help];
    for (size_t i = 0; (command.operation = kith_operation_at(i)); i++)
        if (strcmp(command.operation->name, name) == 0) break;
    if (!command.operation || kith_options_create(name, &command.options) != KITH_OK) {
        cli_print(stderr, "kith: there is no command '%s'; see kith --help\n", name);
        return EXIT_BAD_USAGE;
    }
    int code = EXIT_BAD_USAGE;
    if (help || cli_parse(arguments + 1, &command)) {
        if (command.help) cli_command_help(command.operation);
        code = command.help ? EXIT_SUCCESS : run_and_show(&command, arguments);
    }
    kith_options_free(command.options);
    return code;
}

/* Jansson's parser overruns its buffer when that cannot grow, so it must not go on. */
static void *allocate_or_exit(size_t bytes)
{
    void *block = malloc(bytes);
    if (block) return block;
    fputs("kith: out of memory\n", stderr);
    _Exit(EXIT_BAD_DATA);
}

int main(int count, char **arguments)
{
    json_set_alloc_funcs(allocate_or_exit, free);
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error like a full disk */
    const int code = dispatch(count - 1, arguments + 1);
    if (fflush(stdout) == 0 && !ferror(stdout)) return code;
    perror("kith: cannot write the report");
    return EXIT_BAD_DATA;
}
