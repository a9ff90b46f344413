#include "support/program.h"

#include "support/check.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

FILE *start_program(const char *line, const char *output, pid_t *child)
{
    char *arguments[32] = {KITH_PROGRAM}, *rest = test_format("%s", line);
    for (int i = 1; rest && *rest; i++) arguments[i] = strsep(&rest, " ");
    int ends[2];
    posix_spawn_file_actions_t actions;
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY | O_CREAT | O_TRUNC,
                                     S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    assert_int_equal(posix_spawn(child, KITH_PROGRAM, &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return fdopen(ends[0], "r");
}

int finish_program(FILE *errors, pid_t child, const char **err)
{
    char line[1024];
    int status;
    for (*err = ""; fgets(line, sizeof line, errors);) *err = test_format("%s%s", *err, line);
    fclose(errors);
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}
