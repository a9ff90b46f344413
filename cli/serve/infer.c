/* The protocol's answers: scores, metadata and errors. */
#include "serve.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

serve_answer serve_refusal(unsigned status, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_t *message = json_string(text);
    /* It quotes the request, which need not be UTF-8. */
    for (char *c = text; !message && *c; c++)
        if ((unsigned char)*c >= 0x80) *c = '?';
    return (serve_answer){
        status, .json = json_pack("{so}", "error", message ? message : json_string(text))};
}

serve_answer serve_metadata(const kith_signature *signature, const char *name)
{
    static const char *const datatypes[] = {"FP64", "FP32", "BYTES", "BYTES"};
    json_t *inputs = json_array(), *classes = json_array();
    for (const kith_input *input = signature->inputs;
         input < signature->inputs + signature->input_count; input++)
        json_array_append_new(inputs,
                              json_pack("{ss ss so}", "name", input->name, "datatype",
                                        datatypes[input->type], "shape",
                                        input->type == KITH_INPUT_VECTOR
                                            ? json_pack("[iI]", -1, (json_int_t)input->width)
                                            : json_pack("[i]", -1)));
    if (signature->knows_ids)
        json_array_append_new(
            inputs, json_pack("{ss ss s[i]}", "name", "id", "datatype", "BYTES", "shape", -1));
    for (int64_t c = 0; c < signature->class_count; c++)
        json_array_append_new(
            classes, json_stringn(signature->classes[c].bytes, signature->classes[c].length));
    return (serve_answer){
        200, .json = json_pack("{ss s[s] ss so s[{ss ss s[i]} {ss ss s[iI]}] so}", "name", name,
                               "versions", "1", "platform", "kith", "inputs", inputs, "outputs",
                               "name", "label", "datatype", "BYTES", "shape", -1, "name",
                               "probabilities", "datatype", "FP32", "shape", -1,
                               (json_int_t)signature->class_count, "classes", classes)};
}

typedef struct {
    const kith_signature *signature;
    int64_t rows;
    float *probabilities;
    bool *chosen;
    char *label; /* with room for every class's name */
} scores;

/* A row's labels, joined by ';'. */
static uint32_t spell(const scores *s, int64_t row)
{
    char *end = s->label;
    for (int64_t c = 0; c < s->signature->class_count; c++) {
        if (!s->chosen[row * s->signature->class_count + c]) continue;
        if (end != s->label) *end++ = ';';
        end = mempcpy(end, s->signature->classes[c].bytes, s->signature->classes[c].length);
    }
    return (uint32_t)(end - s->label);
}

/* Without a stream for the bytes, the data goes into the JSON. */
static json_t *output(const scores *s, bool labels, FILE *binary)
{
    const int64_t cells = s->rows * s->signature->class_count;
    const long start = binary ? ftell(binary) : 0;
    json_t *data = binary ? NULL : json_array();
    for (int64_t row = 0; labels && row < s->rows; row++) {
        const uint32_t length = spell(s, row);
        if (data) json_array_append_new(data, json_stringn_nocheck(s->label, length));
        if (binary && fwrite(&length, sizeof length, 1, binary) == 1)
            fwrite(s->label, 1, length, binary);
    }
    for (int64_t i = 0; !labels && data && i < cells; i++)
        json_array_append_new(data, json_real(s->probabilities[i]));
    if (!labels && binary)
        fwrite(s->probabilities, sizeof *s->probabilities, (size_t)cells, binary);
    return json_pack(
        "{ss ss so so* so*}", "name", labels ? "label" : "probabilities", "datatype",
        labels ? "BYTES" : "FP32", "shape",
        labels ? json_pack("[I]", (json_int_t)s->rows)
               : json_pack("[II]", (json_int_t)s->rows, (json_int_t)s->signature->class_count),
        "data", data, "parameters",
        binary ? json_pack("{sI}", "binary_data_size", (json_int_t)(ftell(binary) - start)) : NULL);
}

static const json_t *parameter(const json_t *object, const char *name)
{
    return json_object_get(json_object_get(object, "parameters"), name);
}

static serve_answer write_outputs(const scores *s, const json_t *request, const char *model)
{
    static const char *const names[] = {"label", "probabilities"};
    const json_t *asked = json_object_get(request, "outputs");
    const size_t count = json_array_size(asked) ? json_array_size(asked) : 2;
    serve_answer answer = {200, .rows = s->rows};
    json_t *outputs = json_array();
    FILE *stream = NULL;
    bool known = count <= 2, written = true;
    for (size_t i = 0; known && i < count; i++) {
        const json_t *entry = json_array_get(asked, i), *own = parameter(entry, "binary_data");
        const char *name = entry ? json_string_value(json_object_get(entry, "name")) : names[i];
        const bool binary = json_is_true(own ? own : parameter(request, "binary_data_output"));
        known = name && (strcmp(name, names[0]) == 0 || strcmp(name, names[1]) == 0);
        if (binary && !stream)
            written &= (stream = open_memstream(&answer.binary, &answer.binary_size)) != NULL;
        if (known)
            written &= json_array_append_new(outputs, output(s, strcmp(name, names[0]) == 0,
                                                             binary ? stream : NULL)) == 0;
    }
    if (stream) written &= fclose(stream) == 0;
    answer.json = json_pack("{ss ss sO* so}", "model_name", model, "model_version", "1", "id",
                            json_object_get(request, "id"), "outputs", outputs);
    if (known && written) return answer;
    json_decref(answer.json);
    free(answer.binary);
    return known ? serve_refusal(503, "out of memory")
                 : serve_refusal(400, "the outputs are 'label' and 'probabilities'");
}

static serve_answer score(serve_loan loan, const serve_inputs *inputs, const json_t *request,
                          const char *name)
{
    const int64_t cells = inputs->rows * loan.signature->class_count;
    size_t label_room = 1;
    if (cells > SERVE_MOST_CELLS && inputs->rows > 1)
        return serve_refusal(413, "rows times classes is over %d", SERVE_MOST_CELLS);
    for (int64_t c = 0; c < loan.signature->class_count; c++)
        label_room += loan.signature->classes[c].length + 1;
    scores s = {loan.signature, inputs->rows,
                .probabilities =
                    malloc((size_t)cells * (sizeof(float) + sizeof(bool)) + label_room)};
    if (!s.probabilities) return serve_refusal(503, "out of memory");
    s.chosen = (bool *)(s.probabilities + cells);
    s.label = (char *)(s.chosen + cells);
    const kith_status status =
        inputs->by_id
            ? kith_score_ids(loan.session, inputs->columns[0], s.rows, s.probabilities, s.chosen)
            : kith_score(loan.session, (const void *const *)inputs->columns, s.rows,
                         s.probabilities, s.chosen);
    const serve_answer answer = status == KITH_OK ? write_outputs(&s, request, name)
                                                  : serve_refusal(400, "%s", kith_last_error());
    free(s.probabilities);
    return answer;
}

serve_answer serve_infer(serve_loan loan, const char *name, kith_string body, size_t json_size)
{
    json_error_t error;
    serve_inputs inputs;
    if (!loan.session) return serve_refusal(503, "out of memory");
    json_t *request = json_loadb(body.bytes, json_size, 0, &error);
    if (!request) return serve_refusal(400, "the body is not JSON: %s", error.text);
    serve_answer answer =
        serve_read_inputs(loan.signature, request,
                          (kith_string){body.bytes + json_size, body.length - json_size}, &inputs);
    if (!answer.status) answer = score(loan, &inputs, request, name);
    serve_free_inputs(&inputs);
    json_decref(request);
    return answer;
}
