"""A drive in short blocks, with a sensor's readings beside the true motion, and linear fits between them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...models.core.arrays import BoolArray, FloatArray, intact
from ...models.core.errors import InputError
from ...models.ensemble.driving.travel import Tally, Track
from ..result import Residuals
from .findings import Findings
from .intervals import LEVEL
from .outliers import fit_bulk, solve

BLOCK_S = 0.2
FEWEST_BLOCKS = 20
STRETCH_BLOCKS, STRETCHES = 20, (6, 12)  # about 4 s each, and the fewest and the most of them
CLOCK_OFFSETS_S = np.arange(-50, 51) / 100
OFFSET_PENALTY_PER_S = 0.7
LEAST_LIKENESS = 0.4  # between a block and its neighbours, for their variation to be more than noise
WIDEST = 0.2  # an interval's half-width, as a share of its value
USUAL_TRACK_M = 0.4


@dataclass(frozen=True, eq=False)
class Blocks:
    edges_s: FloatArray
    truth: FloatArray  # (block, 3): forward, leftward and turn
    late_s: float  # of motion capture's clock

    @classmethod
    def along(cls, sensor: Tally, track: Track) -> "Blocks":
        """Between the sensor's own samples, with motion capture shifted to where it agrees best."""
        if len(track.time_s) < 2 or len(sensor.time_s) < 2:
            raise InputError("it has fewer than two good samples of the wheels or of the pose. Record again.")
        edges_s = sensor.time_s[:: max(round(BLOCK_S / np.median(np.diff(sensor.time_s))), 1)]
        read, travel = tamed(sensor.between(edges_s[:-1], edges_s[1:])), track.travel()

        def truth(late_s: float) -> FloatArray:
            return travel.between(edges_s[:-1] + late_s, edges_s[1:] + late_s)

        # Smooth driving hardly shows an offset, and the penalty then leaves it at none.
        misfits = [
            unexplained(read, truth(each)) * (1 + OFFSET_PENALTY_PER_S * abs(each))
            for each in CLOCK_OFFSETS_S
        ]
        late_s = float(CLOCK_OFFSETS_S[np.argmin(misfits)])
        return cls(edges_s, truth(late_s), late_s)

    def of(self, sensor: Tally) -> FloatArray:
        return tamed(sensor.between(self.edges_s[:-1], self.edges_s[1:]))


def tamed(steps: FloatArray) -> FloatArray:
    """A counter that is reset jumps, and one such block would outweigh all the rest."""
    sizes = np.abs(steps).max(axis=1)
    usual = np.quantile(sizes[sizes > 0], 0.9) if (sizes > 0).any() else np.inf
    return np.where((sizes > 10 * usual)[:, None], np.nan, steps)


def unexplained(read: FloatArray, truth: FloatArray) -> float:
    """The share of the true motion that no linear function of these readings gives."""
    truth = tamed(truth)
    known = intact(read) & intact(truth)
    if known.sum() < FEWEST_BLOCKS or not truth[known].any():
        return np.inf
    read, truth = read[known], truth[known] * (1, 1, USUAL_TRACK_M / 2)
    return float(np.abs(truth - read @ np.linalg.lstsq(read, truth)[0]).sum() / np.abs(truth).sum())


class Fit(NamedTuple):
    """Least squares would shrink a coefficient whose column is noisy, as ticks are. So each row is weighed by
    the rows two blocks off, which share its motion and none of its noise.
    """

    coefficients: FloatArray
    fitted: FloatArray
    used: BoolArray
    design: FloatArray  # of the used rows, as their neighbours foretell it
    residual: FloatArray

    @classmethod
    def of(cls, design: FloatArray, measured: FloatArray, usable: BoolArray) -> "Fit":
        level, used = np.abs(design).sum(axis=1), usable.copy()
        used[usable] = fit_bulk(design[usable], measured[usable], level[usable])[1]
        near = _neighbours(design, usable)[used]
        foretold = near @ np.linalg.lstsq(near, design[used])[0]
        coefficients = solve(foretold, measured[used])
        fitted = design @ coefficients
        return cls(coefficients, fitted, used, foretold, (measured - fitted)[used])

    def half(self, asked: FloatArray) -> FloatArray:
        """Half the 90% interval of each row of `asked @ coefficients`, by a jackknife over long stretches.

        Slip lasts, whereas a tick or a pose that is off in one block is made up in the next. Both cancel or
        add up within a stretch as they do in the whole.
        """
        count = int(np.clip(len(self.residual) // STRETCH_BLOCKS, *STRETCHES))
        stretches = np.array_split(np.arange(len(self.residual)), count)
        moved = [solve(np.delete(self.design, rows, 0), np.delete(self.residual, rows)) for rows in stretches]
        spread = np.std(np.array(moved) @ np.atleast_2d(asked).T, axis=0) * np.sqrt(count - 1)
        return stdtrit(count - 1, (1 + LEVEL) / 2) * spread


def _neighbours(design: FloatArray, usable: BoolArray) -> FloatArray:
    padded, present = np.pad(np.where(usable[:, None], design, 0), ((2, 2), (0, 0))), np.pad(usable, 2) * 1
    return (padded[:-4] + padded[4:]) / np.maximum(present[:-4] + present[4:], 1)[:, None]


def varies(design: FloatArray, usable: BoolArray) -> bool:
    """Whether the columns really differ, in their least varied combination."""
    weakest = np.linalg.svd(design[usable], full_matrices=False)[2][-1]
    own, near = design[usable] @ weakest, _neighbours(design, usable)[usable] @ weakest
    if np.linalg.norm(own) < 1e-3 * np.linalg.norm(design[usable]):
        return False
    return bool(own @ near > LEAST_LIKENESS * np.linalg.norm(own) * np.linalg.norm(near))


def add_plot(found: Findings, title: str, unit: str, blocks: Blocks, measured: FloatArray, fit: Fit) -> None:
    length_s, shown = np.diff(blocks.edges_s), np.isfinite(measured + fit.fitted)
    real, fitted = ((each / length_s)[shown] for each in (measured, fit.fitted))
    found.residuals.append(
        Residuals(title, "time, s", unit, blocks.edges_s[1:][shown], real, fitted, fit.used[shown])
    )
