"""A pendulum's period, from a record of its angle or rate."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.optimize import least_squares

from ...models.core.arrays import BoolArray, FloatArray
from ...models.core.errors import InputError
from ..result import Residuals
from .findings import Findings
from .intervals import half_widths
from .outliers import in_bulk, solve, spread

FEWEST_SWINGS = 3
FEWEST_ROWS_A_SWING = 6
MOST_ROWS = 20_000
POOR_MISS = 0.15  # RMS, of the swing
UNUSABLE_MISS = 0.7
FADED = 0.08


@dataclass(frozen=True)
class Swing:
    period_s: float  # as it would be without damping
    half_width_s: float
    mean_squared_amplitude: float  # in the record's own unit, weighted as the period is


def fit_swing(found: Findings, time_s: FloatArray, signal: FloatArray, label: str) -> Swing:
    """Fit a decaying sine to the free swing. Times rise, and need not be even."""
    time_s, signal = time_s[np.isfinite(signal)], signal[np.isfinite(signal)]
    if len(signal) < FEWEST_SWINGS * FEWEST_ROWS_A_SWING:
        raise InputError(f"only {len(signal)} samples of the swing. Record ten swings or more.")
    if (group := len(signal) // MOST_ROWS + 1) > 1:
        whole = len(signal) // group * group
        time_s, signal = (np.mean(each[:whole].reshape(-1, group), axis=1) for each in (time_s, signal))
    rate_rad_s, is_free = _free_swing(time_s, signal)
    if is_free.sum() < FEWEST_SWINGS * FEWEST_ROWS_A_SWING:
        raise _no_swing(label)
    free_s, values = time_s[is_free] - time_s[is_free][0], signal[is_free]
    guess, used = _fit_sine(free_s, values, rate_rad_s)
    wave, quadrature, centre = _sine(guess, free_s)
    residual = values - centre - wave
    rate_rad_s, decay_per_s = abs(guess[0]), guess[1]
    swings = rate_rad_s * free_s[-1] / (2 * np.pi)
    miss = np.linalg.norm(residual[used]) / max(np.linalg.norm(wave[used]), 1e-300)
    if swings < FEWEST_SWINGS - 0.5 or miss > UNUSABLE_MISS or len(values) < FEWEST_ROWS_A_SWING * swings:
        raise _no_swing(label)
    if miss > POOR_MISS:
        found.warnings.append(
            f"A decaying sine fits the swing badly: it misses by {miss:.0%}, RMS. "
            "Release it gently, so that it turns without swaying, and record one release in a file."
        )
    found.notes.append(
        f"{swings:.1f} swings are fitted, from {time_s[is_free][0]:.1f} to {time_s[is_free][-1]:.1f} s "
        f"of {label}."
    )
    found.residuals.append(
        Residuals("The swing", "time, s", label, time_s[is_free], values, wave + centre, used)
    )

    # The noise that matters is that of the phase, so each half swing gives one reading of it.
    halves = (free_s * rate_rad_s / np.pi).astype(int)[used]
    power = np.bincount(halves, quadrature[used] ** 2)
    is_seen = power > 0
    roots = np.sqrt(power[is_seen])
    scaled_lead = np.bincount(halves, (residual * quadrature)[used])[is_seen] / roots
    at_s = np.bincount(halves, (free_s * quadrature**2)[used])[is_seen] / power[is_seen]
    # A swing quickens as it narrows, which bends the phase and is not noise.
    design = np.column_stack([roots, roots * at_s])
    bend = roots * at_s**2
    design = np.column_stack([design, bend - design @ solve(design, bend)])
    half_rad_s = half_widths(design, scaled_lead - design @ solve(design, scaled_lead), np.eye(3)[1])[0]

    period_s = 2 * np.pi / np.hypot(rate_rad_s, decay_per_s)
    squared = wave**2 + quadrature**2
    # A fitted slope of the phase is a mean of its rate, under a weight that peaks mid-record.
    weight = np.maximum(-np.cumsum(squared * (free_s - np.average(free_s, weights=squared))), 0)
    return Swing(period_s, period_s * half_rad_s / rate_rad_s, float(np.average(squared, weights=weight)))


def _no_swing(label: str) -> InputError:
    return InputError(
        f"no steady swing in {label}: it needs {FEWEST_SWINGS} swings or more, with {FEWEST_ROWS_A_SWING} "
        "samples in each. Record a longer one, or name another column with --column swing=NAME."
    )


def _free_swing(time_s: FloatArray, signal: FloatArray) -> tuple[float, BoolArray]:
    """The strongest frequency, and the rows from the release until the swing fades or is caught."""
    even_s, step_s = np.linspace(time_s[0], time_s[-1], len(time_s), retstep=True)
    even = np.interp(even_s, time_s, median_filter(signal, 3, mode="mirror"))
    even -= np.polyval(np.polyfit(even_s, even, 1), even_s)
    # Clipped, so that a brief knock does not outweigh a long swing.
    limit = np.quantile(np.abs(even), 0.9)
    spectrum = np.abs(np.fft.rfft(np.clip(even, -limit, limit), 8 * len(even)))
    slowest = 8 * (FEWEST_SWINGS - 1)
    rate_rad_s = 2 * np.pi * (slowest + np.argmax(spectrum[slowest:])) / (8 * len(even) * step_s)

    # One swing's worth of rows, from each row on: how wide is its sine, and how pure?
    rows = min(round(2 * np.pi / rate_rad_s / step_s), len(even) - 1)

    def running_mean(values: np.ndarray) -> np.ndarray:
        sums = np.concatenate([[0], np.cumsum(values)])
        return (sums[rows:] - sums[:-rows]) / rows

    width = 2 * np.abs(running_mean(even * np.exp(-1j * rate_rad_s * even_s)))
    purity = width**2 / 2 / np.maximum(running_mean(even**2) - running_mean(even) ** 2, 1e-300)
    is_pure = purity >= 0.6 * np.quantile(purity, 0.9)
    is_swinging = is_pure & (width >= FADED * np.quantile(width[is_pure], 0.95))
    edges = np.flatnonzero(np.diff(is_swinging, prepend=False, append=False)).reshape(-1, 2)
    first, last = max(edges, key=lambda run: width[run[0] : run[1]].sum())
    # Windows at the ends of the run may still hold the hand that released or caught it.
    first, last = first + rows * (first > 0), last + rows - 2 - rows * (last < len(width))
    first = min(first, len(even) - 1)
    return float(rate_rad_s), (time_s >= even_s[first]) & (time_s <= even_s[max(last, first)])


def _sine(guess: FloatArray, time_s: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The wave, its derivative in phase, and the drifting centre that a gyro's bias gives it."""
    rate_rad_s, decay_per_s, real, imaginary, offset, drift = guess
    turning = (real + 1j * imaginary) * np.exp(
        np.minimum(-decay_per_s * time_s, 50) + 1j * rate_rad_s * time_s
    )
    return turning.real, -turning.imag, offset + drift * time_s


def _fit_sine(time_s: FloatArray, values: FloatArray, rate_rad_s: float) -> tuple[FloatArray, BoolArray]:
    centre = float(np.median(values))
    size = spread(values - centre) or 1.0
    start = 2 * np.mean(np.clip(values - centre, -3 * size, 3 * size) * np.exp(-1j * rate_rad_s * time_s))
    guess = np.array([rate_rad_s, 0, start.real, start.imag, centre, 0])
    scales = np.array([1 / time_s[-1], 1 / time_s[-1], size, size, size, size / time_s[-1]])

    def misses(trial: FloatArray, rows: BoolArray) -> FloatArray:
        wave, _, middle = _sine(trial, time_s[rows])
        return (values[rows] - wave - middle) / size

    used = everything = np.ones(len(values), bool)
    for loss in ("soft_l1", "linear", "linear"):
        guess = least_squares(misses, guess, x_scale=scales, loss=loss, f_scale=0.1, args=(used,)).x  # type: ignore[arg-type]
        used = in_bulk(misses(guess, everything), 100.0, len(guess))
    return guess, used
