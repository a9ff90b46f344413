/* The command line: a thin front that uses only the public API. */
#pragma once

#include <kith/kith.h>

#include <jansson.h>
#include <stdio.h>

enum { EXIT_BAD_DATA = 1, EXIT_BAD_USAGE = 2 };

typedef struct {
    const kith_operation *operation;
    kith_options *options;
    const char *inputs[2], *output;
    bool json, quiet, help;
} cli_command;

/* Reads the arguments that follow the command's name. On a mistake, it says so and returns false.
 */
bool cli_parse(char **arguments, cli_command *command);

void cli_help(FILE *stream);
void cli_command_help(const kith_operation *operation);

/* Shows progress and notes on stderr, and lets SIGINT and SIGTERM cancel. */
void cli_progress_start(const cli_command *command);
void cli_progress_finish(void);

/* The signal that cancelled the command, or zero. */
int cli_caught_signal(void);

/* Runs the server until a signal stops it, and returns the exit code. */
int cli_serve(const cli_command *command);

/* Prints a command's report for people. */
void cli_show(const cli_command *command, json_t *report);

/* Like fprintf, but control characters become '?', so that a user's text cannot drive the terminal.
 * A newline that ends the format is kept. */
void cli_print(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));
