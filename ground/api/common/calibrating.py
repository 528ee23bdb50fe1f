"""What all `calibrate` commands end with: the residual plot, the vehicle file and the JSON."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from ....calibration.result import Calibration, Residuals
from ....calibration.vehicle_update import Destination
from ....models.core.errors import InputError
from ....models.core.vehicle_files import VehicleFile
from ....models.quadrotor.vehicle_file import Vehicle
from ...reports.calibration_page import render_calibration
from ...reports.charts import numbers
from ..arguments import Json, PathLike
from .publishing import checked_target

MOST_POINTS = 2000  # in each residual series


def check_destinations(
    *,
    vehicle: PathLike | None,
    save_as: PathLike | None,
    out: PathLike | None,
    emulated: bool = False,
    may_start: bool = False,
    kind: type[VehicleFile] = Vehicle,
) -> Destination | None:
    """Refuse a bad vehicle file or output path. Call it before work that is slow or turns motors."""
    if out is not None:
        checked_target(out)
    if vehicle is None and save_as is not None:
        raise InputError("--save-as writes a copy of a vehicle file. Give that file as --vehicle.")
    return None if vehicle is None else Destination.find(vehicle, save_as, emulated, may_start, kind)


def finish_calibration(
    result: Calibration,
    *,
    vehicle: PathLike | None = None,
    save_as: PathLike | None = None,
    out: PathLike | None = None,
    may_start: bool = False,
    kind: type[VehicleFile] = Vehicle,
) -> Json:
    """Write the plot, update the vehicle file, and return what `--json` prints.

    With `may_start`, `vehicle` may name a file that is not there yet.
    """
    destination = check_destinations(
        vehicle=vehicle, save_as=save_as, out=out, emulated=result.emulated, may_start=may_start, kind=kind
    )
    values = [
        dataclasses.asdict(each) | {name: float(getattr(each, name)) for name in ("value", "low", "high")}
        for each in result.values
    ]
    told: Json = {
        "part": result.part,
        **_plain_numbers(values),
        **result.details,
        "method": result.method,
        "source": result.source,
        "emulated": result.emulated,
        "values": values,
        "warnings": list(result.warnings),
        "notes": list(result.notes),
        "report": None,
        "vehicle_file": None,
        "residuals": [_points(each) for each in result.residuals],
    }
    if result.residuals or out is not None:
        _write_page(told, out)
    if destination is not None:
        told["notes"] += destination.record(result)
        told["vehicle_file"] = str(destination.target.absolute())
        if save_as is None and destination.target != Path(vehicle or "").expanduser():
            told["notes"].append(f"Bundled vehicles never change: use --vehicle {destination.target}.")
    elif vehicle is not None:
        told["warnings"].append(
            f"{vehicle} is unchanged: this result is from an emulator. --save-as FILE keeps it in a copy."
        )
    return told


def _plain_numbers(values: list[Json]) -> Json:
    """Each key with its bare number, or with a list that has null for the components not measured."""
    plain: Json = {}
    for each in values:
        if each["index"] is None:
            plain[each["key"]] = each["value"]
        else:
            components = plain.setdefault(each["key"], [])
            components += [None] * (each["index"] + 1 - len(components))
            components[each["index"]] = each["value"]
    return plain


def _points(series: Residuals) -> Json:
    residual = series.measured - series.fitted
    used = np.ones(len(residual), bool) if series.used is None else series.used
    shown = np.flatnonzero(np.isfinite(residual))
    if len(shown) > MOST_POINTS:  # evenly, but never losing the worst
        worst = shown[np.argsort(np.abs(residual[shown]))[-MOST_POINTS // 20 :]]
        shown = np.union1d(worst, shown[np.linspace(0, len(shown) - 1, MOST_POINTS - len(worst), dtype=int)])
    return {
        "title": series.title,
        "x_label": series.x_label,
        "y_label": series.y_label,
        "x": numbers(series.x[shown], 5),
        "measured": numbers(series.measured[shown]),
        "fitted": numbers(series.fitted[shown]),
        "residual": numbers(residual[shown]),
        "used": used[shown].tolist(),
    }


def _write_page(told: Json, out: PathLike | None) -> None:
    stem = re.sub(r"[^\w.-]+", "-", Path(told["source"]).stem)[:60]
    target = Path(out) if out is not None else Path("reports") / f"{told['part']}-{stem}.html"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(render_calibration(told), encoding="utf-8", errors="replace")
        told["report"] = str(target.absolute())
    except OSError as error:
        failure = f"{target}: {error.strerror}. Give --out a place that can be written."
        if out is not None:
            raise InputError(failure) from None
        told["notes"].append(f"There is no plot. {failure}")
