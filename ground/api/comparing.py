"""Scoring a stored mirror against its parent."""

import dataclasses
from collections.abc import Callable

import numpy as np

from ...logs.store import Store
from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...models.core.tick_log import TickLog
from ...models.core.timeline import TICK_HZ
from ...models.ensemble.prediction import QUANTITIES, Prediction
from ...models.ensemble.scoring import Score, by_update_interval, scorable, score
from ...models.ensemble.selection import ranking_score
from .arguments import Json, PathLike
from .stored.open_run import CannotAnalyzeError, platform_named

DESCRIBING = (
    "parent",
    "platform",
    "ensemble",
    "mode",
    "horizon_s",
    "update_interval_s",
    "fit_on",
    "uses_own_past",
    "motors",
)


def compare(
    mirror: str, *, rank_by: str | None = None, rank_at_s: float | None = None, store: PathLike | None = None
) -> Json:
    """Score a mirror's mean and bands against its parent, at the horizon's end and at each stored lead.

    Errors are mean norms over windows, in SI. Coverage, half-width and RMSE are counted per axis. A quantity
    that the log does not hold is None. `ranking` is the one error by which to choose between
    mirrors of a run.
    """
    opened = Store(store)
    name = opened.resolve(mirror)
    attributes = opened.attributes(name)
    if attributes["kind"] != "mirror":
        mirrors = [run["id"] for run in opened.runs() if run["kind"] == "mirror" and run["parent"] == name]
        fix = (
            f"Give one of its mirrors, such as {mirrors[-1]}."
            if mirrors
            else f"Make one with `mirrorrig mirror {name}`, and compare that."
        )
        raise InputError(f"{name}: not a mirror. {fix}")
    log = platform_named(attributes["platform"]).log_under(opened, attributes)
    return compare_with(opened, name, log, rank_by, rank_at_s)


def read_prediction(store: Store, mirror: str) -> Prediction:
    return Prediction.from_stream(store.read(mirror, ["prediction"]).recording.streams["prediction"])


def compare_with(
    store: Store, mirror: str, log: TickLog, rank_by: str | None = None, rank_at_s: float | None = None
) -> Json:
    prediction, attributes = read_prediction(store, mirror), store.attributes(mirror)
    scored = scorable(log, prediction.starts, prediction.leads[-1])
    if not scored.any():
        raise CannotAnalyzeError(
            f"{mirror}: every window meets a gap, the ground or a halt. Mirror with a shorter --horizon."
        )
    scores, leads = score(log, prediction[scored]), prediction.leads

    def by_quantity(measure: str, summarise: Callable[[FloatArray], FloatArray]) -> Json:
        return {
            name: summarise(getattr(scores[name], measure)).tolist() if name in scores else None
            for name in QUANTITIES
        }

    every = round(attributes["update_interval_s"] * TICK_HZ)
    first = prediction.starts[0] if attributes["uses_own_past"] else 0
    scheduled = np.arange(first, len(log.time_s) - leads[-1], every)
    measures = [field.name for field in dataclasses.fields(Score)]
    return {
        "run": mirror,
        **{key: attributes[key] for key in DESCRIBING},
        "windows": int(scored.sum()),
        "windows_left_out": int(log.under_way[scheduled].sum() - scored.sum()),
        "diverged_share": prediction.diverged_share,
        **{measure: by_quantity(measure, lambda by_lead: by_lead[-1]) for measure in measures},
        "ranking": ranking_score(
            (leads / TICK_HZ).tolist(), by_quantity("error", lambda by_lead: by_lead), rank_by, rank_at_s
        ),
        "by_horizon": {"horizon_s": (leads / TICK_HZ).tolist()}
        | {measure: by_quantity(measure, lambda by_lead: by_lead) for measure in measures},
        "by_update_interval": {"update_interval_s": (leads / TICK_HZ).tolist()}
        | {
            measure: by_quantity(measure, lambda by_lead: by_update_interval(by_lead, leads))
            for measure in ("error", "coverage_90")
        },
    }
