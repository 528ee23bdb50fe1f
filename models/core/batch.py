"""Frozen tables of numbers with a row for each vehicle or member."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .arrays import FloatArray

# An array once the batch is built, from anything that broadcasts to one.
Column = FloatArray | Any


def column(units: str, width: int = 1, default: Any = dataclasses.MISSING) -> Any:
    """Declare a field of shape (rows,) or, when `width` is over 1, (rows, width)."""
    return dataclasses.field(default=default, metadata={"units": units, "width": width})


@dataclasses.dataclass(frozen=True, eq=False)
class Batch:
    """A dataclass of `column`s. A value given once is repeated for every row."""

    def __post_init__(self) -> None:
        arrays = {}
        for name, width in self.widths().items():
            values = np.asarray(getattr(self, name), dtype=np.float64)
            arrays[name] = np.atleast_2d(values) if width > 1 else values.reshape(-1)
        (rows,) = np.broadcast_shapes(*(values.shape[:1] for values in arrays.values()))
        for name, width in self.widths().items():
            shape = (rows, width) if width > 1 else (rows,)
            values = arrays[name]
            object.__setattr__(
                self, name, values if values.shape == shape else np.broadcast_to(values, shape)
            )

    @classmethod
    @functools.cache
    def widths(cls) -> dict[str, int]:
        return {field.name: field.metadata["width"] for field in dataclasses.fields(cls)}

    @classmethod
    def column_units(cls) -> list[str]:
        return [
            field.metadata["units"]
            for field in dataclasses.fields(cls)
            for _ in range(field.metadata["width"])
        ]

    @classmethod
    def labels(cls) -> list[str]:
        """A name for each column of `matrix`: axes end in x, y or z, and rotors in their number."""
        endings = {1: [""], 2: ["_x", "_y"], 3: ["_x", "_y", "_z"], 4: ["_1", "_2", "_3", "_4"]}
        return [name + ending for name, width in cls.widths().items() for ending in endings[width]]

    def columns(self) -> dict[str, FloatArray]:
        return {name: getattr(self, name) for name in self.widths()}

    def __len__(self) -> int:
        return len(getattr(self, dataclasses.fields(self)[0].name))

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: values[rows] for name, values in self.columns().items()})

    def share(self, rows: Any) -> Self:
        """These rows, or the single row that stands for every one."""
        return self if len(self) == 1 else self[rows]

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def repeated(self, rows: int) -> Self:
        """Go round the rows until there are `rows` of them."""
        return self[np.arange(rows) % len(self)]

    def where(self, keep: Any, otherwise: Self) -> Self:
        """Take each row from this batch where `keep` is true, and from `otherwise` elsewhere."""
        return self.from_matrix(np.where(np.asarray(keep)[:, None], self.matrix(), otherwise.matrix()))

    def matrix(self) -> FloatArray:
        """All columns side by side, in the order that they are declared."""
        return np.column_stack(list(self.columns().values()))

    @classmethod
    def from_matrix(cls, matrix: FloatArray) -> Self:
        edges = np.cumsum(list(cls.widths().values()))[:-1]
        return cls(*np.split(matrix, edges, axis=1))

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        return cls.from_matrix(np.concatenate([batch.matrix() for batch in batches]))

    def first_as_json(self) -> dict[str, Any]:
        return {name: values[0].tolist() for name, values in self.columns().items()}
