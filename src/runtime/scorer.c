#include "runtime/scorer.h"

#include "base/strings.h"
#include "nn/calibration.h"
#include "runtime/cells.h"

#include <stdlib.h>

struct kith_session {
    kith_arena arena;
    const kith_scorer *scorer;
    kith_row_reader reader;
    kith_packed_room room;
    uint32_t *picks;
};

/* Takes what it needs out of the file, which may then be overwritten in place. */
static kith_status keep_decision(kith_scorer *s)
{
    kith_model *model = &s->model;
    const int64_t classes = model->decision.classes;
    const float *weights = model->decision.weights;
    kith_string *names;
    float *own_weights;
    KITH_TRY(KITH_ALLOC(&s->arena, &names, classes));
    KITH_TRY(KITH_ALLOC(&s->arena, &own_weights, classes));
    if (weights || model->class_odds) KITH_TRY(KITH_ALLOC(&s->arena, &s->odds, classes));
    for (int64_t c = 0; c < classes; c++) {
        const kith_text name = kith_string_at(&model->protocol.classes, c);
        names[c] = (kith_string){name.bytes, (size_t)name.length};
        own_weights[c] = weights ? weights[c] : 1;
        if (s->odds) s->odds[c] = (model->class_odds ? model->class_odds[c] : 1) / own_weights[c];
    }
    if (weights) model->decision.weights = own_weights;
    s->signature.class_count = classes;
    s->signature.classes = names;
    return KITH_OK;
}

static kith_status load_network(kith_scorer *s)
{
    kith_row_reader reader;
    KITH_TRY(kith_archive_detach(&s->model.archive));
    if (s->model.family == &kith_neighbours_family)
        KITH_TRY(kith_summaries_load(&s->arena, &s->model.archive, s->model.decision.classes,
                                     &s->summaries));
    KITH_TRY(kith_row_reader_open(&s->arena, s->device, &s->model, &s->summaries, 0, &reader));
    s->signature.input_count = reader.input_count;
    s->signature.inputs = reader.inputs;
    return kith_pack(&s->arena, s->device, &s->model, reader.dense.cols, reader.tokens.cols,
                     &s->packed);
}

kith_status kith_scorer_load(kith_scorer *scorer, const char *graph)
{
    if (kith_can_pack(&scorer->model))
        KITH_TRY(load_network(scorer));
    else if (!graph)
        return kith_fail(KITH_EDATA,
                         "%s needs its graph: make a student of it with kith distill, or score "
                         "known ids with --graph",
                         scorer->model.archive.path);
    if (graph)
        KITH_TRY(
            kith_known_open(&scorer->arena, scorer->device, &scorer->model, graph, &scorer->known));
    scorer->signature.knows_ids = graph != NULL;
    return keep_decision(scorer);
}

const kith_signature *kith_scorer_signature(const kith_scorer *scorer)
{
    return &scorer->signature;
}

void kith_scorer_free(kith_scorer *scorer)
{
    if (scorer) kith_arena_clear(&scorer->arena);
    free(scorer);
}

static kith_status prepare(kith_session *session)
{
    const kith_scorer *scorer = session->scorer;
    kith_device *device;
    KITH_TRY(KITH_ALLOC(&session->arena, &session->picks, scorer->signature.class_count));
    if (scorer->signature.input_count == 0) return KITH_OK;
    KITH_TRY(kith_device_like(&session->arena, scorer->device, &device));
    KITH_TRY(kith_row_reader_open(&session->arena, device, &scorer->model, &scorer->summaries,
                                  KITH_BLOCK_ROWS, &session->reader));
    return kith_packed_room_new(&session->arena, &scorer->packed, &session->room);
}

kith_status kith_session_open(const kith_scorer *scorer, kith_session **out)
{
    if (!scorer || !out) return kith_fail(KITH_EUSAGE, "a scorer and out are required");
    *out = calloc(1, sizeof **out);
    if (!*out) return kith_fail(KITH_ENOMEM, "out of memory");
    (*out)->scorer = scorer;
    const kith_status status = prepare(*out);
    if (status == KITH_OK) return KITH_OK;
    kith_session_free(*out);
    *out = NULL;
    return status;
}

void kith_session_free(kith_session *session)
{
    if (session) kith_arena_clear(&session->arena);
    free(session);
}

static void choose(const kith_session *session, const float *probabilities, int64_t rows,
                   bool *chosen)
{
    const kith_decision *decision = &session->scorer->model.decision;
    if (!chosen) return;
    memset(chosen, 0, (size_t)(rows * decision->classes));
    for (int64_t at = 0; at < rows * decision->classes; at += decision->classes)
        for (int64_t left = kith_decide(decision, probabilities + at, session->picks); left > 0;
             left--)
            chosen[at + session->picks[left - 1]] = true;
}

kith_status kith_score(kith_session *session, const void *const *columns, int64_t rows,
                       float *probabilities, bool *chosen)
{
    if (!session || !columns || !probabilities || rows < 0)
        return kith_fail(KITH_EUSAGE, "a session, columns, rows and probabilities are required");
    const kith_scorer *scorer = session->scorer;
    const int64_t classes = scorer->signature.class_count;
    if (scorer->signature.input_count == 0)
        return kith_fail(KITH_EUSAGE, "this model needs its graph, and scores only known ids");
    for (int64_t first = 0; first < rows; first += KITH_BLOCK_ROWS) {
        KITH_TRY(kith_row_reader_read(&session->reader, columns, first,
                                      kith_min(KITH_BLOCK_ROWS, rows - first)));
        KITH_TRY(kith_packed_run(&scorer->packed, &session->room, session->reader.dense,
                                 &session->reader.tokens, probabilities + first * classes));
    }
    for (float *row = probabilities; row < probabilities + rows * classes; row += classes)
        if (!kith_finish_probabilities(&scorer->model.decision, scorer->odds, row))
            return kith_fail(KITH_EDATA, "the model's scores overflow in row %lld",
                             (long long)((row - probabilities) / classes));
    choose(session, probabilities, rows, chosen);
    return KITH_OK;
}

kith_status kith_score_ids(kith_session *session, const kith_string *ids, int64_t rows,
                           float *probabilities, bool *chosen)
{
    if (!session || !ids || !probabilities || rows < 0)
        return kith_fail(KITH_EUSAGE, "a session, ids, rows and probabilities are required");
    const kith_known *known = &session->scorer->known;
    if (!session->scorer->signature.knows_ids)
        return kith_fail(KITH_EUSAGE, "ids need a scorer that was opened with a graph");
    for (int64_t i = 0; i < rows; i++) {
        const kith_text id = kith_text_from(ids[i]);
        const float *row = kith_known_find(known, id);
        if (!row)
            return kith_fail(KITH_EDATA, "the graph has no '%s' with the id '%.*s', in row %lld",
                             known->type, KITH_SHOW(id), (long long)i);
        memcpy(probabilities + i * known->classes, row, (size_t)known->classes * sizeof *row);
    }
    choose(session, probabilities, rows, chosen);
    return KITH_OK;
}
