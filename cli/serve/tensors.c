/* Reading a request's input tensors, from JSON or from the bytes that follow it. */
#include "serve.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define REFUSE(...) serve_refusal(400, __VA_ARGS__)
#define READ ((serve_answer){0})

typedef struct {
    const kith_input *input;
    bool doubles; /* as sent */
    int64_t width, count, filled;
    void *values;
} tensor;

static bool is_text(const kith_input *input)
{
    return input->type == KITH_INPUT_TEXT || input->type == KITH_INPUT_IDS;
}

static void put_number(tensor *t, double value)
{
    if (t->input->type == KITH_INPUT_NUMBER)
        ((double *)t->values)[t->filled++] = t->doubles ? value : (float)value;
    else
        ((float *)t->values)[t->filled++] = (float)value;
}

/* null is an empty cell, which a vector cannot have. */
static bool put_json(tensor *t, const json_t *item)
{
    const bool text = is_text(t->input);
    if (t->filled == t->count ||
        !(json_is_null(item) || (text ? json_is_string(item) : json_is_number(item))))
        return false;
    if (text)
        ((kith_string *)t->values)[t->filled++] =
            (kith_string){json_string_value(item), json_string_length(item)};
    else
        put_number(t, json_is_null(item) ? NAN : json_number_value(item));
    return true;
}

/* The data is flat, or has an array for each row. */
static bool read_json(tensor *t, const json_t *data)
{
    for (size_t i = 0; i < json_array_size(data); i++) {
        const json_t *item = json_array_get(data, i);
        if (json_is_array(item) ? (int64_t)json_array_size(item) != t->width : !put_json(t, item))
            return false;
        for (size_t j = 0; j < json_array_size(item); j++)
            if (!put_json(t, json_array_get(item, j))) return false;
    }
    return json_is_array(data) && t->filled == t->count;
}

static bool take(kith_string *from, size_t length, void *copy)
{
    if (length > from->length) return false;
    if (copy) memcpy(copy, from->bytes, length);
    from->bytes += length;
    from->length -= length;
    return true;
}

static bool read_binary(tensor *t, kith_string bytes)
{
    while (t->filled < t->count) {
        union {
            uint32_t length;
            float single;
            double wide;
        } item;
        if (!take(&bytes, t->doubles ? sizeof item.wide : sizeof item.single, &item)) return false;
        if (!is_text(t->input)) {
            put_number(t, t->doubles ? item.wide : item.single);
            continue;
        }
        ((kith_string *)t->values)[t->filled++] = (kith_string){bytes.bytes, item.length};
        if (!take(&bytes, item.length, NULL)) return false;
    }
    return bytes.length == 0;
}

/* Replaces the strings by a list of ids for each row. A row's only string may hold several, between
 * semicolons. */
static bool list_ids(const tensor *t, int64_t rows, void **values)
{
    const kith_string *cells = t->values;
    size_t count = (size_t)t->count;
    for (int64_t r = 0; t->width == 1 && r < rows; r++)
        for (size_t at = 0; at < cells[r].length; at++) count += cells[r].bytes[at] == ';';
    kith_id_list *lists = malloc((size_t)rows * sizeof *lists + count * sizeof *cells + 1);
    if (!lists) return false;
    kith_string *next = (kith_string *)(lists + rows);
    for (int64_t r = 0; r < rows; r++) {
        lists[r].ids = next;
        for (int64_t i = r * t->width; i < (r + 1) * t->width; i++) {
            kith_string rest = cells[i];
            for (const char *end;
                 t->width == 1 && rest.length && (end = memchr(rest.bytes, ';', rest.length));) {
                *next++ = (kith_string){rest.bytes, (size_t)(end - rest.bytes)};
                take(&rest, next[-1].length + 1, NULL);
            }
            *next++ = rest;
        }
        lists[r].count = (size_t)(next - lists[r].ids);
    }
    free(*values);
    *values = lists;
    return true;
}

static serve_answer read_shape(tensor *t, const json_t *shape, serve_inputs *inputs)
{
    const kith_input *input = t->input;
    const json_t *first = json_array_get(shape, 0);
    const int64_t rows = json_integer_value(first),
                  width = json_array_size(shape) == 1
                              ? 1
                              : json_integer_value(json_array_get(shape, 1));
    if (!json_is_integer(first) || rows < 0 || json_array_size(shape) > 2 ||
        (input->type == KITH_INPUT_IDS ? width < 0 : width != input->width))
        return REFUSE("input '%s' must have the shape [N, %lld]", input->name,
                      (long long)input->width);
    if (rows > SERVE_MOST_ROWS || width > SERVE_MOST_BODY_BYTES ||
        rows * width > SERVE_MOST_BODY_BYTES)
        return serve_refusal(413, "input '%s' has too many rows: the limit is %d, within %d bytes",
                             input->name, SERVE_MOST_ROWS, SERVE_MOST_BODY_BYTES);
    if (inputs->rows >= 0 && rows != inputs->rows)
        return REFUSE("input '%s' has %lld rows, and an earlier one %lld", input->name,
                      (long long)rows, (long long)inputs->rows);
    inputs->rows = rows;
    t->width = width;
    t->count = rows * width;
    return READ;
}

static serve_answer read_tensor(const kith_input *input, const json_t *entry, kith_string *binary,
                                serve_inputs *inputs, void **values)
{
    static const size_t item_bytes[] = {sizeof(double), sizeof(float), sizeof(kith_string),
                                        sizeof(kith_string)};
    const char *datatype = json_string_value(json_object_get(entry, "datatype"));
    const bool text = is_text(input), doubles = datatype && !text && strcmp(datatype, "FP64") == 0;
    if (!doubles && (!datatype || strcmp(datatype, text ? "BYTES" : "FP32") != 0))
        return REFUSE("input '%s' must have the datatype %s", input->name,
                      text ? "BYTES" : "FP32 or FP64");
    if (*values) return REFUSE("input '%s' is given twice", input->name);
    tensor t = {input, .doubles = doubles};
    const serve_answer shaped = read_shape(&t, json_object_get(entry, "shape"), inputs);
    if (shaped.status) return shaped;

    t.values = *values = malloc((size_t)t.count * item_bytes[input->type] + 1);
    if (!t.values) return serve_refusal(503, "out of memory");
    const json_t *size = json_object_get(json_object_get(entry, "parameters"), "binary_data_size");
    const kith_string own = {binary->bytes, (size_t)json_integer_value(size)};
    if (!(size ? take(binary, own.length, NULL) && read_binary(&t, own)
               : read_json(&t, json_object_get(entry, "data"))))
        return REFUSE("the data of input '%s' does not match its shape and datatype", input->name);
    return input->type != KITH_INPUT_IDS || list_ids(&t, inputs->rows, values)
               ? READ
               : serve_refusal(503, "out of memory");
}

static int find_input(const kith_input *inputs, int count, const char *name)
{
    for (int c = 0; c < count; c++)
        if (strcmp(inputs[c].name, name) == 0) return c;
    return -1;
}

serve_answer serve_read_inputs(const kith_signature *signature, const json_t *request,
                               kith_string binary, serve_inputs *out)
{
    static const kith_input id = {"id", KITH_INPUT_TEXT, 1};
    const json_t *list = json_object_get(request, "inputs");
    const char *first = json_string_value(json_object_get(json_array_get(list, 0), "name"));
    const bool by_id = signature->knows_ids &&
                       (signature->input_count == 0 ||
                        (json_array_size(list) == 1 && first && strcmp(first, id.name) == 0));
    const kith_input *inputs = by_id ? &id : signature->inputs;
    const int count = by_id ? 1 : signature->input_count;
    *out = (serve_inputs){count, (void **)calloc((size_t)count, sizeof *out->columns), -1, by_id};
    if (!out->columns) return serve_refusal(503, "out of memory");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        const char *name = json_string_value(json_object_get(entry, "name"));
        const int c = name ? find_input(inputs, count, name) : -1;
        if (c < 0) return REFUSE("the model has no input '%.100s'", name ? name : "");
        const serve_answer answer = read_tensor(&inputs[c], entry, &binary, out, &out->columns[c]);
        if (answer.status) return answer;
    }
    for (int c = 0; c < count; c++)
        if (!out->columns[c]) return REFUSE("input '%s' is missing", inputs[c].name);
    return binary.length ? REFUSE("the body has %zu bytes that no input claims", binary.length)
                         : READ;
}

void serve_free_inputs(serve_inputs *inputs)
{
    for (int c = 0; inputs->columns && c < inputs->count; c++) free(inputs->columns[c]);
    free((void *)inputs->columns);
}
