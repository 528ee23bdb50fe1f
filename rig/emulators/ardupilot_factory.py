"""ArduCopter's factory parameters by type, with the frame and outputs that an owner sets for a quad X."""

from ..links.ardupilot import FIRST_MOTOR_FUNCTION
from ..links.mavlink_messages import mavlink

ESTIMATOR_SOURCES = {  # the same in ArduRover
    "VISO_TYPE": 0,
    "AHRS_EKF_TYPE": 3,
    "EK3_SRC1_POSXY": 3,
    "EK3_SRC1_VELXY": 3,
    "EK3_SRC1_POSZ": 1,
    "EK3_SRC1_VELZ": 3,
    "EK3_SRC1_YAW": 1,
}
FACTORY = {
    mavlink.MAV_PARAM_TYPE_INT8: {
        "FRAME_CLASS": 1,
        "FRAME_TYPE": 1,
        "FS_GCS_ENABLE": 0,
        "FS_THR_ENABLE": 1,
        "FS_DR_ENABLE": 2,
        **{f"{battery}_FS_{level}_ACT": 0 for battery in ("BATT", "BATT2") for level in ("LOW", "CRT")},
        "FENCE_ENABLE": 0,
        "FENCE_ACTION": 1,
        "DISARM_DELAY": 10,
        "ATC_ANGLE_BOOST": 1,
        **ESTIMATOR_SOURCES,
    },
    mavlink.MAV_PARAM_TYPE_INT16: {
        "SYSID_MYGCS": 255,
        "LAND_SPEED": 50,
        "MOT_PWM_MIN": 1000,
        "MOT_PWM_MAX": 2000,
        **{f"SERVO{pin}_FUNCTION": FIRST_MOTOR_FUNCTION + pin - 1 if pin <= 4 else 0 for pin in range(1, 17)},
    },
    mavlink.MAV_PARAM_TYPE_INT32: {"FS_OPTIONS": 16, "GUID_OPTIONS": 0},
    mavlink.MAV_PARAM_TYPE_REAL32: {
        "FS_GCS_TIMEOUT": 5.0,
        "FS_EKF_THRESH": 0.8,
        "MOT_BAT_VOLT_MAX": 0.0,
        "GUID_TIMEOUT": 3.0,
        "MOT_THST_EXPO": 0.65,
        "MOT_SPIN_ARM": 0.1,
        "MOT_SPIN_MIN": 0.15,
        "MOT_SPIN_MAX": 0.95,
        "MOT_SPOOL_TIME": 0.5,
        "TKOFF_SLEW_TIME": 2.0,
        "WPNAV_SPEED_UP": 250.0,
        "WPNAV_SPEED_DN": 150.0,
    },
}
