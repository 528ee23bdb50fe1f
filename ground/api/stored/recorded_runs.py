"""Several recorded runs side by side: the tracking and action-replay tables, and the runs overlaid."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

import numpy as np

from ....logs.store import Run, read_events, run_id
from ....models.core.errors import InputError
from ....models.core.frames import euler_from_attitude
from ....models.core.progress import Progress
from ....models.core.timeline import latest
from ....models.ensemble.action_replay import Estimators
from ....models.quadrotor.vehicle_file import Vehicle
from ....rig.trials.trial import Trial
from ...studies.flight.conditions import Label, Recorded, Track, by_rig
from ...studies.flight.recorded_replay import replay_result
from ...studies.flight.recorded_tracking import tracking_result
from ...studies.results import Result, as_json
from ...studies.study import Study
from ..arguments import Json
from ..common.publishing import Outputs
from .flight import FLIGHTS_ALONE, Settings
from .open_run import recorded_id
from .recorded_actions import actions_of, flown_trial
from .tracking import position_errors, position_stream, trial_span

TRACKED_STREAMS = ("state", "mocap", "reference", "events")


def compare_runs(
    runs: Sequence[str], settings: Settings, outputs: Outputs, progress: Progress, with_replay: bool
) -> Json:
    """Real, emulated and simulated runs, like different vehicles and inner loops, are kept apart."""
    store, recorded, left_out = settings.store, [], []
    ids = list(dict.fromkeys(recorded_id(store, run, Vehicle.PLATFORM, FLIGHTS_ALONE) for run in runs))
    for index, name in enumerate(ids):
        progress("Reading the runs", index / len(ids))
        run = store.read(name, TRACKED_STREAMS)
        recorded.append(_recorded(run))
        if not recorded[-1].complete:
            reasons = "; ".join(run.attributes.get("reasons") or ())
            left_out.append(f"{name}: {run.attributes['status']}{f' ({reasons})' if reasons else ''}.")
        elif recorded[-1].track is None:
            left_out.append(f"{name}: it has no position, so nothing is told of its tracking.")
    if not any(each.complete and each.track for each in recorded):
        raise InputError(f"{' '.join(left_out[:5])} Give at least one complete flight that has a position.")

    rigs = by_rig(recorded)
    suffixes = [f"-{rig[0].nature}-{number}" * (len(rigs) > 1) for number, rig in enumerate(rigs, 1)]
    tracking = [tracking_result(rig, suffix) for rig, suffix in zip(rigs, suffixes, strict=True)]
    replays = list(_replays(rigs, suffixes, settings, left_out, progress)) if with_replay else []
    facts = {"Runs": " ".join(ids), "Software": f"mirrorrig {version('mirrorrig')}, seed {settings.seed}"}
    if replays:
        facts["Networks"] = ", ".join(
            f"{name} {(each or '')[:12]}" for name, each in settings.decoder.hashes.items()
        )
    natures = " and ".join(dict.fromkeys(each.nature for each in recorded))
    study = Study(
        "The flight study, from recorded runs" if with_replay else "Runs, by condition",
        f"From {len(ids)} {natures} run(s). Only repeats of one trial on one vehicle are pooled."
        + " Figures marked † were published, from other hardware." * bool(replays),
        [*tracking, *replays],
        left_out,
        facts,
    )
    rows = {
        name: as_json([row for result in results for row in result.numbers["rows"]])
        for name, results in {"tracking": tracking, **({"replay": replays} if with_replay else {})}.items()
    }
    stem = run_id("study-flight-runs" if with_replay else "runs", sorted(ids))
    written = outputs.write_study(stem, study, progress)
    return {"runs": ids} | rows | study.in_words() | written


def _replays(
    rigs: Sequence[Sequence[Recorded]],
    suffixes: Sequence[str],
    settings: Settings,
    left_out: list[str],
    progress: Progress,
) -> Iterator[Result]:
    estimators = Estimators(settings.decoder, settings.models, settings.seed)
    for rig, suffix in zip(rigs, suffixes, strict=True):
        actions = {}
        for index, run in enumerate(each for each in rig if each.complete):
            progress("Replaying the actions", index / len(rig))
            try:
                actions[run.id] = actions_of(settings.flight(run.id))
            except InputError as error:
                left_out.append(f"{run.id}: not replayed, as {str(error).removeprefix(f'{run.id}: ')}")
        if actions:
            yield replay_result([run for run in rig if run.id in actions], actions, estimators, suffix)


def _recorded(run: Run) -> Recorded:
    attributes = run.attributes
    nature = (
        "simulated" if attributes["kind"] == "simulated" else "emulated" if attributes["emulated"] else "real"
    )
    trial, autopilot = flown_trial(run), attributes.get("autopilot") or {}
    vehicle = attributes["vehicle_id"] or "an unnamed vehicle"
    machine = {
        "autopilot": autopilot.get("kind"),
        "serial": autopilot.get("serial"),
        "mass_kg": (attributes.get("vehicle") or {}).get("mass_kg"),
    }
    if trial is None:  # nothing says which logs are repeats, so each stands alone
        name = (attributes.get("source") or {}).get("file") or run.id
        labels = Label(vehicle, machine), Label("As logged", {}), Label(name, {"run": run.id})
        return Recorded(run.id, nature, attributes["status"], *labels, None, _track(run))

    controller = attributes.get("controller")
    loop = "its own position loop" if trial.control == "position" else f"the {trial.inner_loop} inner loop"
    if controller:
        loop = "the policy" if controller["policy_sha256"] else "K_θ"
        machine |= {
            "policy": (controller["policy_sha256"] or "")[:8],
            "effectiveness": attributes["true_parameters"]["effectiveness"],
        }
    speed_m_s = trial.reference.speed_m_s if trial.reference.shape == "lemniscate" else None
    trouble = _tuner_trouble(run) if trial.tunes_online else None
    labels = Label(f"{vehicle} under {loop}", machine), _path_label(trial), _gains_label(trial)
    return Recorded(run.id, nature, attributes["status"], *labels, speed_m_s, _track(run), trouble)


def _tuner_trouble(run: Run) -> str | None:
    states = {each["state"] for each in read_events(run) if each["kind"] == "tuning"}
    return "fell back" if "fallen back" in states else None if "tuning" in states else "never acted"


def _path_label(trial: Trial) -> Label:
    reference, events = trial.reference, [each for each in trial.events if each.kind != "note"]
    sizes = {"lemniscate": [f"{reference.speed_m_s:g} m/s"], "steps": [f"{reference.size_m:g} m"]}
    kinds = dict.fromkeys(each.kind.replace("_", " ") for each in events)
    details: Json = {"duration_s": reference.duration_s, "height_m": trial.height_m}
    for number, event in enumerate(events):
        given = event.model_dump(exclude_defaults=True, exclude={"kind", "text"})
        details |= {f"events.{number}.{key}": value for key, value in given.items()}
    return Label(", ".join([reference.shape.capitalize(), *sizes.get(reference.shape, ()), *kinds]), details)


def _gains_label(trial: Trial) -> Label:
    own = trial.gains.model_dump(exclude_none=True)
    details = {"trial": trial.name} | own
    if own:
        return Label(trial.name, details | {"gain_set": trial.gain_set, "tuning": trial.tuning})
    name = trial.gain_set.capitalize()
    return Label(f"Tuned from {name}" if trial.tunes_online and name != "Tuned" else name, details)


def _track(run: Run) -> Track | None:
    recording, span, against = run.recording, trial_span(run), position_stream(run.recording)
    if span is None or not recording.has(against, "position"):
        return None
    flown, found = recording.streams[against], position_errors(run)
    if found is None or not np.isfinite(found[1]).any():
        position_m = flown["position"].astype(np.float64)
        return Track(flown.time_s, position_m, position_m * np.nan, flown.time_s * np.nan)
    (during, error_m), reference = found, recording.streams["reference"]
    time_s, wanted_m = reference.time_s[during], reference["position"][during].astype(np.float64)
    wanted_m -= wanted_m[np.isfinite(wanted_m).all(axis=1).argmax()]
    turned_rad = time_s * np.nan
    if "heading" in reference and "attitude" in flown:
        heading_rad = euler_from_attitude(latest(flown, "attitude", time_s)[0])[:, 2]
        turned_rad = heading_rad - np.ravel(reference["heading"])[during]
    return Track(time_s - time_s[0], wanted_m + error_m, wanted_m, (turned_rad + np.pi) % (2 * np.pi) - np.pi)
