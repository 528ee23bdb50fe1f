"""Things that are made to happen in a flight: disturbances, faults and notes."""

import tomllib
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from .errors import InputError
from .signals import MOTOR_ORDER
from .toml_files import Table, describe_invalid

# What each kind of event needs beside its time.
NEEDS = {
    "packet_loss": ("fraction",),
    "delay": ("delay_s",),
    "cut_link": (),
    "freeze_mocap": (),
    "battery_sag": ("fraction",),
    "weak_rotor": ("rotor", "fraction"),
    "payload": ("mass_kg",),
    "wind": ("velocity_m_s",),
    "push": ("force_n",),
    "outage": (),  # a rover sees no landmark
    "note": ("text",),
    "wheel_slip": ("fraction",),
    "line_noise": ("fraction",),
    "reset_board": (),
}
ROVER_KINDS = ("wheel_slip", "line_noise", "reset_board", "outage")  # they mean nothing to a quadrotor
QUADROTOR_KINDS = ("weak_rotor", "payload", "wind", "push")  # and these nothing to a rover
Kind = Literal[
    "packet_loss",
    "delay",
    "cut_link",
    "freeze_mocap",
    "battery_sag",
    "weak_rotor",
    "payload",
    "wind",
    "push",
    "outage",
    "note",
    "wheel_slip",
    "line_noise",
    "reset_board",
]
Bounded = Annotated[float, Field(ge=-10_000, le=10_000)]  # any more, and the physics may overflow
Triple = tuple[Bounded, Bounded, Bounded]


def _spelled_with(separator: str) -> BeforeValidator:
    def respell(value: object) -> object:
        words = value.lower().replace("-", " ").replace("_", " ").split() if isinstance(value, str) else None
        return value if words is None else separator.join(words)

    return BeforeValidator(respell)


class Event(Table):
    """Without `duration_s`, it lasts all flight. Vectors are in the world frame; an offset in the body's."""

    kind: Annotated[Kind, _spelled_with("_")]
    at_s: float = Field(default=0.0, ge=0)
    duration_s: float | None = Field(default=None, gt=0)
    fraction: float | None = Field(default=None, gt=0, le=1)
    delay_s: float | None = Field(default=None, gt=0, le=10)
    rotor: Annotated[str, _spelled_with(" ")] | None = None
    mass_kg: float | None = Field(default=None, gt=0, le=25)
    offset_m: Triple = (0.0, 0.0, 0.0)
    velocity_m_s: Triple | None = None
    force_n: Triple | None = None
    text: str | None = Field(default=None, max_length=2000)

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        needed = (
            ("fraction",)
            if self.kind == "payload" and self.mass_kg is None and self.fraction
            else NEEDS[self.kind]
        )
        if missing := [name for name in needed if getattr(self, name) is None]:
            raise ValueError(f"a {self.kind} event needs {' and '.join(missing)}")
        allowed = {
            "kind",
            "at_s",
            "duration_s",
            "text",
            *needed,
            *(["offset_m"] if self.kind == "payload" else []),
        }
        if stray := set(self.model_dump(exclude_defaults=True)) - allowed:
            raise ValueError(f"{' and '.join(sorted(stray))} means nothing to a {self.kind} event; remove it")
        if self.rotor is not None and self.rotor not in MOTOR_ORDER:
            raise ValueError(f"rotor must be one of {', '.join(MOTOR_ORDER)}")
        return self

    def for_vehicle(self, mass_kg: float) -> Self:
        """With a payload that was given as a fraction of the vehicle's mass restated in kg."""
        if self.kind != "payload" or self.fraction is None:
            return self
        return self.model_copy(update={"mass_kg": self.fraction * mass_kg, "fraction": None})


def link_impairment(events: Sequence[Event]) -> tuple[float, float]:
    """The share of packets that these events lose, and how long they delay the rest, in seconds."""
    losses = [event.fraction or 1.0 for event in events if event.kind in ("cut_link", "packet_loss")]
    return max(losses, default=0.0), max((event.delay_s or 0.0 for event in events), default=0.0)


def parse_event(typed: str) -> Event:
    """From a kind, a colon and the inside of a TOML table, as in `packet_loss: at_s=5, fraction=0.2`."""
    kind, _, details = typed.partition(":")
    try:
        return Event.model_validate({"kind": kind} | tomllib.loads(f"event = {{{details}}}")["event"])
    except tomllib.TOMLDecodeError:
        raise InputError(
            f"--fault '{typed}': write it as in 'weak_rotor: at_s=5, rotor=\"rear left\", fraction=0.2'."
        ) from None
    except ValidationError as error:
        raise InputError(f"--fault '{typed}': {describe_invalid(error)}") from None
