/* Flags and help, both from the operations' option tables. */
#include "cli.h"

#include <string.h>

enum { NAME_BYTES = 64, HELP_COLUMN = 36 };

static bool mistake(const cli_command *command, const char *message, const char *detail)
{
    cli_print(stderr, "kith: %s%s; see kith %s --help\n", message, detail,
              command->operation->name);
    return false;
}

static bool *own_flag(cli_command *command, const char *argument)
{
    if (strcmp(argument, "--json") == 0) return &command->json;
    if (strcmp(argument, "--quiet") == 0 || strcmp(argument, "-q") == 0) return &command->quiet;
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0 ? &command->help : NULL;
}

static bool set_option(const cli_command *command, const char *name, const char *value)
{
    return kith_options_set(command->options, name, value) == KITH_OK ||
           mistake(command, kith_last_error(), "");
}

/* An option whose help starts as "-d:" also goes by that letter. */
static const kith_option *option_of_letter(const kith_operation *operation, char letter)
{
    for (const kith_option *option = *operation->options; option->name; option++)
        if (option->help[0] == '-' && option->help[1] == letter && option->help[2] == ':')
            return option;
    return NULL;
}

/* Reads --name VALUE, --name=VALUE, --flag, -o VALUE or -d8, and moves *cursor to the last part
 * of it. */
static bool parse_option(char ***cursor, cli_command *command)
{
    const char *argument = **cursor;
    const bool is_letter = argument[1] != '-';
    const size_t length = is_letter ? 2 : strcspn(argument, "=");
    const char *value = argument[length] ? argument + length + (argument[length] == '=') : NULL;
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%.*s", (int)length, argument);
    const bool output =
        command->operation->output &&
        (!strcmp(name, "--output") || (!strcmp(name, "-o") && (!value || argument[2] == '=')));
    const kith_option *option = is_letter ? option_of_letter(command->operation, name[1])
                                          : kith_operation_option(command->operation, name + 2);
    if (!option && !output) return mistake(command, "unknown option ", is_letter ? argument : name);

    if (!value) value = option && option->type == KITH_OPTION_FLAG ? "true" : *++*cursor;
    if (!value) return mistake(command, "a value must follow ", name);
    if (output) command->output = value;
    return output || set_option(command, option->name, value);
}

bool cli_parse(char **arguments, cli_command *command)
{
    const kith_operation *operation = command->operation;
    int inputs = 0;
    bool only_paths = false;
    for (; *arguments && !command->help; arguments++) {
        const char *argument = *arguments;
        const bool is_path = only_paths || argument[0] != '-' || !argument[1];
        if (is_path && kith_operation_option(operation, "input")) {
            if (!set_option(command, "input", argument)) return false;
        } else if (is_path) {
            if (inputs == sizeof command->inputs / sizeof *command->inputs ||
                !operation->inputs[inputs])
                return mistake(command, "unexpected argument ", argument);
            command->inputs[inputs++] = argument;
        } else if (strcmp(argument, "--") == 0) {
            only_paths = true;
        } else if (own_flag(command, argument)) {
            *own_flag(command, argument) = true;
        } else if (!parse_option(&arguments, command)) {
            return false;
        }
    }
    if (command->help) return true;
    if (operation->inputs[inputs] && *operation->inputs[inputs] != '[')
        return mistake(command, "missing ", operation->inputs[inputs]);
    return !operation->output || command->output || *operation->output == '[' ||
           mistake(command, "missing -o ", operation->output);
}

static int print_usage(FILE *stream, const kith_operation *operation)
{
    int width = fprintf(stream, "kith %s", operation->name);
    for (const char *const *input = operation->inputs; *input; input++)
        width += fprintf(stream, " %s", *input);
    return width + (operation->output ? fprintf(stream, " -o %s", operation->output) : 0);
}

void cli_help(FILE *stream)
{
    const kith_operation *operation;
    fputs("kith labels the nodes of large, typed graphs.\n\n", stream);
    for (size_t i = 0; (operation = kith_operation_at(i)); i++) {
        fputs("  ", stream);
        const int width = print_usage(stream, operation);
        fprintf(stream, "%*s%s\n", HELP_COLUMN - width, "", operation->summary);
    }
    fputs("\nkith COMMAND --help lists a command's options.\n", stream);
}

static void print_option(const kith_option *option)
{
    const int width = printf("  --%s %s", option->name, option->values ? option->values : "");
    printf("%*s %s", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", option->help);
    if (option->initial) printf(" (default: %s)", option->initial);
    putchar('\n');
}

void cli_command_help(const kith_operation *operation)
{
    fputs("usage: ", stdout);
    print_usage(stdout, operation);
    printf(" [OPTION...]\n%s\n\n", operation->summary);
    for (const kith_option *const *table = operation->options; *table; table++)
        for (const kith_option *option = *table; option->name; option++) print_option(option);
    print_option(&(kith_option){.name = "json", .help = "print the report as one JSON object"});
    print_option(&(kith_option){.name = "quiet", .help = "show no progress"});
}
