"""The files of a UTIAS MRCLAM dataset: finding those of each robot, and reading their numbers."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...models.core.arrays import FloatArray, IntArray
from ...models.core.errors import InputError
from ...models.core.words import counted, listed
from .csv_numbers import decimal_mark, parse_numbers

LARGEST_FILE_BYTES = 200 * 10**6  # the published ones have up to 10 MB
# The end of a file's name → its columns. A robot's files come first.
COLUMNS = {
    "Odometry": ("time", "speed", "turn rate"),
    "Measurement": ("time", "barcode", "range", "bearing"),
    "Groundtruth": ("time", "x", "y", "heading"),
    "Barcodes": ("subject", "barcode"),
    "Landmark_Groundtruth": ("subject", "x", "y", "x deviation", "y deviation"),
}
NAME = re.compile(
    r"(?:robot(?P<robot>\d+)_(?P<own>odometry|measurement|groundtruth)|(?P<shared>barcodes|landmark_groundtruth))"
    r"\.(dat|txt|csv|tsv)",
    re.IGNORECASE,
)
ROW = re.compile(r"""[\s"'=]*[-+−]?[.,]?\d""")
SAMPLED_ROWS = 200


class Rows(NamedTuple):
    values: FloatArray
    lines: IntArray
    notes: list[str]


def is_mrclam(path: Path) -> bool:
    """By its name, since that is what ties a dataset's files together."""
    return NAME.fullmatch(path.name) is not None


def robots_in(folder: Path) -> dict[int, dict[str, Path]]:
    """Each robot's files by kind, with those that all robots share. The dataset's own .dat beats a copy."""
    kinds = {kind.lower(): kind for kind in COLUMNS}
    own: dict[int, dict[str, Path]] = {}
    shared: dict[str, Path] = {}
    for path in sorted(folder.iterdir(), key=lambda each: (each.suffix.lower() == ".dat", each.name)):
        if named := NAME.fullmatch(path.name):
            files = own.setdefault(int(named["robot"]), {}) if named["robot"] else shared
            files[kinds[(named["own"] or named["shared"]).lower()]] = path
    return {robot: own[robot] | shared for robot in sorted(own)}


def first_file(files: dict[str, Path]) -> Path:
    """The one that stands for a robot in a list of logs."""
    return next(files[kind] for kind in COLUMNS if kind in files)


def robots_named_by(path: Path) -> dict[int, dict[str, Path]]:
    """A robot's file names that robot, and a shared file names all of them."""
    named, robots = NAME.fullmatch(path.name), robots_in(path.parent)
    if named is None or not named["robot"]:
        return robots
    robot = int(named["robot"])
    kind = next(kind for kind in COLUMNS if kind.lower() == named["own"].lower())
    return {robot: robots[robot] | {kind: path}}


def read_rows(path: Path, kind: str, may_be_empty: bool = False) -> Rows:
    """The rows that hold a number in each column. Comments, titles and headings are passed over."""
    names = COLUMNS[kind]
    if (size := path.stat().st_size) > LARGEST_FILE_BYTES:
        raise InputError(
            f"{path.name} has {size // 10**6} MB, and the limit for a dataset's file is "
            f"{LARGEST_FILE_BYTES // 10**6} MB. Check the path."
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    numbered = [
        (number, line.partition("#")[0].replace(";", " ").replace("|", " ").replace('"', " "))
        for number, line in enumerate(text.split("\n"), 1)
        if ROW.match(line)
    ]
    # Commas part the cells, unless something else does. Then they are decimal marks.
    sample = [line for _, line in numbered[:SAMPLED_ROWS]]
    by_commas = 2 * sum(len(re.sub(r"\s*,\s*", ",", line).split()) < len(names) for line in sample) > len(
        sample
    )
    split = [(number, (line.replace(",", " ") if by_commas else line).split()) for number, line in numbered]
    whole = [(number, cells) for number, cells in split if len(cells) == len(names)]
    lines = [number for number, _ in whole]
    mark = decimal_mark(cell for _, cells in whole[:SAMPLED_ROWS] for cell in cells) or "."
    try:
        values = np.column_stack(
            [
                parse_numbers([cells[place] for _, cells in whole], mark, name, lines)
                for place, name in enumerate(names)
            ]
        )
    except InputError as error:
        raise InputError(f"in {path.name}, {error}") from None
    is_intact = np.isfinite(values).all(axis=1)
    kept = np.array(lines, np.int64)[is_intact]
    if 2 * len(kept) < len(split) or not (len(kept) or may_be_empty):
        raise InputError(
            f"{path.name} should have rows of {len(names)} numbers ({', '.join(names)}), and "
            f"{len(kept)} of its {len(split)} do. Copy it from the dataset again."
        )
    bad = np.setdiff1d([number for number, _ in split], kept).tolist()
    notes = [f"{path.name}: {counted(len(bad), 'line')} could not be read: {listed(bad)}."] * bool(bad)
    return Rows(values[is_intact], kept, notes)
