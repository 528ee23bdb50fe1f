"""Runs, ensembles, mirrors and scores as xarray objects, with units and named axes.

Each function also takes the options of the function in `api` that it names, such as `vehicle` and `seed`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import xarray

from ..logs.store import Store
from ..models.core.signals import MOTOR_ORDER, Stream
from . import api
from .api.arguments import PathLike

AXIS_LABELS = {"xyz": list("xyz"), "xy": list("xy"), "wxyz": list("wxyz"), "motor": list(MOTOR_ORDER)}
LISTED = (
    "kind",
    "status",
    "platform",
    "parent",
    "vehicle_id",
    "trial_name",
    "emulated",
    "duration_s",
    "created",
)
MEASURES = ("error", "hold_error", "coverage_90")


def runs(search: str = "", *, store: PathLike | None = None) -> xarray.Dataset:
    """The store's runs along `run`, oldest first. `search` is as for `api.runs`."""
    listed = api.runs(search, store=store)
    columns = {key: ("run", [each[key] for each in listed]) for key in LISTED}
    return xarray.Dataset(columns, {"run": [each["id"] for each in listed]})


def load(file_or_run: PathLike, *, store: PathLike | None = None, **options: Any) -> xarray.DataTree:
    """A run, with a node for each stream. A log is first put in the store by `api.import_log`."""
    run = Store(store).read(_stored(file_or_run, store, options))
    streams = {name: _dataset(stream) for name, stream in run.recording.streams.items()}
    return xarray.DataTree.from_dict(
        {"/": xarray.Dataset(attrs={**run.attributes, "run": run.id}), **streams}
    )


def decode(file_or_run: PathLike, *, store: PathLike | None = None, **options: Any) -> xarray.Dataset:
    """Each physical parameter by `time` and `quantile`, and the `latent`, from `api.decode`.

    Its attributes hold what that function says of the flight's end.
    """
    told = api.decode(_stored(file_or_run, store, options), store=store, **options)
    stream = Store(store).read(told["run"], [told["stream"]]).recording.streams[told["stream"]]
    return _dataset(stream).assign_attrs(told)


def mirror(file_or_run: PathLike, *, store: PathLike | None = None, **options: Any) -> xarray.Dataset:
    """The prediction of `api.mirror`: means and quantiles, by each window's start `time` and `lead`."""
    told = api.mirror(_stored(file_or_run, store, options), store=store, **options)
    stream = Store(store).read(told["run"], ["prediction"]).recording.streams["prediction"]
    return _dataset(stream).assign_attrs(told)


def compare(*mirrors: xarray.Dataset | str, store: PathLike | None = None) -> xarray.Dataset:
    """The scores of `api.compare`, by `mirror`, `quantity` and `horizon`. What a log lacks is NaN."""
    if not mirrors:
        raise api.InputError("give at least one mirror, or its id.")
    scored: list[xarray.Dataset] = []
    for each in mirrors:
        told = api.compare(each if isinstance(each, str) else each.attrs["run"], store=store)
        curves, horizon_s = told["by_horizon"], told["by_horizon"]["horizon_s"]
        unknown = np.full(len(horizon_s), np.nan)
        scores = {
            measure: (("quantity", "horizon"), [row or unknown for row in curves[measure].values()])
            for measure in MEASURES
        }
        axes = {"quantity": list(curves["error"]), "horizon": ("horizon", horizon_s, {"units": "s"})}
        named = {"mirror": told["run"], "ensemble": told["ensemble"], "parent": told["parent"]}
        scored.append(xarray.Dataset(scores, axes | named))
    return xarray.concat(scored, "mirror", join="outer", coords=["ensemble", "parent"], compat="equals")


def _stored(file_or_run: PathLike, store: PathLike | None, options: dict[str, Any]) -> str:
    """A run's id. It takes out of `options` what only importing needs."""
    columns, path = options.pop("columns", None), Path(file_or_run)
    if not path.exists() and not path.suffix and len(path.parts) == 1:
        return Store(store).resolve(str(file_or_run))
    told = api.import_log(path, vehicle=options.get("vehicle"), columns=columns, store=store)
    if "run" not in told:
        raise api.InputError(
            f"{path}: a folder of logs, which are now stored. Give one of {told['runs'][:3]}."
        )
    return told["run"]


def _dataset(stream: Stream) -> xarray.Dataset:
    signals = {name: (each.axes, each.values, {"units": each.units}) for name, each in stream.signals.items()}
    dataset = xarray.Dataset(signals, {"time": ("time", stream.time_s, {"units": "s"})}, stream.attributes)
    labels = {axis: names for axis, names in AXIS_LABELS.items() if dataset.sizes.get(axis) == len(names)}
    return dataset.assign_coords(labels).assign_attrs(gaps_s=stream.gaps())
