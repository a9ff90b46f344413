/* Scores as they appear in reports. */
#pragma once

#include "models/model.h"
#include "nn/ranking.h"

/* Adds a split's scores under report.scores[split], beside those of always guessing its commonest
 * classes, and notes it when the model does no better. With names for the tally's classes, it adds
 * per-class figures too; and with `ranked`, the scores of the nodes' order. */
KITH_NODISCARD kith_status kith_scores_report(const kith_model *model, const kith_tally *tally,
                                              const kith_ranked *ranked, const char *split,
                                              const kith_text *names, json_t *report);
