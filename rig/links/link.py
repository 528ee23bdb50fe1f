"""The one small interface to an autopilot.

Everything that crosses it is SI, with world z up, the body forward-left-up, quaternions (w, x, y, z), our
motor order, and times on the link's clock.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeVar

from .stop_order import StopOrder

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

OPEN_TIMEOUT_S = 6.0  # to hear from a vehicle at all


class PositionSetpoint(NamedTuple):
    """For the autopilot's own position controller."""

    position: Vector
    heading_rad: float
    velocity: Vector = (0.0, 0.0, 0.0)
    acceleration: Vector = (0.0, 0.0, 0.0)


class RateSetpoint(NamedTuple):
    """For the autopilot's rate loop or, if `learned`, the policy on board.

    `thrust` is from 0 to 1, on the autopilot's own scale. For the policy, 1 is `LEARNED_FULL_THRUST_M_S2`.
    """

    thrust: float
    rates_rad_s: Vector
    learned: bool = False


class LevelSetpoint(NamedTuple):
    """Stay level at this thrust, on the autopilot's own controller. It needs no position estimate."""

    thrust: float


class DriveSetpoint(NamedTuple):
    """For a rover. It turns left at a positive rate."""

    speed_m_s: float
    turn_rate_rad_s: float


Setpoint = PositionSetpoint | RateSetpoint | LevelSetpoint
Command = TypeVar("Command", contravariant=True)  # `Setpoint` in flight, `DriveSetpoint` on wheels
LEARNED_FULL_THRUST_M_S2 = 20.0

# The values of each kind of sample, in order. A value that this vehicle does not report is NaN.
SAMPLE_LAYOUT = {
    "imu": {"gyro": 3, "accel": 3},
    "state": {"position": 3, "velocity": 3, "attitude": 4},
    "motors": {"command": 4, "speed": 4},
    "battery": {"voltage": 1},
    "latent": {"latent": 8, "evidence": 24},  # of the policy on board
    "policy": {"command": 4, "flying": 1, "fault": 1, "longest_tick": 1},  # on board, whether or not it flies
}


class Sample(NamedTuple):
    stream: str
    time_s: float  # when it was measured: the vehicle's own timestamp, moved onto the link's clock
    arrival_s: float  # for time-outs
    values: Sequence[float]


@dataclass(frozen=True)
class Abilities:
    position: bool = True
    thrust_and_rates: bool = True
    learned_inner_loop: bool = False
    external_attitude: bool = False  # `send_pose` may be given an attitude
    needs_external_attitude: bool = False  # and must be
    thrust_is_linear: bool = False  # else it scales the motor command, and the vehicle's thrust curve applies
    arms_itself: bool = False
    lands_itself: bool = False  # has a landing mode, and enters it by itself when our setpoints stop
    run_on_s: float = 0.0  # a rover's firmware obeys its last setpoint for this long once the cable is cut
    run_on_lag_s: float = 0.0  # and its speed loop then lags by this much more than a wheel does
    top_speed_m_s: float = float("inf")  # a rover's firmware drives no faster
    braking_m_s2: float = float("inf")  # and slows it no harder than this when the run-on ends


@dataclass(frozen=True)
class Identity:
    kind: str  # "crazyflie", "px4", "ardupilot", "rover" or "ardurover"
    firmware: str
    serial: str  # tells one board from another
    parameters: Mapping[str, float]  # as read back; stored with each run
    emulator_port: int | None = None  # set only by our emulators: their loopback port for events and poses
    bundled_vehicle: str | None = None  # the vehicle file that fits this board, if one does
    mass_kg: float | None = None  # if the firmware holds them
    arm_length_m: float | None = None
    battery_cells: int | None = None
    platform: Literal["quadrotor", "rover"] = "quadrotor"
    policy_hash: str | None = None  # the start of the SHA-256 of each network on board
    adapter_hash: str | None = None
    timing: Mapping[str, float] = field(default_factory=dict)  # of a motor loop on this computer, just now

    @property
    def emulated(self) -> bool:
        return self.emulator_port is not None


class Setting(NamedTuple):
    """A firmware parameter that must change before flight."""

    name: str
    actual: float
    needed: float
    why: str


@dataclass
class Status:
    """What the vehicle last said of itself. Only the autopilot's own messages change it."""

    heard_s: float = float("-inf")  # arrival of its newest message
    armed: bool = False
    motors_stopped: bool = True  # confirmed: disarmed, locked or, if it arms itself, all motors at zero
    # "pilot" or "failsafe" once the mode has left ours after arming. The link then sends no mode or setpoint.
    in_control: Literal["us", "pilot", "failsafe"] = "us"
    position_valid: bool = False  # the estimator's own opinion
    thrust: float = float("nan")  # its present collective, on the scale of `RateSetpoint.thrust`
    battery_fraction: float = float("nan")
    quality: float = float("nan")  # share of recent packets that arrived
    obstacles: list[str] = field(default_factory=list)  # why it would not arm now, each with its fix
    policy_fault: str = ""  # why the policy has stopped, or given the motors back, if it has
    fell_back: bool = False  # the policy was asked to fly, and the stock controller flies in its place
    # What a rover's link has met and passed over since `open`, by kind, such as "garbled" or "resets".
    bad_input: Counter[str] = field(default_factory=Counter)


class StreamReport(NamedTuple):
    asked_hz: float
    achieved_hz: float
    lost: int


class MotorTest(Protocol):
    """The autopilot's own way to turn the motors of a disarmed vehicle on a bench. Nothing blocks."""

    refusal: str  # why the vehicle will not do it, with the fix; else empty
    clearing_request: bytes | None  # None if the test ends by itself when our commands stop

    def drive(self, commands: Sequence[float]) -> None:
        """Each on the scale of the `motors` stream, where 0 is off. Called at every tick."""

    def release(self) -> bool:
        """End the test. Called at every tick until it is true and the `motors` stream shows them off."""
        ...


class NoMotorTest:
    """A rover's `MotorTest`."""

    refusal = "it is a rover, and a thrust stand is for rotors. Connect a quadrotor."
    clearing_request: bytes | None = None

    def drive(self, commands: Sequence[float]) -> None:
        pass

    def release(self) -> bool:
        return True


class Link(Protocol[Command]):
    """Only `open` and `apply` wait, through the clock. Nothing else blocks, or raises if the wire fails.

    `arm`, `disarm` and `stop` are called at every tick until `status` confirms them.
    """

    status: Status

    @property
    def identity(self) -> Identity: ...

    @property
    def abilities(self) -> Abilities: ...

    @property
    def motor_test(self) -> MotorTest: ...

    def open(self, with_mocap: bool) -> None:
        """Connect and start the streams, or raise `InputError`. Starts no motor, and changes no setting."""

    def wrong_settings(self) -> list[Setting]:
        """Those under which our commands would be misread, or a killed process would leave it flying."""
        ...

    def apply(self, setting: Setting) -> None:
        """Write one parameter and read it back, or raise `InputError`."""

    def poll(self) -> list[Sample]:
        """What has arrived since the last call. Also updates `status`, and keeps the link alive."""
        ...

    def send_pose(self, position: Vector, attitude: Quaternion | None, measured_s: float) -> None:
        """Give the estimator a motion-capture pose."""

    def arm(self) -> None:
        """Take the next step towards armed, with no thrust. A `PositionSetpoint` then lifts it off."""

    def send(self, setpoint: Command) -> None: ...

    def land(self) -> None:
        """Hand over to the autopilot's landing mode, if `lands_itself`. Called at every tick, as `arm` is."""

    def disarm(self) -> None:
        """After a landing: motors off, in a way that lets it fly again."""

    def stop(self) -> None:
        """Cut the motors now, in any mode and whoever is in control."""

    def report(self) -> Mapping[str, StreamReport]:
        """For each stream, since `open`."""
        ...

    def clock_fit(self) -> Mapping[str, float]:
        """`offset_s` and `rate`, which took the vehicle's time to the link's."""
        ...

    def close(self) -> None:
        """Safe to call twice, and after a failed `open`."""


class RoverLink(Link[DriveSetpoint], Protocol):
    """A link whose `identity.platform` is "rover". It samples `odometry` and, if it can, `battery`.

    Odometry is laid out as in `models.rover.streams`. Speed and turn rate are means since the sample before,
    by the vehicle file. The turn rate is the gyro's less its bias if there is a gyro, and else the wheels'.
    The wheels' angles count from `open`, and never leap.

    `send` acts only between `arm` and `land`, `disarm` or `stop`, and is never repeated for the caller.
    `land` brakes and stays armed. `status.motors_stopped` means that it is disarmed, with its wheels still.
    """

    @property
    def stop_order(self) -> StopOrder:
        """For a guard process, once the link is open."""
        ...
