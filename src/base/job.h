/* The running operation of this thread: its threads, memory budget, progress and notes. */
#pragma once

#include "base/json.h"

typedef struct {
    int threads;    /* 0 for all that the process may use */
    int64_t memory; /* in bytes; 0 for most of what it may use */
    kith_listener listener;
    void *user;
    bool shares_memory; /* with other jobs of one operation, so what is left of it is no guide */
    const char *folder; /* for temporary files; NULL for TMPDIR */
} kith_job_settings;

/* Starts a job, which ends when the arena is cleared. */
KITH_NODISCARD kith_status kith_job_begin(kith_arena *arena, const kith_job_settings *settings);

bool kith_job_shares_memory(void);
const char *kith_job_folder(void);

/* What the rest of a job needs, in bytes. */
typedef struct {
    double least_memory; /* beyond what it holds already */
    double ample_memory; /* with this much, it does nothing in slices or on disk */
    double disk;         /* for its output and its temporary files */
} kith_needs;

/* Fails where the needs cannot be met. Otherwise they go into the report and, where they are large,
 * into a note. Only a job's first call counts. */
KITH_NODISCARD kith_status kith_job_foresee(kith_needs needs);

/* The object for the report, or NULL. */
json_t *kith_job_estimate(void);

/* Reports progress, and fails with KITH_ECANCELLED when the listener asks to stop. total is 0 when
 * unknown. A NULL stage repeats the last report, to let the listener cancel. Call it outside
 * parallel regions. */
KITH_NODISCARD kith_status kith_progress(const char *stage, int64_t done, int64_t total);

/* Tells the user something, now through the listener and again in the job's report. A note that
 * was already given is not repeated. */
void kith_job_tell(bool warning, const char *format, ...) KITH_PRINTF(2);
#define kith_note(...) kith_job_tell(false, __VA_ARGS__)
#define kith_warn(...) kith_job_tell(true, __VA_ARGS__)

/* Until the arena is cleared, notes are dropped and progress repeats the last report: for trials
 * whose details would only mislead. */
KITH_NODISCARD kith_status kith_job_hush(kith_arena *arena);

/* The notes so far, as an array that the job owns. */
json_t *kith_job_notes(void);

/* Seconds on a monotonic clock. */
double kith_now(void);
