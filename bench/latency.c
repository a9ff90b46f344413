/* Times a graph network on ten random nodes at a time, on one thread: finding and encoding their
 * neighbourhoods, and then the forward pass. Arguments: MODEL GRAPH, and an option of eval's with
 * its value. */
#include "base/job.h"
#include "base/random.h"
#include "base/sort.h"
#include "tasks/task.h"

enum { NODES = 10, QUERIES = 9 };

static kith_status time_query(const kith_model *model, const kith_setting *setting,
                              const uint32_t *nodes, float *fetch, float *forward)
{
    KITH_SCRATCH(scratch);
    kith_net net = {&scratch, setting->device, NODES, .fixed = true};
    const kith_examples all = {.count = NODES};
    kith_inputs *inputs;
    kith_matrix logits;
    uint32_t batch[NODES];
    double started = kith_now();
    KITH_TRY(model->family->open(&scratch, setting, nodes, NODES, &inputs));
    KITH_TRY(kith_net_finish(&net, inputs->build(inputs, &net, all), false));
    *fetch = (float)(kith_now() - started);
    KITH_TRY(kith_model_load_member(model, 0, &net));
    if (kith_model_is_int8(model)) KITH_TRY(kith_net_make_whole(&scratch, &net));
    /* The first pass also generates oneDNN's code for these sizes. */
    for (int pass = 0; pass < 2; pass++) {
        net.warm = false;
        started = kith_now();
        KITH_TRY(kith_infer_batch(&net, all, 0, batch, &logits));
    }
    *forward = (float)(kith_now() - started);
    return KITH_OK;
}

static kith_status time_queries(const kith_task *task)
{
    kith_device *device;
    kith_model model;
    kith_graph stored, graph;
    kith_survey *survey;
    float fetch[QUERIES], forward[QUERIES];
    KITH_TRY(kith_task_device(task, &device));
    KITH_TRY(kith_task_model_and_graph(task, device, &model, &stored, &graph));
    KITH_TRY(kith_survey_open(task->arena, &graph, &model.protocol, &survey));
    const kith_setting setting = {model.family,  device,         survey,
                                  &model.recipe, &model.archive, .samples = model.samples};
    for (int query = 0; query < QUERIES; query++) {
        uint32_t nodes[NODES];
        for (int i = 0; i < NODES; i++)
            nodes[i] = (uint32_t)kith_below(query, i, graph.labels.of_node.rows);
        KITH_TRY(time_query(&model, &setting, nodes, &fetch[query], &forward[query]));
    }
    printf("{\"fetch\": %g, \"forward\": %g}\n", kith_select(fetch, QUERIES, QUERIES / 2),
           kith_select(forward, QUERIES, QUERIES / 2));
    return KITH_OK;
}

int main(int count, char **arguments)
{
    kith_options *options = NULL;
    const bool failed =
        count != 5 || kith_options_create("eval", &options) ||
        kith_options_set(options, "threads", "1") ||
        kith_options_set(options, arguments[3], arguments[4]) ||
        kith_task_run(&kith_eval_operation,
                      (kith_task){.options = options, .inputs = {arguments[1], arguments[2]}},
                      time_queries, NULL);
    kith_options_free(options);
    if (failed)
        fprintf(stderr, "%s\n",
                count == 5 ? kith_last_error() : "usage: kith_latency MODEL GRAPH OPTION VALUE");
    return failed;
}
