"""What a task gives when it gives no result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...models.core.errors import InputError

TRIES = 3


@dataclass(frozen=True)
class Failed:
    why: str


DIED = Failed("each worker that took it died, perhaps for want of memory. Try it alone.")


def attempt(work: Callable[[Any], Any], item: Any) -> Any:
    try:
        return work(item)
    except InputError as error:
        return Failed(str(error))
