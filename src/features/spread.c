#include "features/spread.h"

#include "base/job.h"

enum { MOST_LONG_PATHS = 12 };
static const int merged_hops[] = {2, 3, 4, KITH_LONGEST_PATH};

static bool joins(const kith_view *view, kith_way way, int from, int to)
{
    const kith_route route = kith_route_of(view, way);
    return route.exists && route.from == from && route.to == to;
}

/* Paths that share their far way are neighbours, so that it is computed once. */
static void add_long_paths(const kith_view *view, bool returning, int limit, kith_paths *out)
{
    const int ways = 2 * view->relation_count;
    for (kith_way far = 0; far < ways; far++) {
        const kith_route route = kith_route_of(view, far);
        for (kith_way near = 0; near < ways && route.exists && route.to == out->source; near++)
            if (joins(view, near, view->target, route.from) && (near / 2 == far / 2) == returning &&
                out->count < limit)
                out->paths[out->count++] = (kith_path){.length = 2, .ways = {near, far}};
    }
}

kith_status kith_paths_to(kith_arena *arena, const kith_view *view, int source, int hops,
                          kith_paths *out)
{
    const int ways = 2 * view->relation_count;
    *out = (kith_paths){.source = source};
    KITH_TRY(KITH_ALLOC(arena, &out->paths, ways + MOST_LONG_PATHS + KITH_COUNT(merged_hops)));
    for (kith_way way = 0; way < ways; way++)
        if (joins(view, way, view->target, source))
            out->paths[out->count++] = (kith_path){.length = 1, .ways = {way}};
    const int limit = out->count + (hops > 1 ? MOST_LONG_PATHS : 0);
    add_long_paths(view, true, limit, out);
    add_long_paths(view, false, limit, out);

    const bool merges =
        ways && hops > KITH_LONGEST_WAYS && (source == view->target || out->count == 0);
    for (int i = 0; merges && i < KITH_COUNT(merged_hops) && merged_hops[i] <= hops; i++)
        out->paths[out->count++] = (kith_path){.hops = merged_hops[i]};
    return KITH_OK;
}

kith_status kith_path_name(kith_arena *arena, const kith_view *view, kith_path path, char **out)
{
    if (path.length == 0) return kith_format(arena, out, "%d hops", path.hops);
    for (int i = 0; i < path.length; i++) {
        const kith_view_relation *relation = &view->relations[path.ways[i] / 2];
        const bool backwards = path.ways[i] % 2;
        KITH_TRY(kith_format(arena, out, "%s%s%s%s%s", i ? *out : "", i ? ", " : "",
                             backwards ? "<" : "", relation->name,
                             backwards || relation->undirected ? "" : ">"));
    }
    return KITH_OK;
}

static kith_status scale_by_degree(kith_arena *arena, const kith_view *view, kith_way way,
                                   const float **out)
{
    const int64_t count = view->types[kith_route_of(view, way).from].count;
    float *scales;
    KITH_TRY(KITH_ALLOC(arena, &scales, count));
#pragma omp parallel for
    for (int64_t node = 0; node < count; node++)
        scales[node] = kith_inverse_root(kith_way_degree(view, way, node));
    *out = scales;
    return KITH_OK;
}

kith_status kith_spreader_new(kith_arena *arena, const kith_view *view, bool merges,
                              kith_spreader *out)
{
    *out = (kith_spreader){.view = view};
    KITH_TRY(KITH_ALLOC(arena, &out->ways, 2 * (int64_t)view->relation_count));
    for (kith_way way = 0; way < 2 * view->relation_count; way++) {
        const kith_route route = kith_route_of(view, way);
        out->ways[way].edges = *route.edges;
        if (route.exists)
            KITH_TRY(scale_by_degree(arena, view, way, &out->ways[way].row_scale));
        else
            out->ways[way].row_scale = out->ways[way - 1].row_scale;
        out->ways[way ^ 1].col_scale = out->ways[way].row_scale;
    }
    if (!merges) return KITH_OK;
    KITH_TRY(kith_merge(arena, view, NULL, &out->merged));
    return kith_step_symmetric(arena, &out->merged.edges, &out->merged.edges, &out->hop);
}

/* The width of equal slices, in whole cache lines, whose rows fit what is left of the budget. */
static int64_t slice_width(const kith_signal *signal, int64_t rows)
{
    enum { SPARE_BYTES = 12 << 20, LINE = 64 };
    const int64_t unit = LINE / (int64_t)kith_dtype_bytes(signal->dtype);
    const int64_t lines = kith_ceil_div(signal->columns.count, unit);
    const int64_t room = (kith_memory_available() - SPARE_BYTES) / (kith_max(rows, 1) * LINE);
    const int64_t slices = kith_ceil_div(lines, kith_max(room, 1));
    return kith_min(unit * kith_ceil_div(lines, kith_max(slices, 1)), signal->columns.count);
}

kith_status kith_spread_space_new(kith_arena *arena, kith_device *device,
                                  const kith_spreader *spreader, const kith_signal *signal,
                                  kith_spread_space *out)
{
    const kith_view *view = spreader->view;
    const kith_paths *paths = signal->paths;
    const int64_t sources = view->types[paths->source].count;
    int64_t near = 0, far = 0;
    for (const kith_path *path = paths->paths; path < paths->paths + paths->count; path++) {
        if (path->length == 0) near = far = spreader->merged.edges.rows;
        if (path->length == 2) far = kith_max(far, spreader->ways[path->ways[1]].edges.rows);
    }
    /* What `fill` may need for itself. */
    KITH_SCRATCH(margin);
    KITH_TRY(kith_memory_claim(&margin, 32 * sources));
    const int64_t width = slice_width(signal, sources + near + far + view->count);
    KITH_TRY(kith_matrix_new(arena, device, sources, width, signal->dtype, &out->signal));
    KITH_TRY(kith_matrix_new(arena, device, near, width, signal->dtype, &out->near));
    KITH_TRY(kith_matrix_new(arena, device, far, width, signal->dtype, &out->far));
    return kith_matrix_new(arena, device, view->count, width, signal->dtype, &out->arrived);
}

/* What space->far holds: the signal after a way, or after some hops. */
typedef struct {
    kith_way way;
    int hops;
} progress;

static kith_status follow_ways(const kith_spreader *spreader, kith_path path,
                               kith_spread_space *space, progress *done, kith_hop last,
                               kith_matrix arrived)
{
    const kith_step *near = &spreader->ways[path.ways[0]], *far = &spreader->ways[path.ways[1]];
    if (path.length == 1) return kith_propagate(near, last, space->signal, arrived);
    const kith_matrix halfway = kith_rows(space->far, 0, far->edges.rows);
    if (done->way != path.ways[1])
        KITH_TRY(kith_propagate(far, (kith_hop){0}, space->signal, halfway));
    done->way = path.ways[1];
    return kith_propagate(near, last, halfway, arrived);
}

static kith_status follow_hops(const kith_spreader *spreader, int source, int hops,
                               kith_spread_space *space, progress *done, kith_hop last,
                               kith_matrix arrived)
{
    const int64_t *first = spreader->merged.first;
    if (done->hops == 0) {
        if (space->signal.rows < space->far.rows) KITH_TRY(kith_matrix_zero(space->far));
        KITH_TRY(kith_matrix_assign(kith_rows(space->far, first[source], space->signal.rows),
                                    space->signal));
    }
    for (; done->hops < hops - 1; done->hops++) {
        KITH_TRY(kith_propagate(&spreader->hop, (kith_hop){0}, space->far, space->near));
        kith_matrix_swap(&space->far, &space->near);
    }

    /* The last hop is needed only for the listed nodes, which are numbered within their type. */
    kith_step to_target = spreader->hop;
    const int target = spreader->view->target;
    to_target.edges.rows = first[target + 1] - first[target];
    to_target.edges.offset += first[target];
    to_target.row_scale += first[target];
    return kith_propagate(&to_target, last, space->far, arrived);
}

static kith_status spread_slice(const kith_spreader *spreader, const kith_signal *signal,
                                kith_spread_space space, int64_t column, const uint32_t *nodes)
{
    const kith_paths *paths = signal->paths;
    const kith_hop last = {.rows = nodes};
    progress done = {.way = -1};
    KITH_TRY(signal->fill(signal->user, column, space.signal));
    for (int i = 0; i < paths->count; i++) {
        const kith_path path = paths->paths[i];
        KITH_TRY(path.length ? follow_ways(spreader, path, &space, &done, last, space.arrived)
                             : follow_hops(spreader, paths->source, path.hops, &space, &done, last,
                                           space.arrived));
        KITH_TRY(signal->receive(signal->user, i, column, space.arrived));
        KITH_TRY(kith_progress(NULL, 0, 0));
    }
    return KITH_OK;
}

kith_status kith_spread(const kith_spreader *spreader, const kith_signal *signal,
                        const kith_spread_space *space, const uint32_t *nodes, int64_t count)
{
    const int64_t end = signal->columns.first + signal->columns.count;
    kith_spread_space slice = *space;
    slice.arrived.rows = count;
    for (int64_t column = signal->columns.first; column < end; column += space->signal.cols) {
        slice.signal.cols = slice.near.cols = slice.far.cols = slice.arrived.cols =
            kith_min(space->signal.cols, end - column);
        KITH_TRY(spread_slice(spreader, signal, slice, column, nodes));
    }
    return KITH_OK;
}
