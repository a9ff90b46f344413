/* Builds the paper's input rows a batch at a time, from codes and neighbour lists. */
#include "base/random.h"
#include "kernels/panels.h"
#include "models/paper.h"
#include "nn/layers.h"

#include <omp.h>

enum { SKETCHES = KITH_LIST_INSTITUTIONS + 1, HALVES = 2 };

typedef struct {
    kith_inputs inputs;
    const kith_setting *setting;
    kith_arena *arena;
    const uint32_t *request;
    kith_view view;
    kith_paper_graph graph;
    kith_paper_codes codes;
    kith_paper_reach reach;
    kith_net *net; /* the latest that was built */

    /* Of the current member. */
    kith_arena *member_arena;
    kith_folds halves;
    kith_paper_labels labels[HALVES];
    bool packed;

    /* Of the current batch. */
    int64_t member_capacity[SKETCHES];
    kith_sparse members[SKETCHES];
    uint32_t *vector_rows;
    kith_matrix staging; /* on the host: the rows of kith_paper_row */
    kith_tensor *paper_sketches, *early, *institution_sketch, *late;
} paper_inputs;

static int64_t early_width(const paper_inputs *self)
{
    return KITH_PAPER_EARLY_BLOCKS * self->view.classes + KITH_PAPER_SCALAR_WIDTH;
}

/* Without authors, there is no third sketch. */
static int paper_sketch_count(const paper_inputs *self)
{
    return self->graph.authors < 0 ? 2 : 3;
}

static int64_t institution_width(const paper_inputs *self)
{
    return self->graph.institutions < 0 ? 0 : KITH_INSTITUTION_DEPTH << KITH_INSTITUTION_BITS;
}

static kith_tensor *build(kith_inputs *inputs, kith_net *net, kith_examples examples)
{
    (void)examples;
    const int64_t batch = net->batch;
    net->feeder = &inputs->feeder;
    paper_inputs *self = (paper_inputs *)inputs;
    self->net = net;
    const kith_options *recipe = self->setting->recipe;
    const int64_t sketches = paper_sketch_count(self) * kith_sketch_width(kith_sketch_of(recipe));
    const int64_t institutions = institution_width(self);
    kith_tensor *parts[4];
    int count = 0;
    parts[count++] = self->paper_sketches = kith_sparse_input(net, sketches, sketches);
    parts[count++] = self->early =
        kith_dense_input(net, &net->batch, self->codes.vectors.cols + early_width(self));
    if (institutions)
        parts[count++] = self->institution_sketch =
            kith_sparse_input(net, institutions, institutions);
    parts[count++] = self->late =
        kith_dense_input(net, &net->batch, KITH_PAPER_LATE_BLOCKS * self->view.classes);

    self->staging = kith_host_matrix(
        NULL, KITH_F32, batch, early_width(self) + KITH_PAPER_LATE_BLOCKS * self->view.classes);
    self->staging.data = kith_net_alloc(net, (size_t)(batch * self->staging.cols) * sizeof(float));
    self->vector_rows = kith_net_alloc(net, (size_t)batch * sizeof *self->vector_rows);
    for (int s = 0; s < SKETCHES; s++) {
        self->members[s].begin = kith_net_alloc(net, (size_t)batch * sizeof(uint64_t));
        self->members[s].end = kith_net_alloc(net, (size_t)batch * sizeof(uint64_t));
    }
    return kith_paper_network(net, recipe, parts, count, self->view.classes);
}

/* Gives each row room for its members. The room only grows, and soon stops. */
static kith_status make_room(paper_inputs *self, const uint32_t *examples, int64_t count)
{
    for (int s = 0; s < SKETCHES; s++) {
        kith_sparse *members = &self->members[s];
        int64_t total = 0;
        members->rows = count;
        for (int64_t i = 0; i < count; i++) {
            members->begin[i] = (uint64_t)total;
            total += kith_paper_list_bound(&self->graph, (kith_list_name)s,
                                           self->view.nodes[examples[i]]);
        }
        KITH_TRY(KITH_RESERVE(self->arena, &members->index, &self->member_capacity[s], total));
    }
    return KITH_OK;
}

static void build_row(paper_inputs *self, int64_t i, uint32_t example, kith_paper_lists *lists)
{
    const uint32_t paper = self->view.nodes[example];
    const int half =
        kith_survey_round(self->setting->survey, &self->halves, self->request[example]);
    kith_paper_lists_fill(&self->graph, paper, lists);
    kith_paper_row(&self->graph, &self->labels[half], lists, paper,
                   kith_matrix_at(self->staging, i, 0));
    self->vector_rows[i] = kith_paper_vector_row(&self->graph, paper);

    for (int s = 0; s < SKETCHES; s++) {
        const kith_list *list = &lists->list[s];
        uint64_t end = self->members[s].begin[i];
        for (int64_t m = 0; m < list->count; m++) {
            const uint32_t member = list->nodes[m];
            if (s == KITH_LIST_INSTITUTIONS)
                self->members[s].index[end++] = member;
            else if (!kith_paper_is_later(&self->graph, member, paper))
                self->members[s].index[end++] = kith_subset_place(
                    &self->reach.sketched, kith_paper_vector_row(&self->graph, member));
        }
        self->members[s].end[i] = end;
    }
}

static kith_status feed_sketches(const paper_inputs *self, kith_tensor *input, int first, int count,
                                 kith_matrix codes, int bits)
{
    kith_device *device = self->setting->device;
    KITH_TRY(KITH_RUN(device, clear, &input->sparse));
    for (int s = 0; codes.data && s < count; s++)
        KITH_TRY(KITH_RUN(device, sketch,
                          &(kith_sketch){.out = input->sparse,
                                         .first_column = s * (codes.cols << bits),
                                         .members = self->members[first + s],
                                         .codes = codes,
                                         .bits = bits,
                                         .scale = 1}));
    return KITH_OK;
}

/* A stored member's weights are loaded after it is selected, so this waits for its first batch. A
 * model of bytes comes packed. */
static kith_status pack_weights(paper_inputs *self)
{
    const kith_net *net = self->net;
    if (self->packed || net->trainable || net->twin || !kith_scores_whole(net->device))
        return KITH_OK;
    self->packed = true;
    if (json_is_true(json_object_get(self->setting->archive->about, "int8"))) return KITH_OK;
    for (kith_parameter *p = net->parameters; p; p = p->next)
        if (p->dense_input && p->value.rows * p->value.cols >= KITH_LARGE_LAYER)
            KITH_TRY(kith_panels_pack(self->member_arena, p->value, KITH_I16, &p->panels));
    return KITH_OK;
}

static kith_status feed(kith_feeder *feeder, const uint32_t *examples, uint64_t key)
{
    paper_inputs *self = (paper_inputs *)feeder;
    const int64_t count = self->staging.rows;
    (void)key;
    KITH_TRY(pack_weights(self));
    KITH_TRY(make_room(self, examples, count));
#pragma omp parallel for schedule(dynamic, 4)
    for (int64_t i = 0; i < count; i++)
        build_row(self, i, examples[i], &self->reach.lists[omp_get_thread_num()]);

    KITH_TRY(feed_sketches(self, self->paper_sketches, KITH_LIST_C, paper_sketch_count(self),
                           self->codes.papers, kith_sketch_of(self->setting->recipe).bits));
    if (institution_width(self))
        KITH_TRY(feed_sketches(self, self->institution_sketch, KITH_LIST_INSTITUTIONS, 1,
                               self->codes.institutions, KITH_INSTITUTION_BITS));

    const int64_t vector = self->codes.vectors.cols, early = early_width(self);
    const kith_matrix own = kith_columns(self->early->value, 0, vector);
    KITH_TRY(self->graph.left_out & KITH_OWN_VECTOR
                 ? kith_matrix_zero(own)
                 : kith_matrix_gather(own, self->codes.vectors, self->vector_rows));
    KITH_TRY(kith_matrix_assign(kith_columns(self->early->value, vector, early),
                                kith_columns(self->staging, 0, early)));
    return kith_matrix_assign(self->late->value,
                              kith_columns(self->staging, early, self->late->value.cols));
}

/* Each member splits the labels anew. The first half is trained on, and reads the second's
 * propagation, as do all other nodes. The second half reads the first's when it is predicted. */
static kith_status select_member(kith_inputs *inputs, int member, uint32_t *train, int64_t *count)
{
    paper_inputs *self = (paper_inputs *)inputs;
    const kith_setting *setting = self->setting;
    const uint64_t key = kith_random(kith_recipe_key(setting->recipe, "halves"), (uint64_t)member);
    self->halves = (kith_folds){HALVES, key, .others_join_first = true};
    self->packed = false;
    kith_arena_clear(self->member_arena);
    for (int half = 0; half < (train ? 1 : HALVES); half++) {
        KITH_SCRATCH(scratch);
        kith_round round;
        KITH_TRY(kith_view_round(&scratch, &self->view, &self->halves, half, &round));
        if (round.count)
            KITH_TRY(kith_paper_propagate(self->member_arena, &self->graph, &self->reach,
                                          &round.labels, &self->labels[half]));
    }
    if (!train) return KITH_OK;

    int64_t kept = 0;
    for (int64_t i = 0; i < *count; i++)
        if (kith_survey_round(setting->survey, &self->halves, self->request[train[i]]) == 0)
            train[kept++] = train[i];
    *count = kept;
    return kept ? KITH_OK : kith_fail(KITH_EDATA, "too few training labels to split in half");
}

static kith_status name_blocks(paper_inputs *self)
{
    static const char *const sketches[] = {"sketch of C", "sketch of B", "sketch of A"};
    kith_inputs *inputs = &self->inputs;
    const int64_t sketch = kith_sketch_width(kith_sketch_of(self->setting->recipe));
    KITH_TRY(kith_json_own(self->arena, json_array(), &inputs->blocks));
    for (int s = 0; s < paper_sketch_count(self); s++)
        KITH_TRY(kith_inputs_name_block(inputs, sketch, sketches[s]));
    KITH_TRY(kith_inputs_name_block(inputs, self->codes.vectors.cols, "own vector"));
    for (int i = 0; i < KITH_PAPER_EARLY_BLOCKS + KITH_PAPER_LATE_BLOCKS; i++) {
        KITH_TRY(kith_inputs_name_block(inputs, self->view.classes, kith_paper_block_name(i)));
        if (i + 1 != KITH_PAPER_EARLY_BLOCKS) continue;
        KITH_TRY(kith_inputs_name_block(inputs, KITH_PAPER_SCALAR_WIDTH, "scalars"));
        if (institution_width(self))
            KITH_TRY(
                kith_inputs_name_block(inputs, institution_width(self), "sketch of institutions"));
    }
    return KITH_OK;
}

kith_status kith_paper_open(kith_arena *arena, const kith_setting *setting, const uint32_t *nodes,
                            int64_t count, kith_inputs **out)
{
    paper_inputs *self;
    KITH_TRY(KITH_ALLOC(arena, &self, 1));
    *self = (paper_inputs){
        .inputs = {.feeder.feed = feed, .build = build, .select_member = select_member},
        .setting = setting,
        .arena = arena,
        .request = nodes};
    *out = &self->inputs;
    KITH_TRY(kith_arena_child(arena, &self->member_arena));
    KITH_TRY(kith_view_open(arena, setting->survey, nodes, 0, count, &self->view));
    KITH_TRY(kith_paper_graph_of(arena, &self->view, setting->recipe, &self->graph));
    KITH_TRY(kith_paper_reach_of(arena, &self->graph, &self->reach));
    KITH_TRY(kith_paper_foresee_scoring(setting, &self->graph, &self->reach));
    KITH_TRY(
        kith_paper_codes_of(arena, setting, &self->graph, &self->reach.sketched, &self->codes));
    return name_blocks(self);
}
