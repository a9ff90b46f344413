/* Counters, in Prometheus's text format. */
#include "serve.h"

#include <stdatomic.h>
#include <stdio.h>

enum { STATUSES = 600, BUCKETS = 10 };
static const double bounds[BUCKETS] = {25e-6, 50e-6, 1e-4, 25e-5, 5e-4, 1e-3, 5e-3, 0.025, 0.1, 1};

static atomic_ullong requests[STATUSES], durations[BUCKETS + 1], nanoseconds, scored_rows,
    reloads[2];

void serve_count_request(unsigned status, int64_t rows, double seconds)
{
    int bucket = 0;
    while (bucket < BUCKETS && seconds > bounds[bucket]) bucket++;
    requests[status % STATUSES]++;
    durations[bucket]++;
    nanoseconds += (unsigned long long)(seconds * 1e9);
    scored_rows += (unsigned long long)rows;
}

void serve_count_reload(bool succeeded)
{
    reloads[succeeded]++;
}

char *serve_metrics(void)
{
    char *text = NULL;
    size_t size;
    unsigned long long total = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) return NULL;
    fputs("# TYPE kith_requests_total counter\n", out);
    for (int status = 0; status < STATUSES; status++)
        if (requests[status])
            fprintf(out, "kith_requests_total{code=\"%d\"} %llu\n", status, requests[status]);
    fputs("# TYPE kith_request_seconds histogram\n", out);
    for (int i = 0; i < BUCKETS; i++)
        fprintf(out, "kith_request_seconds_bucket{le=\"%g\"} %llu\n", bounds[i],
                total += durations[i]);
    total += durations[BUCKETS];
    fprintf(out, "kith_request_seconds_bucket{le=\"+Inf\"} %llu\nkith_request_seconds_count %llu\n",
            total, total);
    fprintf(out, "kith_request_seconds_sum %.9f\n", (double)nanoseconds / 1e9);
    fprintf(out, "# TYPE kith_rows_total counter\nkith_rows_total %llu\n", scored_rows);
    fprintf(out,
            "# TYPE kith_reloads_total counter\nkith_reloads_total{result=\"failed\"} "
            "%llu\nkith_reloads_total{result=\"loaded\"} %llu\n",
            reloads[0], reloads[1]);
    fclose(out);
    return text;
}
