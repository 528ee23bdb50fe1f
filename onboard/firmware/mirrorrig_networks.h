/* Stepping the policy and its adapter, as the simulator does. For one thread. */
#ifndef MIRRORRIG_NETWORKS_H
#define MIRRORRIG_NETWORKS_H

#include <stdbool.h>

#include "mirrorrig_machine.h"
#include "mirrorrig_model.h"

/* One row of a network's timetable: instructions to play, and whether that ends the tick. */
typedef struct {
  uint16_t first, end : 15, ends_tick : 1;
} mirrorrig_stint;

typedef struct {
  const mirrorrig_instruction *instructions;
  const mirrorrig_stint *stints;
  const uint16_t *reads; /* the address of each input's signal */
  uint16_t instruction_count, stint_count, input_count, output_count, inputs_at, outputs_at, period_steps;
  int16_t motors_input; /* where the four commands lie among its inputs, or -1 */
  bool averages_inputs;
  float motors_stopped, motors_span; /* its own scale of motor commands */
} mirrorrig_network;

extern const mirrorrig_network mirrorrig_policy, mirrorrig_adapter;

/* Forget the flight: every state and signal is zero, as at the start. */
void mirrorrig_reset(void);

/* One whole step, at once: the ONNX file's inputs and outputs, with the state kept here. */
void mirrorrig_step(const mirrorrig_network *network, const float *inputs, float *outputs);

/* In flight, write the signals of mirrorrig_model.h to mirrorrig_memory, and call these two in turn, each
 * at 500 Hz. Each returns false if a network has read or given a number that is not finite.
 * The motors are front right, rear right, rear left and front left, from 0 to 1. */
bool mirrorrig_policy_tick(float motors[4]);
bool mirrorrig_adapter_tick(void);

/* Whether each network has given its first outputs. */
bool mirrorrig_is_ready(void);

#endif
