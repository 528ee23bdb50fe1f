"""The guard that clears a Crazyflie's motor override.

Only one process can hold a radio, so it opens nothing until the holder is dead.
"""

import sys

from ...models.core.clock import RealClock
from ...rig.links.crazyflie_override import clear_override
from ..guard import Guard, keep_watch

FROZEN_S = 0.5
KEEPS_TRYING_S = 20.0


def guard_override(uri: str, request: bytes, ground_fd: int) -> Guard:
    return Guard(__name__, [uri, request.hex()], ground_fd)


def _clear(uri: str, request_hex: str) -> bool:
    return clear_override(uri, bytes.fromhex(request_hex), RealClock(), KEEPS_TRYING_S)


if __name__ == "__main__":
    keep_watch(_clear, FROZEN_S, sys.argv[1:])
