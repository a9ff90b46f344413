#include "base/options.h"

#include "base/array.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const kith_option kith_seed_options[] = {
    {"seed", KITH_OPTION_INTEGER, "0", "N", 0, 0x1p53, "seed of every random choice"},
    {0},
};

kith_status kith_options_init(kith_arena *arena, const kith_operation *operation, kith_options *out)
{
    *out = (kith_options){.operation = operation};
    return kith_json_own(arena, json_object(), &out->given);
}

const kith_option *kith_operation_option(const kith_operation *operation, const char *name)
{
    for (int t = 0; t < KITH_COUNT(operation->options) && operation->options[t]; t++)
        for (const kith_option *option = operation->options[t]; option->name; option++)
            if (strcmp(option->name, name) == 0) return option;
    return NULL;
}

static int place_among(const char *choices, const char *text)
{
    int place = 0;
    for (const char *choice = choices;; choice++, place++) {
        const size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncmp(choice, text, length) == 0) return place;
        choice += length;
        if (!*choice) return -1;
    }
}

/* "4G", "1.5GiB" or "512m"; 0 for anything else. */
static int64_t parse_bytes(const char *text)
{
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
        end++;
    }
    const bool ended = !*end || strcasecmp(end, "B") == 0 || strcasecmp(end, "iB") == 0;
    return ended && bytes >= 1 && bytes < 0x1p62 ? (int64_t)bytes : 0;
}

static kith_status parse_number(const kith_option *option, const char *text, json_t **value)
{
    const bool whole = option->type == KITH_OPTION_INTEGER;
    char *end;
    errno = 0;
    const long long integer = whole ? strtoll(text, &end, 10) : 0;
    const double number = whole ? (double)integer : strtod(text, &end);
    if (errno || end == text || *end || !(number >= option->min && number <= option->max))
        return kith_fail(KITH_EUSAGE, "--%s takes a %s from %.15g to %.15g, not '%s'", option->name,
                         whole ? "whole number" : "number", option->min, option->max, text);
    *value = whole ? json_integer(integer) : json_real(number);
    return KITH_OK;
}

static kith_status parse(const kith_option *option, const char *text, json_t **value)
{
    switch (option->type) {
    case KITH_OPTION_INTEGER:
    case KITH_OPTION_NUMBER: return parse_number(option, text, value);
    case KITH_OPTION_FLAG:
        if (place_among("true|false", text) < 0)
            return kith_fail(KITH_EUSAGE, "--%s is true or false, not '%s'", option->name, text);
        *value = json_boolean(text[0] == 't');
        return KITH_OK;
    case KITH_OPTION_BYTES:
        if (!parse_bytes(text))
            return kith_fail(KITH_EUSAGE, "--%s takes a size such as 512M or 4G, not '%s'",
                             option->name, text);
        *value = json_integer(parse_bytes(text));
        return KITH_OK;
    case KITH_OPTION_CHOICE:
        if (place_among(option->values, text) < 0)
            return kith_fail(KITH_EUSAGE, "--%s takes %s, not '%s'", option->name, option->values,
                             text);
        break;
    case KITH_OPTION_TEXT:
    case KITH_OPTION_LIST: break;
    }
    *value = json_string(text);
    return *value ? KITH_OK : kith_fail(KITH_EUSAGE, "--%s takes UTF-8 text", option->name);
}

kith_status kith_options_set(kith_options *options, const char *name, const char *value)
{
    if (!options || !name || !value)
        return kith_fail(KITH_EUSAGE, "options, a name and a value are required");
    const kith_option *option = kith_operation_option(options->operation, name);
    if (!option)
        return kith_fail(KITH_EUSAGE, "%s has no option --%s", options->operation->name, name);
    json_t *parsed;
    KITH_TRY(parse(option, value, &parsed));
    if (option->type != KITH_OPTION_LIST) return kith_json_set(options->given, name, parsed);
    json_t *list = json_object_get(options->given, name);
    return list ? kith_json_append(list, parsed)
                : kith_json_set(options->given, name, json_pack("[o]", parsed));
}

kith_status kith_options_set_json(kith_options *options, const char *name, const json_t *value)
{
    if (json_is_string(value)) return kith_options_set(options, name, json_string_value(value));
    KITH_SCRATCH(scratch);
    char *text;
    KITH_TRY(kith_json_text(&scratch, value, JSON_ENCODE_ANY, &text));
    return kith_options_set(options, name, text);
}

kith_status kith_option_choose(kith_options *options, const char *name, double value)
{
    if (kith_option_given(options, name)) return KITH_OK;
    const bool whole = kith_operation_option(options->operation, name)->type == KITH_OPTION_INTEGER;
    return kith_json_set(options->given, name,
                         whole ? json_integer((json_int_t)value) : json_real(value));
}

kith_status kith_option_choose_text(kith_options *options, const char *name, const char *value)
{
    return kith_option_given(options, name) ? KITH_OK : kith_options_set(options, name, value);
}

void kith_options_listen(kith_options *options, kith_listener listener, void *user)
{
    options->listener = listener;
    options->user = user;
}

bool kith_option_given(const kith_options *options, const char *name)
{
    return json_object_get(options->given, name) != NULL;
}

const char *kith_option_text(const kith_options *options, const char *name)
{
    const char *given = json_string_value(json_object_get(options->given, name));
    if (given) return given;
    const kith_option *option = kith_operation_option(options->operation, name);
    return option ? option->initial : NULL;
}

double kith_option_number(const kith_options *options, const char *name)
{
    const json_t *given = json_object_get(options->given, name);
    if (given) return json_number_value(given);
    const char *initial = kith_option_text(options, name);
    return initial ? strtod(initial, NULL) : 0;
}

int64_t kith_option_integer(const kith_options *options, const char *name)
{
    const json_t *given = json_object_get(options->given, name);
    if (given) return json_integer_value(given);
    const char *initial = kith_option_text(options, name);
    return initial ? strtoll(initial, NULL, 10) : 0;
}

bool kith_option_flag(const kith_options *options, const char *name)
{
    return json_is_true(json_object_get(options->given, name));
}

const json_t *kith_option_list(const kith_options *options, const char *name)
{
    return json_object_get(options->given, name);
}

int kith_option_place(const kith_options *options, const char *name)
{
    const char *text = kith_option_text(options, name);
    return text ? place_among(kith_operation_option(options->operation, name)->values, text) : -1;
}

bool kith_option_is(const kith_options *options, const char *name, const char *value)
{
    const char *text = kith_option_text(options, name);
    return text && strcmp(text, value) == 0;
}

double kith_options_number(const kith_options *options, const char *name)
{
    return kith_option_flag(options, name) ? 1 : kith_option_number(options, name);
}

const char *kith_options_text(const kith_options *options, const char *name)
{
    return kith_option_text(options, name);
}
