"""What differs between the autopilots that speak MAVLink."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Literal, NamedTuple

from ...models.core.errors import InputError
from .link import Abilities, Setpoint, Setting
from .mavlink_channel import Channel
from .mavlink_messages import Message
from .mavlink_parameters import Parameters

SETPOINT_TIMEOUT_S = 0.5  # the longest that an autopilot may keep obeying a dead process
LAND_NOT_RETURN = "instead of climbing and flying home, out of our fence"


class Need(NamedTuple):
    """`corrected` takes a parameter's value to the one needed, and leaves a good one as it is."""

    name: str
    corrected: Callable[[float], float]
    why: str
    only_if: tuple[str, ...] = ()  # it matters only while one of these parameters is not 0


def one_of(needed: float, *also: float) -> Callable[[float], float]:
    return lambda value: value if value in also else needed


def within(low: float, high: float, needed: float) -> Callable[[float], float]:
    return lambda value: value if low <= value <= high else needed


def bits(on: int, off: int = 0) -> Callable[[float], float]:
    return lambda value: (int(value) | on) & ~off


class Motor(NamedTuple):
    pin: int  # from 1, as in SERVO_OUTPUT_RAW
    low: float  # the output at no command, and at full
    high: float
    esc: int  # its place in the ESC telemetry


class MavlinkVehicle(ABC):
    """An autopilot on any platform."""

    kind: ClassVar[str]
    name: ClassVar[str]
    oldest_version: ClassVar[tuple[int, int]]
    bytewise_integers: ClassVar[bool]
    estimator_message: ClassVar[int]
    our_mode: ClassVar[int]  # as in the heartbeat
    our_mode_arguments: ClassVar[tuple[int, ...]]  # as in the command
    land_mode: ClassVar[int]
    land_mode_arguments: ClassVar[tuple[int, ...]]
    needs_take_off_command: ClassVar[bool]
    checks_hold_for_any_mode: ClassVar[bool]  # else its pre-arm verdict says nothing until it is in ours
    platform: ClassVar[Literal["quadrotor", "rover"]] = "quadrotor"
    bundled_vehicle: ClassVar[str | None] = None

    def __init__(self, channel: Channel, parameters: Parameters) -> None:
        self.channel, self.parameters, self.values = channel, parameters, parameters.values
        self.motors: list[Motor] = []  # a quadrotor's, in our order
        self.needs: list[Need] = []
        self.optional_names: list[str] = []  # parameters that some releases or boards lack

    @abstractmethod
    def inspect(self, with_mocap: bool) -> None:
        """Read its parameters into `motors` and `needs`, or refuse the vehicle."""

    @property
    @abstractmethod
    def abilities(self) -> Abilities: ...

    @property
    @abstractmethod
    def spool_up_s(self) -> float:
        """From arming until it would obey a take-off."""

    @property
    @abstractmethod
    def battery_cells(self) -> int | None:
        """None unless its owner has set it."""

    @abstractmethod
    def is_failsafe(self, heartbeat: Message) -> bool:
        """Whether it chose this mode by itself."""

    def prepare_for_poses(self) -> None:  # noqa: B027
        """Called with each pose while it is disarmed."""

    def after_setpoint(self, setpoint: Setpoint) -> None:  # noqa: B027
        """Called with each setpoint that was sent."""

    def wrong_settings(self) -> list[Setting]:
        settings = (
            Setting(name, self.values[name], corrected(self.values[name]), why)
            for name, corrected, why, only_if in self.needs
            if name in self.values and (not only_if or any(map(self.values.get, only_if)))
        )
        return [setting for setting in settings if setting.actual != setting.needed]


class Autopilot(MavlinkVehicle):
    """A quadrotor's."""

    imu_message: ClassVar[int]
    esc_message: ClassVar[int]
    motor_test_command: ClassVar[int]
    motor_test_fix: ClassVar[str]
    missing_motors_fix: ClassVar[str] = ""
    motor_port = 0

    @property
    @abstractmethod
    def thrust_is_linear(self) -> bool: ...

    @property
    def abilities(self) -> Abilities:
        # A compass knows nothing of the room's axes, so the heading must come with the position.
        return Abilities(
            external_attitude=True,
            needs_external_attitude=True,
            thrust_is_linear=self.thrust_is_linear,
            lands_itself=True,
        )

    @abstractmethod
    def test_motor(self, rotor: int, command: float, timeout_s: float) -> None:
        """Set one of our rotors to a share of its output's range, where 0 is off."""

    @abstractmethod
    def end_motor_test(self) -> None: ...

    def thrust_under_rate_control(self, commands: Sequence[float]) -> float | None:
        """From the motors' commands, if ATTITUDE_TARGET does not tell."""
        return None

    def find_pins(self, outputs: Mapping[str, int], functions: Sequence[int]) -> list[str]:
        """Which of these parameters holds each motor's function."""

        def found() -> dict[float, str]:
            return {self.values[name]: name for name in reversed(list(outputs)) if name in self.values}

        if not self.parameters.search(list(outputs), lambda: found().keys() >= set(functions)):
            raise InputError(
                f"no output has each of the four motors ({next(iter(outputs))} and the like). "
                "Assign them in a ground station. CAN motors are not supported."
            )
        return [found()[function] for function in functions]
