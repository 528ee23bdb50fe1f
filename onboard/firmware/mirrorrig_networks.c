#include "mirrorrig_networks.h"

#include <string.h>

typedef struct {
  uint16_t phase, summed, stint;
  bool has_given;
} progress;

static progress of_policy, of_adapter;

/* By its bits, which no compiler option can optimise away. */
static bool are_finite(const float *values, int count)
{
  const uint32_t exponent = 0x7F800000;
  while (count--) {
    uint32_t bits;
    memcpy(&bits, values + count, sizeof bits);
    if ((bits & exponent) == exponent) return false;
  }
  return true;
}

/* The running sums lie just before the inputs. */
static void take_signals(const mirrorrig_network *network, progress *at)
{
  float *inputs = mirrorrig_memory + network->inputs_at, *sums = inputs - network->input_count;
  int k;
  if (at->phase != 0 && !network->averages_inputs) return;
  at->summed++;
  for (k = 0; k < network->input_count; k++) {
    float value = mirrorrig_memory[network->reads[k]];
    if (network->motors_input >= 0 && k >= network->motors_input && k < network->motors_input + 4) {
      value = network->motors_stopped + network->motors_span * value;
    }
    sums[k] += value;
    if (at->phase == 0) {
      inputs[k] = sums[k] / (float)at->summed;
      sums[k] = 0.0f;
    }
  }
  if (at->phase == 0) at->summed = 0;
}

static bool tick(const mirrorrig_network *network, progress *at)
{
  take_signals(network, at);
  /* A timetable lasts whole periods, or else it is one tick at the start of each. */
  if (at->phase == 0 || at->stint != 0) {
    const mirrorrig_stint *stint;
    do {
      stint = network->stints + at->stint++;
      mirrorrig_play(network->instructions + stint->first, network->instructions + stint->end);
    } while (!stint->ends_tick);
    if (at->stint == network->stint_count) {
      at->stint = 0;
      at->has_given = true;
    }
  }
  if (++at->phase == network->period_steps) at->phase = 0;
  return are_finite(mirrorrig_memory + network->inputs_at, network->input_count) &&
         are_finite(mirrorrig_memory + network->outputs_at, network->output_count);
}

void mirrorrig_reset(void)
{
  memset(mirrorrig_memory, 0, MIRRORRIG_MEMORY_SIZE * sizeof(float));
  memset(&of_policy, 0, sizeof of_policy);
  memset(&of_adapter, 0, sizeof of_adapter);
}

void mirrorrig_step(const mirrorrig_network *network, const float *inputs, float *outputs)
{
  memcpy(mirrorrig_memory + network->inputs_at, inputs, network->input_count * sizeof(float));
  mirrorrig_play(network->instructions, network->instructions + network->instruction_count);
  memcpy(outputs, mirrorrig_memory + network->outputs_at, network->output_count * sizeof(float));
}

bool mirrorrig_policy_tick(float motors[4])
{
  static const uint16_t addresses[4] = MIRRORRIG_MOTORS_AT;
  const mirrorrig_network *policy = &mirrorrig_policy;
  const bool is_sound = tick(policy, &of_policy);
  int k;
  for (k = 0; k < 4; k++) {
    const float command = (mirrorrig_memory[addresses[k]] - policy->motors_stopped) / policy->motors_span;
    motors[k] = command > 1.0f ? 1.0f : command > 0.0f ? command : 0.0f;
  }
  return is_sound;
}

bool mirrorrig_adapter_tick(void)
{
#if MIRRORRIG_HAS_ADAPTER
  return tick(&mirrorrig_adapter, &of_adapter);
#else
  return true;
#endif
}

bool mirrorrig_is_ready(void)
{
  return of_policy.has_given && (of_adapter.has_given || !MIRRORRIG_HAS_ADAPTER);
}
