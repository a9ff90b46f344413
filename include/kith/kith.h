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
    KITH_OPTION_TEXT,
    KITH_OPTION_LIST /* text that may be given several times */
} kith_option_type;

typedef struct {
    const char *name;
    kith_option_type type;
    const char *initial; /* the default; NULL where kith chooses one */
    const char *values;  /* a choice's values, as "a|b"; otherwise the word that help shows */
    double min, max;     /* for integers and numbers, inclusive */
    const char *help;
} kith_option;

/* A path whose name is in brackets may be left out. */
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

/* An option's value, or else its default, or else zero or NULL. */
KITH_API double kith_options_number(const kith_options *options, const char *name);
KITH_API const char *kith_options_text(const kith_options *options, const char *name);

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
KITH_API KITH_NODISCARD kith_status kith_embed(const char *graph, const char *vectors,
                                               const kith_options *options, char **report);
KITH_API KITH_NODISCARD kith_status kith_cleora(const kith_options *options, char **report);
KITH_API KITH_NODISCARD kith_status kith_selftest(const kith_options *options, char **report);

KITH_API void kith_report_free(char *report); /* Accepts NULL. */

/* ---- Several processes ---- */

/* Under mpirun, loads MPI and joins the other processes. Those that give the same arguments, a list
 * that NULL ends, then share each operation: all call it, on this thread, and rank 0 writes the
 * output. A process whose operation fails must exit without leaving, so that the launcher ends the
 * others. Without a launcher, both do nothing. */
KITH_API KITH_NODISCARD kith_status kith_ranks_join(const char *const *arguments, int *rank);
KITH_API KITH_NODISCARD kith_status kith_ranks_leave(void);

/* ---- Scoring rows, with low latency ---- */

/* UTF-8, with no terminator. */
typedef struct {
    const char *bytes;
    size_t length;
} kith_string;

/* One id for each of a node's edges, in any order. Empty ones are skipped. */
typedef struct {
    const kith_string *ids;
    size_t count;
} kith_id_list;

/* What a column's values are, a row after another. */
typedef enum {
    KITH_INPUT_NUMBER, /* a double; NaN for an empty cell */
    KITH_INPUT_VECTOR, /* `width` floats */
    KITH_INPUT_TEXT,   /* a kith_string of up to KITH_LONGEST_CELL bytes; ';' separates tags */
    KITH_INPUT_IDS     /* a kith_id_list: the neighbours in the relation of that name */
} kith_input_type;

enum { KITH_LONGEST_CELL = 65536 };

typedef struct {
    const char *name;
    kith_input_type type;
    int64_t width;
} kith_input;

typedef struct {
    int input_count; /* zero where the model scores only known ids */
    const kith_input *inputs;
    int64_t class_count;
    const kith_string *classes;
    bool knows_ids;
} kith_signature;

/* A loaded model, which any number of threads may share. Each scores through a session of its own.
 */
typedef struct kith_scorer kith_scorer;
typedef struct kith_session kith_session;

/* The model is a student or an MLP or, with the option "graph", any. The options are those of
 * "serve", or NULL. Its files may change afterwards. */
KITH_API KITH_NODISCARD kith_status kith_scorer_open(const char *model, const kith_options *options,
                                                     kith_scorer **out);
KITH_API const kith_signature *kith_scorer_signature(const kith_scorer *scorer);
KITH_API void kith_scorer_free(kith_scorer *scorer); /* After its sessions. Accepts NULL. */

KITH_API KITH_NODISCARD kith_status kith_session_open(const kith_scorer *scorer,
                                                      kith_session **out);
KITH_API void kith_session_free(kith_session *session); /* Accepts NULL. */

/* Neither allocates, and a row's result does not depend on the other rows. columns has an array for
 * each of the signature's inputs. Both outputs have a row of the classes for each row; `chosen`
 * marks the labels, and may be NULL. */
KITH_API KITH_NODISCARD kith_status kith_score(kith_session *session, const void *const *columns,
                                               int64_t rows, float *probabilities, bool *chosen);
KITH_API KITH_NODISCARD kith_status kith_score_ids(kith_session *session, const kith_string *ids,
                                                   int64_t rows, float *probabilities,
                                                   bool *chosen);

#ifdef __cplusplus
}
#endif
#endif
