"""A card says what an ONNX network reads and writes, and how it was made."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, field_validator, model_validator

from ..core.errors import InputError
from ..core.signals import MOTOR_ORDER
from ..core.toml_files import Table, describe_invalid

CARD_FORMAT_VERSION = 1


class Card(Table):
    """A network is a step, `(inputs, state) → (outputs, state)`, on float32 arrays of shape (batch, size).

    `inputs` and `outputs` list signals and their sizes, in the order that they are laid side by side.
    """

    format_version: int = CARD_FORMAT_VERSION
    file: str
    sha256: str | None = None
    rate_hz: PositiveFloat
    inputs: dict[str, PositiveInt] = Field(min_length=1)
    outputs: dict[str, PositiveInt] = Field(min_length=1)
    state_size: int = Field(default=0, ge=0)
    averages_inputs: bool = False  # over its period, rather than reading the newest sample
    command_level: Literal["motors", "thrust_and_rates"] | None = None
    motor_order: tuple[str, ...] = MOTOR_ORDER
    motor_range: tuple[float, float] = (0.0, 1.0)  # what the network means by stopped and by top speed
    latent: tuple[str, ...] = ()  # the outputs that a decoder reads
    adapter: str | None = None  # the card of the network that feeds this one
    reads_sha256: str | None = None  # the network whose latent this one was trained on
    training: dict[str, Any] = Field(default_factory=dict)

    @field_validator("format_version")
    @classmethod
    def _not_newer(cls, version: int) -> int:
        if version > CARD_FORMAT_VERSION:
            raise ValueError(f"version {version} is newer than this release reads; upgrade mirrorrig")
        return version

    @field_validator("motor_order")
    @classmethod
    def _names_each_motor(cls, order: tuple[str, ...]) -> tuple[str, ...]:
        if sorted(order) != sorted(MOTOR_ORDER):
            raise ValueError(f"must name each of {', '.join(MOTOR_ORDER)} once")
        return order

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if missing := [name for name in self.latent if name not in self.outputs]:
            raise ValueError(f"latent names '{missing[0]}', which is not among the outputs; add it to them")
        if self.motor_range[0] == self.motor_range[1]:
            raise ValueError("motor_range must give two different numbers, for stopped and for top speed")
        return self

    def write(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=2, exclude_none=True) + "\n", encoding="utf-8")


def read_card(path: Path) -> Card:
    try:
        return Card.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Give the folder that holds the network's card."
        ) from None
    except ValidationError as error:
        raise InputError(f"{path}: {describe_invalid(error)}") from None
