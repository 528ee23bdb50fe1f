/* One turn of the stabilizer's loop. The emulator's own loops are the PID, so here it is only noted. */
#include "crazyflie_stand_in.h"

enum { STOP, RATES, ANGLES, POSITION };

surroundings_t surroundings;
static setpoint_t setpoint;
static sensorData_t sensors;
static state_t state;
static control_t control;

void stabilizer_tick(stabilizerStep_t step)
{
  const int kind = (int)surroundings.setpoint_kind;
  for (int axis = 0; axis < 3; axis++) {
    sensors.gyro.axis[axis] = surroundings.gyro_deg_s[axis];
    sensors.acc.axis[axis] = surroundings.accel_g[axis];
  }
  state.position.z = surroundings.height_m;
  setpoint.mode.x = setpoint.mode.y = setpoint.mode.z = kind == POSITION ? modeAbs : modeDisable;
  setpoint.mode.roll = setpoint.mode.pitch = kind == RATES ? modeVelocity : kind == ANGLES ? modeAbs : modeDisable;
  setpoint.mode.yaw = kind == POSITION ? modeAbs : kind == STOP ? modeDisable : modeVelocity;
  setpoint.thrust = surroundings.thrust;
  setpoint.attitudeRate.roll = surroundings.roll_pitch_yaw[0];
  setpoint.attitudeRate.pitch = surroundings.roll_pitch_yaw[1];
  setpoint.attitudeRate.yaw = surroundings.roll_pitch_yaw[2];

  controllerOutOfTree(&control, &setpoint, &sensors, &state, step);

  surroundings.gives_forces = control.controlMode == controlModeForce;
  for (int k = 0; k < 4; k++) surroundings.forces[k] = control.normalizedForces[k];
}

void controllerPid(control_t *out, const setpoint_t *goal, const sensorData_t *imu, const state_t *estimate,
                   stabilizerStep_t step)
{
  (void)imu, (void)estimate;
  out->controlMode = controlModeLegacy;
  if (step % 2 == 0 && goal->mode.z == modeDisable && goal->thrust == 0.0f) surroundings.pid_was_cleared = 1.0f;
}

void controllerPidInit(void) { surroundings.pid_was_cleared = 1.0f; }
bool controllerPidTest(void) { return true; }
uint16_t motorsGetRatio(uint32_t id) { return (uint16_t)(surroundings.pwm[id] + 0.5f); }
float pmGetBatteryVoltage(void) { return surroundings.battery_v; }
bool supervisorIsFlying(void) { return surroundings.is_flying != 0.0f; }

/* This computer's speed says nothing of the vehicle's, so each tick takes one microsecond. */
uint64_t usecTimestamp(void)
{
  static uint32_t calls;
  return calls++;
}
