"""The link to PX4, ArduCopter and ArduRover. The heartbeat tells which it is."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from ...models.core.clock import Clock, wait_for
from ...models.core.errors import InputError
from ...models.rover.vehicle_file import Rover, load_rover
from .ardupilot import ArduCopter
from .ardurover import ArduRover, RoverControl
from .ardurover_streams import RoverStreams
from .link import (
    OPEN_TIMEOUT_S,
    Abilities,
    Identity,
    NoMotorTest,
    Quaternion,
    Sample,
    Setting,
    Status,
    StreamReport,
    Vector,
)
from .mavlink_autopilot import Autopilot
from .mavlink_channel import Channel
from .mavlink_control import DEAF_S, Control
from .mavlink_messages import Message, mavlink
from .mavlink_motor_test import TimedMotorTest
from .mavlink_obstacles import Obstacles
from .mavlink_parameters import RETRY_S, Parameters
from .mavlink_ports import Port, open_port
from .mavlink_setpoints import send_pose
from .mavlink_streams import FULL_RATE_HZ, Streams
from .px4 import Px4
from .stop_order import StopOrder

EMULATOR_PARAMETER = "MRIG_EMULATOR"
WHOLE_OPEN_S = 7.3
APPLY_TIMEOUT_S = 4.0
STREAM_WINDOW_S, STREAM_ATTEMPTS = 0.4, 8
STREAM_RENEWAL_S = 1.0
POSE_HZ = 50.0  # ArduCopter drops poses that come faster

_AUTOPILOTS: dict[tuple[int, int], type[Autopilot | ArduRover]] = {
    (mavlink.MAV_TYPE_QUADROTOR, mavlink.MAV_AUTOPILOT_PX4): Px4,
    (mavlink.MAV_TYPE_QUADROTOR, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA): ArduCopter,
    (mavlink.MAV_TYPE_GROUND_ROVER, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA): ArduRover,
}
# Both autopilots' flags agree on these bits.
_HAS_HEIGHT = mavlink.ESTIMATOR_ATTITUDE | mavlink.ESTIMATOR_POS_VERT_ABS
_HAS_PLACE = mavlink.ESTIMATOR_POS_HORIZ_REL | mavlink.ESTIMATOR_POS_HORIZ_ABS


class MavlinkLink:
    """`status.armed` turns true only once the motors have spooled up, and it would obey a take-off at once.

    `status.motors_stopped` turns false as soon as they may turn.
    """

    def __init__(self, uri: str, clock: Clock, rover: Rover | None = None) -> None:
        self.status = Status()
        self._uri, self._clock, self._rover = uri, clock, rover
        self._port: Port | None = None
        self._is_open = False
        self._samples: list[Sample] = []
        self._deadline_s = self._position_s = -math.inf

    @property
    def identity(self) -> Identity:
        values = dict(self._parameters.values)
        port = values.pop(EMULATOR_PARAMETER, None)
        return Identity(
            self._autopilot.kind,
            self._firmware,
            self._serial,
            values,
            None if port is None else int(port),
            self._autopilot.bundled_vehicle,
            battery_cells=self._autopilot.battery_cells,
            platform=self._autopilot.platform,
        )

    @property
    def abilities(self) -> Abilities:
        return self._autopilot.abilities

    @property
    def stop_order(self) -> StopOrder:
        """A rover's."""
        assert isinstance(self._control, RoverControl)
        return self._control.stop_order()

    def open(self, with_mocap: bool) -> None:
        self._deadline_s = self._clock.now_s() + WHOLE_OPEN_S
        self._port = open_port(self._uri, self._clock)
        self._channel = Channel(self._port, self._clock)
        try:
            self._meet_autopilot()
            self._read_version()
            self._autopilot.inspect(with_mocap)
            if any(motor.high <= motor.low for motor in self._autopilot.motors):
                raise InputError("a motor's output range is empty. Set its limits in a ground station.")
            self._start_streams()
            in_hil = self._channel.latest["HEARTBEAT"].base_mode & mavlink.MAV_MODE_FLAG_HIL_ENABLED
            if in_hil and EMULATOR_PARAMETER not in self._parameters.values:
                raise InputError(
                    "it flies a simulator (HIL mode), and its runs would pass for real ones. "
                    "Use the link that `mirrorrig hil px4` prints, or set SYS_HITL to 0 and restart it."
                )
        except InputError as error:
            self.close()
            raise InputError(f"{self._uri}: {error}") from None
        self._samples.clear()
        self._streams.restart_counts()
        self._is_open = True

    def _meet_autopilot(self) -> None:
        channel = self._channel

        def heard() -> object:
            if channel.due("heartbeat", RETRY_S):  # over UDP it cannot answer until we have spoken
                channel.send_heartbeat()
            channel.receive()
            return channel.latest

        if not wait_for(self._clock, heard, min(OPEN_TIMEOUT_S, self._deadline_s - self._clock.now_s())):
            raise InputError(
                "no heartbeat from an autopilot. Check that it has power, that this port speaks MAVLink, "
                "and the address or baud rate."
            )
        heartbeat = channel.latest["HEARTBEAT"]
        kind = _AUTOPILOTS.get((heartbeat.type, heartbeat.autopilot))
        found = f"{_named('MAV_TYPE', heartbeat.type)} under {_named('MAV_AUTOPILOT', heartbeat.autopilot)}"
        if kind is None:
            raise InputError(
                f"this is {found}. Connect a quadrotor that runs PX4 or ArduCopter, or an ArduRover."
            )
        if self._rover is not None and kind is not ArduRover:
            raise InputError(f"this is {found}, but the vehicle file is a rover's. Change one of them.")
        self._parameters = Parameters(channel, kind.bytewise_integers, self._wait)
        self._autopilot = autopilot = kind(channel, self._parameters)
        if isinstance(autopilot, ArduRover):
            rover = self._rover or load_rover("rover")
            self._streams = RoverStreams(autopilot, rover, self.status)
            self._control = RoverControl(autopilot, self.status, rover, self._streams.are_wheels_still)
            self.motor_test = NoMotorTest()
        else:
            self._streams = Streams(autopilot)
            rate_hz = self._streams.rate_hz
            self._control = Control(autopilot, self.status, 0.4 / rate_hz if rate_hz < FULL_RATE_HZ else 0.0)
            self.motor_test = TimedMotorTest(autopilot)
        self._obstacles = Obstacles(autopilot)
        self.status.heard_s = self._clock.now_s()
        self._take(heartbeat, self.status.heard_s)

    def _read_version(self) -> None:
        channel, autopilot = self._channel, self._autopilot

        def answered() -> bool:
            if channel.due("version", RETRY_S):
                channel.request(mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION)
            return "AUTOPILOT_VERSION" in channel.latest

        if not self._wait(answered):
            raise InputError(
                "the autopilot sends heartbeats but does not answer. Check the wire towards it, and that it "
                "demands neither signed messages nor another ground station's id."
            )
        report = channel.latest["AUTOPILOT_VERSION"]
        major, minor, patch, _ = report.flight_sw_version.to_bytes(4, "big")
        self._firmware = f"{autopilot.name} {major}.{minor}.{patch}"
        self._serial = bytes(report.uid2).rstrip(b"\0").hex() or f"{report.uid:016x}"
        if (major, minor) < autopilot.oldest_version:
            oldest = ".".join(map(str, autopilot.oldest_version))
            raise InputError(f"{self._firmware} is too old. Install {oldest} or later.")

    def _start_streams(self) -> None:
        for _ in range(STREAM_ATTEMPTS):
            self._streams.ask(STREAM_WINDOW_S)
            wait_for(self._clock, self._listen, STREAM_WINDOW_S)
            if self._streams.are_flowing(STREAM_WINDOW_S) or self._clock.now_s() >= self._deadline_s:
                break
        self._streams.check(STREAM_WINDOW_S)

    def _wait(self, done: Callable[[], object]) -> bool:
        return wait_for(self._clock, lambda: self._listen() or done(), self._deadline_s - self._clock.now_s())

    def _listen(self) -> None:
        status, now_s = self.status, self._clock.now_s()
        if messages := self._channel.receive():
            if now_s - status.heard_s > DEAF_S:
                self._control.note_silence()
            status.heard_s, status.quality = now_s, self._channel.quality
        for message in messages:
            self._take(message, now_s)
        self._control.keep_alive(now_s)
        if not self._is_open:  # these may not exist, so ask often enough that loss cannot hide them
            for name in (EMULATOR_PARAMETER, *self._autopilot.optional_names):
                self._parameters.ask(name, RETRY_S / 4)

    def _take(self, message: Message, now_s: float) -> None:
        status, control = self.status, self._control
        if sample := self._streams.take(message, now_s):
            self._samples.append(sample)
        if isinstance(self.motor_test, TimedMotorTest):
            self.motor_test.take(message)
        match message.get_type():
            case "HEARTBEAT":
                control.take_heartbeat(message, now_s)
                if not control.armed:
                    status.obstacles = self._obstacles.while_disarmed(status.position_valid, now_s)
                else:
                    status.obstacles = [] if control.ours else ["It is armed already. Land it and disarm it."]
            case "LOCAL_POSITION_NED":
                self._position_s = now_s
            case "ESTIMATOR_STATUS" | "EKF_STATUS_REPORT":
                estimated = message.flags & _HAS_HEIGHT == _HAS_HEIGHT and message.flags & _HAS_PLACE
                status.position_valid = bool(estimated) and now_s - self._position_s < 1.0
            case "ATTITUDE_TARGET" if isinstance(self._streams, Streams):
                status.thrust = self._streams.thrust(message, control.by_rates)
            case "SYS_STATUS":
                status.battery_fraction = (
                    message.battery_remaining / 100 if message.battery_remaining >= 0 else math.nan
                )
            case "PARAM_VALUE":
                self._parameters.take(message)
            case "STATUSTEXT":
                self._obstacles.take_text(message.text, now_s)
            case "COMMAND_ACK":
                control.take_acknowledgement(message)
                self._obstacles.take_acknowledgement(message, now_s)

    def wrong_settings(self) -> list[Setting]:
        return self._autopilot.wrong_settings()

    def apply(self, setting: Setting) -> None:
        if self._control.armed:
            raise InputError(f"{setting.name} cannot be changed while the vehicle is armed. Disarm it first.")
        self._deadline_s = self._clock.now_s() + APPLY_TIMEOUT_S
        self._parameters.write(setting)

    def poll(self) -> list[Sample]:
        if not self._is_open:
            return []
        self._listen()
        # A lost request, a reboot or another ground station may have stopped a stream.
        if self.status.in_control == "us" and self._channel.due("streams", STREAM_RENEWAL_S):
            self._streams.ask(STREAM_RENEWAL_S)
        samples, self._samples = self._samples, []
        return samples

    def send_pose(self, position: Vector, attitude: Quaternion | None, measured_s: float) -> None:
        if not self._is_open or attitude is None:
            return
        if self._channel.due("pose", 0.9 / min(POSE_HZ, self._streams.rate_hz)):
            send_pose(self._channel, position, attitude, measured_s)
            if not self._control.armed:
                self._autopilot.prepare_for_poses()

    def arm(self) -> None:
        if self._is_open:
            self._control.arm()

    def send(self, setpoint: Any) -> None:
        """A `Setpoint` or, for a rover, a `DriveSetpoint`."""
        if self._is_open:
            self._control.send(setpoint)

    def land(self) -> None:
        if self._is_open:
            self._control.land()

    def disarm(self) -> None:
        if self._is_open:
            self._control.disarm()

    def stop(self) -> None:
        if self._is_open:
            self.motor_test.release()
            self._control.stop()

    def report(self) -> Mapping[str, StreamReport]:
        return self._streams.report()

    def clock_fit(self) -> Mapping[str, float]:
        return self._streams.clock_fit()

    def close(self) -> None:
        if self._is_open:
            self.motor_test.release()
            self._control.leave()
            self._streams.leave()
        self._is_open = False
        if self._port is not None:
            self._port.close()
            self._port = None


def _named(enumeration: str, value: int) -> str:
    entry = mavlink.enums[enumeration].get(value)
    return entry.name if entry else f"{enumeration} {value}"
