"""What a control process must say in each message for the ground to act on it. It may say more."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from ...models.core.errors import InputError
from ...models.core.toml_files import describe_invalid
from ...rig.safety.fence import Fence
from ..channel import Message

Flag = bool | float  # the channel sends numpy's truths and integers as floats
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Triple = Annotated[list[float], Field(min_length=3, max_length=3)]


class _Told(BaseModel, strict=True, defer_build=True):
    """The ground reads the message itself, so nothing may pass by being converted."""


class _Timing(_Told):
    rate_hz: float
    median_step_s: float
    p99_step_s: float
    longest_gap_s: float


class _Identity(_Told):
    kind: str
    serial: str
    emulator_port: int | None
    platform: Literal["quadrotor", "rover"]
    timing: _Timing | Annotated[dict, Field(max_length=0)]


class _Setting(_Told):
    name: str
    actual: float
    needed: float
    why: str


class _Connected(_Told):
    identity: _Identity
    wrong_settings: list[_Setting]


class _Check(_Told):
    name: str
    ok: Flag
    problem: str


class _Rate(_Told):
    asked_hz: float
    achieved_hz: float


class _Advice(_Told):
    intervals: dict[str, Triple]
    outside_training_range: Flag

    @model_validator(mode="after")
    def _has_the_lag(self) -> Self:
        if "motor_time_constant" not in self.intervals:
            raise ValueError("it lacks motor_time_constant")
        return self


class _Telemetry(_Told):
    run: str | None
    state: str
    time_s: float
    position: Triple
    heading_rad: float
    mocap_position: Triple | None
    battery_fraction: float
    link_quality: float
    state_age_s: float
    lateness_s: float
    bad_input: dict[str, float] = {}


class _Idle(_Telemetry):
    checks: list[_Check]
    rates: dict[str, _Rate]


class _Armed(_Telemetry):
    wanted: Triple | None
    trial_s: float | None
    reasons: list[str]
    motors: Annotated[list[float], Field(min_length=4, max_length=4)] | None
    advice: _Advice | None
    tuning: dict[str, Any] | None


class _Driving(_Armed):
    observer: str | None
    drive: Pair
    odometry: Pair
    seen: list[float]
    estimate_error_m: float | None


class _Placed(_Told):
    path: list[Triple]
    fence: Annotated[Fence, Field(strict=False)]


class _PlacedRover(_Placed):
    landmarks: list[Pair]
    landmark_ids: list[float]


class _Stopped(_Told):
    stop_confirmed: Flag


class _Finished(_Stopped):
    run: str | None
    status: str
    reasons: list[str]
    hover_thrust: float | None


class _Alarm(_Told):
    cause: str


class _Text(_Told):
    text: str


class _Error(_Told):
    message: str


_FORMS: dict[str, type[_Told]] = {
    "connected": _Connected,
    "stopped": _Stopped,
    "finished": _Finished,
    "alarm": _Alarm,
    "prompt": _Text,
    "notice": _Text,
    "error": _Error,
}


class MessageCheck:
    """For one connection. A message of an unknown type passes, as the ground takes no notice of it."""

    def __init__(self) -> None:
        self._has_landmarks = False

    def __call__(self, message: Message) -> None:
        if message["type"] == "placed":
            self._has_landmarks = "landmarks" in message
        moving = _Driving if self._has_landmarks or "drive" in message else _Armed
        forms = _FORMS | {
            "telemetry": _Idle if message.get("state") == "idle" else moving,
            "placed": _PlacedRover if self._has_landmarks else _Placed,
        }
        try:
            forms.get(message["type"], _Told).model_validate(message)
        except ValidationError as error:
            raise InputError(
                f"the control process sent a {message['type']} message that cannot be read "
                f"({describe_invalid(error)[:200]}) Install the same release of mirrorrig on both ends."
            ) from None
