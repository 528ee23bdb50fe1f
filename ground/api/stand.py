"""Calibrating from a sweep that is run live on a thrust stand."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

from pydantic import ValidationError

from ...calibration.result import Calibration
from ...logs.store import Store
from ...models.core.errors import InputError
from ...models.core.toml_files import describe_invalid
from ...rig.trials.stand_points import stand_points
from ...rig.trials.stand_trial import StandTrial
from .arguments import Json, PathLike, checked_seed
from .common.calibrating import check_destinations, finish_calibration
from .live.station import Target
from .live.sweeping import run_sweep
from .operators import Operator


def calibrate_stand(
    link: str | None = None,
    *,
    from_run: str | None = None,
    yes: bool = False,
    top: float | None = None,
    steps: int | None = None,
    hold_s: float | None = None,
    rotors: Sequence[str] | None = None,
    note: str = "",
    vehicle: PathLike | None = None,
    save_as: PathLike | None = None,
    out: PathLike | None = None,
    lab: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
    operator: Operator | None = None,
    attended: Callable[[], bool] = lambda: True,
) -> Json:
    """Sweep a clamped vehicle's motors, store the run, and fit it as `calibrate_thrust` does.

    Beside that function's result, it returns the `run`, its `status`, the `reasons` for an early end,
    `stop_confirmed` and the `points`. A sweep that ends early changes no vehicle file; `from_run` fits a
    stored one, whole or not, and turns no motor.

    It may run in any thread. The `operator` confirms unless `yes`, may send "stop", "land" or "note", and is
    told of each "notice", "progress" (`step`, `steps`, `commands`, `thrust_n`) and "finished". The motors
    stop once `attended()` has been false for a second.
    """
    opened = Store(store)
    if link is None or from_run is not None:
        if link is not None or from_run is None:
            raise InputError("give either --link, to run a sweep, or --from-run, to fit a stored one.")
        return _fitted(opened, opened.resolve(from_run), {}, vehicle=vehicle, save_as=save_as, out=out)

    given = {"top": top, "steps": steps, "hold_s": hold_s, "rotors": rotors or None}
    try:
        trial = StandTrial.model_validate({key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError(f"the sweep's {describe_invalid(error)}") from None
    target = Target.resolve(link, lab, vehicle)
    files = {"vehicle": vehicle or target.entry.vehicle, "save_as": save_as, "out": out}
    opened.runs()  # a folder that is no store is refused before anything starts
    outcome = run_sweep(
        trial,
        target,
        opened,
        operator or Operator(),
        yes=yes,
        note=note,
        seed=checked_seed(seed),
        attended=attended,
        check_files=functools.partial(check_destinations, **files),
    )
    if outcome["status"] != "complete":
        files |= {"vehicle": None, "save_as": None}
    if outcome["run"] is None or outcome["run"] not in opened:
        return finish_calibration(Calibration("stand", "none", link, [], details=outcome | {"points": []}))
    return _fitted(opened, outcome["run"], outcome, **files)


def _fitted(store: Store, run_id: str, outcome: Json, **files: PathLike | None) -> Json:
    from ...calibration.bench.stand_sweep import fit_sweep  # scipy need not delay the sweep

    run = store.read(run_id)
    said = run.attributes
    if (said.get("trial") or {}).get("name") != "stand" or "load_cell" not in said:
        raise InputError(f"{run_id}: not a sweep on a stand. `mirrorrig runs` lists them as stand-DATE.")
    if said["status"] == "recording":
        raise InputError(f"{run_id}: still being recorded. Wait until it has ended.")
    kept = {key: said.get(key) for key in ("status", "stop_confirmed", "load_cell_lines")}
    points = stand_points(run)
    details: Json = {"run": run_id, "reasons": said.get("reasons", [])} | kept | outcome
    details["points"] = [point._asdict() for point in points]
    ended_early = details["status"] != "complete"
    try:
        result = fit_sweep(points, run_id)
    except InputError as error:
        if not (outcome and ended_early):
            raise InputError(f"{run_id}: {error}") from None
        result = Calibration("stand", "none", run_id, [], notes=[f"No fit: {error}"])

    warnings, notes = list(result.warnings), list(result.notes)
    if ended_early:
        why = "; ".join(details["reasons"]) or "its process died"
        then = f" To use them all the same, give --from-run {run_id}." if outcome and result.values else ""
        warnings.insert(0, f"The sweep ended early: {why}. Its {len(points)} points are kept.{then}")
    if lines := details["load_cell_lines"]:
        notes.append(
            "The load cell sent {good} good lines, {half} half and {garbled} garbled.".format(**lines)
        )
    whole = dataclasses.replace(
        result,
        warnings=warnings,
        notes=notes,
        emulated=said["emulated"],
        details={**result.details, **details},
    )
    return finish_calibration(whole, **files)  # pyright: ignore[reportArgumentType]
