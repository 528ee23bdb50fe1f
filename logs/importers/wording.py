"""Phrases for notes and errors."""

from collections.abc import Iterable

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray
from ...models.core.words import counted, listed

# How the notes on a broken file begin. The diagnosis repeats these notes.
DAMAGED, CUT_SHORT, FAILS_CRC = "The file is damaged", "The log is cut short", "The file fails its CRC check"


def spans(times_s: Iterable[Iterable[float]]) -> str:
    ends = [[f"{time_s:.2f}" for time_s in span] for span in times_s]
    return listed([f"{start} s" if start == end else f"{start} to {end} s" for start, end in ends])


def samples_at(time_s: FloatArray, marked: BoolArray) -> str:
    """Say how many samples are marked and when, as in "4 samples (1.20 s, 3.05 to 3.07 s)"."""
    stretches = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    return f"{counted(int(marked.sum()), 'sample')} ({spans(time_s[stretches - (0, 1)].tolist())})"
