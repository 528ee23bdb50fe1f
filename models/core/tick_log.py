"""What mirrors and their scores need of a recorded run, whatever its platform."""

from collections.abc import Mapping
from typing import Protocol

from .arrays import BoolArray, FloatArray


class TickLog(Protocol):
    """One row a tick; NaN where the log has a gap or a bad sample."""

    @property
    def time_s(self) -> FloatArray: ...

    @property
    def state(self) -> FloatArray:
        """The newest measurements, for a mirror to start from."""
        ...

    @property
    def truth(self) -> FloatArray:
        """The state to score against, which may lean on later samples."""
        ...

    @property
    def under_way(self) -> BoolArray:
        """The ticks that are mirrored and scored. Known from the past alone."""
        ...

    @property
    def free_axes(self) -> Mapping[str, slice]:
        """Each quantity that it measures, with those of x, y and z in which the vehicle can move."""
        ...
