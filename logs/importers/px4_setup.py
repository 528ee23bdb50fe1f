"""The airframe and its wiring, from PX4's parameters: with mixers (to 1.13) or control allocation."""

import re
from collections.abc import Sequence

import numpy as np

from ...models.core.arrays import FloatArray
from ..motor_numbers import PX4_FIRST_MOTOR_FUNCTION, PX4_GEOMETRY, PX4_ROTOR_SIGNS, px4_dshot_range
from . import airframes
from .airframes import USUAL_RANGE_US, Airframe, Parameters, Wiring, whole, with_rotors

DSHOT_DEFAULT_MIN = 0.055
CAN_RANGE = (0.0, 8191.0)
BETAFLIGHT_PINS = (2, 1, 3, 4)
CORNERS = [signs[:2] for signs in PX4_ROTOR_SIGNS]
SPINS = [signs[2] for signs in PX4_ROTOR_SIGNS]
BY_CA_AIRFRAME = {
    1: airframes.FIXED_WING,
    **dict.fromkeys((2, 3, 4), airframes.VTOL),
    **dict.fromkeys((5, 6), airframes.ROVER),
    7: airframes.SUBMARINE,
    8: "a multirotor with tilting rotors",
    **dict.fromkeys((10, 11, 12), airframes.HELICOPTER),
}
BY_AUTOSTART = {  # the ids that an airframe file may take
    range(2000, 4000): airframes.FIXED_WING,
    range(4040, 4042): airframes.REVERSED,
    range(5000, 6000): airframes.PLUS,
    range(6000, 8000): with_rotors(6),
    range(8000, 10000): with_rotors(8),
    range(11000, 12000): with_rotors(6),
    range(12000, 13000): with_rotors(8),
    range(13000, 14000): airframes.VTOL,
    range(14000, 15000): with_rotors(3),
    range(15000, 17000): airframes.HELICOPTER,
}


def allocates(parameters: Parameters) -> bool:
    """1.12 and 1.13 have both ways, and a switch."""
    return whole(parameters, "CA_ROTOR_COUNT") > 0 and whole(parameters, "SYS_CTRL_ALLOC", 1) == 1


def px4_airframe(parameters: Parameters, mav_type: int = 0) -> Airframe:
    if other := airframes.BY_MAV_TYPE.get(mav_type or whole(parameters, "MAV_TYPE")):
        return Airframe(other)
    if not allocates(parameters):
        autostart = whole(parameters, "SYS_AUTOSTART")
        other = next((name for ids, name in BY_AUTOSTART.items() if autostart in ids), None)
        return Airframe(other, assumed=not autostart)
    if other := BY_CA_AIRFRAME.get(whole(parameters, "CA_AIRFRAME")):
        return Airframe(other)
    if (count := whole(parameters, "CA_ROTOR_COUNT")) != 4:
        return Airframe(with_rotors(count))
    # A log holds only the parameters that were used, but a tlog may have lost any of them.
    if not all(name in parameters for row in PX4_GEOMETRY for name in row):
        return Airframe(assumed=True)
    signs = np.sign([[parameters[name] for name in row] for row in PX4_GEOMETRY])
    corners = [tuple(row) for row in signs[:, :2].tolist()]
    if set(corners) != set(CORNERS):
        return Airframe(airframes.PLUS if (signs[:, :2] == 0).any() else "a quadrotor that is no X")
    rotors = [corners.index(corner) for corner in CORNERS]
    if (signs[rotors, 2] != SPINS).any():
        is_reversed = (-signs[rotors, 2] == SPINS).all()
        return Airframe(airframes.REVERSED if is_reversed else "a quadrotor with unusual directions of spin")
    return Airframe(numbers=[rotor + 1 for rotor in rotors])


def px4_wirings(parameters: Parameters, airframe: Airframe) -> dict[str, Wiring]:
    """For each bank of outputs that may drive the motors, such as PWM_MAIN."""
    if not allocates(parameters):
        return _mixer_wirings(parameters, airframe)
    pins_by_bank: dict[str, dict[float, int]] = {}
    for name, function in parameters.items():
        if match := re.fullmatch(r"(\w+)_FUNC(\d+)", name):
            pins_by_bank.setdefault(match[1], {})[function - PX4_FIRST_MOTOR_FUNCTION + 1] = int(match[2])
    wirings = {}
    for bank, pin_of in pins_by_bank.items():
        if all(number in pin_of for number in airframe.numbers):
            pins = [pin_of[number] for number in airframe.numbers]
            is_dshot = any(whole(parameters, f"{bank}_TIM{timer}") < -1 for timer in range(4))
            wirings[bank] = _dshot(parameters, pins) if is_dshot else _ranged(parameters, bank, pins)
    return wirings


def signal_for_thrust(thrust: FloatArray, parameters: Parameters) -> FloatArray:
    """The output u that PX4 sends for a motor's thrust, which it takes to be (1 − k)u + ku²."""
    k = parameters.get("THR_MDL_FAC", 0.0)
    return (np.sqrt((1 - k) ** 2 + 4 * k * thrust) - (1 - k)) / (2 * k) if 0 < k <= 1 else thrust


def _mixer_wirings(parameters: Parameters, airframe: Airframe) -> dict[str, Wiring]:
    pins = BETAFLIGHT_PINS if whole(parameters, "MOT_ORDERING") == 1 else airframe.numbers
    wirings = {}
    if whole(parameters, "DSHOT_CONFIG") > 0:
        wirings["DSHOT"] = _dshot(parameters, pins)
    wirings["PWM_MAIN"] = _ranged(parameters, "PWM_MAIN", pins)
    if whole(parameters, "UAVCAN_ENABLE") == 3:  # last, since pulse widths fit its range too
        wirings["UAVCAN_EC"] = Wiring(pins, [CAN_RANGE[0]] * 4, [CAN_RANGE[1]] * 4)
    return wirings


def _dshot(parameters: Parameters, pins: Sequence[int]) -> Wiring:
    dshot_min = parameters.get("DSHOT_MIN", DSHOT_DEFAULT_MIN)
    low, high = px4_dshot_range(dshot_min if 0 <= dshot_min < 1 else DSHOT_DEFAULT_MIN)
    return Wiring(pins, [low] * 4, [high] * 4)


def _ranged(parameters: Parameters, bank: str, pins: Sequence[int]) -> Wiring:
    def limit(end: str, pin: int) -> float | None:
        names = (f"{bank}_{end}{pin}", f"{bank}_{end}", f"PWM_{end}")  # −1 leaves it to the next
        return next((parameters[name] for name in names if parameters.get(name, -1) >= 0), None)

    limits = [(limit("MIN", pin), limit("MAX", pin)) for pin in pins]
    known = [(low, high) for low, high in limits if low is not None and high is not None and low < high]
    is_assumed = len(known) < len(pins)
    low, high = zip(*([USUAL_RANGE_US] * 4 if is_assumed else known), strict=True)
    return Wiring(pins, low, high, is_assumed)
