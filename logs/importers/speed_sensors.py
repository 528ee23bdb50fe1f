"""Finding rotor speed sensors that fail, by comparing each rotor with the others and with its command."""

import numpy as np

from ...models.core.signals import MOTOR_ORDER
from .draft import DraftStream
from .wording import samples_at

DRIVEN_COMMAND = 0.2  # above any idle setting
# An optical sensor that misses one blade reads a half. A rotor that slow would give 40% of the others'
# thrust or less, and no quadrotor keeps flying like that.
SLOW_FRACTION = 0.63
LIKE_COMMAND_FRACTION = 0.8
FAULTY_SHARE = 0.3
FAULTY_MIN_S = 1.0  # a flip or a crash is shorter
FLIGHT_SPEED_FRACTION = 0.5


def mark_faulty_speed_sensors(motors: DraftStream) -> list[str]:
    speed, command = motors.signals["speed"], motors.signals.get("command")
    turning = np.abs(speed) > 0
    if not turning.any():
        if command is not None and (speed == 0).any() and np.mean(command > DRIVEN_COMMAND) > 0.1:
            speed[:] = np.nan
            return ["motors/speed reads zero while the motors are driven, so no sensor was fitted."]
        return []

    flight_speed = FLIGHT_SPEED_FRACTION * np.percentile(np.abs(speed[turning]), 90, overwrite_input=True)
    step_s = np.median(np.diff(motors.time_s))
    faults = []
    for motor in range(len(MOTOR_ORDER)):
        others = np.abs(np.delete(speed, motor, axis=1))
        others.sort(axis=1)
        own, usual = np.abs(speed[:, motor]), others[:, 1]
        judged = (usual > flight_speed) & np.isfinite(own)
        if command is not None:
            judged &= command[:, motor] > np.maximum(
                LIKE_COMMAND_FRACTION * np.mean(command, axis=1), DRIVEN_COMMAND
            )
        slow = judged & (own < SLOW_FRACTION * usual)
        is_faulty = slow.sum() > max(FAULTY_SHARE * judged.sum(), FAULTY_MIN_S / step_s)
        faults.append((slow.sum() / judged.sum() if is_faulty else 0.0, judged & (own == 0)))

    notes = []
    for motor, (faulty_share, dropouts) in enumerate(faults):
        rotor = f"motor {motor + 1} ({MOTOR_ORDER[motor]})"
        if faulty_share:
            speed[:, motor] = np.nan
            notes.append(
                f"motors/speed: {rotor} reads far below the others for {faulty_share:.0%} of the time that "
                "they run, so its sensor looks faulty and all its samples are left out."
            )
        elif dropouts.any():
            speed[dropouts, motor] = np.nan
            notes.append(
                f"motors/speed: {samples_at(motors.time_s, dropouts)} of {rotor} left out as zero while "
                "the others run."
            )
    return notes
