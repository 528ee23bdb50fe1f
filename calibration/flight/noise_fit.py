"""Carrying what a fitted mirror still gets wrong as noise, so that its bands hold."""

import dataclasses

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.ensemble.intervals import NORMAL_90
from ...models.ensemble.members import Ensemble
from ...models.ensemble.motor_driven import noise_factors
from ...models.quadrotor.disturbances import Disturbances
from .windows import Windows

GUST_TIMES_S = {"force_gust_time": 0.5, "torque_gust_time": 0.15}
PROBED_WINDOWS = 24

# (where it acts, on which axes, a size small enough to stay linear)
SOURCES = tuple(
    (name, axes, size)
    for name, size in {
        "position_noise": 0.01,
        "position_drift": 0.03,
        "velocity_noise": 0.05,
        "attitude_noise": 0.02,
        "rate_noise": 0.1,
        "force_gust": 0.2,
        "torque_gust": 1.0,
    }.items()
    for axes in ((1.0, 1.0, 0.0), (0.0, 0.0, 1.0))
)


def fit_noise(windows: Windows, ensemble: Ensemble, unseen_errors: FloatArray) -> Ensemble:
    """Size each source of noise so that the 90% bands match the errors at every lead, quantity and axis."""
    exponents = _fit_exponents(windows, unseen_errors)
    standard = unseen_errors / noise_factors(windows.liveliness(), exponents)[:, None, None, None]
    wanted = (np.quantile(np.abs(standard), 0.9, axis=0) / NORMAL_90) ** 2 + 1e-12

    def with_noise(base: Ensemble, variances: FloatArray) -> Ensemble:
        sizes = dict.fromkeys((name for name, _, _ in SOURCES), np.zeros(3))
        for (name, axes, size), variance in zip(SOURCES, variances, strict=True):
            sizes[name] = sizes[name] + np.array(axes) * size * np.sqrt(variance)
        air = Disturbances(
            force_gust=sizes.pop("force_gust"), torque_gust=sizes.pop("torque_gust"), **GUST_TIMES_S
        )
        return dataclasses.replace(
            base, allowances=base.allowances.replace(**sizes), remaining_air=air, noise_exponents=exponents
        )

    def variance_of(some: Ensemble, quantile: float = 0.5) -> FloatArray:
        every = max(windows.count // PROBED_WINDOWS, 1)
        variances = windows.errors(some.dynamics, some.allowances, some.remaining_air, every).var(axis=-1)
        return (np.nanquantile(variances, quantile, axis=0) / wanted).ravel()

    first = np.zeros(len(ensemble.dynamics), int)
    clones = dataclasses.replace(
        ensemble, dynamics=ensemble.dynamics[first], allowances=ensemble.allowances[first]
    )
    effects = np.column_stack([variance_of(with_noise(clones, unit)) for unit in np.eye(len(SOURCES))])
    # With only rates to go by, other sources could grow without bound.
    if "position" not in windows.quantities:
        effects *= [name in ("rate_noise", "torque_gust") for name, _, _ in SOURCES]
    # The members' own spread depends on the manoeuvre, so only what it gives in quiet windows is counted on.
    from_members = variance_of(with_noise(ensemble, np.zeros(len(SOURCES))), quantile=0.2)
    importance = np.broadcast_to(windows.leads[:, None, None], wanted.shape).ravel()
    return with_noise(ensemble, _match_variances(effects, from_members, importance))


def _fit_exponents(windows: Windows, errors: FloatArray) -> FloatArray:
    """Regress the logarithm of a window's error on its liveliness. Shrunk, as short flights say little."""
    norms = np.linalg.norm(errors[:, -1], axis=2) + 1e-9
    size = np.log((norms / norms.mean(axis=0)).mean(axis=1))
    lively = windows.liveliness()[:, 1:]
    centred = lively - lively.mean(axis=0)
    ridge = 4.0 * windows.count / windows.independent * np.eye(centred.shape[1])
    slopes = np.linalg.solve(centred.T @ centred + ridge, centred.T @ size).clip(0.0, 1.0)
    return np.append(-lively.mean(axis=0) @ slopes, slopes)


def _match_variances(effects: FloatArray, baseline: FloatArray, importance: FloatArray) -> FloatArray:
    """The weights ≥ 0 under which variances of 1 are likeliest, by multiplicative updates.

    That likelihood punishes a band that is too narrow more than one that is too wide.
    """
    weights = 1 / (effects.max(axis=0) * effects.shape[1] + 1e-12) * (effects.max(axis=0) > 1e-9)
    for _ in range(300):
        modelled = effects @ weights + baseline + 1e-9
        weights *= np.sqrt(
            effects.T @ (importance / modelled**2) / (effects.T @ (importance / modelled) + 1e-30)
        )
    return weights
