"""A live sweep's points through the thrust fit or, with no rotor speed, as far as they go without it."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...rig.trials.stand_points import Point
from ..result import Calibration, Residuals, Value
from .findings import Findings, around
from .intervals import half_widths
from .outliers import fit_bulk
from .speed_map import FEWEST_LEVELS, LEAST_TOP_COMMAND, NEARLY_FULL_COMMAND, POOR_MISS
from .thrust import FEWEST_ROWS, TORQUE_PER_THRUST_LIMITS_M, fit_thrust

COMMAND_METHOD = "least squares of thrust on command and its square"
NO_SPEED = (
    "No rotor speed was reported, so the thrust and torque coefficients and the top speed cannot be told: "
    "only full thrust, which is thrust_coefficient × top_speed_rad_s². Give the ESCs telemetry, fit an RPM "
    "deck, or add a tachometer as the stand's `speed` column."
)


def fit_sweep(points: Sequence[Point], source: str) -> Calibration:
    time_s, rotors, command, speed, thrust, torque, voltage = np.reshape(points, (-1, len(Point._fields))).T
    # Fewer rotors sag the battery less, so the pass for torque says nothing of the speed in flight.
    command = np.where(rotors == rotors.max(initial=0), command, np.nan)
    if np.isfinite(speed).sum() < max(len(points) / 2, 1):
        return _against_command(command, thrust, torque).calibration("stand", COMMAND_METHOD, source)
    fitted = fit_thrust(
        speed,
        thrust,
        torque_n_m=torque if np.isfinite(torque).any() else None,
        command=command,
        voltage_v=voltage,
        time_s=time_s,
        source=source,
    )
    # The sweep did begin and end at rest, and its points have had that zero taken away.
    notes = [note for note in fitted.notes if not note.startswith("The interval assumes")]
    return dataclasses.replace(fitted, part="stand", notes=notes)


def _against_command(command: FloatArray, thrust_n: FloatArray, torque_n_m: FloatArray) -> Findings:
    """f = F (λ u + (1 − λ) u²), the vehicle model's curve."""
    rows = np.isfinite(command + thrust_n)
    u, measured = command[rows], thrust_n[rows]
    if len(np.unique(u.round(2))) < FEWEST_LEVELS or u.max() < LEAST_TOP_COMMAND:
        raise InputError(
            f"with no rotor speed, it needs {FEWEST_LEVELS} commands or more, up to at least "
            f"{LEAST_TOP_COMMAND:.0%} of full. Sweep further."
        )
    design = np.column_stack([u, u**2])
    (linear, quadratic), used = fit_bulk(design, measured)
    full_n, fitted = linear + quadratic, design @ (linear, quadratic)
    asked = np.array([[1, 1], np.array([quadratic, -linear]) / full_n**2])
    halves = half_widths(design[used], (measured - fitted)[used], asked, u[used])
    if not halves[0] < full_n / 2:
        raise InputError("its thrust does not follow the command. Check the load cell and the propellers.")
    low, linearity, high = np.clip(linear / full_n + np.array([-1, 0, 1]) * halves[1], 0, 1)
    found = Findings(
        values=[
            around("full_thrust_n", "Full thrust of one rotor", "N", full_n, halves[0]),
            Value("thrust_linearity", "Thrust linearity", "", linearity, low, high),
        ],
        residuals=[
            Residuals("Thrust of one rotor", "command, of full", "thrust, N", u, measured, fitted, used)
        ],
        notes=[NO_SPEED],
        details={"thrust_coefficient": None, "torque_coefficient": None},
    )
    if (miss := np.sqrt(np.mean((measured - fitted) ** 2)) / measured.max()) > POOR_MISS:
        found.warnings.append(
            f"The command curve fits badly: it misses the thrust by {miss:.1%} of the highest, RMS. "
            "Hold each step for longer, and use a stiff supply."
        )
    if u.max() < NEARLY_FULL_COMMAND:
        found.warnings.append(f"Full thrust is extrapolated: the command only reaches {u.max():.0%}.")
    _add_torque_per_thrust(found, thrust_n, torque_n_m)
    return found


def _add_torque_per_thrust(found: Findings, thrust_n: FloatArray, torque_n_m: FloatArray) -> None:
    rows = np.isfinite(thrust_n + torque_n_m)
    if rows.sum() < FEWEST_ROWS:
        return
    thrust, torque = thrust_n[rows], torque_n_m[rows]
    ratio_m = float(thrust @ torque / (thrust @ thrust))
    (half_m,) = half_widths(thrust[:, None], torque - ratio_m * thrust, np.ones(1), thrust / thrust.max())
    if not (half_m < ratio_m / 2 and TORQUE_PER_THRUST_LIMITS_M[0] < ratio_m < TORQUE_PER_THRUST_LIMITS_M[1]):
        found.warnings.append(
            "No torque per thrust: the torque is no propeller's. Check its sensor and unit."
        )
        return
    found.values.append(around("torque_per_thrust_m", "Torque per thrust", "m", ratio_m, half_m))
    found.residuals.append(
        Residuals("Torque of one rotor", "thrust, N", "torque, N·m", thrust, torque, ratio_m * thrust)
    )
