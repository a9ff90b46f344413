/* Checks on networks: against finite differences, and against the fixtures of ../reference. */
#pragma once

#include "nn/layers.h"
#include "support/expect.h"

/* An empty net in test_arena, on the CPU. */
kith_net *net_new(const char *precision, int64_t batch);

void fill_input(kith_net *net, kith_tensor *input, uint64_t key);

/* Runs the net both ways, with Σ weights × output as the loss. */
void sweep_net(kith_net *net, kith_matrix weights);

/* Draws every parameter afresh, and checks each one's gradient. The net's inputs are dense. */
void assert_gradients_by_differences(kith_net *net);

json_t *read_fixture(const char *path);
kith_matrix matrix_of(const json_t *rows);

/* Sets those parameters that the object names, all of which the net must have. */
void set_parameters(kith_net *net, json_t *values);

void assert_matrix_near(kith_matrix actual, const json_t *rows, double tolerance, const char *what);
