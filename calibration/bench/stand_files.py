"""A thrust stand's file as the arrays that the thrust and lag fits take."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ..result import Calibration
from .headings import COMMAND_RANGES, SPEED, in_brackets
from .table import BenchTable, naming

BITCRAZE_HEADINGS = ("pwm", "vbat[V]", "rpm1")
BITCRAZE_RANGE = (0.0, 65535.0)
COMMAND_MARGIN = 0.15  # of the range: stands send 900 µs to disarm
UNLIKE_SPEED = 0.25
# Not RCbenchmark's "Motor Electrical Speed (RPM)", which is the rotor's own, measured electrically.
ELECTRICAL_RPM = re.compile(r"(?<![a-z])e(lec(trical)?)?[ _.-]*rpm|rpm[ _(\[-]+elec")


def thrust_from_file(
    path: Path,
    columns: Mapping[str, str],
    units: Mapping[str, str],
    command_range: tuple[float, float] | None,
    rotors: int | None,
    pole_pairs: int | None,
) -> Calibration:
    from .thrust import fit_thrust

    with naming(path):
        table = BenchTable(path, ("time", "command", "voltage", "torque", "speed", "thrust"), columns, units)
        time = None
        # In any unit, as it only places the zero's drift. But "T (N)" and "T (°C)" are no times.
        clocks = [
            place
            for place in table.places("time")
            if table.is_named("time") or table.unit("time", place) or not in_brackets(table.name(place))
        ]
        for place in clocks[:1]:
            if np.isfinite(table.numbers(place)).mean() > 0.9:
                table.sort_by(place)
                time = table.numbers(place)
        thrust, torque = table.required("thrust"), table.place("torque")
        speeds = _speeds_behind(table, table.name(thrust), rotors)
        result = fit_thrust(
            np.column_stack([_speed_rad_s(table, place, pole_pairs) for place in speeds]),
            table.in_si("thrust", thrust),
            torque_n_m=None if torque is None else table.in_si("torque", torque),
            command=_command(table, command_range),
            voltage_v=_voltage_v(table),
            time_s=time,
            rotors=rotors,
            source=path.name,
        )
    read = f"Thrust is read from '{table.name(thrust)}', and speed from {', '.join(table.quoted(speeds))}."
    return dataclasses.replace(result, notes=[read, *table.notes, *result.notes])


def lag_from_file(path: Path, columns: Mapping[str, str], units: Mapping[str, str]) -> Calibration:
    from .lag import fit_lag

    with naming(path):
        table = BenchTable(path, ("time", "command", "speed"), columns, units)
        command, speeds = table.required("command"), _speed_places(table)
        time_s = table.timeline_s()
        # A time constant is the same in any unit of speed.
        speed = np.mean([np.abs(table.numbers(place)) for place in speeds], axis=0)
        names = ", ".join(table.quoted(speeds))
        result = fit_lag(time_s, table.numbers(command), speed, speed_label=names, source=path.name)
    read = f"Steps are read from '{table.name(command)}', and speed from {names}."
    return dataclasses.replace(result, notes=[read, *table.notes, *result.notes])


def _numbered(table: BenchTable, places: list[int]) -> bool:
    """Whether these are one heading with each rotor's number, as rpm1 to rpm4 are."""
    names = [table.name(place) for place in places]
    stems = {re.sub(r"\d+", "#", name) for name in names}
    return len(stems) == 1 and "#" in stems.pop() and len(set(names)) == len(names)


def _speed_places(table: BenchTable) -> list[int]:
    places = table.places("speed")
    if len(places) > 1 and (_numbered(table, places) or table.is_named("speed")):
        return places
    return [table.required("speed")]


def _speeds_behind(table: BenchTable, thrust_heading: str, rotors: int | None) -> list[int]:
    """The speed columns of the rotors that push on the load cell."""
    places = _speed_places(table)
    if number := re.findall(r"\d+", thrust_heading):  # a stand with a cell for each rotor
        own = [place for place in places if re.findall(r"\d+", table.name(place)) == number]
        if own and rotors is None and not table.is_named("speed"):
            return own
    if len(places) == 1 and rotors is None and "total" in thrust_heading.lower():
        raise InputError(f"'{thrust_heading}' may be of several rotors. Say how many with --rotors.")
    _check_sensors(table, places, rotors)
    return places


def _check_sensors(table: BenchTable, places: list[int], rotors: int | None) -> None:
    silent = [place for place in table.dead_places("speed") if _numbered(table, [places[0], place])]
    if silent and rotors is None:
        raise InputError(
            f"{' and '.join(table.quoted(silent))} read zero throughout: a rotor stood still, or its sensor "
            "is dead. Say how many turned with --rotors."
        )
    speeds = np.abs([table.numbers(place) for place in places])
    typical = np.nanmean(speeds, axis=1)
    if np.any(is_unlike := np.abs(typical / np.median(typical) - 1) > UNLIKE_SPEED):
        raise InputError(
            f"the speeds disagree, as '{table.name(places[int(np.argmax(is_unlike))])}' shows: a sensor is "
            "faulty, or the rotors did not run together. Name the sound ones with --column speed=NAME,NAME "
            "and say how many turned with --rotors."
        )


def _speed_rad_s(table: BenchTable, place: int, pole_pairs: int | None) -> FloatArray:
    heading = table.name(place).lower()
    if pole_pairs is not None and "optical" in heading:
        raise InputError(f"'{table.name(place)}' counts the rotor's own turns. Leave out --pole-pairs.")
    if not ELECTRICAL_RPM.search(heading):
        return table.in_si("speed", place) / (pole_pairs or 1)
    if pole_pairs is None:
        raise InputError(
            f"'{table.name(place)}' counts electrical turns. Give --pole-pairs, half the motor's magnets, "
            "or 1 if the logger has divided by them already."
        )
    return table.numbers(place) * SPEED["rpm"] / pole_pairs


def _command(table: BenchTable, stated: tuple[float, float] | None) -> FloatArray | None:
    """From 0 to 1. The coefficients do not need it, so what is open about it only costs the speed map."""
    try:
        place = table.required("command")
        is_bitcraze = all(table.header.matches(name) for name in BITCRAZE_HEADINGS)
        usual = BITCRAZE_RANGE if is_bitcraze else COMMAND_RANGES.get(table.unit("command", place) or "")
        if (ends := stated or usual) is None:
            raise InputError(
                f"the heading '{table.name(place)}' leaves its scale open. Give --command-range STOPPED FULL."
            )
        command = (table.numbers(place) - ends[0]) / (ends[1] - ends[0])
        if np.nanquantile(command, 0.98) > 1 + COMMAND_MARGIN:
            raise InputError(
                f"'{table.name(place)}' goes beyond {ends[1]:g}, which is taken as full. "
                "Give the right --command-range STOPPED FULL."
            )
    except InputError as error:
        if stated:
            raise
        table.notes.append(f"No top speed or speed map: {error}")
        return None
    if not stated:
        table.notes.append(
            f"'{table.name(place)}' is taken to run from {ends[0]:g} to {ends[1]:g}; "
            "--command-range sets other ends."
        )
    return np.clip(command, 0, 1)


def _voltage_v(table: BenchTable) -> FloatArray | None:
    try:
        place = table.place("voltage")
        return None if place is None else table.in_si("voltage", place)
    except InputError as error:
        table.notes.append(f"No speed map: {error}")
        return None
