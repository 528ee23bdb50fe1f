"""90% intervals for least-squares estimates, when the noise is neither white nor even.

The noise is taken as white plus a part that decays exponentially from row to row, and either may grow with
the signal. A short record cannot tell which mixture it has, so the interval averages over a grid of them,
each weighted by its restricted likelihood. Rows are first averaged into blocks, which bounds the cost.
"""

from itertools import product

import numpy as np
from scipy.special import stdtr, stdtrit

from ...models.core.arrays import FloatArray, IntArray

LEVEL = 0.9
BLOCKS = 48
COLOURED_SHARES = (0.01, 0.1, 0.4, 0.8, 0.97)  # of one row's variance
MEMORIES = 6  # from one row to a third of the record
QUIET_FLOORS = (0.3, 0.05)  # noise with no signal, over the noise that full signal adds


def half_widths(
    design: FloatArray, residual: FloatArray, asked: FloatArray, loudness: FloatArray | None = None
) -> FloatArray:
    """Half the interval of each row of `asked @ coefficients`. Rows come in the order of their times.

    `design` is (rows, coefficients), or a nonlinear fit's Jacobian. Noise may grow with `loudness`, 0 to 1.
    """
    asked = np.atleast_2d(asked)
    sizes = np.maximum(np.linalg.norm(design, axis=0), 1e-300)
    design = design / sizes
    weights = np.linalg.pinv(design).T @ (asked / sizes).T  # of each row in each estimate
    starts = _block_starts(weights)
    counts = np.diff(starts, append=len(residual))

    def means(values: FloatArray) -> FloatArray:
        return (np.add.reduceat(values, starts).T / counts).T

    basis, strengths, _ = np.linalg.svd(means(design))
    contrasts = basis[:, np.sum(strengths > 1e-9 * strengths[0]) :]  # all that the fit cannot absorb
    freedom = contrasts.shape[1]
    if freedom == 0:
        return np.full(len(asked), np.inf)
    if not np.any(left := means(residual) @ contrasts):
        return np.zeros(len(asked))
    covariances, prior = _noise_models(starts, counts, None if loudness is None else means(loudness))
    factors = np.linalg.cholesky(contrasts.T @ covariances @ contrasts)
    whitened = np.zeros((len(factors), freedom))
    for row in range(freedom):  # NumPy has no triangular solver for a stack
        known = np.sum(factors[:, row, :row] * whitened[:, :row], axis=1)
        whitened[:, row] = (left[row] - known) / factors[:, row, row]
    scales = np.mean(whitened**2, axis=1)
    evidence = (
        np.log(prior) - np.log(np.einsum("mii->mi", factors)).sum(axis=1) - freedom * np.log(scales) / 2
    )
    belief = np.exp(evidence - evidence.max())

    summed = means(weights) * counts[:, None]
    between = scales[:, None] * np.sum(summed * (covariances @ summed), axis=1)
    within = (weights - np.repeat(means(weights), counts, axis=0)).T ** 2 @ (
        residual - np.repeat(means(residual), counts)
    ) ** 2
    return _mixture_half_widths(np.sqrt(between + within), belief / belief.sum(), freedom)


def mean_and_half_width(readings: FloatArray) -> tuple[float, float]:
    """Student's interval, for two or more independent readings."""
    count = len(readings)
    error = np.std(readings, ddof=1) / np.sqrt(count)
    return float(np.mean(readings)), float(stdtrit(count - 1, (1 + LEVEL) / 2) * error)


def _block_starts(weights: FloatArray) -> IntArray:
    """Blocks are short where single rows weigh much, as a brief rest does."""
    if len(weights) <= BLOCKS:
        return np.arange(len(weights))
    shares = np.abs(weights) / np.maximum(np.abs(weights).sum(axis=0), 1e-300)
    importance = np.cumsum(shares.mean(axis=1) + 1 / len(weights))
    return np.unique(np.searchsorted(importance, np.arange(BLOCKS) / BLOCKS * importance[-1]))


def _noise_models(
    starts: IntArray, counts: IntArray, loudness: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """Each model's covariance of the block means, up to a factor, and its prior weight."""
    white, even = np.diag(1 / counts), np.ones((len(counts),) * 2)
    envelopes = [(even, even)]
    for levels in [] if loudness is None else [np.hypot(floor, loudness) for floor in QUIET_FLOORS]:
        growing = np.outer(levels, levels) / np.mean(levels**2)
        envelopes += [(growing, even), (growing, growing)]
    colours = [
        _decaying_covariance(starts, counts, memory)
        for memory in np.geomspace(1, max(counts.sum() / 3, 2), MEMORIES)
    ]
    plain = [white * of_white for of_white, _ in envelopes]
    mixed = [
        (1 - share) * white * of_white + share * colour * of_colour
        for (of_white, of_colour), colour, share in product(envelopes, colours, COLOURED_SHARES)
    ]
    prior = np.concatenate([np.full(len(each), 1 / len(each)) for each in (plain, mixed)])
    return np.array(plain + mixed), prior


def _decaying_covariance(starts: IntArray, counts: IntArray, memory_rows: float) -> FloatArray:
    """Of block means, where rows k apart correlate as ρᵏ. Both forms are sums of geometric series."""
    rho = np.exp(-1 / memory_rows)
    reach = (1 - rho**counts) / (1 - rho) / counts
    gaps = starts[None, :] - (starts + counts - 1)[:, None]
    covariance = np.outer(reach, reach) * rho ** np.maximum(np.maximum(gaps, gaps.T), 0)
    np.fill_diagonal(covariance, (1 + rho - 2 * rho * reach) / (1 - rho) / counts)
    return covariance


def _mixture_half_widths(errors: FloatArray, belief: FloatArray, freedom: int) -> FloatArray:
    matters = belief > 1e-4
    errors, belief = np.maximum(errors[matters], 1e-300), belief[matters] / belief[matters].sum()
    each = stdtrit(freedom, (1 + LEVEL) / 2) * errors
    low, high = np.log(each.min(axis=0)), np.log(each.max(axis=0))
    for _ in range(14):
        middle = (low + high) / 2
        is_wide = belief @ stdtr(freedom, np.exp(middle) / errors) > (1 + LEVEL) / 2
        low, high = np.where(is_wide, low, middle), np.where(is_wide, middle, high)
    return np.exp(high)
