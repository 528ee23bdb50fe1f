"""Reading and writing an autopilot's parameters by name, over a wire that loses packets."""

import math
from collections.abc import Callable, Iterable, Sequence

from ...models.core.errors import InputError
from .link import Setting
from .mavlink_channel import Channel
from .mavlink_messages import Message, parameter_field, parameter_value

RETRY_S = 0.12
REQUESTS_AT_ONCE, BETWEEN_BATCHES_S = 8, 0.02  # ArduPilot's queue of requests is short

Wait = Callable[[Callable[[], object]], bool]  # keeps the link running until this is true, or time is up


class Parameters:
    """Neither autopilot answers for a name that it lacks, so a missing one looks like a lost packet."""

    def __init__(self, channel: Channel, bytewise: bool, wait: Wait) -> None:
        self.values: dict[str, float] = {}
        self._kinds: dict[str, int] = {}
        self._asked: set[str] = set()
        self._channel, self._bytewise, self._wait = channel, bytewise, wait

    def take(self, message: Message) -> None:
        value = parameter_value(message, self._bytewise)
        if message.param_id in self._asked and math.isfinite(value):
            self.values[message.param_id], self._kinds[message.param_id] = value, message.param_type

    def ask(self, name: str, every_s: float = RETRY_S) -> bool:
        """True if a request went out."""
        if name in self.values or not self._channel.due(name, every_s):
            return False
        self._asked.add(name)
        self._channel.mav.param_request_read_send(*self._channel.target, name.encode(), -1)
        return True

    def search(self, names: Sequence[str], enough: Callable[[], object]) -> bool:
        """Ask for names that may not all exist."""

        def step() -> object:
            if self._channel.due("parameters", BETWEEN_BATCHES_S):
                sent = 0
                for name in names:
                    sent += sent < REQUESTS_AT_ONCE and self.ask(name)
            return enough()

        return self._wait(step)

    def read(self, names: Iterable[str]) -> None:
        names = list(names)
        if not self.search(names, lambda: self.values.keys() >= set(names)):
            missing = ", ".join([name for name in names if name not in self.values][:4])
            raise InputError(
                f"the autopilot did not report {missing}. Use a stock firmware, or a better link."
            )

    def write(self, setting: Setting) -> None:
        name, channel = setting.name, self._channel
        if name not in self._kinds:
            raise InputError(
                f"{name!r} is not a parameter that this link has read. Set it in a ground station."
            )
        field = parameter_field(setting.needed, self._kinds[name], self._bytewise)

        def step() -> bool:
            if channel.due(("write", name), RETRY_S):  # the answer carries the value that it now holds
                channel.mav.param_set_send(*channel.target, name.encode(), field, self._kinds[name])
            return math.isclose(self.values[name], setting.needed, rel_tol=1e-6)

        if not self._wait(step):
            raise InputError(
                f"{name} still reads {self.values[name]:g}, not {setting.needed:g}. "
                "Check the link, or set it in a ground station."
            )
