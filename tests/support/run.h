/* The public operations, called with a line that reads like the command line's. */
#pragma once

#include "base/json.h"
#include "support/expect.h"

/* As "train g -o m --width 8", with ~ for a space in an option's value. It runs on one thread
 * unless the line says otherwise. */
kith_status run(const char *format, ...) KITH_PRINTF(1);
kith_status run_with_listener(kith_listener listener, void *user, const char *line);

/* A part of the latest run's report, as "scores.test.accuracy" or "members.0.steps". */
json_t *reported(const char *path); /* NULL when it is not there */
double reported_number(const char *path);
const char *reported_text(const char *path);

/* The report's notes, a line each. */
const char *reported_notes(void);

/* Settings that train in milliseconds. */
#define SMALL "--width 32 --steps 60 --batch 64"
#define SMALL_GNN "--width 16 --steps 30 --precision fp32"
#define SMALL_PAPER "--preset paper --width 16 --sketch-depth 4 --sketch-bits 4 --batch 32"
