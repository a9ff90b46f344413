/* The kith program as a child process. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* A line that starts as "-n 2 " runs under mpirun; the test is skipped where there is none.
 * Its stdout goes to the file `output`, and its stderr is the stream that this returns. */
FILE *start_program(const char *line, const char *output, pid_t *child);

/* The exit code, or minus the signal that ended it. *err receives the rest of its stderr. */
int finish_program(FILE *errors, pid_t child, const char **err);

/* Runs a line that must succeed, and gives its peak resident memory. That starts at this process's
 * own, and means nothing under the sanitizers. */
int64_t peak_of(const char *line);
