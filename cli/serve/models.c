/* The current model, and the lending of its sessions. */
#include "serve.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_SESSIONS = 1024 }; /* as many as --threads allows */

struct serve_model {
    kith_scorer *scorer;
    int holders, idle;
    kith_session *sessions[MOST_SESSIONS];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static serve_model *current;

void serve_return(serve_loan loan)
{
    serve_model *model = loan.model;
    if (!model) return;
    pthread_mutex_lock(&lock);
    if (loan.session) model->sessions[model->idle++] = loan.session;
    const bool last = --model->holders == 0;
    pthread_mutex_unlock(&lock);
    if (!last) return;
    while (model->idle) kith_session_free(model->sessions[--model->idle]);
    kith_scorer_free(model->scorer);
    free(model);
}

serve_loan serve_borrow(void)
{
    pthread_mutex_lock(&lock);
    serve_loan loan = {current, kith_scorer_signature(current->scorer),
                       current->idle ? current->sessions[--current->idle] : NULL};
    current->holders++;
    pthread_mutex_unlock(&lock);
    if (!loan.session && kith_session_open(loan.model->scorer, &loan.session) != KITH_OK)
        loan.session = NULL;
    return loan;
}

static void replace(serve_model *model)
{
    pthread_mutex_lock(&lock);
    serve_model *old = current;
    current = model;
    pthread_mutex_unlock(&lock);
    serve_return((serve_loan){.model = old});
}

kith_status serve_load(const char *path, const kith_options *options)
{
    serve_model *model = calloc(1, sizeof *model);
    const kith_status status =
        model ? kith_scorer_open(path, options, &model->scorer) : KITH_ENOMEM;
    if (status != KITH_OK) {
        free(model);
        return status;
    }
    model->holders = 1;
    replace(model);
    return KITH_OK;
}

void serve_unload(void)
{
    replace(NULL);
}
