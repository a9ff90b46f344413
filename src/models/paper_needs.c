/* What training and scoring will take. */
#include "base/job.h"
#include "models/paper.h"

#include <math.h>

enum { SCORING_BATCH = 512 };

/* The numbers in the network and in a row of its input. */
typedef struct {
    double vector, sparse_inputs, dense_inputs;
    double sparse_weights, dense_weights, weights;
    double activations;
} sizes;

static sizes sizes_of(const kith_options *recipe, const kith_paper_graph *graph)
{
    const kith_column *embedding = kith_paper_embedding(graph->view);
    const double width = kith_option_number(recipe, "width"),
                 layers = kith_option_number(recipe, "layers"),
                 classes = (double)graph->view->classes, readers = layers > 2 ? 2 : 1;
    const double padded = (double)kith_round_up((int64_t)width, KITH_COLUMN_UNIT);
    sizes s = {.vector = embedding ? (double)embedding->width
                                   : kith_option_number(recipe, "content-width")};
    s.sparse_inputs =
        (double)((graph->authors < 0 ? 2 : 3) * kith_sketch_width(kith_sketch_of(recipe)) +
                 (graph->institutions < 0 ? 0 : KITH_INSTITUTION_DEPTH << KITH_INSTITUTION_BITS));
    s.dense_inputs = s.vector + KITH_PAPER_SCALAR_WIDTH +
                     (KITH_PAPER_EARLY_BLOCKS + KITH_PAPER_LATE_BLOCKS) * classes;
    s.sparse_weights = readers * s.sparse_inputs * padded;
    s.dense_weights = (readers * s.dense_inputs + (layers - 1) * width + classes) * padded;
    s.weights = s.sparse_weights + s.dense_weights;
    s.activations = 4 * layers * padded;
    return s;
}

static double paper_count(const kith_paper_graph *graph)
{
    return (double)graph->view->types[graph->view->target].count;
}

/* The mean number of ways to walk from a paper over two edges: in G, or through an author. */
typedef struct {
    double anywhere, coauthored;
} walks;

static walks walks_of(const kith_paper_graph *graph)
{
    const int64_t papers = (int64_t)paper_count(graph);
    double anywhere = 0, coauthored = 0;
    for (int64_t p = 0; p < papers; p++) {
        const double degree = (double)(kith_csr_degree(&graph->cites, p) +
                                       (graph->mutual ? 0 : kith_csr_degree(&graph->cited_by, p)));
        anywhere += degree * degree;
    }
    for (int64_t a = 0; a < graph->writes.rows; a++) {
        const double degree = (double)kith_csr_degree(&graph->writes, a);
        coauthored += degree * degree;
    }
    return (walks){(anywhere + coauthored) / (double)papers, coauthored / (double)papers};
}

/* A row of Y has an offset, a length, and an entry for each class that its walks meet. The papers
 * that lists reach have about twice the mean walks, and half of the labels spread. */
static double row_bytes(const kith_paper_graph *graph, walks w, double labelled)
{
    const double met = w.anywhere * labelled / paper_count(graph);
    const double most = (double)graph->view->classes / 2;
    return graph->left_out & KITH_PROPAGATION ? 0 : 4 * (2 + most * met / (most + met));
}

/* How many different papers so many draws from the lists bring. */
static double reached(const kith_paper_graph *graph, double draws)
{
    return paper_count(graph) * draws / (paper_count(graph) + draws);
}

/* What stands in for an embedding is held whole. */
static double vector_bytes(const kith_paper_graph *graph, sizes s)
{
    return kith_paper_embedding(graph->view) ? 0 : 4 * s.vector * paper_count(graph);
}

/* Two matrices, in which a star has a row for each author of several institutions. */
static double cleora_bytes(const kith_options *recipe, const kith_paper_graph *graph)
{
    if (graph->institutions < 0) return 0;
    const bool stars = kith_option_is(recipe, "expansion", "star");
    int64_t rows = graph->affiliated.cols;
    for (int64_t a = 0; stars && a < graph->affiliated.rows; a++)
        rows += kith_csr_degree(&graph->affiliated, a) > 1;
    return 8.0 * KITH_INSTITUTION_WIDTH * (double)rows;
}

/* The lists are not known yet, so what hangs on them is a guess, and counts half in the least. */
kith_status kith_paper_foresee_training(const kith_setting *setting, const kith_paper_graph *graph,
                                        int64_t labelled)
{
    const kith_options *recipe = setting->recipe;
    const kith_sketch_shape shape = kith_sketch_of(recipe);
    const sizes s = sizes_of(recipe, graph);
    const walks w = walks_of(graph);
    const double papers = paper_count(graph), asked = (double)labelled;
    const double item = (double)kith_dtype_bytes(setting->device->precision);
    const double batch = fmin(kith_option_number(recipe, "batch"), asked / 2);
    const double members = kith_recipe_members(recipe), model = 4 * s.weights;

    const double cited = (double)kith_csr_entries(&graph->cites) / papers;
    const double codes = shape.depth * reached(graph, asked * (cited + w.coauthored / 2));
    const double y =
        row_bytes(graph, w, asked) * reached(graph, asked * (cited * cited + w.coauthored));

    /* The weights, their copy in bf16 and two moments; and the sketches both ways round. */
    const double state = model + 2 * item * s.weights;
    const double training =
        state + (item == 2 ? 2 * s.weights : 0) + 4 * s.dense_weights +
        batch * (16 * s.sparse_inputs + (4 + item) * s.dense_inputs + item * s.activations) +
        fmin((members - 1) * model, 256 << 20);
    const double sample =
        4 * fmin(papers, KITH_FITTED_ITEMS) * (s.vector + 2 * shape.depth * shape.bits);
    const double fitting = fmax(sample + 4 * papers, codes / 2 + cleora_bytes(recipe, graph));
    const double fixed = vector_bytes(graph, s);
    return kith_job_foresee((kith_needs){fixed + fmax(fitting, training + (codes + y) / 2),
                                         fixed + fmax(fitting, training + codes + y),
                                         members * model + 2 * state + codes});
}

/* Only training nodes read the second propagation. */
static int halves_read(const kith_setting *setting, const kith_view *view)
{
    const kith_folds halves = {2, .others_join_first = true};
    for (int64_t i = 0; i < view->count; i++) {
        const int64_t row = kith_row_at(view->types[view->target].rows, view->nodes[i]);
        if (kith_survey_round(setting->survey, &halves, (uint32_t)row)) return 2;
    }
    return 1;
}

kith_status kith_paper_foresee_scoring(const kith_setting *setting, const kith_paper_graph *graph,
                                       const kith_paper_reach *reach)
{
    if (kith_job_estimate()) return KITH_OK;
    const kith_device *device = setting->device;
    const json_t *about = setting->archive->about;
    const sizes s = sizes_of(setting->recipe, graph);
    const double labelled = json_number_value(json_object_get(about, "training_nodes"));
    const double codes = kith_sketch_of(setting->recipe).depth * (double)reach->sketched.count;
    const double y = halves_read(setting, graph->view) *
                     row_bytes(graph, walks_of(graph), labelled) *
                     (double)(reach->papers.count + reach->authors.count);

    /* A shard is mapped while it is copied into the net. */
    const json_t *first = json_array_get(json_object_get(about, "members"), 0);
    const double shard = json_object_get(first, "checksum") ? 4 * s.weights : 0;
    const double copies = (device->precision == KITH_BF16 ? 2 * s.weights : 0) +
                          (kith_scores_whole(device) ? 2 * s.dense_weights : 0);
    const double scoring =
        4 * s.weights + copies + shard +
        SCORING_BATCH * (8 * s.sparse_inputs + 8 * s.dense_inputs + s.activations) +
        4 * (double)(graph->view->count * graph->view->classes);
    const double fixed = vector_bytes(graph, s) + codes,
                 cleora = cleora_bytes(setting->recipe, graph);
    return kith_job_foresee(
        (kith_needs){fixed + fmax(cleora, scoring + y / 2), fixed + fmax(cleora, scoring + y), 0});
}
