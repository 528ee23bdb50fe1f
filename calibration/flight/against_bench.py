"""What a flight says, against what the vehicle file says. Only values that no flight gave are compared."""

from collections.abc import Collection, Iterator

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.signals import GRAVITY_M_S2
from ...models.ensemble.estimates import Completion
from ...models.ensemble.intervals import INTERVAL
from ...models.quadrotor.parameters import Dynamics, thrust_for_command
from ...models.quadrotor.vehicle_file import Vehicle
from .findings import Finding, figure, mass_in_words

FLIGHT_PART = "flight"  # marks a value in a vehicle's history as `calibrate flight`'s
# The half-widths taken for values that the file gives with no interval.
TYPED_DOUBT = {"mass_kg": 0.01, "arm_length_m": 0.02, "thrust_coefficient": 0.04, "top_speed_rad_s": 0.025}
OTHER_DOUBT = 0.1
THRUST_CURVE_DOUBT = 0.02  # a stand's air is not a hover's

# (the file's key, its axis, the combination that a flight must have told, words)
COMPARED = (
    ("motor_time_constant_s", None, "motor_time_constant", "motor lag"),
    ("inertia_kg_m2", 0, "authority_x", "roll inertia"),
    ("inertia_kg_m2", 1, "authority_y", "pitch inertia"),
    ("torque_per_thrust_m", None, "authority_z", "yaw torque per thrust, for its yaw inertia,"),
    ("drag_n_s_m", 0, "drag_per_mass_x", "forward drag"),
    ("drag_n_s_m", 1, "drag_per_mass_y", "sideways drag"),
)
RESTS_ON = {
    "inertia_kg_m2": [("mass_kg", None), ("arm_length_m", None)],
    "torque_per_thrust_m": [("mass_kg", None), ("inertia_kg_m2", 2)],
    "drag_n_s_m": [("mass_kg", None)],
}


def bench_doubt(vehicle: Vehicle, key: str, index: int | None = None) -> float:
    """A value's 90% half-width, relative to it. NaN if the file lacks it, or has it from a flight."""
    value, measured = vehicle.value(key, index), vehicle.measurement(key, index)
    if not value or (measured and measured.part == FLIGHT_PART):
        return np.nan
    return (measured.high - measured.low) / (2 * value) if measured else TYPED_DOUBT.get(key, OTHER_DOUBT)


def bench_findings(completion: Completion, members: Dynamics, compared: Collection[str]) -> Iterator[Finding]:
    """Where the two 90% intervals do not meet: for thrust, and for the `compared` combinations."""
    vehicle = completion.vehicle
    if vehicle is None:
        return
    yield from _thrust(vehicle, members, completion.speed_scale_rad_s)
    combinations = completion.combinations(members)
    for key, index, combination, words in COMPARED:
        told = combinations[combination]
        if combination not in compared or not told.nominal:
            continue
        ratios = np.array([told.low, told.median, told.high]) / told.nominal
        ratios = 1 / ratios[::-1] if key == "inertia_kg_m2" else ratios
        doubt = np.linalg.norm(
            [bench_doubt(vehicle, *each) for each in [(key, index), *RESTS_ON.get(key, [])]]
        )
        if _apart(ratios, float(doubt)):
            low, ratio, high = map(figure, ratios)
            yield Finding(
                "bench_mismatch",
                f"Its {words} is {ratio} times the vehicle file's (90%: {low} to {high}; the file's is good "
                f"to ±{doubt:.0%}).",
                _details(key, index, ratios, float(doubt)),
            )


def _apart(ratios: FloatArray, doubt: float) -> bool:
    """A NaN doubt is never apart."""
    return bool(ratios[0] > 1 + doubt or ratios[2] < 1 - doubt)


def _details(key: str, index: int | None, ratios: FloatArray, doubt: float) -> dict:
    low, ratio, high = ratios.tolist()
    return {"key": key, "index": index, "ratio": ratio, "low": low, "high": high, "bench_doubt": doubt}


def _thrust(vehicle: Vehicle, members: Dynamics, speed_scale_rad_s: float | None) -> Iterator[Finding]:
    """Compared at hover, where the flight measured it, and not at full thrust."""
    nominal, hover = vehicle.parameters(), members.hover_commands()
    doubts = [THRUST_CURVE_DOUBT, bench_doubt(vehicle, "mass_kg"), bench_doubt(vehicle, "thrust_coefficient")]
    if speed_scale_rad_s:
        fractions = (hover * speed_scale_rad_s / nominal.top_speed) ** 2
    else:
        fractions = thrust_for_command(hover, nominal.thrust_linearity)
        doubts.append(2 * bench_doubt(vehicle, "top_speed_rad_s"))
    weights = (fractions * nominal.dynamics().thrust_per_mass).sum(axis=1) / GRAVITY_M_S2
    ratios, doubt = np.quantile(1 / weights, INTERVAL), float(np.linalg.norm(doubts))
    if _apart(ratios, doubt):
        yield Finding(
            "bench_mismatch",
            "Its thrust does not match the vehicle file. "
            f"Either it weighs {mass_in_words(vehicle.mass_kg / ratios[1])}, "
            f"not {mass_in_words(vehicle.mass_kg)}, or its rotors are {abs(ratios[1] - 1):.0%} "
            f"{'weaker' if ratios[1] < 1 else 'stronger'} than the file says. A flight cannot tell which.",
            _details("thrust_coefficient", None, ratios, doubt),
        )
