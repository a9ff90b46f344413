/* A bar with the time left on a terminal, and plain lines elsewhere. */
#include "cli.h"

#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 24 };
#define REDRAW_SECONDS 0.1
#define LINE_SECONDS 10.0

static volatile sig_atomic_t caught;

static struct {
    bool quiet, terminal, drawn;
    char stage[64];
    double started, shown;
} display;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void cli_progress_finish(void)
{
    if (display.drawn) fputs("\r\033[K", stderr);
    display.drawn = false;
}

static void draw(const kith_event *event, double elapsed)
{
    const double share = event->total > 0 ? (double)event->done / (double)event->total : 0;
    cli_progress_finish();
    cli_print(stderr, "%s", display.stage);
    if (event->total > 0 && display.terminal) {
        fputs(" [", stderr);
        for (int i = 0; i < BAR_WIDTH; i++) fputc(i < share * BAR_WIDTH ? '#' : ' ', stderr);
        fputc(']', stderr);
    }
    if (share > 0 && elapsed > 0) {
        const long left = (long)(elapsed / share - elapsed + 0.5);
        fprintf(stderr, " %.0f%%, %ld:%02ld left", 100 * share, left / 60, left % 60);
    }
    if (!display.terminal) fputc('\n', stderr);
    display.drawn = display.terminal;
}

static bool hear(const kith_event *event, void *user)
{
    (void)user;
    if (event->note) {
        cli_progress_finish();
        cli_print(stderr, "%s: %s\n", event->warning ? "warning" : "note", event->note);
    } else if (!display.quiet) {
        const double time = now();
        const bool fresh = strncmp(display.stage, event->stage, sizeof display.stage - 1) != 0;
        if (fresh) {
            snprintf(display.stage, sizeof display.stage, "%s", event->stage);
            display.started = time;
        }
        if (fresh || time - display.shown >= (display.terminal ? REDRAW_SECONDS : LINE_SECONDS)) {
            draw(event, time - display.started);
            display.shown = time;
        }
    }
    return !caught;
}

static void catch_signal(int signal)
{
    caught = signal;
}

int cli_caught_signal(void)
{
    return caught;
}

void cli_progress_start(const cli_command *command)
{
    display.quiet = command->quiet;
    display.terminal = isatty(STDERR_FILENO);
    kith_options_listen(command->options, hear, NULL);

    /* A second signal ends the process at once. */
    const struct sigaction once = {.sa_handler = catch_signal,
                                   .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
}
