"""Fitting a load cell's reading to k Ω², beside a zero that is off and drifts."""

from dataclasses import dataclass

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray
from .intervals import half_widths
from .outliers import fit_bulk, solve

SLOWEST_FITTED = 0.2  # of the top speed; below it friction and the ESC's start-up rule
FEWEST_AT_REST = 3
SPARE_ROWS = 3
# What is fitted beside k. Each is given up in turn if the sweep cannot tell it from k.
NUISANCES = (("zero", "bend", "drift"), ("zero", "bend"), ("zero",), ())
AFFORDABLE_HALF_WIDTH = 0.04  # of k
AFFORDABLE_WIDENING = 3.0
LEAST_DISTINCT = 0.003
CLEAR_BEND = 2.5  # half-widths, so about four standard errors


@dataclass(frozen=True)
class SquareLaw:
    coefficient: float  # negative where the cell reads so
    half_width: float
    nuisances: tuple[str, ...]
    zero: FloatArray  # the cell's reading with no load, at each row
    used: BoolArray
    bend: float  # the law's RMS departure from the smooth curve, over the RMS load; 0 unless it is clear
    scatter: float  # likewise, of the points from that curve

    @property
    def doubt(self) -> float:
        """Half the interval, over k. Where the curve bends, k depends on the speed by about that much."""
        return float(np.hypot(self.half_width / abs(self.coefficient), self.bend))


def fit_square_law(
    time: FloatArray, squared_speed: FloatArray, load: FloatArray, at_rest: BoolArray, is_sound: BoolArray
) -> SquareLaw:
    """k is the slope through the origin of the load less the zero, over the faster rows.

    No propeller follows the law exactly, and a free intercept would take up the bend and tilt k. So the bend
    has terms of its own, made orthogonal to Ω², and the zero comes from the rows at rest if there are any.
    """
    top = squared_speed[is_sound].max()
    level = squared_speed / top
    is_running = is_sound & (level >= SLOWEST_FITTED**2)
    is_offered = is_running | (at_rest & np.isfinite(load))
    has_rest = np.sum(is_offered & ~is_running) >= FEWEST_AT_REST
    fits: list[SquareLaw] = []
    for nuisances in NUISANCES:
        if has_rest and fits and "bend" not in nuisances:
            break  # the zero would no longer be the one read at rest
        if nuisances and is_offered.sum() < len(nuisances) + 2 + SPARE_ROWS:
            continue
        if law := _fit(nuisances, time, level, load, is_running, is_offered, has_rest, top):
            if not fits and law.half_width <= AFFORDABLE_HALF_WIDTH * abs(law.coefficient):
                return law
            fits.append(law)
    narrowest = min(each.half_width for each in fits)
    affordable = max(AFFORDABLE_HALF_WIDTH * abs(fits[-1].coefficient), AFFORDABLE_WIDENING * narrowest)
    return next(each for each in fits if each.half_width <= affordable)


def _fit(
    nuisances: tuple[str, ...],
    time: FloatArray,
    level: FloatArray,
    load: FloatArray,
    is_running: BoolArray,
    is_offered: BoolArray,
    has_rest: bool,
    top: float,
) -> SquareLaw | None:
    square = np.where(is_running, level, 0.0)
    shapes: list[FloatArray] = [square**1.5] if "bend" in nuisances else []
    if shapes and has_rest:
        shapes.append(is_running * 1.0)
    bends = [shape - square * (shape @ square) / (square @ square) for shape in shapes]
    zeros = [np.ones(len(time))] * ("zero" in nuisances) + [time - time.mean()] * ("drift" in nuisances)
    design = np.column_stack([square, *bends, *zeros])
    first_zero = 1 + len(bends)

    coefficients, is_kept = fit_bulk(design[is_offered], load[is_offered], square[is_offered])
    used = is_offered.copy()
    used[is_offered] = is_kept
    rows = design[used]
    # How much of Ω² the other terms cannot imitate. Noise in the speed biases k by its own share of that.
    others = rows[:, 1:]
    unlike = rows[:, 0] - others @ solve(others, rows[:, 0]) if nuisances else rows[:, 0]
    distinct = (unlike @ unlike) / (rows[:, 0] @ rows[:, 0] or 1.0)
    if nuisances and distinct < LEAST_DISTINCT:
        return None
    residual = load[used] - rows @ coefficients
    halves = half_widths(rows, residual, np.eye(design.shape[1])[:first_zero], square[used])

    size = np.linalg.norm(rows[:, 0] * coefficients[0]) or 1.0
    is_bent = np.any(np.abs(coefficients[1:first_zero]) > CLEAR_BEND * halves[1:])
    bend = np.linalg.norm(rows[:, 1:first_zero] @ coefficients[1:first_zero]) / size if is_bent else 0.0
    return SquareLaw(
        coefficient=float(coefficients[0] / top),
        half_width=float(halves[0] / top),
        nuisances=nuisances,
        zero=design[:, first_zero:] @ coefficients[first_zero:],
        used=used,
        bend=float(bend),
        scatter=float(np.linalg.norm(residual) / size),
    )
