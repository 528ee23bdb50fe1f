/* A Crazyflie controller that wraps the stock PID, and gives the motors to the policy when asked.
 *
 * Every setpoint keeps the stock controller's meaning, so that either can take over at any tick.
 * The policy runs on even ticks, and the adapter on odd ones.
 */
#include "autoconf.h"
#include "controller.h"
#include "controller_pid.h"
#include "log.h"
#include "motors.h"
#include "param.h"
#include "platform_defaults.h"
#include "pm.h"
#include "supervisor.h"
#include "usec_time.h"

#include "mirrorrig_networks.h"

#ifndef CONFIG_ENABLE_THRUST_BAT_COMPENSATED
#error "The map from command to force needs the firmware's battery compensation."
#endif

#define RAD_PER_DEG 0.017453293f
#define GRAVITY_M_S2 9.80665f
#define FULL_SCALE 65535.0f
#define AIRBORNE_ABOVE_M 0.02f /* as in training */
#define VOLTAGE_BLEND 0.01f /* the stabilizer's own filter */
#define LOGGED_LATENT 32
#define LATENT_HELD_TICKS 100 /* so that log blocks on timers of their own all see the same one */

enum { MODE_OFF, MODE_SHADOW, MODE_POLICY };
enum { NO_FAULT, FAULT_NOT_FINITE, FAULT_OVERRUN };

/* Front right, rear right, rear left, front left. */
static const uint8_t motorIds[4] = {MOTOR_M1, MOTOR_M2, MOTOR_M3, MOTOR_M4};

static uint8_t mode;
static float hoverThrust; /* of full scale. The policy does not fly until it is told this. */
static uint16_t limitUs = 750;
static uint32_t policyHash = MIRRORRIG_POLICY_HASH, latentHash = MIRRORRIG_LATENT_HASH;

static uint8_t policyFlies, fault, stamp;
static uint16_t longestUs;
static float commands[4], latent[LOGGED_LATENT];

static bool isRunning, wasFlying;
static float groundM, supplyV;

static void restart(void)
{
  mirrorrig_reset();
  fault = NO_FAULT;
  longestUs = 0;
}

/* The inverse of the firmware's battery compensation. A command thus becomes that share of the battery's
 * voltage, which is what the policy and the decoder take it for, and what motor.m1 to m4 log. */
static float forceFor(float command)
{
  const float v = command * supplyV;
  const float newtons = VMOTOR2THRUST0 + v * (VMOTOR2THRUST1 + v * (VMOTOR2THRUST2 + v * VMOTOR2THRUST3));
  /* Any less, and the motor would drop to idle, or on a brushed model stop. */
  const float least = 1.001f * THRUST_MIN / THRUST_MAX, force = newtons / THRUST_MAX;
  return force > 1.0f ? 1.0f : force > least ? force : least;
}

static bool asksForRates(const setpoint_t *setpoint)
{
  return setpoint->mode.roll == modeVelocity && setpoint->mode.pitch == modeVelocity &&
         setpoint->mode.yaw == modeVelocity && setpoint->mode.x == modeDisable &&
         setpoint->mode.y == modeDisable && setpoint->mode.z == modeDisable && setpoint->thrust > 0.0f;
}

/* A percentage or a PWM, typed in for the share, would have the policy cut the thrust. */
static bool canFollow(const setpoint_t *setpoint)
{
  return asksForRates(setpoint) && hoverThrust > 0.0f && hoverThrust <= 1.0f;
}

static void sense(const setpoint_t *setpoint, const sensorData_t *sensors, const state_t *state)
{
  float *signals = mirrorrig_memory, *rates = signals + MIRRORRIG_RATE_COMMAND_AT;
  const bool isFollowed = canFollow(setpoint);
  for (int axis = 0; axis < 3; axis++) {
    signals[MIRRORRIG_GYRO_AT + axis] = RAD_PER_DEG * sensors->gyro.axis[axis];
    signals[MIRRORRIG_ACCEL_AT + axis] = GRAVITY_M_S2 * sensors->acc.axis[axis];
  }
  signals[MIRRORRIG_AIRBORNE_AT] = wasFlying && state->position.z > groundM + AIRBORNE_ABOVE_M;
  /* In shadow under any other setpoint, the policy is asked to hover. */
  signals[MIRRORRIG_THRUST_COMMAND_AT] =
    GRAVITY_M_S2 * (isFollowed ? setpoint->thrust / (FULL_SCALE * hoverThrust) : 1.0f);
  rates[0] = isFollowed ? RAD_PER_DEG * setpoint->attitudeRate.roll : 0.0f;
  rates[1] = isFollowed ? -RAD_PER_DEG * setpoint->attitudeRate.pitch : 0.0f; /* theirs is nose-up */
  rates[2] = isFollowed ? RAD_PER_DEG * setpoint->attitudeRate.yaw : 0.0f;
}

static void publishLatent(void)
{
  static const uint16_t addresses[] = MIRRORRIG_LATENT_AT;
  for (int k = 0; k < MIRRORRIG_LATENT_SIZE; k++) {
    latent[k] = mirrorrig_memory[addresses[k]];
  }
  stamp = stamp % UINT8_MAX + 1; /* 0 is none yet */
}

static void runNetworks(const setpoint_t *setpoint, const sensorData_t *sensors, const state_t *state,
                        stabilizerStep_t step)
{
  const uint64_t startUs = usecTimestamp();
  bool isSound;
  for (int k = 0; k < 4; k++) {
    mirrorrig_memory[MIRRORRIG_MOTOR_COMMAND_AT + k] = motorsGetRatio(motorIds[k]) / FULL_SCALE;
  }
  if (step % 2 == 0) {
    sense(setpoint, sensors, state);
    isSound = mirrorrig_policy_tick(commands);
  } else {
    isSound = mirrorrig_adapter_tick();
  }
  if (isSound && step % LATENT_HELD_TICKS == 1 && mirrorrig_is_ready()) {
    publishLatent();
  }
  const uint32_t tookUs = (uint32_t)(usecTimestamp() - startUs);
  if (tookUs > longestUs) {
    longestUs = tookUs < UINT16_MAX ? tookUs : UINT16_MAX;
  }
  fault = !isSound ? FAULT_NOT_FINITE : tookUs > limitUs ? FAULT_OVERRUN : NO_FAULT;
}

/* Each flight starts afresh, and none leaves the policy in charge of the next.
 * Returns whether the networks may have this tick. */
static bool followFlight(const state_t *state)
{
  const bool isFlying = supervisorIsFlying(), shouldRun = mode == MODE_SHADOW || mode == MODE_POLICY;
  const bool restarts = shouldRun != isRunning || (isFlying && !wasFlying);
  if (restarts) {
    restart();
  }
  if (wasFlying && !isFlying && mode == MODE_POLICY) {
    mode = MODE_SHADOW;
  }
  if (!isFlying) {
    groundM = state->position.z;
  }
  isRunning = shouldRun;
  wasFlying = isFlying;
  supplyV += VOLTAGE_BLEND * (pmGetBatteryVoltage() - supplyV);
  return isRunning && !restarts && fault == NO_FAULT; /* a fault leaves the processor to the PID */
}

void controllerOutOfTreeInit(void)
{
  controllerPidInit();
  supplyV = pmGetBatteryVoltage();
  policyFlies = isRunning = false;
  if (mode == MODE_POLICY) {
    mode = MODE_SHADOW; /* a landing under another controller went unseen */
  }
}

bool controllerOutOfTreeTest(void)
{
  return controllerPidTest();
}

void controllerOutOfTree(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors,
                         const state_t *state, const stabilizerStep_t step)
{
  if (followFlight(state)) {
    runNetworks(setpoint, sensors, state, step);
  }

  const bool hadMotors = policyFlies;
  policyFlies = mode == MODE_POLICY && fault == NO_FAULT && mirrorrig_is_ready() && canFollow(setpoint) &&
                (hadMotors || step % 2 == 0);
  if (policyFlies) {
    control->controlMode = controlModeForce;
    for (int k = 0; k < 4; k++) {
      control->normalizedForces[motorIds[k]] = forceFor(commands[k]);
    }
  } else if (hadMotors) {
    /* A stop makes the PID clear its integrators, and take the present heading for its goal. On step 0 all
     * its loops are due, so the second call leaves none of the policy's forces to be read as a PID output. */
    static const setpoint_t stop;
    controllerPid(control, &stop, sensors, state, 0);
    controllerPid(control, setpoint, sensors, state, 0);
  } else {
    controllerPid(control, setpoint, sensors, state, step);
  }
}

PARAM_GROUP_START(mirrorrig)
PARAM_ADD(PARAM_UINT8, mode, &mode)
PARAM_ADD(PARAM_FLOAT, hoverThrust, &hoverThrust)
PARAM_ADD(PARAM_UINT16, limitUs, &limitUs)
PARAM_ADD(PARAM_UINT32 | PARAM_RONLY, policyHash, &policyHash)
PARAM_ADD(PARAM_UINT32 | PARAM_RONLY, latentHash, &latentHash)
PARAM_GROUP_STOP(mirrorrig)

LOG_GROUP_START(mirrorrig)
LOG_ADD(LOG_UINT8, flying, &policyFlies)
LOG_ADD(LOG_UINT8, fault, &fault)
LOG_ADD(LOG_UINT16, longestUs, &longestUs)
LOG_ADD(LOG_UINT8, stamp, &stamp)
LOG_ADD(LOG_FLOAT, u1, &commands[0])
LOG_ADD(LOG_FLOAT, u2, &commands[1])
LOG_ADD(LOG_FLOAT, u3, &commands[2])
LOG_ADD(LOG_FLOAT, u4, &commands[3])
LOG_ADD(LOG_FLOAT, z0, &latent[0])
LOG_ADD(LOG_FLOAT, z1, &latent[1])
LOG_ADD(LOG_FLOAT, z2, &latent[2])
LOG_ADD(LOG_FLOAT, z3, &latent[3])
LOG_ADD(LOG_FLOAT, z4, &latent[4])
LOG_ADD(LOG_FLOAT, z5, &latent[5])
LOG_ADD(LOG_FLOAT, z6, &latent[6])
LOG_ADD(LOG_FLOAT, z7, &latent[7])
LOG_ADD(LOG_FLOAT, z8, &latent[8])
LOG_ADD(LOG_FLOAT, z9, &latent[9])
LOG_ADD(LOG_FLOAT, z10, &latent[10])
LOG_ADD(LOG_FLOAT, z11, &latent[11])
LOG_ADD(LOG_FLOAT, z12, &latent[12])
LOG_ADD(LOG_FLOAT, z13, &latent[13])
LOG_ADD(LOG_FLOAT, z14, &latent[14])
LOG_ADD(LOG_FLOAT, z15, &latent[15])
LOG_ADD(LOG_FLOAT, z16, &latent[16])
LOG_ADD(LOG_FLOAT, z17, &latent[17])
LOG_ADD(LOG_FLOAT, z18, &latent[18])
LOG_ADD(LOG_FLOAT, z19, &latent[19])
LOG_ADD(LOG_FLOAT, z20, &latent[20])
LOG_ADD(LOG_FLOAT, z21, &latent[21])
LOG_ADD(LOG_FLOAT, z22, &latent[22])
LOG_ADD(LOG_FLOAT, z23, &latent[23])
LOG_ADD(LOG_FLOAT, z24, &latent[24])
LOG_ADD(LOG_FLOAT, z25, &latent[25])
LOG_ADD(LOG_FLOAT, z26, &latent[26])
LOG_ADD(LOG_FLOAT, z27, &latent[27])
LOG_ADD(LOG_FLOAT, z28, &latent[28])
LOG_ADD(LOG_FLOAT, z29, &latent[29])
LOG_ADD(LOG_FLOAT, z30, &latent[30])
LOG_ADD(LOG_FLOAT, z31, &latent[31])
LOG_GROUP_STOP(mirrorrig)
