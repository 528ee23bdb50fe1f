"""The map from motor command, and voltage, to steady rotor speed."""

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray
from ..result import Residuals, Value
from .findings import Findings, around
from .intervals import half_widths
from .outliers import fit_bulk

FEWEST_LEVELS = 3
LEAST_TOP_COMMAND = 0.5
NEARLY_FULL_COMMAND = 0.9
POOR_MISS = 0.03  # RMS, of the fastest speed
DEEP_SAG = 0.85


def add_speed_map(
    found: Findings,
    command: FloatArray,
    speed_rad_s: FloatArray,
    voltage_v: FloatArray | None,
    is_running: BoolArray,
) -> None:
    """Two fits of Ω² = a x + b x².

    With x the command, it is the vehicle model's curve, and holds for a supply that sags as this one did.
    With x the command times the voltage, which is what the motor sees, it holds for any supply.
    """
    rows = is_running & (command > 0)
    highest = command[rows].max(initial=0)
    if len(np.unique(command[rows].round(2))) < FEWEST_LEVELS or highest < LEAST_TOP_COMMAND:
        found.notes.append(
            f"No top speed or speed map: they need {FEWEST_LEVELS} commands or more, "
            f"up to at least {LEAST_TOP_COMMAND:.0%} of full."
        )
        return
    if not _add_command_curve(found, command[rows], speed_rad_s[rows]):
        return
    if highest < NEARLY_FULL_COMMAND:
        found.warnings.append(f"The top speed is extrapolated: the command only reaches {highest:.0%}.")
    if voltage_v is None:
        return
    rows &= voltage_v > 0
    if rows.sum() > FEWEST_LEVELS:
        _add_voltage_map(found, command[rows], speed_rad_s[rows], voltage_v[rows])


def _add_command_curve(found: Findings, command: FloatArray, speed_rad_s: FloatArray) -> bool:
    curve = _Curve(command, speed_rad_s, "Speed against command", "command, of full")
    found.residuals.append(curve.points)
    linear, quadratic = curve.coefficients
    squared_top = linear + quadratic
    if squared_top < 0.5 * curve.fastest_rad_s**2:
        found.warnings.append(
            "No top speed or speed map: the speed does not rise with the command. Check --command-range."
        )
        return False
    top, linearity = np.sqrt(squared_top), linear / squared_top
    halves = curve.half_widths(np.array([[0.5 / top] * 2, np.array([quadratic, -linear]) / squared_top**2]))
    low, value, high = np.clip(linearity + np.array([-1, 0, 1]) * halves[1], 0, 1)
    found.values += [
        around("top_speed_rad_s", "Top speed", "rad/s", top, halves[0]),
        Value("thrust_linearity", "Thrust linearity", "", value, low, high),
    ]
    if curve.miss > POOR_MISS:
        found.warnings.append(
            f"The command curve fits badly: it misses the speed by {curve.miss:.1%} of the fastest, RMS. "
            "Check --command-range, hold each step until it is steady, and use a stiff supply."
        )
    elif abs(linearity - value) > max(halves[1], 0.05):
        found.warnings.append(
            f"The thrust linearity comes out as {linearity:.2f}, and is given as {value:.0f}, the nearest "
            "that the vehicle model has. Check --command-range."
        )
    return True


def _add_voltage_map(
    found: Findings, command: FloatArray, speed_rad_s: FloatArray, voltage_v: FloatArray
) -> None:
    curve = _Curve(command * voltage_v, speed_rad_s, "Speed against voltage", "command × voltage, V")
    found.residuals.append(curve.points)
    (linear, quadratic), halves = curve.coefficients, curve.half_widths(np.eye(2))
    found.values += [
        around("speed_map_linear", "Speed map, a", "(rad/s)²/V", linear, halves[0]),
        around("speed_map_quadratic", "Speed map, b", "(rad/s)²/V²", quadratic, halves[1]),
    ]
    loaded_v = np.median(voltage_v[command >= 0.98 * command.max()])
    found.notes.append(
        f"The speed map is Ω² = a x + b x², where x is the command, 0 to 1, times the voltage. "
        f"The top speed is for this supply, which gave {loaded_v:.3g} V at the highest command."
    )
    if loaded_v < DEEP_SAG * (light_v := np.quantile(voltage_v, 0.9)):
        found.warnings.append(
            f"The supply sagged from {light_v:.3g} to {loaded_v:.3g} V. "
            "The top speed only holds for a battery that does the same."
        )
    if curve.miss > POOR_MISS:
        found.warnings.append(
            f"The speed map fits badly: it misses by {curve.miss:.1%} of the fastest speed, RMS."
        )


class _Curve:
    def __init__(self, x: FloatArray, speed_rad_s: FloatArray, title: str, x_label: str) -> None:
        design = np.column_stack([x, x**2])
        self.coefficients, used = fit_bulk(design, speed_rad_s**2, x)
        squared = design @ self.coefficients
        fitted = np.sqrt(np.maximum(squared, 0))
        self.points = Residuals(title, x_label, "speed, rad/s", x, speed_rad_s, fitted, used)
        self.fastest_rad_s = speed_rad_s[used].max()
        self.miss = np.sqrt(np.mean((speed_rad_s - fitted)[used] ** 2)) / self.fastest_rad_s
        self._design, self._residual = design[used], (speed_rad_s**2 - squared)[used]
        self._loudness = (fitted[used] / self.fastest_rad_s) ** 2

    def half_widths(self, asked: FloatArray) -> FloatArray:
        return half_widths(self._design, self._residual, asked, self._loudness)
