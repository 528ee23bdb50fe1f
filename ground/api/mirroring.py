"""Simulated runs of an ensemble, stored beside the run that they imitate."""

from collections.abc import Sequence

from ...logs.store import run_id
from ...models.core.errors import InputError
from ...models.core.signals import Recording
from ...models.ensemble.members import ENSEMBLES
from ..reports.names import NOUNS
from .arguments import Json, PathLike, one_of
from .stored.flight import Settings
from .stored.open_run import AnalysisPlatform, AskedPlan, Plan, RunT, platform_of


def mirror(
    run: str,
    *,
    ensemble: str = "decoded",
    fit_on: Sequence[str] = (),
    mode: str | None = None,
    horizon_s: float | None = None,
    update_interval_s: float | None = None,
    motors: str | None = None,
    vehicle: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
) -> Json:
    """Simulate an ensemble beside a run, and store the result as a run of its own.

    "decoded" and "refined" come from the runs in `fit_on`. Without any, they come from this run's own
    past, and say so: "decoded" from all that precedes each window, "refined" from the first half alone.
    `mode` is "motor-driven" or "closed-loop"; for a rover, "odometry-driven" or "command-driven".
    """
    asked, ensemble = AskedPlan(mode, horizon_s, update_interval_s), one_of("--ensemble", ensemble, ENSEMBLES)
    if fit_on and ensemble in ("nominal", "prior"):
        raise InputError(
            f"the {ensemble} ensemble sees no run. Leave out --fit-on, or choose decoded or refined."
        )
    settings = Settings(store, vehicle, motors, models, seed)
    platform = platform_of(settings.store, run)
    plan, opened = asked.on(platform), platform.open(settings, run)
    return mirror_run(platform, opened, ensemble, runs_to_fit_on(platform, opened, fit_on), plan)


def runs_to_fit_on(platform: AnalysisPlatform[RunT], opened: RunT, runs: Sequence[str]) -> list[RunT]:
    noun = NOUNS[opened.run.attributes["platform"]]
    others = {other.run.id: other for other in map(opened.alike, [runs] if isinstance(runs, str) else runs)}
    for other in others.values():
        if opened.is_real and not other.is_real:
            raise InputError(
                f"{other.run.id}: simulated or emulated, so it says nothing of a real vehicle. "
                f"Fit on real {noun}s."
            )
        names = {each.run.attributes["vehicle_id"] for each in (opened, other)} - {None}
        if len(names) > 1:
            raise InputError(
                f"{other.run.id}: a {noun} of another vehicle ({' and '.join(sorted(names))}). "
                "Fit on this one's."
            )
        if other.run.id == opened.run.id or platform.are_one(opened, other):
            raise InputError(
                f"{other.run.id}: holds the very {noun} that would be scored. "
                f"Fit on other {noun}s, or leave out --fit-on to use this one's own past."
            )
    return [others[name] for name in sorted(others)]


def mirror_run(
    platform: AnalysisPlatform[RunT], opened: RunT, ensemble: str, fit_on: Sequence[RunT], plan: Plan
) -> Json:
    learned = ensemble in ("decoded", "refined")
    described = {
        "parent": opened.run.id,
        "ensemble": ensemble,
        "mode": plan.mode,
        "horizon_s": plan.schedule.horizon_s,
        "update_interval_s": plan.schedule.update_interval_s,
        "fit_on": [other.run.id for other in fit_on] if learned else [],
        "uses_own_past": learned and not fit_on,
    }
    attributes = described | opened.identity()
    fitted_to = [other.identity() for other in fit_on] if learned else []  # they may gain onboard logs
    name, store = run_id(f"mirror-{ensemble}", attributes, *fitted_to), opened.settings.store
    if name not in store:
        with opened.explaining():
            prediction, members = platform.predict(opened, ensemble, fit_on, plan)
        recording = Recording({"prediction": prediction.stream(), "members": members})
        store.write(
            name, attributes | {"kind": "mirror", "emulated": opened.run.attributes["emulated"]}, recording
        )
    return {"run": name} | described
