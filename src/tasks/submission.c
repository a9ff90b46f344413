#include "tasks/submission.h"

#include "base/strings.h"
#include "graph/classes.h"
#include "table/files.h"
#include "table/npz.h"

bool kith_is_submission(const char *path)
{
    return kith_path_ends_with(path, ".npz");
}

kith_status kith_submission_check(const kith_task *task)
{
    static const char *const refused[] = {"top", "probabilities", "min-probability", "split"};
    const int count = KITH_COUNT(refused) - kith_option_is(task->options, "split", "test");
    for (int i = 0; i < count; i++)
        if (kith_option_given(task->options, refused[i]))
            return kith_fail(KITH_EUSAGE,
                             "--%s does not apply to %s: a .npz file is a submission to OGB, with "
                             "one class for each test node",
                             refused[i], task->output);
    return KITH_OK;
}

/* Or -1. */
static int16_t number_of(kith_text name)
{
    int number = 0;
    for (int i = 0; i < name.length; i++) {
        number = 10 * number + name.bytes[i] - '0';
        if (name.bytes[i] < '0' || name.bytes[i] > '9' || number > INT16_MAX) return -1;
    }
    return (int16_t)number;
}

kith_status kith_submission_plan(const kith_task *task, const kith_model *model,
                                 const kith_graph *graph, kith_submission *out)
{
    const kith_strings *classes = &model->protocol.classes;
    if (model->decision.multi)
        return kith_fail(KITH_EDATA, "a submission has one class for each node, but this model "
                                     "gives several: write a table instead");
    KITH_TRY(KITH_ALLOC(task->arena, &out->numbers, classes->count));
    for (int64_t c = 0; c < classes->count; c++) {
        out->numbers[c] = number_of(kith_string_at(classes, c));
        if (out->numbers[c] < 0)
            return kith_fail(KITH_EDATA,
                             "a submission's classes are numbers from 0 to %d, but this model has "
                             "the class '%.*s': write a table instead",
                             INT16_MAX, KITH_SHOW(kith_string_at(classes, c)));
    }
    int64_t tests;
    KITH_TRY(kith_nodes_in(task->arena, graph, 1U << KITH_SPLIT_TEST, false, &out->nodes, &tests));
    if (tests == 0) return kith_fail(KITH_EDATA, "%s has no test nodes to submit", graph->path);

    /* Of every five test nodes, three are test-dev's and the next two test-challenge's. */
    const bool dev = kith_path_ends_with(task->output, "test-dev.npz");
    const bool challenge = kith_path_ends_with(task->output, "test-challenge.npz");
    out->count = 0;
    for (int64_t i = 0; i < tests; i++)
        if (i % 5 < 3 ? !challenge : !dev) out->nodes[out->count++] = out->nodes[i];
    return KITH_OK;
}

kith_status kith_submission_write(const kith_submission *submission, const uint32_t *labels,
                                  const char *path)
{
    KITH_SCRATCH(scratch);
    struct {
        kith_npy_header header;
        int16_t classes[];
    } *file;
    const size_t size = sizeof *file + (size_t)submission->count * sizeof *file->classes;
    KITH_TRY(kith_alloc(&scratch, (void *)&file, 1, size));
    file->header = kith_npy_header_of("<i2", submission->count, -1);
    for (int64_t i = 0; i < submission->count; i++)
        file->classes[i] = submission->numbers[labels[i]];
    return kith_npz_write(path, &(kith_npz_member){"y_pred.npy", file, size}, 1);
}
