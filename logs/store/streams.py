"""A stream as a Zarr group: `time`, an array for each signal, and the gaps."""

from pathlib import Path

import numpy as np

from ...models.core.signals import Signal, Stream
from .nodes import child_names, is_node_name, read_array, read_metadata, write_array, write_group
from .rows import ROWS

GAPS_ATTRIBUTE = "gaps_s"


def write_stream(parent: Path, name: str, stream: Stream) -> None:
    check_stream(name, stream)
    folder = parent / name
    folder.mkdir()
    write_array(folder / "time", Signal(np.asarray(stream.time_s, np.float64), "s", ("time",)))
    for signal_name, signal in stream.signals.items():
        write_array(folder / signal_name, signal)
    write_group(folder, {**stream.attributes, GAPS_ATTRIBUTE: stream.gaps()})


def read_stream(folder: Path) -> Stream:
    attributes = read_metadata(folder)["attributes"]
    attributes.pop(GAPS_ATTRIBUTE, None)  # a Stream finds them from its times
    signals = {name: read_array(folder / name) for name in child_names(folder) if name != "time"}
    return Stream(read_array(folder / "time").values, signals, attributes)


def check_stream(name: str, stream: Stream) -> None:
    """One malformed stream would stop xarray from opening the whole store."""
    if name == ROWS or not is_node_name(name):
        raise ValueError(f"{name!r} cannot name a stream")
    time_s = np.asarray(stream.time_s)
    if time_s.ndim != 1 or not (np.isfinite(time_s).all() and (np.diff(time_s) > 0).all()):
        raise ValueError(f"{name}: times must be finite and strictly increasing")
    sizes = {"time": len(time_s)}
    for signal_name, signal in stream.signals.items():
        values = np.asarray(signal.values)
        if signal_name == "time" or not is_node_name(signal_name):
            raise ValueError(f"{name}: {signal_name!r} cannot name a signal")
        if values.dtype.kind not in "fiub":
            raise ValueError(f"{name}/{signal_name}: holds {values.dtype}, not numbers")
        if values.ndim != len(signal.axes):
            raise ValueError(f"{name}/{signal_name}: shape {values.shape} does not fit axes {signal.axes}")
        for axis, size in zip(signal.axes, values.shape, strict=True):
            if sizes.setdefault(axis, size) != size:
                raise ValueError(f"{name}/{signal_name}: axis {axis} has {size} entries, not {sizes[axis]}")
