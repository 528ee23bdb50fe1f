"""A flight's own part of its report: the vehicle in words, its path and its 19 parameters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...calibration.flight.findings import Finding, figure, mass_in_words
from ...calibration.flight.log_faults import impacts, unscored_flight
from ...logs.store import Run
from ...models.core.signals import Stream
from ...models.ensemble.decoding import SLOWEST_TRAINED_HZ
from ...models.ensemble.estimates import Estimate
from ...models.ensemble.intervals import INTERVAL
from ...models.quadrotor.flight_log import FlightLog
from ...models.quadrotor.parameters import Dynamics
from ...models.quadrotor.vehicle_file import Vehicle
from . import exhibits
from .contents import Account, Comparison
from .exhibits import Cell, Figure, Panel, Series, Table
from .figures import TIME, path_lines
from .names import parameter_title, run_in_words, typeset_units

NOTABLE_POSITION_GAIN = 0.05
MOST_PARAMETER_POINTS = 600
MOST_LISTED_SPANS = 200
# What the published files of a layout were given before they were saved.
SMOOTHING = {
    "csv-idsia": "In IDSIA's published flights, state and speeds were smoothed without phase lag",
    "csv-nanobench": "In NanoBench's published flights, the velocity is a derivative over ±50 ms",
}


@dataclass(frozen=True, eq=False)
class Decoding:
    over_time: Stream
    decoded: Mapping[str, Estimate]  # at the end of the flight
    refined: Mapping[str, Estimate] | None
    combinations: Mapping[str, Estimate]  # these and `members` are refined, if the flight allowed that
    members: Dynamics
    completed: Dynamics  # the same, along the vehicle file's thrust curve if it has one

    @property
    def parameters(self) -> Mapping[str, Estimate]:
        return self.refined or self.decoded


def flight_account(
    run: Run,
    vehicle: Vehicle | None,
    log: FlightLog,
    decoding: Decoding | None,
    comparisons: Sequence[Comparison],
    diagnosis: Sequence[Finding],
    skipped: Sequence[str],
) -> Account:
    values = {
        "vehicle": vehicle,
        "decoding": decoding,
        "unscored": unscored_flight(log),
        "impacts": impacts(log),
        "smoothing": SMOOTHING.get(run.attributes.get("source", {}).get("format")),
        "most_listed": MOST_LISTED_SPANS,
    }
    figures = [_path_figure(run, log, comparisons)] if log.has_state else []
    return Account(
        "flight_report.html",
        values,
        _vehicle(vehicle, log, decoding) if decoding else "It could not be decoded.",
        [*diagnosis, *_position_scale(comparisons)],
        figures + ([_parameters_figure(decoding)] if decoding else []),
        [_parameters(decoding, run_in_words(run))] if decoding else [],
        skipped,
    )


def _with_interval(estimate: Estimate, factor: float, units: str) -> str:
    median, low, high = (figure(factor * value) for value in (estimate.median, estimate.low, estimate.high))
    return f"{median} {units} (90%: {low} to {high})"


def _vehicle(vehicle: Vehicle | None, log: FlightLog, decoding: Decoding) -> str:
    parameters = decoding.parameters
    if vehicle is not None:
        opening = f"Read as {vehicle.name}, {mass_in_words(vehicle.mass_kg)}."
    elif log.slowest_rate_hz < SLOWEST_TRAINED_HZ:
        opening = "With no vehicle file, its size is unknown."
    else:
        mass = parameters["mass"]
        sizes = f"{mass_in_words(mass.low)} to {mass_in_words(mass.high)}"
        opening = f"With no vehicle file its size is a guess: it turns like a quadrotor of {sizes}."
    hover = float(np.median(decoding.members.hover_commands()))
    if log.top_speed_rad_s is not None:
        return (
            f"{opening} It hovers at {hover * log.top_speed_rad_s:.0f} rad/s{_drag(decoding)}. "
            "Measured speeds do not show the motor lag or the thrust in reserve; "
            "log motor commands for those."
        )
    if log.slowest_rate_hz < SLOWEST_TRAINED_HZ:
        return f"{opening} It hovers at {hover:.0%} of full command. The log is too slow to tell more."
    low, median, high = np.quantile(decoding.completed.thrust_to_weight, INTERVAL)
    lag = parameters["motor_time_constant"]
    curve_known = vehicle is not None and vehicle.thrust_linearity is not None
    lifts = "It can lift" if curve_known else "If its thrust keeps rising as it does near hover, it can lift"
    return (
        f"{opening} It hovers at {hover:.0%} of full command{_drag(decoding)}. "
        f"{lifts} about {figure(median)} times its weight (90%: {figure(low)} to {figure(high)})"
        + (f", and its motors lag by {_with_interval(lag, 1000, 'ms')}." if lag.source == "decoded" else ".")
    )


def _drag(decoding: Decoding) -> str:
    drag = decoding.combinations["drag_per_mass_x"]
    return (
        f", and drag slows it by {figure(drag.median)} m/s² for each m/s" if drag.source == "decoded" else ""
    )


def _position_scale(comparisons: Sequence[Comparison]) -> Iterator[Finding]:
    for comparison in comparisons[:1]:
        mirror = comparison.mirrors[-1]
        column = mirror.members.attributes["allowances_columns"].index("position_gain_x")
        gain = float(np.median(mirror.members["allowances"][..., column]))
        if abs(gain - 1) > NOTABLE_POSITION_GAIN:
            yield Finding(
                "position_scale",
                f"The log's horizontal position moves {gain:.0%} as far as its velocity says. "
                "The state estimate disagrees with itself.",
                {"ratio": gain},
            )


def _path_figure(run: Run, log: FlightLog, comparisons: Sequence[Comparison]) -> Figure:
    lines = list(path_lines(run, log, "flown", comparisons))
    above = [Series(name, position[:, 0], position[:, 1], **look) for name, _, position, look in lines]
    height = [Series(name, time_s, position[:, 2], **look) for name, time_s, position, look in lines]
    panels = [
        Panel("From above", "x, m", "y, m", above, equal_scales=True),
        Panel("Height", TIME, "z, m", height),
    ]
    return Figure("path", "The path.", panels, row_height_px=380)


def _parameters_figure(decoding: Decoding) -> Figure:
    stream, panels = decoding.over_time, []
    every = len(stream.time_s) // MOST_PARAMETER_POINTS + 1
    time_s = stream.time_s[::every]
    for name, estimate in decoding.decoded.items():
        low, median, high = stream[name][::every].T
        # The first moments are as wide as the prior, and would flatten the rest.
        settled = slice(len(time_s) // 6, None)
        bounds = [
            np.quantile(low[settled], 0.03),
            np.quantile(high[settled], 0.97),
            median[-1] if estimate.nominal is None else estimate.nominal,
        ]
        margin = 0.2 * np.ptp(bounds) if np.ptp(bounds) > 1e-6 * abs(median[-1]) else 0.1 * abs(median[-1])
        series = [Series("decoded median and 90% interval", time_s, median, low, high, colour="decoded")]
        if estimate.nominal is not None:
            series.append(Series("nominal", time_s[[0, -1]], [estimate.nominal] * 2))
        title, limits = (
            f"{parameter_title(name)} ({estimate.source})",
            (min(bounds) - margin, max(bounds) + margin),
        )
        panels.append(Panel(title, TIME, typeset_units(estimate.units), series, y_limits=limits))
    return Figure("parameters", "The 19 parameters.", panels, columns=4, shared_x=True, row_height_px=150)


def _cell(estimate: Estimate) -> Cell:
    return (
        estimate.median
        if estimate.source == "measured"
        else exhibits.Estimate(estimate.median, estimate.low, estimate.high)
    )


def _parameters(decoding: Decoding, flight: str) -> Table:
    ensembles = {"Decoded": decoding.decoded} | ({"Refined": decoding.refined} if decoding.refined else {})
    rows = [
        [
            parameter_title(name),
            typeset_units(estimate.units),
            estimate.nominal,
            *(_cell(each[name]) for each in ensembles.values()),
            decoding.parameters[name].source,
        ]
        for name, estimate in decoding.decoded.items()
    ]
    caption = f"The parameters of {flight}: medians and 90% intervals."
    return Table("parameters-table", caption, ["Parameter", "Units", "Nominal", *ensembles, "Source"], rows)
