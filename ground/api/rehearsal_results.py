"""What a rehearsal says, and how the real flight is scored against it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...logs.store import Store
from ...logs.store.store import oldest_first
from ...models.core.arrays import FloatArray, intact
from ...models.core.errors import InputError
from ...models.core.signals import Stream
from ...models.core.timeline import TICK_HZ
from ...models.ensemble.flying_models import band
from ...models.ensemble.rehearsal import NO_GO_CHANCE, Rehearsed, clearance_m
from ...rig.safety.fence import Fence
from ...rig.trials.trial import Trial
from .arguments import Json, PathLike
from .live.rehearsal_store import EDGES, STREAM
from .stored.airframes import Airframe
from .stored.tracking import tracking_of

WORTH_A_NOTE = 0.05


def interval(values: FloatArray) -> Json:
    """Over members, which are the first axis. Curves come out with time last."""
    return {
        edge: each.T.astype(float).round(5).tolist() for edge, each in zip(EDGES, band(values), strict=True)
    }


def judged(flown: Rehearsed, fence: Fence) -> Json:
    """The verdict, its figures and its curves. The fence is given from the take-off point."""
    sides = np.array([fence.x_m, fence.y_m, (-np.inf, fence.ceiling_m)]).T
    clearance = clearance_m(flown.lowest, flown.highest, *sides)
    touching, grounded = clearance <= 0, flown.lowest[:, 2] <= 0
    braked = touching | (clearance_m(flown.lowest_ahead, flown.highest_ahead, *sides) <= 0)
    go = bool((touching | grounded).mean() < NO_GO_CHANCE)
    if go:
        reason = (
            f"{touching.mean():.0%} of the models touch the fence, and half stay at least "
            f"{np.median(clearance):.2f} m inside it."
        )
    elif grounded.mean() > touching.mean() / 2:
        reason = (
            f"{grounded.mean():.0%} of the models hit the ground, and {touching.mean():.0%} touch the fence. "
            "Soften the gains or the events, or fly slower or higher."
        )
    else:
        reason = (
            f"{touching.mean():.0%} of the models touch the fence, most at {_most_touched(flown, sides)}. "
            "Make the trial smaller or slower, move the vehicle, or widen the fence."
        )
    notes = []
    if go and grounded.mean() >= WORTH_A_NOTE:
        notes.append(f"{grounded.mean():.0%} of the models hit the ground.")
    if go and braked.mean() >= WORTH_A_NOTE:
        notes.append(
            f"In {braked.mean():.0%} of the models the supervisor brakes for the fence and ends the trial."
        )
    if (saturated := np.median(flown.saturated_share)) >= WORTH_A_NOTE:
        notes.append(f"A motor is at full command for {saturated:.0%} of the time.")
    return {
        "go": go,
        "reason": reason,
        "notes": notes,
        "fence_chance": float(touching.mean()),
        "ground_chance": float(grounded.mean()),
        "braking_chance": float(braked.mean()),
        "clearance_m": interval(clearance),
        "position_rmse_m": interval(flown.rmse_m),
        "peak_error_m": interval(flown.peak_error_m),
        "saturated_share": interval(flown.saturated_share),
        "curves": {
            "time_s": (flown.ticks / TICK_HZ).tolist(),
            "error_m": interval(flown.error),
            "distance_m": interval(np.linalg.norm(flown.error, axis=2)),
            "saturation_chance": flown.saturated.mean(axis=0).round(4).tolist(),
        },
    }


def _most_touched(flown: Rehearsed, sides: FloatArray) -> str:
    touches = np.hstack([flown.lowest <= sides[0], flown.highest >= sides[1]]).sum(axis=0)
    return ("its low x side", "its low y side", "", "its high x side", "its high y side", "its ceiling")[
        touches.argmax()
    ]


def score_rehearsal(run: str, rehearsal: str | None = None, *, store: PathLike | None = None) -> Json:
    """Score a live flight against a rehearsal that was stored before it: by default, its trial's newest.

    `coverage_90` is the share of moments at which the error lay inside the band, counted for each axis.
    """
    opened = Store(store)
    run = opened.resolve(run)
    flown = opened.attributes(run)
    if flown["platform"] != "quadrotor":
        raise InputError(
            f"{run}: a {flown['platform']}'s run, and only flights are rehearsed. Use `mirrorrig analyze`."
        )
    if flown["kind"] != "live" or flown["status"] == "recording":
        raise InputError(f"{run}: not a finished live flight. Give a run that `mirrorrig fly` recorded.")
    if rehearsal is None:
        fitting = oldest_first(each for each in opened.each_run() if not _why_not(flown, each))
        if not fitting:
            raise InputError(
                f"{run}: its trial was not rehearsed before it flew. Run `mirrorrig rehearse` first."
            )
        rehearsal = str(fitting[-1]["id"])
    stored = opened.read(opened.resolve(rehearsal), [STREAM])
    if problem := _why_not(flown, stored.attributes):
        raise InputError(
            f"{stored.id}: {problem}, so {run} cannot be scored against it. Give another rehearsal."
        )
    return {"run": run, "rehearsal": stored.id} | scored(
        opened, run, stored.recording.streams[STREAM], stored.attributes["rehearsal"]
    )


def _why_not(flown: Mapping[str, Any], rehearsed: Mapping[str, Any]) -> str | None:
    if "rehearsal" not in rehearsed:
        return "not a rehearsal"
    if rehearsed["created"] > flown["created"]:
        return "made after that flight began"
    if not Airframe(**rehearsed["rehearsal"]["airframe"]).flew(flown):
        return "made for another airframe"
    mass_kg = (flown.get("vehicle") or {}).get("mass_kg", 1.0)

    def what_flies(trial: Json) -> Json:
        checked = Trial.model_validate(trial)
        events = [each.for_vehicle(mass_kg) for each in checked.events if each.kind != "note"]
        return checked.model_dump(exclude={"name", "notes", "repeats", "sweep"}) | {"events": events}

    return None if what_flies(flown["trial"]) == what_flies(rehearsed["trial"]) else "made for another trial"


def scored(store: Store, run: str, predicted: Stream, told: Mapping[str, Any]) -> Json:
    found = tracking_of(store, run)
    error = found[1]["position"] - found[0].position if found else np.zeros((0, 3))
    ticks = np.round(predicted.time_s * TICK_HZ).astype(int)
    seen = np.flatnonzero(ticks < len(error))
    seen = seen[intact(error[ticks[seen]])]
    if not len(seen):
        raise InputError(f"{run}: it ended before its trial began, so there is nothing to score.")
    real, (low, _, high) = error[ticks[seen]], predicted["error"][seen].swapaxes(0, 1)
    inside = (low <= real) & (real <= high)
    distance = np.linalg.norm(error[: ticks[-1] + 1], axis=1)

    def beside(name: str, value: float) -> Json:
        return told[name] | {"real": value, "inside": told[name]["low"] <= value <= told[name]["high"]}

    return {
        "go": told["go"],
        "scored_s": float(predicted.time_s[seen[-1]]),
        "coverage_90": {"lateral": float(inside[:, :2].mean()), "vertical": float(inside[:, 2].mean())},
        "band_width_m": {
            "lateral": float((high - low)[:, :2].mean()),
            "vertical": float((high - low)[:, 2].mean()),
        },
        "position_rmse_m": beside("position_rmse_m", float(np.sqrt(np.nanmean(distance**2)))),
        "peak_error_m": beside("peak_error_m", float(np.nanmax(distance))),
        "curves": {
            "time_s": predicted.time_s[seen].tolist(),
            "error_m": {
                edge: each.T.round(5).tolist()
                for edge, each in {"real": real, "low": low, "high": high}.items()
            },
        },
    }
