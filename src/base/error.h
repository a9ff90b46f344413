/* Failing with a status and a message. */
#pragma once

#include <kith/kith.h>

#define KITH_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Returns from the caller when a call fails. Arenas (memory.h) make the early return safe. */
#define KITH_TRY(call)                                \
    do {                                              \
        const kith_status try_status = (call);        \
        if (try_status != KITH_OK) return try_status; \
    } while (0)

/* Records this thread's message and gives the status. A macro, so that analysers see the value. */
#define kith_fail(status, ...) (kith_error_set(__VA_ARGS__), (status))

/* Fails with KITH_EIO, and adds errno's text to the message. */
#define kith_fail_errno(...) (kith_error_set_errno(__VA_ARGS__), KITH_EIO)

/* The arguments may include kith_last_error(), to add context to it. */
void kith_error_set(const char *format, ...) KITH_PRINTF(1);
void kith_error_set_errno(const char *format, ...) KITH_PRINTF(1);
