/* libkith_mpi.so: all that calls MPI. It is loaded only under a launcher. */
#include "base/ranks.h"

#include <mpi.h>
#include <sched.h>
#include <time.h>

static const char *explain(int code)
{
    static char message[MPI_MAX_ERROR_STRING];
    int length;
    if (code == MPI_SUCCESS) return NULL;
    return MPI_Error_string(code, message, &length) == MPI_SUCCESS ? message : "an unknown error";
}

/* MPI's own wait spins, which would starve a rank that shares the core and is still at work. */
static const char *finish(int code, MPI_Request *request)
{
    const double patient_from = MPI_Wtime() + 0.002;
    int done = 0;
    while (code == MPI_SUCCESS && !done) {
        code = MPI_Test(request, &done, MPI_STATUS_IGNORE);
        if (!done && MPI_Wtime() < patient_from)
            sched_yield();
        else if (!done)
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    return explain(code);
}

static const char *join(int *rank, int *count, int *here)
{
    MPI_Comm machine;
    int provided;
    int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    if (!code) code = MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (!code) code = MPI_Comm_rank(MPI_COMM_WORLD, rank);
    if (!code) code = MPI_Comm_size(MPI_COMM_WORLD, count);
    if (!code)
        code =
            MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    if (!code) code = MPI_Comm_size(machine, here);
    if (!code) code = MPI_Comm_free(&machine);
    return explain(code);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows MPI_Wait, but not MPI_Test. */
static const char *reduce(kith_reduction how, void *data, int count)
{
    const MPI_Datatype types[] = {MPI_FLOAT, MPI_BYTE, MPI_INT64_T};
    const MPI_Op operations[] = {MPI_SUM, MPI_BOR, MPI_MIN};
    MPI_Request request;
    return finish(MPI_Iallreduce(MPI_IN_PLACE, data, count, types[how], operations[how],
                                 MPI_COMM_WORLD, &request),
                  &request);
}

static const char *share(void *data, int bytes, int from)
{
    MPI_Request request;
    return finish(MPI_Ibcast(data, bytes, MPI_BYTE, from, MPI_COMM_WORLD, &request), &request);
}

static const char *pass(void *data, int bytes, int other, bool sends)
{
    MPI_Request request;
    return finish(sends ? MPI_Isend(data, bytes, MPI_BYTE, other, 0, MPI_COMM_WORLD, &request)
                        : MPI_Irecv(data, bytes, MPI_BYTE, other, 0, MPI_COMM_WORLD, &request),
                  &request);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static const char *leave(void)
{
    return explain(MPI_Finalize());
}

const kith_transport kith_mpi = {join, reduce, share, pass, leave};
