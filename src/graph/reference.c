#include "graph/reference.h"

#include "base/cold.h"
#include "base/file.h"
#include "base/job.h"
#include "graph/manifest.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int64_t time_of(const struct stat *about)
{
    return (int64_t)((uint64_t)about->st_mtim.tv_sec * 1000000000 +
                     (uint64_t)about->st_mtim.tv_nsec);
}

static kith_status resolve(kith_arena *arena, const char *path, char **whole)
{
    KITH_TRY(KITH_ALLOC(arena, whole, PATH_MAX));
    return realpath(path, *whole) ? KITH_OK : kith_fail_errno("cannot open %s", path);
}

/* Both are resolved. */
static kith_status path_from(kith_arena *arena, const char *folder, const char *path, char **out)
{
    size_t shared = 0;
    if (!folder[1]) folder++;
    for (size_t i = 0; i == 0 || (folder[i - 1] && folder[i - 1] == path[i - 1]); i++)
        if (path[i] == '/' && (folder[i] == '/' || !folder[i])) shared = i;
    KITH_TRY(kith_format(arena, out, "%s", path + shared + 1));
    for (const char *rest = folder + shared; *rest; rest++)
        if (*rest == '/') KITH_TRY(kith_format(arena, out, "../%s", *out));
    return KITH_OK;
}

kith_status kith_reference_make(kith_arena *arena, const char *path, const char *graph,
                                kith_reference *reference)
{
    struct stat about;
    char *folder;
    if (stat(path, &about) != 0) return kith_fail_errno("cannot open %s", path);
    reference->bytes = about.st_size;
    reference->modified = time_of(&about);
    KITH_TRY(kith_format(arena, &folder, "%s", graph));
    KITH_TRY(resolve(arena, dirname(folder), &folder));
    KITH_TRY(resolve(arena, path, (char **)&reference->path));
    return path_from(arena, folder, reference->path, (char **)&reference->nearby);
}

/* The first place serves where the graph moved with the file, and the second where it moved alone.
 */
static kith_status find(kith_arena *arena, const kith_reference *reference, const char *graph,
                        const char **path, struct stat *about)
{
    char *folder;
    KITH_TRY(resolve(arena, graph, &folder));
    KITH_TRY(kith_format(arena, (char **)path, "%s/%s", dirname(folder), reference->nearby));
    if (!kith_path_exists(*path)) *path = reference->path;
    if (stat(*path, about) == 0) return KITH_OK;
    return kith_fail(
        KITH_EIO,
        "%s reads its features from %s, which is missing: put that file back, or at %s "
        "beside the graph, or import it again",
        graph, reference->path, reference->nearby);
}

static kith_status changed(const char *graph, const char *path)
{
    return kith_fail(KITH_EDATA,
                     "%s reads its features from %s, which has changed: restore that file, or "
                     "import it again",
                     graph, path);
}

kith_status kith_reference_open(kith_arena *arena, const kith_reference *reference,
                                const char *graph, const char *checksum, const void **cells)
{
    KITH_SCRATCH(scratch);
    const char *path, *file;
    struct stat about;
    size_t bytes;
    KITH_TRY(find(&scratch, reference, graph, &path, &about));
    KITH_TRY(kith_map_lightly(arena, path, (const void **)&file, &bytes));
    if (bytes != (size_t)reference->bytes) return changed(graph, path);
    *cells = file + reference->offset;
    if (time_of(&about) == reference->modified) return KITH_OK;
    kith_note("%s has a new modification time, so all of it is checked: importing again ends that",
              path);
    const kith_checksum found = kith_checksum_of(*cells, bytes - (size_t)reference->offset);
    return strcmp(checksum, found.digits) == 0 ? KITH_OK : changed(graph, path);
}
