#include "support/run.h"

#include "base/options.h"

#include <stdlib.h>
#include <string.h>

static json_t *report;

static kith_status call(const char *name, const char *const *inputs, const char *output,
                        const kith_options *options, char **text)
{
    if (strcmp(name, "import") == 0) return kith_import(inputs[0], output, options, text);
    if (strcmp(name, "info") == 0) return kith_info(inputs[0], options, text);
    if (strcmp(name, "synth") == 0) return kith_synth(output, options, text);
    if (strcmp(name, "train") == 0) return kith_train(inputs[0], output, options, text);
    if (strcmp(name, "eval") == 0) return kith_eval(inputs[0], inputs[1], options, text);
    if (strcmp(name, "condense") == 0) return kith_condense(inputs[0], output, options, text);
    if (strcmp(name, "search") == 0) return kith_search(inputs[0], output, options, text);
    if (strcmp(name, "export") == 0) return kith_export(inputs[0], output, options, text);
    if (strcmp(name, "distill") == 0)
        return kith_distill(inputs[0], inputs[1], output, options, text);
    if (strcmp(name, "embed") == 0) return kith_embed(inputs[0], output, options, text);
    if (strcmp(name, "cleora") == 0) return kith_cleora(options, text);
    assert_string_equal(name, "predict");
    return kith_predict(inputs[0], inputs[1], output, options, text);
}

static void free_options(void *options)
{
    kith_options_free(options);
}

static char *next_word(char **rest)
{
    return strtok_r(NULL, " ", rest);
}

kith_status run_with_listener(kith_listener listener, void *user, const char *line)
{
    char *rest, *text;
    const char *name = strtok_r(test_format("%s", line), " ", &rest);
    const char *inputs[2] = {0}, *output = NULL;
    kith_options *options;
    assert_ok(kith_options_create(name, &options));
    assert_ok(kith_defer(&test_arena, free_options, options));
    assert_ok(kith_options_set(options, "threads", "1"));
    kith_options_listen(options, listener, user);
    report = NULL;
    for (const char *word = next_word(&rest); word; word = next_word(&rest)) {
        if (strcmp(word, "-o") == 0) {
            output = next_word(&rest);
        } else if (word[0] == '-') {
            const kith_option *option = kith_operation_option(options->operation, word + 2);
            const bool flag = option && option->type == KITH_OPTION_FLAG;
            char *value = flag ? test_format("true") : next_word(&rest);
            for (char *space = value; space && (space = strchr(space, '~'));) *space = ' ';
            KITH_TRY(kith_options_set(options, word + 2, value));
        } else {
            inputs[inputs[0] != NULL] = word;
        }
    }
    const kith_status status = call(name, inputs, output, options, &text);
    assert_true((status == KITH_OK) == (text != NULL));
    if (text) assert_ok(kith_json_own(&test_arena, json_loads(text, 0, NULL), &report));
    kith_report_free(text);
    return status;
}

kith_status run(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    return run_with_listener(NULL, NULL, line);
}

json_t *reported(const char *path)
{
    char *rest;
    json_t *value = report;
    for (const char *key = strtok_r(test_format("%s", path), ".", &rest); key;
         key = strtok_r(NULL, ".", &rest))
        value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10))
                                     : json_object_get(value, key);
    return value;
}

double reported_number(const char *path)
{
    if (!json_is_number(reported(path))) fail_msg("the report has no number at %s", path);
    return json_number_value(reported(path));
}

const char *reported_text(const char *path)
{
    const char *text = json_string_value(reported(path));
    return text ? text : "(no text)";
}

const char *reported_notes(void)
{
    const char *text = "";
    for (size_t i = 0; i < json_array_size(reported("notes")); i++)
        text = test_format("%s%s\n", text, reported_text(test_format("notes.%zu", i)));
    return text;
}
