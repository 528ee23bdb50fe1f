"""An IMU's bias and noise, from the longest stretch of a recording in which the vehicle stands still."""

import numpy as np
from scipy.ndimage import median_filter

from ...models.core.arrays import BoolArray, FloatArray, intact
from ...models.core.errors import InputError
from ...models.core.signals import GRAVITY_M_S2, Recording
from ...models.ensemble.intervals import NORMAL_90
from ..result import Calibration, Residuals, Value
from .findings import Findings, around
from .intervals import half_widths
from .outliers import in_bulk, spread

METHOD = "the mean and standard deviation at rest, without outliers"
WINDOW_S = 0.25
FEWEST_WINDOW_ROWS = 8
SHORTEST_REST_S = 1.0
SHORT_REST_S = 5.0
# For the gyro in rad/s and the accelerometer in m/s²: far beyond any sensor's noise and bias.
LOUDEST = np.repeat([0.08, 0.6], 3)
SHAKING_M_S2 = 0.1
LARGEST_GYRO_BIAS_RAD_S = 0.2
LARGEST_ACCEL_BIAS_M_S2 = 2.0
STEEPEST_LEVEL_RAD = 0.17
STOPPED_COMMAND = 0.01
STOPPED_SPEED_RAD_S = 10.0
CLEAR_DRIFT = 2.5  # half-widths
SENSORS = (("gyro", "Gyro", "rad/s", "rad_s"), ("accel", "Accelerometer", "m/s²", "m_s2"))


def measure_imu(recording: Recording, source: str, is_level: bool = False) -> Calibration:
    """One pose cannot tell a tilt from a bias across gravity, unless the vehicle is known to be level."""
    imu = recording.streams.get("imu")
    if imu is None or not {"gyro", "accel"} <= set(imu.signals):
        raise InputError("it lacks the gyro or the accelerometer. Log both.")
    readings = np.hstack([imu["gyro"], imu["accel"]]).astype(np.float64)
    is_intact = intact(readings)
    time_s, readings = imu.time_s[is_intact], readings[is_intact]
    is_allowed = _motors_stopped(recording, time_s)
    if is_level and np.any(is_upright := readings[:, 5] > 0):  # it may lie longest on its back, after a crash
        is_allowed &= median_filter(is_upright, 5)
    rest = _longest_rest(time_s, readings, is_allowed)
    time_s, readings = time_s[rest], readings[rest]
    rate_hz = 1 / np.median(np.diff(time_s))
    found = Findings(details={"rest_s": [float(time_s[0]), float(time_s[-1])], "rate_hz": float(rate_hz)})
    found.notes.append(
        f"It rests from {time_s[0]:.1f} to {time_s[-1]:.1f} s. Noise is that of one sample at "
        f"{rate_hz:.0f} Hz, and bias is what the autopilot's own calibration leaves."
    )
    if time_s[-1] - time_s[0] < SHORT_REST_S:
        found.warnings.append("The rest is too short to show slow noise. Leave it still for half a minute.")
    if spread(readings[:, 3:] - np.median(readings[:, 3:], axis=0)) > SHAKING_M_S2:
        found.warnings.append("It shakes, so the noise is not the sensors' own. Were its rotors idling?")

    upward = np.median(readings[:, 3:], axis=0)
    upward /= np.linalg.norm(upward)
    if is_level and (tilt_rad := np.arccos(upward[2])) > STEEPEST_LEVEL_RAD:
        raise InputError(f"it is tilted by {np.degrees(tilt_rad):.0f}°. Level it, or leave --level out.")
    readings[:, 5] -= GRAVITY_M_S2 * is_level
    for (name, title, unit, suffix), axes in zip(SENSORS, (readings.T[:3], readings.T[3:]), strict=True):
        fits = [
            _fit_axis(found, f"{title}, {axis}", unit, time_s, values)
            for axis, values in zip("xyz", axes, strict=True)
        ]
        for index, (axis, (bias, _)) in enumerate(zip("xyz", fits, strict=True)):
            if name == "gyro" or is_level:
                found.values.append(
                    around(f"{name}_bias_{suffix}", f"{title} bias, {axis}", unit, *bias, index)
                )
        for index, (axis, (_, noise)) in enumerate(zip("xyz", fits, strict=True)):
            found.values.append(
                Value(f"{name}_noise_{suffix}", f"{title} noise, {axis}", unit, *noise, index)
            )
    if not is_level:
        along = readings[:, 3:] @ upward - GRAVITY_M_S2
        bias, _ = _fit_axis(Findings(), "", "", time_s, along)
        found.values.append(around("accel_bias_upward_m_s2", "Accelerometer bias, upward", "m/s²", *bias))
        found.notes.append("A tilt hides the accelerometer's other biases. If it stood level, give --level.")
    found.notes.append(f"Gravity is taken as {GRAVITY_M_S2} m/s², which is up to 0.03 off, by the place.")
    return found.calibration("imu", METHOD, source)


def _motors_stopped(recording: Recording, time_s: FloatArray) -> BoolArray:
    is_stopped = np.ones(len(time_s), bool)
    for name, stream in recording.streams.items():
        for signal, limit in (("command", STOPPED_COMMAND), ("speed", STOPPED_SPEED_RAD_S)):
            if name.startswith("motors") and signal in stream.signals and len(stream.time_s):
                is_turning = np.sum(np.abs(stream[signal]) > limit, axis=1) > 1  # one may be a faulty sensor
                is_stopped &= np.interp(time_s, stream.time_s, is_turning * 1.0) == 0
    return is_stopped


def _longest_rest(time_s: FloatArray, readings: FloatArray, is_stopped: BoolArray) -> slice:
    interval_s = np.median(np.diff(time_s)) if len(time_s) > 1 else np.inf
    rows = max(round(WINDOW_S / interval_s), FEWEST_WINDOW_ROWS)
    count = len(time_s) // rows
    windows, times_s, stopped = (
        each[: count * rows].reshape(count, rows, *each.shape[1:]) for each in (readings, time_s, is_stopped)
    )
    low, middle, high = np.quantile(windows, [0.16, 0.5, 0.84], axis=1) if count else np.empty((3, 0, 6))
    loudness = (high - low) / 2
    is_calm = (
        stopped.all(axis=1)
        & np.all(loudness < LOUDEST, axis=1)
        & (np.linalg.norm(middle[:, :3], axis=1) < LARGEST_GYRO_BIAS_RAD_S)
        & (np.abs(np.linalg.norm(middle[:, 3:], axis=1) - GRAVITY_M_S2) < LARGEST_ACCEL_BIAS_M_S2)
        & (times_s[:, -1] - times_s[:, 0] < 3 * rows * interval_s)
    )
    best = slice(0, 0)
    if is_calm.any():
        # Being carried gently passes those limits, but is much louder than the quietest windows are.
        overall = np.linalg.norm(loudness / LOUDEST, axis=1)
        is_calm &= overall <= 3 * np.quantile(overall[is_calm], 0.25) + 1e-3
        usual = np.quantile(loudness[is_calm], 0.75, axis=0) + 1e-3 * LOUDEST
        continues = is_calm[1:] & is_calm[:-1] & np.all(np.abs(np.diff(middle, axis=0)) < 8 * usual, axis=1)
        continues &= times_s[1:, 0] - times_s[:-1, -1] < 2 * rows * interval_s
        for first, last in np.flatnonzero(np.diff(continues, prepend=False, append=False)).reshape(-1, 2):
            # The windows next to a movement may hold its start or its end.
            run = slice((first + (first > 0)) * rows, (last + (last == count - 1)) * rows)
            best = max(best, run, key=lambda each: each.stop - each.start)
    if (best.stop - best.start) < max(SHORTEST_REST_S / interval_s, 3 * FEWEST_WINDOW_ROWS):
        raise InputError(
            f"the vehicle never stands still for {SHORTEST_REST_S + 2 * WINDOW_S:g} s with its motors "
            "stopped. Log it for half a minute on a firm table."
        )
    return best


def _fit_axis(
    found: Findings, title: str, unit: str, time_s: FloatArray, values: FloatArray
) -> tuple[tuple[float, float], tuple[float, float, float]]:
    """The mean with its half-width, and the standard deviation with its bounds."""
    middle = np.median(values)
    steps = np.diff(np.unique(values))
    # A reading that is nearly always the same is still no outlier when its last digit flips.
    used = in_bulk(values - middle, 0.0) | (
        np.abs(values - middle) < 1.5 * (steps.min() if len(steps) else 0)
    )
    mean = float(values[used].mean())
    residual, one = values[used] - mean, np.ones((used.sum(), 1))
    found.residuals.append(
        Residuals(title, "time, s", unit, time_s, values, np.full(len(values), mean), used)
    )
    half = half_widths(one, residual, np.ones(1))[0]
    # The scatter about the record's own mean lacks that mean's variance.
    variance = np.mean(residual**2) + (half / NORMAL_90) ** 2
    if np.ptp(values[used]) == 0:
        found.warnings.append(f"{title} never changes: it is stuck, rounded too coarsely, or not a sensor's.")
        return (mean, 0.0), (0.0, 0.0, 0.0)
    share = half_widths(one, residual**2 - np.mean(residual**2), np.ones(1))[0] / variance

    line = np.column_stack([one, (time_s[used] - time_s[used].mean()) / np.ptp(time_s[used])])
    change = line[:, 1] @ residual / (line[:, 1] @ line[:, 1])
    left = residual - change * line[:, 1]
    if abs(change) > left.std() and abs(change) > CLEAR_DRIFT * half_widths(line, left, np.eye(2)[1])[0]:
        found.warnings.append(
            f"{title} drifts by {change:.2g} {unit}, so one bias fits it badly. Let the board warm up first."
        )
    deviation, low, high = np.sqrt(variance * np.exp([0, -share, share])).tolist()
    return (mean, float(half)), (deviation, low, high)
