/* An embedding's files. type is one of the graph's, or -1 for all. */
#pragma once

#include "base/file.h"
#include "embed/embedding.h"

typedef enum { KITH_AS_TABLE, KITH_AS_NPY, KITH_AS_WORD2VEC } kith_vector_format;

KITH_NODISCARD kith_status kith_vector_format_of(const char *path, kith_vector_format *format);

/* Sets e's writing_memory and writing_disk. path may be NULL.
 */
void kith_embedding_foresee_writing(kith_embedding *e, int type, const char *path,
                                    kith_vector_format format);

/* rows has vectors or codes, for all nodes, and may be cold. ids is the table that goes with a .npy
 * file. */
KITH_NODISCARD kith_status kith_embedding_write(const kith_embedding *e, kith_matrix rows, int type,
                                                const char *path, const char *ids);

/* Adds the nodes that are nearest to an id by cosine, within its type, to the report. It writes
 * them too, unless path is NULL. */
KITH_NODISCARD kith_status kith_embedding_nearest(const kith_embedding *e, int type, const char *id,
                                                  int64_t top, const char *path, json_t *report);
