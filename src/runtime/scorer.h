/* The inside of the public scorer. */
#pragma once

#include "features/summaries.h"
#include "models/packed.h"
#include "runtime/known.h"

struct kith_scorer {
    kith_arena arena; /* owns the rest */
    kith_device *device;
    kith_model model;
    kith_signature signature;
    kith_packed packed;
    kith_summaries summaries; /* where the model reads neighbours */
    float *odds;              /* the class weights undone, times the class odds; or NULL */
    kith_known known;
};

/* Completes a scorer whose arena, device and model are set. graph may be NULL. */
KITH_NODISCARD kith_status kith_scorer_load(kith_scorer *scorer, const char *graph);
