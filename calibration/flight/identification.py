"""A vehicle's parameters from one lively flight, for a lab with no bench.

They are the refined ensemble's, fitted again without knocks and without long quiet spells. A value is given
only where the model follows the channel that shows it, so that none rests on the prior alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray
from ...models.core.errors import InputError
from ...models.core.seeds import generator
from ...models.core.timeline import TICK_HZ
from ...models.ensemble.coordinates import Coordinates
from ...models.ensemble.decoding import SLOWEST_TRAINED_HZ
from ...models.ensemble.estimates import Completion
from ...models.ensemble.intervals import INTERVAL, NORMAL_90
from ...models.quadrotor.flight_log import FlightLog
from ...models.quadrotor.parameters import Dynamics
from ...models.quadrotor.vehicle_file import Vehicle
from ..result import Calibration, Residuals, Value
from .against_bench import FLIGHT_PART, TYPED_DOUBT, bench_doubt
from .excitation import CHANNELS, FOLLOWED_WELL, MANOEUVRES, channel_likeness, told_by, too_gentle
from .physical_fit import felt_and_modelled
from .wiring import wiring_findings

METHOD = "decoded from a flight, then fitted to the IMU band by band with Huber's weights"
KNOCK, KNOCK_REACH_TICKS = 6.0, 25  # in robust standard deviations
QUIET, QUIET_REACH_TICKS = 0.3, TICK_HZ  # of a channel's liveliest


@dataclass(frozen=True, eq=False)
class Identified:
    members: Coordinates
    residuals: list[Residuals]
    likeness: dict[str, float]  # by the combination that a channel shows
    knocks: int


def identify(log: FlightLog, refine: Callable[[FlightLog], Coordinates]) -> Identified:
    """`refine` decodes a log and refines that ensemble on it."""
    if log.slowest_rate_hz < SLOWEST_TRAINED_HZ:
        raise InputError(
            f"its motors or IMU are logged at {log.slowest_rate_hz:.0f} Hz, too slowly to calibrate from. "
            "Log them at 50 Hz or more; `mirrorrig analyze` says how."
        )
    for finding in wiring_findings(log):
        raise InputError(finding.message)
    felt, modelled = felt_and_modelled(refine(log), log)
    knocked = _knocked(felt, modelled)
    used = log.airborne & ~knocked
    used &= _lively(np.where(used[:, None], modelled, np.nan)[:, 2:])
    kept = replace(log, airborne=used)
    members = refine(kept)
    felt, modelled = felt_and_modelled(members, log)
    residuals = [
        Residuals(title, "time, s", f"in band, {units}", log.time_s, felt[:, k], modelled[:, k], used)
        for k, (_, title, units) in enumerate(CHANNELS)
        if np.isfinite(felt[:, k]).any()
    ]
    likeness = channel_likeness(members, kept)
    return Identified(members, residuals, likeness, int((np.diff(knocked.astype(int)) > 0).sum()))


def _around(values: np.ndarray, reach: int) -> FloatArray:
    """The mean of what lies within `reach` ticks, with a NaN as zero."""
    padded = np.pad(np.nan_to_num(values.astype(float)), [(reach + 1, reach)] + [(0, 0)] * (values.ndim - 1))
    sums = np.cumsum(padded, axis=0)
    return (sums[2 * reach + 1 :] - sums[: -2 * reach - 1]).clip(0) / (2 * reach + 1)


def _knocked(felt: FloatArray, modelled: FloatArray) -> BoolArray:
    """Near a miss that is far beyond the usual, and beyond what a wrong gain would make of a manoeuvre."""
    misses = np.abs(felt - modelled)[:, 2:]
    usual = 1.48 * np.nanmedian(misses, axis=0)
    beyond = misses > np.maximum(KNOCK * usual, 2 * np.sqrt(_around(modelled[:, 2:] ** 2, KNOCK_REACH_TICKS)))
    return _around(beyond, KNOCK_REACH_TICKS).sum(axis=1) > 0


def _lively(modelled: FloatArray) -> BoolArray:
    """Quiet hover holds little but noise, which would pull a gain towards the ratio of the two noises."""
    size = np.sqrt(_around(modelled**2, QUIET_REACH_TICKS // 2))
    lively = size > QUIET * size.max(axis=0)
    # A channel that is never quiet was never shaken, unless they all are so.
    varied = lively[np.isfinite(modelled[:, 0])].mean(axis=0) < 0.7
    return _around(lively[:, varied if varied.any() else slice(None)].any(axis=1), QUIET_REACH_TICKS) > 0


def flight_calibration(
    found: Identified, completion: Completion, coefficients: FloatArray | None, source: str, emulated: bool
) -> Calibration:
    """`coefficients` are members' thrust coefficients from measured speeds, if the log has those."""
    vehicle, dynamics = completion.vehicle, found.members.dynamics()
    assert vehicle is not None
    told = told_by(found.likeness, completion.combinations(dynamics))
    notes = [f"Knocks left out of the fit: {found.knocks}."] * bool(found.knocks)
    values = []
    for value in _values(vehicle, completion, dynamics, told, coefficients, notes):
        measured = vehicle.measurement(value.key, value.index)
        if measured and measured.part != FLIGHT_PART:
            notes.append(
                f"{value.title}: the flight gives {value.value:.3g} ({value.low:.3g} to {value.high:.3g}) "
                f"{value.unit}. The bench's {measured.value:.3g} stays."
            )
        else:
            values.append(value)
    measured_speeds = completion.speed_scale_rad_s is not None
    shown = [name for name in MANOEUVRES if not (measured_speeds and name == "motor_time_constant")]
    untold = [name for name in shown if name not in told]
    if len(untold) == len(shown) and coefficients is None:
        raise InputError(too_gentle(untold).message)
    warnings = [
        f"The model follows the {title.lower()} only loosely (a correlation of {found.likeness[name]:.2f}). "
        "Fly in stiller air, or shake it harder."
        for name, title, _ in CHANNELS
        if name in told and found.likeness[name] < FOLLOWED_WELL
    ]
    notes += [too_gentle(untold).message] if untold else []
    notes += ["Measured speeds do not show the motor lag. Log commands too."] * measured_speeds
    details = {"run": source, "untold": untold, "likeness": found.likeness}
    return Calibration(
        FLIGHT_PART, METHOD, source, values, found.residuals, warnings, notes, emulated, details
    )


def _values(
    vehicle: Vehicle,
    completion: Completion,
    dynamics: Dynamics,
    told: set[str],
    coefficients: FloatArray | None,
    notes: list[str],
) -> Iterator[Value]:
    members, rng = completion.parameters(dynamics), generator(completion.seed, "flight calibration")

    def doubted(key: str, index: int | None = None) -> FloatArray:
        doubt = np.nan_to_num(bench_doubt(vehicle, key, index), nan=TYPED_DOUBT.get(key, 0.0))
        return np.exp(rng.normal(0, doubt / NORMAL_90, len(dynamics)))

    def value(key: str, title: str, unit: str, draws: FloatArray, index: int | None = None) -> Value:
        low, median, high = np.quantile(draws, INTERVAL).tolist()
        return Value(key, title, unit, median, low, high, index)

    mass, arm = doubted("mass_kg"), doubted("arm_length_m")
    if "motor_time_constant" in told:
        yield value("motor_time_constant_s", "Motor lag", "s", members.motor_time_constant)
    if coefficients is not None:
        yield value("thrust_coefficient", "Thrust coefficient", "N/(rad/s)²", coefficients * mass)
    inertia = members.inertia * (mass * arm)[:, None]
    for axis, (letter, name) in enumerate([("x", "Roll"), ("y", "Pitch")]):
        if f"authority_{letter}" in told:
            yield value("inertia_kg_m2", f"{name} inertia", "kg·m²", inertia[:, axis], axis)
    # A flight shows only yaw torque over yaw inertia, so one of the two must come from elsewhere.
    ratio = dynamics.authority[:, 2] / (vehicle.mass_kg * mass)
    yaw_inertia = torque = None
    if "authority_z" not in told:
        pass
    elif vehicle.inertia_kg_m2 and _from_the_bench(vehicle, "inertia_kg_m2", 2):
        torque = ratio * vehicle.inertia_kg_m2[2] * doubted("inertia_kg_m2", 2)
    elif vehicle.torque_per_thrust_m and _from_the_bench(vehicle, "torque_per_thrust_m"):
        yaw_inertia = vehicle.torque_per_thrust_m * doubted("torque_per_thrust_m") / ratio
    elif {"authority_x", "authority_y"} <= told:
        yaw_inertia, torque = inertia[:, 2], ratio * inertia[:, 2]
        notes.append(
            "The yaw inertia and torque rest on a quadrotor's usual shape: a flight shows only their ratio."
        )
    if yaw_inertia is not None:
        yield value("inertia_kg_m2", "Yaw inertia", "kg·m²", yaw_inertia, 2)
    if torque is not None:
        yield value("torque_per_thrust_m", "Torque per thrust", "m", torque)
    for axis, (letter, name) in enumerate([("x", "Forward"), ("y", "Sideways"), ("z", "Vertical")]):
        if f"drag_per_mass_{letter}" in told:
            yield value("drag_n_s_m", f"{name} drag", "N/(m/s)", members.drag[:, axis] * mass, axis)


def _from_the_bench(vehicle: Vehicle, key: str, index: int | None = None) -> bool:
    measured = vehicle.measurement(key, index)
    return measured is not None and measured.part != FLIGHT_PART
