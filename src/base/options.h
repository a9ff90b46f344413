/* Option values, checked against their operation's tables. */
#pragma once

#include "base/json.h"

struct kith_options {
    const kith_operation *operation;
    json_t *given; /* name -> checked value, for the options that were set */
    kith_listener listener;
    void *user;
};

/* Rows of an option table. */
#define KITH_CHOICE(name, initial, values, help) \
    {name, KITH_OPTION_CHOICE, initial, values, 0, 0, help}
#define KITH_TEXT(name, word, help) {name, KITH_OPTION_TEXT, NULL, word, 0, 0, help}
#define KITH_LIST(name, word, help) {name, KITH_OPTION_LIST, NULL, word, 0, 0, help}
#define KITH_INTEGER(name, min, max, help) {name, KITH_OPTION_INTEGER, NULL, "N", min, max, help}
#define KITH_NUMBER(name, min, max, help) {name, KITH_OPTION_NUMBER, NULL, "X", min, max, help}

/* The one option that several layers share. */
extern const kith_option kith_seed_options[];

/* Options with nothing set, which the arena owns. */
KITH_NODISCARD kith_status kith_options_init(kith_arena *arena, const kith_operation *operation,
                                             kith_options *out);

/* Sets an option from a JSON value, with the checks of kith_options_set. */
KITH_NODISCARD kith_status kith_options_set_json(kith_options *options, const char *name,
                                                 const json_t *value);

/* Sets an option that was not given to the value that kith chose for it. */
KITH_NODISCARD kith_status kith_option_choose(kith_options *options, const char *name,
                                              double value);
KITH_NODISCARD kith_status kith_option_choose_text(kith_options *options, const char *name,
                                                   const char *value);

bool kith_option_given(const kith_options *options, const char *name);

/* The value that was set, else the table's default, else zero or NULL. */
int64_t kith_option_integer(const kith_options *options, const char *name);
double kith_option_number(const kith_options *options, const char *name);
const char *kith_option_text(const kith_options *options, const char *name);
bool kith_option_flag(const kith_options *options, const char *name);

/* An array of strings, or NULL. */
const json_t *kith_option_list(const kith_options *options, const char *name);

/* The place of a choice's value among its values, or -1 where it has none. */
int kith_option_place(const kith_options *options, const char *name);

/* Whether a choice or text has this value. */
bool kith_option_is(const kith_options *options, const char *name, const char *value);
