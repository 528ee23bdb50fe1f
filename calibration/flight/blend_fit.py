"""Fitting the rate blend, on the errors that a fitted mirror makes on blocks left out of its fit."""

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.timeline import TICK_S
from ...models.ensemble.rate_blend import RATE_TERMS, TERMS, RateBlend
from .allowance_fit import SMALLEST_ERROR
from .windows import Windows

# What a short flight falls back on, and how firmly: chosen inside the first halves of real flights.
USUAL_LEADS_S = (0.0, 0.1, 0.3, 0.5)
USUAL_WEIGHTS = ((1.0, 0.6, 0.5, 0.4), (0.0, 0.3, 0.0, 0.0))  # of the modelled and the starting rate
RATE_PRECISION, COMMAND_PRECISION = 10.0, 4.0
# A flight with this many independent windows can say that the models do as well alone, and is believed.
TELLING_WINDOWS, WORTHWHILE_GAIN = 20, 0.05

_MODELS_ALONE, _STARTING = np.eye(len(TERMS))[0], TERMS.index("starting_rate")


def fit_rate_blend(windows: Windows, unseen_errors: FloatArray) -> RateBlend:
    """Roll and pitch share their weights."""
    terms, actual = windows.rate_terms(unseen_errors[:, :, windows.quantities.index("rate")])
    weights = np.empty(terms.shape[1:])
    for index, lead in enumerate(windows.leads):
        usual = np.zeros(len(TERMS))
        usual[:2] = [np.interp(lead * TICK_S, USUAL_LEADS_S, each) for each in USUAL_WEIGHTS]
        for axes in ([0, 1], [2]):
            weights[index, axes] = _weights(
                terms[:, index, axes], actual[:, index, axes], usual, windows.independent
            )
    return RateBlend(windows.leads, weights)


def _weights(terms: FloatArray, actual: FloatArray, usual: FloatArray, independent: float) -> FloatArray:
    """For terms as (window, axis, term)."""
    rows, wanted, worth = terms.reshape(-1, len(TERMS)), actual.ravel(), independent * actual.shape[1]
    precision = COMMAND_PRECISION * ((rows**2).mean(axis=0) + 1e-9) / ((wanted**2).mean() + 1e-9)
    precision[: len(RATE_TERMS)] = RATE_PRECISION
    best = _least_absolute(rows, wanted, usual, precision, worth)
    if best[_STARTING] < 0:  # it has learned the path's rhythm, which the next flight will not share
        precision[_STARTING], usual = 1e9, usual * (np.arange(len(TERMS)) != _STARTING)
        best = _least_absolute(rows, wanted, usual, precision, worth)
    if independent <= TELLING_WINDOWS:
        return best
    blended, alone = (np.linalg.norm(terms @ each - actual, axis=1).mean() for each in (best, _MODELS_ALONE))
    gain = 1 - blended / (alone + 1e-12)
    return _MODELS_ALONE + (best - _MODELS_ALONE) * np.clip(gain / WORTHWHILE_GAIN, 0, 1)


def _least_absolute(
    rows: FloatArray, wanted: FloatArray, usual: FloatArray, precision: FloatArray, worth: float
) -> FloatArray:
    """By reweighted least squares about `usual`, with the rows counting as `worth` independent ones."""
    weights = usual
    for _ in range(6):
        misses = np.abs(wanted - rows @ weights)
        typical = misses.mean() + SMALLEST_ERROR
        trust = 1 / (misses / typical + 0.3)
        weighted = rows.T * trust * worth / (trust.sum() * np.pi / 2 * typical**2)
        weights = np.linalg.solve(weighted @ rows + np.diag(precision), weighted @ wanted + precision * usual)
    return weights
