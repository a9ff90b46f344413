/* All of a node type's columns as one row of numbers, and that row's principal components: its
 * content. Both depend on the node's own cells alone. */
#pragma once

#include "features/components.h"
#include "features/scalers.h"
#include "features/vocabulary.h"
#include "graph/view.h"

typedef struct {
    const kith_node_type *type;
    int64_t dense_width, sparse_width;
    kith_scaler *scalers;          /* per column; set for numbers and vectors */
    kith_vocabulary *vocabularies; /* per column; set for the others */
    kith_components content;
} kith_encoder;

/* Otherwise it is made of tokens. */
static inline bool kith_column_is_dense(const kith_column *column)
{
    return column->kind == KITH_COLUMN_NUMBER || column->kind == KITH_COLUMN_DENSE;
}

/* Up to `most` of a type's nodes, in the view's numbering, chosen and ordered by key. Nodes that
 * have neither a time nor an edge are left out: they may have come with a later edge. */
KITH_NODISCARD kith_status kith_sample_nodes(kith_arena *arena, const kith_view *view, int type,
                                             int64_t most, uint32_t **nodes, int64_t *count);

/* The same as rows of the stored type. */
KITH_NODISCARD kith_status kith_sample_rows(kith_arena *arena, const kith_view *view, int type,
                                            int64_t most, uint32_t **rows, int64_t *count);

/* Fits on a sample of the view, and stores the result. The content is at most content_width wide;
 * with zero, it is not fitted. */
KITH_NODISCARD kith_status kith_encoder_fit(kith_device *device, const kith_view *view, int type,
                                            int64_t content_width, uint64_t key,
                                            kith_archive *archive);
KITH_NODISCARD kith_status kith_encoder_load(kith_arena *arena, kith_device *device,
                                             const kith_archive *archive,
                                             const kith_node_type *stored, int type,
                                             kith_encoder *out);

/* The two parts of some stored rows. Every column weighs the same, and a whole row comes out near
 * `length`. */
KITH_NODISCARD kith_status kith_encode_dense(kith_arena *arena, kith_device *device,
                                             const kith_encoder *encoder, const uint32_t *rows,
                                             int64_t count, float length, kith_matrix *out);
KITH_NODISCARD kith_status kith_encode_sparse(kith_arena *arena, const kith_encoder *encoder,
                                              const uint32_t *rows, int64_t count, float length,
                                              kith_csr *out);

/* Both parts of one stored row at length one, without allocating. There is room for all of the
 * row's tokens. Returns how many entries they make. */
int64_t kith_encode_row(const kith_encoder *encoder, int64_t row, float *dense, uint32_t *index,
                        float *value);

/* The content of no more than a chunk of stored rows, in fp32. */
KITH_NODISCARD kith_status kith_encode_components(kith_arena *arena, kith_device *device,
                                                  const kith_encoder *encoder, const uint32_t *rows,
                                                  int64_t count, kith_matrix *out);

/* The same for any number of rows (NULL for the first), into matrices that lie side by side and may
 * be cold. */
KITH_NODISCARD kith_status kith_encode_panels(kith_device *device, const kith_encoder *encoder,
                                              const uint32_t *rows, const kith_matrix *panels);

/* The content of every stored row, at the device's precision. */
KITH_NODISCARD kith_status kith_encode_content(kith_arena *arena, kith_device *device,
                                               const kith_encoder *encoder, kith_matrix *out);

/* How many rows to encode at a time, to keep their dense part small. */
int64_t kith_encoder_chunk(const kith_encoder *encoder);
