/* The kith program as a child process. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

/* Its stdout goes to the file `output`, and its stderr is the stream that this returns. */
FILE *start_program(const char *line, const char *output, pid_t *child);

/* The exit code, or minus the signal that ended it. *err receives the rest of its stderr. */
int finish_program(FILE *errors, pid_t child, const char **err);
