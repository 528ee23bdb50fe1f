"""The box that a vehicle must stay in."""

import math
from typing import Self

from pydantic import Field, model_validator

from ...models.core.toml_files import Table
from ..links.link import Vector


class Fence(Table):
    """In the world frame. It has no floor: the ground is wherever the vehicle took off."""

    x_m: tuple[float, float] = (-2.0, 2.0)
    y_m: tuple[float, float] = (-2.0, 2.0)
    ceiling_m: float = 2.5
    cut_beyond_m: float = Field(
        default=1.0, gt=0
    )  # this far outside, holding has failed and the motors are cut

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.x_m[1] - self.x_m[0] < 0.5 or self.y_m[1] - self.y_m[0] < 0.5:
            raise ValueError("x_m and y_m are each [lowest, highest], at least 0.5 m apart")
        return self

    def around(self, centre: Vector) -> "Fence":
        """This fence, read as offsets from a point."""
        x_m, y_m = (
            (low + at, high + at) for (low, high), at in zip((self.x_m, self.y_m), centre, strict=False)
        )
        return self.model_copy(update={"x_m": x_m, "y_m": y_m, "ceiling_m": self.ceiling_m + centre[2]})

    def beyond_m(self, position: Vector) -> float:
        """How far outside a point is: negative inside, and infinite for NaN."""
        height_m = position[2]
        return (
            max(self.beside_m(position), height_m - self.ceiling_m) if math.isfinite(height_m) else math.inf
        )

    def beside_m(self, position: Vector) -> float:
        """The same, by the sides alone."""
        x, y, _ = position
        if not math.isfinite(x + y):
            return math.inf
        return max(self.x_m[0] - x, x - self.x_m[1], self.y_m[0] - y, y - self.y_m[1])

    def nearest_inside(self, position: Vector, margin_m: float) -> Vector:
        x, y = (
            min(max(at, low + margin_m), high - margin_m)
            for at, (low, high) in zip(position, (self.x_m, self.y_m), strict=False)
        )
        return x, y, min(position[2], self.ceiling_m - margin_m)
