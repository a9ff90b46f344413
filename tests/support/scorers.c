#include "support/scorers.h"

static void free_scorer(void *scorer)
{
    kith_scorer_free(scorer);
}

static void free_session(void *session)
{
    kith_session_free(session);
}

kith_status try_scorer(const char *model, const char *graph, const char *precision,
                       kith_scorer **scorer)
{
    kith_options *options;
    assert_ok(kith_options_create("serve", &options));
    if (precision) assert_ok(kith_options_set(options, "precision", precision));
    assert_ok(kith_options_set(options, "threads", "1"));
    if (graph) assert_ok(kith_options_set(options, "graph", graph));
    const kith_status status = kith_scorer_open(model, options, scorer);
    kith_options_free(options);
    return status == KITH_OK ? kith_defer(&test_arena, free_scorer, *scorer) : status;
}

kith_session *session_of(const kith_scorer *scorer)
{
    kith_session *session;
    assert_ok(kith_session_open(scorer, &session));
    assert_ok(kith_defer(&test_arena, free_session, session));
    return session;
}
