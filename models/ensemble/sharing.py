"""How a large batch of vehicles is parted among machines. No way of parting it changes a result."""

from collections.abc import Callable
from typing import Protocol, TypeVar

PartT = TypeVar("PartT")


class Share(Protocol):
    def __call__(self, work: Callable[[slice], PartT], vehicles: int, /) -> list[PartT]:
        """`work` on each run of whole tiles, in order. It may be sent to another process."""
        ...


def in_one_part(work: Callable[[slice], PartT], vehicles: int, /) -> list[PartT]:
    return [work(slice(0, vehicles))]
