#include "support/program.h"

#include "support/check.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

FILE *start_program(const char *line, const char *output, pid_t *child)
{
    char *arguments[32] = {0}, *rest = test_format("%s", line);
    int count = 0;
    if (strncmp(line, "-n ", 3) == 0) {
/* MPICH reads past a buffer of its own as it starts, which AddressSanitizer stops. */
#if defined(KITH_MPIRUN) && !defined(__SANITIZE_ADDRESS__)
        arguments[count++] = KITH_MPIRUN;
#else
        skip();
#endif
        while (count < 3) arguments[count++] = strsep(&rest, " ");
    }
    arguments[count++] = KITH_PROGRAM;
    while (rest && *rest) arguments[count++] = strsep(&rest, " ");
    int ends[2];
    posix_spawn_file_actions_t actions;
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY | O_CREAT | O_TRUNC,
                                     S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    assert_int_equal(posix_spawn(child, arguments[0], &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return fdopen(ends[0], "r");
}

static struct rusage usage;

int finish_program(FILE *errors, pid_t child, const char **err)
{
    char line[1024];
    int status;
    for (*err = ""; fgets(line, sizeof line, errors);) *err = test_format("%s%s", *err, line);
    fclose(errors);
    assert_int_equal(wait4(child, &status, 0, &usage), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int64_t peak_of(const char *line)
{
    const char *err;
    pid_t child;
    FILE *errors = start_program(line, "/dev/null", &child);
    if (finish_program(errors, child, &err) != 0) fail_msg("%s: %s", line, err);
    return usage.ru_maxrss << 10;
}
