/* kith: labels the nodes of large, typed graphs.
 *
 * Every operation takes paths and options, and returns a status. The library never prints, exits
 * or aborts. Different threads may run operations at the same time. */
#ifndef KITH_H
#define KITH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KITH_VERSION "0.1.0"
#define KITH_API __attribute__((visibility("default")))
#define KITH_NODISCARD __attribute__((warn_unused_result))

/* ---- Errors ---- */

typedef enum {
    KITH_OK,
    KITH_EUSAGE,    /* an unknown option, or a value out of range */
    KITH_EDATA,     /* input that is wrong or damaged */
    KITH_EIO,       /* a file or device that cannot be read or written */
    KITH_ENOMEM,    /* the memory budget, or the machine's memory, ran out */
    KITH_ECANCELLED /* the progress callback asked to stop */
} kith_status;

/* Why this thread's latest failing call failed. Valid until the thread's next call. */
KITH_API const char *kith_last_error(void);

/* ---- What the operations accept ---- */

typedef enum {
    KITH_OPTION_FLAG,
    KITH_OPTION_INTEGER,
    KITH_OPTION_NUMBER,
    KITH_OPTION_BYTES, /* a size in binary units, such as 512M or 4G */
    KITH_OPTION_CHOICE,
    KITH_OPTION_TEXT
} kith_option_type;

typedef struct {
    const char *name;
    kith_option_type type;
    const char *initial; /* the default; NULL where kith chooses one */
    const char *values;  /* a choice's values, as "a|b"; otherwise the word that help shows */
    double min, max;     /* for integers and numbers, inclusive */
    const char *help;
} kith_option;

typedef struct {
    const char *name;
    const char *summary;
    const char *inputs[3];         /* what the input paths are called; NULL ends the list */
    const char *output;            /* what the output path is called, or NULL */
    const kith_option *options[8]; /* tables; a NULL name ends a table, and NULL the list */
} kith_operation;

/* The operation at an index from zero, or NULL past the last. */
KITH_API const kith_operation *kith_operation_at(size_t index);

/* An operation's option of that name, or NULL. */
KITH_API const kith_option *kith_operation_option(const kith_operation *operation,
                                                  const char *name);

/* ---- Options ---- */

typedef struct kith_options kith_options;

/* Default options for the named operation. The caller frees *out. */
KITH_API KITH_NODISCARD kith_status kith_options_create(const char *operation, kith_options **out);
KITH_API void kith_options_free(kith_options *options); /* Accepts NULL. */

/* Checks and sets one option from its text. A flag takes "true" or "false". */
KITH_API KITH_NODISCARD kith_status kith_options_set(kith_options *options, const char *name,
                                                     const char *value);

typedef struct {
    const char *stage;   /* what is running; NULL for a note */
    int64_t done, total; /* total is 0 when unknown */
    const char *note;    /* something that the user should know; NULL for progress */
    bool warning;        /* the note casts doubt on the result */
} kith_event;

/* Called on the operation's own thread. Returning false cancels the operation. */
typedef bool (*kith_listener)(const kith_event *event, void *user);
KITH_API void kith_options_listen(kith_options *options, kith_listener listener, void *user);

/* ---- Operations ----
 *
 * options may be NULL for the defaults. Unless report is NULL, *report receives one JSON object
 * that describes the result, for kith_report_free; it is NULL on failure. An output appears only
 * when it is complete. */

KITH_API KITH_NODISCARD kith_status kith_import(const char *source, const char *graph,
                                                const kith_options *options, char **report);
KITH_API KITH_NODISCARD kith_status kith_info(const char *graph_or_model,
                                              const kith_options *options, char **report);
KITH_API KITH_NODISCARD kith_status kith_synth(const char *folder, const kith_options *options,
                                               char **report);
KITH_API KITH_NODISCARD kith_status kith_train(const char *graph, const char *model,
                                               const kith_options *options, char **report);
KITH_API KITH_NODISCARD kith_status kith_predict(const char *model, const char *graph,
                                                 const char *table, const kith_options *options,
                                                 char **report);
KITH_API KITH_NODISCARD kith_status kith_eval(const char *model, const char *graph,
                                              const kith_options *options, char **report);
KITH_API KITH_NODISCARD kith_status kith_condense(const char *graph, const char *condensed,
                                                  const kith_options *options, char **report);
KITH_API KITH_NODISCARD kith_status kith_search(const char *graph, const char *table,
                                                const kith_options *options, char **report);
KITH_API KITH_NODISCARD kith_status kith_export(const char *condensed, const char *path,
                                                const kith_options *options, char **report);
KITH_API KITH_NODISCARD kith_status kith_distill(const char *teacher, const char *graph,
                                                 const char *student, const kith_options *options,
                                                 char **report);
KITH_API KITH_NODISCARD kith_status kith_selftest(const kith_options *options, char **report);

KITH_API void kith_report_free(char *report); /* Accepts NULL. */

#ifdef __cplusplus
}
#endif
#endif
