"""The link to a rover whose board takes wheel speeds and counts ticks, over a serial line."""

import math
import re
from collections.abc import Mapping

from ...models.core.clock import Clock, wait_for
from ...models.core.errors import InputError
from ...models.rover.vehicle_file import Rover, load_rover
from .link import (
    OPEN_TIMEOUT_S,
    Abilities,
    DriveSetpoint,
    Identity,
    NoMotorTest,
    Quaternion,
    Sample,
    Setting,
    Status,
    StreamReport,
    Vector,
)
from .mavlink_ports import SerialPort, open_serial
from .serial_protocol import ArduinoBridge, Emulated, Reading, SerialProtocol, load_protocol
from .stop_order import StopOrder
from .timing import StreamCount, VehicleClock
from .wheel_odometry import STANDSTILL, STILL_FOR_S, WheelOdometry, within_limits

LEAST_BAUD = 9600
BUSIEST_SHARE = 0.6  # of the line, which leaves room for longer numbers
KNOCK_S = 0.25  # while the board may be in its boot loader, which chatter can keep awake
SETTLING_SAMPLES = 4  # so that loss cannot hide the answer to every greeting
HALF_LINE_S = 0.1
LONGEST_LINE_BYTES = 4096
QUALITY_MEMORY = 0.97  # about the last second
DEAF_S = 0.4  # we do not drive a board that we have not heard for this long

_URI = re.compile(r"rover:([^\x00-\x1f]+?)(?::([0-9]{1,8}))?")


class SerialRoverLink:
    """The board has no arming of its own, so `status.armed` is this link's consent to pass on commands."""

    motor_test = NoMotorTest()

    def __init__(
        self, uri: str, clock: Clock, rover: Rover | None = None, protocol: str | None = None
    ) -> None:
        self.status = Status(position_valid=True)
        self._uri, self._clock, self._rover = uri, clock, rover or load_rover("rover")
        self._protocol: SerialProtocol = load_protocol(protocol) if protocol else ArduinoBridge()
        self._firmware = type(self._protocol).__name__ if protocol else "ros_arduino_bridge"
        if not (named := _URI.fullmatch(uri)) or int(named[2] or LEAST_BAUD) < LEAST_BAUD:
            raise InputError(
                f"{uri!r} is not a rover's link. Write rover:DEVICE[:BAUD], at {LEAST_BAUD} baud or more."
            )
        self._device, self._baud = named[1], int(named[2] or self._protocol.baud)
        if self._baud < (needed := self._protocol.bits_per_s() / BUSIEST_SHARE):
            raise InputError(
                f"{uri}: at {self._baud} baud, commands would queue up, and a stop would wait behind them. "
                f"Use {needed:.0f} baud or more, or lower the protocol's rate_hz."
            )
        if self._rover.tick_rad is None:
            raise InputError(f"the vehicle '{self._rover.name}' lacks ticks_per_turn. Add it to its file.")
        self._tick_rad, self._period_s = self._rover.tick_rad, 1 / self._protocol.rate_hz
        modulus = 2 ** int(self._protocol.counter_bits)
        self._odometry = WheelOdometry(
            self._rover, (self._tick_rad, self._tick_rad), self._period_s, modulus, self.status.bad_input
        )
        self._stop = self._protocol.stop()
        self._port: SerialPort | None = None
        self._is_open = False
        self._emulator_port: int | None = None
        self._board_clock, self._board_tells_time = VehicleClock(), False
        self._count = StreamCount(self._protocol.rate_hz)
        self._rest, self._complaint = b"", ""
        self._rest_s = self._asked_s = self._next_ask_s = self._commanded_s = self._driven_s = -math.inf
        self._answered, self._braking, self._last_was_stop = True, False, False

    @property
    def identity(self) -> Identity:
        serial = "emulated" if self._emulator_port else self._device  # the board has no number of its own
        return Identity("rover", self._firmware, serial, {}, self._emulator_port, "rover", platform="rover")

    @property
    def abilities(self) -> Abilities:
        return Abilities(position=False, thrust_and_rates=False, run_on_s=self._protocol.timeout_s)

    @property
    def stop_order(self) -> StopOrder:
        assert self._port is not None
        return StopOrder(self._port.shared()[0], self._stop, self._protocol.acknowledgement)

    def open(self, with_mocap: bool) -> None:
        self._port = port = open_serial(self._uri, self._device, self._baud)
        samples: list[Sample] = []

        def answers_steadily() -> bool:
            now_s = self._clock.now_s()
            samples.extend(self._listen(now_s))
            is_up = now_s - self.status.heard_s < KNOCK_S
            if now_s - self._asked_s >= (self._period_s if is_up else KNOCK_S):
                port.write(self._stop + self._protocol.greeting)  # a board that did not reset may be moving
                self._ask(now_s)
            return len(samples) >= SETTLING_SAMPLES

        if not wait_for(self._clock, answers_steadily, OPEN_TIMEOUT_S):
            self.close()
            sent = self._complaint or (self._rest and f"{self._rest[:40]!r} never ends")
            raise InputError(
                f"{self._uri}: no steady encoder readings from {self._firmware} at {self._baud} baud"
                f"{f' ({sent})' if sent else ''}. Check the board's power and firmware, and the baud rate."
            )
        self.status.bad_input.clear()  # a board that starts up says anything
        self.status.quality, self._count = 1.0, StreamCount(self._protocol.rate_hz)
        self._is_open = True

    def wrong_settings(self) -> list[Setting]:
        return []

    def apply(self, setting: Setting) -> None:
        raise InputError(f"{self._firmware} has no parameter {setting.name}. Change it in the firmware.")

    def poll(self) -> list[Sample]:
        if self._port is None:
            return []
        now_s, status = self._clock.now_s(), self.status
        samples = self._listen(now_s)
        if now_s >= self._next_ask_s:
            self._next_ask_s = max(self._next_ask_s + self._period_s, now_s + self._period_s / 2)
            status.quality += (1 - QUALITY_MEMORY) * (self._answered - status.quality)
            if self._protocol.poll and not self._answered:
                status.bad_input["unanswered"] += 1
            self._ask(now_s)
        return samples

    def _ask(self, now_s: float) -> None:
        assert self._port is not None
        self._asked_s, self._answered = now_s, False
        self._port.write(self._protocol.poll)

    def _listen(self, now_s: float) -> list[Sample]:
        readings = [reading for line in self._lines(now_s) if (reading := self._understand(line))]
        if not readings:
            return []
        status, newest = self.status, readings[-1]  # counters are cumulative, so it covers the others
        status.heard_s, self._answered = now_s, True
        for reading in readings:
            self._odometry.add_gyro(reading.gyro_rad_s)
        time_s = self._time_of(newest, now_s)
        sample = self._odometry.take(time_s, now_s, (newest.left_ticks, newest.right_ticks))
        if sample is None:
            return []
        self._count.add(time_s)
        is_still = time_s - max(self._odometry.moved_s, self._driven_s) >= STILL_FOR_S
        status.motors_stopped = is_still and not status.armed
        status.obstacles = [] if is_still or status.armed else ["Its wheels are turning. Let it stand still."]
        has_battery = math.isfinite(newest.battery_v)
        return [sample, *[Sample("battery", time_s, now_s, (newest.battery_v,))] * has_battery]

    def _time_of(self, reading: Reading, now_s: float) -> float:
        """A board answers at once, and it is the reply that waits: in a USB bridge, and for our next poll."""
        if math.isfinite(reading.time_s):
            self._board_tells_time = True
            return self._board_clock.to_ours(reading.time_s, now_s)
        return self._asked_s if self._protocol.poll else now_s

    def _lines(self, now_s: float) -> list[bytes]:
        assert self._port is not None
        if not (data := self._port.read()):
            if self._rest and now_s - self._rest_s > HALF_LINE_S:
                self._pass_over("half_lines", f"{self._rest[:40]!r} never ends")
                self._rest = b""
            return []
        try:
            lines, rest = self._protocol.split(self._rest + data)
            if len(rest) > LONGEST_LINE_BYTES:
                raise ValueError(f"{rest[:40]!r} never ends")
        except Exception as error:  # a lab's class may raise anything
            self._pass_over("garbled", str(error))
            lines, rest = [], b""
        self._rest, self._rest_s = rest, now_s
        return lines

    def _understand(self, line: bytes) -> Reading | None:
        try:
            reply = self._protocol.parse(line)
            if isinstance(reply, Emulated):
                self._emulator_port = self._emulator_port if self._is_open else reply.port
            elif reply is not None:
                left, right, *others = Reading(*reply)
                if not max(abs(int(left)), abs(int(right))) <= 2**self._protocol.counter_bits:
                    raise ValueError(f"{left} and {right} do not fit counter_bits")
                return Reading(int(left), int(right), *map(float, others))
        except Exception as error:
            self._pass_over("garbled", str(error))
        return None

    def _pass_over(self, kind: str, complaint: str) -> None:
        self.status.bad_input[kind] += 1
        self._complaint = "".join(filter(str.isprintable, complaint[:120]))

    def send_pose(self, position: Vector, attitude: Quaternion | None, measured_s: float) -> None:
        """The board has no estimator."""

    def arm(self) -> None:
        status = self.status
        if self._port is not None and not status.armed and status.motors_stopped and self._can_hear():
            status.armed, status.motors_stopped, self._braking = True, False, False

    def send(self, setpoint: DriveSetpoint) -> None:
        if self.status.armed and not self._braking:
            self._command(within_limits(setpoint, self._rover) if self._can_hear() else STANDSTILL)

    def land(self) -> None:
        self._braking = True
        self._command(STANDSTILL)

    def disarm(self) -> None:
        self.status.armed = False
        self._command(STANDSTILL)

    def stop(self) -> None:
        self.disarm()

    def _can_hear(self) -> bool:
        return self._clock.now_s() - self.status.heard_s <= DEAF_S

    def _command(self, setpoint: DriveSetpoint) -> None:
        """At the board's own rate, but a first stop leaves at once."""
        now_s, stopping = self._clock.now_s(), setpoint == STANDSTILL
        is_due = now_s - self._commanded_s >= 0.85 * self._period_s or (stopping and not self._last_was_stop)
        if self._port is None or not is_due:
            return
        self._commanded_s, self._last_was_stop = now_s, stopping
        self._driven_s = self._driven_s if stopping else now_s
        try:
            left_rad_s, right_rad_s = self._rover.wheel_rates_rad_s(*setpoint)
            command = bytes(self._protocol.drive(left_rad_s / self._tick_rad, right_rad_s / self._tick_rad))
        except Exception:
            self.status.bad_input["failed_commands"] += 1
            command = self._stop
        self._port.write(command)

    def report(self) -> Mapping[str, StreamReport]:
        return {"odometry": self._count.report()}

    def clock_fit(self) -> Mapping[str, float]:
        return self._board_clock.fit() if self._board_tells_time else {"offset_s": 0.0, "rate": 1.0}

    def close(self) -> None:
        port, self._port, self.status.armed = self._port, None, False
        if port is not None:
            port.write(self._stop)
            port.close()
