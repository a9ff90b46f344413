#include "import/importer.h"

#include "base/job.h"
#include "import/infer.h"
#include "import/names.h"

#include <math.h>

/* Squares of sums of weights must fit a float. */
#define LARGEST_WEIGHT 1e12

typedef struct {
    kith_importer *importer;
    const kith_relation_schema *schema;
    kith_edge_buffer *edges;
    const char *stage;
    int types[2];
    int weight_field, time_field;
    int64_t dangling;
    char *first_dangling;
    kith_time_column *time;
    uint32_t *ends[2]; /* these and the times are the current block's */
    float *weight;
} edge_reader;

/* Whether a table lists the ids at this end. Otherwise the edges do. */
static bool is_listed(const edge_reader *reader, int end)
{
    const kith_schema *schema = reader->importer->schema;
    return schema->ogb || schema->types[reader->types[end]].files.count > 0;
}

static bool has_id(const kith_dictionary *ids, kith_text id)
{
    const uint64_t offset[] = {0, (uint64_t)id.length};
    uint32_t code;
    kith_dictionary_find(ids, &(kith_strings){1, offset, id.bytes}, &code);
    return code != KITH_ABSENT;
}

static bool is_known(const edge_reader *reader, int end, kith_text id)
{
    return has_id(&reader->importer->ids[reader->types[end]], id);
}

static bool is_known_as_integer(const edge_reader *reader, int end, kith_text id)
{
    return id.length > 2 && memcmp(id.bytes + id.length - 2, ".0", 2) == 0 &&
           is_known(reader, end, (kith_text){id.bytes, id.length - 2});
}

/* Where the edges list the ids, nothing else would show it. */
static void warn_of_decimals(const edge_reader *reader, int end)
{
    const kith_strings ids = kith_strings_of(&reader->importer->ids[reader->types[end]].names);
    for (int64_t i = 0; !is_listed(reader, end) && i < ids.count; i++) {
        const kith_text id = kith_string_at(&ids, i);
        if (!is_known_as_integer(reader, end, id)) continue;
        kith_warn("'%.*s' and '%.*s' are two nodes, since ids are text: export them as integers",
                  KITH_SHOW(id), id.length - 2, id.bytes);
        return;
    }
}

/* The usual ways in which an id changes between two exports. */
static const char *hint_for(const edge_reader *reader, int end, kith_text id)
{
    if (is_known(reader, end, kith_text_trim(id))) return " (it has spaces around it)";
    if (is_known_as_integer(reader, end, id))
        return " (ids are text, and this one was written as a decimal number: export it as an "
               "integer)";
    if (is_known(reader, 1 - end, id)) return " (are the two columns the other way round?)";
    for (int t = 0; t < reader->importer->schema->type_count; t++)
        if (has_id(&reader->importer->ids[t], id))
            return " (another type has it, but a relation joins one pair of types: split its "
                   "table)";
    return "";
}

static kith_status meet_dangling(edge_reader *reader, const kith_block *block, int64_t row, int end)
{
    if (reader->dangling++) return KITH_OK;
    const kith_text id = kith_string_at(&block->cells[end].text, row);
    KITH_TRY(kith_format(&reader->edges->arena, &reader->first_dangling,
                         "%s, row %lld: unknown %s id '%.*s' in column '%s'%s", block->source,
                         (long long)block->first_row + row,
                         reader->importer->schema->types[reader->types[end]].name, KITH_SHOW(id),
                         block->cells[end].name, hint_for(reader, end, id)));
    if (reader->importer->settings->skip_dangling) return KITH_OK;
    return kith_fail(KITH_EDATA, "%s; --skip-dangling drops and counts such edges",
                     reader->first_dangling);
}

/* Numbers the new ids of both ends row by row, so that their order does not depend on the blocks.
 */
static kith_status add_from_both_ends(kith_dictionary *ids, const kith_block *block,
                                      uint32_t *const codes[2])
{
    KITH_SCRATCH(scratch);
    kith_string_list list = {0};
    for (int64_t row = 0; row < block->rows; row++)
        for (int end = 0; end < 2; end++)
            if (codes[end][row] == KITH_ABSENT)
                KITH_TRY(kith_strings_add(&scratch, &list,
                                          kith_string_at(&block->cells[end].text, row)));
    const kith_strings absent = kith_strings_of(&list);
    uint32_t *added;
    KITH_TRY(KITH_ALLOC(&scratch, &added, absent.count));
    KITH_TRY(kith_dictionary_add(ids, &absent, added));
    for (int64_t row = 0; row < block->rows; row++)
        for (int end = 0; end < 2; end++)
            if (codes[end][row] == KITH_ABSENT) codes[end][row] = *added++;
    return KITH_OK;
}

static kith_status look_up_ends(kith_arena *arena, edge_reader *reader, const kith_block *block)
{
    const bool one_type = reader->types[0] == reader->types[1];
    uint32_t **codes = reader->ends;
    for (int end = 0; end < 2; end++) {
        KITH_TRY(KITH_ALLOC(arena, &codes[end], block->rows));
        kith_dictionary *ids = &reader->importer->ids[reader->types[end]];
        if (!is_listed(reader, end)) KITH_TRY(kith_names_check(block, &block->cells[end], false));
        if (is_listed(reader, end) || one_type)
            kith_dictionary_find(ids, &block->cells[end].text, codes[end]);
        else
            KITH_TRY(kith_dictionary_add(ids, &block->cells[end].text, codes[end]));
    }
    if (is_listed(reader, 0) || !one_type) return KITH_OK;
    return add_from_both_ends(&reader->importer->ids[reader->types[0]], block, codes);
}

static bool knows(void *reader, int end, kith_text id)
{
    return is_known(reader, end, id);
}

static kith_status take_weights(kith_arena *arena, edge_reader *reader, const kith_block *block)
{
    const kith_cells *cells = &block->cells[reader->weight_field];
    KITH_TRY(KITH_ALLOC(arena, &reader->weight, block->rows));
    for (int64_t row = 0; row < block->rows; row++) {
        const double weight = isnan(cells->number[row]) ? 1 : cells->number[row];
        if (weight < 0 || weight > LARGEST_WEIGHT)
            return kith_fail_at(block, row, "the weight %g in column '%s' is %s", weight,
                                cells->name,
                                weight < 0 ? "negative" : "too large: the limit is 1e12");
        reader->weight[row] = (float)weight;
    }
    return KITH_OK;
}

static void move_edge(edge_reader *reader, int64_t from, int64_t to)
{
    for (int end = 0; end < 2; end++) reader->ends[end][to] = reader->ends[end][from];
    if (reader->weight) reader->weight[to] = reader->weight[from];
    if (reader->time) reader->time->values[to] = reader->time->values[from];
}

static kith_status spool_edges(edge_reader *reader, int64_t count)
{
    kith_edge_buffer *edges = reader->edges;
    edges->count += count;
    for (int end = 0; end < 2; end++)
        KITH_TRY(kith_spool_append(&edges->ends[end], reader->ends[end], 4 * count));
    if (reader->weight) KITH_TRY(kith_spool_append(&edges->weight, reader->weight, 4 * count));
    if (!reader->time) return KITH_OK;
    if (!reader->importer->times.first_date) edges->undated = edges->count;
    reader->time->count = 0;
    return kith_spool_append(&edges->time, reader->time->values, 8 * count);
}

/* Those with both ends known. */
static kith_status keep_whole_edges(edge_reader *reader, const kith_block *block)
{
    int64_t kept = 0;
    for (int64_t row = 0; row < block->rows; row++) {
        const int end = reader->ends[0][row] != KITH_ABSENT;
        if (reader->ends[end][row] != KITH_ABSENT) {
            if (kept != row) move_edge(reader, row, kept);
            kept++;
        } else if (kith_string_at(&block->cells[end].text, row).length ||
                   reader->importer->settings->skip_dangling) {
            KITH_TRY(meet_dangling(reader, block, row, end));
        } else {
            return kith_fail_at(block, row, "the id in column '%s' is empty",
                                block->cells[end].name);
        }
    }
    return spool_edges(reader, kept);
}

static kith_status take_edges(void *state, const kith_block *block)
{
    KITH_SCRATCH(scratch);
    edge_reader *reader = state;
    KITH_TRY(look_up_ends(&scratch, reader, block));
    if (block->below_header && !kith_is_called(block->cells[0].name, "source* src* from*") &&
        !reader->schema->columns[0] && !reader->schema->files.header && !is_listed(reader, 0) &&
        !is_listed(reader, 1))
        kith_note("%s: took '%.*s' and '%.*s' for a header; if they are an edge, add \"header\": "
                  "false to graph.json",
                  block->source, KITH_SHOW(kith_text_of(block->cells[0].name)),
                  KITH_SHOW(kith_text_of(block->cells[1].name)));
    if (reader->schema->weight) KITH_TRY(take_weights(&scratch, reader, block));
    if (reader->time)
        KITH_TRY(kith_times_append(&reader->importer->times, reader->time, block,
                                   &block->cells[reader->time_field]));
    KITH_TRY(keep_whole_edges(reader, block));
    return kith_progress(reader->stage, reader->edges->count, 0);
}

kith_status kith_import_edges(kith_importer *importer, int relation, kith_edge_buffer *edges)
{
    const kith_relation_schema *schema = &importer->schema->relations[relation];
    char *stage;
    KITH_TRY(kith_format(&edges->arena, &stage, "reading %s", schema->name));
    edge_reader reader = {.importer = importer,
                          .schema = schema,
                          .edges = edges,
                          .stage = stage,
                          .types = {schema->from, schema->to}};
    kith_field fields[4] = {{schema->columns[0], KITH_FIELD_TEXT},
                            {schema->columns[1], KITH_FIELD_TEXT}};
    kith_consumer consumer = {fields, 2, take_edges, &reader, .edges = true, knows};
    if (schema->weight) {
        reader.weight_field = consumer.field_count++;
        fields[reader.weight_field] = (kith_field){schema->weight, KITH_FIELD_NUMBER};
    }
    if (schema->time) {
        reader.time_field = consumer.field_count++;
        fields[reader.time_field] = (kith_field){schema->time, KITH_FIELD_TIME};
        KITH_TRY(kith_times_column(&importer->times, &reader.time));
    }
    KITH_TRY(kith_table_read(importer->database, &schema->files, &consumer));
    for (int end = 0; end < 1 + (schema->from != schema->to); end++) warn_of_decimals(&reader, end);
    if (reader.dangling)
        kith_note("%s: skipped %lld of %lld edges for an unknown id; the first is at %s",
                  schema->name, (long long)reader.dangling,
                  (long long)reader.dangling + edges->count, reader.first_dangling);
    return KITH_OK;
}
