"""The guard of a rover's wheels. It shares the link's descriptor, so it has nothing to open."""

import sys

from ....rig.links.stop_order import StopOrder
from ...guard import Guard, keep_watch

FROZEN_S = 0.25  # which leaves as long again for the stop to arrive and the wheels to halt
KEEPS_TRYING_S = 5.0  # by then the firmware's own time-out has acted


def guard_wheels(ground_fd: int, order: StopOrder) -> Guard:
    return Guard(__name__, [order.as_word()], ground_fd, shared_fds=[order.descriptor])


if __name__ == "__main__":
    keep_watch(lambda word: StopOrder.from_word(word).carry_out(KEEPS_TRYING_S), FROZEN_S, sys.argv[1:])
