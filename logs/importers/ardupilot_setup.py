"""The airframe and its wiring, from ArduPilot's parameters and the lines that it prints on starting."""

import re
from collections.abc import Sequence

from ..motor_numbers import ARDUPILOT_FIRST_MOTOR_FUNCTION, ARDUPILOT_NUMBERS
from . import airframes
from .airframes import USUAL_RANGE_US, Airframe, Parameters, Wiring, whole, with_rotors

OUTPUT_COUNT = 32
DSHOT_TYPES = range(4, 8)  # of MOT_PWM_TYPE
BY_FRAME_TYPE = {
    0: airframes.PLUS,
    2: "a quadrotor in V layout",
    3: f"{airframes.REVERSED} (an H frame)",
    4: "a V-tail quadrotor",
    5: "an A-tail quadrotor",
    6: airframes.PLUS,
    18: airframes.REVERSED,
    19: "a Y4 multirotor",
}
BY_FRAME_CLASS = {
    2: with_rotors(6),
    3: with_rotors(8),
    4: "a coaxial octocopter",
    5: "a Y6 hexacopter",
    **dict.fromkeys((6, 11, 13), airframes.HELICOPTER),
    7: with_rotors(3),
    8: "a single-rotor copter",
    9: "a coaxial copter",
    10: "a bicopter",
    12: "a dodecacopter",
    14: "a decacopter",
}
# Before 3.5 the class was compiled in, and only printed.
CLASS_BY_BANNER = {"QUAD": 1, "HEXA": 2, "OCTA": 3, "OCTA_QUAD": 4, "Y6": 5, "HELI": 6, "TRI": 7}
CLASS_BY_BANNER |= {"SINGLE": 8, "COAX": 9}
# A parameter that only that firmware has. Rover's FRAME_CLASS counts in its own way.
OTHER_FIRMWARES = {
    "Plane": ("TECS_CLMB_MAX", airframes.FIXED_WING),
    "Rover": ("CRUISE_SPEED", airframes.ROVER),
    "Sub": ("FRAME_CONFIG", airframes.SUBMARINE),
    "Blimp": ("FINS_FREQ_HZ", "an airship"),
}


def ardupilot_firmware(messages: Sequence[str]) -> str:
    return next((line for line in messages if re.match(r"(Ardu|APM:)\w+ V\d", line)), "ArduPilot")


def ardupilot_airframe(parameters: Parameters, messages: Sequence[str], mav_type: int = 0) -> Airframe:
    said = "\n".join(messages)
    if whole(parameters, "Q_ENABLE"):
        return Airframe(airframes.VTOL)
    for firmware, (mark, name) in OTHER_FIRMWARES.items():
        if mark in parameters or re.search(rf"^(Ardu|APM:){firmware} V", said, re.MULTILINE):
            return Airframe(name)
    if other := airframes.BY_MAV_TYPE.get(mav_type):
        return Airframe(other)
    banner = re.search(r"^Frame: (\w+)", said, re.MULTILINE)
    frame_class = whole(parameters, "FRAME_CLASS") or (CLASS_BY_BANNER.get(banner[1], 0) if banner else 0)
    if frame_class > 1:
        return Airframe(BY_FRAME_CLASS.get(frame_class, f"a copter of FRAME_CLASS {frame_class}"))
    frame_type = whole(parameters, "FRAME_TYPE", whole(parameters, "FRAME", -1))
    if frame_type < 0:
        return Airframe(assumed=True)
    if frame_type not in ARDUPILOT_NUMBERS:
        return Airframe(BY_FRAME_TYPE.get(frame_type, f"a quadrotor of FRAME_TYPE {frame_type}"))
    return Airframe(numbers=ARDUPILOT_NUMBERS[frame_type], assumed=not (frame_class or mav_type))


def ardupilot_wiring(parameters: Parameters, airframe: Airframe) -> Wiring:
    """Outputs already hold MOT_THST_EXPO and MOT_SPIN_MIN to MAX, so those are not applied again."""
    pin_of = {
        whole(parameters, f"SERVO{pin}_FUNCTION") - ARDUPILOT_FIRST_MOTOR_FUNCTION + 1: pin
        for pin in range(OUTPUT_COUNT, 0, -1)
    }
    pins = [pin_of.get(number, number) for number in airframe.numbers]
    # With MOT_PWM_MIN and MAX at zero, or before they existed, the throttle stick's range was used.
    ranges = [
        USUAL_RANGE_US if whole(parameters, "MOT_PWM_TYPE") in DSHOT_TYPES else (0, 0),
        *(
            (whole(parameters, f"{name}_MIN"), whole(parameters, f"{name}_MAX"))
            for name in ("MOT_PWM", "RC3")
        ),
    ]
    known = next(((low, high) for low, high in ranges if 0 < low < high), None)
    low, high = known or USUAL_RANGE_US
    return Wiring(pins, [low] * 4, [high] * 4, assumed=known is None)
