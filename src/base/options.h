/* Option values, checked against their operation's tables. */
#pragma once

#include "base/json.h"

struct kith_options {
    const kith_operation *operation;
    json_t *given; /* name -> checked value, for the options that were set */
    kith_listener listener;
    void *user;
};

bool kith_option_given(const kith_options *options, const char *name);

/* The value that was set, else the table's default, else the one that the caller offers. */
int64_t kith_option_integer(const kith_options *options, const char *name, int64_t otherwise);
double kith_option_number(const kith_options *options, const char *name, double otherwise);
const char *kith_option_text(const kith_options *options, const char *name, const char *otherwise);
bool kith_option_flag(const kith_options *options, const char *name);

/* Whether a choice or text has this value. */
bool kith_option_is(const kith_options *options, const char *name, const char *value);
