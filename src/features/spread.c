#include "features/spread.h"

#include "base/job.h"

enum { MOST_LONG_PATHS = 12 };
static const int merged_hops[] = {2, 3, 4, 8};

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

kith_status kith_paths_to(kith_arena *arena, const kith_view *view, int source, kith_paths *out)
{
    const int ways = 2 * view->relation_count;
    *out = (kith_paths){.source = source};
    KITH_TRY(KITH_ALLOC(arena, &out->paths, ways + MOST_LONG_PATHS + KITH_COUNT(merged_hops)));
    for (kith_way way = 0; way < ways; way++)
        if (joins(view, way, view->target, source))
            out->paths[out->count++] = (kith_path){.length = 1, .ways = {way}};
    const int limit = out->count + MOST_LONG_PATHS;
    add_long_paths(view, true, limit, out);
    add_long_paths(view, false, limit, out);

    const bool merges = ways && (source == view->target || out->count == 0);
    for (int i = 0; merges && i < KITH_COUNT(merged_hops); i++)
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

kith_status kith_spreader_new(kith_arena *arena, const kith_view *view, kith_spreader *out)
{
    out->view = view;
    KITH_TRY(KITH_ALLOC(arena, &out->ways, 2 * (int64_t)view->relation_count));
    for (kith_way way = 0; way < 2 * view->relation_count; way += 2) {
        const kith_route route = kith_route_of(view, way);
        kith_step *forward = &out->ways[way];
        KITH_TRY(kith_step_symmetric(arena, route.edges, route.reverse, forward));
        forward[1] = (kith_step){*route.reverse, forward->col_scale, forward->row_scale};
    }
    KITH_TRY(kith_merge(arena, view, NULL, &out->merged));
    return kith_step_symmetric(arena, &out->merged.edges, &out->merged.edges, &out->hop);
}

kith_status kith_spread_space_new(kith_arena *arena, kith_device *device,
                                  const kith_spreader *spreader, int source, int64_t width,
                                  kith_spread_space *out)
{
    const kith_view *view = spreader->view;
    const int64_t all = spreader->merged.edges.rows;
    const kith_dtype dtype = device->precision;
    KITH_TRY(kith_matrix_new(arena, device, view->types[source].count, width, dtype, &out->signal));
    KITH_TRY(kith_matrix_new(arena, device, all, width, dtype, &out->near));
    KITH_TRY(kith_matrix_new(arena, device, all, width, dtype, &out->far));
    return kith_matrix_new(arena, device, view->count, width, dtype, &out->arrived);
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

kith_status kith_spread(const kith_spreader *spreader, const kith_paths *paths,
                        kith_spread_space *space, const uint32_t *nodes, int64_t count,
                        kith_arrival receive, void *user)
{
    const kith_matrix arrived = kith_rows(space->arrived, 0, count);
    const kith_hop last = {.rows = nodes};
    progress done = {.way = -1};
    for (int i = 0; i < paths->count; i++) {
        const kith_path path = paths->paths[i];
        KITH_TRY(path.length ? follow_ways(spreader, path, space, &done, last, arrived)
                             : follow_hops(spreader, paths->source, path.hops, space, &done, last,
                                           arrived));
        KITH_TRY(receive(user, i, arrived));
        KITH_TRY(kith_progress(NULL, 0, 0));
    }
    return KITH_OK;
}
