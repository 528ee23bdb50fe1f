"""Reading a run with the faster streams that it has beside its standard ones.

A finished stream never changes, so an onboard log joins a run as further streams, and they are put together
here. A result names the streams that it was made with, and is always read with just those.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ...models.core.signals import Signal, Stream, longest_step_s
from ...models.core.timeline import latest
from .store import Run, Store

ESC = "esc"  # rotor speeds alone, where they are logged faster than the commands
ONBOARD = "onboard_"  # before the name of a stream from the vehicle's own log
STANDS_IN = "stands_in"  # an attribute of such a stream: whether it is to be read in place of the run's
FASTER_STREAMS = "faster_streams"  # an attribute of a result
# stream → those that may stand in for it, the last winning
STAND_INS = {
    "imu": (f"{ONBOARD}imu",),
    "state": (f"{ONBOARD}state",),
    "motors": (ESC, f"{ONBOARD}motors", f"{ONBOARD}{ESC}"),
}


def read_fastest(
    store: Store, run_id: str, streams: Collection[str], motors: str | None, only: Sequence[str] | None = None
) -> Run:
    """Its attribute `FASTER_STREAMS` lists those that stood in, if any did. `only` repeats such a list."""
    offered = [
        name for stream in streams for name in STAND_INS.get(stream, ()) if only is None or name in only
    ]
    run = store.read(run_id, [*streams, *offered])
    stored = run.recording.streams
    joined, used = {name: stored[name] for name in streams if name in stored}, []
    for stream in streams:
        for name in STAND_INS.get(stream, ()):
            fast, slow = stored.get(name), joined.get(stream)
            if fast is None or not fast.attributes.get(STANDS_IN, True):
                continue
            # A stream stands in only for the motor signal that is read.
            read = motors or ("command" if slow is not None and "command" in slow else None)
            if stream != "motors" or read is None or read in fast:
                joined[stream] = fast if slow is None else _spliced(fast, slow)
                used.append(name)
    attributes = {**run.attributes, FASTER_STREAMS: used} if used else run.attributes
    return Run(run.id, attributes, replace(run.recording, streams=joined))


def _spliced(fast: Stream, slow: Stream) -> Stream:
    """The slow stream's samples fill the fast one's gaps, and a signal that only it has is held."""
    edges_s = np.concatenate([[-np.inf], fast.time_s, [np.inf]])
    after = np.searchsorted(edges_s, slow.time_s)
    fills = (edges_s[after] - edges_s[after - 1] > longest_step_s(fast.step_s)) & (
        edges_s[after] > slow.time_s
    )
    time_s = np.concatenate([fast.time_s, slow.time_s[fills]])
    order = np.argsort(time_s)
    signals = {}
    for name, signal in {**slow.signals, **fast.signals}.items():
        own = fast[name] if name in fast else latest(slow, name, fast.time_s)[0]
        filling = slow[name][fills] if name in slow else np.full((fills.sum(), own.shape[1]), np.nan)
        signals[name] = Signal(np.concatenate([own, filling])[order], signal.units, signal.axes)
    return Stream(time_s[order], signals, {**fast.attributes, **slow.attributes})
