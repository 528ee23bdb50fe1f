"""PX4's factory parameters by type, with the geometry and outputs of its generic quad X."""

from ..links.mavlink_messages import mavlink
from ..links.px4 import FIRST_MOTOR_FUNCTION

PINS = range(1, 9)

FACTORY = {
    mavlink.MAV_PARAM_TYPE_INT32: {
        "COM_OBL_RC_ACT": 0,
        "NAV_RCL_ACT": 2,
        "NAV_DLL_ACT": 0,
        "GF_ACTION": 2,
        "COM_LOW_BAT_ACT": 0,
        "COM_FLTT_LOW_ACT": 3,
        "COM_FLT_TIME_MAX": -1,
        "COM_WIND_MAX_ACT": 0,
        "COM_IMB_PROP_ACT": 0,
        "COM_ACT_FAIL_ACT": 0,
        "COM_MOT_TEST_EN": 1,
        "COM_RC_IN_MODE": 3,
        "COM_RCL_EXCEPT": 0,
        "RC_MAP_KILL_SW": 0,
        "IMU_INTEG_RATE": 200,
        "IMU_GYRO_RATEMAX": 400,
        "UXRCE_DDS_SYNCT": 1,
        "UXRCE_DDS_PTCFG": 0,
        "BAT1_N_CELLS": 0,
        "MAV_FWDEXTSP": 1,
        "EKF2_EV_CTRL": 15,
        "EKF2_GPS_CTRL": 7,
        "EKF2_HGT_REF": 1,
        "EKF2_NOAID_TOUT": 5_000_000,
        "SYS_AUTOSTART": 4001,
        "CA_ROTOR_COUNT": 4,
        "PWM_MAIN_TIM0": 400,
        **{f"PWM_MAIN_FUNC{pin}": FIRST_MOTOR_FUNCTION + pin - 1 if pin <= 4 else 0 for pin in PINS},
        **{f"PWM_MAIN_DIS{pin}": 1000 for pin in PINS},
        **{f"PWM_MAIN_MIN{pin}": 1100 for pin in PINS},
        **{f"PWM_MAIN_MAX{pin}": 1900 for pin in PINS},
    },
    mavlink.MAV_PARAM_TYPE_REAL32: {
        "COM_OF_LOSS_T": 1.0,
        "COM_DISARM_LAND": 2.0,
        "COM_DISARM_PRFLT": 10.0,
        "COM_SPOOLUP_TIME": 1.0,
        "MPC_TKO_RAMP_T": 3.0,
        "MPC_LAND_SPEED": 0.7,
        "MPC_MANTHR_MIN": 0.08,
        "LNDMC_Z_VEL_MAX": 0.25,
        "THR_MDL_FAC": 0.0,
        "DSHOT_MIN": 0.055,
        **{f"CA_ROTOR{rotor}_PX": value for rotor, value in enumerate((1.0, -1.0, 1.0, -1.0))},
        **{f"CA_ROTOR{rotor}_PY": value for rotor, value in enumerate((1.0, -1.0, -1.0, 1.0))},
        **{f"CA_ROTOR{rotor}_KM": value for rotor, value in enumerate((0.05, 0.05, -0.05, -0.05))},
    },
}
