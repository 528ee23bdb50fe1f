"""The Crazyflie firmware's setpoints: decoding them, and flying the airframe by them."""

import math
import struct
from collections.abc import Mapping

from ...models.core.frames import euler_from_attitude
from ..links.link import Vector
from .airframe import TICK_S, Airframe
from .crazyflie_on_board import FULL_SCALE, Setpoint
from .crazyflie_supervisor import CAN_FLY, MOTORS_MAY_RUN, State

LEAST_LEGACY_THRUST, MOST_LEGACY_THRUST = 1000, 60000
PID, OUT_OF_TREE = 1, 6
LARGEST = 1e6
SPEED_OVERHEAD = 1.1


def unpack_finite(layout: str, data: bytes) -> tuple:
    """The real firmware reboots on a wrong length, and flies on a NaN. Here both raise, and are dropped."""
    values = struct.unpack(layout, data)
    if not all(abs(value) < LARGEST for value in values if isinstance(value, float)):
        raise struct.error("not a usable number")
    return values


def _manual(roll: float, nose_up: float, yaw_left: float, thrust: int, as_rates: bool) -> Setpoint:
    return Setpoint(thrust, (math.radians(roll), -math.radians(nose_up), math.radians(yaw_left)), as_rates)


def _full_state(data: bytes) -> Setpoint:
    from cflib.utils.encoding import decompress_quaternion

    *millis, packed, _, _, _ = struct.unpack("<9hI3h", data)
    position, velocity, acceleration = (
        (millis[at] / 1000, millis[at + 1] / 1000, millis[at + 2] / 1000) for at in (0, 3, 6)
    )
    if sum((packed >> shift & 511) ** 2 for shift in (0, 10, 20)) >= 2 * 511**2:
        raise struct.error("not a unit quaternion")
    heading_rad = float(euler_from_attitude(decompress_quaternion(packed)[[3, 0, 1, 2]])[2])
    return Setpoint(position=position, heading_rad=heading_rad, feed_forward=(velocity, acceleration))


class Commander:
    """Full-scale thrust is `thrust_share` of the most that it has. With None, thrust is the motor command."""

    def __init__(
        self, airframe: Airframe, parameters: Mapping[str, float], protocol: int, thrust_share: float | None
    ) -> None:
        self._airframe, self._parameters, self._protocol = airframe, parameters, protocol
        self._thrust_share = thrust_share
        self._setpoint, self._given_s = Setpoint(), 0.0
        self._streamed = False  # else the idle high-level planner supplies stops
        self._thrust_locked = True
        self._driving = False
        self._followed: list[float] | None = None  # where the position loop has got to

    @property
    def setpoint_age_s(self) -> float:
        return self._airframe.time_s - self._given_s

    def thrust(self) -> float:
        """What the controller asks for, out of `FULL_SCALE`."""
        if not self._driving or self._setpoint.position is None:
            return float(self._driving * self._setpoint.thrust)
        collective = sum(self._airframe.motor_command.tolist()) / 4
        if not self._thrust_share:
            return FULL_SCALE * collective
        return FULL_SCALE * min(self._airframe.thrust_for_command(collective) / self._thrust_share, 1.0)

    def take_legacy(self, data: bytes) -> None:
        roll, nose_up, yaw_right, thrust = unpack_finite("<fffH", data)
        self._thrust_locked = self._thrust_locked and thrust != 0
        thrust = 0 if self._thrust_locked or thrust < LEAST_LEGACY_THRUST else min(thrust, MOST_LEGACY_THRUST)
        as_rates = not (
            self._parameters["flightmode.stabModeRoll"] or self._parameters["flightmode.stabModePitch"]
        )
        self._take(_manual(roll, nose_up, -yaw_right, thrust, as_rates))

    def take_generic(self, data: bytes) -> None:
        if data[0] == 11 and self._protocol >= 10:
            self._take(_manual(*unpack_finite("<fffH?", data[1:])))
        elif data[0] == 7:
            x, y, z, heading_deg = unpack_finite("<ffff", data[1:])
            self._take(Setpoint(position=(x, y, z), heading_rad=math.radians(heading_deg)))
        elif data[0] == 6:
            self._take(_full_state(data[1:]))
        else:  # the firmware reads a type that it does not know as a stop
            self._take(Setpoint())

    def take_meta(self, data: bytes) -> None:
        if struct.unpack("<BI", data)[0] == 0:
            self._streamed = False

    def drive(self, state: State) -> Setpoint:
        """Returns what the controller was given."""
        airframe, parameters = self._airframe, self._parameters
        if state in CAN_FLY and not self._streamed:
            self._setpoint, self._given_s = Setpoint(), airframe.time_s
        setpoint, override = self._setpoint, parameters["motorPowerSet.enable"]
        self._driving = state in CAN_FLY and (setpoint.thrust > 0 or setpoint.position is not None)
        followed, self._followed = self._followed, None
        if override:  # above the supervisor, and so above the emergency stop
            motors = "1234" if override == 1 else "1111"
            airframe.drive_motors([parameters[f"motorPowerSet.m{motor}"] / FULL_SCALE for motor in motors])
        elif not self._driving:
            idle = min(parameters["powerDist.idleThrust"] / FULL_SCALE, 1.0)
            airframe.drive_motors(idle if state in MOTORS_MAY_RUN else 0.0)
        else:
            setpoint = self._levelled(setpoint) if state == State.LEVEL_OUT else setpoint
            self._fly(setpoint, followed)
            return setpoint
        return Setpoint()

    def _take(self, setpoint: Setpoint) -> None:
        self._setpoint, self._given_s, self._streamed = setpoint, self._airframe.time_s, True

    def _levelled(self, setpoint: Setpoint) -> Setpoint:
        """Roll, pitch and yaw rate go to zero. The thrust, or the height, is kept."""
        if setpoint.position is None:
            return Setpoint(setpoint.thrust)
        (x, y, _), (vx, vy, _) = self._airframe.estimated_position, self._airframe.estimated_velocity
        coasting = ((vx, vy, 0.0), (0.0, 0.0, 0.0))
        return setpoint._replace(position=(x, y, setpoint.position[2]), feed_forward=coasting)

    def _fly(self, setpoint: Setpoint, followed: list[float] | None) -> None:
        airframe, fraction = self._airframe, setpoint.thrust / FULL_SCALE
        controller = self._parameters["stabilizer.controller"]
        if controller == OUT_OF_TREE:  # it wraps the PID
            controller = PID
        if setpoint.position is not None:
            if controller == PID and setpoint is self._setpoint:
                self._follow(setpoint.position, setpoint.heading_rad, followed)
            else:
                airframe.fly_position(setpoint.position, setpoint.heading_rad, *setpoint.feed_forward)
        else:
            share = self._thrust_share
            collective = airframe.command_for_thrust(fraction * share) if share else fraction
            if not setpoint.as_rates:
                airframe.fly_attitude(*setpoint.roll_pitch_yaw, collective)
            elif controller == PID:
                airframe.fly_rates(setpoint.roll_pitch_yaw, collective)
            else:  # the others hold the vehicle level instead
                airframe.fly_attitude(0.0, 0.0, setpoint.roll_pitch_yaw[2], collective)

    def _follow(self, target: Vector, heading_rad: float, followed: list[float] | None) -> None:
        """The PID cascade takes no feed-forward. It asks for a velocity of gain × error, and so lags."""
        start, velocity = followed or [*map(float, self._airframe.estimated_position)], []
        for axis, goal, at in zip("xyz", target, start, strict=True):
            fastest = SPEED_OVERHEAD * self._parameters[f"posCtlPid.{axis}VelMax"]
            speed = min(max(self._parameters[f"posCtlPid.{axis}Kp"] * (goal - at), -fastest), fastest)
            velocity.append(speed if abs(speed) < LARGEST else 0.0)
        self._followed = [at + speed * TICK_S for at, speed in zip(start, velocity, strict=True)]
        self._airframe.fly_position(self._followed, heading_rad, velocity)
