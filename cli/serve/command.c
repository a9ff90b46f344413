/* kith serve: the address, the signals and the server's life. */
#include "cli.h"
#include "serve.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <microhttpd.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} address;

static bool read_address(const char *host, uint16_t port, address *out, bool *loopback)
{
    out->four = (struct sockaddr_in){AF_INET, .sin_port = htons(port)};
    if (inet_pton(AF_INET, host, &out->four.sin_addr) == 1) {
        *loopback = ntohl(out->four.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
        return true;
    }
    out->six = (struct sockaddr_in6){AF_INET6, .sin6_port = htons(port)};
    const bool read = inet_pton(AF_INET6, host, &out->six.sin6_addr) == 1;
    *loopback = IN6_IS_ADDR_LOOPBACK(&out->six.sin6_addr);
    return read;
}

/* The file's name, without its folders and its ending. */
static void name_model(const char *path, char name[PATH_MAX])
{
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/') end--;
    const char *slash = memrchr(path, '/', end), *start = slash ? slash + 1 : path;
    const char *dot = memrchr(start, '.', (size_t)(path + end - start));
    snprintf(name, PATH_MAX, "%.*s", (int)((dot && dot != start ? dot : path + end) - start),
             start);
}

static unsigned count_threads(const kith_options *options)
{
    cpu_set_t allowed;
    const unsigned asked = (unsigned)kith_options_number(options, "threads");
    if (asked) return asked;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : 1;
}

static bool no_stop_is_pending(const kith_event *event, void *user)
{
    sigset_t pending;
    (void)event, (void)user;
    return sigpending(&pending) != 0 ||
           !(sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

static void reload_until_stopped(const cli_command *command, const sigset_t *signals)
{
    for (int caught; sigwait(signals, &caught) == 0 && caught == SIGHUP;) {
        const bool loaded = serve_load(command->inputs[0], command->options) == KITH_OK;
        serve_count_reload(loaded);
        if (!loaded)
            cli_print(stderr, "warning: the earlier model stays, because %s\n", kith_last_error());
        if (loaded && !command->quiet) cli_print(stderr, "reloaded %s\n", command->inputs[0]);
    }
}

/* Requests that have begun get a moment to end. */
static void stop(struct MHD_Daemon *server)
{
    const MHD_socket listener = MHD_quiesce_daemon(server);
    for (int waits = 0; waits < 500 && serve_is_busy(); waits++) usleep(10000);
    MHD_stop_daemon(server);
    if (listener != MHD_INVALID_SOCKET) close(listener);
}

static int listen_and_serve(const cli_command *command, const serve_site *site,
                            const address *where, const sigset_t *signals)
{
    const char *host = kith_options_text(command->options, "host");
    struct MHD_Daemon *server = serve_start(site, &where->any, count_threads(command->options));
    if (!server) {
        cli_print(stderr, "kith: cannot listen on %s, port %.0f: %s\n", host,
                  kith_options_number(command->options, "port"), strerror(errno));
        return EXIT_BAD_DATA;
    }
    const int port = MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port;
    const bool six = where->any.sa_family == AF_INET6;
    if (command->json) {
        json_t *report = json_pack("{ss ss si}", "model", site->name, "host", host, "port", port);
        json_dumpf(report, stdout, JSON_ENSURE_ASCII);
        json_decref(report);
        putchar('\n');
    } else {
        cli_print(stdout, "serving http://%s%s%s:%d/v2/models/%s\n", six ? "[" : "", host,
                  six ? "]" : "", port, site->name);
    }
    fflush(stdout);
    reload_until_stopped(command, signals);
    stop(server);
    return EXIT_SUCCESS;
}

int cli_serve(const cli_command *command)
{
    const char *host = kith_options_text(command->options, "host"), *token = getenv("KITH_TOKEN");
    char name[PATH_MAX];
    const serve_site site = {name, token && *token ? token : NULL};
    address where;
    bool loopback;
    sigset_t signals;
    name_model(command->inputs[0], name);
    if (!read_address(host, (uint16_t)kith_options_number(command->options, "port"), &where,
                      &loopback)) {
        cli_print(stderr, "kith: --host takes an IP address, not '%s'\n", host);
        return EXIT_BAD_USAGE;
    }
    if (!loopback && !site.token && kith_options_number(command->options, "no-token") == 0) {
        cli_print(
            stderr,
            "kith: other machines can reach %s: set KITH_TOKEN to a secret, or give --no-token\n",
            host);
        return EXIT_BAD_USAGE;
    }

    /* Threads inherit the mask, so it is set before loading starts any. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    kith_options_listen(command->options, no_stop_is_pending, NULL);
    const kith_status status = serve_load(command->inputs[0], command->options);
    if (status == KITH_ECANCELLED) return EXIT_SUCCESS;
    if (status != KITH_OK) {
        cli_print(stderr, "kith: %s\n", kith_last_error());
        return status == KITH_EUSAGE ? EXIT_BAD_USAGE : EXIT_BAD_DATA;
    }
    const int code = listen_and_serve(command, &site, &where, &signals);
    serve_unload();
    return code;
}
