"""Zarr v3 groups and arrays, as files.

An array is written as one uncompressed chunk, which takes no more than its metadata and its bytes. Going
through the zarr package would add about 0.6 s to a command that writes and reads a hundred arrays, so it is
loaded only to read an array that has been laid out in another way.
"""

import json
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...models.core.signals import Signal

METADATA = "zarr.json"
RAW_BYTES = [{"name": "bytes", "configuration": {"endian": "little"}}]
NODE_NAME = re.compile(r"[^\W_][\w.+-]{0,199}")

# What reading a node raises when its files are missing, cut short or not Zarr.
DAMAGE = (OSError, ValueError, KeyError, TypeError)


def is_node_name(name: str) -> bool:
    """Whether a name is safe as a folder's, and cannot lead out of the store."""
    return NODE_NAME.fullmatch(name) is not None and name != METADATA


def child_names(group: Path) -> list[str]:
    with os.scandir(group) as children:  # which knows a folder without a call for each
        return sorted(child.name for child in children if is_node_name(child.name) and child.is_dir())


def plain_json(value: Any) -> Any:
    """Turn numpy's values into Python's, and NaN and infinity, which JSON lacks, into null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def read_metadata(node: Path) -> dict[str, Any]:
    metadata = json.loads((node / METADATA).read_bytes())
    if not isinstance(metadata, dict) or not isinstance(metadata.setdefault("attributes", {}), dict):
        raise ValueError(f"{node / METADATA} is not Zarr metadata")
    return metadata


def write_group(folder: Path, attributes: Mapping[str, Any], file_name: str = METADATA) -> None:
    metadata = {"zarr_format": 3, "node_type": "group", "attributes": plain_json(attributes)}
    (folder / file_name).write_text(json.dumps(metadata))


def write_array(folder: Path, signal: Signal) -> None:
    values = np.asarray(signal.values)
    folder.mkdir()
    (folder / METADATA).write_text(json.dumps(_array_metadata(values, signal)))
    if values.size:
        little_endian = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
        _only_chunk(folder, values.ndim).write_bytes(little_endian.data)


def read_array(folder: Path) -> Signal:
    metadata = read_metadata(folder)
    if metadata["zarr_format"] != 3:  # among version 2's codecs is pickle
        raise ValueError(f"{folder} is not Zarr version 3")
    shape = metadata["shape"]
    if all(metadata[key] == value for key, value in chunk_layout(shape).items()):
        dtype = np.dtype(metadata["data_type"]).newbyteorder("<")
        flat = np.fromfile(_only_chunk(folder, len(shape)), dtype) if all(shape) else np.empty(0, dtype)
        if flat.size != math.prod(shape):
            raise ValueError(f"{folder} holds {flat.size} of its {math.prod(shape)} values")
        values = flat.reshape(shape)
    else:
        import zarr  # 0.2 s

        values = np.asarray(zarr.open_array(folder, mode="r")[...])
    return Signal(values, metadata["attributes"]["units"], tuple(metadata.get("dimension_names") or ()))


def _array_metadata(values: np.ndarray, signal: Signal) -> dict[str, Any]:
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": values.shape,
        "data_type": values.dtype.name,
        "fill_value": "NaN" if values.dtype.kind == "f" else values.dtype.type(0).item(),
        **chunk_layout(list(values.shape)),
        "dimension_names": signal.axes,
        "attributes": {"units": signal.units},
    }


def chunk_layout(shape: list[int]) -> dict[str, Any]:
    return {
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [max(size, 1) for size in shape]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "codecs": RAW_BYTES,
    }


def _only_chunk(folder: Path, dimensions: int) -> Path:
    return folder / ("c" + ".0" * dimensions)
