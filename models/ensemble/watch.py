"""The envelope watch: notices, in flight, when a vehicle stops answering its motors as its models do.

A decoder takes seconds to follow a sudden change, so the watch keeps its own residuals: the lift and the
torques that the IMU feels, less those that the members give for the same commands, all as thrust per mass.
It compares their last few tenths of a second with the second before. Whatever part of that contrast the
members' errors, the airspeed or a late signal explained in the recent past is taken off, and the rest is
judged against its own past spread.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray, intact
from ..core.filters import low_pass
from ..core.signals import GRAVITY_M_S2, MOTOR_ORDER
from ..core.timeline import TICK_HZ, TICK_S, all_within
from ..quadrotor.parameters import MIXER, Dynamics, thrust_for_command

BLOCK_TICKS = 10
KEPT_TICKS = 1000
BRIDGED_S = 0.12  # a shorter gap is filled with the sample before it
RECENT_S, EARLIER_S, APART_TICKS = 0.1, 0.6, 40
SETTLING_TICKS = 130
UNLEARNED_TICKS = 80  # the newest rows may hold a fault, so nothing is learned from them
ROW_TICKS = 5
FEWEST_ROWS = 16
ROWS_A_SAMPLE = 8  # neighbouring rows share their noise
QUIET_TICKS = 300  # after an alarm, while the same change is still in view

QUIETEST_M_S2 = np.array([0.05, 0.03, 0.03, 0.03])
UNLEARNABLE = 0.25  # of each cause's prior doubt
ALARM_SIGMAS = 5.5
LEAST_ROTOR_LOSS = 0.09
LEAST_LIFT_CHANGE = 0.06
LEAST_TORQUE_M_S2 = 0.5

GYRO, ACCEL, MOTORS = slice(0, 3), slice(3, 6), slice(6, 10)


@dataclass(frozen=True)
class Alarm:
    time_s: float
    kind: str  # "rotor", "lift" or "torque"
    cause: str  # in words
    rotor: str | None = None
    fraction: float | None = None  # of that rotor's thrust, or of the lift, that has gone


class EnvelopeWatch:
    """Give it members whenever there are new ones, and every row of one flight in order."""

    def __init__(self) -> None:
        low_pass(np.zeros((1, 1)), 1.0)  # compiled now, not in flight
        self.reset()

    def reset(self) -> None:
        """Forget the flight, for the next one."""
        self.watching = False  # it needs members, and about three seconds of flight
        self.surprise = 0.0  # of the newest block; an alarm comes at 1
        self._rows = np.full((KEPT_TICKS, MOTORS.stop), np.nan)
        self._newest = np.full((1, 1 + MOTORS.stop), -np.inf)
        self._tick: int | None = None
        self._alarm_ticks: list[int] = []
        self._centre: Dynamics | None = None

    def set_members(self, members: Dynamics) -> None:
        """Members that have diverged are left out."""
        matrix = members.matrix()
        if intact(matrix).any():
            self._centre = Dynamics.from_matrix(np.median(matrix[intact(matrix)], axis=0, keepdims=True))

    def feed(self, time_s: ArrayLike, gyro: ArrayLike, accel: ArrayLike, motors: ArrayLike) -> Alarm | None:
        """Take rows at about 100 Hz, with NaN for what is missing and while on the ground.

        Only a block's end is judged, so give ten or so a second. One change raises one alarm.
        """
        if not np.size(time_s) or not self._append(
            np.column_stack([time_s, gyro, accel, motors]).astype(float)
        ):
            return None
        assert self._tick is not None
        self.watching, self.surprise = False, 0.0
        ticks = np.arange(KEPT_TICKS - 1, 0, -ROW_TICKS)
        ticks = ticks[all_within(intact(self._rows), ticks - SETTLING_TICKS, ticks)]
        ages = KEPT_TICKS - 1 - ticks
        self._alarm_ticks = [
            each for each in self._alarm_ticks if self._tick - each < KEPT_TICKS + QUIET_TICKS
        ]
        since_alarms = self._tick - ages[:, None] - np.array(self._alarm_ticks, int)
        calm = ((since_alarms > -UNLEARNED_TICKS) & (since_alarms < QUIET_TICKS)).sum(axis=1) == 0
        past = ticks[calm & (ages >= UNLEARNED_TICKS)]
        if self._centre is None or len(past) < FEWEST_ROWS or ages[0]:
            return None
        self.watching = True
        if not calm[0]:
            return None
        residuals, causes, thrusts = _contrasts(self._rows, self._centre, np.append(past, ticks[0]))
        self.surprise, alarm = _judged(*_unexplained(residuals, causes), thrusts, self._tick * TICK_S)
        if alarm:
            self._alarm_ticks.append(self._tick)
        return alarm

    def _append(self, block: FloatArray) -> bool:
        """Put rows onto ticks, as they come neither evenly nor all. Returns whether time moved on."""
        block = block[np.isfinite(block[:, 0])]
        if not len(block):
            return False
        last = round(block[:, 0].max() * TICK_HZ)
        first = round(block[0, 0] * TICK_HZ) if self._tick is None else self._tick + 1
        known = np.vstack([self._newest, block[intact(block) & (block[:, 0] > self._newest[0, 0])]])
        self._newest = known[-1:]
        if last < first:
            return False
        times_s = np.arange(max(first, last + 1 - KEPT_TICKS), last + 1) * TICK_S
        held = known[np.searchsorted(known[:, 0], times_s + TICK_S / 2) - 1]
        held[np.abs(times_s - held[:, 0]) > BRIDGED_S] = np.nan
        self._rows, self._tick = np.vstack([self._rows[len(held) :], held[:, 1:]]), last
        return True


def _contrasts(
    rows: FloatArray, model: Dynamics, ticks: np.ndarray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Residuals (channel, tick), what may explain them (channel, tick, cause), and each rotor's thrust now.

    A cause is scaled so that a coefficient of 1 is as large as is likely. The motors' own torque is not among
    them: in calm flight it only answers gusts, so a fit would learn to explain any fault away with it.
    """
    gyro, accel, authority = rows[:, GYRO], rows[:, ACCEL], model.authority[0]
    wanted = np.sqrt(np.abs(thrust_for_command(rows[:, MOTORS].clip(0, 1), model.thrust_linearity[0])))
    speeds = low_pass(wanted, model.motor_time_constant[0] + model.motor_delay[0])
    thrusts = model.thrust_per_mass[0] * speeds**2
    sideways = accel[:, :2]
    signals = [
        thrusts @ MIXER.T,
        accel,
        gyro / authority,
        gyro[:, [1, 2, 0]] * gyro[:, [2, 0, 1]] / authority,
        speeds @ MIXER[3] * model.spin_up_yaw[0] / authority[2],
        sideways[:, 0] ** 2 + sideways[:, 1] ** 2,
        low_pass(accel[:, 2], 0.5),  # these two drive the airspeed along the rotors' axis
        low_pass(gyro[:, 1] * sideways[:, 0] - gyro[:, 0] * sideways[:, 1], 0.5),
    ]
    recent = low_pass(low_pass(np.column_stack(signals), RECENT_S), RECENT_S)
    earlier = low_pass(recent, EARLIER_S)
    now, before = (recent[ticks - back] - earlier[ticks - back - APART_TICKS] for back in (0, 1))
    level, slope = now.T, (now - before).T * TICK_HZ
    modelled, (forward, left, lift), rates, gyroscopic = level[:4], level[4:7], level[7:10], level[10:13]
    spin_up, (lateral_squared, climb, turning) = slope[13], level[14:]

    felt = np.vstack([lift, slope[7:10]])
    lever = model.airspeed_tilt[0] / authority[:2] / np.maximum(model.drag_per_mass[0, 1::-1], 0.02)
    expected = modelled + np.vstack([0 * lift, -lever[0] * left, lever[1] * forward, spin_up])
    lateness = 0.02 * slope[:4]
    causes = [
        (0.25 * felt[0], lateness[0], 0.7 * climb, 1.0 * turning, 0.7 * lateral_squared, 0.2 * forward),
        (0.3 * felt[1], lateness[1], 0.8 * left, 1.0 * rates[0], 0.7 * gyroscopic[0], 0.1 * lift),
        (0.3 * felt[2], lateness[2], 0.8 * forward, 1.0 * rates[1], 0.7 * gyroscopic[1], 0.1 * lift),
        (0.3 * felt[3], 1.5 * lateness[3], 0.3 * spin_up, 0.5 * rates[2], 0.2 * gyroscopic[2], 0.1 * lift),
    ]
    return felt - expected, np.array(causes).swapaxes(1, 2), thrusts[-APART_TICKS:].mean(axis=0)


def _unexplained(residuals: FloatArray, causes: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The last tick's residuals after a Bayesian regression on the ticks before, and their variances."""
    past, design, newest = residuals[:, :-1, None], causes[:, :-1], causes[:, -1:]
    gram, moment = (design.swapaxes(1, 2) @ each / ROWS_A_SAMPLE for each in (design, past))
    doubt = 1 + 3 * ROWS_A_SAMPLE / past.shape[1]  # a spread from few samples may be far too small
    left, covariance, coefficients = past, np.eye(causes.shape[2]), 0 * moment
    for _ in range(2):
        variance = doubt * (left**2).mean(axis=1, keepdims=True) + QUIETEST_M_S2[:, None, None] ** 2
        covariance = np.linalg.inv(gram / variance + np.eye(causes.shape[2]))
        coefficients = covariance @ moment / variance
        left = past - design @ coefficients
    variance = doubt * (left**2).mean(axis=(1, 2)) + QUIETEST_M_S2**2
    variance += (newest @ covariance @ newest.swapaxes(1, 2))[:, 0, 0] + UNLEARNABLE**2 * (newest**2).sum(
        axis=(1, 2)
    )
    return residuals[:, -1] - (newest @ coefficients)[:, 0, 0], variance


def _judged(
    change: FloatArray, variance: FloatArray, thrusts: FloatArray, time_s: float
) -> tuple[float, Alarm | None]:
    """A change must be both sure and large. A rotor's loss shows in all four channels, with its own signs."""
    sigmas, precision = change / np.sqrt(variance), (1 / variance).sum()
    lost = -(change / variance) @ MIXER / precision
    rotor = int(lost.argmax())
    fraction, sureness = lost[rotor] / max(thrusts[rotor], 0.1), lost[rotor] * np.sqrt(precision)
    misfit = (sigmas**2).sum() - sureness**2
    lift = -change[0] / GRAVITY_M_S2
    surprises = {
        "rotor": min(sureness / ALARM_SIGMAS, fraction / LEAST_ROTOR_LOSS) * (misfit < 0.6 * sureness**2),
        "lift": min(abs(sigmas[0]) / ALARM_SIGMAS, abs(lift) / LEAST_LIFT_CHANGE),
        # Yaw alone is left out: on real Crazyflies it jumps in hard turns, with nothing wrong.
        "torque": np.minimum(
            np.abs(sigmas[1:3]) / (1.5 * ALARM_SIGMAS), np.abs(change[1:3]) / LEAST_TORQUE_M_S2
        ).max(),
    }
    surprise = float(max(surprises.values()))
    if surprises["rotor"] >= 1:
        name = MOTOR_ORDER[rotor]
        cause = (
            f"the {name} rotor has lost at least {fraction:.0%} of its thrust, or a load now hangs near it"
        )
        return surprise, Alarm(time_s, "rotor", cause, name, float(fraction))
    if surprises["lift"] >= 1:
        why = "less lift than its models: a load, a sagging battery or a downdraught"
        why = (
            why
            if lift > 0
            else "more lift than its models: a dropped load, an updraught, or something that holds it"
        )
        return surprise, Alarm(time_s, "lift", f"it has at least {abs(lift):.0%} {why}", fraction=float(lift))
    if surprises["torque"] >= 1:
        axis = ("roll", "pitch")[int(np.abs(sigmas[1:3]).argmax())]
        return surprise, Alarm(
            time_s, "torque", f"a {axis} torque that its models lack: a shifted load, a bent arm or a contact"
        )
    return surprise, None


def watch_flight(rows: FloatArray, members: Mapping[float, Dynamics]) -> tuple[list[Alarm], float]:
    """Replay rows of time, gyro, accelerometer and motors, with each set of members from its time on.

    Returns the alarms, and the seconds for which it was watching.
    """
    watch, alarms, watched_s, coming_s = EnvelopeWatch(), [], 0.0, sorted(members, reverse=True)
    for start in range(0, len(rows), BLOCK_TICKS):
        time_s, block = rows[start : start + BLOCK_TICKS, 0], rows[start : start + BLOCK_TICKS, 1:]
        while coming_s and coming_s[-1] <= time_s[0]:
            watch.set_members(members[coming_s.pop()])
        if alarm := watch.feed(time_s, block[:, GYRO], block[:, ACCEL], block[:, MOTORS]):
            alarms.append(alarm)
        watched_s += watch.watching * len(block) * TICK_S
    return alarms, watched_s
