"""Gains for a trial, from the ensemble of a flight."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from ...models.core.errors import InputError
from ...models.core.files import write_whole
from ...models.core.progress import Progress, quietly
from ...models.core.timeline import TICK_HZ
from ...models.ensemble.decoding import UPDATE_TICKS
from ...models.ensemble.flying_models import FlyingModels
from ...models.ensemble.tuning.loop_fit import LoopLog, with_measured_loop
from ...models.ensemble.tuning.offline import Predicted, tune_for
from ...models.ensemble.tuning.rollouts import HEADING, POSITION
from ...models.ensemble.tuning.search import lost
from ...models.ensemble.tuning.stand_in import check_tunable, policy_stand_in
from ...models.ensemble.tuning.tuner import Verdict
from ...rig.trials.trial import Gains, Trial, load_trial
from .arguments import Json, PathLike
from .live.trial_files import OWN_FOLDER
from .rehearsal_results import interval
from .stored.ensembles import Source, source_of
from .stored.flight import Flight, Settings
from .stored.tracking import trial_span

CURVE_POINTS = 300
DOWNLINK_S = 0.005  # a run does not record when each state arrived


def tune(
    run: str,
    *,
    trial: PathLike | None = None,
    values: Mapping[str, Any] | None = None,
    ensemble: str = "decoded",
    out: PathLike | None = None,
    overwrite: bool = False,
    write: bool = True,
    vehicle: PathLike | None = None,
    motors: str | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
    progress: Progress = quietly,
) -> Json:
    """Find the outer loop's gains for a trial, on the vehicle that flew `run`, and write a trial with them.

    The trial is by default the run's own or, if our outer loop did not fly it, the bundled lemniscate.
    Returns `old` and `new`, each with its gains and its predicted errors (median and 90% interval), and the
    `reason`. Unless the gains have `changed`, `new` is `old` and no `file` is written.
    """
    if out is not None:
        _check_destination(out := Path(out).expanduser(), overwrite)
    flight = Settings(store, vehicle, motors, models, seed).flight(run)
    planned = (load_trial(trial) if trial else _own_trial(flight)).with_values(values or {})
    planned.check_suits("quadrotor")
    hardest = _hardest_flight(planned)
    progress("Decoding the flight", None)
    source = source_of(flight, ensemble, hardest.inner_loop)
    members, loop_measured = _with_loop_as_flown(flight, source)
    tuned = tune_for(
        hardest.reference.path(),
        hardest.outer_gains(),
        members,
        _stand_ins(flight, members, source.ensemble),
        source.outside_training_range,
        flight.settings.seed,
        progress,
    )
    changed, file = tuned.verdict is Verdict.BETTER, None
    if changed and write:
        file = out or _free_path(planned.name)
        write_whole(file, _trial_text(planned, Gains.of(tuned.new.gains), source))
    shown = slice(None, None, -(-len(tuned.time_s) // CURVE_POINTS))
    return source.as_json() | {
        "run": flight.run.id,
        "trial": planned.name,
        "changed": changed,
        "verdict": tuned.verdict.name.lower(),
        "reason": str(tuned.verdict),
        "file": file and str(file),
        "loop_fitted": loop_measured or source.loop_fitted,
        "time_s": tuned.time_s[shown].round(2).tolist(),
        "old": _told(tuned.old, shown),
        "new": _told(tuned.new, shown),
        "notes": _notes(planned, flight, source, loop_measured),
    }


def _check_destination(out: Path, overwrite: bool) -> None:
    if out.is_dir() or out.suffix.lower() != ".toml":
        raise InputError(f"--out is {out}. Give a file that ends in .toml.")
    if out.exists() and not overwrite:
        raise InputError(f"{out}: already there. Give another --out, or --overwrite.")


def _free_path(name: str) -> Path:
    stem = re.sub(r"[^\w+-]+", "-", re.sub(r"-tuned(-\d+)?$", "", name))[:80].strip("-") or "trial"
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    return next(path for each in endings if not (path := OWN_FOLDER / f"{stem}-tuned{each}.toml").exists())


def _own_trial(flight: Flight) -> Trial:
    attributes = flight.run.attributes
    if attributes["kind"] == "live" and attributes["trial"]["control"] == "rates":
        return Trial.model_validate(attributes["trial"])
    usual = load_trial("lemniscate")
    if attributes["kind"] != "simulated":
        return usual
    shape, duration_s = attributes["trial"]["reference"], min(attributes["trial"]["duration_s"], 1800.0)
    return Trial.model_validate(
        {
            "name": shape,
            "inner_loop": "learned" if attributes["controller"]["policy_sha256"] else "stock",
            "reference": {"shape": shape, "duration_s": duration_s, "speed_m_s": 2.0, "size_m": 0.5},
        }
    )


def _hardest_flight(trial: Trial) -> Trial:
    """Of a sweep, the fastest and largest."""
    flights = [each for each, _ in trial.flights()]
    if any(each.control == "position" for each in flights):
        raise InputError(
            f"trial {trial.name}: the autopilot's own position control flies it, so it has no gains of ours. "
            'Set control = "rates", or give another --trial.'
        )
    if len({(each.gain_set, each.gains, each.inner_loop, each.reference.shape) for each in flights}) > 1:
        raise InputError(
            f"trial {trial.name}: it sweeps its gains, inner loop or shape, and one gain set cannot suit "
            "them all. Remove those from its [sweep]."
        )
    return max(flights, key=lambda each: (each.reference.speed_m_s, each.reference.size_m))


def _with_loop_as_flown(flight: Flight, source: Source) -> tuple[FlyingModels, bool]:
    """A live run's setpoints show its link's latency, and a stock rate loop's gains."""
    models, flown = source.models, flight.run.attributes.get("trial", {})
    run = flight.settings.store.read(flight.run.id, ["events", "setpoint", "state", "imu", "motors"])
    streams, span = run.recording.streams, trial_span(run)
    if (
        source.ensemble not in ("decoded", "refined")
        or span is None
        or not {"setpoint", "state", "imu"} <= streams.keys()
        or not run.recording.has("motors", "command")
        or flown.get("inner_loop") != source.inner_loop
    ):
        return models, False
    setpoints, gyro, motors = [
        np.column_stack([streams[stream].time_s, streams[stream][signal]])
        for stream, signal in (("setpoint", "rates"), ("imu", "gyro"), ("motors", "command"))
    ]
    measured = with_measured_loop(
        models, LoopLog(setpoints, gyro, motors, streams["state"].step_s / 2 + DOWNLINK_S)
    )
    if measured is None:
        return models, False
    handover = models.handover.replace(latency=measured.handover.latency)
    return replace(models if models.policy else measured, handover=handover), True


def _stand_ins(flight: Flight, models: FlyingModels, ensemble: str) -> FlyingModels:
    if models.policy is None:
        return models
    check_tunable(models.policy, flight.settings.decoder, flight.settings.models)
    if ensemble not in ("decoded", "refined"):  # these have seen no flight, and so no latent
        return replace(models, policy=None, belief=None)
    span, decoded = trial_span(flight.settings.store.read(flight.run.id, ["events"])), flight.decoded
    flown = int(np.searchsorted(decoded.ticks, span.end_s * TICK_HZ if span else np.inf))
    latent = decoded.latents[[max(flown - UPDATE_TICKS, 0)]]
    return policy_stand_in(models, models.policy.network, decoded.decoder.adapter.split_outputs(latent))


def _told(predicted: Predicted, shown: slice) -> Json:
    return {
        "gains": Gains.of(predicted.gains).model_dump(),
        "position_rmse_m": interval(predicted.errors[:, POSITION]),
        "heading_rmse_rad": interval(predicted.errors[:, HEADING]),
        "peak_error_m": interval(predicted.peak_m),
        "lost_share": float(lost(predicted.errors).mean()),
        "position_error_m": interval(predicted.position_m[shown].T.astype(float)),
    }


def _notes(trial: Trial, flight: Flight, source: Source, loop_measured: bool) -> list[str]:
    guessed = source.inner_loop == "stock" and flight.run.attributes["kind"] != "simulated"
    notes = {
        "That run is simulated or emulated, so these gains say nothing of a real vehicle.": source.emulated,
        "The run does not show the autopilot's rate loop, so the gains are cautious enough for most. "
        "Tune again after a flight under rate control.": guessed
        and not (loop_measured or source.loop_fitted),
        "The trial's events were left out. Rehearse it to see what they do.": any(
            each.kind != "note" for each in trial.events
        ),
        "The gains suit the fastest flight of the sweep.": bool(trial.swept),
    }
    return [note for note, applies in notes.items() if applies]


def _trial_text(trial: Trial, gains: Gains, source: Source) -> str:
    """Without a name, so that it goes by its file's."""
    changes = {"name": "", "gain_set": "default", "tuning": "online" if trial.tunes_online else "off"}
    table = trial.model_copy(update=changes | {"gains": gains}).model_dump(mode="json", exclude_defaults=True)
    kind = "simulated or emulated" if source.emulated else "real"
    return (
        f"# Gains tuned on the {source.ensemble} ensemble of the {kind} run {source.run!r}.\n"
        + tomlkit.dumps(table)
    )
