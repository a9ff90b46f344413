/* Routes, limits and the token, on libmicrohttpd. */
#include "serve.h"

#include <microhttpd.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define JSON_LENGTH "Inference-Header-Content-Length"

/* Connections past the limit get 429, up to twice as many. */
enum { MOST_CONNECTIONS = 480, IDLE_SECONDS = 30, MOST_HELD_BYTES = 256 << 20 };

static atomic_int connections, open_requests;
static atomic_size_t held_bytes; /* of all the bodies that are being read */

typedef struct {
    char *body;
    size_t size;
    unsigned refusal; /* a status that was decided while the body came in */
} upload;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Takes over the bytes. json_size is that of their start, where binary tensors follow it. */
static enum MHD_Result send_bytes(struct MHD_Connection *connection, unsigned status,
                                  const char *type, char *bytes, size_t size, size_t json_size)
{
    struct MHD_Response *response =
        bytes ? MHD_create_response_from_buffer(size, bytes, MHD_RESPMEM_MUST_FREE) : NULL;
    char length[24];
    if (!response) {
        free(bytes);
        return MHD_NO;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (json_size && snprintf(length, sizeof length, "%zu", json_size) > 0)
        MHD_add_response_header(response, JSON_LENGTH, length);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    const enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result send_answer(struct MHD_Connection *connection, serve_answer answer,
                                   double started)
{
    char *text = json_dumps(answer.json, JSON_COMPACT | JSON_REAL_PRECISION(9));
    const size_t length = text ? strlen(text) : 0;
    const bool binary = answer.binary != NULL;
    json_decref(answer.json);
    if (text && binary) {
        char *both = malloc(length + answer.binary_size + 1);
        if (both) memcpy(mempcpy(both, text, length), answer.binary, answer.binary_size);
        free(text);
        text = both;
    }
    free(answer.binary);
    serve_count_request(answer.status, answer.rows, now() - started);
    return send_bytes(connection, answer.status,
                      binary ? "application/octet-stream" : "application/json", text,
                      length + answer.binary_size, binary ? length : 0);
}

/* Its time does not depend on where a wrong token differs. */
static bool is_authorised(const serve_site *site, struct MHD_Connection *connection,
                          const char *url)
{
    static const char scheme[] = "Bearer ";
    if (!site->token || strcmp(url, "/v2/health/live") == 0 || strcmp(url, "/v2/health/ready") == 0)
        return true;
    const char *given = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!given || strncasecmp(given, scheme, strlen(scheme)) != 0) return false;
    given += strlen(scheme);
    const size_t length = strlen(site->token);
    unsigned differences = strlen(given) != length;
    for (size_t i = 0; given[i]; i++)
        differences |= (unsigned char)(given[i] ^ site->token[i % length]);
    return differences == 0;
}

/* Moves *path past a prefix that ends at a slash, or at the end. */
static bool step(const char **path, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (strncmp(*path, prefix, length) != 0 || ((*path)[length] && (*path)[length] != '/'))
        return false;
    *path += length + ((*path)[length] == '/');
    return true;
}

static serve_answer infer(const serve_site *site, struct MHD_Connection *connection,
                          const upload *sent)
{
    const char *length = header(connection, JSON_LENGTH),
               *coding = header(connection, MHD_HTTP_HEADER_CONTENT_ENCODING);
    char *end = NULL;
    const size_t json_size = length ? strtoull(length, &end, 10) : sent->size;
    if (coding && strcasecmp(coding, "identity") != 0)
        return serve_refusal(415, "the body must not be compressed");
    if ((end && *end) || json_size > sent->size)
        return serve_refusal(400, JSON_LENGTH " is not within the body");
    const serve_loan loan = serve_borrow();
    const serve_answer answer = serve_infer(
        loan, site->name, (kith_string){sent->body ? sent->body : "", sent->size}, json_size);
    serve_return(loan);
    return answer;
}

static serve_answer describe(const serve_site *site)
{
    const serve_loan loan = serve_borrow();
    const serve_answer answer = serve_metadata(loan.signature, site->name);
    serve_return(loan);
    return answer;
}

static serve_answer found(json_t *json)
{
    return (serve_answer){MHD_HTTP_OK, .json = json};
}

static serve_answer route(const serve_site *site, struct MHD_Connection *connection,
                          const char *path, const char *method, const upload *sent)
{
    if (!step(&path, "/v2")) return serve_refusal(404, "the routes start with /v2");
    const bool of_model = step(&path, "models");
    if (of_model && !step(&path, site->name))
        return serve_refusal(404, "the only model is '%s'", site->name);
    if (of_model) step(&path, "versions/1");
    const bool infers = of_model && strcmp(path, "infer") == 0;
    if (strcmp(method, infers ? "POST" : "GET") != 0)
        return serve_refusal(405, "infer takes POST, and the other routes GET");
    if (infers) return infer(site, connection, sent);
    if (of_model && !*path) return describe(site);
    if (of_model && strcmp(path, "ready") == 0)
        return found(json_pack("{ss sb}", "name", site->name, "ready", true));
    if (!*path)
        return found(json_pack("{ss ss s[s]}", "name", "kith", "version", KITH_VERSION,
                               "extensions", "binary_tensor_data"));
    if (!of_model && (strcmp(path, "health/live") == 0 || strcmp(path, "health/ready") == 0))
        return found(json_pack("{sb sb}", "live", true, "ready", true));
    return serve_refusal(404, "there is no such route");
}

static serve_answer refusal_of(unsigned status)
{
    if (status == MHD_HTTP_UNAUTHORIZED) return serve_refusal(status, "a bearer token is needed");
    if (status == MHD_HTTP_TOO_MANY_REQUESTS)
        return serve_refusal(status, "there are too many requests at once");
    return serve_refusal(status, "the body is over %d bytes", SERVE_MOST_BODY_BYTES);
}

/* What the headers alone decide; zero to read on. */
static unsigned judge_headers(const serve_site *site, struct MHD_Connection *connection,
                              const char *url)
{
    const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (connections > MOST_CONNECTIONS) return MHD_HTTP_TOO_MANY_REQUESTS;
    if (!is_authorised(site, connection, url)) return MHD_HTTP_UNAUTHORIZED;
    return length && strtoull(length, NULL, 10) > SERVE_MOST_BODY_BYTES ? MHD_HTTP_CONTENT_TOO_LARGE
                                                                        : 0;
}

/* An answer must wait for the body's end, so a refused one is read and dropped. */
static void receive(upload *sent, const char *bytes, size_t size)
{
    if (sent->refusal) return;
    if (sent->size + size > SERVE_MOST_BODY_BYTES) {
        sent->refusal = MHD_HTTP_CONTENT_TOO_LARGE;
        return;
    }
    char *grown =
        held_bytes + size > MOST_HELD_BYTES ? NULL : realloc(sent->body, sent->size + size);
    if (!grown) {
        sent->refusal = MHD_HTTP_TOO_MANY_REQUESTS;
        return;
    }
    memcpy(grown + sent->size, bytes, size);
    sent->body = grown;
    sent->size += size;
    held_bytes += size;
}

static enum MHD_Result handle(void *site, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *bytes,
                              size_t *size, void **state)
{
    const double started = now();
    upload *sent = *state;
    (void)version;
    if (!sent) {
        const unsigned refusal = judge_headers(site, connection, url);
        if (refusal) return send_answer(connection, refusal_of(refusal), started);
        *state = calloc(1, sizeof *sent);
        open_requests += *state != NULL;
        return *state ? MHD_YES : MHD_NO;
    }
    if (*size) {
        receive(sent, bytes, *size);
        *size = 0;
        return MHD_YES;
    }
    if (sent->refusal) return send_answer(connection, refusal_of(sent->refusal), started);
    if (strcmp(url, "/metrics") != 0)
        return send_answer(connection, route(site, connection, url, method, sent), started);
    char *text = serve_metrics();
    return send_bytes(connection, MHD_HTTP_OK, "text/plain; version=0.0.4", text,
                      text ? strlen(text) : 0, 0);
}

static void forget(void *user, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode why)
{
    upload *sent = *state;
    (void)user, (void)connection, (void)why;
    if (!sent) return;
    held_bytes -= sent->size;
    open_requests--;
    free(sent->body);
    free(sent);
    *state = NULL;
}

static void count_connection(void *user, struct MHD_Connection *connection, void **context,
                             enum MHD_ConnectionNotificationCode what)
{
    (void)user, (void)connection, (void)context;
    connections += what == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1;
}

bool serve_is_busy(void)
{
    return open_requests > 0;
}

struct MHD_Daemon *serve_start(const serve_site *site, const struct sockaddr *address,
                               unsigned threads)
{
    const unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC | MHD_USE_TURBO |
                           (address->sa_family == AF_INET6 ? MHD_USE_IPv6 : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, handle, (void *)site, MHD_OPTION_SOCK_ADDR,
                            address, MHD_OPTION_THREAD_POOL_SIZE, threads > 1 ? threads : 0,
                            MHD_OPTION_CONNECTION_LIMIT, 2U * MOST_CONNECTIONS,
                            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                            MHD_OPTION_NOTIFY_COMPLETED, forget, NULL, MHD_OPTION_NOTIFY_CONNECTION,
                            count_connection, NULL, MHD_OPTION_END);
}
