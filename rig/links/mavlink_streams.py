"""Asking an autopilot for its streams, and turning them into samples."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence

from ...models.core.errors import InputError
from ...models.core.signals import GRAVITY_M_S2
from .link import Sample, StreamReport
from .mavlink_autopilot import Autopilot
from .mavlink_channel import Channel
from .mavlink_messages import RAD_S_PER_RPM, Message, flipped, flipped_attitude, mavlink
from .timing import StreamCount, VehicleClock

FULL_RATE_HZ, LEAST_RATE_HZ, SLOW_HZ = 100.0, 20.0, 10.0
FAST_BYTES, SLOW_BYTES_PER_S = 260, 1500  # one of each fast message; everything else
USABLE_SHARE = 0.7  # of a serial line
JOIN_WITHIN_S = 0.3  # a position or a rotor speed older than this is reported as NaN
MOST_ASKED_IN_VAIN = 8  # ArduPilot complains to every ground station of each request for a message it lacks
WRAP_S = 2**32 / 1e6  # SERVO_OUTPUT_RAW's time has 32 bits

_ATTITUDE = mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION
_OUTPUTS = mavlink.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW
_POSITION = mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED
_THRUST = mavlink.MAVLINK_MSG_ID_ATTITUDE_TARGET
SLOW_LINK_FIX = (
    "Use USB, a network or a serial line at 921600 baud, and lift the autopilot's own limit on its rate."
)


class Subscription(ABC):
    """The messages wanted on any platform. A subclass fills `_asked_hz`, `_optional` and `_stream_hz`."""

    def __init__(self, channel: Channel, rates_hz: Sequence[float], fast_bytes: float) -> None:
        """It takes the first of `rates_hz` for which the line has room."""
        self._channel = channel
        room_hz = (USABLE_SHARE * channel.port.bytes_per_s - SLOW_BYTES_PER_S) / fast_bytes
        self.rate_hz = next((hz for hz in rates_hz if hz <= room_hz), 0.0)
        if not self.rate_hz:
            least_hz = min(LEAST_RATE_HZ, *rates_hz)
            raise InputError(f"this baud rate cannot carry {least_hz:g} states a second. {SLOW_LINK_FIX}")
        self._asked_hz: dict[int, float] = {}
        self._optional: set[int] = set()
        self._stream_hz: dict[str, float] = {}
        self._counts: dict[str, StreamCount] = {}
        self._seen: Counter[int] = Counter()
        self._asked_in_vain = 0
        self._clock = VehicleClock()
        self._last_s: dict[str, float] = {}

    @abstractmethod
    def check(self, window_s: float) -> None:
        """Raise `InputError` unless enough has arrived since `ask`."""

    @abstractmethod
    def take(self, message: Message, now_s: float) -> Sample | None: ...

    def leave(self) -> None:  # noqa: B027
        """Called as the link closes."""

    def restart_counts(self) -> None:
        self._counts = {stream: StreamCount(hz) for stream, hz in self._stream_hz.items()}

    def report(self) -> dict[str, StreamReport]:
        return {stream: count.report() for stream, count in self._counts.items()}

    def clock_fit(self) -> dict[str, float]:
        return self._clock.fit()

    def lagging(self, window_s: float) -> list[int]:
        """The messages that have come too seldom since `ask`, even allowing for lost packets."""
        share = 0.6 * self._channel.quality * window_s
        return [key for key, hz in self._asked_hz.items() if self._seen[key] < share * hz]

    def are_flowing(self, window_s: float) -> bool:
        return all(key in self._optional and not self._seen[key] for key in self.lagging(window_s))

    def ask(self, window_s: float) -> None:
        """An acknowledgement does not say which stream it is for, so only their arrival counts."""
        lagging = self.lagging(window_s)
        absent = {key for key in lagging if key in self._optional and not self._seen[key]}
        self._asked_in_vain = self._asked_in_vain + 1 if len(absent) == len(lagging) > 0 else 0
        if self._asked_in_vain <= MOST_ASKED_IN_VAIN:
            for key in lagging:
                self._request(key, self._asked_hz[key])
        self._seen.clear()

    def _request(self, key: int, rate_hz: float) -> None:
        self._channel.command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, key, 1e6 / rate_hz)

    def _battery(self, health: Message, now_s: float) -> Sample | None:
        """From SYS_STATUS, which has no timestamp."""
        volts = health.voltage_battery / 1e3 if 0 < health.voltage_battery < 65535 else math.nan
        return self._sample("battery", now_s, now_s, [volts])

    def _sample(self, stream: str, time_s: float, now_s: float, values: list[float]) -> Sample | None:
        if not time_s > self._last_s.get(stream, -math.inf):
            return None
        self._last_s[stream] = time_s
        self._counts[stream].add(time_s)
        return Sample(stream, time_s, now_s, values)


class Streams(Subscription):
    """A quadrotor's."""

    def __init__(self, autopilot: Autopilot) -> None:
        super().__init__(autopilot.channel, (FULL_RATE_HZ, 50.0, 25.0), FAST_BYTES)
        self._autopilot = autopilot
        fast = (autopilot.imu_message, _POSITION, _ATTITUDE, autopilot.esc_message, _OUTPUTS)
        slow = (mavlink.MAVLINK_MSG_ID_SYS_STATUS, autopilot.estimator_message)
        self._asked_hz = dict.fromkeys(fast, self.rate_hz) | dict.fromkeys(slow, SLOW_HZ)
        self._asked_hz[_THRUST] = min(self.rate_hz / 2, 25.0)
        if autopilot.needs_take_off_command:
            self._asked_hz[mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE] = 2 * SLOW_HZ
        # These come only with a position estimate, a running controller, or ESCs that report.
        self._optional = {_POSITION, _THRUST, autopilot.esc_message}
        self._stream_hz = dict.fromkeys(("imu", "state", "motors"), self.rate_hz) | {"battery": SLOW_HZ}
        self._imu_s = 0.0
        self._speeds: dict[int, tuple[float, float]] = {}  # ESC → arrival, rad/s
        self.commands = [math.nan] * 4
        self.restart_counts()

    def thrust(self, target: Message, by_rates: bool) -> float:
        """Its present collective, given its ATTITUDE_TARGET."""
        from_motors = self._autopilot.thrust_under_rate_control(self.commands) if by_rates else None
        return target.thrust if from_motors is None else from_motors

    def check(self, window_s: float) -> None:
        for key in self._asked_hz.keys() - self._optional:
            name = mavlink.mavlink_map[key].msgname
            if not self._seen[key] and (key == _OUTPUTS or name not in self._channel.latest):
                fix = self._autopilot.missing_motors_fix if key == _OUTPUTS else ""
                raise InputError(
                    f"the autopilot does not send {name}. Use a stock firmware, and close any ground "
                    f"station that sets stream rates on this port.{fix}"
                )
        slowest_hz = (
            min(self._seen[key] for key in (self._autopilot.imu_message, _ATTITUDE, _OUTPUTS)) / window_s
        )
        if slowest_hz < LEAST_RATE_HZ:
            raise InputError(
                f"the link is too slow: {slowest_hz:.0f} samples a second arrive, and flying needs "
                f"{LEAST_RATE_HZ:g}. {SLOW_LINK_FIX}"
            )

    def take(self, message: Message, now_s: float) -> Sample | None:
        key = message.get_msgId()
        if not self._autopilot.motors or (key == _OUTPUTS and message.port != self._autopilot.motor_port):
            return None
        self._seen[key] += 1
        if key == self._autopilot.imu_message and message.id == 0:
            self._imu_s = message.time_usec / 1e6
            return self._measured("imu", self._imu_s, now_s, self._imu(message))
        if key == _ATTITUDE:
            return self._measured("state", message.time_boot_ms / 1e3, now_s, self._state(message))
        if key == _OUTPUTS:
            vehicle_s = self._imu_s + math.remainder(message.time_usec / 1e6 - self._imu_s, WRAP_S)
            return self._measured("motors", vehicle_s, now_s, self._motors(message, now_s))
        if key == mavlink.MAVLINK_MSG_ID_SYS_STATUS:
            return self._battery(message, now_s)
        if (first := self._first_esc(message)) is not None:
            self._speeds |= {
                first + k: (now_s, abs(rpm) * RAD_S_PER_RPM) for k, rpm in enumerate(message.rpm)
            }
        return None

    def _first_esc(self, message: Message) -> int | None:
        kind = message.get_type()
        if kind.startswith("ESC_TELEMETRY_"):  # 1_TO_4, 5_TO_8 and so on
            return int(kind.split("_")[2]) - 1
        return message.index if kind == "ESC_STATUS" else None

    def _imu(self, message: Message) -> list[float]:
        gyro_unit, accel_unit = (1e-3, GRAVITY_M_S2 / 1e3) if message.get_type() == "RAW_IMU" else (1.0, 1.0)
        gyro = flipped((message.xgyro, message.ygyro, message.zgyro))
        accel = flipped((message.xacc, message.yacc, message.zacc))
        return [value * gyro_unit for value in gyro] + [value * accel_unit for value in accel]

    def _state(self, attitude: Message) -> list[float]:
        """Position comes in a message of its own, and is carried to the attitude's time."""
        turn = flipped_attitude((attitude.q1, attitude.q2, attitude.q3, attitude.q4))
        place = self._channel.latest.get("LOCAL_POSITION_NED")
        if (
            place is None
            or abs(ahead_s := (attitude.time_boot_ms - place.time_boot_ms) / 1e3) > JOIN_WITHIN_S
        ):
            return [math.nan] * 6 + turn
        position = (place.x + place.vx * ahead_s, place.y + place.vy * ahead_s, place.z + place.vz * ahead_s)
        return flipped(position) + flipped((place.vx, place.vy, place.vz)) + turn

    def _motors(self, outputs: Message, now_s: float) -> list[float]:
        self.commands, speeds = [], []
        for pin, low, high, esc in self._autopilot.motors:
            self.commands.append(
                min(max((getattr(outputs, f"servo{pin}_raw") - low) / (high - low), 0.0), 1.0)
            )
            arrival_s, speed = self._speeds.get(esc, (-math.inf, math.nan))
            speeds.append(speed if now_s - arrival_s <= JOIN_WITHIN_S else math.nan)
        return self.commands + speeds

    def _measured(self, stream: str, vehicle_s: float, now_s: float, values: list[float]) -> Sample | None:
        if stream == "motors" and not self._imu_s:  # its time cannot be unwrapped yet
            return None
        return self._sample(stream, self._clock.to_ours(vehicle_s, now_s), now_s, values)
