/* As much of the Crazyflie firmware as the exported controller uses, under the same names. */
#ifndef CRAZYFLIE_STAND_IN_H
#define CRAZYFLIE_STAND_IN_H

#include <stdbool.h>
#include <stdint.h>

/* What surrounds the controller. `Surroundings` in crazyflie_compiled.py has the same fields. */
typedef struct {
  float gyro_deg_s[3], accel_g[3], height_m, pwm[4], is_flying;
  float setpoint_kind, thrust, roll_pitch_yaw[3];
  float battery_v, newtons_by_power[4], least_n, most_n;
  float gives_forces, forces[4], pid_was_cleared;
} surroundings_t;
extern surroundings_t surroundings;

#define CONFIG_ENABLE_THRUST_BAT_COMPENSATED 1
#define VMOTOR2THRUST0 surroundings.newtons_by_power[0]
#define VMOTOR2THRUST1 surroundings.newtons_by_power[1]
#define VMOTOR2THRUST2 surroundings.newtons_by_power[2]
#define VMOTOR2THRUST3 surroundings.newtons_by_power[3]
#define THRUST_MIN surroundings.least_n
#define THRUST_MAX surroundings.most_n

enum { MOTOR_M1, MOTOR_M2, MOTOR_M3, MOTOR_M4 };
typedef enum { modeDisable, modeAbs, modeVelocity } stab_mode_t;
typedef uint32_t stabilizerStep_t;
typedef struct { struct { float axis[3]; } gyro, acc; } sensorData_t;
typedef struct { struct { float z; } position; } state_t;
typedef struct {
  struct { float roll, pitch, yaw; } attitudeRate;
  float thrust;
  struct { stab_mode_t x, y, z, roll, pitch, yaw; } mode;
} setpoint_t;
typedef struct {
  float normalizedForces[4];
  enum { controlModeLegacy, controlModeForceTorque, controlModeForce } controlMode;
} control_t;

void controllerOutOfTreeInit(void);
void controllerOutOfTree(control_t *, const setpoint_t *, const sensorData_t *, const state_t *, stabilizerStep_t);
void controllerPid(control_t *, const setpoint_t *, const sensorData_t *, const state_t *, stabilizerStep_t);
void controllerPidInit(void);
bool controllerPidTest(void);
uint16_t motorsGetRatio(uint32_t id);
float pmGetBatteryVoltage(void);
bool supervisorIsFlying(void);
uint64_t usecTimestamp(void);

/* A type is its letter in Python's `struct`. */
typedef struct { int type; const char *name; void *address; } variable_t;
enum { LOG_UINT8 = 'B', LOG_UINT16 = 'H', LOG_FLOAT = 'f' };
enum { PARAM_UINT8 = 'B', PARAM_UINT16 = 'H', PARAM_UINT32 = 'I', PARAM_FLOAT = 'f', PARAM_RONLY = 256 };
#define LOG_GROUP_START(group) const variable_t log_table[] = {{0, #group, 0},
#define LOG_ADD(type, name, address) {type, #name, address},
#define LOG_GROUP_STOP(group) {0, 0, 0}};
#define PARAM_GROUP_START(group) const variable_t parameter_table[] = {{0, #group, 0},
#define PARAM_ADD LOG_ADD
#define PARAM_GROUP_STOP LOG_GROUP_STOP

#endif
