"""Parameters that set ArduPilot's SITL up for a plant's vehicle, as its owner would have set a real one."""

from collections.abc import Mapping

import numpy as np

from ...models.quadrotor.parameters import Parameters, thrust_for_command
from ...models.rover.vehicle_file import Rover
from ..emulators.chassis import SPEED_RESERVE
from ..links.ardupilot import EXTERNAL_NAVIGATION
from ..links.ardurover import THROTTLE_LEFT, THROTTLE_RIGHT
from .rover import LEFT_PIN, RIGHT_PIN

HEADER = "# Written by mirrorrig hil, which replaces it. Keep your own values in a second file.\n"
SPIN_MIN, SPIN_MAX = 0.15, 0.95  # its factory values
TILT_BANDWIDTH_RAD_S, YAW_BANDWIDTH_RAD_S = 25.0, 10.0
SIMULATED_ENCODER = 10
ENCODER_COUNTS = 30_000  # SITL drops the fraction of a count at each reading, so counts must be fine

# Its simulated compasses have these offsets, and it will not arm until they are calibrated.
_COMPASSES = {
    f"COMPASS_OFS{number}_{axis}": offset
    for number in ("", "2", "3")
    for axis, offset in zip("XYZ", (5, 13, -18), strict=True)
}
_VISION = {"GPS_TYPE": 0, "GPS1_TYPE": 0, "VISO_TYPE": 1, "EK3_SRC1_VELXY": 0, "EK3_SRC1_VELZ": 0} | {
    f"EK3_SRC1_{source}": EXTERNAL_NAVIGATION for source in ("POSXY", "POSZ", "YAW")
}


def for_copter(vehicle: Parameters) -> dict[str, float]:
    dynamics = vehicle.dynamics()
    linearity, lag_s = vehicle.thrust_linearity[0], dynamics.motor_time_constant[0]
    least, most = thrust_for_command(np.array([SPIN_MIN, SPIN_MAX]), linearity)
    values = {
        "FRAME_CLASS": 1,
        "FRAME_TYPE": 1,
        "MOT_THST_EXPO": (1 - linearity) * (SPIN_MAX - SPIN_MIN) ** 2 / (most - least),
        "MOT_THST_HOVER": (1 / dynamics.thrust_to_weight[0] - least) / (most - least),
    }
    # A full demand about an axis moves each motor by half of its range.
    full_rad_s2 = dynamics.authority[0] * dynamics.thrust_per_mass.sum() * (most - least) / 2
    tilt_rad_s = min(TILT_BANDWIDTH_RAD_S, 1.5 / lag_s)
    gains = np.array([tilt_rad_s, tilt_rad_s, YAW_BANDWIDTH_RAD_S]) / full_rad_s2
    for axis, gain in zip(("RLL", "PIT"), gains, strict=False):
        values |= {
            f"ATC_RAT_{axis}_P": gain,
            f"ATC_RAT_{axis}_I": gain,
            f"ATC_RAT_{axis}_D": gain * lag_s / 2,
        }
    values |= {"ATC_RAT_YAW_P": gains[2], "ATC_RAT_YAW_I": gains[2] / 10, "INS_GYRO_FILTER": 60}
    values["ATC_RAT_YAW_FLTE"] = 0  # with the factory's 2.5 Hz, the heading swings under our outer loop
    return values | {"PSC_ACCZ_P": values["MOT_THST_HOVER"], "PSC_ACCZ_I": 2 * values["MOT_THST_HOVER"]}


def for_rover(rover: Rover) -> dict[str, float]:
    full_m_s = SPEED_RESERVE * rover.top_speed_m_s
    values = {
        "CRUISE_SPEED": rover.top_speed_m_s,
        "CRUISE_THROTTLE": round(100 / SPEED_RESERVE),
        "WP_SPEED": rover.top_speed_m_s,
        "ATC_STR_RAT_FF": rover.track_width_m / 2 / full_m_s,
    }
    # SITL's first encoder slows in a right turn, though its source calls it the left one.
    wheels = (("WENC2", LEFT_PIN, THROTTLE_LEFT, -1), ("WENC", RIGHT_PIN, THROTTLE_RIGHT, 1))
    for (encoder, pin, function, side), radius_m in zip(wheels, rover.wheel_radius_m, strict=True):
        values |= {f"SERVO{pin}_FUNCTION": function, f"SERVO{pin}_MIN": 1000, f"SERVO{pin}_MAX": 2000}
        values |= {f"{encoder}_TYPE": SIMULATED_ENCODER, f"{encoder}_CPR": ENCODER_COUNTS}
        values |= {f"{encoder}_RADIUS": radius_m, f"{encoder}_POS_Y": side * rover.track_width_m / 2}
    return values


def as_file(values: Mapping[str, float], vision: bool) -> str:
    """For SITL's --defaults, which passes over the names that its release lacks."""
    values = {**values, **_COMPASSES, **(_VISION if vision else {})}
    return HEADER + "".join(f"{name} {value:.5g}\n" for name, value in values.items())
