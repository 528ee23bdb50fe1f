"""A sweep on a thrust stand: the commands that it holds, one after another."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from ...models.core.signals import MOTOR_ORDER
from ...models.core.toml_files import AnyCase, Table
from ...models.quadrotor.parameters import MIXER

FIRST_SHARE = 0.15  # of the top command. Much lower, and many motors do not start.
COAST_S = 1.5  # free propellers take longer to stop than to change speed


class Step(NamedTuple):
    commands: tuple[float, ...]
    hold_s: float
    measured_s: float  # its last part, once the rotors and the load cell have settled


def net_spin(commands: tuple[float, ...]) -> int:
    """How many rotors' torque is left over on the stand, since opposite spins cancel."""
    return abs(round(MIXER[3] @ np.greater(commands, 0)))


class StandTrial(Table):
    name: Literal["stand"] = "stand"
    top: float = Field(default=1.0, ge=0.2, le=1)
    steps: int = Field(default=8, ge=3, le=50)
    hold_s: float = Field(default=1.5, ge=0.4, le=10)
    rotors: tuple[Annotated[str, AnyCase], ...] = Field(default=MOTOR_ORDER, min_length=1)

    @field_validator("rotors")
    @classmethod
    def _are_rotors(cls, typed: tuple[str, ...]) -> tuple[str, ...]:
        named = {" ".join(name.replace("-", " ").replace("_", " ").split()) for name in typed}
        if not named <= set(MOTOR_ORDER):
            raise ValueError(f"each must be one of {', '.join(MOTOR_ORDER)}")
        return tuple(name for name in MOTOR_ORDER if name in named)

    def plan(self, measures_torque: bool) -> list[Step]:
        """Up and down again, so that a lagging cell and a draining battery act both ways.

        Readings at rest, before and after, give the cell's zero and its drift. If the rotors' torques
        cancel, those that turn one way then go up and down by themselves, at every other level.
        """
        levels = np.linspace(FIRST_SHARE * self.top, self.top, self.steps).tolist()
        chosen = tuple(float(name in self.rotors) for name in MOTOR_ORDER)
        passes = [(chosen, levels)]
        if measures_torque and not net_spin(chosen):
            passes.append((tuple((chosen * (MIXER[3] > 0)).tolist()), levels[::-2][::-1]))
        rest = Step((0.0,) * 4, self.hold_s, self.hold_s / 2)
        driven = [
            rest._replace(commands=tuple(level * on for on in turning))
            for turning, rising in passes
            for level in rising + rising[-2::-1]
        ]
        return [rest._replace(measured_s=self.hold_s), *driven, rest._replace(hold_s=self.hold_s + COAST_S)]
