/* Teaching a network that needs no graph to answer as a trained model does (Zhang et al., 2022). */
#pragma once

#include "models/model.h"

extern const kith_option kith_distill_options[];

typedef struct {
    kith_device *device;
    kith_model *teacher;
    const kith_graph *graph; /* as it is stored */
    const kith_options *options;
} kith_schooling;

/* Trains the student, and adds its validation scores to the report. */
KITH_NODISCARD kith_status kith_distill_student(kith_arena *arena, const kith_schooling *schooling,
                                                kith_model *student, json_t *report);
