/* The HTTP server: the Open Inference Protocol over the public scorer. docs/serving.md has its
 * contract. */
#pragma once

#include <kith/kith.h>

#include <jansson.h>

enum { SERVE_MOST_BODY_BYTES = 8 << 20, SERVE_MOST_ROWS = 10000, SERVE_MOST_CELLS = 1 << 20 };

/* What to send. A failure has an error in json, and a success may have bytes after it. */
typedef struct {
    unsigned status;
    json_t *json;
    char *binary;
    size_t binary_size;
    int64_t rows;
} serve_answer;

serve_answer serve_refusal(unsigned status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* One loaded model, with the sessions that are not in use. */
typedef struct serve_model serve_model;

/* Makes the file the current model. On failure the earlier one stays, and kith_last_error has the
 * cause. */
kith_status serve_load(const char *path, const kith_options *options);
void serve_unload(void);

/* A request keeps its model, even if another is loaded meanwhile. session is NULL when memory ran
 * out. */
typedef struct {
    serve_model *model;
    const kith_signature *signature;
    kith_session *session;
} serve_loan;

serve_loan serve_borrow(void);
void serve_return(serve_loan loan);

/* A request's tensors, as kith_score or kith_score_ids takes them. */
typedef struct {
    int count;
    void **columns;
    int64_t rows;
    bool by_id;
} serve_inputs;

/* Strings point into the request and the binary bytes. Its status is zero on success. */
serve_answer serve_read_inputs(const kith_signature *signature, const json_t *request,
                               kith_string binary, serve_inputs *out);
void serve_free_inputs(serve_inputs *inputs);

/* The first json_size bytes of the body are JSON, and the rest binary tensors. */
serve_answer serve_infer(serve_loan loan, const char *name, kith_string body, size_t json_size);
serve_answer serve_metadata(const kith_signature *signature, const char *name);

/* Counters for Prometheus. The caller frees the text. */
void serve_count_request(unsigned status, int64_t rows, double seconds);
void serve_count_reload(bool succeeded);
char *serve_metrics(void);

/* The routes. token is NULL where none is needed. */
typedef struct {
    const char *name, *token;
} serve_site;

struct sockaddr;
struct MHD_Daemon *serve_start(const serve_site *site, const struct sockaddr *address,
                               unsigned threads);
bool serve_is_busy(void);
