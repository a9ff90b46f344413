#include "table/arrow.h"

#include <stdio.h>
#include <string.h>

static void release_batch(void *held)
{
    struct ArrowArray *batch = held;
    batch->release(batch);
}

kith_status kith_arrow_next(kith_arena *arena, struct ArrowArrayStream *stream, const char *source,
                            struct ArrowArray **batch)
{
    KITH_TRY(KITH_ALLOC(arena, batch, 1));
    if (stream->get_next(stream, *batch) != 0)
        return kith_arrow_fail(source, stream->get_last_error(stream));
    if ((*batch)->release) return kith_defer(arena, release_batch, *batch);
    *batch = NULL;
    return KITH_OK;
}

kith_status kith_arrow_fail(const char *source, const char *message)
{
    /* After the cause, DuckDB quotes the query and offers options that kith's users cannot set. */
    static const char *const advice[] = {"Possible ", "\nLINE ", "Try auto-detecting",
                                         "The search space"};
    if (message && strstr(message, "state machine reached an invalid state"))
        message = "it is not valid CSV: look for mixed line endings, or text after a closing quote";
    static const char preamble[] = "pending query result\nError: ";
    if (message && strstr(message, preamble))
        message = strstr(message, preamble) + strlen(preamble);
    char cause[1024];
    snprintf(cause, sizeof cause, "%s", message ? message : "the reader failed");
    for (int i = 0; i < KITH_COUNT(advice); i++) {
        char *start = strstr(cause, advice[i]);
        if (start) *start = '\0';
    }
    kith_error_set("%s", source);
    const char *separator = ": ";
    char *rest;
    for (char *line = strtok_r(cause, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        kith_error_set("%s%s%s", kith_last_error(), separator, line);
        separator = "; ";
    }
    if (strstr(cause, "Out of Memory Error")) return KITH_ENOMEM;
    return strstr(cause, "IO Error") ? KITH_EIO : KITH_EDATA;
}
