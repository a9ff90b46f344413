/* Scorers and sessions that last until the test ends. */
#pragma once

#include "support/check.h"

/* graph and precision may be NULL. */
kith_status try_scorer(const char *model, const char *graph, const char *precision,
                       kith_scorer **scorer);
kith_session *session_of(const kith_scorer *scorer);
