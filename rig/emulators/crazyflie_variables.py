"""The emulated Crazyflie's factory parameters, and the log variables that come from its airframe."""

import math
import zlib
from collections.abc import Sequence

from ...models.core.frames import euler_from_attitude
from ...models.core.signals import GRAVITY_M_S2
from .airframe import Airframe
from .crazyflie_commander import FULL_SCALE, OUT_OF_TREE, PID
from .crazyflie_tables import Parameter, Source
from .emulator import Board


def factory_parameters(board: Board, brushless: bool, positioning_deck: bool) -> dict[str, Parameter]:
    chip = (zlib.crc32(b"emulated"), zlib.crc32(board.vehicle.name.encode()), 0)
    return {
        "mirrorrig.emulator": Parameter("H", board.emulator_port, read_only=True),
        **{f"cpu.id{word}": Parameter("I", value, read_only=True) for word, value in enumerate(chip)},
        "firmware.revision0": Parameter("I", 0, read_only=True),
        "firmware.modified": Parameter("B", int(board.has_policy), read_only=True),
        "system.selftestPassed": Parameter("b", 1, read_only=True),
        "deck.bcLighthouse4": Parameter("B", int(positioning_deck), read_only=True),
        "stabilizer.estimator": Parameter("B", 2 if positioning_deck else 1),  # such a deck selects Kalman
        "stabilizer.controller": Parameter("B", OUT_OF_TREE if board.has_policy else PID),
        "stabilizer.stop": Parameter("B", 0),
        "kalman.resetEstimation": Parameter("B", 0),
        "supervisor.prefltTimeout": Parameter("H", 30000),
        "supervisor.landedTimeout": Parameter("H", 3000),
        "supervisor.tmblChckEn": Parameter("B", 1),
        "flightmode.stabModeRoll": Parameter("B", 1),
        "flightmode.stabModePitch": Parameter("B", 1),
        **{f"posCtlPid.{axis}Kp": Parameter("f", 2.0) for axis in "xyz"},
        **{f"posCtlPid.{axis}VelMax": Parameter("f", 1.0) for axis in "xyz"},
        "powerDist.idleThrust": Parameter("I", 7000 if brushless else 0),
        "pm.lowVoltage": Parameter("f", 3.35 if brushless else 3.2),
        "motorPowerSet.enable": Parameter("B", 0),
        **{f"motorPowerSet.m{motor}": Parameter("H", 0) for motor in "1234"},
    }


def names(group: str, members: str) -> list[str]:
    return [f"{group}.{member}" for member in members.split()]


def packed_quaternion(wxyz: Sequence[float]) -> int:
    """Two bits name the largest of x, y, z, w. Each of the others takes a sign and nine bits."""
    parts = [*wxyz[1:], wxyz[0]]
    sizes = [abs(part) for part in parts]
    packed = largest = sizes.index(max(sizes))
    for index, part in enumerate(parts):
        if index != largest:
            negative = (part < 0) != (parts[largest] < 0)
            packed = packed << 10 | negative << 9 | min(round(511 * math.sqrt(2) * sizes[index]), 511)
    return packed


def airframe_sources(airframe: Airframe, reports_speed: bool) -> list[Source]:
    def millis(values: Sequence[float]) -> list[int]:
        return [int(1000 * value) for value in values]

    def angles_deg() -> list[float]:
        roll, pitch, yaw = map(math.degrees, euler_from_attitude(airframe.attitude))
        return [roll, -pitch, yaw]

    def rates_mrad_s() -> list[int]:
        roll, pitch, yaw = airframe.gyro.tolist()
        return millis([roll, -pitch, yaw])

    def rpm() -> list[int]:
        return [round(speed * 60 / math.tau) for speed in airframe.rotor_speed_rad_s.tolist()]

    def pwm() -> list[int]:
        return [round(FULL_SCALE * command) for command in airframe.motor_command.tolist()]

    state, compressed = "stateEstimate", "stateEstimateZ"
    sources = [
        Source(names("gyro", "x y z"), "fff", lambda: [*map(math.degrees, airframe.gyro.tolist())]),
        Source(names("acc", "x y z"), "fff", lambda: (airframe.accel / GRAVITY_M_S2).tolist()),
        Source(names(state, "x y z"), "fff", lambda: airframe.estimated_position.tolist()),
        Source(names(state, "vx vy vz"), "fff", lambda: airframe.estimated_velocity.tolist()),
        Source(names(state, "qw qx qy qz"), "ffff", lambda: airframe.attitude.tolist()),
        Source(names(state, "roll pitch yaw"), "fff", angles_deg),
        Source(names(compressed, "x y z"), "hhh", lambda: millis(airframe.estimated_position.tolist())),
        Source(names(compressed, "vx vy vz"), "hhh", lambda: millis(airframe.estimated_velocity.tolist())),
        Source(names(compressed, "quat"), "I", lambda: [packed_quaternion(airframe.attitude.tolist())]),
        Source(names(compressed, "rateRoll ratePitch rateYaw"), "hhh", rates_mrad_s),
        Source(names("motor", "m1 m2 m3 m4"), "HHHH", pwm),
        Source(names("rpm", "m1 m2 m3 m4"), "HHHH", lambda: [0] * 4),  # of a deck that is not fitted
    ]
    if reports_speed:
        sources.append(Source(names("motor", "m1_rpm m2_rpm m3_rpm m4_rpm"), "HHHH", rpm))
    return sources
