#include "condense/export.h"
#include "models/lens.h"
#include "tasks/task.h"

#include <string.h>

static const kith_option export_options[] = {
    KITH_TEXT("encode", "GRAPH",
              "write this real graph instead, with the condensed graph's features"),
    {0},
};

const kith_operation kith_export_operation = {
    "export",          "write a condensed graph as NumPy arrays or as tables",  {"GRAPH"},
    "FILE.npz|FOLDER", {export_options, kith_device_options, kith_job_options},
};

static kith_status export(const kith_task *task)
{
    const char *real = kith_option_text(task->options, "encode"),
               *ending = strrchr(task->output, '.');
    const bool arrays = ending && strcasecmp(ending, ".npz") == 0;
    kith_course course;
    kith_graph stored, encoded;
    kith_draft draft;
    if (!arrays && kith_path_exists(task->output))
        return kith_fail(KITH_EIO, "%s exists, and tables go only into a new folder", task->output);
    KITH_TRY(kith_task_course(task, &course));
    if (!course.lens)
        return kith_fail(KITH_EDATA, "%s is not a condensed graph: see kith condense",
                         task->inputs[0]);
    if (real) {
        KITH_TRY(kith_check_apart(task->output, real));
        KITH_TRY(kith_graph_open(task->arena, real, &stored));
        KITH_TRY(
            kith_lens_apply(task->arena, course.device, course.lens, &stored, false, &encoded));
    }
    const kith_graph *graph = real ? &encoded : course.graph;
    KITH_TRY(kith_draft_begin(task->arena, task->output, &draft));
    KITH_TRY(arrays ? kith_export_arrays(graph, &course.lens->protocol.classes, draft.path)
                    : kith_export_tables(graph, draft.path));
    KITH_TRY(kith_draft_publish(&draft));
    return kith_json_set(task->report, "classes",
                         json_incref(json_object_get(course.lens->archive.about, "classes")));
}

kith_status kith_export(const char *condensed, const char *path, const kith_options *options,
                        char **report)
{
    return kith_task_run(&kith_export_operation,
                         (kith_task){.options = options, .inputs = {condensed}, .output = path},
                         export, report);
}
