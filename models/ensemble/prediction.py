"""A mirror's prediction: the mean and quantiles of an ensemble, by window and by lead time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..core import rotations
from ..core.arrays import FloatArray, IntArray, intact
from ..core.compiled import spread
from ..core.errors import InputError
from ..core.signals import Signal, Stream
from ..core.tick_log import TickLog
from ..core.timeline import TICK_HZ
from ..quadrotor.flight_log import ATTITUDE, POSITION, RATE, VELOCITY
from .intervals import INTERVAL

QUANTITIES = {"position": POSITION, "velocity": VELOCITY, "attitude": ATTITUDE, "rate": RATE}
UNITS = {"position": "m", "velocity": "m/s", "attitude": "rad", "rate": "rad/s"}
QUANTILES = np.array(INTERVAL)
LEADS = 10
DIVERGED_M_S, DIVERGED_RAD_S = 200.0, 200.0
LONGEST_HORIZON_S = 60.0
LARGEST_PREDICTION = 5_000_000  # windows times leads, about 1 GB


@dataclass(frozen=True)
class Schedule:
    """A mirror restarts from the measured state at each update interval, and runs on for its horizon."""

    horizon_s: float
    update_interval_s: float

    def __post_init__(self) -> None:
        for option, seconds in {
            "--horizon": self.horizon_s,
            "--update-interval": self.update_interval_s,
        }.items():
            ticks = seconds * TICK_HZ
            if not (1 - 1e-6 <= ticks <= LONGEST_HORIZON_S * TICK_HZ) or abs(ticks - round(ticks)) > 1e-6:
                raise InputError(
                    f"{option} is {seconds}. Give a multiple of 0.01 s, from 0.01 to {LONGEST_HORIZON_S:g}."
                )

    @property
    def leads(self) -> IntArray:
        """The ticks after a window's start at which it is stored: the first, then even steps."""
        spaced = np.round(np.linspace(0, self.horizon_s * TICK_HZ, LEADS + 1)).astype(np.int64)
        return np.unique(spaced.clip(1))

    def starts(self, log: TickLog, from_tick: int = 0) -> IntArray:
        """The ticks where a window can start, which is known from the past alone."""
        ticks = np.arange(0, len(log.time_s) - self.leads[-1], round(self.update_interval_s * TICK_HZ))
        if len(ticks) * len(self.leads) > LARGEST_PREDICTION:
            raise InputError(
                f"{len(ticks)} windows are more than a mirror holds. Give a longer --update-interval."
            )
        return ticks[(ticks >= from_tick) & log.under_way[ticks] & intact(log.state[ticks])]


@dataclass(frozen=True, eq=False)
class Prediction:
    """`mean` is (window, lead, axis), and `quantiles` (window, lead, quantile, axis), for each quantity.

    The attitude's mean is a quaternion, and its quantiles are rotation vectors from that mean.
    """

    starts: IntArray
    leads: IntArray
    mean: Mapping[str, FloatArray]
    quantiles: Mapping[str, FloatArray]
    diverged_share: float  # of members' windows, which the mean and the quantiles leave out

    def __getitem__(self, windows: np.ndarray) -> "Prediction":
        mean, quantiles = (
            {name: values[windows] for name, values in part.items()} for part in (self.mean, self.quantiles)
        )
        return Prediction(self.starts[windows], self.leads, mean, quantiles, self.diverged_share)

    def stream(self) -> Stream:
        signals = {
            "lead": Signal(self.leads / TICK_HZ, "s", ("lead",)),
            "quantile": Signal(QUANTILES, "1", ("quantile",)),
        }
        for name, mean in self.mean.items():
            units, axis = ("1", "wxyz") if name == "attitude" else (UNITS[name], "xyz")
            signals[f"{name}_mean"] = Signal(mean, units, ("time", "lead", axis))
            signals[f"{name}_quantiles"] = Signal(
                self.quantiles[name], UNITS[name], ("time", "lead", "quantile", "xyz")
            )
        return Stream(self.starts / TICK_HZ, signals, {"diverged_share": self.diverged_share})

    @classmethod
    def from_stream(cls, stream: Stream) -> "Prediction":
        starts, leads = (
            np.round(seconds * TICK_HZ).astype(np.int64) for seconds in (stream.time_s, stream["lead"])
        )
        names = [name for name in QUANTITIES if f"{name}_mean" in stream]
        mean, quantiles = (
            {name: stream[f"{name}_{part}"] for name in names} for part in ("mean", "quantiles")
        )
        return cls(starts, leads, mean, quantiles, stream.attributes["diverged_share"])


def quantities_of(log: TickLog) -> list[str]:
    return list(log.free_axes)


def predict(
    log: TickLog,
    starts: IntArray,
    leads: IntArray,
    fly: Callable[[IntArray], FloatArray],
    windows_at_once: int,
) -> Prediction:
    """Summarise `fly(starts) → (window, lead, column, member)` a few windows at a time, on all cores."""
    if len(starts) == 0:
        raise InputError(
            "no stretch of it is long enough for this horizon, without a gap. Give a shorter --horizon."
        )

    def some(chunk: IntArray) -> Prediction:
        with np.errstate(all="ignore"):  # a member may diverge
            return _summarise(log, chunk, leads, fly(chunk))

    return _join(spread(some, np.array_split(starts, -(-len(starts) // windows_at_once))))


def _summarise(log: TickLog, starts: IntArray, leads: IntArray, states: FloatArray) -> Prediction:
    fastest = [np.abs(states[:, :, columns]).max(axis=(1, 2)) for columns in (VELOCITY, RATE)]
    sound = (fastest[0] < DIVERGED_M_S) & (fastest[1] < DIVERGED_RAD_S)
    if not sound.all():  # sound members stand in for those that diverged
        stand_ins = np.argsort(~sound, axis=1, kind="stable")
        picks = np.take_along_axis(
            stand_ins, np.arange(sound.shape[1]) % sound.sum(axis=1, keepdims=True).clip(1), axis=1
        )
        states = np.take_along_axis(states, picks[:, None, None], axis=3)

    mean, quantiles = {}, {}
    for name in quantities_of(log):
        values = states[:, :, QUANTITIES[name]]
        if name == "attitude":
            values = values * np.copysign(
                np.float32(1), (values * values[..., :1]).sum(axis=2, keepdims=True)
            )
            total = values.sum(axis=3)
            mean[name] = total / np.linalg.norm(total, axis=2, keepdims=True)
            values = rotations.turn_between(mean[name][:, :, None], values.swapaxes(2, 3)).swapaxes(2, 3)
        else:
            mean[name] = values.mean(axis=3)
        quantiles[name] = _quantiles(values).swapaxes(2, 3)
    if "position" in mean:
        origin = log.state[starts, None, POSITION]
        mean["position"], quantiles["position"] = (
            mean["position"] + origin,
            quantiles["position"] + origin[:, None],
        )
    return Prediction(starts, leads, mean, quantiles, float(1 - sound.mean()))


def _quantiles(values: FloatArray) -> FloatArray:
    """Weibull's plotting positions: of n members, the k-th smallest lies above k / (n + 1) of new draws."""
    ordered = np.sort(values, axis=-1)
    below, fraction = np.divmod(QUANTILES * (values.shape[-1] + 1) - 1, 1)
    lower, upper = ordered[..., below.astype(int)], ordered[..., below.astype(int) + 1]
    return lower + fraction.astype(np.float32) * (upper - lower)


def _join(parts: Sequence[Prediction]) -> Prediction:
    return Prediction(
        np.concatenate([part.starts for part in parts]),
        parts[0].leads,
        {name: np.concatenate([part.mean[name] for part in parts]) for name in parts[0].mean},
        {name: np.concatenate([part.quantiles[name] for part in parts]) for name in parts[0].mean},
        float(
            np.average([part.diverged_share for part in parts], weights=[len(part.starts) for part in parts])
        ),
    )
